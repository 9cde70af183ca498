//! `scope.isolation: worktree`, and bringing the work back.

use crate::support::*;

fn isolated(id: &str, script: &str, command: &str) -> Value {
    task(script, command)
        .once()
        .with(json!({"id": id, "scope": {"isolation": "worktree"}}))
}

#[test]
fn the_checkout_is_untouched_until_the_work_is_applied() {
    let world = World::new();
    world.commit(&[("old", "a\n"), ("lib/keep", "")]);
    world.write("mine", "uncommitted\n");
    let head = world.sh("git rev-parse HEAD").stdout;
    let script = format!(
        r"echo escaped > '{}/README.md'; git rm -q old; git commit -qm gone; printf '\0\1' > tool; chmod +x tool; ln -s tool link",
        world.repo.display()
    );
    world.save(
        &task("echo 2 >> stamp; echo b > new", "test -f ../tool")
            .with(json!({"id": "b", "scope": {"cwd": "lib"}})),
    );
    let first = isolated(
        "a",
        &script,
        "touch litter; echo 1 > lib/stamp; ! test -e mine",
    )
    .with(json!({"next": "b.yaml"}));
    world.gate(first).ok().says("`alp gate apply a-chain-01`");
    assert_eq!(
        (world.status(), world.sh("git rev-parse HEAD").stdout),
        ("?? mine\n".to_owned(), head)
    );
    world.alp(&["gate", "list"]).prints("unapplied");

    world
        .alp(&["gate", "apply", "a"])
        .ok()
        .prints("6 file(s) from 2 task(s)");
    assert_eq!(
        world.status(),
        " M README.md\n D old\n?? lib/new\n?? lib/stamp\n?? link\n?? mine\n?? tool\n"
    );
    assert_eq!(
        world.read("lib/stamp"),
        "2\n",
        "what a criterion wrote reached no later hop"
    );
    world
        .sh("test -x tool && test -L link && test $(git worktree list | wc -l) = 1")
        .ok();
    assert!(!world.worktree().exists());
    world
        .alp(&["gate", "apply", "a"])
        .exits(2)
        .says("NOTHING_TO_APPLY");
}

#[test]
fn several_gates_work_at_once_and_a_conflict_changes_nothing() {
    let world = World::new();
    let wait = format!(
        "until test -e '{}/go'; do sleep 0.05; done",
        world.root.display()
    );
    let edit = |id: &str| {
        isolated(
            id,
            &format!("echo {id} > README.md; touch {id}; git add -A; git commit -qm {id}; {wait}"),
            "true",
        )
    };
    let mut gates = Vec::new();
    for id in ["a", "b"] {
        gates.push(world.start(edit(id)));
        eventually("its work", || {
            world
                .sh(&format!("ls ~/.local/share/*/*/worktrees/*/{id}"))
                .code
                == Some(0)
        });
    }
    world.write(world.root.join("go"), "");
    gates.into_iter().for_each(|gate| drop(finish(gate).ok()));
    world.alp(&["gate", "apply", "a"]).ok();
    world
        .alp(&["gate", "apply", "b"])
        .exits(2)
        .says("APPLY_CONFLICT")
        .says("README.md");
    assert_eq!(
        (world.read("README.md"), world.status()),
        ("a\n".into(), " M README.md\n?? a\n".into())
    );
    assert!(world.worktree().join("b").exists());
}

#[test]
fn only_accepted_work_is_applied_and_the_rest_is_kept() {
    let world = World::new();
    world.save(&task("touch bad", "false").once().with(json!({"id": "b"})));
    world
        .gate(isolated("a", "touch good", "true").with(json!({"next": "b.yaml"})))
        .exits(10);
    world.alp(&["gate", "apply", "a"]).ok().says("stays");
    world
        .alp(&["gate", "apply", "a"])
        .exits(2)
        .says("NOTHING_TO_APPLY");
    world.alp(&["gc", "--older-than", "0"]).ok();
    assert_eq!(world.status(), "?? good\n");
    assert!(world.worktree().join("bad").exists());

    world.alp(&["gate", "decide", "a", "accept"]).ok();
    world.alp(&["gate", "apply", "a"]).ok();
    assert_eq!(world.status(), "?? bad\n?? good\n");
}

#[test]
fn rejected_work_is_not_applied_and_goes_only_when_asked() {
    let world = World::new();
    world.gate(isolated("a", "touch work", "true")).ok();
    world
        .alp(&["gate", "decide", "a", "reject", "--reason", "not needed"])
        .ok();
    world
        .alp(&["gate", "apply", "a"])
        .exits(2)
        .says("NOTHING_TO_APPLY");
    assert!(world.worktree().join("work").exists());
    world.alp(&["gate", "discard", "a"]).ok();
    assert!(
        !world.worktree().exists()
            && !world.exists("work")
            && world.text("1/1/diff.patch").contains("b/work")
    );
    world
        .alp(&["gate", "resume", "a"])
        .exits(2)
        .says("RUN_NOT_RESUMABLE");
}

#[test]
fn a_later_hop_cannot_be_led_out_of_the_worktree() {
    let world = World::new();
    world.commit(&[("lib/keep", "")]);
    world.save(&task("touch escaped", "true").with(json!({"id": "b", "scope": {"cwd": "lib"}})));
    let script = format!("rm -r lib; ln -s '{}/lib' lib", world.repo.display());
    world
        .gate_with(
            isolated("a", &script, "true").with(json!({"next": "b.yaml"})),
            &["--strict"],
        )
        .exits(10)
        .says("is not in the chain's worktree");
    assert!(!world.exists("lib/escaped"));
}

#[test]
fn a_worktree_needs_a_commit() {
    let world = World::empty();
    world.install_agent("claude");
    world.sh("git init -q").ok();
    world
        .gate(isolated("a", "", "true"))
        .exits(2)
        .says("no commit yet");
    world.gate(task("touch work", "true")).ok();
    assert_eq!(
        (
            world.text("1/base-commit"),
            &world.json("1/1/repro.json")["cwd_head"]
        ),
        (String::new(), &Value::Null)
    );
}
