//! The secrets here are put together at run time, so that no scanner takes them for real.

use alp_evaluator_secrets::Secrets;
use alp_sdk::evaluator::{Evaluator, FakeFacts};
use alp_sdk::parse_config;

const BODY: &str = "q7Rw2LmZ9vKx4TnB8cJd3HsY6gPf5WaE1uVo0NiX";

fn findings(config: &str, path: &str, before: Option<&str>, after: &str) -> Vec<String> {
    let fill = |text: &str| {
        text.replace("BODY", BODY)
            .replace("UPPER", &BODY[..16].to_uppercase())
            .replace("KEY!", "KEY-----")
    };
    let facts = FakeFacts::default().file(path, before.map(fill).as_deref(), Some(&fill(after)));
    let findings = Secrets::evaluate(parse_config(config).unwrap(), &facts)
        .unwrap()
        .findings;
    findings
        .iter()
        .map(|it| {
            format!(
                "{} {}",
                it.line.unwrap(),
                it.message.trim_start_matches("an added line holds ")
            )
        })
        .collect()
}

#[test]
fn each_kind_is_found_in_a_new_file() {
    for (path, line, kind) in [
        (
            "a.py",
            "client = Client('sk-ant-api03-BODY')",
            "an Anthropic key",
        ),
        ("a.md", "Use sk-proj-BODY.", "an OpenAI-style key"),
        ("a.sh", "curl -u me:ghp_BODY", "a GitHub token"),
        ("a.tf", "id = \"AKIAUPPER\"", "an AWS access key"),
        (
            "a.html",
            "<script src=\"/maps?key=AIzaBODY&v=3\">",
            "a Google key",
        ),
        (
            "a.go",
            "post(\"https://hooks.slack.com/services/T1/B2/BODY\")",
            "a Slack webhook",
        ),
        ("a.txt", "eyJBODY.eyJBODY.BODY", "a signed JSON web token"),
        (
            "id",
            "-----BEGIN OPENSSH PRIVATE KEY!\nBODYBODY",
            "a private key",
        ),
        (
            "a.json",
            r#""key": "-----BEGIN PRIVATE KEY!\nBODYBODY""#,
            "a private key",
        ),
        (
            "a.toml",
            "url = \"postgres://app:hunter22@db.internal/app\"",
            "a password in a URL",
        ),
        (
            ".env.local",
            "DB_PASSWORD=BODY",
            "a value named as a secret",
        ),
        (
            "a.yml",
            "  client-secret: BODY # prod",
            "a value named as a secret",
        ),
        (
            "a.rs",
            "const API_KEY: &str = \"BODY\";",
            "a value named as a secret",
        ),
        (
            "a.go",
            "authToken := \"9f86d081884c7d659a2feaa0c55ad015\"",
            "a value named as a secret",
        ),
        (
            "a.js",
            "headers['Authorization'] = 'Bearer BODY'",
            "a value named as a secret",
        ),
    ] {
        assert_eq!(
            findings("{}", path, None, &format!("first\n{line}\n")),
            [format!("2 {kind}")],
            "{line}"
        );
    }
}

#[test]
fn what_only_looks_like_a_secret_passes() {
    for (path, line) in [
        ("a.py", "token = lexer.next_token2(BODY)"),
        ("a.py", "password = os.environ['DB_PASSWORD']"),
        ("a.py", "password = 'correct-horse-battery'"),
        ("a.py", "API_KEY = 'sk-your-key-goes-here-BODY'"),
        ("a.py", "if line.startswith('-----BEGIN RSA PRIVATE KEY!'):"),
        ("a.js", "const token = 'OAuth2AccessTokenHeader'"),
        (
            "a.js",
            "process.env.npm_config_fetch_retry_maximum_timeout_in_seconds",
        ),
        ("a.css", ".sk-folding-cube-with-a-very-long-class-name-2 {}"),
        ("a.yml", "token: ${{ secrets.GH2_TOKEN }}"),
        ("a.yml", "url: postgres://postgres:postgres@db:5432/app"),
        (
            "a.md",
            "https://user:password@host, or redis://:${PASS}@cache",
        ),
        (
            "a.md",
            "AKIAIOSFODNN7EXAMPLE ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx",
        ),
        (
            "package-lock.json",
            "\"integrity\": \"sha512-BODYBODY==\", \"js-tokens\": \"^4.0.0\"",
        ),
        ("a.txt", "mật khẩu: 密码=é"),
    ] {
        assert_eq!(findings("{}", path, None, line), [""; 0], "{line}");
    }
}

#[test]
fn only_what_is_new_counts() {
    let old = "key = 'ghp_BODY'\n";
    assert_eq!(
        findings("{}", "a.py", Some(old), "x = 1\nkey = 'ghp_BODY'\n"),
        [""; 0]
    );
    assert_eq!(
        findings("{}", "a.py", Some(old), "KEY = \"ghp_BODY\"\n"),
        [""; 0]
    );
    assert_eq!(
        findings("{}", "a.py", Some(old), "key = 'ghp_2BODY'\n"),
        ["1 a GitHub token"]
    );
}

#[test]
fn the_task_can_excuse_a_path_or_a_line_and_the_file_cannot() {
    let line = "ghp_BODY # fixture, gitleaks:allow, pragma: allowlist secret";
    assert_eq!(
        findings("{}", "tests/a.py", None, line),
        ["1 a GitHub token"]
    );
    assert_eq!(
        findings(r#"{"ignore": "tests"}"#, "tests/a.py", None, line),
        [""; 0]
    );
    assert_eq!(
        findings(r##"{"allow": ["# fixture"]}"##, "tests/a.py", None, line),
        [""; 0]
    );
    assert!(parse_config::<alp_evaluator_secrets::Config>(r#"{"ignored": []}"#).is_err());
}

#[test]
fn a_value_that_the_host_knows_is_found_unless_it_is_allowed_or_was_there() {
    let known = r#"{"values": ["plain-old-words"]}"#;
    let found = "1 one of the user's own logins, keys or secret variables";
    for text in ["say plain-old-words", "\0say plain-old-words"] {
        assert_eq!(findings(known, "a", None, text), [found]);
        assert_eq!(findings("{}", "a", None, text), [""; 0]);
    }
    assert_eq!(
        findings(
            known,
            "a",
            Some("x = plain-old-words"),
            "y = plain-old-words"
        ),
        [""; 0]
    );
    let allowed = r#"{"values": ["plain-old-words"], "allow": ["^say"]}"#;
    assert_eq!(findings(allowed, "a", None, "say plain-old-words"), [""; 0]);
}
