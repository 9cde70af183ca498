//! A task means what its author meant, or is refused with its line.

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.commit(&[("tests/t", ""), ("docs/d", ""), ("src/config.py", "")]);
    world
}

fn run(world: &World, more: &str, criterion: &str) -> Output {
    let goal = if more.starts_with("goal") {
        ""
    } else {
        "goal: g\n"
    };
    let task = format!(
        "id: t\nexecutor: command\ncommand: cat >>src/config.py\n{goal}{more}\nacceptance_criteria:\n  - id: c\n{criterion}\n"
    );
    world.write("../t.yaml", task);
    world.alp(&["gate", "run", "../t.yaml"])
}

const PASSES: &str = "    verify: {cmd: 'true'}";

#[test]
fn text_that_yaml_would_cut_or_join_is_refused() {
    let world = world();
    for (more, criterion, said) in [
        (
            "goal: Fix issue #123 today",
            PASSES,
            "t.yaml:4: goal: YAML takes `#123 today` for a comment",
        ),
        (
            "",
            "    verify:\n      cmd: grep -c #include a",
            "for a comment",
        ),
        (
            "",
            "    verify: {cmd: echo x,y | grep z}",
            "a comma ends a value",
        ),
        (
            "",
            "    verify:\n      cmd: >\n        test -e a\n        test -e b",
            "cmd: |",
        ),
        (
            "",
            "    verify:\n      cmd: echo a\n        grep b c",
            "cmd: |",
        ),
        (
            "",
            "    verify:\n      cmd: grep \"a # b\" c",
            "bash cannot read it",
        ),
        (
            "",
            "    verify: {cmd: 'true'}\n    befor: fail",
            "did you mean `before`",
        ),
        (
            "",
            "    verify: {cmd: 'true'}\n    owner: me",
            "unknown key",
        ),
        ("exector: codex", PASSES, "did you mean `executor`"),
        (
            "forbidden_paths: [tests]",
            PASSES,
            "did you mean `scope.forbidden_paths`",
        ),
        ("protected_paths: [tests]", PASSES, "unknown key"),
        ("scope: {allowed_paths: []}", PASSES, "an empty list"),
    ] {
        run(&world, more, criterion).exits(2).says(said);
    }
    for (more, criterion) in [
        ("goal: Fix it # from the tracker", PASSES),
        ("goal: 'Fix issue #123'", PASSES),
        ("goal: Fix it\n  and test it", PASSES),
        (
            "ticket: OPS-12\nscope: {x-why: none, isolation: Worktree}",
            PASSES,
        ),
        (
            "",
            "    verify:\n      cmd: >\n        test -e docs &&\n        test -e\n        tests",
        ),
        ("", "    verify:\n      cmd: >\n        ls\n        -l docs"),
    ] {
        run(&world, more, criterion).ok();
    }
}

#[test]
fn a_path_rule_that_nearly_matches_is_refused() {
    let world = world();
    for (rule, meant) in [
        ("tests, docs", "[tests, docs]"),
        ("[tests docs]", "[tests, docs]"),
        ("[Tests]", "tests"),
        ("/tests", "tests"),
        ("^tests/.*", "tests/**"),
        ("[“tests”]", "tests"),
        ("test", "tests"),
        ("config.py", "src/config.py"),
        ("'*.PY'", "src/config.py"),
    ] {
        run(
            &world,
            &format!("scope:\n  forbidden_paths: {rule}"),
            PASSES,
        )
        .exits(2)
        .says("t.yaml:6:")
        .says(&format!("did you mean `{meant}`"));
    }
    for rule in ["migrations", "./config.py", "./Tests", "'*.pem'"] {
        run(
            &world,
            &format!("scope:\n  forbidden_paths: {rule}"),
            PASSES,
        )
        .ok();
    }
}

#[test]
fn every_line_counts() {
    let world = world();
    run(
        &world,
        "",
        "    verify:\n      cmd: |\n        test -e absent\n        true",
    )
    .exits(10);
    run(&world, "", "    verify: {cmd: ls absent | tail -1}").exits(10);
    run(
        &world,
        "",
        "    verify: {cmd: ls absent 2>&1 | grep absent}",
    )
    .ok();
}

#[test]
fn a_missing_program_is_no_failure_before_the_work() {
    let world = world();
    let before = |command: &str| format!("    before: fail\n    verify: {{cmd: '{command}'}}");
    run(&world, "", &before("pytset -q"))
        .exits(2)
        .says("`pytset` is not installed");
    world.alp(&["gate", "check", "../t.yaml"]).exits(1);
    run(&world, "", &before("./made-by-the-work")).exits(10);
    // `-S` leaves out every installed package.
    run(&world, "", &before("python3 -S -m pytest"))
        .exits(2)
        .says("`pytest` is not installed");
    run(&world, "", &before("python3 -m made_by_the_work")).exits(10);
}

#[test]
fn without_a_command_a_worker_must_change_something() {
    let world = world();
    let only_secrets = |script| {
        task(script, "")
            .once()
            .with(json!({"acceptance_criteria": [{"id": "s", "verify": {"plugin": "secrets"}}]}))
    };
    world
        .gate(only_secrets(""))
        .exits(10)
        .says("nothing was changed");
    world.gate(only_secrets("touch work")).ok();
}

#[test]
fn a_second_task_file_is_refused() {
    let world = world();
    let file = world.save(&task("touch work", "true"));
    world
        .alp(&["gate", "run", &file, &file])
        .exits(2)
        .says("a run takes one task");
    assert!(!world.exists("work"));
}

#[test]
fn an_untrusted_projects_required_evaluator_judges_or_stops_the_run() {
    let world = World::new();
    let require = |plugins: Value| {
        let settings = json!({"plugins": plugins}).to_string();
        world.commit(&[(".alp/settings.json", &settings)]);
    };
    let writes = |script: &str| task(script, "true").once().isolated();
    require(json!({"require": ["change"]}));
    world.gate(writes("true")).exits(10).says("alp-change");
    world.gate(writes("touch a")).ok();

    require(json!({"require": ["diff"], "config": {"diff": {"max_files": 1}}}));
    world
        .gate(writes("touch a"))
        .exits(2)
        .says("alp trust verify");
    world.on_terminal("alp trust verify", "yes\n").ok();
    world.gate(writes("touch a b")).exits(10);
    world.gate(writes("touch a")).ok();
}

#[test]
fn a_stored_run_whose_task_has_a_refused_key_still_applies() {
    let world = World::new();
    let noted = task("touch a", "test -e a").with(json!({"x-protect": "b"}));
    world.gate(noted.isolated()).ok();
    let database = rusqlite::Connection::open(world.home.join(".alp/alp.db")).unwrap();
    let as_released = "UPDATE runs SET record = replace(record, 'x-protect', 'protected') WHERE record LIKE '%x-protect%'";
    assert_eq!(database.execute(as_released, []).unwrap(), 1);
    world
        .sh("sed -i s/x-protect/protected/ ../tasks/t.yaml")
        .ok();
    world
        .alp(&["gate", "run", "../tasks/t.yaml"])
        .exits(2)
        .says("protected: unknown key");
    world.alp(&["gate", "show", "t"]).ok();
    world.alp(&["gate", "apply", "t"]).ok();
    assert!(world.exists("a"));
}
