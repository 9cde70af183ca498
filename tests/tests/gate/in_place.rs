//! A run in place leaves its work in the checkout, and costs the user nothing there.

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.commit(&[
        (".gitignore", ".env\ndata/\nnode_modules/\n"),
        ("notes", "1\n2\n3\n4\n5\n6\n7\n8\n9\n"),
    ]);
    world.write(".env", "MODE=dev\n");
    world.write("data/rows", "rows\n");
    world.write("draft", "mine\n");
    world
}

/// A worker that runs `script` once the user has run `meanwhile`.
fn while_the_user(world: &World, meanwhile: &str, script: &str) -> Output {
    let flag = world.write(world.root.join("flags/hold"), "");
    let marker = fastrand::u32(..);
    let child = world.start(task(
        &format!(
            "sh -c 'while [ -e {flag:?} ]; do sleep 0.05; done' hold-$(({marker} / 2)); {script}"
        ),
        "true",
    ));
    eventually("the worker", || {
        running(&format!("done hold-{}", marker / 2))
    });
    world.sh(meanwhile).ok();
    std::fs::remove_file(flag).unwrap();
    finish(child)
}

#[test]
fn what_git_does_not_know_survives_a_worker_that_tidies_up() {
    let world = world();
    world.sh("git branch mine; echo stashed >>notes; git stash -q; echo outside >../outside; ln ../outside linked").ok();
    let script = "echo changed >linked; git clean -fdxq -e linked; rm -f data/rows; git stash clear; git branch -D mine; touch work";
    let checks = "test -f work && grep dev .env && grep rows data/rows";
    world
        .gate(task(script, checks))
        .ok()
        .says("`alp gate undo` brings it back: draft");
    assert!(world.exists("work") && !world.exists("draft"));
    let kept = "cat .env data/rows ../outside; git stash list | wc -l; git branch --list mine";
    assert_eq!(
        world.sh(kept).stdout,
        "MODE=dev\nrows\noutside\n1\n  mine\n"
    );
    world.alp(&["gate", "undo", "t"]).ok();
    assert_eq!(
        world.sh("cat draft linked; git status --short").stdout,
        "mine\noutside\n?? draft\n?? linked\n"
    );
}

#[test]
fn a_check_has_the_users_dependencies_and_none_of_the_workers() {
    for (theirs, workers, code) in [("false", "true", 10), ("true", "false", 0)] {
        let world = world();
        world.write("node_modules/dep.sh", theirs);
        let patches = format!("touch work; echo {workers} >node_modules/dep.sh");
        world
            .gate(task(&patches, "grep mine draft && . node_modules/dep.sh").once())
            .exits(code);
        assert_eq!(world.read("node_modules/dep.sh"), theirs);
        assert!(world.exists("work"));
    }
}

#[test]
fn what_the_user_types_meanwhile_is_not_the_work_and_outlasts_undo() {
    let world = world();
    while_the_user(
        &world,
        "sed -i s/9/nine/ notes; echo new >later",
        "sed -i s/1/one/ notes",
    )
    .ok()
    .says("not judged: later, notes");
    assert_eq!(
        world.sh("head -1 notes; tail -1 notes").stdout,
        "one\nnine\n"
    );
    world.alp(&["gate", "undo", "t"]).ok();
    assert_eq!(
        world.sh("head -1 notes; tail -1 notes; cat later").stdout,
        "1\nnine\nnew\n"
    );
}

#[test]
fn work_on_a_line_that_the_user_changed_is_kept_until_it_fits() {
    let world = world();
    while_the_user(&world, "sed -i s/1/eins/ notes", "sed -i s/1/one/ notes")
        .exits(10)
        .says("alp gate apply");
    assert!(world.read("notes").starts_with("eins\n"));
    world.sh("git checkout notes; alp gate apply t").ok();
    assert!(world.read("notes").starts_with("one\n"));
}

#[test]
fn a_file_that_the_worker_only_has_git_ignore_stays() {
    let world = world();
    world
        .gate(task("echo draft >>.gitignore", "grep draft .gitignore"))
        .ok();
    assert_eq!(
        world.sh("cat draft; git status --short").stdout,
        "mine\n M .gitignore\n"
    );
}

#[test]
fn a_workers_commit_is_kept_only_if_it_is_accepted_and_never_with_the_users_drafts() {
    for (adds, check, log) in [
        ("work", "true", "Work\n\nwork"),
        ("-A", "true", "#!sh\n\nwork"),
        ("work", "false", "more\n\n.gitignore\nnotes"),
    ] {
        let world = world();
        world.gate(
            task(
                &format!("touch work; git add {adds}; git commit -qm Work"),
                check,
            )
            .once(),
        );
        assert_eq!(
            world.sh("git log -1 --format=%s --name-only").stdout.trim(),
            log
        );
        assert!(world.exists("work") && world.status().contains("?? draft"));
    }
}

#[test]
fn what_a_worker_writes_to_ignored_files_is_kept_aside_and_named() {
    let world = world();
    let writes = "echo new >data/rows; echo MODE=new >.env; touch work";
    world
        .gate(task(writes, "true"))
        .ok()
        .says("not delivered: .env, data/rows")
        .says("/ignored");
    assert_eq!(
        [world.text("ignored/data/rows"), world.text("ignored/.env")],
        ["new\n", "MODE=new\n"]
    );
    assert_eq!(
        [world.read("data/rows"), world.read(".env")],
        ["rows\n", "MODE=dev\n"]
    );
}

#[test]
fn work_that_breaks_a_rule_is_not_the_next_runs_base() {
    let leaks = format!("echo ghp''_{} >key", "a1B2c3D4e5F6".repeat(3));
    for (script, forbidden, code) in [("echo x >key", "k*", 11), (&*leaks, "other", 10)] {
        let world = world();
        let task = task(script, "true")
            .once()
            .with(json!({"scope": {"forbidden_paths": [forbidden]}}));
        for _ in 0..2 {
            world
                .gate(task.clone())
                .exits(code)
                .says("your checkout stays as it was");
            assert!(!world.exists("key"));
        }
        world.sh("alp gate decide t accept; alp gate apply t").ok();
        assert!(world.exists("key"));
    }
    let world = world();
    world.gate(task("touch work", "false").once()).exits(10);
    assert!(world.exists("work"));
}

#[test]
fn an_edit_of_the_users_that_the_worker_stashes_is_named_and_comes_back() {
    let world = world();
    world.write("notes", "mine\n");
    let kept = world.gate(task("echo more >>notes", "true")).ok();
    assert!(!kept.stderr.contains("removed"), "{kept}");
    world
        .gate(task("git stash -q", "true"))
        .ok()
        .says("brings it back: notes");
    world.alp(&["gate", "undo", "t"]).ok();
    assert_eq!(world.read("notes"), "mine\nmore\n");
}

#[test]
fn a_dependency_that_the_worker_adds_is_installed_for_the_checks() {
    for scope in [json!({}), json!({"setup": "npm install"})] {
        let world = world();
        world.commit(&[
            ("package.json", "{}"),
            ("kit/package.json", r#"{"name": "kit", "version": "1.0.0"}"#),
            ("kit/index.js", ""),
        ]);
        world.write("node_modules/old/index.js", "");
        let adds = task(
            "npm install --no-audit ./kit",
            "node -e 'require(\"kit\")' && test -e .env",
        );
        world.gate(adds.once().with(json!({"scope": scope}))).ok();
        assert!(world.exists("node_modules/old") && !world.exists("node_modules/kit"));
    }
}
