//! What the host recorded about one agent, in a gate run or in a session.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::Time;
use crate::cost::{Cost, CostBasis, Dollars};
use crate::limits::Limit;
use crate::network::Hosts;
use crate::text::{listed, printable, tail};
use crate::usage::Usage;

const CLOSING_BYTES: usize = 8 << 10;
/// How many of an answer's last lines may hold its question.
const CLOSING_LINES: usize = 6;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentDetails {
    /// None means that the cost is unknown.
    pub cost_usd: Option<Dollars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cost_basis: Option<CostBasis>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub models: BTreeMap<String, Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conversation: Option<String>,
    /// The messages that were sent to the agent while it worked.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub messages: Vec<Message>,
    /// The question with which the agent ended, in its own words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stopped_by: Option<Limit>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate_limit_ends: Option<Time>,
    #[serde(skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,
    /// A real login or key was in its sandbox.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held_login: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rescued: Option<Rescued>,
    /// Why it stopped before the end of its task, in words that follow "the worker".
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cut_short: Option<String>,
    /// Its last answer. These are its own words, and prove nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub closing_words: Option<String>,
}

/// Backups of the files and refs that a writer in the user's checkout deleted or overwrote, and that git could not restore.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rescued {
    /// The backup directory. Files are under `files`, and branches, tags and stashes are in the repository `git`.
    pub directory: String,
    /// Relative to the workspace.
    pub files: Vec<String>,
    pub refs: Vec<String>,
    /// Files that were too large to keep.
    pub lost: Vec<String>,
}

impl std::fmt::Display for Rescued {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            directory,
            files,
            refs,
            lost,
        } = self;
        f.write_str("the worker deleted or overwrote what git cannot restore")?;
        if !files.is_empty() {
            write!(
                f,
                "; {directory}/files has the earlier {}",
                listed(files, 10)
            )?;
        }
        if !refs.is_empty() {
            write!(
                f,
                "; `git fetch {directory}/git NAME` brings back {}",
                listed(refs, 10)
            )?;
        }
        if !lost.is_empty() {
            write!(f, "; these were too large to keep: {}", listed(lost, 10))?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message {
    pub at: Time,
    pub text: String,
}

/// How an agent ended, as the host saw it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Disposition {
    EndedWell,
    Crashed,
    /// It reached one of its limits.
    RanOut,
    AskedAQuestion,
    Cancelled,
}

impl AgentDetails {
    /// How the agent ended, assuming that no one cancelled it.
    pub fn disposition(&self, has_failed: bool) -> Disposition {
        if self.stopped_by.is_some() || self.cut_short.is_some() {
            Disposition::RanOut
        } else if has_failed {
            Disposition::Crashed
        } else if self.question.is_some() {
            Disposition::AskedAQuestion
        } else {
            Disposition::EndedWell
        }
    }

    pub fn cost(&self) -> Cost {
        Cost {
            known: self.cost_usd.unwrap_or_default(),
            has_unknown: self.cost_usd.is_none(),
            is_estimate: self.cost_basis == Some(CostBasis::Estimate),
            ..Cost::default()
        }
    }
}

/// An agent's last answer, without secrets or terminal escapes. A long answer is cut to its end.
pub fn closing_words(answer: &str) -> Option<String> {
    let redacted = crate::redact(answer.trim());
    let safe = printable(&redacted);
    match safe.len() {
        0 => None,
        1..=CLOSING_BYTES => Some(safe.into_owned()),
        _ => Some(format!("…{}", tail(&safe, CLOSING_BYTES - '…'.len_utf8()))),
    }
}

/// Extracts the question from an agent's last answer: the paragraph that asks, any choices before it, and the rest of the text.
pub fn closing_question(words: &str) -> Option<String> {
    let lines = Vec::from_iter(words.lines());
    let is_blank = |at: usize| lines[at].trim().is_empty();
    let mut start = (0..lines.len())
        .rev()
        .filter(|&at| !is_blank(at))
        .take(CLOSING_LINES)
        .filter(|&at| asks(lines[at]))
        .last()?;
    while let Some(before) = (0..start).rfind(|&at| !is_blank(at))
        && (before + 1 == start || leads_on(lines[before]))
    {
        start = before;
    }
    Some(lines[start..].join("\n").trim().to_owned())
}

/// Whether the line asks the user something. A question that the same line goes on to answer does not count.
fn asks(line: &str) -> bool {
    const WAITS: [&str; 5] = ["let me know", "tell me", "please", "once you", "if so"];
    line.rsplit_once(['?', '？']).is_some_and(|(_, rest)| {
        let waits = rest.starts_with([' ', '*'])
            && WAITS
                .iter()
                .any(|words| rest.to_lowercase().contains(words));
        waits
            || rest
                .trim_end()
                .trim_end_matches(['*', '_', ')', '"'])
                .is_empty()
    })
}

/// Whether the line is a question, a list item, or the introduction of a list.
fn leads_on(line: &str) -> bool {
    let marker = line.split_whitespace().next().unwrap_or_default();
    let is_numbered = marker.len() <= 3 && marker.ends_with(['.', ')']);
    asks(line)
        || is_numbered
        || matches!(marker, "-" | "*")
        || line.starts_with([' ', '\t'])
        || line.trim_end().trim_end_matches('*').ends_with(':')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_kept_with_its_choices() {
        let long = format!("Should it {}?", "really ".repeat(200));
        for question in [
            "There are two ways:\n\n1. Keep the column.\n2. Drop it,\n   with its data.\n\nWhich one?",
            "The schema has two owners.\n**Which one wins?**\n\n- billing\n- accounts\n\nTell me, and I go on.",
            "Is it in cents?\n\nAnd may it be negative?",
            "I could not finish: which name is it? Please let me know.",
            &long,
        ] {
            let answer = format!("I read the code.\n\n{question}");
            assert_eq!(closing_question(&answer).as_deref(), Some(question));
        }
        let answered = format!("Why did it fail?{}", "\nIt is mended.".repeat(6));
        assert_eq!(closing_question(&answered), None);
        assert_eq!(closing_question("Why did it fail? A typo."), None);
    }

    #[test]
    fn closing_words_are_safe_and_bounded() {
        let token = format!("ghp_{}", "aB3x".repeat(9));
        let words = closing_words(&format!("Done.\n\x1b[2JI used {token}.\n")).unwrap();
        assert!(words.starts_with("Done.\n") && !words.contains(&token) && !words.contains('\x1b'));
        let long = closing_words(&format!("{} The end.", "é".repeat(9000))).unwrap();
        assert!(long.len() <= 8192 && long.starts_with('…') && long.ends_with("é The end."));
        assert_eq!(closing_words(" \n"), None);
    }
}
