//! `alp plugin test`, and fixtures made from real runs.

use alp_tests::World;
use serde_json::json;

use crate::support::{edit, frozen, gate, run_directory, session};

#[test]
fn a_wrong_answer_fails_and_says_where() {
    let world = World::new();
    let project = frozen(&world, "evaluator");
    edit(
        &world,
        &format!("{project}/fixtures/forbidden-word.yaml"),
        "line: 2",
        "line: 3",
    );
    let test = world.alp(&["plugin", "test", &project]).exits(1);
    test.prints("expect.findings[0].line: wanted 3, got 2")
        .prints("1 passed, 1 failed");
    let results = world
        .alp(&["plugin", "test", &project, "--json"])
        .exits(1)
        .json();
    assert_eq!(
        (&results[0]["passed"], &results[1]["answer"]["verdict"]),
        (&json!(true), &json!("fail"))
    );
}

#[test]
fn a_fixture_that_proves_nothing_does_not_pass() {
    let world = World::new();
    let project = frozen(&world, "evaluator");
    world.sh(&format!("rm {project}/fixtures/*")).ok();
    world
        .alp(&["plugin", "test", &project])
        .exits(2)
        .says("FIXTURE_NOT_FOUND");
    let test = |fixture: &str| {
        world.write(format!("{project}/fixtures/a.yaml"), fixture);
        world.alp(&["plugin", "test", &project])
    };
    test("files: {}\n").exits(2).says("expects nothing");
    test("expect: {verdict: pass}\nfile: {}\n")
        .exits(2)
        .says("FIXTURE_INVALID")
        .says("a.yaml:2");
    test("config: {forbiden: []}\nexpect: {verdict: pass}\n")
        .exits(1)
        .prints("unknown field `forbiden`");
    test(
        "\u{feff}# saved on Windows\r\nfiles:\r\n  a: {after: TODO}\r\nexpect: {verdict: fail}\r\n",
    )
    .ok();
}

/// The one fixture that `--from` writes, which must pass at once.
#[track_caller]
fn recorded(world: &World, project: &str, source: &str) -> serde_json::Value {
    let file = format!("{project}/fixtures/real.json");
    let _ = std::fs::remove_file(&file);
    world
        .alp(&[
            "plugin", "test", project, "--from", source, "--name", "real",
        ])
        .ok()
        .prints("ok    fixtures/real.json");
    world.read_json(file)
}

#[test]
fn a_gate_run_becomes_a_fixture() {
    let world = World::new();
    let project = frozen(&world, "evaluator");
    world.write("README.md", "edited before the run\n");
    let run = run_directory(
        &gate(
            &world,
            json!({"command": r"echo TODO >> README.md; printf '\0\377' > raw"}),
        )
        .ok(),
    );
    world.sh("git checkout README.md && rm raw").ok();
    let fixture = recorded(&world, &project, &run);
    let readme =
        json!({"before": "edited before the run\n", "after": "edited before the run\nTODO\n"});
    assert_eq!(
        fixture["files"],
        json!({"README.md": readme, "raw": {"after": {"base64": "AP8="}}})
    );
    assert_eq!(fixture["checks"][0]["outcome"], json!({"exited": 0}));
    assert_eq!(
        fixture["expect"]["findings"],
        json!([{"path": "README.md", "line": 2, "message": "adds `TODO`"}])
    );
    world
        .alp(&["plugin", "test", &project, "--from", &run, "--name", "real"])
        .exits(2)
        .says("FIXTURE_EXISTS");
    world
        .alp(&["plugin", "test", &project, "--from", "nowhere"])
        .exits(2)
        .says("FIXTURE_SOURCE_INVALID");
}

#[test]
fn a_gate_run_becomes_a_routers_fixture() {
    let world = World::new();
    let keys = json!({
        "scope": {"allowed_paths": ["out.txt"]},
        "execution_policy": {"loop_budget": 1},
        "acceptance_criteria": [{"id": "never", "verify": {"cmd": "false"}}],
    });
    let run = run_directory(&gate(&world, keys).exits(10));
    let fixture = recorded(&world, &frozen(&world, "router"), &run);
    assert_eq!(fixture["request"]["write_scope"], json!(["out.txt"]));
    let known = &fixture["circumstances"];
    assert_eq!([&known["attempt"], &known["stats"][0]["attempts"]], [2, 2]);
    assert!(known["last_failure"].as_str().unwrap().contains("never"));
}

#[test]
fn a_delegation_becomes_a_fixture_for_each_kind_that_it_asked() {
    let world = World::new();
    world.write("src/a", "");
    session(
        &world,
        "alp delegate worker --write-scope src -- '#!sh\necho TODO > src/b; echo all done'",
    )
    .ok();
    let executions = world.alp(&["delegation", "list"]).ok().json();
    let worker = executions
        .as_array()
        .unwrap()
        .iter()
        .find(|one| one["targetRole"] == "worker")
        .unwrap();
    let record = |kind| {
        recorded(
            &world,
            &frozen(&world, kind),
            worker["executionId"].as_str().unwrap(),
        )
    };

    assert_eq!(record("evaluator")["expect"]["verdict"], "fail");
    let routed = record("router");
    assert_eq!(routed["request"]["write_scope"], json!(["src"]));
    assert_eq!(routed["expect"]["allow"]["role"]["access"], "write");
    let events = record("runtime-adapter")["expect"]["events"].clone();
    assert!(
        events
            .as_array()
            .unwrap()
            .contains(&json!({"text": "all done"})),
        "{events}"
    );
}
