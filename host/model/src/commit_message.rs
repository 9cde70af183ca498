//! The message of a commit that alp makes as the user.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use regex::Regex;

use crate::backlog::DIGEST_CHARS;
use crate::ids::TreeId;
use crate::proof::Proof;
use crate::redact;
use crate::text::printable;

const SUBJECT_CHARS: usize = 72;

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[A-Za-z0-9][A-Za-z0-9-]*\s*:(?:[^/]|$)"));
static OWN_TRAILER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\s*alp-(run|task|tree|proof|proof-reason)\s*:"));
/// Matches the phrases that make a forge close an issue: a word such as `fixes`, followed by a reference to the issue.
static CLOSES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(?:clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?)\b:?(\s*(?:issues?\s+)?(?:[\w./-]*#\d|GH-\d|https?://))",
    )
});
static SKIPS_CHECKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)\[(\s*(?:(?:skip|no)[ _-]\w+|\w+[ _-]skip)\s*)\]|\*\*\*(NO_CI)\*\*\*")
});

/// Rewrites a worker's message so that git and forges see no sign-off, closed issue or skipped CI in it.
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

/// The trailers that only alp may add to a commit.
#[derive(Clone, Copy, Default)]
pub struct Trailers<'a> {
    pub run: &'a str,
    pub task: &'a str,
    /// Only a task's last commit has these two, since the commits before it do not finish the task.
    pub digest: Option<&'a str>,
    pub closes: Option<&'a str>,
    /// The commit's own tree, if that was judged.
    pub judged: Option<&'a TreeId>,
}

/// The start of `line`, up to the end of its first sentence or of a word.
fn subject_of(line: &str) -> String {
    let Some((room, _)) = line.char_indices().nth(SUBJECT_CHARS) else {
        return line.to_owned();
    };
    let sentence = line[..room].match_indices(". ").find(|(end, _)| {
        // Require some length and a capital after the full stop, so that an abbreviation does not end the subject.
        *end >= SUBJECT_CHARS / 4 && line[end + 2..].starts_with(char::is_uppercase)
    });
    if let Some((end, _)) = sentence {
        return line[..end].to_owned();
    }
    let last = line[..room].char_indices().next_back().unwrap_or_default();
    let end = line[..room].rfind(char::is_whitespace).unwrap_or(last.0);
    format!("{}…", line[..end].trim_end_matches([' ', ',', ';', ':']))
}

/// Gives `text` a short enough subject and a blank line after it. A first line that is too long is kept whole in the body.
fn with_subject(text: &str) -> String {
    let (first, rest) = text.split_once('\n').unwrap_or((text, ""));
    let subject = subject_of(first.trim_end());
    let body = if subject == first.trim_end() {
        rest.trim_start_matches('\n')
    } else {
        text
    };
    format!("{subject}\n\n{body}").trim_end().to_owned()
}

pub fn with_trailers(message: &str, trailers: Trailers) -> String {
    let message = printable(&redact(message)).to_string();
    let text =
        Vec::from_iter(message.lines().filter(|line| !OWN_TRAILER.is_match(line))).join("\n");
    // Git takes trailers only from a paragraph after the subject.
    let text = Some(text.trim()).filter(|text| !text.is_empty());
    let mut text = with_subject(text.unwrap_or(trailers.run));
    text.extend(trailers.closes.map(|issue| format!("\n\nCloses {issue}")));
    let has_trailers = text
        .rsplit_once("\n\n")
        .is_some_and(|(_, last)| last.lines().all(|line| TRAILER.is_match(line)));
    text += if has_trailers { "\n" } else { "\n\n" };
    text += &format!("Alp-Task: {}", trailers.task);
    text.extend(trailers.digest.map(|digest| format!(" {digest}")));
    text += &format!("\nAlp-Run: {}\n", trailers.run);
    text.extend(trailers.judged.map(|tree| format!("Alp-Tree: {tree}\n")));
    text
}

/// The tasks that a history has finished.
#[derive(Default)]
pub struct Finished {
    pub ids: HashSet<String>,
    /// Each task's commit, by its digest.
    pub commits: HashMap<String, String>,
}

