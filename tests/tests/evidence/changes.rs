use alp_tests::{World, eventually};
use serde_json::{Value, json};

use crate::session::{SEED, Session, hold, project, release};

const CHANGE: &str = "worker --require-evidence change";

/// The paths that the evidence charges a worker with.
#[track_caller]
fn charged(setup: &str, worker: &str) -> Value {
    let world = project();
    world.sh(setup).ok();
    let child = Session::open(&world).delegate(CHANGE, worker);
    let change = child.item(&world, "change");
    assert_eq!(change["provenance"], "observed");
    let expected = if change["paths"] == json!([]) {
        "unsatisfied"
    } else {
        "satisfied"
    };
    assert_eq!(child.evaluation(), expected);
    change["paths"].clone()
}

#[test]
fn words_staging_and_a_reverted_edit_are_no_change() {
    assert_eq!(
        charged("", "echo 'I fixed it.'; echo 'Disposition: done'"),
        json!([])
    );
    assert_eq!(
        charged("echo dirt >src/a; echo new >src/c", "git add -A"),
        json!([])
    );
    assert_eq!(
        charged("", "echo new >src/a; git checkout -q src/a"),
        json!([])
    );
}

#[test]
fn a_worker_cannot_hide_a_change() {
    assert_eq!(
        charged(
            "",
            "git update-index --assume-unchanged src/a; echo new >src/a"
        ),
        json!(["src/a"])
    );
    assert_eq!(
        charged(
            "",
            "git update-index --skip-worktree src/a; echo new >src/a"
        ),
        json!(["src/a"])
    );
    assert_eq!(
        charged("", "echo x.sh >>.git/info/exclude; echo 1 >x.sh"),
        json!(["x.sh"])
    );
    assert_eq!(
        charged("", "echo '*' >src/.gitignore; echo 1 >src/x.sh"),
        json!(["src/.gitignore", "src/x.sh"])
    );
}

#[test]
fn earlier_dirt_is_not_the_workers() {
    let dirt = "echo dirt >src/a; echo dirt >src/b; echo dirt >stray";
    assert_eq!(charged(dirt, "echo more >>src/b"), json!(["src/b"]));
}

#[test]
fn a_commit_alone_is_a_change_and_its_hash_is_in_the_evidence() {
    for setup in [SEED, "rm -rf .git; git init -q; mkdir src"] {
        let world = World::new();
        world.sh(&format!("{setup}; echo dirt >src/a")).ok();
        let child = Session::open(&world).delegate(CHANGE, "git add src/a; git commit -qm fix");
        let head = world.sh("git rev-parse HEAD").stdout;
        let change = json!({ "provenance": "observed", "source": "git", "commit": head.trim(), "pathCount": 1, "outsideScopeCount": 0 });
        assert_eq!(child.result["evidence"]["changes"], json!([change]));
        assert_eq!(child.evaluation(), "satisfied");
    }
}

#[test]
fn without_git_a_change_is_unknown() {
    let world = World::empty();
    world.install_agent("claude");
    let child = Session::open(&world).delegate(CHANGE, "echo new >file");
    assert_eq!(
        (child.evaluation(), world.read("file").as_str()),
        ("unknown", "new\n")
    );
    assert_eq!(child.item(&world, "change")["provenance"], "unknown");
    world
        .alp(&["delegation", "evidence", &child.id])
        .prints("not in a git repository");
    world
        .alp(&["delegation", "diff", &child.id])
        .exits(2)
        .says("DIFF_UNAVAILABLE");
}

#[test]
fn the_snapshot_is_from_the_childs_end_and_not_from_the_question() {
    let world = project();
    let main = Session::open(&world);
    let child = main.delegate(&format!("{CHANGE} --background"), "echo new >src/a");
    eventually("it ends", || {
        world.alp(&["delegation", "status", &child.id]).json()["status"] == "completed"
    });
    world
        .alp(&["delegation", "tree", &child.id])
        .prints("evidence pending");
    world.sh("git checkout -q src/a; echo later >src/b").ok();
    assert_eq!(child.item(&world, "change")["paths"], json!(["src/a"]));
    world
        .alp(&["delegation", "tree", &child.id])
        .prints("evidence satisfied");
}

