//! An attempt is spent only on what its worker could mend.

use std::path::PathBuf;

use crate::queue::*;
use crate::support::*;

const OVERLOADED: &str = r#"echo '{"type":"result","is_error":true,"api_error_status":529,"result":"API Error: 529 Overloaded"}'; exit 1"#;

/// A directory outside the repository that workers and checks may write.
fn outside(world: &World) -> PathBuf {
    let directory = world
        .write(world.root.join("outside/keep"), "")
        .with_file_name("");
    world.machine_settings(json!({"toolchain": {"writePaths": [directory]}}));
    directory
}

fn workers_started(world: &World) -> usize {
    let count = format!("find {:?} -name executor-output.md | wc -l", world.home);
    world.sh(&count).stdout.trim().parse().unwrap()
}

#[test]
fn a_shared_check_that_fails_on_the_base_or_a_missing_reviewer_starts_nothing() {
    let world = World::new();
    let tasks = [making("a"), making("b")];
    let check = "echo Connection refused; false";
    queue(&world, &tasks, &["--check", check, "--background"])
        .exits(2)
        .says("    Connection refused")
        .says("taskDefaults.services");
    queue(&world, &tasks, &["--check", check, "--known-failures"])
        .exits(2)
        .says("cannot take it, since no test runner gave a report (a criterion can name");
    let reviewed = making("b").with(json!({"stage2": "auto", "reviewer": {"executor": "codex"}}));
    queue(&world, &[reviewed], &[])
        .exits(2)
        .says("codex is not installed");
    assert_eq!(workers_started(&world), 0);
    queue(&world, &tasks, &["--check", "true"])
        .ok()
        .says("limits: $100.00");
}

#[test]
fn known_failures_are_taken_as_they_are_and_a_new_one_is_not() {
    let world = World::new();
    let suite = r#"for t in old a b; do
  if [ -e broken-$t ]; then echo "<testcase name='$t'><failure/></testcase>"; else echo "<testcase name='$t'/>"; fi
done >report.xml; ! grep -q failure report.xml"#;
    world.commit(&[
        ("suite.sh", suite),
        ("broken-old", ""),
        (".gitignore", "report.xml\n"),
    ]);
    let tasks = [
        ("one", "touch one"),
        ("two", "touch two"),
        ("bad", "rm broken-old; touch broken-a"),
    ];
    let tasks = tasks.map(|(id, script)| {
        let mut task = named(id, script, "sh suite.sh").once();
        task["acceptance_criteria"][0]["junit"] = "report.xml".into();
        task
    });
    let ran = queue(&world, &tasks, &["--known-failures"]).exits(10);
    assert_eq!(states(&ran.json()), "bad:escalated one:landed two:landed");
    ran.prints("did not fail before the work: ::a");
}

#[test]
fn a_base_that_breaks_pauses_the_queue_and_resume_pays_no_worker_again() {
    let world = World::new();
    let down = outside(&world).join("down");
    let tasks = [
        named("a", &format!("touch a {down:?}"), "test -f a"),
        making("b"),
    ];
    let check = format!("test ! -e {down:?}");
    let status = queue(&world, &tasks, &["-j", "1", "--check", &check])
        .exits(10)
        .json();
    assert_eq!(states(&status), "a:pending b:pending");
    assert!(
        status["stopped"]
            .to_string()
            .contains("fails without any new work")
    );
    std::fs::remove_file(down).unwrap();
    let moved = world.root.join("moved");
    world
        .sh(&format!(
            "mv \"$PWD\" {moved:?}; cd {moved:?}; alp queue resume"
        ))
        .ok();
    std::fs::rename(moved, &world.repo).unwrap();
    assert_eq!(
        (&*landed_files(&world), workers_started(&world)),
        ("README.md a b", 2)
    );
}

#[test]
fn tasks_that_fail_as_the_tip_does_pause_the_queue() {
    let world = World::new();
    let down = world.write(world.root.join("flags/down"), "");
    let tasks = ["a", "b", "c", "d"].map(|id| {
        let check = format!("if [ -e {down:?} ]; then echo no licence; exit 1; fi; test -f {id}");
        named(id, &format!("touch {id}"), &check).once()
    });
    queue(&world, &tasks, &["-j", "1"])
        .exits(10)
        .prints("no licence");
    assert_eq!(workers_started(&world), 3);
    std::fs::remove_file(down).unwrap();
    world.alp(&["queue", "resume"]).ok();
    assert_eq!(workers_started(&world), 4);
}

