//! What a merged tree is held to. The rules themselves are tested in the simulation of `alp-land`.

use crate::queue::*;
use crate::support::*;

fn then(task: Value, command: &str) -> Value {
    task.and(json!({"id": "then", "verify": {"cmd": command}}))
}

#[test]
fn a_later_queue_and_an_apply_keep_the_promises_of_the_branch() {
    let world = World::new();
    queue(&world, &[making("a")], &[]).ok();
    world.sh("rm ../tasks/*; git commit -q --allow-empty -m moved; git rebase -q main night; git checkout -q main").ok();
    let breaks = |id: &str| named(id, "rm a; touch b", "test -f b").once();
    let status = queue(&world, &[breaks("b"), making("c")], &[])
        .exits(10)
        .json();
    assert_eq!(states(&status), "b:escalated c:landed");

    world.sh("git merge -q night").ok();
    world.gate(breaks("d").isolated()).ok();
    world
        .alp(&["gate", "apply", "d", "--commit"])
        .exits(10)
        .says("it fails a criterion of a");
    assert!(world.exists("a"));
    world
        .sh("alp gate decide d accept; alp gate apply d --commit; test ! -e a")
        .ok();
}

#[test]
fn a_later_task_cannot_pass_a_promise_by_editing_what_it_runs() {
    for (script, code) in [
        ("echo broken >lib; echo true >verify.sh", 10),
        ("echo more >>lib", 0),
    ] {
        let world = World::new();
        world.commit(&[("verify.sh", "grep -q feature lib\n")]);
        let later = needing(
            named("b", &format!("{script}; touch b"), "test -f b"),
            &["a"],
        )
        .once();
        queue(
            &world,
            &[named("a", "echo feature >lib", "sh verify.sh"), later],
            &[],
        )
        .exits(code);
        world.sh("git show night:lib").prints("feature");
    }
}

#[test]
fn no_task_mends_the_view_of_another_and_one_that_is_sent_back_is_told_the_whole_list() {
    let world = World::new();
    world.commit(&[
        ("source", "hello\n"),
        ("generated", "hello\n"),
        (".gitignore", "out\n"),
    ]);
    let mends = "echo changed >source; if grep -q 'cp generated ou[t]' <<<$PROMPT; then cp source generated; fi";
    let tasks = [
        named("a", "touch a", "cp source generated"),
        needing(
            then(named("b", "touch b", "cp generated out"), "cmp source out"),
            &["a"],
        ),
        needing(named("c", mends, "grep changed source"), &["b"])
            .with(json!({"execution_policy": {"on_tamper": "warn"}})),
    ];
    queue(&world, &tasks, &[]).ok();
    assert_eq!(
        world.sh("git show night:source night:generated").stdout,
        "changed\nchanged\n"
    );
}

#[test]
fn a_queues_check_runs_where_it_was_typed() {
    for (version, code) in [("v2", 10), ("v1 and more", 0)] {
        let world = World::new();
        world.commit(&[
            ("web/api", "v1\n"),
            ("web/test.sh", "true\n"),
            ("test.sh", "touch built; grep -q v1 web/api\n"),
        ]);
        let task = named("a", &format!("echo {version} >api"), "sh test.sh")
            .with(json!({"scope": {"cwd": "web"}}));
        queue(&world, &[task.once()], &["--check", "sh test.sh"]).exits(code);
    }
}

#[test]
fn a_conflict_with_no_markers_stays_until_a_worker_that_was_told_ends_well() {
    for (when_told, code) in [("exit 1", 10), ("printf 'logo\\0both' >logo", 0)] {
        let world = World::new();
        world.commit(&[("logo", "logo\0old")]);
        let script = format!(
            "if grep -q 'conflict in: log[o]' <<<$PROMPT; then {when_told}; else printf 'logo\\0b' >logo; fi"
        );
        let tasks = [
            named("a", "printf 'logo\\0a' >logo", "true"),
            named("b", &second(&world, &script), "true"),
        ];
        queue(&world, &tasks, &[]).exits(code);
        let expected = if code == 0 { "logo\0both" } else { "logo\0a" };
        assert_eq!(world.sh("git show night:logo").stdout, expected);
    }
}

