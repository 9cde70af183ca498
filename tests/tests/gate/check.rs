//! `alp gate check`, and `before: fail`.

use crate::support::*;

fn must_fail(script: &str, command: &str) -> Value {
    task(script, "true").and(json!({"id": "new", "before": "fail", "verify": {"cmd": command}}))
}

#[test]
fn check_runs_the_whole_chains_criteria_and_no_worker() {
    let world = World::new();
    world.save(&task("", "test -f README.md").with(json!({"id": "b", "executor": "gemini"})));
    let file = world.save(&must_fail("touch work", "cat work").with(json!({"next": "b.yaml"})));
    let checked = world
        .alp(&["gate", "check", &file])
        .ok()
        .says("gemini is not installed");
    checked
        .prints("t\n  done  passes already, so it proves nothing")
        .prints("\n  new   fails now (exit 1, ")
        .prints("a worker that does nothing");
    let checked = world.alp(&["gate", "check", "--json", &file]).ok().json();
    assert_eq!(
        fields(&checked["hops"][1], "task_id already_passing"),
        json!(["b", ["done"]])
    );
    assert!(!world.exists("work") && !world.runs().exists());
}

#[test]
fn check_finds_a_fault_that_a_run_would_reach_late() {
    let world = World::new();
    world.write(world.root.join("tasks/b.yaml"), "id: b");
    for (next, cause) in [
        ("b.yaml", "b.yaml:1: acceptance_criteria"),
        ("absent.yaml", "TASK_NOT_FOUND"),
        ("t.yaml", "CHAIN_INVALID"),
    ] {
        let file = world.save(&task("", "touch ran").with(json!({"next": next})));
        world.alp(&["gate", "check", &file]).exits(2).says(cause);
    }
    assert!(!world.exists("ran"));
}

#[test]
fn a_criterion_that_must_fail_first_refuses_a_run_when_it_passes() {
    let world = World::new();
    let idle = must_fail("touch work; echo 'Implemented!'", "test -f README.md");
    world
        .alp(&["gate", "check", &world.save(&idle)])
        .exits(1)
        .prints("a run would refuse to start");
    assert_eq!(
        world
            .gate(idle)
            .exits(2)
            .says("CRITERION_ALREADY_PASSES")
            .stdout,
        ""
    );
    assert!(!world.exists("work"));

    world
        .gate(must_fail("touch work", "test -f work"))
        .ok()
        .prints("/t-chain-01\n");
    assert_eq!(
        [
            &world.json("1/before/new.json")["verdict"],
            &world.json("1/1/gate/new.json")["verdict"]
        ],
        ["FAIL", "PASS"]
    );
}

#[test]
fn a_later_hop_that_passes_already_escalates_the_chain() {
    let world = World::new();
    world.save(&must_fail("touch second", "test -f work").with(json!({"id": "b"})));
    world
        .gate(task("touch work", "true").with(json!({"next": "b.yaml"})))
        .exits(10)
        .says("chain stopped (ESCALATE): CRITERION_ALREADY_PASSES");
    assert_eq!(
        fields(&world.json("2/final.json"), "attempts worker_rc escalation"),
        json!([0, null, {"reason": "refused"}])
    );
    world.alp(&["gate", "resume", "t"]).exits(10);
    assert!(!world.exists("second"));
}

#[test]
fn an_isolated_task_is_checked_against_head_and_leaves_no_worktree() {
    let world = World::new();
    world.write("uncommitted", "");
    let file = world.save(
        &must_fail("", "touch litter; test -f uncommitted")
            .with(json!({"scope": {"isolation": "worktree"}})),
    );
    world.alp(&["gate", "check", &file]).ok();
    assert_eq!(world.sh("git worktree list").stdout.lines().count(), 1);
    assert!(!world.exists("litter"));
}
