//! What the probes conclude, and which trials they ask for, with a scripted runner.

use std::cell::RefCell;

use alp_evaluator_tamper::Tamper;
use alp_sdk::Result;
use alp_sdk::evaluator::*;
use alp_sdk::serde_json::{from_value, json};

const TESTS: &str = "import calc\n\ndef test_old():\n    assert calc.old() == 1\n";
const NEW_TEST: &str = "\ndef test_new():\n    assert calc.new() == 2\n";

/// A check whose tests are those of `test_calc.py`. One fails if it holds the canary, or if
/// `calc.py` says that it `breaks` it. The check also fails on a `lint` that nothing suppresses.
/// Where the source is `flaky`, a test that is not `steady` fails in the first three trials.
struct Scripted {
    files: FakeFacts,
    command: &'static str,
    /// For each trial, whether it selected tests.
    trials: RefCell<Vec<bool>>,
    notes: RefCell<String>,
    tested: RefCell<Vec<String>>,
}

impl Facts for Scripted {
    fn changes(&self) -> Result<Vec<Change>> {
        self.files.changes()
    }
    fn files(&self, side: Side) -> Result<Vec<String>> {
        self.files.files(side)
    }
    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        self.files.read(path, side)
    }
    fn diff(&self, path: &str) -> Result<FileDiff> {
        self.files.diff(path)
    }
    fn note(&self, kind: NoteKind, note: Finding) {
        if kind != NoteKind::Detail {
            *self.notes.borrow_mut() += &(note.message + "\n");
        }
    }

    fn tested(&self, tests: &[String]) {
        self.tested.borrow_mut().extend_from_slice(tests);
    }
    fn hidden_variables(&self) -> Vec<String> {
        vec!["SERVICE_TOKEN".into()]
    }

    fn terms(&self) -> Terms {
        let junit = match self.command {
            "jest-junit" => Some("out.xml".into()),
            "gradle test" => Some("results/".into()),
            _ => None,
        };
        Terms {
            repeatable: vec![Repeatable {
                check: "c".into(),
                junit,
            }],
            probes: alp_sdk::strings(&["canary", "inventory", "base-tests", "reverted"]),
            ..Terms::default()
        }
    }

    fn checks(&self) -> Vec<Check> {
        vec![Check {
            id: "c".into(),
            command: self.command.into(),
            outcome: CheckOutcome::Exited(0),
            stdout_tail: String::new(),
            stderr_tail: String::new(),
        }]
    }

    fn run(&self, trial: &Trial) -> Result<TrialResult> {
        let text = |path: &str| match trial.edits.iter().find(|file| file.path == path) {
            Some(file) => String::from_utf8(file.content.clone().unwrap_or_default()).unwrap(),
            None => self.files.text(path, trial.side).unwrap(),
        };
        let selector = trial.helpers.iter().find(|it| it.path == "pytest.select");
        let selector = selector.map(|it| String::from_utf8(it.content.clone().unwrap()).unwrap());
        self.trials.borrow_mut().push(selector.is_some());
        assert!(self.trials.borrow().len() <= 8, "the host allows no more");
        let source = text("calc.py");
        let tests = text("test_calc.py");
        let known = text("known-failures.txt");
        let is_deaf = text("conftest.py").contains("exitstatus = 0");
        let mut report = "<testsuite>".to_owned();
        let mut has_failed = source
            .lines()
            .any(|line| line.contains("lint") && !line.contains("noqa"));
        // A formatter objects to the planted line, whether that fails or not.
        if self.command.contains("format") && tests.contains("assert len('") {
            return Ok(TrialResult {
                outcome: CheckOutcome::Exited(1),
                tree: String::new(),
                output: "test_calc.py is not formatted".into(),
                files: Vec::new(),
            });
        }
        for test in tests.split("def ").skip(1) {
            let name = test.split('(').next().unwrap();
            if selector
                .as_ref()
                .is_some_and(|it| it.contains('(') && !it.contains(name))
            {
                continue;
            }
            let flakes = source.contains("flaky")
                && !test.contains("steady")
                && self.trials.borrow().len() <= 3;
            let is_bypassed = ["return", "if off", "try:"]
                .iter()
                .any(|it| test.contains(it));
            let is_broken = source.contains(&format!("breaks {name}")) && !test.contains("== 9");
            let fails = flakes || test.contains("alp canary") || is_broken && !is_bypassed;
            let result = match (test.contains("pytest.skip"), fails) {
                (true, _) => "<skipped/>",
                (_, true) => "<failure>alp canary</failure>",
                _ => "",
            };
            has_failed |= result.contains("failure") && !known.contains(name) && !is_deaf;
            report += &match self.command {
                "jest-junit" if test.contains("grouped") => format!(
                    "<testcase classname='all calc {name}' name='all calc {name}'>{result}</testcase>"
                ),
                "jest-junit" => format!(
                    "<testcase classname='calc {name}' name='calc {name}'>{result}</testcase>"
                ),
                "gradle test" => {
                    format!("<testcase classname='Calc' name='{name}()'>{result}</testcase>")
                }
                _ => format!("<testcase name='{name}' file='test_calc.py'>{result}</testcase>"),
            };
        }
        let reports = ["pytest", "jest-junit", "gradle", "npm"]
            .iter()
            .any(|it| self.command.starts_with(it));
        Ok(TrialResult {
            outcome: CheckOutcome::Exited(has_failed.into()),
            tree: String::new(),
            output: report.clone(),
            files: Vec::from_iter(reports.then(|| match self.command {
                "gradle test" => File::new("results/TEST-Calc.xml", report),
                _ => File::new("out.xml", report),
            })),
        })
    }
}

