//! Following `next`, and every way of stopping.

use crate::support::*;

fn hop(id: &str, next: Option<&str>) -> Value {
    task(&format!("touch {id}"), &format!("test -f {id}")).with(json!({"id": id, "next": next}))
}

fn ending(world: &World) -> Value {
    fields(
        &world.json("chain.json"),
        "outcome stop_reason stopped_at_hop depth",
    )
}

#[test]
fn a_chain_runs_to_its_end_and_names_each_worker_once() {
    let world = World::new();
    world
        .save(&hop("b", Some("c.yaml")).with(json!({"executor": "command", "command": "touch b"})));
    world.save(&hop("c", None));
    let ran = world
        .gate(hop("a", Some("b.yaml")))
        .ok()
        .prints("\nchain: 3 hops, outcome=accepted, stop=empty-next (see ");
    assert!(ran.stdout.ends_with("chain.json)\nsuggested trailer: X-Executor: claude (ccs-dispatch-run)\nsuggested trailer: X-Executor: command (ccs-dispatch-run)\n"));
    assert_eq!(ending(&world), json!(["accepted", "empty-next", 3, 2]));
    assert!(
        world
            .text("2/1/diff.patch")
            .starts_with("diff --git a/b b/b\n")
    );
}

#[test]
fn an_escalated_hop_ends_the_chain() {
    let world = World::new();
    world.save(
        &task("", "false")
            .once()
            .with(json!({"id": "b", "next": "c.yaml"})),
    );
    world.save(&hop("c", None));
    world
        .gate(hop("a", Some("b.yaml")))
        .exits(10)
        .prints("chain: 2 hops, outcome=escalated, stop=ESCALATE");
    assert!(!world.exists("c"));
}

#[test]
fn a_chain_that_is_cut_short_escalates() {
    let mut world = World::new();
    world.set("CCS_DISPATCH_CHAIN_MAX_DEPTH", "1");
    world.save(&hop("b", Some("c.yaml")));
    world
        .sh("ln -s a.yaml ../tasks/again.yaml; echo 'id: x' > ../tasks/broken.yaml")
        .ok();
    for (next, reason, hops, said) in [
        ("absent.yaml", "failed", 1, "gate: task file not found: "),
        ("broken.yaml", "failed", 1, "gate: task validation failed: "),
        ("again.yaml", "cycle", 1, "/"),
        ("b.yaml", "depth", 2, "the limit on links"),
    ] {
        for (flags, code, outcome) in [(&[][..], 10, "escalated"), (&["--strict"], 10, "escalated")]
        {
            let ran = world.gate_with(hop("a", Some(next)), flags).exits(code);
            ran.prints(&format!("{outcome}, stop={reason} (see "))
                .says(&format!(
                    "ccs-dispatch-run: chain stopped ({reason}): {said}"
                ));
            assert_eq!(ending(&world), json!([outcome, reason, hops, hops - 1]));
            assert_eq!(
                world.json("chain.json")["stop_detail"].is_null(),
                reason == "depth"
            );
        }
    }
}

#[test]
fn a_task_that_appears_later_runs_under_the_rules_of_the_hop_that_wrote_it() {
    for (late, code, said) in [
        (task("touch b", "true"), 0, "appeared during task 1"),
        (task("touch key.pem", "true"), 11, "key.pem: changed"),
        (
            task("touch b", "true").with(json!({"scope": {"cwd": "../other"}})),
            10,
            "where the task that wrote this one worked",
        ),
    ] {
        let world = World::new();
        world.sh("git init -q ../other").ok();
        world.write("draft", late.with(json!({"id": "b"})).to_string());
        let first = task("mv draft b.yaml", "true").with(
            json!({"next": world.repo.join("b.yaml"), "scope": {"forbidden_paths": ["*.pem"]}}),
        );
        world.gate_with(first, &["--strict"]).exits(code).says(said);
        assert_eq!(
            (world.exists("b"), world.exists("../other/b")),
            (code == 0, false)
        );
        if code == 0 {
            assert_eq!(world.json("2/final.json")["written_by"], 1);
        }
    }
}

#[test]
fn no_worker_changes_what_a_later_hop_must_pass() {
    for is_tracked in [false, true] {
        for script in [
            "sed -i s/false/true/ plans/b.yaml",
            "rm -rf plans",
            "git clean -fdx",
            "mv plans gone",
        ] {
            let world = World::new();
            let next = world.write(
                "plans/b.yaml",
                task("", "false")
                    .once()
                    .with(json!({"id": "b"}))
                    .to_string(),
            );
            if is_tracked {
                world.commit(&[]);
            }
            let first = task(&format!("{script}; true"), "true")
                .with(json!({"next": next, "execution_policy": {"on_tamper": "warn"}}));
            world.gate(first).exits(10);
            assert_eq!(world.json("2/1/gate/done.json")["cmd"], "false", "{script}");
            world.alp(&["gate", "resume", "t"]).exits(10);
        }
    }
}
