//! A worker is not charged with what the kernel kept it from doing.

use crate::support::*;

const WAIT: &str = "until test -e ../go; do sleep 0.02; done";

fn only(directory: &str, script: &str) -> Value {
    task(script, "true").with(json!({"id": directory, "scope": {"allowed_paths": [directory]}}))
}

fn world() -> World {
    let world = World::new();
    world.commit(&[("a/keep", ""), ("b/keep", "")]);
    world
}

#[test]
fn another_gate_and_the_user_may_write_elsewhere_meanwhile() {
    let world = world();
    let first = world.start(only("a", &format!("touch a/work; {WAIT}")));
    world.await_file("a/work");
    world.gate(only("b", "touch b/work")).ok();
    world.sh("echo saved >README.md; touch notes ../go").ok();
    finish(first)
        .ok()
        .says("changed meanwhile in your checkout");
    let patch = world.read(
        world
            .runs()
            .join("a-chain-01/hop-01-a/attempt-01/diff.patch"),
    );
    assert_eq!(patch.matches("diff --git").count(), 1, "{patch}");
}

#[test]
fn an_editor_may_replace_a_forbidden_file_meanwhile() {
    let world = world();
    let gate = world.start(
        task(&format!("touch work; {WAIT}"), "true")
            .with(json!({"scope": {"forbidden_paths": ["README.md"]}})),
    );
    world.await_file("work");
    world.sh("echo saved >>README.md; touch ../go").ok();
    finish(gate).ok();
}

#[test]
fn without_the_kernel_the_same_change_is_the_workers() {
    let world = world();
    world
        .gate_with(only("a", "touch a/work b/work"), &["--no-sandbox"])
        .exits(11)
        .says("b/work");
}

#[test]
fn the_gates_own_log_is_no_work_and_breaks_no_rule() {
    for redirection in [">gate.log 2>&1", "2>&1 | tee gate.log"] {
        for (script, code) in [("touch a/work", 0), ("", 10)] {
            for task in [only("a", script), task(script, "true")] {
                let world = world();
                let file = world.save(
                    &task
                        .once()
                        .and(json!({"id": "changed", "verify": {"plugin": "change"}})),
                );
                world
                    .sh(&format!(
                        "set -o pipefail; alp gate run --progress {file} {redirection}"
                    ))
                    .exits(code);
            }
        }
    }
}

#[test]
fn the_user_may_configure_git_during_an_isolated_run() {
    let world = world();
    let gate = world.start(task(&format!("touch work; {WAIT}"), "true").isolated());
    world.await_file("work");
    world.sh("git config core.editor vi; touch ../go").ok();
    finish(gate).ok();
    assert_eq!(world.sh("git config core.editor").stdout, "vi\n");
}
