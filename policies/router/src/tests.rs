use alp_sdk::router::{CustomRole, SettingsLayer};
use alp_sdk::{Access, Tool};
use serde_json::{Value, json};

use super::*;

fn request(role: &str, mode: &str, layers: &[Value]) -> RouteRequest {
    let layers = layers
        .iter()
        .enumerate()
        .map(|(index, modes)| SettingsLayer {
            file: format!("layer{index}.json"),
            content: json!({ "modes": modes, "foreign": 1 }).to_string(),
        });
    RouteRequest {
        caller: None,
        role: role.into(),
        mode: Some(mode.into()),
        task: String::new(),
        objective: None,
        verification: None,
        workspace: "/w".into(),
        write_scope: Vec::new(),
        exclude_scope: Vec::new(),
        required_evidence: Vec::new(),
        settings: layers.collect(),
        custom_roles: Vec::new(),
        config: "{}".into(),
    }
}

fn with_auditor(mut request: RouteRequest, capabilities: Value) -> RouteRequest {
    let definition = json!({
        "model": { "claude": "haiku", "codex": "gpt-5.6-luna" },
        "reasoningEffort": { "claude": "low", "codex": "medium" },
        "instructions": { "role": "Auditor", "purpose": "Checks licences", "rules": ["Cite files"], "houseRules": null },
        "capabilities": capabilities,
    });
    request.custom_roles = vec![CustomRole {
        id: "auditor".into(),
        definition: definition.to_string(),
    }];
    request
}

/// The candidates, with `!` on a pinned one, or the refusal.
fn routed(request: &RouteRequest) -> String {
    let candidates = match grant(request) {
        Ok(grant) => grant.candidates,
        Err(refusal) => return format!("{}: {}", refusal.code, refusal.message),
    };
    let shown = candidates.into_iter().map(|it| {
        let [model, effort] = [it.model, it.effort].map(|part| part.unwrap_or("-".into()));
        format!(
            "{} {model} {effort}{}",
            it.runtime,
            if it.pinned { "!" } else { "" }
        )
    });
    shown.collect::<Vec<_>>().join(", ")
}

#[test]
fn every_role_runs_on_any_one_runtime_and_only_worker_writes() {
    for (role, mode) in BUILTINS
        .iter()
        .flat_map(|role| MODES.map(|mode| (role.name, mode)))
    {
        let grant = grant(&request(role, mode, &[])).unwrap();
        let mut runtimes: Vec<_> = grant
            .candidates
            .iter()
            .map(|it| it.runtime.as_str())
            .collect();
        runtimes.sort_unstable();
        assert_eq!(runtimes, ["claude", "codex", "gemini", "opencode"]);
        assert_eq!(grant.role.access == Access::Write, role == "worker");
        assert_eq!(grant.role.tools.contains(&Tool::Edit), role == "worker");
        let mut used = grant.role.workflow.iter().flat_map(|step| &step.tools);
        assert!(used.all(|tool| grant.role.tools.contains(tool)), "{role}");
    }
}

#[test]
fn modes_choose_the_model() {
    for (role, mode, first) in [
        (
            "worker",
            "low",
            "claude claude-sonnet-5 high, codex gpt-5.6-terra high, gemini flash high, opencode - high",
        ),
        (
            "worker",
            "medium",
            "codex gpt-5.6-sol high, claude claude-opus-5 high",
        ),
        ("worker", "ultra", "claude claude-opus-5 high"),
        ("oracle", "high", "codex gpt-5.6-sol xhigh"),
        (
            "oracle",
            "ultra",
            "codex gpt-6-astra high, claude claude-fable-5-1 high",
        ),
        ("main", "high", "claude claude-opus-5 high"),
        ("main", "puck", "codex gpt-5.6-sol xhigh"),
        ("review", "puck", "codex gpt-5.6-terra medium"),
        ("titling", "low", "claude claude-haiku-4-5 low"),
        ("worker", "fast", "UNKNOWN_MODE"),
        ("wroker", "low", "UNKNOWN_AGENT"),
    ] {
        let answer = routed(&request(role, mode, &[]));
        assert!(answer.starts_with(first), "{role} {mode}: {answer}");
    }
}

#[test]
fn main_calls_every_other_role_and_worker_only_search() {
    let names = || BUILTINS.iter().map(|role| role.name).chain(["auditor"]);
    for (caller, role) in names().flat_map(|caller| names().map(move |role| (caller, role))) {
        let mut request = with_auditor(request(role, "low", &[]), json!({}));
        request.caller = Some(caller.into());
        let allowed =
            (caller == "main" && role != "main") || (caller, role) == ("worker", "search");
        let expected = (!allowed).then(|| "DELEGATION_NOT_ALLOWED".to_owned());
        assert_eq!(
            grant(&request).err().map(|refusal| refusal.code),
            expected,
            "{caller} > {role}"
        );
    }
}

