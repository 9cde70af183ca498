use alp_evaluator_diff::DiffRules;
use alp_sdk::evaluator::{Evaluator, FakeFacts};
use alp_sdk::{Result, parse_config};

fn findings(config: &str) -> Result<Vec<String>> {
    let facts = FakeFacts::default()
        .file(
            "src/a.py",
            Some("old = 1\n# TODO old\n"),
            Some("new = 1\n# TODO old\nprint(new)\n"),
        )
        .file("docs/a.md", None, Some("TODO write\n"))
        .file("Cargo.lock", Some("same"), Some("same"));
    let judgement = DiffRules::evaluate(parse_config(config)?, &facts)?;
    let show = |it: alp_sdk::evaluator::Finding| {
        format!(
            "{}:{} {}",
            it.path.unwrap_or_default(),
            it.line.unwrap_or(0),
            it.message
        )
    };
    Ok(judgement.findings.into_iter().map(show).collect())
}

#[test]
fn each_rule_fails_past_its_line_and_passes_on_it() {
    for (failing, finding, passing) in [
        (
            r#""max_files": 1"#,
            ":0 files changed: 2, and the limit is 1",
            r#""max_files": 2"#,
        ),
        (
            r#""max_added_lines": 2"#,
            ":0 lines added: 3, and the limit is 2",
            r#""max_added_lines": 2, "paths": "src""#,
        ),
        (
            r#""max_removed_lines": 0"#,
            ":0 lines removed: 1, and the limit is 0",
            r#""max_removed_lines": 1"#,
        ),
        (
            r#""max_changed_lines": 3"#,
            ":0 lines added or removed: 4, and the limit is 3",
            r#""max_changed_lines": 4"#,
        ),
        (
            r#""must_change": ["src", "tests"]"#,
            ":0 `tests` must change, and did not",
            r#""must_change": ["src", "**/*.md"]"#,
        ),
        (
            r#""must_not_change": "docs""#,
            "docs/a.md:0 changed, and must not",
            r#""must_not_change": "*.lock""#,
        ),
        (
            r#""must_add": "^old""#,
            ":0 no added line matches `^old`",
            r#""must_add": ["^new", "(?i)todo"]"#,
        ),
        (
            r#""must_not_add": "print\\(""#,
            "src/a.py:3 an added line matches `print\\(`",
            r#""must_not_add": "TODO", "paths": "src""#,
        ),
    ] {
        assert_eq!(findings(&format!("{{{failing}}}")).unwrap(), [finding]);
        assert_eq!(findings(&format!("{{{passing}}}")).unwrap(), [""; 0]);
    }
}

#[test]
fn a_config_that_would_check_nothing_is_an_error() {
    for (config, cause) in [
        ("{}", "sets no rule"),
        (r#"{"max_file": 1}"#, "unknown field `max_file`"),
        (r#"{"must_add": "("}"#, "`(`"),
        (
            r#"{"must_not_change": "/etc"}"#,
            "not a path inside the workspace",
        ),
    ] {
        assert!(
            findings(config).unwrap_err().to_string().contains(cause),
            "{config}"
        );
    }
}
