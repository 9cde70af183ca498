//! What a queue is made from, and how its work leaves the machine.

mod github;
mod ticking;

use crate::queue::*;
use crate::support::*;

#[test]
fn a_faulty_backlog_is_refused_before_any_worker_starts() {
    let place = regex::Regex::new(r"[bc]\.yaml:\d+").unwrap();
    let cycle = [needing(making("b"), &["c"]), needing(making("c"), &["b"])];
    for (tasks, expected) in [
        (&cycle[..], "needs: a cycle, "),
        (&[needing(making("b"), &["aa"])], "no task has the id `aa`"),
        (
            &[making("b").with(json!({"acceptance_criteria": 1}))],
            "acceptance_criteria",
        ),
    ] {
        let world = World::new();
        world.save(&making("a"));
        let refused = queue(&world, tasks, &[]).exits(2).says(expected);
        assert!(place.is_match(&refused.stderr), "{refused}");
        assert!(!world.exists(world.runs()) || world.runs().read_dir().unwrap().count() == 0);
        world.sh("! git rev-parse -q --verify night").ok();
    }
}

#[test]
fn a_checklist_is_read_as_people_write_it() {
    let mut world = World::new();
    world.agent_does("touch $(grep -o 'file-[a-z]*' <<<$PROMPT | head -1)");
    let list = "\u{feff}# Tonight\r\n\r\n- [x] Make file-old\r\n* [ ] Make file-top\r\n  - [ ] Make file-part (id: part)\r\n\r\n```\r\n- [ ] Make file-quoted\r\n```\r\n1. [ ] Make file-last (needs: part)\r\n";
    world.write("../TODO.md", list);
    world
        .alp(&["queue", "run", "../TODO.md"])
        .exits(2)
        .says("CHECK_MISSING");
    world
        .alp(&[
            "queue",
            "check",
            "../TODO.md",
            "--check",
            "test -f README.md",
        ])
        .ok()
        .prints("1. part")
        .prints("after part")
        .prints("PASS on the base");
    world
        .alp(&[
            "queue",
            "run",
            "../TODO.md",
            "--check",
            "test -f README.md",
            "--into",
            "night",
        ])
        .ok();
    assert_eq!(
        landed_files(&world),
        "README.md file-last file-part file-top"
    );
}

#[test]
fn a_checklists_item_that_changes_nothing_does_not_land() {
    let mut world = World::new();
    world.agent_does("echo Done.");
    world.write("../TODO.md", "- [ ] Work\n");
    world
        .alp(&["queue", "run", "../TODO.md", "--check", "true"])
        .exits(10)
        .prints("escalated");
}

#[test]
fn the_hops_of_a_plan_need_each_other() {
    let world = World::new();
    let spec = json!({"hops": [making("a"), named("b", "cp a b", "test -f b")]});
    world.write("../plan.yaml", spec.to_string());
    world
        .alp(&["queue", "run", "../plan.yaml", "--into", "night"])
        .ok();
    assert_eq!(landed_files(&world), "README.md a b");
}

#[test]
fn too_many_tasks_are_refused() {
    let world = World::new();
    world.write("../TODO.md", "- [ ] Work\n".repeat(10_001));
    world
        .alp(&["queue", "run", "../TODO.md", "--check", "true"])
        .exits(2)
        .says("at most 10000");
}

#[test]
fn a_worker_cannot_read_the_other_tasks() {
    let world = World::new();
    let secret = making("a").with(json!({"goal": "#!sh touch a #!end hush-hush"}));
    let look = format!(
        "cat {0}/tasks/* {0}/repo/README.md >b",
        world.root.display()
    );
    queue(&world, &[secret, named("b", &look, "test -f b")], &[]).ok();
    assert_eq!(world.sh("git show night:b").stdout, "example\n");
}

#[test]
fn a_pull_request_has_the_evidence_as_its_body() {
    let world = World::new();
    queue(&world, &[making("a")], &[]).ok();
    world.gate(making("b").isolated()).ok();
    if !world.exists("/usr/bin/gh") {
        world
            .alp(&["queue", "pr"])
            .exits(2)
            .says("`gh` is not on PATH");
    }
    world.write(
        "../bin/gh",
        "#!/bin/sh\necho \"$@\" >~/asked; cat >~/body; echo pull/1\n",
    );
    world
        .sh("chmod +x ../bin/gh; git init -q --bare ../remote; git remote add origin ../remote")
        .ok();
    world
        .sh("alp queue pr; cat ~/asked ~/body; git -C ../remote cat-file -e night:a")
        .ok()
        .prints("pull/1")
        .prints("--head=night --base=main")
        .prints("test -f a");
    world
        .sh("alp gate pr b; cat ~/body; git -C ../remote log --all --name-only")
        .ok()
        .prints("test -f b")
        .prints("\nb\n");
}

