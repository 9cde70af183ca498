use std::path::PathBuf;

use alp_tests::{World, eventually, project_root, running};
use serde_json::{Value, json};

use crate::session::{Session, hold, project};

/// Shell that makes these calls through the official SDK's client.
fn client(world: &World, calls: Value) -> String {
    let cache = std::env::var_os("XDG_CACHE_HOME").map_or_else(
        || std::env::home_dir().unwrap().join(".cache"),
        PathBuf::from,
    );
    let sdk = cache.join("alp-dev/mcp-sdk");
    assert!(
        sdk.exists(),
        "the MCP SDK is not installed: run scripts/test"
    );
    if !world.exists(world.bin.join("node")) {
        world.lend("node");
    }
    let script = project_root().join("tests/tests/evidence/mcp-client.mjs");
    shlex::try_join([
        "node",
        script.to_str().unwrap(),
        sdk.to_str().unwrap(),
        &calls.to_string(),
    ])
    .unwrap()
}

#[track_caller]
fn assert_has(result: &Value, is_error: bool, text: &str) {
    assert!(
        result["isError"] == is_error && result["text"].as_str().unwrap().contains(text),
        "{result:#}"
    );
}

#[test]
fn in_a_session_it_delegates_and_judges_as_the_caller() {
    let world = project();
    let main = Session::open(&world);
    let execution = json!({ "executionId": "$executionId" });
    let request = json!({ "requestId": "$requestId" });
    let fix = main.task("echo new >src/a; ! touch docs/x");
    let calls = json!([
        ["delegate", { "role": "worker", "task": fix, "writeScope": ["src"], "requireEvidence": ["change"], "objective": "--help" }],
        ["diff", execution],
        ["evidence", execution],
        ["reject", request],
        ["accept", request],
        ["delegate", { "role": "search", "task": "#!sh sleep 600", "background": true }],
        ["wait", { "executionId": "$executionId", "timeoutMs": 1 }],
        ["cancel", execution],
        ["status", execution],
        ["reject", { "requestId": "$requestId", "reasons": ["too slow"] }],
        ["tree", execution],
        ["delegate", { "role": "main", "task": "x" }],
        ["delegate", { "role": "worker", "task": "x", "write_scope": ["src"] }],
        ["gate_run", { "task": "task.yaml" }],
    ]);
    let seen = main.sh(&client(&world, calls)).ok().json();
    assert_eq!(
        seen["tools"],
        json!([
            "delegate",
            "wait",
            "status",
            "tree",
            "evidence",
            "diff",
            "cancel",
            "accept",
            "reject",
            "queue_run",
            "queue_status"
        ])
    );
    let results = seen["results"].as_array().unwrap();
    let expected = [
        (false, r#""evaluation": "satisfied""#),
        (false, "+new"),
        (false, "required: change  ·  present"),
        (true, "INVALID_REQUEST"),
        (false, r#""decision": "accepted""#),
        (false, "exec_"),
        (true, "EXECUTION_TIMEOUT"),
        (false, "cancelled"),
        (false, "cancelled"),
        (false, "too slow"),
        (false, "delegation 2/8 used"),
        (true, "DELEGATION_NOT_ALLOWED"),
        (true, "no argument `write_scope`"),
    ];
    for (result, (is_error, text)) in results.iter().zip(expected) {
        assert_has(result, is_error, text);
    }
    assert!(results[13]["thrown"].as_str().unwrap().contains("no tool"));
    let id = results[0]["json"]["executionId"].as_str().unwrap();
    assert!(
        results[0]["progress"][0].as_str().unwrap().contains(id),
        "{:#}",
        results[0]
    );

    let calls = json!([["delegate", { "role": "review", "task": "x" }], ["delegate", { "role": "search", "task": "#!sh echo found" }]]);
    let as_worker = main.delegate("worker", &client(&world, calls)).result;
    let as_worker: Value = serde_json::from_str(as_worker["output"].as_str().unwrap()).unwrap();
    assert_has(&as_worker["results"][0], true, "DELEGATION_NOT_ALLOWED");
    assert_has(&as_worker["results"][1], false, "found");
}

fn write_task(world: &World, name: &str, command: &str) {
    let task = json!({
        "id": name, "goal": "Make the file", "executor": "command", "command": command,
        "acceptance_criteria": [{ "id": "made", "text": "It exists", "verify": { "cmd": "test -f made" } }],
    });
    world.write(format!("{name}.yaml"), task.to_string());
}

#[test]
fn outside_a_session_it_offers_the_gate_and_no_delegation() {
    let world = World::new();
    write_task(&world, "idle", "true");
    write_task(&world, "work", "touch made");
    let calls = json!([
        ["gate_check", { "task": "work.yaml" }],
        ["gate_run", { "task": "idle.yaml" }],
        ["gate_run", { "task": "work.yaml" }],
        ["gate_show", { "run": "$chain_id" }],
        ["gate_run", { "task": "missing.yaml" }],
        ["gate_run", { "task": "--no-sandbox" }],
        ["delegate", { "role": "worker", "task": "x" }],
    ]);
    let seen = world.sh(&client(&world, calls)).ok().json();
    assert_eq!(
        seen["tools"],
        json!([
            "gate_check",
            "gate_run",
            "gate_show",
            "queue_run",
            "queue_status",
            "gate_resume",
            "gate_decide",
            "queue_list",
            "queue_merge",
            "queue_discard"
        ])
    );
    let results = seen["results"].as_array().unwrap();
    let expected = [
        (false, "made"),
        (false, "escalated"),
        (false, "accepted"),
        (false, "accepted"),
        (true, "missing.yaml"),
        (true, "USAGE"),
    ];
    for (result, (is_error, text)) in results.iter().zip(expected) {
        assert_has(result, is_error, text);
    }
    assert!(
        results[6]["thrown"].is_string()
            && results[2]["progress"]
                .to_string()
                .contains("attempt 1 of 2"),
        "{seen:#}"
    );
}

#[test]
fn a_cancelled_call_stops_its_gate_and_the_server_goes_on() {
    let world = World::new();
    write_task(&world, "slow", &hold(&world, "never"));
    let calls = json!([["gate_run", { "task": "slow.yaml" }, "attempt 1"], ["gate_check", { "task": "slow.yaml" }]]);
    let seen = world.sh(&client(&world, calls)).ok().json();
    assert!(seen["results"][0]["thrown"].is_string());
    assert_has(&seen["results"][1], false, "made");
    eventually("the worker is gone", || {
        !running(world.root.join("never").to_str().unwrap())
    });
}

#[test]
fn it_ends_with_its_input() {
    let world = World::new();
    assert_eq!(world.alp(&["mcp"]).ok().stdout, "");
}

#[test]
fn it_starts_a_queue_and_tells_of_it() {
    let world = World::new();
    write_task(&world, "work", "touch made");
    let calls =
        json!([["queue_run", { "source": "work.yaml" }], ["queue_status", { "queue": "work-01" }]]);
    let seen = world.sh(&client(&world, calls)).ok().json();
    for result in seen["results"].as_array().unwrap() {
        assert_has(result, false, "alp/work-01");
    }
    world.alp(&["queue", "wait"]).ok();
    world.sh("git cat-file -e alp/work-01:made").ok();
}
