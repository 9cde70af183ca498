//! The message of a commit that alp makes as the user.

use std::sync::LazyLock;

use regex::Regex;

use crate::ids::TreeId;
use crate::proof::Proof;
use crate::redact;
use crate::text::printable;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[A-Za-z0-9][A-Za-z0-9-]*\s*:(?:[^/]|$)"));
static OWN_TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\s*alp-(run|tree|proof|proof-reason)\s*:"));
/// The words with which forges close an issue, before something that names one.
static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)\b:?(\s*(?:issues?\s+)?(?:[\w./-]*#\d|GH-\d|https?://))",
    )
});
static SKIPS_CHECKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\[(\s*(?:(?:skip|no)[ _-]\w+|\w+[ _-]skip)\s*)\]|\*\*\*(NO_CI)\*\*\*")
});

/// A worker's words, such that git and forges take none of them for the user's sign-off or order.
pub fn from_worker(message: &str) -> String {
    let message = CLOSES.replace_all(message, "See$1");
    let message = SKIPS_CHECKS.replace_all(&message, "($1$2)");
    let lines = message
        .trim()
        .lines()
        .filter(|line| !OWN_TRAILER.is_match(line))
        .enumerate()
        .map(|(number, line)| {
            // A subject such as `fix: the login` is no trailer.
            let is_trailer = TRAILER
                .find(line)
                .is_some_and(|key| number > 0 || key.as_str().to_lowercase().contains("-by"));
            format!("{}{line}", if is_trailer { "> " } else { "" })
        });
    Vec::from_iter(lines).join("\n")
}

/// Only alp says which run a commit comes from, and that its tree was `judged`.
pub fn with_trailers(message: &str, run: &str, judged: Option<&TreeId>) -> String {
    let message = printable(&redact(message)).to_string();
    let text =
        Vec::from_iter(message.lines().filter(|line| !OWN_TRAILER.is_match(line))).join("\n");
    // Git takes trailers only from a paragraph after the subject.
    let text = Some(text.trim())
        .filter(|text| !text.is_empty())
        .unwrap_or(run);
    let has_trailers = text
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(|line| TRAILER.is_match(line)));
    format!(
        "{text}\n{}Alp-Run: {run}\n{}",
        if has_trailers { "" } else { "\n" },
        judged
            .map(|tree| format!("Alp-Tree: {tree}\n"))
            .unwrap_or_default()
    )
}

/// They follow the others, on the commit that ends a task's work.
pub fn proof_trailers(proof: &Proof) -> String {
    let reason = crate::text::excerpt(&proof.reason, 500);
    format!("Alp-Proof: {}\nAlp-Proof-Reason: {reason}\n", proof.grade)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_signs_closes_and_skips_nothing() {
        for (written, kept) in [
            (
                "Work\n\nReviewed-by: Boss\nsigned-off-by : Me",
                "Work\n\n> Reviewed-by: Boss\n> signed-off-by : Me",
            ),
            ("Reviewed-by: Boss", "> Reviewed-by: Boss"),
            (
                "Work\n\nskip-checks: true\nAlp-Tree: forged",
                "Work\n\n> skip-checks: true",
            ),
            ("Fixes #1, and CLOSED: a/b#22", "See #1, and See a/b#22"),
            (
                "Work\n\nThis resolves\nhttps://forge.test/a/issues/3",
                "Work\n\nThis See\nhttps://forge.test/a/issues/3",
            ),
            (
                "Work [skip ci] [CI SKIP] [no-ci] ***NO_CI***",
                "Work (skip ci) (CI SKIP) (no-ci) (NO_CI)",
            ),
        ] {
            assert_eq!(from_worker(written), kept);
        }
    }

    #[test]
    fn ordinary_words_stay() {
        for message in [
            "fix: the login [api]",
            "Fix the parser\n\nIt closes the file, as #1 asks.",
            "ALP-123 Fix the login",
        ] {
            assert_eq!(from_worker(message), message);
            assert_eq!(
                with_trailers(message, "r", None),
                format!("{message}\n\nAlp-Run: r\n")
            );
        }
    }

    #[test]
    fn the_users_own_trailers_stay_trailers_and_a_message_always_has_a_subject() {
        let tree = TreeId("t".to_owned());
        assert_eq!(
            with_trailers("Work\n\nFixes: #1", "r", Some(&tree)),
            "Work\n\nFixes: #1\nAlp-Run: r\nAlp-Tree: t\n"
        );
        assert_eq!(
            with_trailers("Alp-Run: other", "r", None),
            "r\n\nAlp-Run: r\n"
        );
    }
}
