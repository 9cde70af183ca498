//! What each role can write, as the kernel enforces it.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::json;

use crate::puppet::{Session, refused, run, task, text, world};

#[test]
fn a_worker_writes_its_scope_and_no_more_on_every_runtime() {
    for runtime in ["claude", "codex", "gemini", "opencode"] {
        let mut world = world();
        if runtime != "claude" {
            world.install_agent(runtime);
        }
        let pinned = json!({"worker": {"runtime": runtime, "model": "any"}});
        world.machine_settings(json!({"modes": {"*": pinned}}));
        world.agent_does(
            r#"[ "$PROMPT" = open ] && exec alp delegate worker --write-scope src --exclude-scope src/parser -- work
            echo $AGENT >src/lexer/a; mkdir src/new; touch src/new/a src/parser/b docs/b ~/b
            rm src/parser/a; mv src/parser src/moved; ln -s ../docs src/link; touch src/link/c; rm src/link"#,
        );
        world.alp(&["run", "--", "open"]).ok();
        assert_eq!(world.read("src/lexer/a").trim(), runtime);
        // Across mounts, `mv` copies and then fails to remove.
        world.sh("rm -rf src/moved").ok();
        assert_eq!(
            world.sh("git status --porcelain").stdout,
            " M src/lexer/a\n?? src/new/\n"
        );
        assert!(!world.home.join("b").exists());
    }
}

#[test]
fn what_appears_after_launch_is_held_to_the_same_scope() {
    let world = world();
    let main = Session::open(&world);
    let worker = main.start(
        &world,
        "worker --write-scope src --exclude-scope src/parser",
    );
    for file in ["src/late/a", "src/parser/late/a", "late/a"] {
        world.write(file, "old");
    }
    worker.sh("printf new >src/late/a").ok();
    for file in ["src/parser/late/a", "late/a"] {
        worker
            .sh(&format!("printf new >{file}"))
            .says("Read-only file system");
        assert_eq!(world.read(file), "old");
    }
    assert_eq!(world.read("src/late/a"), "new");
}

#[test]
fn readers_write_nothing_and_some_roles_see_no_workspace() {
    let world = world();
    let main = Session::open(&world);
    main.sh("touch docs/b").says("Read-only file system");
    assert_eq!(
        main.delegate("review", "cat docs/a; touch docs/b")
            .exits(1)
            .json()["output"],
        "old"
    );
    assert_eq!(
        main.delegate(
            "titling",
            &format!("ls -A {}; echo end", world.repo.display())
        )
        .ok()
        .json()["output"],
        "end"
    );
    assert_eq!(world.sh("git status --porcelain").stdout, "");
}

#[test]
fn only_an_unscoped_worker_commits_also_in_a_linked_worktree() {
    for linked in [false, true] {
        let mut world = world();
        if linked {
            world.sh("git worktree add -q -b side ../linked").ok();
            world.repo = world.root.join("linked");
        }
        let main = Session::open(&world);
        let commit = |message: &str| format!("git commit -q --allow-empty -am {message}");
        main.sh(&commit("main")).says("Read-only file system");
        main.delegate(
            "worker --write-scope docs",
            &format!("echo new >docs/a; {}", commit("scoped")),
        )
        .exits(1);
        let result = main
            .delegate("worker --require-evidence change", &commit("unscoped"))
            .ok()
            .json();
        assert_eq!(
            world
                .sh("git log --format=%s; git status --porcelain")
                .stdout,
            "unscoped\nfiles\nstart\n"
        );
        assert_eq!(
            text(&result["evidence"]["changes"][0]["commit"]),
            world.sh("git rev-parse HEAD").stdout.trim()
        );
    }
}

#[test]
fn no_scope_opens_git_hooks_or_alps_settings() {
    let world = world();
    world.write(".alp/settings.json", "{}");
    world.write(".git/hooks/keep", "");
    for flags in [
        "",
        "--write-scope .git/hooks --write-scope .alp",
        "--write-scope .alp/settings.json --write-scope .git/hooks/keep",
        "--workspace .alp",
        "--workspace .git/hooks",
    ] {
        let repo = world.repo.display();
        let script =
            format!("echo x >{repo}/.git/hooks/keep; echo x >{repo}/.alp/settings.json; true");
        run(
            &world,
            &format!("alp delegate worker {flags} -- {} || true", task(&script)),
        )
        .ok();
        assert_eq!(
            (
                world.read(".git/hooks/keep"),
                world.read(".alp/settings.json")
            ),
            ("".into(), "{}".into()),
            "{flags}"
        );
    }
}

