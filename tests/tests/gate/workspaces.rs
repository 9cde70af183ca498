//! What an isolated run has besides its tracked files.

use crate::support::*;

fn with_dependency() -> World {
    let world = World::new();
    world.commit(&[
        ("package.json", "{}\n"),
        (".gitignore", "node_modules\n.env*\n"),
    ]);
    world.write("node_modules/dep", "whole\n");
    world
}

#[test]
fn dependencies_are_borrowed_and_no_write_reaches_the_user_or_a_check() {
    for (overlay, flags, said) in [
        (true, &[][..], "copy-on-write"),
        (false, &[], "are copied"),
        (true, &["--no-sandbox"], "copy-on-write"),
    ] {
        let world = with_dependency();
        world.machine_settings(json!({"sandbox": {"overlay": overlay}}));
        world.alp(&["doctor"]).prints(said);
        let spoils = "cp node_modules/dep seen; echo spoilt >node_modules/dep; grep spoilt node_modules/dep >>seen";
        let task = task(spoils, "grep whole node_modules/dep")
            .with(json!({"scope": {"allowed_paths": ["seen"]}}));
        world.gate_with(task.isolated(), flags).ok();
        assert_eq!(world.alp(&["gate", "apply", "t"]).ok().stderr, "");
        assert_eq!(
            [world.read("seen"), world.read("node_modules/dep")],
            ["whole\nspoilt\n", "whole\n"]
        );
    }
}

#[test]
fn the_workspace_is_at_the_checkouts_path_and_has_its_own_git_directory() {
    let world = World::new();
    world.sh("git branch keep; echo mine >>README.md; git stash -q; git worktree add -q --detach ../other").ok();
    let state = || {
        world
            .sh("git for-each-ref; git stash list; git worktree list")
            .stdout
    };
    let before = state();
    let script = "pwd >at; git add -A; git stash; git stash pop; git checkout -b mine; git commit -m at; git branch -D keep; git worktree prune; git gc --prune=now";
    world
        .gate(task(script, "git log --format=%s | grep -x at").isolated())
        .ok();
    assert_eq!(state(), before);
    assert_eq!(
        world.read(world.worktree().join("at")).trim(),
        world.repo.to_str().unwrap()
    );
}

