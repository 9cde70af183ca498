//! What a credential looks like: the one list, for the `secrets` evaluator and for redaction.

mod assignments;
mod tokens;

pub use tokens::issued;

/// What kind of secret the line holds, and its text.
pub fn find<'a>(path: &str, line: &'a str, following: &str) -> Option<(&'static str, &'a str)> {
    tokens::private_key(line, following)
        .or_else(|| tokens::by_prefix(line))
        .or_else(|| assignments::in_url(line))
        .or_else(|| assignments::by_name(path, line))
}

/// Whether a person wrote this to stand for a secret.
fn is_placeholder(value: &str) -> bool {
    const WORDS: &[&str] = &[
        "example",
        "sample",
        "dummy",
        "fake",
        "placeholder",
        "changeme",
        "change_me",
        "change-me",
        "your",
        "redacted",
        "xxxx",
        "****",
        "....",
        "0000000",
        "1234567",
        "abcdefg",
    ];
    let lower = value.to_ascii_lowercase();
    let distinct: std::collections::BTreeSet<_> = value.bytes().collect();
    distinct.len() < 6 || WORDS.iter().any(|word| lower.contains(word))
}
