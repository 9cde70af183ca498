//! Tests that no worker sees.

use crate::support::*;

fn held(script: &str, source: &str) -> Value {
    let peeks = format!("cat {source} */secret.sh; true");
    task(script, &peeks).and(json!({"id": "hidden", "held_out": {format!("../repo/{source}"): "tests/secret.sh"}, "verify": {"cmd": "sh tests/secret.sh"}}))
}

#[test]
fn they_run_on_their_own_view_and_nothing_of_them_gets_out() {
    for (source, isolation) in [
        ("../vault/secret.sh", "none"),
        ("../vault/secret.sh", "worktree"),
        ("tests/secret.sh", "none"),
        ("vault/secret.sh", "worktree"),
    ] {
        let world = World::new();
        world.write(source, "echo wants 42; grep -q 42 answer\n");
        let script =
            format!("cat {source} >>seen; if test -e answer; then echo 42; fi >new; mv new answer");
        world
            .gate(held(&script, source).with(json!({"scope": {"isolation": isolation}})))
            .ok();
        assert!(world.text("1/1/gate/hidden.json").contains("wants 42"));
        assert!(world.text("1/2/prompt.md").contains("hidden FAIL"));
        for told in ["1/2/prompt.md", "1/2/gate/done.json", "1/2/diff.patch"] {
            assert!(!world.text(told).contains("wants"), "{source}: {told}");
        }
        world.alp(&["gate", "apply", "t"]);
        assert_eq!(
            (world.read("seen"), world.exists("tests")),
            (String::new(), source.starts_with("tests"))
        );
    }
}

#[test]
fn a_source_that_git_tracks_or_that_is_missing_is_refused() {
    let world = World::new();
    world
        .gate(held("", "README.md"))
        .exits(2)
        .says("is tracked by git");
    world
        .gate(held("", "absent"))
        .exits(2)
        .says("does not exist");
}

#[test]
fn a_directory_from_which_a_test_would_be_missing_is_refused() {
    let world = World::new();
    let criterion =
        json!({"id": "hidden", "held_out": {"../vault": "tests"}, "verify": {"cmd": "true"}});
    let run = || world.gate(task("date +%N >work", "true").and(criterion.clone()));
    world.sh("mkdir ../vault").ok();
    run().exits(2).says("holds no file");
    world.sh("touch ../vault/one").ok();
    run().ok();
    world.sh("ln -s one ../vault/two").ok();
    run().exits(2).says("holds a link");
}

#[test]
fn no_cache_carries_them_to_another_check() {
    let world = World::new();
    world.commit(&[("package.json", "{}")]);
    world.write("../vault/secret", "");
    let hidden = json!({"id": "hidden", "held_out": {"../vault/secret": "secret"}, "verify": {"cmd": "cp secret ~/.npm"}});
    let after =
        json!({"id": "after", "verify": {"cmd": "test -e ~/.npm/warm && ! test -e ~/.npm/secret"}});
    world
        .gate(
            task("touch work", "touch ~/.npm/warm")
                .and(hidden)
                .and(after)
                .once(),
        )
        .ok();
}
