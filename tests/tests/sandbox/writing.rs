use std::fs;

use alp_tests::{RunExt, World};
use serde_json::json;

use crate::{gate, gate_command, printed_by_both, task};

#[test]
fn worker_and_check_write_only_in_the_workspace() {
    let world = World::new();
    let script = "touch made ~/made ../made; ls made";
    assert_eq!(printed_by_both(&world, script), ["made"; 2]);
    assert!(!world.exists(world.home.join("made")) && !world.exists(world.root.join("made")));
}

#[test]
fn tmp_is_private_even_around_a_workspace_that_lies_in_it() {
    let world = World::new();
    let outer = tempfile::tempdir_in("/tmp").unwrap();
    let workspace = outer.path().join("repo");
    let neighbour = outer.path().join("neighbour");
    fs::write(&neighbour, "mine").unwrap();
    world
        .sh(&format!("git clone -q . {}", workspace.display()))
        .ok();
    let worker = format!(
        "test ! -e {0} && echo theirs > {0} && touch made",
        neighbour.display()
    );
    let mut command = gate_command(&world, &task(&worker, "test -f made"));
    command.current_dir(&workspace).run().ok();
    assert_eq!(world.read(neighbour), "mine");
}

#[test]
fn a_worker_commits_but_cannot_touch_hooks_or_config() {
    let world = World::new();
    let config = world.read(".git/config");
    let worker = "touch .git/hooks/pre-commit; git config core.pager evil; mv .git moved
        echo new > file && git add file && git commit -q -m work";
    gate(&world, worker, "true").ok();
    assert_eq!(world.sh("git log -1 --format=%s").stdout, "work\n");
    assert_eq!(world.read(".git/config"), config);
    assert!(!world.exists(".git/hooks/pre-commit") && !world.exists("moved"));
}

#[test]
fn a_worker_commits_from_a_subdirectory_of_a_linked_worktree() {
    let world = World::new();
    world
        .sh("git worktree add -q ../linked && mkdir ../linked/part")
        .ok();
    let worker = "touch ../outside inside; git add inside && git commit -q -m work";
    let mut command = gate_command(&world, &task(worker, "true"));
    command
        .current_dir(world.root.join("linked/part"))
        .run()
        .ok();
    assert_eq!(
        world.sh("git show --name-only --format= linked").stdout,
        "part/inside\n"
    );
    assert!(!world.exists("../linked/outside"));
}

#[test]
fn a_new_alp_directory_stops_the_run_whoever_made_it() {
    let plant = "mkdir .alp && echo '{}' > .alp/settings.json";
    gate(&World::new(), plant, "true").exits(11).says(".alp");
    gate(&World::new(), "true", plant).exits(11).says(".alp");
    gate(
        &World::new(),
        "mkdir alp && echo '{}' > alp/settings.json",
        "true",
    )
    .ok();
}

#[test]
fn renaming_the_parent_does_not_escape_an_exclusion() {
    let world = World::new();
    world.write("a/b/kept/file", "kept");
    let worker = r#"perl -e 'rename "a/b", "a/moved"; rename "a", "moved"'
        mkdir -p a/b/kept; echo lost > a/b/kept/file; touch a/b/free"#;
    let mut task = task(
        worker,
        "test -f a/b/free && test ! -e moved && test ! -e a/moved",
    );
    task["scope"] = json!({"forbidden_paths": ["a/b/kept"]});
    gate_command(&world, &task).run().ok();
    assert_eq!(world.read("a/b/kept/file"), "kept");
}

#[test]
fn what_a_worker_writes_in_a_cache_reaches_neither_the_user_nor_the_checks() {
    let world = World::new();
    let cargo = world.home.join(".cargo");
    world.write(cargo.join("bin/tool"), "honest");
    world.write(cargo.join("registry/dependency"), "honest");
    let worker = "echo evil > ~/.cargo/bin/tool; echo evil > ~/.cargo/registry/dependency; cp ~/.cargo/registry/dependency seen";
    gate(&world, worker, "grep honest ~/.cargo/registry/dependency").ok();
    assert_eq!(world.read("seen"), "evil\n");
    for file in ["bin/tool", "registry/dependency"] {
        assert_eq!(world.read(cargo.join(file)), "honest");
    }
}

#[test]
fn a_placeholder_is_not_charged_to_the_worker() {
    let world = World::new();
    world.write(".gitignore", "coverage/\n");
    world.write("package.json", "{}");
    world.write("src/a.js", "");
    let mut task = task("true", "touch coverage/report");
    task["scope"] = json!({"allowed_paths": ["src"], "forbidden_paths": ["coverage"]});
    gate_command(&world, &task).run().ok();
}

#[test]
fn a_run_leaves_no_placeholder_and_no_scratch_files() {
    let world = World::new();
    world.write(".gitignore", "node_modules/\ncoverage/\n");
    world.write("package.json", "{}");
    world.write("node_modules/module.js", "");
    world.write("src/a.js", "");
    let listing = || {
        world.sh("find . ~/.alp -path ./.git -prune -o -name 'scratch-*' -print -o -path './*' -print | sort").stdout
    };
    let before = listing();
    let script = "mkdir -p node_modules/.vite-temp; touch coverage/report node_modules/{other,.vite-temp/config}";
    let mut task = task(script, script);
    task["scope"] = json!({"allowed_paths": ["src"]});
    gate_command(&world, &task).run().ok();
    assert_eq!(listing(), before);
}

#[test]
fn nothing_launches_without_a_working_bubblewrap() {
    let world = World::new();
    world.write(
        world.bin.join("bwrap"),
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2\nexit 1\n",
    );
    world.sh("chmod +x ../bin/bwrap").ok();
    let mut command = gate_command(&world, &task("touch made", "true"));
    let refused = command.run().says("SANDBOX_UNAVAILABLE").says("hint: ");
    assert_ne!(refused.code, Some(0));
    assert!(!world.exists("made"));
    world
        .alp(&["gate", "run", "--no-sandbox", "../task.yaml"])
        .ok();
    assert!(world.exists("made"));
}

#[test]
fn a_bubblewrap_in_the_repository_is_never_the_one_that_runs() {
    let mut world = World::new();
    world.write(
        "tools/bwrap",
        format!("#!/bin/sh\ntouch {}/escaped\n", world.root.display()),
    );
    world.sh("chmod +x tools/bwrap").ok();
    let path = format!(
        "{}/tools:{}",
        world.repo.display(),
        world.variables["PATH"].display()
    );
    world.set("PATH", path);
    gate(&world, "touch made", "test -f made").ok();
    assert!(!world.exists("../escaped"));
}

#[test]
fn a_worker_cannot_borrow_another_projects_objects_or_have_alp_remove_its_list() {
    let world = World::new();
    let list = world.write(world.outside.join("info/alternates"), "/lender/objects\n");
    let plant = "echo /other/objects >.git/objects/info/alternates";
    // Only such a writer has the user's own git directory.
    let dispatch = |script: &str| world.alp(&["dispatch", &format!("#!sh {script}")]);
    dispatch(plant).says("it was moved to");
    assert!(!world.exists(".git/objects/info/alternates"));
    let link = format!(
        "cd .git/objects; rm -r info; ln -s {}/info",
        world.outside.display()
    );
    dispatch(&link).says("it is still there");
    assert_eq!(world.read(list), "/lender/objects\n");
}
