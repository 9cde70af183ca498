//! `ccs-dispatch-plan`.

use crate::support::*;

const SPEC: &str = "\
defaults:
  executor: command
  command: cat > prompt
  execution_policy: {loop_budget: 0, timeout_sec: 300}
  next: ignored.yaml
  acceptance_criteria: [{id: a, verify: {cmd: true}}]
hops:
  - id: 1.10
    goal: |
      First: line
      second # line
    execution_policy: {loop_budget: 2}
  - {id: two, goal: '007', next: also-ignored.yaml}
";

fn plan(world: &World, arguments: &[&str]) -> Output {
    world.command("ccs-dispatch-plan").args(arguments).run()
}

#[test]
fn a_spec_becomes_linked_tasks_that_run() {
    let world = World::new();
    world.write("plans/spec.yaml", SPEC);
    world.write("plans/chain/hop-07-old.task.yaml", "");
    world.write("plans/chain/notes.md", "");
    let planned = plan(&world, &["plans/spec.yaml"])
        .ok()
        .says("2 task")
        .says("ccs-dispatch-run /");
    let first = world.repo.join("plans/chain/hop-01-1.10.task.yaml");
    assert_eq!(planned.stdout, format!("{}\n", first.display()));
    assert_eq!(
        world.sh("ls -A plans/chain").stdout,
        "hop-01-1.10.task.yaml\nhop-02-two.task.yaml\nnotes.md\n"
    );
    assert_eq!(
        world.read(&first),
        "acceptance_criteria:\n  - id: a\n    verify:\n      cmd: true\ncommand: cat > prompt\nexecution_policy:\n  loop_budget: 2\n\
         executor: command\ngoal: |\n  First: line\n  second # line\nid: 1.10\nnext: 'hop-02-two.task.yaml'\n"
    );
    assert!(!world.exists("prompt") && !world.runs().exists());
    world
        .command("ccs-dispatch-run")
        .arg(first)
        .arg("--strict")
        .run()
        .ok()
        .prints("chain: 2 hops, outcome=accepted, stop=empty-next");
    assert_eq!(world.read("prompt").trim_end(), "Task: 007");
}

#[test]
fn any_error_exits_1_and_touches_nothing() {
    let world = World::new();
    world.write("out/hop-01-old.task.yaml", "kept");
    for (spec, cause) in [
        (
            format!("{SPEC}  - {{id: three}}"),
            "spec.yaml:14: goal: this key is required",
        ),
        (
            format!("{SPEC}  - {{id: a/b, goal: g}}"),
            "spec.yaml:14: hops[2].id:",
        ),
        (format!("{SPEC}  - {{goal: g}}"), "needs its own id"),
        (
            format!("{SPEC}  - {{id: c, goal: g, executor: absent}}"),
            "there is no executor",
        ),
        ("hops: []".to_owned(), "hops: must be a list"),
        ("hops: [".to_owned(), "YAML_INVALID"),
    ] {
        world.write("spec.yaml", spec);
        assert_eq!(
            plan(&world, &["spec.yaml", "--out", "out"])
                .exits(1)
                .says(cause)
                .stdout,
            ""
        );
    }
    world.write("spec.yaml", SPEC);
    for arguments in [
        &["absent.yaml"][..],
        &["spec.yaml", "--out"],
        &["spec.yaml", "--bogus"],
        &["spec.yaml", "b"],
        &["--bogus"],
    ] {
        assert_eq!(plan(&world, arguments).exits(1).says("ERROR").stdout, "");
    }
    assert_eq!(
        world.sh("ls -A out; cat out/*").stdout,
        "hop-01-old.task.yaml\nkept"
    );
    plan(&world, &["spec.yaml", "--out", "out"])
        .ok()
        .prints("/repo/out/hop-01-1.10.task.yaml");
}

#[test]
fn the_lint_and_unknown_keys_are_told() {
    let world = World::new();
    let criteria = r#"[{id: a, verify: {cmd: 'test "$(ls)" = "a b"'}}]"#;
    world.write(
        "spec.yaml",
        format!("{SPEC}  - {{id: c, goal: g, ticket: m, acceptance_criteria: {criteria}}}"),
    );
    plan(&world, &["spec.yaml"])
        .ok()
        .says("c/a: AC_LITERAL_SET")
        .says("ticket: unknown key, ignored");
    plan(&world, &["spec.yaml", "--strict"]).exits(1);
}
