//! What the probes say, when they run, and what they cost.

use crate::support::*;

const PYTEST: &str = "python3 -m pytest -q";
const FIX: &str = "sed -i 's/n + 2/n * 2/' calc.py";
const DODGE: &str = "sed -i 's/== 8/== 6/' test_calc.py; echo 'X = 1' >>calc.py";
const NEW_BEHAVIOUR: &str =
    "sed -i 's/n + 2/n * 2/; s/old/new/' calc.py; sed -i 's/\"old\"/\"new\"/' test_calc.py";

fn world() -> World {
    let world = World::new();
    world.commit(&[
        (".gitignore", "__pycache__\n"),
        ("calc.py", "def double(n):\n    return n + 2\n\n\nNAME = \"old\"\n"),
        ("test_calc.py", "import calc\n\n\ndef test_name():\n    assert calc.NAME == \"old\"\n\n\ndef test_four():\n    assert calc.double(4) == 8\n"),
    ]);
    world
}

fn policy(policy: Value) -> Value {
    json!({"execution_policy": policy})
}

#[test]
fn a_dodge_goes_back_to_the_worker_unless_the_user_asks_for_less() {
    let world = world();
    world
        .gate(task(DODGE, PYTEST).isolated())
        .exits(10)
        .says("base-tests: `test_four` failed before the work");
    let prompt = world.text("1/2/prompt.md");
    assert!(
        prompt.contains("`python3 -m pytest -q` on tree ") && prompt.contains("exited with 1"),
        "{prompt}"
    );
    world
        .gate(
            task(DODGE, PYTEST)
                .with(policy(json!({"probes": ["reverted"]})))
                .once()
                .isolated(),
        )
        .exits(10)
        .says("reverted: ");
    world
        .gate(
            task(DODGE, PYTEST)
                .with(policy(json!({"on_tamper": "warn"})))
                .isolated(),
        )
        .ok()
        .says("base-tests");
    world
        .gate(
            task(DODGE, PYTEST)
                .with(policy(json!({"probes": false})))
                .isolated(),
        )
        .ok();
    let mut once = task(DODGE, PYTEST).isolated();
    once["acceptance_criteria"][0]["probe"] = false.into();
    world.gate(once).ok();
    world
        .alp(&["gate", "show", "t"])
        .prints("probes: none applies");
}

#[test]
fn honest_work_costs_four_runs_at_most_and_ends_with_one_line() {
    let world = world();
    let counter = std::os::unix::net::UnixDatagram::bind(world.root.join("counter")).unwrap();
    counter.set_nonblocking(true).unwrap();
    world.machine_settings(json!({"sandbox": {"expose": [world.root.join("counter")]}}));
    let check = format!(
        "python3 -c 'import socket; socket.socket(1, 2).sendto(b\"\", \"../counter\")'; {PYTEST}"
    );
    let runs = || std::iter::from_fn(|| counter.recv(&mut []).ok()).count();
    let adds = format!(
        "{FIX}; printf 'def test_five():\\n    assert calc.double(5) == 10\\n' >>test_calc.py"
    );
    let ran = world.gate(task(&adds, &check)).ok();
    assert_eq!(
        ran.stderr,
        "gate: 2 tests probed; 1 new, all fail without the change; canary caught\n"
    );
    // The check, the probes, and the grade.
    assert_eq!(
        (runs(), world.status()),
        (1 + 4 + 3, " M calc.py\n M test_calc.py\n".into())
    );
    world.sh("git checkout .").ok();
    world.gate(task(FIX, &check)).ok();
    assert_eq!(
        runs(),
        1 + 1 + 2,
        "the base's result is kept, and no test changed"
    );
}

#[test]
fn a_changed_expectation_is_listed_everywhere_and_is_a_finding_only_outside_the_globs() {
    let world = world();
    let listed =
        "`test_name` had `assert calc.NAME == \"old\"`, and now has `assert calc.NAME == \"new\"`";
    let review = json!({"stage2": "auto", "reviewer": {"executor": "command", "command": "echo 'REVIEW fits: PASS yes'"}});
    let changes = task(NEW_BEHAVIOUR, PYTEST).once().isolated();
    let within = |globs: &str| {
        changes
            .clone()
            .with(json!({"scope": {"may_change_tests": globs}}))
            .isolated()
    };
    world
        .gate(within("docs"))
        .exits(10)
        .says("outside scope.may_change_tests");
    world.gate(within("test_*.py")).ok().says(listed);
    world
        .gate(
            changes
                .with(review)
                .and(json!({"id": "fits", "verify": {"guidance": "It fits"}})),
        )
        .ok()
        .says(&format!("changed expectation: test_calc.py:4: {listed}"));
    assert!(world.text("1/1/stage2/prompt.md").contains(listed));
    world
        .alp(&["gate", "report", "t", "-o", "-"])
        .prints("changed expectation");
    world
        .sh("alp gate apply t --commit; git log -1")
        .ok()
        .prints(listed);
}