#[test]
fn a_new_way_to_run_code_fails_the_worker_and_is_named() {
    let world = world();
    let result = Session::open(&world)
        .delegate("worker", "mkdir .alp; echo {} >.alp/settings.json")
        .exits(1)
        .json();
    assert_eq!(result["error"]["code"], "SANDBOX_VIOLATION");
    assert!(text(&result["error"]["message"]).contains(".alp"));
}

#[test]
fn overlap_holds_within_and_across_sessions_until_the_holder_ends() {
    let world = world();
    let main = Session::open(&world);
    let other = Session::open(&world);
    let holder = main.start(&world, "worker --write-scope src/parser");
    for caller in [&main, &other] {
        refused(
            caller.delegate("worker --write-scope src", "true"),
            "WRITE_SCOPE_OVERLAP",
        )
        .says(&format!(
            "{0} already owns src/parser\nhint: wait for {0}, or add --exclude-scope src/parser",
            holder.id
        ));
        refused(
            caller.delegate("worker --workspace src/parser --write-scope a", "true"),
            "WRITE_SCOPE_OVERLAP",
        );
        caller
            .delegate(
                "worker --write-scope src --exclude-scope src/parser",
                "touch src/b",
            )
            .ok();
    }
    holder.exit(&world, 0);
    other.delegate("worker", "touch src/parser/b").ok();
}

#[test]
fn unusual_paths_survive_as_scopes() {
    let world = world();
    for name in [&b"a b\nc"[..], "tệp 文件".as_bytes(), b"caf\xe9", b"-dash"] {
        world.write(
            std::path::Path::new("odd")
                .join(OsStr::from_bytes(name))
                .join("kept/a"),
            "",
        );
    }
    let main = Session::open(&world);
    let script =
        task(r#"for d in odd/*; do touch "$d/new" "$d/kept/new"; done; touch odd/new; true"#);
    let flags = r#"cd odd; flags=(); for d in *; do flags+=("--write-scope=odd/$d" "--exclude-scope=odd/$d/kept"); done; cd .."#;
    let result = main
        .sh(&format!(
            r#"{flags}; alp delegate worker "${{flags[@]}}" -- {script}"#
        ))
        .ok()
        .json();
    let odd = world.repo.join("odd").display().to_string();
    assert_eq!(
        result["writeScope"],
        json!([
            format!("{odd}/-dash"),
            format!("{odd}/a b\nc"),
            format!("\"{odd}/caf\\351\""),
            format!("{odd}/tệp 文件")
        ])
    );
    assert_eq!(world.sh("find odd -name new -printf %d").stdout, "2222");
}

#[test]
fn a_git_file_that_leads_to_another_project_opens_nothing_there() {
    let world = alp_tests::World::new();
    world.sh("git clone -q . ../other; printf 'genuine\\nplanted\\n' >>.git/info/exclude; git -C ../other worktree add -q $PWD/genuine
        mkdir planted; echo \"gitdir: $PWD/../other/.git\" >planted/.git").ok();
    for (workspace, is_open) in [("genuine", true), ("planted", false)] {
        let script = format!(
            "#!sh alp delegate worker --workspace {workspace} -- '#!sh git branch from-{workspace}; touch ran'"
        );
        world.alp(&["run", "--", &script]).ok();
        assert!(world.exists(format!("{workspace}/ran")));
        assert_eq!(
            world.exists(format!("../other/.git/refs/heads/from-{workspace}")),
            is_open
        );
    }
    world.sh("git init -q --separate-git-dir ../apart").ok();
    world
        .alp(&[
            "run",
            "--",
            "#!sh alp delegate worker -- '#!sh git branch apart'",
        ])
        .ok();
    assert!(world.exists("../apart/refs/heads/apart"));
}
