//! Telling a worker that could not work from one that worked badly, and the ladder.

use crate::support::*;

#[test]
fn a_worker_error_escalates_at_once_even_if_the_criteria_pass() {
    let world = World::new();
    world.write(world.bin.join("codex"), "not executable");
    for (task, error) in [
        (task("echo 'Invalid API key'; exit 1", "true"), "auth"),
        (
            task(
                "echo \"There's an issue with the selected model\"; exit 1",
                "true",
            ),
            "model-not-found",
        ),
        (task("exit 125", "true"), "exit-125"),
        (
            task("", "true").with(json!({"executor": "codex"})),
            "exit-126",
        ),
        (
            task("", "true").with(json!({"executor": "gemini"})),
            "exit-127",
        ),
    ] {
        world
            .gate(task)
            .exits(10)
            .says(&format!("the worker could not run ({error})"));
        assert_eq!(world.text("1/1/worker-error"), format!("{error}\n"));
        assert_eq!(
            fields(&world.json("1/1/gate/verdict.json"), "verdict worker_error"),
            json!(["ESCALATE", error])
        );
        assert_eq!(world.json("1/1/gate/done.json")["verdict"], "PASS");
        assert_eq!(
            fields(&world.json("1/final.json"), "attempts escalation"),
            json!([1, {"reason": "worker_error"}])
        );
    }
}

#[test]
fn any_other_exit_leaves_it_to_the_criteria() {
    let world = World::new();
    for (script, code) in [("exit 3", 3), ("echo 'Invalid API key'", 0)] {
        let script = format!("touch made-{code}; {script}");
        world
            .gate(task(&script, &format!("test -e made-{code}")))
            .ok();
        assert_eq!(world.json("1/final.json")["worker_rc"], code);
    }
    assert_eq!(
        world.json("1/1/worker.json")["usage"]["inputTokens"],
        Value::Null
    );
}

#[test]
fn only_the_worker_loses_the_pagers_variables() {
    let mut world = World::new();
    world.set("AGENT_PAGER_PANE", "p");
    world.set("MINE", "m");
    world
        .gate(task(
            "echo \"$AGENT_PAGER_PANE/$MINE\" > seen",
            "echo \"$AGENT_PAGER_PANE/$MINE\"",
        ))
        .ok();
    assert_eq!(world.read("seen"), "/m\n");
    assert_eq!(world.json("1/1/gate/done.json")["stdout_tail"], "p/m");
}

#[test]
fn retries_climb_the_ladder() {
    let world = World::new();
    let ladder = json!([{"model": "large"}, {"executor": "command", "command": "touch solved"}]);
    let climbing = |script| {
        task(script, "test -f solved")
            .with(json!({"model": "small", "execution_policy": {"ladder": ladder}}))
    };
    let ran = world
        .gate(climbing(
            "echo \"$AGENT_ARGS\" | grep -o 'small\\|large' >> models; echo 'All done'",
        ))
        .ok();
    assert_eq!(world.read("models"), "small\nlarge\n");
    assert_eq!(
        [1, 2, 3].map(|n| world.json(&format!("1/{n}/gate/verdict.json"))["next_executor"].clone()),
        [
            json!({"cli": "claude", "reason": "ladder", "model": "large"}),
            json!({"cli": "command", "reason": "ladder"}),
            json!({"cli": "", "reason": "same_executor_no_tier_ladder"}),
        ]
    );
    assert_eq!(ran.stdout.matches("X-Executor").count(), 3);

    world.sh("rm solved").ok();
    world.gate(climbing("touch solved")).ok();
    assert_eq!(
        fields(&world.json("chain.json")["hops"][0], "attempts model"),
        json!([1, "small"])
    );
}
