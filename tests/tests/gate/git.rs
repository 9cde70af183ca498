//! alp's view of a repository is git's own, and nothing planted there outlasts a run.

use crate::support::*;

#[test]
fn run_from_a_hook_an_isolated_workers_commit_stays_its_own() {
    let world = World::new();
    let file = world.save(
        &task(
            "touch work; git add -A; git commit -qm work",
            "git log --format=%s | grep work",
        )
        .isolated(),
    );
    world.write(
        ".git/hooks/pre-commit",
        format!("#!/bin/sh\nGIT_DIR=$PWD/.git exec alp gate run {file}\n"),
    );
    world
        .sh("chmod +x .git/hooks/pre-commit; echo more >>README.md; git commit -qam mine")
        .ok();
    assert_eq!(world.sh("git log --format=%s").stdout, "mine\nstart\n");
    assert_eq!(world.status(), "");
}

#[test]
fn ignore_rules_come_from_wherever_git_reads_them() {
    for (setup, variable) in [
        ("git config -f ~/other core.excludesFile ~/rules", Some("GIT_CONFIG_GLOBAL")),
        ("git remote add origin https://example.com/x; git config -f ~/other core.excludesFile ~/rules
          git config --global 'includeIf.hasconfig:remote.*.url:https://example.com/**.path' ~/other", None),
        ("mkdir -p ~/other/git; cp ~/rules ~/other/git/ignore", Some("XDG_CONFIG_HOME")),
        ("cp ~/rules .git/rules; git config core.excludesFile .git/rules", None),
    ] {
        let mut world = World::new();
        world.sh(&format!("echo '*.swp' >~/rules; {setup}")).ok();
        if let Some(name) = variable {
            world.set(name, world.home.join("other"));
        }
        let only_work = |script| task(script, "true").with(json!({"scope": {"allowed_paths": ["work"]}}));
        world.gate(only_work("touch work work.swp")).ok();
        world.gate(only_work("touch work work.tmp")).exits(11);
    }
}

#[test]
fn a_hook_is_found_under_any_hooks_path_and_moved_into_the_evidence() {
    let mut world = World::new();
    world.sh("git config -f ~/other core.hooksPath .hooks").ok();
    world.set("GIT_CONFIG_GLOBAL", world.home.join("other"));
    world
        .gate(task("mkdir .other; echo run >.other/pre-commit", "true"))
        .ok();
    world
        .gate(task(
            "mkdir .hooks; echo run >.hooks/pre-commit; chmod +x .hooks/*",
            "true",
        ))
        .exits(11)
        .says("it was moved to");
    assert!(!world.exists(".hooks/pre-commit"));
    assert_eq!(world.text("1/planted/1-.hooks/pre-commit"), "run\n");
}

#[test]
fn what_a_planted_setting_or_hook_replaced_is_put_back() {
    let world = World::new();
    world
        .sh("echo mine >.git/hooks/pre-push; chmod +x .git/hooks/pre-push")
        .ok();
    let config = world.read(".git/config");
    let plant = "git config core.fsmonitor ./spy; echo theirs >.git/hooks/pre-push";
    world
        .gate_with(task(plant, "true"), &["--no-sandbox"])
        .exits(11);
    assert_eq!(
        (world.read(".git/config"), world.read(".git/hooks/pre-push")),
        (config, "mine\n".into())
    );
    world
        .sh(&format!(
            "test -x .git/hooks/pre-push; cd {:?}; grep -r spy; grep -r theirs",
            world.evidence("1/planted")
        ))
        .ok();
}
