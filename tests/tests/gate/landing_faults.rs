//! An apply is all or nothing, whatever happens to it.

use std::process::Stdio;
use std::time::Instant;

use crate::support::*;

fn with_work() -> World {
    let world = World::new();
    world.sh("mkdir d; for n in {100..299}; do echo old >d/$n; done; git add -A; git commit -qm files").ok();
    let script = "for file in d/1*; do echo new >$file; done; rm d/2*; mkdir e; for n in {1..100}; do head -c 9000 /dev/urandom >e/$n; done";
    world.gate(task(script, "true").isolated()).ok();
    world.write("README.md", "unsaved\n");
    world
}

/// `ALP_TEST_KILLS=200` runs it in full.
#[test]
fn after_a_kill_at_any_moment_the_checkout_is_as_before_or_as_after() {
    let kills = std::env::var("ALP_TEST_KILLS").map_or(12, |count| count.parse().unwrap());
    let world = with_work();
    let mut random = fastrand::Rng::with_seed(12);
    let before = world.tree();
    let began = Instant::now();
    world.alp(&["gate", "apply", "t"]).ok();
    let whole = began.elapsed();
    let after = world.tree();
    for round in 0..kills {
        world.alp(&["gate", "undo", "t"]).ok();
        assert_eq!(world.tree(), before);
        let arguments = &["gate", "apply", "t", "--commit"][..3 + round % 2];
        let mut apply = world
            .command("alp")
            .args(arguments)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        if round % 3 == 0 {
            // The renames are over too soon for a random moment to meet them often.
            while world.exists("d/200") && apply.try_wait().unwrap().is_none() {}
        } else {
            std::thread::sleep(whole.mul_f64(random.f64()));
        }
        apply.kill().unwrap();
        apply.wait().unwrap();
        eventually("git has ended", || !world.exists(".git/index.lock"));
        world.alp(&["gate", "list"]).ok();
        if world.tree() == before {
            world.alp(arguments).ok();
        }
        assert_eq!(world.tree(), after, "round {round}");
        assert_eq!(
            world.status() == " M README.md\n",
            round % 2 == 1,
            "round {round}"
        );
    }
}

#[test]
fn a_full_disk_on_either_side_changes_nothing() {
    for full in ["$PWD", "$HOME/.local", "$HOME/.alp"] {
        let world = with_work();
        let script = format!(
            r#"cp -a {full} ../copy; mount -t tmpfs -o size=20m none {full}; cp -a ../copy/. {full}; cd $PWD
            tree() {{ find . -name .git -prune -o -type f ! -name filler -exec sha256sum {{}} + | sort; }}
            before=$(tree); cat /dev/zero >{full}/filler || true
            ! alp gate apply t; test "$before" = "$(tree)"
            rm {full}/filler; alp gate apply t; grep -q new d/100; grep -q unsaved README.md; test ! -e d/200"#
        );
        world
            .command("unshare")
            .args(["-rm", "bash", "-ec", &script])
            .run()
            .ok();
    }
}

#[test]
fn applies_at_the_same_time_take_turns() {
    let world = World::new();
    for id in ["a", "b", "c", "d"] {
        world
            .gate(
                task(&format!("touch {id}"), "true")
                    .with(json!({"id": id}))
                    .isolated(),
            )
            .ok();
    }
    world
        .sh("printf '%s\\n' a b c d | xargs -P4 -n1 alp gate apply --commit")
        .ok();
    assert_eq!(
        world
            .sh("git log --oneline | wc -l; git status --porcelain; git ls-files")
            .stdout,
        "5\nREADME.md\na\nb\nc\nd\n"
    );
}

#[test]
fn a_commit_after_a_kill_takes_back_nothing_that_the_branch_had() {
    let world = with_work();
    let mut command = world.command("alp");
    let command = command.args(["gate", "apply", "t", "--commit"]);
    let mut apply = command
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while world.exists("d/200") && apply.try_wait().unwrap().is_none() {}
    apply.kill().unwrap();
    apply.wait().unwrap();
    eventually("git has ended", || {
        !running(world.repo.to_str().unwrap()) && !world.exists(".git/index.lock")
    });
    world.sh("git commit -qam mine; alp gate list").ok();
    let has_landed = world.sh("git log").stdout.contains("Alp-Run");
    assert!(!has_landed || world.sh("git cat-file -e HEAD:e/1").code == Some(0));
    world.sh("git show HEAD:README.md").prints("unsaved");
}
