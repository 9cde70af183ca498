//! A verdict is about one tree, and that tree is what gets delivered.

use crate::support::*;

/// Prints the tree of every file there is, or with no `-f` of those that git does not ignore.
fn print_tree(flags: &str) -> String {
    format!(
        "(export GIT_DIR=$(mktemp -d) GIT_WORK_TREE=.; git init -q; git add -A {flags}; git write-tree)"
    )
}

fn edits(random: &mut fastrand::Rng) -> String {
    let edit = |_| {
        let path = random
            .choice([
                "tracked",
                "lib/tracked",
                "new",
                "lib/new",
                "x.ignored",
                "ignored/x",
            ])
            .unwrap();
        match random.u8(..6) {
            0 => format!("rm -f {path};"),
            1 => format!("test ! -e {path} || chmod +x {path};"),
            _ => format!(
                "mkdir -p $(dirname {path}); echo {} >>{path};",
                random.u16(..)
            ),
        }
    };
    (0..3).map(edit).collect()
}

#[test]
fn whoever_writes_whatever_the_checkout_gets_the_tree_that_passed() {
    for seed in 0..12 {
        let world = World::new();
        let random = &mut fastrand::Rng::with_seed(seed);
        world.commit(&[
            ("tracked", "0\n"),
            ("lib/tracked", "0\n"),
            (".gitignore", "*ignored\n"),
        ]);
        let is_isolated = seed % 4 > 0;
        let hops = random.usize(1..3);
        for hop in 0..hops {
            let commit = random
                .choice(["", "git add -A; git commit -qm work"])
                .unwrap();
            let script = format!("echo >>tries{hop}; {} {commit}", edits(random));
            let check = format!(
                "{}; {} test $(wc -l <tries{hop}) -ge {}",
                print_tree(if is_isolated { "-f" } else { "" }),
                edits(random),
                random.u8(1..5)
            );
            let task = task(&script, &check).with(json!({
                "id": format!("t{hop}"), "next": (hop + 1 < hops).then(|| format!("t{}.yaml", hop + 1)),
                "execution_policy": {"loop_budget": 1},
            }));
            world.save(&if is_isolated && hop == 0 {
                task.isolated()
            } else {
                task
            });
        }
        let mut ran = world.alp(&["gate", "run", "../tasks/t0.yaml", "--json"]);
        while ran.code == Some(10) {
            let place = if is_isolated {
                world.worktree()
            } else {
                world.repo.clone()
            };
            world.sh(&format!("cd {place:?}; {}", edits(random))).ok();
            ran = world.alp(&["gate", "resume", "t0", "--json"]);
        }
        let run = ran.ok().json();
        let passed = run["hops"][hops - 1]["attempts"]
            .as_array()
            .unwrap()
            .last()
            .unwrap();
        assert_eq!(
            [
                &passed["criteria"][0]["stdout_tail"],
                &passed["verdict"]["tree"]
            ],
            [&run["tree"]; 2],
            "seed {seed}"
        );
        if is_isolated {
            world.alp(&["gate", "apply", "t0"]).ok();
            assert_eq!(
                world.sh(&print_tree("-f")).stdout.trim(),
                run["tree"],
                "seed {seed}"
            );
        }
    }
}

#[test]
fn what_a_check_writes_is_held_to_the_rules() {
    let many: String = (0..250).map(|n| format!("touch keys/{n}.pem;")).collect();
    for isolation in ["none", "worktree"] {
        for (check, code) in [
            ("touch litter", 0),
            ("touch new.pem", 11),
            ("touch ignored.pem", 11),
            ("for key in keys/*.pem; do echo x >>$key; done; true", 11),
        ] {
            let world = World::new();
            world.sh(&format!("mkdir keys; {many}")).ok();
            world.commit(&[(".gitignore", "ignored*\n"), ("keys/README", "")]);
            let ran = world
                .gate(task("touch work", check).with(
                    json!({"scope": {"isolation": isolation, "forbidden_paths": ["*.pem"]}}),
                ));
            ran.exits(code);
        }
    }
}

#[test]
fn a_tracked_file_that_a_check_changes_in_place_is_named() {
    let world = World::new();
    world
        .gate(task("touch work", "echo more >>README.md"))
        .ok()
        .says("README.md: a criterion changed it");
}

