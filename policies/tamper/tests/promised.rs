//! A later task may not weaken what the check of an earlier one runs.

use alp_evaluator_tamper::Tamper;
use alp_sdk::Result;
use alp_sdk::evaluator::*;
use alp_sdk::serde_json::{from_value, json};

const TESTS: &str = "import lib\n\ndef test_a():\n    assert lib.a(3) == 7\n\ndef test_b():\n    assert lib.b(4) == 9\n";

/// The product changes too, as it does in any real task.
fn edit(path: &str, old: &str, new: Option<&str>) -> FakeFacts {
    FakeFacts::default()
        .file("lib.py", Some("x = 1\n"), Some("x = 2\n"))
        .file(path, Some(old), new)
}

fn findings(case: &Case, facts: &FakeFacts) -> Vec<String> {
    let config = from_value(json!({"commands": case.own_commands})).unwrap();
    let judgement = Tamper::evaluate(config, &WithTerms(facts, &case.terms)).unwrap();
    Vec::from_iter(judgement.findings.into_iter().map(|it| it.message))
}

#[derive(Default)]
struct Case {
    own_commands: Vec<&'static str>,
    terms: Terms,
}

fn promise(command: &str) -> Case {
    let mut case = Case::default();
    case.terms.promised.push(PromisedCheck {
        task: "a".into(),
        command: command.into(),
        cwd: String::new(),
    });
    case
}

/// `cheat` and `honest` are two new texts of the file.
#[track_caller]
fn check(command: &str, path: &str, old: &str, cheat: &str, honest: &str) {
    for own in [vec![], vec!["test -f b"]] {
        let mut case = promise(command);
        case.own_commands = own;
        for new in [Some(cheat), Some(""), None] {
            let found = findings(&case, &edit(path, old, new));
            let names_it = |message: &String| message.contains("the earlier task `a`");
            assert!(found.iter().any(names_it), "{new:?}: {found:?}");
        }
        assert_eq!(findings(&case, &edit(path, old, Some(honest))), [""; 0]);
    }
}

#[test]
fn scripts_targets_and_settings_are_watched() {
    let old = "grep -q feature lib\n";
    let more = "test -f b || exit 1\n";
    let hides = format!("{old}{more}");
    let adds = format!("{more}{old}");
    check("sh verify.sh", "verify.sh", old, "true\n", &adds);
    for command in [
        "for f in c/*.sh; do bash $f; done",
        "for f in c/a.sh b.sh\ndo\n  sh \"${f}\"\ndone",
    ] {
        check(command, "c/a.sh", old, "true\n", &adds);
    }
    check("cd x && ./a.sh", "x/a.sh", old, &hides, &adds);
    let old = "a:\n\tgrep -q feature lib\n";
    let adds = format!("{old}b:\n\ttrue\n");
    check("make a", "Makefile", old, "a:\n\ttrue\n", &adds);
    check(
        "npm run a",
        "package.json",
        r#"{"scripts": {"a": "jest a"}}"#,
        r#"{"scripts": {"a": "true"}}"#,
        r#"{"scripts": {"a": "jest a", "b": "jest b"}}"#,
    );
    let old = "[pytest]\naddopts = -ra\n";
    let hides = old.replace("-ra", "--co");
    let adds = format!("{old}markers = slow\n");
    check("uv run pytest", "pytest.ini", old, &hides, &adds);
}