impl Finished {
    /// Only commit messages that contain one of these strings affect the result.
    pub const MARKS: [&str; 2] = ["Alp-Task: ", "This reverts commit "];

    /// From commits and their messages, newest first. Any line counts, since a squash moves trailers into the body.
    pub fn in_history(history: &[(String, String)]) -> Self {
        let mut finished = Self::default();
        let mut reverted = HashSet::new();
        for (commit, message) in history {
            if reverted.contains(&**commit) {
                continue;
            }
            let marked = |mark| {
                let lines = message.lines();
                lines.filter_map(move |line| line.trim().strip_prefix(mark))
            };
            let is_end = |c: char| !c.is_ascii_hexdigit();
            reverted.extend(marked(Self::MARKS[1]).filter_map(|rest| rest.split(is_end).next()));
            for (id, digest) in marked(Self::MARKS[0]).filter_map(|rest| rest.rsplit_once(' ')) {
                if digest.len() == DIGEST_CHARS && !digest.contains(is_end) {
                    finished.ids.insert(id.to_owned());
                    finished.commits.insert(digest.to_owned(), commit.clone());
                }
            }
        }
        finished
    }
}

/// The trailers about the proof. They go after the other trailers, on a task's last commit.
pub fn proof_trailers(proof: &Proof) -> String {
    let reason = crate::text::excerpt(&proof.reason, 500);
    format!("Alp-Proof: {}\nAlp-Proof-Reason: {reason}\n", proof.grade)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn trailers() -> Trailers<'static> {
        Trailers {
            run: "r",
            task: "t",
            ..Trailers::default()
        }
    }

    #[test]
    fn a_subject_fits_and_ends_with_a_word() {
        let words = "Rename the setting ".repeat(5);
        for (written, subject) in [
            (
                &*words,
                "Rename the setting Rename the setting Rename the setting Rename the…",
            ),
            (
                &format!("Retry the failed uploads. {words}"),
                "Retry the failed uploads",
            ),
            (&"語".repeat(80), &format!("{}…", "語".repeat(71))),
        ] {
            assert_eq!(
                with_subject(written),
                format!("{subject}\n\n{}", written.trim())
            );
        }
        assert_eq!(with_subject(&"a".repeat(72)), "a".repeat(72));
        assert_eq!(with_subject("One\ntwo"), "One\n\ntwo");
    }

    #[test]
    fn a_task_is_finished_by_its_last_commit_until_that_is_reverted() {
        let last = Trailers {
            digest: Some("0123456789ab"),
            closes: Some("#7"),
            ..trailers()
        };
        let message = with_trailers("Work\n\nAlp-Task: forged ba9876543210", last);
        assert_eq!(
            message,
            "Work\n\nCloses #7\n\nAlp-Task: t 0123456789ab\nAlp-Run: r\n"
        );
        let history = [
            ("c4", "This reverts commit c3."),
            ("c3", "This reverts commit c2."),
            ("c2", &message),
            ("c1", &with_trailers("A part", trailers())),
        ]
        .map(|(commit, message)| (commit.to_owned(), message.to_owned()));
        let is_finished =
            |newest: usize| Finished::in_history(&history[newest..]).ids.contains("t");
        assert_eq!([3, 2, 1, 0].map(is_finished), [false, true, false, true]);
    }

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
                with_trailers(message, trailers()),
                format!("{message}\n\nAlp-Task: t\nAlp-Run: r\n")
            );
        }
    }

    #[test]
    fn the_users_own_trailers_stay_trailers_and_a_message_always_has_a_subject() {
        let tree = TreeId("t".to_owned());
        assert_eq!(
            with_trailers(
                "Work\n\nFixes: #1",
                Trailers {
                    judged: Some(&tree),
                    ..trailers()
                }
            ),
            "Work\n\nFixes: #1\nAlp-Task: t\nAlp-Run: r\nAlp-Tree: t\n"
        );
        assert_eq!(
            with_trailers("Alp-Run: other", trailers()),
            "r\n\nAlp-Task: t\nAlp-Run: r\n"
        );
    }
}