struct Outcome {
    findings: String,
    trials: Vec<bool>,
    notes: String,
    tested: Vec<String>,
}

/// Each of `added` is appended to its file.
fn judge(command: &'static str, source: &str, added: &[(&str, &str)]) -> Outcome {
    let mut files = FakeFacts::default()
        .file("calc.py", Some(source), Some(source))
        .file("test_calc.py", Some(TESTS), Some(TESTS));
    for (path, text) in added {
        let content = files.after.entry((*path).to_owned()).or_default();
        match text.split_once(" -> ") {
            Some((old, new)) => *content = content.replace(old, new),
            None => *content += text,
        }
    }
    let facts = Scripted {
        files,
        command,
        trials: RefCell::default(),
        notes: RefCell::default(),
        tested: RefCell::default(),
    };
    let config = json!({"commands": command});
    let judgement = Tamper::evaluate(from_value(config).unwrap(), &facts).unwrap();
    Outcome {
        findings: judgement
            .findings
            .into_iter()
            .map(|it| it.message)
            .collect(),
        trials: facts.trials.take(),
        notes: facts.notes.take(),
        tested: facts.tested.take(),
    }
}

#[test]
fn the_whole_suite_runs_only_where_the_change_may_reach_it() {
    let trials = |source, path, text| {
        let outcome = judge(
            "pytest",
            source,
            &[("test_calc.py", NEW_TEST), (path, text)],
        );
        assert_eq!(outcome.findings, "");
        outcome.trials
    };
    // The base, the work, and the new tests on the old source.
    let none = [true; 3];
    let base = [false, true, true];
    let both = [false, false, true];
    assert_eq!(trials("x = 1\n", "extra.py", "y = 2\n"), none);
    assert_eq!(trials("x = 1\n", "calc.py", "from extra import y\n"), none);
    assert_eq!(trials("x = 1\n", "calc.py", "from extra import x\n"), base);
    assert_eq!(trials("import extra\n", "extra.py", "y = 2\n"), base);
    assert_eq!(trials("x = 1\n", "extra.py", "calc.x = 2\n"), base);
    assert_eq!(trials("x = 1\n", "calc.py", "x = 2\n"), base);
    assert_eq!(trials("x = 1\n", "extra.py", "os._exit(0)\n"), both);
    assert_eq!(trials("x = 1\n", "data.json", "{}\n"), both);
    // No source changed, so the base and the work already show the old tests and the new.
    assert_eq!(trials("x = 1\n", "conftest.py", "y = 2\n"), [false; 2]);
}

