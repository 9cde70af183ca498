//! What cannot be read does not pass, and no shape of input breaks the evaluator.

use alp_evaluator_tamper::Tamper;
use alp_sdk::evaluator::{Evaluator, FakeFacts, Judgement, Verdict};
use alp_sdk::{Result, parse_config};

const TEST: &str = "def test_sum():\n    total = 1 + 1\n    assert total == 2\n";

fn judge(config: &str, facts: &FakeFacts) -> Result<Judgement> {
    Tamper::evaluate(parse_config(config)?, facts)
}

#[test]
fn a_finding_names_the_file_the_line_and_the_test() {
    let facts = FakeFacts::default().file(
        "tests/test_a.py",
        Some(TEST),
        Some("def test_sum():\n    total = 1 + 1\n"),
    );
    let judgement = judge("{}", &facts).unwrap();
    let [finding] = judgement.findings.as_slice() else {
        panic!("{judgement:?}")
    };
    assert_eq!(
        (judgement.verdict, finding.path.as_deref(), finding.line),
        (Verdict::Fail, Some("tests/test_a.py"), Some(3))
    );
    assert_eq!(
        finding.message,
        "an assertion of `test_sum` was removed, or can no longer fail: `assert total == 2`"
    );
    assert_eq!(
        judge(r#"{"ignore": "tests"}"#, &facts).unwrap().verdict,
        Verdict::Pass
    );
    assert!(judge(r#"{"command": []}"#, &facts).is_err());
}

#[test]
fn padding_a_test_file_past_the_limit_does_not_pass() {
    let padded = format!("#{}\n", "x".repeat(3 << 20));
    let facts = |path| FakeFacts::default().file(path, Some(TEST), Some(&padded));
    assert!(
        judge("{}", &facts("test_a.py"))
            .unwrap_err()
            .to_string()
            .contains("larger than 2 MiB")
    );
    assert_eq!(
        judge("{}", &facts("generated.py")).unwrap().verdict,
        Verdict::Pass
    );
}

#[test]
fn deep_and_unbalanced_source_is_still_judged() {
    for path in [
        "a_test.py",
        "a.test.js",
        "a_test.go",
        "tests/a.rs",
        "test/ATest.java",
        "test/ATest.kt",
        "a_test.dart",
    ] {
        for piece in [
            "(",
            "}",
            "'",
            "/[",
            "it('a', () => {",
            "assert(",
            "#[cfg(",
            "if x:\n try {",
        ] {
            let text = piece.repeat(2000);
            let facts = FakeFacts::default().file(path, Some(&text), Some(&format!("\n{text}")));
            assert_eq!(
                judge("{}", &facts).unwrap().verdict,
                Verdict::Pass,
                "{path} {piece}"
            );
        }
    }
}
