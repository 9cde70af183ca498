//! Reads the file in which a reviewer answers.

use std::collections::HashSet;

use serde::Deserialize;

use super::{Fault, Requirement, Script};
use crate::redact;
use crate::text::excerpt;

pub const MAX_BYTES: u64 = 256 << 10;
pub const MAX_SCRIPTS: usize = 30;
/// A script is passed to bash as one argument, whose size is limited.
const MAX_SCRIPT_BYTES: usize = 32 << 10;
const MAX_ENTRIES: usize = 100;
const MAX_TEXT_CHARS: usize = 2000;

#[derive(Debug, Default, PartialEq)]
pub struct Answer {
    pub requirements: Vec<Requirement>,
    /// They have no ids yet.
    pub faults: Vec<Fault>,
    pub notes: Vec<String>,
}

/// An unknown key is refused, since a misspelt `faults` would otherwise read as approval.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenAnswer {
    #[serde(default)]
    requirements: Vec<WrittenRequirement>,
    faults: Option<Vec<WrittenFault>>,
    notes: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenRequirement {
    text: String,
    demonstration: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct WrittenFault {
    requirement: String,
    why: String,
    reproducer: Option<String>,
    path: Option<String>,
    line: Option<u32>,
}

fn words(text: &str) -> String {
    excerpt(&redact(text), MAX_TEXT_CHARS)
}

fn script(text: Option<String>) -> Option<Script> {
    text.filter(|text| !text.trim().is_empty())
        .map(|text| Script::new(text.replace("\r\n", "\n")))
}

impl Answer {
    /// Parses an answer. The error tells the reviewer what to fix.
    pub fn read(text: &str) -> Result<Self, String> {
        let written: WrittenAnswer = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("it is not JSON of the form that was asked for: {error}"))?;
        let requirements = written.requirements.into_iter().map(|it| Requirement {
            text: words(&it.text),
            demonstration: script(it.demonstration),
        });
        let faults = written.faults.into_iter().flatten().map(|it| Fault {
            requirement: words(&it.requirement),
            why: words(&it.why),
            path: it.path.as_deref().map(words).filter(|it| !it.is_empty()),
            line: it.line.filter(|line| *line > 0),
            reproducer: script(it.reproducer),
            ..Fault::default()
        });
        let answer = Self {
            requirements: requirements.collect(),
            faults: faults.collect(),
            notes: written.notes.iter().flatten().map(|it| words(it)).collect(),
        };
        answer.problem().map_or(Ok(answer), Err)
    }

    pub fn scripts(&self) -> impl Iterator<Item = &str> {
        let demonstrations = self.requirements.iter().flat_map(|it| &it.demonstration);
        let reproducers = self.faults.iter().flat_map(|it| &it.reproducer);
        demonstrations.chain(reproducers).map(|script| &*script.run)
    }

    fn problem(&self) -> Option<String> {
        let entries = self.requirements.len() + self.faults.len() + self.notes.len();
        let scripts: HashSet<_> = self.scripts().collect();
        if self.requirements.is_empty() && self.faults.is_empty() {
            Some("it lists no requirement".to_owned())
        } else if entries > MAX_ENTRIES {
            Some(format!("it has more than {MAX_ENTRIES} entries"))
        } else if scripts.len() > MAX_SCRIPTS {
            Some(format!("it has more than {MAX_SCRIPTS} scripts"))
        } else if scripts.iter().any(|script| script.len() > MAX_SCRIPT_BYTES) {
            Some(format!("a script is over {} KiB", MAX_SCRIPT_BYTES >> 10))
        } else if scripts.iter().any(|script| script.contains('\0')) {
            Some("a script holds a NUL byte".to_owned())
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_optional_may_be_missing_null_or_blank() {
        let plain = Answer::read(r#"{"requirements": [{"text": "a"}]}"#).unwrap();
        for same in [
            r#"{"requirements": [{"text": "a", "demonstration": null}], "faults": null, "notes": []}"#,
            "\u{feff}{\r\n\"requirements\": [{\"text\": \"a\", \"demonstration\": \" \"}]}\r\n",
        ] {
            assert_eq!(Answer::read(same).unwrap(), plain);
        }
    }

    #[test]
    fn an_answer_that_could_hide_a_fault_or_passes_a_limit_is_refused() {
        let with_scripts = |count: usize| {
            let requirement = |n| json!({"text": "a", "demonstration": format!("exit {n}")});
            json!({"requirements": Vec::from_iter((0..count).map(requirement))}).to_string()
        };
        assert!(Answer::read(&with_scripts(MAX_SCRIPTS)).is_ok());
        for (text, cause) in [
            ("", "not JSON"),
            ("{}", "no requirement"),
            (r#"{"requirements": []}"#, "no requirement"),
            (
                r#"{"requirements": [{"text": "a"}], "fault": []}"#,
                "`fault`",
            ),
            (
                r#"{"requirements": [], "faults": [{"requirement": "a", "why": "b", "script": "false"}]}"#,
                "`script`",
            ),
            (&with_scripts(MAX_SCRIPTS + 1), "more than 30 scripts"),
        ] {
            assert!(Answer::read(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
