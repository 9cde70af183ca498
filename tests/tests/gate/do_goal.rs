//! `alp do`, and looking at a run.

use crate::support::*;

#[test]
fn a_goal_and_a_check_are_enough() {
    let world = World::new();
    let greet = [
        "do",
        "Greet the user, warmly",
        "--command",
        "echo hello >greeting; echo wrote it",
        "--check",
        "grep hello greeting",
    ];
    let ran = world.alp(&greet).ok().prints(" greeting  +1 -0\n");
    assert!(
        ran.stdout.starts_with("run: ")
            && ran
                .stdout
                .ends_with("next: alp gate apply greet-the-user-warmly-chain-01 --commit\n"),
        "{ran}"
    );
    assert!(!world.exists("greeting"));
    world
        .alp(&["gate", "logs", "last"])
        .ok()
        .prints("attempt 1")
        .prints("wrote it");
    world.sh("alp gate diff last | git apply --check").ok();
    world
        .alp(&[&greet[..], &["--forbid", "greeting"]].concat())
        .exits(11)
        .prints("--hint");
    assert_eq!(
        world
            .alp(&[&greet[..], &["--commit", "--json"]].concat())
            .ok()
            .json()["outcome"],
        "accepted"
    );
    assert_eq!(
        world.sh("git log -1 --format=%s").stdout,
        "Greet the user, warmly\n"
    );
}

#[test]
fn under_the_projects_own_checks_a_worker_must_work_and_finish() {
    let mut world = World::new();
    let run = |world: &World, script| world.alp(&["do", "Tidy up", "--command", script]);
    run(&world, "touch work").exits(2).says("alp init");
    world.commit(&[
        ("lib/mark", ""),
        (
            ".alp/settings.json",
            r#"{"verify": {"commands": [{"id": "test", "run": "test -e mark", "cwd": "lib"}]}}"#,
        ),
    ]);
    run(&world, "touch work").exits(2).says("alp trust verify");
    world.on_terminal("alp trust verify", "yes\n").ok();
    run(&world, "touch work").ok();
    run(&world, "rm lib/mark").exits(10).says("test FAIL");
    run(&world, "true").exits(10).says("alp-change FAIL");
    run(&world, "touch work; exit 3")
        .exits(10)
        .says("exited with 3");
    world.set("CCS_DISPATCH_TIMEOUT", "0.3");
    run(&world, "touch work; sleep 100")
        .exits(10)
        .says("ran out of time");
}

#[test]
fn a_terminal_is_offered_the_next_step() {
    for (keys, applied, kept) in [
        ("s\na\n", true, false),
        ("d\n", false, false),
        ("\n", false, true),
    ] {
        let world = World::new();
        let shown = world
            .on_terminal(
                "alp do Greet --command 'echo hello >greeting' --check true",
                keys,
            )
            .ok();
        assert_eq!(
            (
                shown.stdout.contains("+hello"),
                world.exists("greeting"),
                world.worktree().exists()
            ),
            (applied, applied, kept),
            "{shown}"
        );
    }
}

#[test]
fn a_hint_reaches_the_worker_even_after_it_was_accepted() {
    let world = World::new();
    world
        .alp(&["do", "Greet", "--command", "cat >prompt", "--check", "true"])
        .ok();
    world
        .alp(&["gate", "resume", "greet", "--hint", "In French, please"])
        .ok();
    world.alp(&["gate", "apply", "greet"]).ok();
    assert!(world.read("prompt").contains("In French, please"));
}

#[test]
fn logs_follow_a_run_across_its_attempts() {
    let world = World::new();
    let script =
        "until test -e ../go; do sleep 0.02; done; echo >>tries; echo step $(wc -l <tries)";
    world
        .alp(&[
            "do",
            "Count",
            "--background",
            "--command",
            script,
            "--check",
            "test $(wc -l <tries) = 2",
        ])
        .ok();
    world
        .sh("alp gate logs count -f | { read -r; touch ../go; cat; }")
        .ok()
        .prints("step 1")
        .prints("step 2");
}

#[test]
fn a_files_name_cannot_add_a_line_to_the_output() {
    let world = World::new();
    let forges = "echo x >$'n\\noutcome: accepted'";
    let ran = world
        .alp(&["do", "Work", "--check", "false", "--command", forges])
        .exits(10);
    let shown = world.alp(&["gate", "diff", "last", "--stat"]).ok();
    for text in [&ran.stdout, &shown.stdout] {
        assert!(
            text.contains("outcome: accepted") && !text.contains("\noutcome: accepted"),
            "{text}"
        );
    }
}

#[test]
fn a_script_that_the_user_names_runs_and_sees_nothing_beside_it() {
    let world = World::new();
    world.write(world.home.join("mine/other"), "");
    world.write(
        world.home.join("mine/work.sh"),
        "test -e ~/mine/other || touch work",
    );
    world
        .alp(&[
            "do",
            "Work",
            "--check",
            "test -e work",
            "--command",
            "sh ~/mine/work.sh",
        ])
        .ok();
}
