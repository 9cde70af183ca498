//! A newcomer finds the right command, from the help or from a hint.

use alp_tests::World;

#[test]
fn the_help_leads_with_the_daily_commands_and_lists_the_others() {
    let help = World::new().alp(&["--help"]).ok().stdout;
    let order = [
        "Every day:",
        "\n  init ",
        "\n  do ",
        "\n  queue ",
        "\n  review ",
        "\n  doctor ",
        "Single tasks:",
        "\n  gate ",
        "Other commands:",
        "\n  completions ",
        "Options:",
        "--version",
    ];
    assert!(order.map(|part| help.find(part).expect(part)).is_sorted());
    assert!(!help.contains("\n  generate "));
}

#[test]
fn a_slip_gets_the_command_that_was_meant() {
    let world = World::new();
    world.write("TODO.md", "# Tonight\n\n- [ ] Fix the page\n");
    for (typed, hint) in [
        ("apply", "did you mean `alp gate apply`?"),
        ("merge", "did you mean `alp queue merge`?"),
        ("do fix the page", "put the goal in quotes"),
        ("repair the page", "put the goal in quotes"),
        ("queue TODO.md", "`alp queue run FILE`"),
        ("gate run TODO.md", "`alp queue run FILE`"),
        ("queue run TODO", "did you mean TODO.md?"),
        ("queue run todo.md", "did you mean TODO.md?"),
        ("queue undo", "`alp queue merge --undo`"),
        ("gate resume a --hint try again", "put that value in quotes"),
    ] {
        let said = world
            .alp(&Vec::from_iter(typed.split(' ')))
            .exits(2)
            .says(hint);
        assert!(!said.stderr.contains("a similar subcommand"), "{said}");
    }
}

#[test]
fn a_mistyped_name_gets_the_nearest_one_and_no_other_hint() {
    let world = World::new();
    for (typed, nearest) in [
        ("queu run TODO.md", "'queue'"),
        ("do Fix --comit", "'--commit'"),
    ] {
        let said = world
            .alp(&Vec::from_iter(typed.split(' ')))
            .exits(2)
            .says(nearest);
        assert!(!said.stderr.contains("hint:"), "{said}");
    }
}

#[test]
fn a_goal_is_not_begun_without_its_agent_cli() {
    let world = World::new();
    let goal = [
        "do",
        "#!sh touch a #!end",
        "--check",
        "test -f a",
        "--no-review",
    ];
    world
        .alp(&[&goal[..], &["--executor", "codex"]].concat())
        .exits(2)
        .says("codex is not installed")
        .says("a script with --command");
    assert_eq!(
        world.alp(&["gate", "list", "--json"]).json(),
        serde_json::json!([])
    );
    world.alp(&goal).ok();
}

#[test]
fn a_flag_that_task_files_do_not_take_gets_a_warning() {
    let world = World::new();
    world.write("TODO.md", "- [ ] Make a\n");
    world.write("a.yaml", "{id: a, goal: Make a}");
    for (arguments, is_warned) in [
        ("a.yaml --forbid src", true),
        ("a.yaml --require-proof tested", false),
        ("TODO.md --forbid src", false),
    ] {
        let said = world.sh(&format!("alp queue check {arguments} --check true"));
        assert_eq!(
            said.stderr.contains("task files get only"),
            is_warned,
            "{said}"
        );
    }
}

#[test]
fn a_backlogs_check_names_the_tasks_that_no_one_will_review() {
    let world = World::new();
    world.sh("echo '- [ ] Greet' > ../TODO.md").ok();
    let check = |flags: &str| world.sh(&format!("alp queue check ../TODO.md --check true {flags}"));
    check("--command true")
        .ok()
        .says("no reviewer will read the work of greet");
    let reviewed = check("--command true --reviewer-command true").ok();
    assert!(!reviewed.stderr.contains("no reviewer"), "{reviewed}");
}

#[test]
fn a_mistyped_agent_is_blamed_on_its_flag_and_not_on_the_backlog() {
    let world = World::new();
    world.sh("echo '- [ ] Greet' > ../TODO.md").ok();
    let check = |flags: &str| world.sh(&format!("alp queue check ../TODO.md --check true {flags}"));
    for flag in ["--executor", "--reviewer"] {
        let said = check(&format!("{flag} claud")).exits(2).says(flag);
        assert!(!said.stderr.contains("TODO.md"), "{said}");
        check(&format!("{flag} claude")).ok();
    }
}
