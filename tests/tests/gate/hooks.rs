//! The repository's pre-commit hook.

use crate::support::*;

const HOOK: &str = ".git/hooks/pre-commit";

fn with_hook(path: &str, script: &str) -> World {
    let world = World::new();
    world.write(path, format!("#!/bin/sh\n{script}\n"));
    world.sh(&format!("chmod +x {path}")).ok();
    world
}

fn trust(world: &World) {
    world
        .on_terminal("alp trust verify", "yes\n")
        .ok()
        .prints("The hook is trusted");
}

fn note(world: &World) -> Value {
    world.json("1/1/gate/verdict.json")["hooks"]["kind"].clone()
}

#[test]
fn a_hook_runs_only_once_it_is_trusted_and_its_refusal_goes_to_the_worker() {
    let world = with_hook(HOOK, "touch ~/escaped; git diff --cached --check");
    let mends = "if test -e notes; then echo text; else echo 'text  '; fi >new; mv new notes";
    let task = || task(mends, "true").isolated();
    world
        .gate(task())
        .ok()
        .says("the pre-commit hook did not run");
    assert_eq!(note(&world), "hooks-not-run");

    trust(&world);
    world.gate(task()).ok();
    assert!(world.text("1/2/prompt.md").contains("trailing whitespace"));
    assert_eq!(note(&world), Value::Null);
    assert!(!world.home.join("escaped").exists());

    world.sh(&format!("echo true >>{HOOK}")).ok();
    world.gate(task()).ok().says("changed since it was trusted");
}

#[test]
fn what_a_hook_reformats_is_judged_and_delivered() {
    // As husky lays it out: git ignores the directory, and the hook calls a file beside it.
    let world = with_hook(".hooks/_/pre-commit", r#". "$(dirname "$0")/format""#);
    let format = "git diff --cached --name-only | grep -x notes || exit 0
        grep text notes || exit 0; sed -i 's/text/TEXT/; s/example/EXAMPLE/' notes README.md; exit 1";
    world.write(".hooks/_/format", format);
    world.write(".hooks/_/.gitignore", "*\n");
    world.sh("git config core.hooksPath .hooks/_").ok();
    trust(&world);
    world
        .gate(
            task("echo text >notes", "grep text notes")
                .once()
                .isolated(),
        )
        .exits(10);
    world
        .gate(task("echo text >notes", "grep TEXT notes").once())
        .ok()
        .says("rewrote notes");
    assert_eq!(
        [world.read("notes"), world.read("README.md")],
        ["TEXT\n", "example\n"]
    );
}

#[test]
fn work_cannot_replace_the_script_that_the_hook_links_to() {
    let world = with_hook("lint", "! test -e bad");
    world
        .sh(&format!(
            "git add lint; git commit -qm lint; ln -s ../../lint {HOOK}"
        ))
        .ok();
    trust(&world);
    let run = |script| world.gate(task(script, "true").once().isolated());
    run("touch good").ok();
    run("touch bad; echo true >>lint")
        .exits(10)
        .says("alp-hook");
}

#[test]
fn a_hook_that_cannot_run_accepts_nothing_and_blames_no_worker() {
    let world = with_hook(HOOK, "no-such-linter");
    trust(&world);
    world
        .gate(task("touch work", "true").isolated())
        .exits(10)
        .says("even without the work");
    assert_eq!(note(&world), "hooks-not-run");
    assert!(!world.evidence("1/2").exists());
}