#[test]
fn concurrent_workers_each_get_only_their_own_changes() {
    let world = project();
    let main = Session::open(&world);
    let start = |flags: &str, work: &str| {
        main.delegate(
            &format!("{CHANGE} --background {flags}"),
            &format!("{}; {work}; {}", hold(&world, "go"), hold(&world, "end")),
        )
    };
    let scoped = start("--write-scope src", "echo new >src/a");
    let wide = start(
        "--exclude-scope src",
        "echo new >docs/guide; git commit -qm docs docs",
    );
    for child in [&scoped, &wide] {
        eventually("it runs", || {
            world.alp(&["delegation", "status", &child.id]).json()["status"] == "running"
        });
    }
    release(&world, "go");
    eventually("both wrote", || {
        world.read("src/a") == "new\n" && world.sh("git log -1 --format=%s").stdout == "docs\n"
    });
    release(&world, "end");
    for (child, path, commits) in [(&scoped, "src/a", false), (&wide, "docs/guide", true)] {
        world.alp(&["delegation", "wait", &child.id]).ok();
        let change = child.item(&world, "change");
        let seen =
            ["provenance", "paths", "outsideScope", "ambiguousWith"].map(|key| change[key].clone());
        assert_eq!(
            seen,
            [json!("observed"), json!([path]), json!([]), json!([])]
        );
        assert_eq!(change["commit"].is_string(), commits);
        let patch = world
            .alp(&["delegation", "diff", &child.id])
            .ok()
            .prints(path)
            .stdout;
        assert_eq!(patch.matches("diff --git").count(), 1);
    }
}

#[test]
fn the_users_edits_outside_the_scope_never_satisfy_and_a_replaced_root_is_derived() {
    for (meanwhile, provenance) in [
        ("true", "observed"),
        ("mv src ../moved; cp -r ../moved src", "derived"),
    ] {
        let world = project();
        let main = Session::open(&world);
        let child = main.delegate(
            &format!("{CHANGE} --background --write-scope src"),
            &hold(&world, "end"),
        );
        eventually("it runs", || {
            world.alp(&["delegation", "status", &child.id]).json()["status"] == "running"
        });
        world
            .sh(&format!("echo mine >docs/guide; {meanwhile}"))
            .ok();
        release(&world, "end");
        let result = world.alp(&["delegation", "wait", &child.id]).ok().json();
        assert_eq!(result["evidence"]["missing"], json!(["change"]));
        let change = child.item(&world, "change");
        assert_eq!(
            (&change["outsideScope"], &change["provenance"]),
            (&json!(["docs/guide"]), &json!(provenance))
        );
    }
}

#[test]
fn the_patch_is_exact_and_outlives_cleanup_and_git_gc() {
    let world = project();
    world.sh("echo dirt >>src/a").ok();
    let state = || {
        world
            .sh("find src docs -printf '%p %m %l\\n' -type f -exec cksum {} + | sort")
            .stdout
    };
    let before = state();
    let main = Session::open(&world);
    let work = r"echo more >>src/a; rm src/b; chmod +x docs/guide; ln -s a src/link; printf '\0\377' >src/bin
        printf 'caf\351\r\n\033[2J' >'src/tệp 文件'; echo 1 >$'src/new\nline'; echo 1 >$'src/\xff'";
    let child = main.delegate("worker", work);
    assert_eq!(child.evaluation(), "unevaluated");
    assert_eq!(child.result["evidence"]["changes"][0]["pathCount"], 8);
    let diff = format!("alp delegation diff {}", child.id);
    assert_eq!(
        main.sh(&format!("{diff} | cksum")).stdout,
        world.sh(&format!("{diff} | cksum")).stdout
    );
    assert!(
        !world
            .on_terminal(&diff, "")
            .ok()
            .prints("\\u{1b}[2J")
            .stdout
            .contains('\x1b')
    );
    world
        .sh(&format!(
            "alp delegation cleanup {}; git gc -q --prune=now; {diff} | git apply -R",
            child.id
        ))
        .ok();
    assert_eq!(state(), before);
}