#[test]
fn settings_merge_by_field_and_a_named_model_never_falls_back() {
    let any = |entry| json!({ "*": { "worker": entry } });
    for (layers, expected) in [
        (
            vec![any(json!({ "model": "sonnet" }))],
            "claude claude-sonnet-5 high!",
        ),
        (
            vec![any(json!({ "model": "vendor/big" }))],
            "opencode vendor/big high!",
        ),
        (
            vec![any(json!({ "runtime": "gemini" }))],
            "gemini pro high!",
        ),
        (vec![any(json!({ "runtime": "mine" }))], "mine - high!"),
        (
            vec![any(json!({ "reasoningEffort": "low" }))],
            "codex gpt-5.6-sol low, claude claude-opus-5 low, gemini pro low, opencode - low",
        ),
        (
            vec![json!({
                "medium": { "worker": { "model": "luna" } },
                "*": { "worker": { "model": "opus", "reasoningEffort": "max" } },
                "high": { "worker": { "reasoningEffort": "low" } },
            })],
            "codex gpt-5.6-luna max!",
        ),
        (
            vec![
                json!({ "medium": { "worker": { "model": "luna" } } }),
                any(json!({ "model": "opus" })),
            ],
            "claude claude-opus-5 high!",
        ),
        (
            vec![
                any(json!({ "runtime": "gemini" })),
                any(json!({ "model": "sol" })),
            ],
            "codex gpt-5.6-sol high!",
        ),
        (
            vec![
                any(json!({ "model": "sol" })),
                any(json!({ "runtime": "claude" })),
            ],
            "claude claude-opus-5 high!",
        ),
        (
            vec![
                any(json!({ "runtime": "mine" })),
                any(json!({ "model": "sol" })),
            ],
            "mine gpt-5.6-sol high!",
        ),
    ] {
        assert_eq!(routed(&request("worker", "medium", &layers)), expected);
    }
}

#[test]
fn a_mistake_in_the_settings_names_its_file_and_key() {
    for (modes, key) in [
        (json!([]), "modes"),
        (
            json!({ "*": { "Wroker": { "model": "opus", "reasoningEffort": "low" } } }),
            "modes.*.Wroker",
        ),
        (json!({ "fast": {} }), "modes.fast"),
        (
            json!({ "low": { "auditor": { "model": "opus" } } }),
            "modes.low.auditor",
        ),
        (
            json!({ "low": { "search": { "effort": "low" } } }),
            "modes.low.search.effort",
        ),
        (
            json!({ "*": { "search": { "reasoningEffort": "huge" } } }),
            "modes.*.search.reasoningEffort",
        ),
        (
            json!({ "*": { "worker": { "model": 5 } } }),
            "modes.*.worker.model",
        ),
        (
            json!({ "*": { "worker": { "model": "mystery" } } }),
            "modes.*.worker.model",
        ),
    ] {
        let answer = routed(&request("worker", "medium", &[json!({}), modes]));
        assert!(
            answer.starts_with(&format!("INVALID_SETTINGS: layer1.json: {key}: ")),
            "{answer}"
        );
    }
}

#[test]
fn a_custom_role_follows_the_workers_runtime_and_main_hears_of_it() {
    let memory = json!({ "read": ["shared", "project:*"], "write": ["private:auditor"] });
    let capabilities = json!({ "tools": ["Read", "Grep", "Bash"], "memory": memory, "workspace": { "readRoots": ["."] } });
    let ask = |role, mode| with_auditor(request(role, mode, &[]), capabilities.clone());
    assert!(routed(&ask("auditor", "low")).starts_with("claude claude-haiku-4-5 low, codex"));
    assert!(routed(&ask("auditor", "medium")).starts_with("codex gpt-5.6-luna medium, claude"));
    let role = grant(&ask("auditor", "low")).unwrap().role;
    assert_eq!(
        (role.access, role.tools),
        (Access::Read, vec![Tool::Read, Tool::Shell])
    );
    let memory: Vec<_> = role
        .memory
        .iter()
        .map(|grant| (&*grant.path, grant.writable))
        .collect();
    assert_eq!(
        memory,
        [
            ("shared", false),
            ("projects", false),
            ("private/auditor", true)
        ]
    );
    assert!(role.instructions.contains("\n- Cite files"));
    assert!(
        grant(&ask("main", "low"))
            .unwrap()
            .role
            .instructions
            .contains("Checks licences")
    );
}

#[test]
fn a_custom_role_gets_no_more_than_a_reader() {
    for (capabilities, code) in [
        (json!({ "tools": ["Edit"] }), "INVALID_AGENT"),
        (
            json!({ "workspace": { "readRoots": ["docs"] } }),
            "WORKSPACE_NOT_GRANTED",
        ),
        (
            json!({ "memory": { "write": ["shared"] } }),
            "MEMORY_NOT_GRANTED",
        ),
    ] {
        let request = with_auditor(request("auditor", "low", &[]), capabilities);
        assert_eq!(grant(&request).unwrap_err().code, code);
    }
}