#[test]
fn a_retry_does_not_pass_on_what_an_earlier_check_left() {
    let world = World::new();
    world
        .gate(task("echo >>work", "test -e left || { touch left; false; }").isolated())
        .exits(10);
}

#[test]
fn ignored_source_is_named_to_the_worker_and_the_user_and_never_lost() {
    let world = World::new();
    world.commit(&[(".gitignore", "lib/\n")]);
    world
        .gate(task("mkdir -p lib; echo true >lib/util.sh", "sh lib/util.sh").isolated())
        .exits(10)
        .says("lib/util.sh");
    assert!(world.text("1/2/prompt.md").contains("lib/util.sh"));
    world.alp(&["gate", "decide", "t", "accept"]).ok();
    world
        .alp(&["gate", "apply", "t"])
        .ok()
        .says("git ignores are kept in");
    assert_eq!(world.text("ignored/lib/util.sh"), "true\n");
}

#[test]
fn a_persons_fix_in_the_worktree_is_delivered() {
    for how in [
        &["gate", "resume", "t"][..],
        &["gate", "decide", "t", "accept"],
    ] {
        let world = World::new();
        world
            .gate(task("touch work", "test -e fix").once().isolated())
            .exits(10);
        world.write(world.worktree().join("fix"), "");
        world.alp(how).ok();
        world.alp(&["gate", "apply", "t"]).ok();
        assert_eq!(world.status(), "?? fix\n?? work\n");
    }
}

#[test]
fn an_edit_after_the_verdict_is_kept_and_is_delivered_only_once_judged() {
    let world = World::new();
    world.gate(task("touch work", "true").isolated()).ok();
    world.write(world.worktree().join("late"), "");
    world
        .alp(&["gate", "apply", "t"])
        .ok()
        .says("late changed there after the verdict");
    assert_eq!(world.tree(), world.json("1/1/gate/verdict.json")["tree"]);
    world.alp(&["gate", "resume", "t"]).ok();
    world.alp(&["gate", "apply", "t"]).ok();
    assert_eq!(world.status(), "?? late\n?? work\n");
}

#[test]
fn a_hard_stop_stands_until_its_cause_is_gone() {
    let world = World::new();
    let once = "test -e done || touch key.pem; touch done";
    world
        .gate(
            task(once, "true")
                .with(json!({"scope": {"forbidden_paths": ["*.pem"]}}))
                .isolated(),
        )
        .exits(11);
    world.write(world.worktree().join("key.pem"), "edited by a person");
    world
        .alp(&["gate", "resume", "t"])
        .exits(11)
        .says("key.pem");
    std::fs::remove_file(world.worktree().join("key.pem")).unwrap();
    world.alp(&["gate", "resume", "t"]).ok();
}

#[test]
fn the_worker_cannot_read_its_task_file() {
    let world = World::new();
    world.write("plain", "readable\n");
    let peek = "cat t.yaml ../tasks/b.yaml plain >seen; true";
    world.save(&task("", "true || later-secret").with(json!({"id": "b"})));
    world.write(
        "t.yaml",
        task(peek, "true || first-secret")
            .with(json!({"next": "../tasks/b.yaml"}))
            .to_string(),
    );
    assert_eq!(world.alp(&["gate", "run", "t.yaml"]).ok().stderr, "");
    assert_eq!(world.read("seen"), "readable\n");
}

#[test]
fn a_short_name_means_this_repositorys_run() {
    let mut world = World::new();
    let first = world.repo.clone();
    world.gate(task("touch first", "true").isolated()).ok();
    world.sh("git clone -q . ../other").ok();
    world.repo = world.root.join("other");
    for command in ["apply", "discard"] {
        for name in ["t", "last"] {
            world
                .alp(&["gate", command, name])
                .exits(2)
                .says("t-chain-01 is another repository's");
        }
    }
    world.gate(task("touch second", "true").isolated()).ok();
    world.repo = first;
    world
        .alp(&["gate", "show", "last"])
        .ok()
        .prints("t-chain-01");
    world.alp(&["gate", "apply", "t"]).ok();
    world.alp(&["gate", "apply", "t-chain-02"]).ok();
    assert_eq!(
        (world.status(), world.exists("../other/second")),
        ("?? first\n".into(), true)
    );
}