#[test]
fn a_flaky_test_is_named_and_goes_back_only_to_the_worker_that_added_it() {
    for (script, workers) in [("touch work", 1), ("echo 'def test_timing():' >work", 2)] {
        let world = World::new();
        let thrown = outside(&world).join("thrown");
        let check = format!("if mkdir {thrown:?} 2>&-; then echo FAILED test_timing; exit 1; fi");
        let status = queue(&world, &[named("a", script, &check)], &[])
            .ok()
            .json();
        let is_named = status["tasks"][0]["flaky"]
            .to_string()
            .contains("test_timing");
        assert_eq!((workers_started(&world), is_named), (workers, workers == 1));
    }
}

#[test]
fn no_retry_starts_past_the_money_and_a_higher_limit_goes_on() {
    let world = World::new();
    let script = r#"echo >>tries; echo '{"type":"result","result":"ok","total_cost_usd":3}'"#;
    let tasks = [named("a", script, "test $(wc -l <tries) = 2"), making("b")];
    let status = queue(&world, &tasks, &["--max-usd", "1"]).exits(10).json();
    assert_eq!(
        (&*states(&status), workers_started(&world)),
        ("a:pending b:pending", 1)
    );
    world.alp(&["queue", "resume", "--max-usd", "20"]).ok();
}

#[test]
fn a_status_counts_what_is_at_work_and_a_worker_stops_at_its_share() {
    let world = World::new();
    world.machine_settings(json!({"prices": {"m": {"input": 1, "output": 1}}}));
    let hold = world.write(world.root.join("flags/hold"), "");
    let answer = |id: &str| {
        let usage = json!({"input_tokens": 600_000, "output_tokens": 0});
        let message = json!({"id": id, "model": "m", "content": [], "usage": usage});
        format!(
            "echo '{}'",
            json!({"type": "assistant", "message": message})
        )
    };
    let waits = format!("while [ -e {hold:?} ]; do sleep 0.05; done");
    let script = [answer("1"), waits, answer("2"), endless()].join("; ");
    let task = named("a", &script, "false")
        .with(json!({"model": "m"}))
        .once();
    queue(&world, &[task], &["--max-usd", "1", "--background"]).ok();
    eventually("the cost shows", || {
        world.alp(&["queue", "status", "--json"]).json()["cost_usd"] == 0.6
    });
    std::fs::remove_file(hold).unwrap();
    world
        .alp(&["queue", "wait"])
        .exits(10)
        .prints("pending")
        .prints("$1.20 of its $1.00");
}

#[test]
fn a_status_names_the_file_in_conflict_and_follows_a_decision() {
    let world = World::new();
    let keeps = "grep -q '^<<<<' README.md || echo two >README.md";
    let tasks = [
        named("one", "echo one >README.md", "true"),
        named("two", &second(&world, keeps), "true").once(),
    ];
    queue(&world, &tasks, &[])
        .exits(10)
        .prints("README.md:1: a conflict marker");
    world.alp(&["gate", "decide", "two", "accept"]).ok();
    let task = &world.alp(&["queue", "status", "--json"]).json()["tasks"][1];
    assert_eq!(fields(task, "state proof"), json!(["landed", "unproven"]));
}

#[test]
fn a_goal_is_not_begun_without_its_checks_program_and_waits_out_an_outage() {
    let mut world = World::new();
    world.set("TZ", "XYZ-3");
    world.write("notes", "");
    world.agent_does(&format!(
        "if [ ! -e tried ]; then touch tried; {OVERLOADED}; fi; touch a"
    ));
    let run = |check| {
        world.alp(&[
            "do",
            "Work",
            "--no-review",
            "--loop-budget",
            "0",
            "--check",
            check,
        ])
    };
    run("true && no-such-program -q")
        .exits(2)
        .says("`no-such-program` is not installed");
    assert_eq!(workers_started(&world), 0);
    world.write(".alp/settings.json", "{}");
    run("test -f a")
        .ok()
        .says("lacks your changes to notes")
        .says(" XYZ");
}