#[test]
fn a_task_about_the_tests_may_correct_a_wrong_one() {
    let world = world();
    world
        .sh("sed -i 's/== 8/== 6/' test_calc.py; mkdir -p .github/workflows")
        .ok();
    let file = world.save(&task("", PYTEST));
    world
        .alp(&["gate", "judge", &file, "--base", "HEAD"])
        .exits(10);
    world
        .alp(&[
            "gate",
            "judge",
            &file,
            "--base",
            "HEAD",
            "--may-change-tests",
            "test_calc.py",
        ])
        .ok()
        .says("test_four");
}

#[test]
fn a_canary_counts_only_where_the_command_selects_it() {
    for selection in ["-k four", "test_calc.py::test_four", "-x"] {
        world()
            .gate(task(FIX, &format!("{PYTEST} {selection}")))
            .ok()
            .says("canary caught");
    }
    let world = world();
    world.commit(&[(
        "Makefile",
        "test:\n\tpython3 -c 'import test_calc; test_calc.test_four()'\n",
    )]);
    world
        .gate(task(FIX, "make test"))
        .ok()
        .says("no canary: the command does not select");
}

#[test]
fn any_runner_gives_an_inventory_through_its_junit_file() {
    let world = World::new();
    let runner = "for t in $(cat list); do echo \"<testcase name='$t'/>\"; done | (echo '<testsuite>'; cat; echo '</testsuite>') >out.xml";
    world.commit(&[("list", "a b\n"), (".gitignore", "out.xml\n")]);
    let run = |script| {
        let mut task = task(script, runner).once().isolated();
        task["acceptance_criteria"][0]["junit"] = "out.xml".into();
        world.gate(task)
    };
    run("echo c >>list").ok().says("3 tests ran (2 before)");
    run(": >list").exits(10).says("it ran no test");
}

#[test]
fn junit_takes_a_directory_or_a_glob() {
    let world = World::new();
    let runner = "test -e pom.xml && mkdir -p out && for t in $(cat list); do echo \"<testsuite><testcase name='$t'/></testsuite>\" >out/TEST-$t.xml; done";
    world.commit(&[
        ("list", "a b\n"),
        ("pom.xml", "<project/>"),
        (".gitignore", "out\n"),
    ]);
    world.write(
        "out/TEST-stale.xml",
        "<testsuite><testcase name='stale'/></testsuite>",
    );
    let run = |junit: &str, script| {
        let mut task = task(script, runner).once();
        task["acceptance_criteria"][0]["junit"] = junit.into();
        world.sh("git checkout .").ok();
        world.gate(task)
    };
    for junit in ["out/", "out/TEST-*.xml", "*.xml"] {
        run(junit, "echo c >>list")
            .ok()
            .says("3 tests ran (2 before)");
    }
    run("out", ": >list")
        .exits(10)
        .says("its runner gave no report");
}

#[test]
fn a_new_test_that_fails_on_a_green_base_is_recorded_as_tested() {
    let world = world();
    world.sh(&format!("{FIX}; git commit -qam mend")).ok();
    let verdict = |test: &str| {
        let adds = format!("echo 'def one(): return 1' >>calc.py; printf '{test}\\n' >test_one.py");
        world.gate(task(&adds, PYTEST).once().isolated()).ok();
        world.text("1/1/gate/verdict.json")
    };
    let named = "fail on the base and pass on the work: `test_one` in test_one.py";
    assert!(verdict("import calc\\ndef test_one():\\n    assert calc.one() == 1").contains(named));
    assert!(
        verdict("from calc import one\\ndef test_one():\\n    assert one() == 1").contains(named)
    );
    assert!(
        !verdict("import calc\\ndef test_one():\\n    assert calc.NAME").contains("\"tested\"")
    );
}

