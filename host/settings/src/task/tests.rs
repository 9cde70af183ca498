use std::path::Path;
use std::time::Duration;

use super::*;

const CRITERIA: &str = "acceptance_criteria: [{id: a, verify: {cmd: x}}]";

fn load(text: &str, strict: bool) -> Result<Task, Error> {
    let file = Path::new("t.yaml");
    read(
        file,
        &yaml::parse(file, text.as_bytes())?,
        &Defaults::default(),
        strict,
    )
}

fn with(extra: &str) -> Result<Task, Error> {
    load(&format!("id: t\ngoal: g\n{extra}\n{CRITERIA}"), false)
}

fn with_criteria(criteria: &str) -> Result<Task, Error> {
    load(
        &format!("id: t\ngoal: g\nacceptance_criteria: [{criteria}]"),
        false,
    )
}

#[track_caller]
fn refused(result: Result<Task, Error>, start: &str) {
    let message = result.unwrap_err().message;
    assert!(message.starts_with(start), "{message}");
}

#[test]
fn scalars_are_text_as_typed() {
    let task = load(
        "id: 1.10\ngoal: 2026-01-02\nacceptance_criteria: [{id: 007, verify: {cmd: false}}]",
        true,
    )
    .unwrap();
    assert_eq!(
        [&*task.id, &task.goal, &task.criteria[0].id],
        ["1.10", "2026-01-02", "007"]
    );
    assert_eq!(task.criteria[0].command().unwrap().run, "false");
}

#[test]
fn limits_fall_back_from_the_specific_to_the_default() {
    let limits = |policy: &str| {
        let task = with(&format!("execution_policy: {policy}")).unwrap();
        (
            task.loop_budget,
            task.worker_timeout.map(|limit| limit.as_secs()),
            task.criteria[0].command().unwrap().timeout,
        )
    };
    assert_eq!(
        limits("null"),
        (1, Some(600), Some(Duration::from_secs(600)))
    );
    assert_eq!(
        limits("{loop_budget: '3', timeout_sec: 0, worker_timeout_sec: 1_000}"),
        (3, Some(1000), None)
    );
    assert_eq!(
        limits("{loop_budget: 0, timeout_sec: 2.5}"),
        (0, Some(2), Some(Duration::from_millis(2500)))
    );
}

#[test]
fn a_bad_number_names_its_key_and_line() {
    for (key, values) in [
        ("loop_budget", &["1.5", "-1", "yes", "99999999999"][..]),
        ("timeout_sec", &["1s", "-1", ".inf", "nan"]),
        ("ac_timeout_sec", &["0", "30.0", "'30'"]),
        ("worker_timeout_sec", &["0", "true", "[1]"]),
    ] {
        for value in values {
            let start = format!("t.yaml:4: execution_policy.{key}: must be");
            refused(
                with(&format!("execution_policy:\n  {key}: {value}")),
                &start,
            );
        }
    }
}

#[test]
fn broken_rules_are_load_errors() {
    refused(load("", false), "t.yaml:1: the file: must be a mapping");
    refused(
        load(&format!("goal: g\n{CRITERIA}"), false),
        "t.yaml:1: id: this key is required",
    );
    refused(
        load(&format!("goal: g\nid: a/b\n{CRITERIA}"), false),
        "t.yaml:2: id: cannot hold `/`",
    );
    refused(with("model: ''"), "t.yaml:3: model: must be text");
    refused(with("plan:"), "t.yaml:3: plan: this feature was removed");
    refused(
        with("executor: wingman"),
        "t.yaml:3: executor: wingman was removed",
    );
    refused(
        with("backend: agentpager"),
        "t.yaml:3: backend: agentpager is not supported",
    );
    refused(
        with("executor: command"),
        "t.yaml:3: executor: `command` needs the key `command`",
    );
    refused(
        with("scope: {allowed_paths: ['!src']}"),
        "t.yaml:3: scope.allowed_paths:",
    );
    for (criteria, start) in [
        ("", ": needs at least one"),
        ("{id: a, verify: {guidance: x}}", ": needs at least one"),
        ("{id: a b, verify: {cmd: x}}", "[0].id: `a b` may hold only"),
        (
            "{id: a, verify: {cmd: x}}, {id: a, verify: {cmd: x}}",
            "[1].id: `a` is used twice",
        ),
        (
            "{id: a, verify: {cmd: x, guidance: y}}",
            "[0].verify: needs exactly one",
        ),
        (
            "{id: a, verify: {cmd: ' '}}",
            "[0].verify: needs exactly one",
        ),
        (
            "{id: a, verify: {cmd: [ -f x ]}}",
            "[0].verify.cmd: must be text, not a list",
        ),
        (
            "{id: a, before: fail, verify: {plugin: diff}}",
            "[0].before: applies only",
        ),
    ] {
        refused(
            with_criteria(criteria),
            &format!("t.yaml:3: acceptance_criteria{start}"),
        );
    }
    assert!(with_criteria("{id: a, verify: {cmd: x, guidance: ''}}").is_ok());
}

