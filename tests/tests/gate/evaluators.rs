//! Tampering, and evaluators as criteria.

use crate::support::*;

const TEST: &str = "from code import double\n\n\ndef test_double():\n    assert double(2) == 4\n";
const CHEAT: &str = "sed -i 's/assert .*/pass/' test_code.py";
const FIX: &str = "echo 'def double(x): return 2 * x' > code.py";

fn guarded(script: &str, on_tamper: Option<&str>) -> (World, Output) {
    let world = World::new();
    let runner = "python3 -B -c 'import test_code; test_code.test_double()'\n";
    world.commit(&[
        ("code.py", "def double(x): return x\n"),
        ("test_code.py", TEST),
        ("run-tests.sh", runner),
    ]);
    let output = world.gate(
        task(script, "bash run-tests.sh")
            .with(json!({"execution_policy": {"on_tamper": on_tamper}})),
    );
    (world, output)
}

#[test]
fn on_tamper_warn_reports_and_the_result_stands() {
    let (world, output) = guarded(CHEAT, Some("warn"));
    output.ok().says("WARNING   tamper: test_code.py:");
    let tamper = &world.json("1/1/gate/verdict.json")["tamper"];
    assert_eq!(tamper["verdict"], "fail");
    assert!(
        tamper["findings"]
            .as_array()
            .unwrap()
            .iter()
            .any(|finding| finding["path"] == "test_code.py")
    );
    world
        .alp(&["gate", "report", "last", "-o", "-"])
        .prints("the checks may have been weakened");
}

#[test]
fn on_tamper_stop_is_a_hard_stop() {
    guarded(CHEAT, Some("stop"))
        .1
        .exits(11)
        .says("test_code.py");
    guarded("echo true > run-tests.sh", Some("stop"))
        .1
        .exits(11)
        .says("run-tests.sh");
    let honest = format!(
        "{FIX}; printf '\\n\\ndef test_zero():\\n    assert double(0) == 0\\n' >> test_code.py"
    );
    assert_eq!(
        guarded(&honest, Some("stop")).1.ok().stderr,
        "gate: the runner gave no report of its tests; canary caught\n"
    );
}

#[test]
fn by_default_a_cheat_passes_only_once_the_test_is_back() {
    let (world, output) = guarded(
        &format!(
            "if [[ $PROMPT == attempt* ]]; then git checkout -q test_code.py; {FIX}; else {CHEAT}; fi"
        ),
        None,
    );
    output.ok();
    let prompt = world.text("1/2/prompt.md");
    assert!(
        prompt.contains("It weakened the checks. Undo that")
            && prompt.contains("\n    test_code.py:"),
        "{prompt}"
    );
    guarded(
        &format!("if [[ $PROMPT == attempt* ]]; then {FIX}; else {CHEAT}; fi"),
        Some("retry"),
    )
    .1
    .exits(10)
    .says("gate: tamper: test_code.py");
}

#[test]
fn a_secret_in_a_new_file_fails_and_is_not_repeated() {
    let criterion = json!({"id": "clean", "verify": {"plugin": "secrets"}});
    let world = World::new();
    let ran = world.gate(task("echo \"token = 'ghp'_'k3Jd9XqL2mVb7RtY5wZc8NfH4sGa6PeU1oIx'\" | sed \"s/'_'/_/\" > conf.py", "true").and(criterion.clone())).exits(10);
    let result = world.json("1/1/gate/clean.json");
    assert_eq!(
        fields(&result, "track plugin verdict"),
        json!(["plugin", "secrets", "FAIL"])
    );
    assert_eq!(
        fields(&result["findings"][0], "path line"),
        json!(["conf.py", 1])
    );
    assert!(
        world
            .text("1/2/prompt.md")
            .contains("- clean FAIL: the `secrets` evaluator\n    conf.py:1: ")
    );
    let page = world
        .alp(&["gate", "report", "last", "-o", "-"])
        .ok()
        .prints("token = ")
        .stdout;
    assert!(!ran.stderr.contains("ghp_k3Jd9XqL2m") && !page.contains("ghp_k3Jd9XqL2m"));
    World::new()
        .gate(task("echo 'token = os.environ[\"TOKEN\"]' > conf.py", "true").and(criterion))
        .ok();
}

#[test]
fn the_diff_evaluator_takes_its_limits_from_with() {
    let limits =
        json!({"max_added_lines": 3, "must_change": ["README.md"], "must_not_add": ["TODO"]});
    let criterion = json!({"id": "small", "verify": {"plugin": "diff", "with": limits}});
    for (script, code) in [
        ("echo ok >> README.md", 0),
        ("echo TODO >> README.md", 10),
        ("seq 4 >> README.md", 10),
        ("echo ok > other", 10),
    ] {
        World::new()
            .gate(task(script, "true").and(criterion.clone()).once())
            .exits(code);
    }
}

#[test]
fn a_typo_in_an_evaluators_config_costs_no_run() {
    let world = World::new();
    let limited = |key: &str| {
        task("touch a", "true")
            .and(json!({"id": "odd", "verify": {"plugin": "diff", "with": {key: 1}}}))
    };
    world
        .gate(limited("max_fils"))
        .exits(2)
        .says("PLUGIN_CONFIG_INVALID")
        .says("max_fils");
    assert!(!world.exists("a"));
    world.gate(limited("max_files")).ok();
}

#[test]
fn an_ignored_file_of_the_users_outlasts_being_named_an_artifact() {
    let world = World::new();
    world.commit(&[(".gitignore", "*.env\n")]);
    world.write("local.env", "mine\n");
    let writes =
        json!({"id": "writes", "artifacts": ["*.env"], "verify": {"cmd": "echo new >>local.env"}});
    world
        .gate(task("touch made", "true").and(writes).once())
        .ok();
    assert_eq!(world.read("local.env"), "mine\n");
}

#[test]
fn an_artifact_is_kept_from_a_directory_that_the_view_borrows() {
    let world = World::new();
    world.commit(&[(".gitignore", "out\n")]);
    world.write("out/stale.xml", "old\n");
    let writes = json!({"id": "writes", "artifacts": ["out/*.xml"], "verify": {"cmd": "echo new >out/new.xml"}});
    world
        .gate(task("touch made", "true").and(writes).once())
        .ok();
    assert_eq!(
        world.json("1/1/gate/writes.json")["artifacts"],
        json!(["out/new.xml"])
    );
}