#[test]
fn bundles_from_other_machines_are_judged_again() {
    let lander = World::new();
    let export = |task: Value| {
        let runner = World::empty();
        runner.install_agent("claude");
        runner
            .sh(&format!(
                "git clone -q {:?} .; touch ../only-here",
                lander.repo
            ))
            .ok();
        let id = task["id"].as_str().unwrap().to_owned();
        runner.gate(task.isolated()).ok();
        runner
            .alp(&[
                "gate",
                "export",
                &id,
                "--out",
                &format!("{}/{id}.bundle", lander.root.display()),
            ])
            .ok();
    };
    export(making("a"));
    export(named("b", "touch b", "test -f ../only-here"));
    lander
        .sh("git bundle verify ../a.bundle; head -c 300 ../a.bundle >../cut.bundle")
        .ok();
    lander
        .alp(&["queue", "land", "../cut.bundle", "../a.bundle"])
        .exits(2)
        .says("BUNDLE_INVALID");
    let status = lander
        .alp(&[
            "queue",
            "land",
            "../a.bundle",
            "../b.bundle",
            "--into",
            "night",
            "--json",
        ])
        .exits(10)
        .json();
    assert_eq!(states(&status), "a:landed b:escalated");
    assert_eq!(landed_files(&lander), "README.md a");
    lander
        .sh("alp queue land ../a.bundle --into night")
        .exits(2)
        .says("the branch has its work");
}

#[test]
fn a_bundle_carries_the_lfs_content_of_its_commits() {
    let runner = World::new();
    let track = "git lfs install; git lfs track '*.bin'; git add -A; git commit -qm lfs";
    runner.sh(&format!("{track}; git clone -q . ../other")).ok();
    let work = "echo draft >a.bin; git add -A; git commit -qm draft; echo picture >a.bin";
    runner
        .gate(task(work, "grep picture a.bin").isolated())
        .ok();
    runner
        .sh("alp gate export last --out ../a.bundle; cd ../other; git remote remove origin
            alp queue land ../a.bundle --into night; git checkout -q night && grep picture a.bin && git lfs fsck")
        .ok();
}

#[test]
fn inside_a_session_a_queue_has_its_callers_authority_and_no_more() {
    let world = World::new();
    let session = |script: &str| {
        world
            .alp(&["run", "--", &format!("#!sh exec 2>&1; {script}; true")])
            .ok()
    };
    let writes = named(
        "b",
        "cp a b; touch ../outside; true",
        "test -f b && ! touch made",
    );
    for task in [making("a"), needing(writes, &["a"])] {
        world.save(&task);
    }
    let run = "alp queue run ../tasks";
    session(&format!("alp delegate review -- '#!sh {run} 2>&1; true'"))
        .prints("DELEGATION_NOT_ALLOWED");
    session(&format!("{run} --into other; alp queue resume"))
        .prints("GATE_NOT_IN_SESSION")
        .prints("PRINCIPAL_REQUIRED");
    session(&format!(
        "for n in 1 2 3; do alp delegate search -- x; done; {run}"
    ))
    .prints("needs 2 delegations");
    assert_eq!(world.sh("git branch").stdout, "* main\n");
    // An agent could have made this one, and named its signer.
    world
        .sh("echo inner >>.git/info/exclude; git clone -q . inner")
        .ok();
    session("cd inner; alp queue run ../../tasks").prints("WORKSPACE_NOT_GRANTED");
    assert_eq!(
        world.sh("git -C inner branch; rm -rf inner").stdout,
        "* main\n"
    );

    session(&format!(
        "{run} >/dev/null; alp queue status; alp delegation tree"
    ))
    .prints("2 of 2 landed")
    .prints("2/8 used");
    assert_eq!(world.sh("git ls-tree --name-only alp/queue-01; ls . ..  | grep -c 'outside\\|^[ab]$' || true").stdout, "README.md\na\nb\n0\n");
    world.save(&making("a").with(json!({"scope": {"hosts": ["example.com"]}})));
    session(run).prints("cannot set hosts");
}