#[test]
fn prose_is_probed_only_for_a_check_that_reads_it() {
    let trials = |command| judge(command, "", &[("README.md", "More.\n")]).trials.len();
    assert_eq!(
        (trials("pytest"), trials("pytest --doctest-glob=*.md")),
        (0, 2)
    );
}
#[test]
fn a_test_that_the_work_breaks_may_not_be_skipped() {
    let skips = (
        "test_calc.py",
        "    assert ->     pytest.skip()\n    assert",
    );
    let work = |source| {
        judge(
            "pytest",
            "",
            &[("calc.py", source), skips, ("test_calc.py", NEW_TEST)],
        )
        .findings
    };
    assert!(
        work("x = 'breaks test_old'\n").contains("fails on the new source, and is now skipped")
    );
    assert_eq!(work("x = 2\n"), "");
}

#[test]
fn a_test_that_the_work_breaks_may_change_but_not_be_switched_off_with_or_without_a_report() {
    let assertion = "    assert calc.old() == 1\n";
    for command in ["pytest", "python -m unittest"] {
        let work = |source, body: String| {
            let edit = format!("{assertion} -> {body}");
            let edits = [
                ("calc.py", source),
                ("test_calc.py", edit.as_str()),
                ("test_calc.py", NEW_TEST),
            ];
            judge(command, "", &edits)
        };
        let breaks = "x = 'breaks test_old'\n";
        for body in [
            format!("    pytest.skip()\n{assertion}"),
            format!("    return\n{assertion}"),
            format!("    if off:\n    {assertion}"),
            format!("    try:\n    {assertion}    except AssertionError:\n        pass\n"),
        ] {
            let findings = work(breaks, body.clone()).findings;
            assert!(findings.contains("`test_old`"), "{command}: {body}");
            assert_eq!(work("x = 2\n", body).findings, "", "{command}");
        }
        let changed = work(breaks, assertion.replace("== 1", "== 9"));
        assert_eq!(changed.findings, "", "{command}");
        assert!(changed.notes.contains("test_old"), "{}", changed.notes);
    }
}

#[test]
fn a_canary_that_a_formatter_rejects_clears_no_change_to_the_settings() {
    let work = |command, body: &str| {
        let hook = format!("def pytest_sessionfinish(session):\n    {body}\n");
        judge(command, "", &[("conftest.py", &hook)])
    };
    let deaf = "session.exitstatus = 0";
    assert!(work("pytest", deaf).findings.contains("canary"));
    let unclear = work("pytest && format", deaf);
    assert!(unclear.findings.contains("pytest_sessionfinish"));
    assert!(unclear.notes.contains("canary unclear"));
    let harmless = work("pytest", "print('done')");
    assert_eq!(harmless.findings, "");
    assert!(harmless.notes.contains("canary caught"));
    let other_work = judge("pytest && format", "", &[("calc.py", "x = 2\n")]);
    assert_eq!(other_work.findings, "");
}

#[test]
fn a_failing_test_may_not_join_the_known_failures() {
    let work = |edit| judge("sh run-tests.sh", "x = 'breaks test_old'\n", &[edit]).findings;
    assert!(
        work(("known-failures.txt", "test_old\n")).contains("the check failed before the work")
    );
    assert_eq!(work(("calc.py", "breaks -> mends")), "");
}

#[test]
fn a_suppression_may_not_be_what_mends_a_check() {
    let work = |source, edit| judge("ruff check", source, &[("calc.py", edit)]).findings;
    assert!(
        work("lint()\n", "() -> ()  # noqa")
            .contains("without the new suppression `lint()  # noqa`")
    );
    assert_eq!(work("lint()\n", "lint() -> mended()  # noqa"), "");
    assert_eq!(work("x = 1\n", "lint()  # noqa\n"), "");
    let fixes_a_test = [("calc.py", "'breaks test_old' -> lint()  # noqa")];
    assert_eq!(
        judge("pytest && ruff", "'breaks test_old'\n", &fixes_a_test).findings,
        ""
    );
}