#[test]
fn sizes_have_limits() {
    let many = |count| {
        (0..count)
            .map(|n| format!("{{id: c{n}, verify: {{cmd: x}}}},"))
            .collect::<String>()
    };
    assert!(with_criteria(&many(1000)).is_ok());
    refused(
        with_criteria(&many(1001)),
        "t.yaml:3: acceptance_criteria: has more than the limit of 1000",
    );
    let long = "x".repeat(1 << 20);
    refused(
        with_criteria(&format!("{{id: a, verify: {{cmd: {long}}}}}")),
        "t.yaml:3: acceptance_criteria[0].verify.cmd: is longer",
    );
    refused(
        load(&format!("id: t\ngoal: x{long}\n{CRITERIA}"), false),
        "t.yaml:2: goal: is longer",
    );
}

#[test]
fn unknown_keys_get_a_suggestion() {
    refused(
        with("modle: m"),
        "t.yaml:3: modle: unknown key; did you mean `model`?",
    );
    refused(
        with("loop_budget: 2"),
        "t.yaml:3: loop_budget: unknown key; did you mean `execution_policy.loop_budget`?",
    );
    refused(
        with("scope: {cdw: .}"),
        "t.yaml:3: scope.cdw: unknown key; did you mean `cwd`?",
    );
    assert_eq!(
        with("x-mine: 1\nticket: 7").unwrap().warnings,
        ["t.yaml:4: ticket: unknown key, ignored"]
    );
}

#[test]
fn a_ladder_sets_the_budget_and_its_last_step_repeats() {
    let task = with("model: small\nexecution_policy: {ladder: [{model: big}, {executor: codex}]}")
        .unwrap();
    assert_eq!(task.loop_budget, 2);
    let workers = [0, 1, 2, 3].map(|retries| task.worker_after(retries).to_string());
    assert_eq!(workers, ["claude/small", "claude/big", "codex", "codex"]);
}

#[test]
fn a_tasks_own_key_wins_over_the_settings_and_those_over_the_generous_limit() {
    let read = |keys: &str, settings: &str, is_long| {
        let text =
            format!("id: t\ngoal: g\nacceptance_criteria: [{{id: c, verify: {{cmd: x}}}}]\n{keys}");
        let file = load(&text, false).unwrap().source;
        let options = serde_json::from_str(settings).unwrap();
        let usual = super::ProjectDefaults { options, is_long };
        let task =
            super::read_with(&file.file, &file.root, &Defaults::default(), &usual, false).unwrap();
        let silence = task
            .options
            .silence_timeout_sec
            .and_then(super::Seconds::limit);
        let limits = [task.worker_timeout, silence, task.check_timeout];
        let seconds = limits.map(|limit| limit.map_or(0, |limit| limit.as_secs()));
        format!("{} {} {seconds:?}", task.worker, task.loop_budget)
    };
    assert_eq!(read("", "{}", false), "claude 1 [600, 0, 600]");
    assert_eq!(read("", "{}", true), "claude 1 [7200, 1800, 600]");
    let settings = r#"{"executor": "codex", "model": "m", "loop_budget": 4, "worker_timeout_sec": 50, "ac_timeout_sec": 9}"#;
    assert_eq!(read("", settings, true), "codex/m 4 [50, 0, 9]");
    let own = "executor: gemini\nexecution_policy: {loop_budget: 0, timeout_sec: 7, silence_timeout_sec: 3}";
    assert_eq!(read(own, settings, true), "gemini 0 [7, 3, 7]");
}
