//! `alp gate judge`: work that exists already.

use crate::support::*;

/// A branch that fixes `answer`, while `main` has moved on.
fn on_a_branch() -> World {
    let world = World::new();
    world.commit(&[
        ("answer", "41\n"),
        (
            "tests/test_a.py",
            "def test_a():\n    assert answer() == 42\n",
        ),
    ]);
    world
        .sh("git branch fix; touch main.pem; git add -A; git commit -qm on; git checkout -q fix")
        .ok();
    world.commit(&[("answer", "42\n")]);
    world
}

fn judge(world: &World, command: &str, flags: &[&str]) -> Output {
    let task = json!({
        "id": "pr", "scope": {"forbidden_paths": ["*.pem"]}, "execution_policy": {"on_tamper": "stop"},
        "acceptance_criteria": [
            {"id": "fixed", "before": "fail", "verify": {"cmd": command}},
            {"id": "changed", "verify": {"plugin": "change"}},
        ],
    });
    world.alp(&[&["gate", "judge", &world.save(&task)], flags].concat())
}

#[test]
fn the_working_tree_is_judged_against_its_merge_base() {
    let world = on_a_branch();
    world.write("uncommitted", "x\n");
    let run = judge(
        &world,
        "grep 42 answer",
        &["--base", "main", "--json", "--junit", "../junit.xml"],
    )
    .ok()
    .json();
    assert_eq!(run["tree"], world.tree());
    assert_eq!(run["hops"][0]["attempts"][0]["worker"], Value::Null);
    let patch = world.text("1/1/diff.patch");
    assert!(
        patch.contains("+42") && patch.contains("b/uncommitted") && !patch.contains("main.pem")
    );
    assert!(world.read("../junit.xml").contains("name=\"fixed"));
    world
        .alp(&["gate", "report", "pr", "-o", "-"])
        .ok()
        .prints("Accepted");
}

#[test]
fn it_ends_as_a_run_would() {
    for (edit, command, code, said) in [
        ("true", "grep 43 answer", 10, "fixed FAIL"),
        ("true", "test -s answer", 2, "CRITERION_ALREADY_PASSES"),
        (
            "touch key.pem; git add -A; git commit -qm key",
            "grep 42 answer",
            11,
            "key.pem",
        ),
        (
            "git rm -q tests/test_a.py",
            "grep 42 answer",
            11,
            "tests/test_a.py",
        ),
    ] {
        let world = on_a_branch();
        world.sh(edit).ok();
        judge(&world, command, &["--base", "main"])
            .exits(code)
            .says(said);
    }
}

#[test]
fn a_base_that_is_no_commit_is_refused() {
    let world = on_a_branch();
    for base in ["--base=absent", "--base=--all"] {
        judge(&world, "true", &[base])
            .exits(2)
            .says("BASE_NOT_FOUND");
    }
}