#[test]
fn submodules_and_lfs_content_are_there_and_lfs_work_can_be_committed() {
    let world = World::new();
    world.sh("git init -q ../sub; (cd ../sub; echo inner >s; git add s; git commit -qm s); git -c protocol.file.allow=always submodule -q add ../sub sub
        git lfs install; git lfs track '*.bin'; echo one >a.bin; git add -A; git commit -qm more").ok();
    world
        .gate(
            task(
                "cat sub/s a.bin >b.bin",
                "grep inner sub/s && grep one b.bin",
            )
            .isolated(),
        )
        .ok();
    world.alp(&["gate", "apply", "t", "--commit"]).ok();
    world
        .sh("git show HEAD:b.bin | grep '^oid sha256'; rm b.bin; git checkout b.bin; git lfs fsck")
        .ok();
    assert_eq!(
        (world.read("b.bin"), world.status()),
        ("inner\none\n".into(), String::new())
    );
}

fn installs(ran: &Output) -> usize {
    ran.stderr.matches("installing dependencies").count()
}

#[test]
fn setup_runs_once_for_each_set_of_manifests() {
    let world = World::new();
    world.commit(&[("deps.lock", "one\n")]);
    let setup = "touch ~/escaped; mkdir deps; cp deps.lock deps/version; cp deps.lock stamp";
    let run = |script, check| {
        world.gate_with(
            task(script, check)
                .with(json!({"scope": {"setup": setup}}))
                .isolated(),
            &["--progress"],
        )
    };
    let sees_one = "grep one deps/version stamp >seen; echo two >deps/version";
    assert_eq!(
        installs(&run(sees_one, "test -s seen && grep one deps/version").ok()),
        1
    );
    assert_eq!(
        world.alp(&["gate", "diff", "t", "--stat"]).stdout,
        " seen  +2 -0\n 1 file(s) changed, +2 -0\n"
    );
    assert_eq!(
        installs(&run("touch work", "grep one deps/version").ok()),
        0
    );
    assert_eq!(
        installs(
            &run(
                "echo two >deps.lock; echo >>tries",
                "grep two deps/version && test $(wc -l <tries) = 2"
            )
            .ok()
        ),
        1
    );
    assert!(!world.exists("deps") && !world.home.join("escaped").exists());
}

#[test]
fn a_change_to_what_an_install_script_reads_installs_anew() {
    let world = with_dependency();
    let script = "mkdir -p node_modules; cat db/*.sql >node_modules/client";
    let manifest = json!({"scripts": {"postinstall": script}}).to_string();
    world.commit(&[("package.json", &manifest), ("db/1.sql", "email\n")]);
    world.sh(script).ok();
    let run = |script| {
        let task = task(script, "test \"$(cat node_modules/client)\" = email");
        world.gate_with(task.once().isolated(), &["--progress"])
    };
    assert_eq!(installs(&run("echo more >>README.md").ok()), 1);
    assert_eq!(installs(&run("touch work").ok()), 0);
    for breaks in ["echo name >db/1.sql", "echo drop >db/2.sql"] {
        assert_eq!(installs(&run(breaks).exits(10)), 1);
    }
}

#[test]
fn a_new_patch_is_not_judged_on_borrowed_dependencies() {
    let world = with_dependency();
    let run = |script| {
        let task = task(script, "test -e node_modules/dep");
        world.gate_with(task.once().isolated(), &["--progress"])
    };
    assert_eq!(installs(&run("touch work").ok()), 0);
    let patched = run("mkdir patches; touch patches/dep.patch").exits(10);
    assert_eq!(installs(&patched), 1);
}

#[test]
fn a_merged_tree_gets_the_install_that_the_work_got() {
    let world = World::new();
    let manifest = json!({"scripts": {"install": "mkdir -p node_modules; touch node_modules/dep"}});
    world.commit(&[
        ("package.json", &manifest.to_string()),
        (".gitignore", "node_modules\n"),
    ]);
    let script = "mkdir node_modules; touch node_modules/dep work";
    world
        .gate(task(script, "test -e node_modules/dep").once().isolated())
        .ok();
    world.commit(&[("meanwhile", "\n")]);
    world.alp(&["gate", "apply", "t", "--commit"]).ok();
    assert!(world.exists("work") && !world.exists("node_modules"));
}

#[test]
fn included_build_output_that_the_worker_built_anew_is_withheld() {
    for overlay in [true, false] {
        let world = World::new();
        world.machine_settings(json!({"sandbox": {"overlay": overlay}}));
        world.commit(&[
            ("source", "n=1\n"),
            (".gitignore", "dist\n"),
            (".worktreeinclude", "dist\n"),
        ]);
        for name in ["index", "other", "old/module", "data.db"] {
            world.write(format!("dist/{name}"), "n=1\n");
        }
        let run = |script, check| world.gate(task(script, check).once().isolated());
        let same = "touch work; cp source dist/index; echo row >>dist/data.db";
        run(same, ". dist/index && . dist/data.db").ok();
        let builds = "echo n=2 >source; cp source dist/index; rm -r dist/old; mkdir dist/old";
        run(builds, ". dist/index").exits(10).says("dist/index");
        run(builds, ". dist/old/module").exits(10);
        let rebuilds = "cp source dist/index; . dist/other && . dist/index && [ $n = 2 ]";
        run(builds, rebuilds).ok();
        assert_eq!(world.read("dist/index"), "n=1\n");
    }
}

#[test]
fn a_failing_setup_is_an_error_on_the_base_and_the_workers_to_mend_after_that() {
    let world = World::new();
    let with_setup = |script| {
        task(script, "true").with(json!({"scope": {"setup": "grep good deps.lock || { echo no such $((6 * 7)); false; }"}})).isolated()
    };
    world.commit(&[("deps.lock", "bad\n")]);
    world
        .gate(with_setup("touch ran"))
        .exits(2)
        .says("SETUP_FAILED")
        .says("no such 42");
    assert_eq!(world.alp(&["gate", "list", "--json"]).json(), json!([]));
    world.commit(&[("deps.lock", "good\n")]);
    world.gate(with_setup("if grep bad deps.lock; then echo good too; else echo bad; fi >new; tail -1 new >deps.lock")).ok();
    assert!(world.text("1/2/prompt.md").contains("no such 42"));
}

#[test]
fn ignored_files_come_only_when_they_are_named() {
    let world = with_dependency();
    for name in [".env", ".env.local", ".env.production"] {
        world.write(name, format!("{name}\n"));
    }
    world.write(".worktreeinclude", "\u{feff}# for workspaces\r\n.env\r\n");
    let scope = json!({"scope": {"include": ".env.local", "forbidden_paths": [".env"]}});
    assert!(
        !world
            .gate(
                task("cat .env* >seen", "cat .env* | cmp - seen")
                    .with(scope)
                    .isolated()
            )
            .ok()
            .stderr
            .contains("ignores")
    );
    world.alp(&["gate", "apply", "t"]).ok();
    assert_eq!(world.read("seen"), ".env\n.env.local\n");
    assert!(!world.evidence("ignored").exists());
}

#[test]
fn a_projects_task_defaults_count_once_they_are_trusted() {
    let world = World::new();
    let defaults = |name: &str| json!({"taskDefaults": {"setup": format!("touch {name}")}});
    world.machine_settings(defaults("machine"));
    world.commit(&[(".alp/settings.json", &defaults("project").to_string())]);
    let finds = |name: &str| task("", &format!("test -e {name}")).once().isolated();
    world.gate(finds("machine")).ok().says("alp trust verify");
    world
        .on_terminal("alp trust verify", "yes\n")
        .ok()
        .prints("touch project");
    world.gate(finds("project")).ok();
    world
        .gate(
            finds("own")
                .with(json!({"scope": {"setup": "touch own"}}))
                .isolated(),
        )
        .ok();
}

#[test]
fn a_shell_shows_the_workspace_as_the_worker_sees_it() {
    let world = with_dependency();
    world
        .gate(
            task("touch work; echo more >>node_modules/dep", "test -e fix")
                .once()
                .isolated(),
        )
        .exits(10);
    world
        .sh("echo 'pwd; cat node_modules/dep; exit 3' | alp gate shell t")
        .exits(3)
        .prints(&format!("{}\nwhole\nmore\n", world.repo.display()));
    world
        .on_terminal(
            "alp gate shell t",
            "test -t 0 && touch fix ~/escaped; exit 0\n",
        )
        .ok();
    assert!(!world.exists("fix") && !world.home.join("escaped").exists());
    world.alp(&["gate", "resume", "t"]).ok();
}

#[test]
fn read_only_directories_do_not_keep_a_workspace() {
    let world = World::new();
    world
        .gate(
            task(
                "mkdir -p mod/deep; touch mod/deep/x; chmod -R a-w mod",
                "true",
            )
            .isolated(),
        )
        .ok();
    // Root too obeys the modes once it has no capabilities.
    world
        .sh("bwrap --dev-bind / / --unshare-user --cap-drop ALL alp gate discard t")
        .ok();
    assert!(!world.worktree().exists());
}
