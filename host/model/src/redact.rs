//! Takes credentials out of text that alp stores or shows to another agent.

use std::borrow::Cow;
use std::sync::OnceLock;

use regex::{Regex, RegexBuilder};

/// A pattern for a place where a secret appears, whatever its value. A match is hidden, except its groups `keep` and `after`.
struct Rule {
    /// Lower-case strings, one of which is in every match. A pattern is compiled only if the text has a clue, because compiling
    /// all of them would take longer than a whole delegation.
    clues: &'static [&'static str],
    pattern: &'static str,
}

const fn rule(clues: &'static [&'static str], pattern: &'static str) -> Rule {
    Rule { clues, pattern }
}

const RULES: [Rule; 5] = [
    rule(
        &["private key"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?:[A-Za-z0-9+/=\s:,\\]|-[A-Za-z0-9])*(?:-----END [A-Z ]*-----)?",
    ),
    // The end of a key whose beginning was cut off a log.
    rule(
        &["private key"],
        r"(?:[A-Za-z0-9+/=]+\r?\n)+-----END [A-Z ]*PRIVATE KEY[A-Z ]*-----",
    ),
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

/// Hides every credential that the `secrets` evaluator would find, and placeholders of the same shape.
fn without_known_secrets(text: &str) -> Cow<'_, str> {
    /// Limits the searches in one line, because each reads the whole line, which can be megabytes long.
    const MOST_IN_A_LINE: usize = 100;
    let mut clean = String::new();
    for line in text.split_inclusive('\n') {
        let mut line = Cow::Borrowed(line);
        for found in 1.. {
            let issued = alp_credentials::issued(&line).next();
            let named = || alp_credentials::find(".env", &line, "");
            let whole_key = |(_, secret): &(&str, &str)| secret.contains("PRIVATE KEY");
            match issued.or_else(|| named().filter(|found| !whole_key(found))) {
                Some(_) if found > MOST_IN_A_LINE => line = "[REDACTED]\n".into(),
                Some((_, secret)) => line = line.replace(secret, "[REDACTED]").into(),
                None => break,
            }
        }
        clean += &line;
    }
    if clean == text {
        text.into()
    } else {
        clean.into()
    }
}

/// Redact before cutting a text short, or a cut can leave half a secret unrecognised.
pub fn redact(text: &str) -> Cow<'_, str> {
    let lower = text.to_ascii_lowercase();
    let mut text = without_known_secrets(text);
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
            (
                format!("npm_{body} dckr_pat_{body}"),
                "[REDACTED] [REDACTED]",
            ),
            (
                "signing_key: q7Zp2Lx9Vb4Nw1Kd".into(),
                "signing_key: [REDACTED]",
            ),
            ("sk_test_a1B2a1B2a1B2a1B2a1B2a1B2".into(), "[REDACTED]"),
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
