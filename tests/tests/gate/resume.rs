//! `alp gate resume`.

use rustix::process::Signal;

use crate::support::*;

#[test]
fn it_goes_on_from_the_first_hop_that_is_not_accepted() {
    let world = World::new();
    let hop = |id: &str, command: &str, next: Option<&str>| {
        task(&format!("echo {id} >> log"), command)
            .once()
            .with(json!({"id": id, "next": next}))
    };
    world.save(&hop("b", "test -e ready", Some("c.yaml")));
    world.save(&hop("c", "true", None));
    world.gate(hop("a", "true", Some("b.yaml"))).exits(10);
    world.write("ready", "");
    world
        .command("alp")
        .args(["gate", "resume", "a"])
        .current_dir(&world.home)
        .run()
        .ok()
        .prints("chain: 3 hops, outcome=accepted, stop=empty-next");
    assert_eq!(world.read("log"), "a\nb\nb\nc\n");
    assert!(world.text("2/2/prompt.md").starts_with("attempt-1 failed"));
    let patch = world.text("2/2/diff.patch");
    assert!(
        patch.ends_with(" a\n+b\n+b\n") && !patch.contains("ready"),
        "{patch}"
    );
    assert_eq!(
        world.json("2/final.until-attempt-01.json")["outcome"],
        "escalated"
    );
    world
        .alp(&["gate", "resume", "a"])
        .exits(2)
        .says("RUN_NOT_RESUMABLE");
}

#[test]
fn resuming_does_not_launder_a_forbidden_change() {
    for killed in [false, true] {
        let world = World::new();
        let then = if killed { endless() } else { "true".to_owned() };
        let script = format!("test -e tried || {{ touch secret tried; {then}; }}");
        let gate = world
            .start(task(&script, "true").with(json!({"scope": {"forbidden_paths": ["secret"]}})));
        if killed {
            world.await_file("tried");
            signal(&gate, Signal::KILL);
        }
        assert_eq!(finish(gate).code, (!killed).then_some(11));
        world
            .alp(&["gate", "wait", "t"])
            .exits(if killed { 13 } else { 11 });
        world.alp(&["gate", "resume", "t"]).exits(11).says("secret");
        std::fs::remove_file(world.worktree().join("secret")).unwrap();
        world.alp(&["gate", "resume", "t"]).ok();
    }
}

#[test]
fn the_frozen_task_is_used_unless_asked_otherwise() {
    let world = World::new();
    world.write(
        "task.yaml",
        task("sed -i 's/exit [1]/true/' task.yaml", "exit 1")
            .once()
            .to_string(),
    );
    world.commit(&[]);
    world
        .alp(&["gate", "run", "task.yaml"])
        .exits(10)
        .says("task.yaml: a task file of this chain was changed");
    world.sh("sed -i 's/exit [1]/true/' task.yaml").ok();
    world
        .alp(&["gate", "resume", "t"])
        .exits(10)
        .says("going on with the frozen copy");
    world.alp(&["gate", "resume", "t", "--reload"]).ok();
    assert!(
        world
            .text("1/task.until-attempt-02.yaml")
            .contains("exit 1")
    );
}

#[test]
fn a_chain_that_stopped_early_goes_on_once_its_next_task_loads() {
    let world = World::new();
    world
        .gate(task("echo a >> log", "true").with(json!({"next": "b.yaml"})))
        .exits(10)
        .prints("stop=failed");
    world.save(&task("echo b >> log", "true").with(json!({"id": "b"})));
    world.alp(&["gate", "resume", "t", "--background"]).ok();
    world
        .alp(&["gate", "wait", "t"])
        .ok()
        .prints("chain: 2 hops, outcome=accepted, stop=empty-next");
    assert_eq!(world.read("log"), "a\nb\n");
}

#[test]
fn it_follows_a_persons_decision() {
    let world = World::new();
    world.gate(task("", "true")).ok();
    world
        .alp(&["gate", "decide", "t", "reject", "--reason", "use a table"])
        .ok();
    world.alp(&["gate", "resume", "t"]).ok();
    assert!(
        world
            .text("1/2/prompt.md")
            .contains("- A person rejected it:\n    use a table\n")
    );

    world.save(&task("touch second", "true").with(json!({"id": "b"})));
    world
        .gate(task("", "false").once().with(json!({"next": "b.yaml"})))
        .exits(10);
    world.alp(&["gate", "decide", "t", "accept"]).ok();
    world.alp(&["gate", "resume", "t"]).ok();
    assert!(world.exists("second") && !world.evidence("1/2").exists());
}
