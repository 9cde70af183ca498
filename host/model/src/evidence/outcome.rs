//! The trailer in which a child says how its task went. It is a claim, and proves nothing.

use serde::{Deserialize, Serialize};

use crate::redact;
use crate::text::head;

const MAX_REASON_BYTES: usize = 2000;
const MAX_REFS: usize = 20;
const MAX_REF_BYTES: usize = 500;

/// The host adds this to every child's instructions, whichever router wrote them.
pub const REPORT_INSTRUCTIONS: &str = "\
End your final message with these three lines:
Disposition: <one of the four words below>
Reason: <one or two sentences>
Evidence: <comma-separated files, commands or commit hashes that show it>
The words: `done`; `blocked` (an obstacle that you have no authority to remove); `reopen-request` \
(the task rests on a false premise, and you changed nothing); `dependency-request` (an input is \
missing). alp records what you changed and runs its own checks, so report a failure as it is.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Disposition {
    Done,
    Blocked,
    ReopenRequest,
    DependencyRequest,
    #[default]
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Outcome {
    pub disposition: Disposition,
    pub reason: Option<String>,
    pub evidence_refs: Vec<String>,
}

/// The text after `label:` on this line. Ignores Markdown around the label, which models often add.
fn labelled<'a>(line: &'a str, label: &str) -> Option<&'a str> {
    let line = line.trim_start_matches(|c: char| c.is_whitespace() || "-*_#`\u{feff}".contains(c));
    let (name, value) = line.split_once(':')?;
    let bare = name.trim_end_matches(['*', '_', '`', ' ']);
    let value = ["**", "__"]
        .iter()
        .find_map(|mark| value.strip_prefix(mark))
        .unwrap_or(value);
    bare.eq_ignore_ascii_case(label).then(|| value.trim())
}

fn kept(text: &str, max_bytes: usize) -> Option<String> {
    Some(head(&redact(text.trim()), max_bytes).to_owned()).filter(|text| !text.is_empty())
}

impl Outcome {
    /// Reads from the last `Disposition:` line on.
    pub fn parse(answer: &str) -> Self {
        let mut reason = None;
        let mut refs = "";
        for line in answer.lines().rev() {
            reason = labelled(line, "reason").or(reason);
            refs = labelled(line, "evidence").unwrap_or(refs);
            if let Some(word) = labelled(line, "disposition") {
                let refs = refs.split(',').filter_map(|part| kept(part, MAX_REF_BYTES));
                return Self {
                    disposition: Disposition::named(word),
                    reason: reason.and_then(|reason| kept(reason, MAX_REASON_BYTES)),
                    evidence_refs: refs.take(MAX_REFS).collect(),
                };
            }
        }
        Self::default()
    }
}

impl Disposition {
    fn named(word: &str) -> Self {
        let word = word.trim_matches(['*', '_', '`', '.', ' ']);
        [
            Self::Done,
            Self::Blocked,
            Self::ReopenRequest,
            Self::DependencyRequest,
        ]
        .into_iter()
        .find(|known| known.to_string().eq_ignore_ascii_case(word))
        .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use super::Disposition::*;
    use super::*;

    #[test]
    fn the_last_disposition_line_decides() {
        for (answer, expected) in [
            ("Disposition: done", Done),
            ("work\r\nDISPOSITION:  Blocked \r\n", Blocked),
            ("**Disposition:** `reopen-request`", ReopenRequest),
            ("- **Disposition**: dependency-request.", DependencyRequest),
            ("Disposition: done\nDisposition: blocked", Blocked),
            ("Disposition: done\nDisposition: finished", Unknown),
            ("Disposition: done, mostly", Unknown),
            ("My Disposition: done", Unknown),
            ("> Disposition: done", Unknown),
            (REPORT_INSTRUCTIONS, Unknown),
            ("", Unknown),
        ] {
            assert_eq!(Outcome::parse(answer).disposition, expected, "{answer}");
        }
    }

    #[test]
    fn only_lines_after_it_belong_to_the_trailer() {
        let answer =
            "Reason: old\nEvidence: old\nDisposition: done\nevidence: a.rs:3, ,cargo test\n";
        let expected = Outcome {
            disposition: Done,
            reason: None,
            evidence_refs: vec!["a.rs:3".into(), "cargo test".into()],
        };
        assert_eq!(Outcome::parse(answer), expected);
    }

    #[test]
    fn long_fields_are_cut_between_characters() {
        let long = "文".repeat(1000);
        let refs = format!("{long},").repeat(30);
        let outcome = Outcome::parse(&format!(
            "Disposition: done\nReason: {long}\nEvidence: {refs}"
        ));
        assert_eq!(outcome.reason.unwrap().len(), 1998);
        assert_eq!(outcome.evidence_refs, vec!["文".repeat(166); 20]);
    }
}
