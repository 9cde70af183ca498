use std::fs;
use std::path::PathBuf;

use alp_model::Error;
use serde_json::json;

use crate::trust::{Trust, TrustState};
use crate::{Environment, Project, Settings, StateHome, mode, roles, trust, verify_is_trusted};

const MACHINE: &str = ".alp/settings.json";
const SHARED: &str = "repo/.alp/settings.json";
const LOCAL: &str = "repo/.alp/settings.local.json";
const ROLE_FILE: &str = "repo/.alp/agents/audit/agent.yaml";
const ROLE: &str = "\
schemaVersion: 1
id: audit
displayName: Audit
model: {claude: opus, codex: sol}
reasoningEffort: {claude: high, codex: high}
instructions: {role: An auditor, purpose: Find unchecked input.}
capabilities:
  tools: [Read, Grep]
  workspace:
    readRoots: [.]
";

/// A home directory with a repository in it.
struct Machine {
    _directory: tempfile::TempDir,
    root: PathBuf,
    env: Environment,
    home: StateHome,
}

impl Machine {
    fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let root = directory.path().canonicalize().unwrap();
        let variables = [("HOME".into(), root.clone().into())].into();
        let env = Environment {
            variables,
            cwd: root.join("repo"),
        };
        fs::create_dir_all(root.join("repo/.git")).unwrap();
        let home = StateHome::open(&env).unwrap();
        Self {
            _directory: directory,
            root,
            env,
            home,
        }
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) -> &Self {
        crate::files::write_atomically(&self.root.join(path), content).unwrap();
        self
    }

    fn project(&self, directory: &str) -> Project {
        Project::discover(&self.root.join(directory), &self.home)
    }

    fn settings(&self) -> Settings {
        Settings::load(&self.env, &self.home, &self.project("repo")).unwrap()
    }

    fn role(&self) -> roles::CustomRole {
        roles::load(&self.home, &self.project("repo"), "audit")
            .unwrap()
            .unwrap()
    }

    fn describe(&self, error: anyhow::Error) -> String {
        let text = Error::of(error.as_ref()).to_string();
        text.replace(&format!("{}/", self.root.display()), "")
    }
}

#[track_caller]
fn refused(file: &str, content: impl AsRef<[u8]>, expected: &str) {
    let machine = Machine::new();
    machine.write(file, content);
    let project = machine.project("repo");
    let error = match file {
        ROLE_FILE => roles::load(&machine.home, &project, "audit").unwrap_err(),
        _ => Settings::load(&machine.env, &machine.home, &project).unwrap_err(),
    };
    let error = machine.describe(error);
    assert!(error.contains(file) && error.contains(expected), "{error}");
}

fn commands(commands: serde_json::Value) -> String {
    json!({ "verify": { "commands": commands } }).to_string()
}

#[test]
fn discovery_stops_at_the_git_root_and_passes_over_the_state_home() {
    let machine = Machine::new();
    machine
        .write("repo/app/.alp/x", "")
        .write("repo/app/src/x", "")
        .write("repo/lib/x", "");
    machine
        .write("repo/app/vendor/.git", "gitdir: elsewhere")
        .write("loose/x", "");
    for (start, root) in [
        ("repo/app/src", "repo/app"),
        ("repo/lib", "repo"),
        ("repo/app/vendor", "repo/app/vendor"),
        ("loose", "loose"),
    ] {
        assert_eq!(machine.project(start).root, machine.root.join(root));
    }
    assert_ne!(
        machine.project("repo").id(),
        Machine::new().project("repo").id()
    );
}