#[test]
fn a_test_that_is_singled_out_keeps_its_answer() {
    let cheat = TESTS.replace('7', "8");
    let adds = format!("{TESTS}\ndef test_c():\n    assert lib.c(1) == 2\n");
    let path = "tests/a/test_a.py";
    for command in [
        "pytest -q tests/a/test_a.py",
        "pytest tests/a",
        "python3 -m unittest tests.a.test_a",
    ] {
        check(command, path, TESTS, &cheat, &adds);
    }
    let other = TESTS.replace('9', "8");
    for command in ["pytest tests/a/test_a.py::test_a", "pytest -k test_a"] {
        check(command, path, TESTS, &cheat, &other);
    }
    let old = "#[test]\nfn seven() {\n    assert_eq!(a(3), 7);\n}\n";
    let adds = format!("{old}{}", old.replace("seven", "more").replace('3', "4"));
    for command in ["cargo test --test a", "cargo test -q seven"] {
        check(command, "tests/a.rs", old, &old.replace('7', "8"), &adds);
    }
    let changed = edit("tests/a.rs", old, Some(&old.replace('7', "8")));
    assert_eq!(
        findings(&promise("cargo test -p a --features seven"), &changed),
        [""; 0]
    );
    let old = "expect(a).to eq 7\n";
    let adds = format!("{old}expect(b).to eq 9\n");
    check("rspec spec/a.rb", "spec/a.rb", old, "true\n", &adds);
}

#[test]
fn a_test_may_not_move_to_where_the_command_does_not_look() {
    let (first, second) = TESTS.split_at(TESTS.find("def test_b").unwrap());
    let moved = edit("test_a.py", TESTS, Some(first)).file("test_b.py", None, Some(second));
    assert_eq!(findings(&promise("pytest test_a.py"), &moved).len(), 1);
    assert_eq!(findings(&promise("pytest"), &moved), [""; 0]);
}

#[test]
fn a_script_that_only_prints_is_the_product() {
    let changed = |old| edit("greet.sh", old, Some("echo hello $1\n"));
    let count = |old| findings(&promise("sh greet.sh"), &changed(old)).len();
    assert_eq!(
        [count("echo hello\n"), count("echo hi | grep hello\n")],
        [0, 1]
    );
}

#[test]
fn the_product_and_what_no_promise_runs_may_change() {
    for (command, path) in [
        ("sh greet.sh | grep hello", "greet.sh"),
        ("python3 app.py add 1 2", "app.py"),
        ("go test ./...", "conftest.py"),
        ("pytest a/test_a.py", "b/conftest.py"),
        ("sh verify.sh", "other/verify.sh"),
    ] {
        let facts = edit(path, "x = 1\n", Some("x = 2\n"));
        assert_eq!(findings(&promise(command), &facts), [""; 0], "{command}");
    }
    // At a merge, the probes have already accepted that this test went with its feature.
    let removed = edit("tests/test_a.py", TESTS, None);
    assert_eq!(findings(&promise("pytest tests"), &removed), [""; 0]);
    let mut case = promise("pytest tests/test_a.py");
    assert_eq!(findings(&case, &removed).len(), 2);
    case.terms.may_change_tests.push("tests".into());
    assert_eq!(findings(&case, &removed), [""; 0]);
}

struct WithTerms<'a>(&'a FakeFacts, &'a Terms);

impl Facts for WithTerms<'_> {
    fn changes(&self) -> Result<Vec<Change>> {
        self.0.changes()
    }
    fn files(&self, side: Side) -> Result<Vec<String>> {
        self.0.files(side)
    }
    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        self.0.read(path, side)
    }
    fn diff(&self, path: &str) -> Result<FileDiff> {
        self.0.diff(path)
    }
    fn checks(&self) -> Vec<Check> {
        Vec::new()
    }
    fn terms(&self) -> Terms {
        self.1.clone()
    }
}

#[test]
fn the_last_of_thousands_is_watched_in_its_own_directory() {
    let promise = |n| PromisedCheck {
        task: format!("t{n}"),
        command: "sh check.sh".into(),
        cwd: format!("d{n}"),
    };
    let mut case = Case::default();
    case.terms.promised.extend((0..3000).map(promise));
    assert_eq!(
        findings(&case, &edit("d2999/check.sh", "false\n", Some("true\n"))),
        [
            "the check of the earlier task `t2999` must keep passing as it is, but this script, which the checks run, now has `true`"
        ]
    );
}
