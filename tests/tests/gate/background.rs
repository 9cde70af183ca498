//! `--background`, with list, show, wait and cancel.

use crate::support::*;

#[test]
fn a_background_run_is_listed_shown_and_waited_for() {
    let world = World::new();
    for (script, code, outcome) in [
        ("echo 'Done!'", 10, "escalated"),
        ("touch work", 0, "accepted"),
    ] {
        world.sh("rm -f ../go").ok();
        let slow = task(
            &format!("until test -e ../go; do sleep 0.05; done; {script}"),
            "test -f work",
        )
        .once();
        let started = world.gate_with(slow, &["--background"]).ok();
        assert_eq!(
            started.stdout,
            format!("run: {}\n", world.evidence("").display())
        );
        assert_eq!(
            world.alp(&["gate", "list", "--json"]).ok().json()[0]["outcome"],
            "running"
        );
        world
            .alp(&["gate", "wait", "t", "--timeout-ms", "1"])
            .exits(12)
            .prints("outcome: running");
        world
            .alp(&["gate", "resume", "t"])
            .exits(2)
            .says("RUN_BUSY");
        world.write("../go", "");
        world
            .alp(&["gate", "wait", "t"])
            .exits(code)
            .prints(&format!("outcome: {outcome}"));
        // The process prints its result once it has let go of the run.
        eventually("the log's last lines", || {
            world
                .text("gate.log")
                .contains(&format!("outcome: {outcome}"))
        });
    }
    world
        .alp(&["gate", "show", "t-chain-01"])
        .ok()
        .prints("attempt 1  ·  ESCALATE  ·  claude")
        .prints("    FAIL  done  ·  exit 1");
    world
        .alp(&["gate", "show", "t-chain-1"])
        .exits(2)
        .says("RUN_NOT_FOUND")
        .says("did you mean");
}

#[test]
fn cancel_returns_when_everything_is_dead() {
    let world = World::new();
    let sleep = endless();
    let started = world
        .gate_with(
            task(&format!("touch begun; {sleep}"), "true"),
            &["--background", "--json"],
        )
        .ok()
        .json();
    world.await_file("begun");
    for _ in 0..2 {
        world
            .alp(&["gate", "cancel", started["dir"].as_str().unwrap()])
            .ok()
            .prints("t-chain-01: cancelled");
    }
    assert!(!running(&sleep));
    world.alp(&["gate", "wait", "last"]).exits(130);
}

#[test]
fn a_task_that_cannot_start_fails_in_the_foreground() {
    let world = World::new();
    let refused = world
        .gate_with(
            task("", "true").with(json!({"goal": null})),
            &["--background"],
        )
        .exits(2)
        .says("gate: task validation failed");
    assert_eq!(refused.stdout, "");
}