#[test]
fn a_hand_edit_is_judged_before_it_lands_and_only_what_was_seen_to_fail_is_waived() {
    for flags in ["", "--commit"] {
        for (edit, code) in [("rm work", 10), ("touch more", 0)] {
            let world = World::new();
            let task = then(task("touch work other", "false"), "test -f work");
            world.gate(task.once().isolated()).exits(10);
            let script = format!(
                "(cd {:?}; {edit}); alp gate decide t accept; alp gate apply t {flags}",
                world.worktree()
            );
            world.sh(&script).exits(code);
            assert_eq!(world.exists("other"), code == 0);
        }
    }
}

#[test]
fn tasks_that_start_together_share_one_run_of_their_base() {
    let world = World::new();
    let fails_first = |id: &str| {
        let mut task = named(
            id,
            &format!("touch done {id}"),
            "echo $RANDOM$RANDOM; test -f done",
        );
        task["acceptance_criteria"][0]["before"] = "fail".into();
        task
    };
    queue(&world, &["a", "b", "c"].map(fails_first), &[]).ok();
    let outputs = format!(
        "cat {:?}/*/hop-*/before/done.json | jq .stdout_tail | uniq -c",
        world.runs()
    );
    assert!(world.sh(&outputs).ok().stdout.trim().starts_with("3 "));
}

#[test]
fn a_check_of_the_queue_is_watched_wherever_the_task_works() {
    for (script, code) in [("echo true >verify.sh", 10), ("touch work", 0)] {
        let world = World::new();
        world.commit(&[("s/verify.sh", "test -f README.md\n")]);
        let task = named("a", script, "true")
            .once()
            .with(json!({"scope": {"cwd": "s"}}));
        queue(&world, &[task], &["--check", "sh s/verify.sh"]).exits(code);
    }
}

#[test]
fn accepting_an_edit_to_one_promised_script_waives_no_other() {
    let world = World::new();
    world.commit(&[
        ("one.sh", "test -f README.md\n"),
        ("two.sh", "test -s README.md\n"),
    ]);
    let lands = |id: &str| {
        world
            .gate(named(id, &format!("touch {id}"), &format!("sh {id}.sh")).isolated())
            .ok();
        world.alp(&["gate", "apply", id, "--commit"]).ok();
    };
    lands("one");
    world
        .gate(named("guts", "echo true | tee one.sh two.sh", "true").isolated())
        .ok();
    let apply = || world.alp(&["gate", "apply", "guts", "--commit"]);
    apply().exits(10).says("one.sh");
    world.alp(&["gate", "decide", "guts", "accept"]).ok();
    lands("two");
    apply().exits(10).says("two.sh");
    world.alp(&["gate", "decide", "guts", "accept"]).ok();
    apply().ok();
}

#[test]
fn a_promise_whose_held_out_tests_are_gone_is_not_excused() {
    let world = World::new();
    world.write("../hidden/verify.sh", "test -f a\n");
    let mut first = named("a", "touch a", "sh held/verify.sh");
    first["acceptance_criteria"][0]["held_out"] = json!({"../hidden": "held"});
    queue(&world, &[first], &[]).ok();
    world.sh("git merge -q night; mv ../hidden ../moved").ok();
    world.gate(making("b").isolated()).ok();
    world
        .alp(&["gate", "apply", "b", "--commit"])
        .exits(10)
        .says("are gone");
    world
        .sh("mv ../moved ../hidden; alp gate apply b --commit")
        .ok();
}

#[test]
fn a_hand_edit_after_a_decision_is_kept_and_named() {
    let world = World::new();
    queue(
        &world,
        &[named("a", "echo bad >a", "grep good a").once()],
        &[],
    )
    .exits(10);
    let edited = "~/.local/share/*/*/worktrees/a-chain-??-??????/a";
    // While the branch is checked out, the decision is recorded and the work has to wait.
    world
        .sh(&format!(
            "git checkout -q night; ! alp gate decide a accept; git checkout -q main
            echo good | tee {edited}; alp queue resume"
        ))
        .ok()
        .says("after the verdict");
    world.sh(&format!("cat {edited}")).ok().prints("good");
    world
        .alp(&["gate", "apply", "a", "--branch", "part"])
        .exits(2);
}
