use alp_tests::{World, eventually};
use serde_json::json;

use crate::in_session;

const DELEGATE: &str =
    "alp delegate worker --require-evidence change -- '#!sh\necho 1 >new' >/tmp/result";

fn garbage(world: &World, days: &str) -> serde_json::Value {
    world
        .alp(&["gc", "--older-than", days, "--dry-run", "--json"])
        .ok()
        .json()["paths"]
        .clone()
}

#[test]
fn old_logs_and_snapshots_go_and_verdicts_stay() {
    let world = World::new();
    let script = format!(
        "{DELEGATE}\nalp delegation accept $(jq -r .requestId /tmp/result) >/dev/null; cat /tmp/result"
    );
    let result = in_session(&world, &script).ok().json();
    let id = result["executionId"].as_str().unwrap();
    let files = world.home.join(".alp/executions").join(id);
    let evidence = || {
        world
            .alp(&["delegation", "evidence", id, "--json"])
            .ok()
            .json()
    };
    let before = evidence();
    assert_eq!(before["acceptance"]["decision"], "accepted");

    assert_eq!(garbage(&world, "1"), json!([]));
    assert!(
        garbage(&world, "0")
            .as_array()
            .unwrap()
            .contains(&json!(files))
    );
    world.alp(&["gc"]).ok().prints("Freed 0 B");
    assert!(files.exists());
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert!(!files.exists());
    assert_eq!(evidence(), before);
}

#[test]
fn a_live_session_keeps_the_files_of_its_finished_children() {
    let world = World::new();
    let script = format!("{DELEGATE}\nuntil test -e go; do sleep 0.05; done");
    std::thread::scope(|scope| {
        scope.spawn(|| in_session(&world, &script).ok());
        eventually("the worker ends", || {
            world
                .alp(&["delegation", "list"])
                .stdout
                .contains("\"completed\"")
        });
        let while_live = garbage(&world, "0");
        world.write("go", "");
        assert_eq!(while_live, json!([]));
    });
    assert_ne!(garbage(&world, "0"), json!([]));
}

#[test]
fn a_gate_run_keeps_its_verdict_and_its_unapplied_work() {
    let world = World::new();
    let task = "id: t\ngoal: g\nexecutor: command\ncommand: echo 1 | tee new\nscope: {isolation: worktree}\n\
        acceptance_criteria: [{id: c, verify: {cmd: test -f new}}]\n";
    world.write("../task.yaml", task);
    world.alp(&["gate", "run", "../task.yaml"]).ok();
    let attempt = world
        .home
        .join(".local/share/ccs-dashboard/dispatch/runs/t-chain-01/hop-01-t/attempt-01");
    let kept = || {
        ["executor-output.md", "diff.patch", "gate/verdict.json"]
            .map(|name| attempt.join(name).exists())
    };
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert_eq!(kept(), [true, true, true]);
    world.alp(&["gate", "apply", "last"]).ok();
    assert_eq!(world.read("new"), "1\n");
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert_eq!(kept(), [false, true, true]);
    world
        .alp(&["gate", "report", "last", "--out", "../report.html"])
        .ok();
}