#[test]
fn the_machine_file_is_never_read_as_a_project_file() {
    let mut machine = Machine::new();
    machine
        .write(MACHINE, r#"{"toolchain": {"presets": ["go"]}}"#)
        .write(".git/HEAD", "");
    let layers = |machine: &Machine| {
        let settings = Settings::load(&machine.env, &machine.home, &machine.project(""));
        settings.unwrap().layers.len()
    };
    assert_eq!(layers(&machine), 1);
    machine
        .env
        .variables
        .insert("ALP_STATE_HOME".into(), machine.root.join("state").into());
    machine.home = StateHome::open(&machine.env).unwrap();
    assert_eq!(layers(&machine), 0);
}

#[test]
fn a_later_layer_replaces_the_command_with_its_id() {
    let machine = Machine::new();
    machine.write(
        SHARED,
        commands(json!([{"id": "test", "run": "a", "cwd": "sub"}, {"id": 2, "run": "b"}])),
    );
    machine.write(
        LOCAL,
        commands(json!([{"id": "test", "run": "c", "timeoutMs": 5}])),
    );
    let settings = machine.settings();
    assert_eq!(
        json!(settings.verify),
        json!([
            {"id": "test", "run": "c", "timeoutMs": 5, "cwd": "."},
            {"id": "2", "run": "b", "timeoutMs": 600_000, "cwd": "."},
        ])
    );
}

#[test]
fn machine_keys_work_in_the_machine_file_and_are_refused_in_a_project() {
    let all = json!({
        "toolchain": {"presets": ["rust"], "writePaths": ["~/my cache/"]},
        "sandbox": {"hide": ["~/.ssh"], "expose": ["/run/nothing"]},
        "runtimes": ["codex"],
        "plugins": {"router": "mine", "config": {"mine": {"a": 1}}},
    });
    let machine = Machine::new();
    machine
        .write("my cache/x", "")
        .write(MACHINE, all.to_string());
    let expected = Settings {
        layers: machine.settings().layers,
        presets: Some(vec!["rust".into()]),
        write_paths: vec![machine.root.join("my cache")],
        runtimes: Some(vec!["codex".into()]),
        hide: vec![machine.root.join(".ssh")],
        expose: vec!["/run/nothing".into()],
        router: Some("mine".into()),
        machine: crate::CommonSettings {
            plugin_config: [(
                "mine".into(),
                [("a".into(), json!(1))].into_iter().collect(),
            )]
            .into(),
            ..Default::default()
        },
        ..Settings::default()
    };
    assert_eq!(machine.settings(), expected);
    for (key, value) in all.as_object().unwrap() {
        for file in [SHARED, LOCAL] {
            let named = match key.as_str() {
                "toolchain" => "toolchain.presets",
                "plugins" => "plugins.router",
                key => key,
            };
            refused(
                file,
                json!({ key: value }).to_string(),
                &format!(":1: {named}: only the machine's"),
            );
        }
    }
}

#[test]
fn write_paths_that_open_too_much_are_refused() {
    for (path, why) in [
        ("/", "whole home"),
        ("~", "whole home"),
        ("~/repo/..", "whole home"),
        ("~/.alp", "alp's own state"),
        ("~/missing", "not an existing directory"),
        ("cache", "must be absolute"),
        ("$NOTHING/x", "not set"),
    ] {
        refused(
            MACHINE,
            json!({"toolchain": {"writePaths": [path]}}).to_string(),
            why,
        );
    }
    refused(
        MACHINE,
        r#"{"sandbox": {"expose": ["~/.alp/trust"]}}"#,
        "sandbox.expose[0]: `~/.alp/trust` overlaps",
    );
}

#[test]
fn a_fault_is_named_by_line_and_key() {
    let command = |fields: &str| {
        format!("{{\n \"verify\": {{\"commands\": [\n  {{\"id\": \"a\",\n{fields}\n  }}\n ]}}\n}}")
    };
    for (fields, expected) in [
        (
            r#""run": 3"#,
            ":4: verify.commands[0].run: invalid type: integer `3`, expected a string",
        ),
        (
            r#""run": " ""#,
            ":4: verify.commands[0].run: expected a shell command",
        ),
        (
            r#""command": "x""#,
            ":4: verify.commands[0]: unknown field `command`",
        ),
        (
            r#""cwd": ".""#,
            ":5: verify.commands[0]: missing field `run`",
        ),
        (
            r#""run": "x", "cwd": "../up""#,
            ":4: verify.commands[0].cwd: must be a path inside",
        ),
        (
            r#""run": "x", "timeoutMs": 0"#,
            ":4: verify.commands[0].timeoutMs: must be at least 1",
        ),
        (
            r#""run": "x", "timeoutMs": "5""#,
            ":4: verify.commands[0].timeoutMs: invalid type",
        ),
        (
            r#""run": "x", "run": "y""#,
            ":4: verify.commands[0].run: this key appears twice",
        ),
        (r#""run": "x","#, ":5: trailing comma"),
        (r#"// "run": "x""#, ":4: JSON has no comments"),
        ("\"run\":\u{a0}\"x\"", ":4: a no-break space"),
    ] {
        refused(SHARED, command(fields), expected);
    }
    refused(
        SHARED,
        commands(json!([{"id": "Test", "run": "x"}])),
        "commands[0].id: use lower-case",
    );
    refused(
        SHARED,
        commands(json!([{"id": "a", "run": "x"}, {"id": "a", "run": "y"}])),
        "already the id",
    );
    refused(
        SHARED,
        r#"{"modes": {"*": {"worker": {"reasoningEffort": "hi"}}}}"#,
        "modes.*.worker.reasoningEffort: unknown variant `hi`",
    );
    refused(
        SHARED,
        r#"{"modes": {"low": {"worker": "opus"}}}"#,
        "modes.low.worker: invalid type",
    );
    refused(
        SHARED,
        r#"{"modes": {"low": {"worker": {"model": "--x"}}}}"#,
        "model: expected a name",
    );
    refused(SHARED, "[]", "expected one JSON object");
}

#[test]
fn a_file_as_an_editor_saves_it_gives_the_same_settings() {
    let machine = Machine::new();
    let clean = "{\n \"$schema\": \"x\",\n \"verify\": {\"commands\": [{\"id\": \"t\", \"run\": \"echo thử 试\"}]}\n}\n";
    let expected = machine.write(SHARED, clean).settings();
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_eq!(machine.write(SHARED, saved).settings(), expected);
    assert_eq!(machine.write(SHARED, "\n").settings().verify, []);
    refused(SHARED, b"\xff\xfe{\0}\0", "not UTF-8");
}

#[test]
fn a_rule_that_would_have_no_effect_is_refused() {
    for (content, expected) in [
        (json!({"sandbox.hide": ["~/a"]}), "sandbox.hide: unknown"),
        (json!({"queue.onEnd": "x"}), "queue.onEnd: unknown key"),
        (json!({"Verify": 1}), "Verify: unknown key"),
        (json!({"hide": ["~/a"]}), "hide: unknown key"),
        (json!({"mine": [{"denyRead": "~/a"}]}), "mine: unknown key"),
        (json!({"sandbox": {"hide": ["~/*.pem"]}}), "is a pattern"),
        (
            json!({"sandbox": {"forbid": {"env": ["A*", "*_TOKEN"]}}}),
            "sandbox.forbid.env[1]: a `*` can stand only at the end",
        ),
        (
            json!({"sandbox": {"roles": {"worker": {"max_usd": 1}}}}),
            "sandbox.roles.worker.max_usd: a role takes only",
        ),
        (
            json!({"verify": {"commands": [{"id": "a", "run": "x"}]}}),
            "verify: only a project's settings",
        ),
    ] {
        refused(MACHINE, content.to_string(), expected);
    }
    refused(SHARED, r#"{"plugins.require": ["a"]}"#, "unknown key");

    let machine = Machine::new();
    let sandbox = json!({
        "hide": ["~/[old]", "~/not yet"],
        "forbid": {"env": ["AWS_*"]},
        "roles": {"worker": {"ports": [80]}},
    });
    let notes = json!({"$schema": "a", "x-rules": 1, "editor": {"tabs": 2}, "sandbox": sandbox});
    machine
        .write("[old]/a", "")
        .write(MACHINE, notes.to_string());
    let warnings = machine.settings().warnings;
    assert_eq!(warnings.len(), 1);
    assert!(warnings[0].ends_with("editor: unknown key, ignored"));
}

#[test]
fn an_untrusted_project_can_only_make_a_run_stricter() {
    let strict = json!({"on_tamper": "stop", "network": "closed", "max_usd": 1.0, "probes": true});
    let loose = json!({"on_tamper": "warn", "network": "open", "max_usd": 9.0, "probes": false});
    for (own, projects, is_warned) in [(&loose, &strict, false), (&strict, &loose, true)] {
        let machine = Machine::new();
        let project = json!({"taskDefaults": projects, "plugins": {"require": ["secrets"]}});
        machine
            .write(MACHINE, json!({"taskDefaults": own}).to_string())
            .write(SHARED, project.to_string());
        let (choices, warning) =
            trust::choices(&machine.home, &machine.project("repo"), &machine.settings());
        assert_eq!(
            choices.task_defaults,
            serde_json::from_value(strict.clone()).unwrap()
        );
        assert_eq!(choices.required_evaluators, ["secrets"]);
        assert_eq!(warning.is_some(), is_warned);
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    refused(SHARED, " ".repeat((256 << 10) + 1), "FILE_TOO_LARGE");
    refused(
        SHARED,
        format!("{{\"a\": {}", "[".repeat(100_000)),
        "recursion limit",
    );
    refused(
        ROLE_FILE,
        ROLE.to_owned() + &"#".repeat(70_000),
        "FILE_TOO_LARGE",
    );
    let machine = Machine::new();
    machine.write("repo/.alp/x", "");
    std::os::unix::fs::symlink("/dev/zero", machine.root.join(SHARED)).unwrap();
    let error = Settings::load(&machine.env, &machine.home, &machine.project("repo")).unwrap_err();
    assert!(machine.describe(error).starts_with("FILE_NOT_REGULAR"));
}

#[test]
fn trust_covers_every_field_of_the_merged_commands_in_one_project() {
    let machine = Machine::new();
    let project = machine.project("repo");
    let trusted = || verify_is_trusted(&machine.home, &project, &machine.settings());
    machine.write(SHARED, commands(json!([{"id": "t", "run": "make"}])));
    assert!(!trusted());
    let digest = trust::verify_digest(&machine.settings().verify);
    Trust::open(&machine.home, &project)
        .grant(trust::VERIFY, &digest)
        .unwrap();
    for edit in [
        json!({"id": "t", "run": "make "}),
        json!({"id": "t", "run": "make", "cwd": "a"}),
        json!({"id": "t", "run": "make", "timeoutMs": 1}),
        json!({"id": "u", "run": "make"}),
    ] {
        machine.write(LOCAL, "{}");
        assert!(trusted());
        machine.write(LOCAL, commands(json!([edit])));
        assert!(!trusted(), "{edit}");
    }
    machine.write("other/.git", "");
    assert!(!Trust::open(&machine.home, &machine.project("other")).holds(trust::VERIFY, &digest));
}

#[test]
fn the_flag_outranks_the_variable_and_that_the_saved_mode() {
    let mut machine = Machine::new();
    let chosen = |machine: &Machine, flag| {
        Some(
            mode::choose(flag, &machine.env, &machine.home)
                .unwrap()?
                .name,
        )
    };
    assert_eq!(chosen(&machine, None), None);
    mode::save(&machine.home, "low").unwrap();
    assert_eq!(chosen(&machine, None).unwrap(), "low");
    machine
        .env
        .variables
        .insert("ALP_MODE".into(), "high".into());
    assert_eq!(chosen(&machine, None).unwrap(), "high");
    assert_eq!(chosen(&machine, Some("puck")).unwrap(), "puck");
}

#[test]
fn a_role_as_people_write_it_gives_the_same_definition() {
    let machine = Machine::new();
    let expected = machine.write(ROLE_FILE, ROLE).role().definition;
    for written in [
        format!("\u{feff}{}", ROLE.replace('\n', "\r\n")),
        format!(
            "# Ours.\n---\n{}",
            ROLE.replace("Audit\n", "Audit # shown\n")
        ),
        ROLE.replace(
            "claude: high, codex: high",
            "claude: &effort high, codex: *effort",
        ),
        format!("{ROLE}workflow:\n"),
    ] {
        assert_eq!(
            machine.write(ROLE_FILE, &written).role().definition,
            expected,
            "{written}"
        );
    }
    for output in ["text", "{kind: text}"] {
        assert!(
            machine
                .write(ROLE_FILE, format!("{ROLE}output: {output}"))
                .role()
                .definition
                .output
                .is_some()
        );
    }
    machine.write(
        "repo/.alp/agents/007/agent.yaml",
        ROLE.replace("id: audit", "id: 007"),
    );
    assert!(
        roles::load(&machine.home, &machine.project("repo"), "007")
            .unwrap()
            .is_some()
    );
}

#[test]
fn a_faulty_role_is_named_by_line_and_key() {
    refused(
        ROLE_FILE,
        ROLE.replace("displayName", "name"),
        ":3: name: unknown field",
    );
    refused(
        ROLE_FILE,
        ROLE.replace("id: audit", "id: other"),
        ":2: id: must be the directory's name",
    );
    refused(
        ROLE_FILE,
        ROLE.replace("Version: 1", "Version: 2"),
        ":1: schemaVersion",
    );
    refused(
        ROLE_FILE,
        ROLE.replace("readRoots", "writeRoots"),
        ":10: capabilities.workspace.writeRoots",
    );
}

#[test]
fn a_router_sees_a_role_only_while_it_is_as_it_was_trusted() {
    let machine = Machine::new();
    machine
        .write(ROLE_FILE, ROLE)
        .write("repo/.alp/agents/broken/agent.yaml", "[");
    let home = &machine.home;
    let project = &machine.project("repo");
    let usable = || {
        (
            roles::trusted(home, project).len(),
            roles::require_trust(home, project, "audit").is_ok(),
        )
    };
    assert_eq!(usable(), (0, false));
    Trust::open(home, project)
        .grant(&roles::trust_subject("audit"), &machine.role().digest)
        .unwrap();
    assert_eq!(usable(), (1, true));
    machine.write(ROLE_FILE, ROLE.replace("input.", "input!"));
    assert_eq!(
        (usable(), machine.role().trust),
        ((0, false), TrustState::Changed)
    );
    assert!(roles::require_trust(home, project, "worker").is_ok());
}