#[test]
fn a_queue_names_the_uncommitted_changes_but_not_its_backlog() {
    let world = World::new();
    world.write("TODO.md", "- [ ] Make a\n");
    world.write("tasks/b.yaml", "{id: b, goal: Make b}");
    let check = || {
        world
            .sh("alp queue check TODO.md tasks --check true --command true")
            .ok()
    };
    let clean = check();
    assert!(!clean.stderr.contains("lacks your changes"), "{clean}");
    world.write("README.md", "Changed\n");
    check().says("lacks your changes to README.md\n");
}

#[test]
fn a_worker_is_stopped_for_its_silence_and_not_for_its_length() {
    let world = World::new();
    let run = |script: &str| {
        let flags = [
            "--silence-timeout",
            "4s",
            "--loop-budget",
            "0",
            "--check",
            "test -f a",
        ];
        world.alp(&[&["do", "Work", "--command", script], &flags[..]].concat())
    };
    run(&endless())
        .exits(10)
        .prints("printed nothing for too long");
    run("for _ in $(seq 25); do echo busy; sleep 0.2; done; touch a").ok();
}

#[test]
fn with_no_executor_named_the_settings_choose_and_then_what_is_installed() {
    let world = World::new();
    let chosen = |world: &World| {
        world.alp(&["do", "Work", "--no-review", "--check", "true"]);
        world.json("1/1/repro.json")["executor"].clone()
    };
    world.install_agent("codex");
    assert_eq!(chosen(&world), "claude");
    std::fs::remove_file(world.bin.join("claude")).unwrap();
    assert_eq!(chosen(&world), "codex");
    world.install_agent("claude");
    world.machine_settings(json!({"taskDefaults": {"executor": "codex"}}));
    assert_eq!(chosen(&world), "codex");
}

#[test]
fn a_reviewer_that_is_logged_out_or_has_no_money_leaves_the_work_for_resume() {
    let mut world = World::new();
    let out = world.write(world.root.join("flags/out"), "");
    let locked = r#"echo '{"type":"result","is_error":true,"api_error_status":401,"result":"Invalid API key"}'; exit 1"#;
    world.agent_does(&format!(
        r#"if [ -z "$ALP_REVIEW" ]; then touch a; echo '{{"type":"result","result":"ok","total_cost_usd":2}}'
elif [ -e {out:?} ]; then {locked}
else echo '{{"requirements": [{{"text": "a exists"}}], "faults": []}}' >"$ALP_REVIEW"; fi"#
    ));
    let task = making("a").with(json!({"stage2": "auto"}));
    let status = queue(&world, &[task], &["--max-usd", "1"]).exits(10).json();
    assert_eq!(states(&status), "a:pending");
    world
        .alp(&["queue", "resume", "--max-usd", "9"])
        .exits(10)
        .prints("claude is not logged in");
    std::fs::remove_file(out).unwrap();
    world.alp(&["queue", "resume"]).ok();
    assert!(!world.evidence("1").join("attempt-02").exists());
}

#[test]
fn a_backlog_of_one_item_is_refused_a_missing_program_but_not_a_failing_check() {
    let world = World::new();
    world.commit(&[("TODO.md", "- [ ] Make a\n")]);
    let run = |check| {
        world.alp(&[
            "queue",
            "run",
            "TODO.md",
            "--command",
            "touch a",
            "--check",
            check,
        ])
    };
    run("pytets").exits(2).says("`pytets` is not installed");
    run("test -f a").ok();
}

#[test]
fn a_failure_on_the_base_is_shown_without_colour_codes_and_with_its_likely_cure() {
    let world = World::new();
    world.commit(&[("TODO.md", "- [ ] Make a\n- [ ] Make b\n")]);
    for (printed, code, cure) in [
        ("Couldn't connect to server", 1, "taskDefaults.services"),
        ("No module named _version", 1, "taskDefaults.include"),
        ("nyc: not found", 127, "install it in your checkout"),
        ("2 tests failed", 1, "--known-failures"),
    ] {
        let check = format!(r#"printf '\33[1;31m%s\33[m!' "{printed}"; exit {code}"#);
        world
            .alp(&[
                "queue",
                "run",
                "TODO.md",
                "--command",
                "true",
                "--check",
                &check,
            ])
            .exits(2)
            .says(&format!("    {printed}!"))
            .says(cure);
    }
}