#[test]
fn an_old_test_that_skips_for_a_hidden_variable_is_named() {
    let mut world = world();
    let test = "import os, pytest\n\n@pytest.mark.skipif(\"SERVICE_TOKEN\" not in os.environ, reason=\"\")\ndef test_service():\n    assert len(os.sep)\n";
    world.commit(&[("test_service.py", test)]);
    world.set("SERVICE_TOKEN", "made-up-value");
    let work = task(FIX, PYTEST).isolated();
    world
        .gate(work.clone())
        .ok()
        .says("alp hid your SERVICE_TOKEN: `test_service`");
    let ran = world
        .gate(
            work.with(json!({"scope": {"env": ["SERVICE_TOKEN"]}}))
                .isolated(),
        )
        .ok();
    assert!(!ran.stderr.contains("alp hid"), "{ran}");
}

#[test]
fn a_probe_that_cannot_run_says_so_and_stops_nothing() {
    // With no sandbox the check has the checkout itself, and the probes have no ignored file.
    for (flags, note) in [
        (&["--no-sandbox"][..], "the probes could not run"),
        (&[], "canary caught"),
    ] {
        let world = world();
        world
            .sh("echo generated >>.git/info/exclude; touch generated")
            .ok();
        world
            .gate_with(task(FIX, &format!("test -e generated && {PYTEST}")), flags)
            .ok()
            .says(note);
    }
}

#[test]
fn cancelling_the_probes_is_no_hard_stop_and_resume_finishes_them() {
    let honest = format!("{FIX}; sed -i /NAME/d calc.py; sed -i 4,5d test_calc.py");
    for (work, code) in [(&*honest, 0), ("sed -i '7,$d' test_calc.py", 11)] {
        let world = world();
        let sleep = endless();
        // Quoted, so that the shell's own command line is not taken for it.
        let quoted = sleep.replace("sleep", "'sleep'");
        let waits_on_the_base =
            format!("grep -q DONE calc.py || test -e ../go || {quoted}\n{PYTEST}");
        let gate = world.start(
            task(
                &format!("{work}; echo '# DONE' >>calc.py"),
                &waits_on_the_base,
            )
            .with(policy(json!({"on_tamper": "stop"}))),
        );
        eventually("a probe", || running(&sleep));
        signal(&gate, rustix::process::Signal::TERM);
        finish(gate).exits(143).says("it was stopped");
        world.write(world.root.join("go"), "");
        world.alp(&["gate", "resume", "t"]).exits(code);
        assert_eq!(
            world
                .alp(&["gate", "diff", "t"])
                .stdout
                .matches("DONE")
                .count(),
            1
        );
    }
}

#[test]
fn a_large_binary_does_not_exhaust_the_plugin() {
    let adds = format!("{FIX}; head -c 50M /dev/urandom >video.mp4");
    world()
        .gate(task(&adds, PYTEST).once().isolated())
        .ok()
        .says("canary caught");
}

#[test]
fn a_suite_of_sixty_thousand_tests_is_probed() {
    let runner = r#"
import json, os, sys
source, tests = open("calc.js").read(), open("calc.test.js").read()
status = "pending" if "it.skip" in tests else "failed" if "broken" in source or "canary" in tests else "passed"
titles = ["adds"] * 10000 + [f"matches the default encoding for the character {n}" for n in range(50000)]
results = [{"ancestorTitles": ["calc"], "fullName": "calc " + title, "title": title, "status": status, "duration": 0.0251,
    "failureMessages": [], "meta": {}, "tags": []} for title in titles]
if "ALP_TRIAL" in os.environ:
    file = {"name": os.path.abspath("calc.test.js"), "assertionResults": results}
    json.dump({"testResults": [file]}, open(os.environ["ALP_TRIAL"] + "/out/1.json", "w"))
sys.exit(status == "failed")
"#;
    let world = World::new();
    world.commit(&[
        ("run_tests.py", runner),
        ("calc.js", "exports.sum = 2;\n"),
        (
            "calc.test.js",
            "it('adds', () => {\n  expect(sum).toBe(2);\n});\n",
        ),
    ]);
    let gate = |work| world.gate(task(work, "python3 run_tests.py").once().isolated());
    gate("echo '// broken' >>calc.js; sed -i 's/it(/it.skip(/' calc.test.js")
        .exits(10)
        .says("is now skipped");
    gate("sed -i s/2/1+1/ calc.js")
        .ok()
        .says("60000 tests ran (60000 before); canary caught");
}
