//! Takes credentials out of text that alp stores or shows to another agent.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

/// The group `keep` stays, and the rest of a match goes.
struct Rule {
    /// In lower case; every match holds one. Compiling all the patterns would cost each command
    /// more time than a whole delegation takes, so only those with a clue in the text are compiled.
    clues: &'static [&'static str],
    pattern: &'static str,
}

const fn rule(clues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { clues, pattern }
}

const RULES: [Rule; 12] = [
    rule(
        &["private key"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[A-Za-z0-9+/=\s:,\\]|-[A-Za-z0-9])*(?:-----END [A-Z ]*-----)?",
    ),
    // The end of a key whose beginning a log's tail has lost.
    rule(
        &["private key"],
        r"(?:[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----",
    ),
    rule(
        &["sk-", "xai-", "glpat-", "pypi-ag"],
        r"\b(?:sk-|xai-|glpat-|pypi-Ag)[\w-]{20,}",
    ),
    rule(
        &[
            "ghp_",
            "gho_",
            "ghu_",
            "ghs_",
            "ghr_",
            "github_pat_",
            "k_live_",
            "k_test_",
        ],
        r"\b(?:gh[pousr]_|github_pat_|[sr]k_(?:live|test)_)\w{20,}",
    ),
    rule(&["npm_", "hf_"], r"\b(?:npm|hf)_[A-Za-z0-9]{30,}"),
    rule(&["akia", "asia"], r"\bA[KS]IA[0-9A-Z]{16}\b"),
    rule(&["aiza", "ya29."], r"\b(?:AIza|ya29\.)[\w-]{30,}"),
    rule(&["xox"], r"\bxox[a-z]-[\w-]{10,}"),
    rule(&["eyj"], r"\beyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*"),
    rule(
        &["://"],
        r"(?<keep>://[\w.%+~-]*:)[\w.%+~!$&*=^-]+(?<after>@)",
    ),
    rule(
        &["bearer ", "authorization"],
        r#"(?i)(?<keep>authorization["']?\s*[:=]\s*["']?(?:basic|token|bearer) |\bbearer )[\w.~+/=-]{16,}"#,
    ),
    // Only `NAME=value` and quoted values: `token = next_token()` in a compiler's message is code.
    rule(
        &[
            "secret",
            "token",
            "passw",
            "apikey",
            "api_key",
            "api-key",
            "access_key",
        ],
        r#"(?i)(?<keep>(?:secret|token|passw(?:or)?d|api[_-]?key|(?:secret|access)_key)(?:=|\\?["']?[ \t]*[:=][ \t]*\\?["']))[\w.~+/=!@#%^*-]{8,}"#,
    ),
];

static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];

/// Redact before cutting a text short, or a cut can leave half a secret unrecognised.
pub fn redact(text: &str) -> Cow<'_, str> {
    let lower = text.to_ascii_lowercase();
    let mut text = Cow::Borrowed(text);
    for (rule, compiled) in RULES.iter().zip(&COMPILED) {
        if !rule.clues.iter().any(|clue| lower.contains(clue)) {
            continue;
        }
        let regex = compiled.get_or_init(|| {
            let ascii = RegexBuilder::new(rule.pattern).unicode(false).build();
            ascii.expect("a test compiles every pattern")
        });
        if let Cow::Owned(clean) = regex.replace_all(&text, "${keep}[REDACTED]${after}") {
            text = Cow::Owned(clean);
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_go_and_their_surroundings_stay() {
        let body = "a1B2".repeat(9);
        let upper = "A1B2".repeat(4);
        let key = |edge| format!("-----{edge} RSA PRIVATE KEY-----");
        for (text, expected) in [
            (format!("use sk-ant-{body} now"), "use [REDACTED] now"),
            (format!("khóa ghp_{body}."), "khóa [REDACTED]."),
            (format!("npm_{body}"), "[REDACTED]"),
            (format!("id AKIA{upper}"), "id [REDACTED]"),
            (format!("?key=AIza{body}&a"), "?key=[REDACTED]&a"),
            (format!("xoxb-{body}"), "[REDACTED]"),
            (format!("eyJ{body}.eyJ{body}.{body}"), "[REDACTED]"),
            (
                "postgres://app:hunter2@db/x".into(),
                "postgres://app:[REDACTED]@db/x",
            ),
            (
                format!("Authorization: Basic {body}"),
                "Authorization: Basic [REDACTED]",
            ),
            (
                format!("DB_PASSWORD={body}\nA=1"),
                "DB_PASSWORD=[REDACTED]\nA=1",
            ),
            (
                format!(r#"{{"apiKey": "{body}"}}"#),
                r#"{"apiKey": "[REDACTED]"}"#,
            ),
            (
                format!("a\n{}\n{body}\n{}\nb", key("BEGIN"), key("END")),
                "a\n[REDACTED]\nb",
            ),
            (
                format!("{body}\n{body}\n{}\nb", key("END")),
                "[REDACTED]\nb",
            ),
        ] {
            assert_eq!(redact(&text), expected);
        }
        assert!(COMPILED.iter().all(|regex| regex.get().is_some()));
    }

    #[test]
    fn ordinary_output_is_untouched() {
        for text in [
            "let token = next_token_from(input);",
            "task-runner-with-a-long-name and disk-usage-of-the-whole-tree",
            "commit 3f9c0a1b2c3d4e5f60718293a4b5c6d7e8f90123",
            "https://example.com:8080/a@b input_tokens=123456789",
            "npm_config_cache=/home/me/.npm TOKEN=$GITHUB_TOKEN",
        ] {
            assert_eq!(redact(text), text);
        }
    }
}
