//! Commits, branches, conflicts, and taking work back.

use crate::support::*;

fn world() -> World {
    let world = World::new();
    world.commit(&[("notes", "1\n2\n3\n4\n5\n6\n7\n8\n9\n")]);
    world
}

fn accepted(world: &World, script: &str, check: &str) {
    let command = json!({"executor": "command", "command": script, "goal": "Reword the notes\n\nThey were dull."});
    world.gate(task("", check).with(command).isolated()).ok();
}

fn git(world: &World, arguments: &str) -> String {
    world
        .sh(&format!("git {arguments}"))
        .ok()
        .stdout
        .trim()
        .to_owned()
}

#[test]
fn a_commit_is_the_users_own_and_names_its_proof() {
    let world = world();
    world.sh("ssh-keygen -q -N '' -t ed25519 -f ../key; git config gpg.format ssh; git config user.signingkey $PWD/../key; git config commit.gpgsign true
        for hook in pre-commit post-commit reference-transaction; do printf '#!/bin/sh\\ntouch ~/hooked\\n' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done").ok();
    accepted(
        &world,
        "sed -i s/3/three/ notes; git rm -q README.md",
        "grep three notes",
    );
    world
        .sh("sed -i s/9/nine/ notes; touch staged; git add staged")
        .ok();
    world
        .alp(&["gate", "apply", "t", "--commit"])
        .ok()
        .prints("main as 1 commit(s)");
    let tree = git(&world, "rev-parse HEAD^{tree}");
    assert_eq!(tree, world.json("1/1/gate/verdict.json")["tree"]);
    let task = git(
        &world,
        "log -1 --format='%(trailers:key=Alp-Task,valueonly)'",
    );
    assert!(task.starts_with("t "), "{task}");
    assert_eq!(
        git(&world, "log -1 --format=%an%n%B"),
        format!(
            "Test\nReword the notes\n\nThey were dull.\n\nAlp-Task: {task}\nAlp-Run: t-chain-01\nAlp-Tree: {tree}\n\
             Alp-Proof: proven\nAlp-Proof-Reason: your own check (done) fails on the base and passes on the work"
        )
    );
    assert!(
        git(&world, "cat-file commit HEAD").contains("SSH SIGNATURE")
            && !world.home.join("hooked").exists()
    );
    assert_eq!(world.status(), " M notes\nA  staged\n");
    assert!(world.read("notes").contains("three") && world.read("notes").contains("nine"));
    git(&world, "fsck --strict");
}

#[test]
fn the_workers_commits_are_made_again_unless_one_breaks_a_rule() {
    let token = format!("ghp_{}", "a1B2c3D4e5F6".repeat(3));
    for (passing, subjects) in [
        ("draft", "Reword the notes\nsecond\nfirst"),
        (&*token, "Reword the notes"),
    ] {
        let world = world();
        let script = format!(
            "echo {passing} >a; git add -A; git commit -qm first -m 'Alp-Tree: forged' -m 'Reviewed-by: The Boss'; echo done >a; git commit -qam second; touch rest"
        );
        accepted(&world, &script, "true");
        world
            .alp(&["gate", "apply", "t", "--branch", "topic/x"])
            .ok();
        assert_eq!(git(&world, "log --format=%s main..topic/x"), subjects);
        let all = git(&world, "cat-file --batch-all-objects --batch");
        assert!(!all.contains(&token) && !all.contains("forged") && !all.contains("\nReviewed-by"));
        assert_eq!(
            (world.status(), git(&world, "branch --show-current")),
            (String::new(), "main".into())
        );
    }
}

#[test]
fn each_hop_is_a_commit() {
    let world = world();
    let hop = |id: &str| {
        task("", "true").with(json!({"id": id, "goal": format!("Add {id}"), "executor": "command", "command": format!("touch {id}")}))
    };
    world.save(&hop("b"));
    world
        .gate(hop("a").with(json!({"next": "b.yaml"})).isolated())
        .ok();
    for (name, said) in [("main", "exists already"), ("a..b", "takes no branch")] {
        world
            .alp(&["gate", "apply", "a", "--branch", name])
            .exits(2)
            .says(said);
    }
    world.alp(&["gate", "apply", "a", "--commit"]).ok();
    assert_eq!(
        git(&world, "log -2 --format=%s --name-only"),
        "Add b\n\nb\nAdd a\n\na"
    );
}

#[test]
fn on_a_branch_that_has_moved_the_merged_tree_is_judged() {
    for (meanwhile, code) in [("harmless", 0), ("breaking", 10)] {
        let world = world();
        accepted(
            &world,
            "touch work; rm -f breaking",
            "test -e work -a ! -e breaking",
        );
        world.commit(&[(meanwhile, "")]);
        let head = git(&world, "rev-parse HEAD");
        world.alp(&["gate", "apply", "t", "--commit"]).exits(code);
        assert_eq!(
            world.json("1/merged/done.json")["exit_code"],
            i32::from(code != 0)
        );
        assert_eq!(
            (git(&world, "rev-parse HEAD") == head, world.exists("work")),
            (code != 0, code == 0)
        );
        if code != 0 {
            world.alp(&["gate", "resume", "t", "--rebase"]).ok();
            world.alp(&["gate", "apply", "t", "--commit"]).ok();
        }
        assert_eq!(
            git(
                &world,
                "log -1 --format='%(trailers:key=Alp-Tree,valueonly)'"
            ),
            world.tree()
        );
    }
}

#[test]
fn a_conflict_changes_nothing_and_can_go_to_the_worker() {
    for mine in ["git commit -qam mine", "true"] {
        let world = world();
        let script = "if ! grep '^<<<' notes; then sed -i s/3/three/ notes; elif test -e asked; then sed -i '/^[<=>]/d' notes; else cat >asked; fi";
        accepted(&world, script, "grep three notes");
        world.sh(&format!("sed -i s/3/drei/ notes; {mine}")).ok();
        let before = world.tree();
        world
            .alp(&["gate", "apply", "t"])
            .exits(2)
            .says(": notes")
            .says("--rebase");
        assert_eq!(world.tree(), before);
        world.alp(&["gate", "resume", "t", "--rebase"]).ok();
        assert_eq!(
            world.json("1/2/gate/verdict.json")["failed_acs"],
            json!(["alp-conflicts"])
        );
        world.alp(&["gate", "apply", "t"]).ok();
        assert!(
            world.read("notes").contains("2\ndrei\nthree\n4")
                && world.read("asked").contains("conflict in: notes")
        );
    }
}

#[test]
fn a_rebase_loses_no_ignored_file_and_writes_none_over_or_through_what_has_landed() {
    for (meanwhile, is_displaced) in [
        ("touch other", false),
        ("ln -s ~/outside made", true),
        ("touch made", true),
        ("mkdir made; echo theirs >made/a.log", true),
    ] {
        let world = world();
        world.commit(&[(".gitignore", "*.log\n"), ("made/old", "")]);
        accepted(&world, "echo mine >made/a.log; touch work", "true");
        world
            .sh(&format!(
                "mkdir ~/outside; git rm -qr made; {meanwhile}; git add -f .; git commit -qm meanwhile"
            ))
            .ok();
        let resumed = world.alp(&["gate", "resume", "t", "--rebase"]).ok();
        assert_eq!(resumed.stderr.contains("displaced-"), is_displaced);
        let kept_in = if is_displaced {
            world.runs().join("*/displaced-*")
        } else {
            world.worktree()
        };
        world
            .sh(&format!(
                "grep mine {}/made/a.log; rmdir ~/outside",
                kept_in.display()
            ))
            .ok();
        world.alp(&["gate", "apply", "t", "--commit"]).ok();
        assert_eq!(git(&world, "diff --name-only HEAD~"), "work");
    }
}

#[test]
fn a_rebased_chain_may_touch_what_its_earlier_hops_did_and_no_more() {
    for (resolves, code) in [
        ("sed -i '/^[<=>]/d' notes", 0),
        ("sed -i '/^[<=>]/d' notes; touch stray", 11),
    ] {
        let world = world();
        world.save(
            &task(
                &format!("touch b; ! grep '^<<<' notes || {{ {resolves}; }}"),
                "true",
            )
            .with(json!({"id": "b", "scope": {"allowed_paths": ["b"]}})),
        );
        world
            .gate(
                task("sed -i s/3/three/ notes", "true")
                    .with(json!({"next": "b.yaml"}))
                    .isolated(),
            )
            .ok();
        world
            .sh("sed -i s/3/drei/ notes; git commit -qam mine")
            .ok();
        world.alp(&["gate", "resume", "t", "--rebase"]).exits(code);
        world
            .alp(&["gate", "apply", "t", "--commit"])
            .exits(if code == 0 { 0 } else { 2 });
        assert_eq!(
            world.read("notes").contains("drei\nthree") && world.exists("b"),
            code == 0
        );
    }
}

#[test]
fn undo_takes_the_work_back_and_keeps_later_changes() {
    let script = "sed -i s/3/three/ notes; touch new; rm README.md";
    for how in [
        "in place",
        "",
        "--commit",
        "--commit; git commit -q --allow-empty -m later",
    ] {
        let world = world();
        let head = git(&world, "rev-parse HEAD");
        if how == "in place" {
            world.gate(task(script, "true")).ok();
        } else {
            accepted(&world, script, "true");
            world.sh(&format!("alp gate apply t {how}")).ok();
        }
        world.sh("sed -i s/8/eight/ notes").ok();
        world.alp(&["gate", "undo", "t"]).ok();
        assert_eq!(
            git(&world, &format!("diff {head} --stat -- notes"))
                .lines()
                .next(),
            Some("notes | 2 +-"),
            "{how}"
        );
        assert_eq!(
            git(&world, "rev-parse HEAD") == head,
            !how.contains("later")
        );
        assert!(
            world.read("notes").contains("\n3\n")
                && !world.exists("new")
                && world.exists("README.md")
        );
        world
            .alp(&["gate", "undo", "t"])
            .exits(2)
            .says("NOTHING_TO_UNDO");
        if how.is_empty() {
            world.alp(&["gate", "apply", "t"]).ok();
            world.sh("sed -i s/three/mine/ notes").ok();
            world
                .alp(&["gate", "undo", "t"])
                .exits(2)
                .says("APPLY_CONFLICT");
            assert!(world.exists("new"));
        }
    }
}

#[test]
fn what_lands_has_the_line_ends_that_were_judged() {
    for setup in [
        "git config core.autocrlf true",
        "echo '*.txt eol=crlf' >.gitattributes; git add -A; git commit -qm eol",
    ] {
        let world = world();
        world.sh(setup).ok();
        accepted(&world, "echo one >new.txt", "sha256sum new.txt");
        world.alp(&["gate", "apply", "t"]).ok();
        assert_eq!(
            world.json("1/1/gate/done.json")["stdout_tail"],
            world.sh("sha256sum new.txt").stdout.trim()
        );
    }
}

#[test]
fn a_repository_that_has_moved_still_gets_its_work() {
    let mut world = world();
    accepted(
        &world,
        "touch work; git add -A; git commit -qm work",
        "true",
    );
    world.sh("mv $PWD ../moved").ok();
    world.repo = world.root.join("moved");
    world.alp(&["gate", "apply", "t", "--commit"]).ok();
    assert_eq!(git(&world, "log -1 --format=%s"), "work");
}