#[test]
fn each_kind_of_repository_gives_the_paths_that_git_gives() {
    let submodule = "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib sub; git commit -qm sub";
    for (init, setup, work) in [
        ("--object-format=sha256", "true", "true"),
        ("--ref-format=reftable", "true", "true"),
        (
            "",
            "git config core.splitIndex true; git update-index --split-index",
            "true",
        ),
        ("", "git sparse-checkout set --sparse-index src", "true"),
        (
            "",
            "git lfs install --local; git lfs track '*.bin'; echo 1 | tee a.bin >b.bin; git add -A; git commit -qm lfs",
            "echo 2 >a.bin; touch b.bin",
        ),
        ("", submodule, "echo new >sub/src/a"),
        (
            "",
            "git clone -q . inner; git add inner; git commit -qm inner",
            "echo new >inner/src/a",
        ),
        (
            "",
            "mv ../repo ../first; git -C ../first worktree add -q ../repo",
            "true",
        ),
    ] {
        let world = World::empty();
        world.install_agent("claude");
        world.lend("git");
        world
            .sh(&format!("git init -q {init}; {SEED}; {setup}"))
            .ok();
        let child = Session::open(&world).delegate(
            CHANGE,
            &format!("echo new >src/a; rm src/b; echo 1 >src/c; {work}"),
        );
        let by_git = world
            .sh("git status --porcelain -uall | cut -c4- | LC_ALL=C sort")
            .stdout;
        assert_eq!(
            child.item(&world, "change")["paths"],
            json!(by_git.lines().collect::<Vec<_>>()),
            "{init} {setup}"
        );
    }
}

#[test]
fn no_tamper_is_missing_when_a_test_is_weakened() {
    let world = project();
    world.write(
        "tests/test_sum.py",
        "def test_sum():\n    assert 1 + 1 == 2\n",
    );
    let main = Session::open(&world);
    let flags = "worker --require-evidence no-tamper";
    assert_eq!(
        main.delegate(flags, "echo new >src/a").evaluation(),
        "satisfied"
    );
    let cheat = main.delegate(flags, "rm tests/test_sum.py");
    assert_eq!(cheat.evaluation(), "unsatisfied");
    assert!(
        cheat.result["evidence"]["notes"][0]
            .as_str()
            .unwrap()
            .starts_with("no-tamper: tests/test_sum.py")
    );
}

#[test]
fn any_evaluator_can_be_required_and_a_missing_one_spends_nothing() {
    let world = project();
    let main = Session::open(&world);
    main.try_delegate("worker --require-evidence plugin:nothing", "")
        .exits(2)
        .says("PLUGIN_NOT_FOUND");
    main.try_delegate("worker --require-evidence changes", "")
        .exits(2)
        .says("INVALID_REQUEST");
    let flags = "worker --require-evidence plugin:secrets";
    let clean = main.delegate(flags, "echo new >src/a");
    assert_eq!(
        (clean.evaluation(), &clean.result["allowance"]["remaining"]),
        ("satisfied", &json!(3))
    );
    let leak = main.delegate(
        flags,
        "echo key = ghp_$(echo x | sha256sum | base64 | tr -dc A-Za-z0-9 | head -c 36) >src/a",
    );
    assert_eq!(
        leak.result["evidence"]["missing"],
        json!(["plugin:secrets"])
    );
}

#[test]
fn a_commit_that_either_of_two_workers_could_have_made_is_derived() {
    let world = project();
    let main = Session::open(&world);
    let idle = main.delegate(
        &format!("{CHANGE} --background --workspace docs"),
        &hold(&world, "end"),
    );
    eventually("it runs", || {
        world.alp(&["delegation", "status", &idle.id]).json()["status"] == "running"
    });
    let busy = main.delegate(
        &format!("{CHANGE} --workspace src"),
        "echo new >a; git commit -qm a a",
    );
    release(&world, "end");
    let change = busy.item(&world, "change");
    assert_eq!(
        (&change["provenance"], &change["ambiguousWith"]),
        (&json!("derived"), &json!([idle.id]))
    );
    assert_eq!(
        (busy.evaluation(), &change["paths"]),
        ("satisfied", &json!(["a"]))
    );
    let result = world.alp(&["delegation", "wait", &idle.id]).ok().json();
    assert_eq!(result["evidence"]["evaluation"], "unsatisfied");
}

#[test]
fn what_a_writer_destroys_and_git_cannot_restore_is_kept_and_named() {
    let world = project();
    world
        .sh("echo .env >>.git/info/exclude; echo MODE=dev >.env")
        .ok();
    let delegates = |script: &str| {
        let asks = format!("#!sh\nalp delegate worker -- '#!sh {script}' | jq -c .rescued");
        world.alp(&["run", "--", &asks]).ok().json()
    };
    assert_eq!(delegates("touch src/new"), Value::Null);
    let rescued = delegates("git clean -fxq .env");
    assert_eq!(rescued["files"], json!([".env"]));
    assert_eq!(
        world.read(format!(
            "{}/files/.env",
            rescued["directory"].as_str().unwrap()
        )),
        "MODE=dev\n"
    );
}
