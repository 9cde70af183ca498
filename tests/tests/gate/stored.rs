//! Runs made by other versions, and old ones.

use alp_tests::project_root;

use crate::support::*;

/// Everything in `stored/` was made by a released version. Never edit it.
#[test]
fn a_run_of_version_0_1_always_opens() {
    let world = World::empty();
    let run = project_root().join("tests/tests/gate/stored/slugs-chain-01");
    let run = run.to_str().unwrap();
    let shown = world
        .alp(&["gate", "show", run, "--json", "--junit", "junit.xml"])
        .ok()
        .json();
    assert_eq!(
        fields(&shown, "outcome stop_reason sandbox"),
        json!(["hard_stop", "HARD_STOP", true])
    );
    let first = &shown["hops"][0];
    let second = &shown["hops"][1];
    assert_eq!(
        [
            &first["attempts"][0]["verdict"]["verdict"],
            &first["stage2"]["verdict"]
        ],
        ["RETRY", "approved"]
    );
    assert_eq!(
        second["attempts"][0]["verdict"]["violations"][0]["path"],
        "key.pem"
    );
    assert_eq!(second["decision"]["accepted"], false);
    world.alp(&["gate", "wait", run]).exits(11);
    world
        .alp(&["gate", "report", run, "--out", "-"])
        .ok()
        .prints("Hard stop")
        .prints("[:lower:]");
}

/// The archive holds an escalated run with its snapshots, its task and its repository.
#[test]
fn a_run_of_version_0_1_can_always_be_resumed() {
    let world = World::empty();
    let archive = project_root().join("tests/tests/gate/stored/steps-0.1.0.tar.gz");
    let archive = archive.display();
    let runs = world.runs();
    let runs = runs.display();
    let root = world.root.display();
    world
        .sh(&format!(
            "cd {root} && tar --no-same-owner -xf {archive} && mkdir -p {runs} && mv steps-chain-01 {runs} &&
            find {runs} -name '*.json' -exec sed -i 's|/tmp/example|{root}|g' {{}} +"
        ))
        .ok();
    world.alp(&["gate", "resume", "steps"]).ok();
    let attempt = world.runs().join("steps-chain-01/hop-01-steps/attempt-02");
    let patch = world.read(attempt.join("diff.patch"));
    let changed = patch
        .lines()
        .filter(|line| line.starts_with(['+', '-']) && !line.contains('/'));
    assert_eq!(
        changed.collect::<Vec<_>>(),
        ["-unsaved", "+edited", "+one", "+two"]
    );
}

#[test]
fn a_run_of_the_original_tool_can_be_read() {
    let world = World::empty();
    let run = world.runs().join("old-chain-01");
    let hop = json!({"hop": 1, "task_id": "old", "outcome": "accepted", "attempts": 1, "dir": "/gone", "executor": "claude", "model": ""});
    let chain = json!({"chain_id": "old-chain-01", "hops": [hop], "stopped_at_hop": 1, "stop_reason": "empty-next", "outcome": "accepted", "depth": 0, "stop_detail": null});
    let criterion = json!({"ac_id": "a", "track": "cmd", "cmd": "true", "verdict": "PASS", "exit_code": 0, "stdout_tail": "", "stderr_tail": "", "duration_ms": 4, "na_reason": null, "stage2_note": null});
    world.write(run.join("chain.json"), chain.to_string());
    world.write(run.join("hop-01-old/final.json"), json!({"outcome": "accepted", "attempts": 1, "stage2": null, "worker_rc": 0, "escalation": null}).to_string());
    world.write(
        run.join("hop-01-old/attempt-01/gate/a.json"),
        criterion.to_string(),
    );
    world
        .alp(&["gate", "show", "old"])
        .ok()
        .prints("task 1 old  ·  accepted")
        .prints("PASS  a  ·  4 ms");
    world
        .alp(&["gate", "resume", "old"])
        .exits(2)
        .says("RUN_NOT_RESUMABLE");
}

#[test]
fn a_newer_or_damaged_run_is_refused_and_left_alone() {
    let world = World::new();
    world.gate(task("", "false").once()).exits(10);
    // Only where the database lacks a run is its directory read.
    world.sh("rm ~/.alp/alp.db").ok();
    for (content, code) in [(r#"{"version": 99}"#, "RUN_TOO_NEW"), ("{", "RUN_DAMAGED")] {
        world.write(world.evidence("run.json"), content);
        world.alp(&["gate", "resume", "t"]).exits(2).says(code);
        world.alp(&["gate", "list"]).ok().says(code);
        assert_eq!(world.text("run.json"), content);
    }
}

#[test]
fn gc_takes_logs_and_snapshots_and_leaves_verdicts() {
    let world = World::new();
    world.gate(task("echo x > work", "false").once()).exits(10);
    world.alp(&["gc"]).ok();
    assert!(world.evidence("1/snapshots").exists());
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert!(
        !world.evidence("1/snapshots").exists()
            && !world.evidence("1/1/executor-output.md").exists()
    );
    world
        .alp(&["gate", "report", "t", "-o", "-"])
        .ok()
        .prints("Escalated")
        .prints("<code>x</code>");
    world
        .alp(&["gate", "resume", "t"])
        .exits(2)
        .says("no longer has its snapshots");
}

#[test]
fn gc_takes_a_criterions_scratch_only_once_its_process_is_gone() {
    let world = World::new();
    let scratch = || {
        world
            .sh("ls ~/.alp/executions")
            .stdout
            .matches("scratch-")
            .count()
    };
    let mut gate = world.start(task("", &format!("touch begun; {}", endless())));
    world.await_file("begun");
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert!(scratch() > 0 && world.evidence("1/snapshots").exists());
    gate.kill().unwrap();
    gate.wait().unwrap();
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert_eq!(scratch(), 0);
}