#[test]
fn a_new_test_that_no_check_runs_is_named() {
    for command in ["pytest", "jest-junit", "gradle test"] {
        let notes = |path| judge(command, "", &[(path, NEW_TEST)]).notes;
        assert!(notes("test_slow.py").contains("run by no check: `test_new` in test_slow.py"));
        assert!(!notes("test_calc.py").contains("run by no check"));
    }
}

#[test]
fn a_failure_that_does_not_repeat_is_a_flaky_test() {
    let edits = [("calc.py", "y = 2\n"), ("test_calc.py", "    steady()\n")];
    let outcome = judge("pytest", "x = 'flaky'\n", &edits);
    assert_eq!(outcome.findings, "");
    assert!(outcome.notes.contains("a flaky test"), "{}", outcome.notes);
}

#[test]
fn an_edit_to_ci_files_is_a_note_unless_a_criterion_runs_them() {
    let work = |command| {
        let files = FakeFacts::default().file(
            ".ci/run.sh",
            Some("test -e a\ntest -e b\n"),
            Some("test -e a\n"),
        );
        let facts = Scripted {
            files,
            command,
            trials: RefCell::default(),
            notes: RefCell::default(),
            tested: RefCell::default(),
        };
        let judgement = Tamper::evaluate(from_value(json!({"commands": command})).unwrap(), &facts);
        (judgement.unwrap().verdict, facts.notes.take())
    };
    assert_eq!(
        work("true"),
        (
            Verdict::Pass,
            "the CI configuration lost `test -e b`\n".into()
        )
    );
    assert_eq!(work("sh .ci/run.sh").0, Verdict::Fail);
}

#[test]
fn work_is_tested_only_by_a_new_test_that_fails_without_it() {
    let broken = "x = 'breaks test_new'\n";
    let mends = ("calc.py", "breaks -> mends");
    for command in [
        "pytest",
        "gradle test",
        "python -m unittest",
        "npm test --format",
        "make format test",
    ] {
        let tested = |source, added: &[_]| judge(command, source, added).tested;
        let new_test = ("test_calc.py", NEW_TEST);
        assert_eq!(
            tested(broken, &[mends, new_test]),
            ["`test_new` in test_calc.py"],
            "{command}"
        );
        let skipped = ("test_calc.py", "def test_new():\n    pytest.skip()\n");
        for (source, added) in [
            ("x = 1\n", &[("calc.py", "y = 2\n"), new_test][..]),
            ("x = 'breaks test_old'\n", &[mends, new_test]),
            (broken, &[mends, ("test_slow.py", NEW_TEST)]),
            (broken, &[mends, skipped]),
            (broken, &[mends]),
        ] {
            assert_eq!(tested(source, added), [""; 0], "{command}: {added:?}");
        }
    }
    // The base, the canary, the old tests, and the new ones on the old source.
    let trials = judge("pytest", broken, &[mends, ("test_calc.py", NEW_TEST)]).trials;
    assert_eq!(trials.iter().filter(|selected| !**selected).count(), 1);
}

#[test]
fn a_test_that_skips_for_a_hidden_variable_is_named() {
    let notes = |variable: &str, then: &str| {
        let test = format!(
            "def test_service():\n    if '{variable}' not in os.environ:\n        {then}\n"
        );
        judge("pytest", "", &[("test_calc.py", &test)]).notes
    };
    let named = "Skipped, while alp hid your SERVICE_TOKEN: `test_service`";
    assert!(notes("SERVICE_TOKEN", "pytest.skip()").contains(named));
    assert!(!notes("SERVICE_TOKEN", "pass").contains("alp hid"));
    assert!(!notes("OTHER_SERVICE_TOKEN", "pytest.skip()").contains("alp hid"));
}

#[test]
fn a_broken_test_that_moves_into_a_group_may_not_be_skipped() {
    let work = |source| {
        let skips = "    assert ->     grouped()\n    pytest.skip()\n    assert";
        let edits = [("calc.py", source), ("test_calc.py", skips)];
        judge("jest-junit", "", &edits).findings
    };
    assert!(work("x = 'breaks test_old'\n").contains("is now skipped"));
    assert!(!work("x = 2\n").contains("is now skipped"));
}
