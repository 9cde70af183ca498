//! How well it is shown that accepted work does what was asked.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::text::listed;

/// From the weakest.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    schemars::JsonSchema,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Grade {
    /// The checks pass, and passed before.
    #[default]
    Unproven,
    /// Only the worker's own tests fail on the base and pass on the work.
    Tested,
    /// A check that the worker did not write fails on the base and passes on the work.
    Proven,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    #[serde(rename = "proof")]
    pub grade: Grade,
    /// One sentence, written by alp, that says which check showed the grade and who wrote that check.
    #[serde(rename = "proof_reason")]
    pub reason: String,
    /// The ids of the person's criteria that fail on the base and pass on the work.
    #[serde(rename = "proof_criteria", skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<String>,
}

impl Default for Proof {
    fn default() -> Self {
        Self::unproven("nothing has shown it")
    }
}

impl std::fmt::Display for Proof {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.grade, self.reason)
    }
}

/// What was seen to fail on the base, and to pass on the work.
#[derive(Debug, Default)]
pub struct Demonstrations {
    /// The ids of a person's criteria.
    pub criteria: Vec<String>,
    /// How many of the reviewer's scripts did so. `reviewer` names the agent that wrote them.
    pub scripts: usize,
    pub reviewer: Option<String>,
    /// The worker's own tests did so, or a check that depends on them.
    pub by_own_tests: bool,
}

const RED_THEN_GREEN: [&str; 2] = [
    "fails on the base and passes on the work",
    "fail on the base and pass on the work",
];

impl Proof {
    pub fn unproven(reason: &str) -> Self {
        Self {
            grade: Grade::Unproven,
            reason: reason.to_owned(),
            criteria: Vec::new(),
        }
    }

    pub fn of(shown: &Demonstrations) -> Self {
        let verb = |count: usize| RED_THEN_GREEN[usize::from(count > 1)];
        let (grade, reason) = match (shown.scripts, &shown.criteria[..], &shown.reviewer) {
            (count @ 1.., _, Some(reviewer)) => {
                let scripts = if count > 1 { "scripts" } else { "script" };
                let verb = verb(count);
                (
                    Grade::Proven,
                    format!("{count} {scripts} that the reviewer ({reviewer}) wrote {verb}"),
                )
            }
            (_, ids @ [_, ..], _) => {
                let checks = if ids.len() > 1 { "checks" } else { "check" };
                let named = listed(ids, 5);
                let verb = verb(ids.len());
                (Grade::Proven, format!("your own {checks} ({named}) {verb}"))
            }
            _ if shown.by_own_tests => (
                Grade::Tested,
                format!("only tests that the worker wrote {}", verb(2)),
            ),
            (_, _, Some(reviewer)) => (
                Grade::Unproven,
                format!(
                    "the checks pass, and the reviewer ({reviewer}) showed no fault, but nothing was seen to fail before the work"
                ),
            ),
            _ => (
                Grade::Unproven,
                "the checks pass, but nothing was seen to fail before the work".to_owned(),
            ),
        };
        Self {
            grade,
            reason,
            criteria: shown.criteria.clone(),
        }
    }

    /// Adds to the reason the ids of the guidance criteria that no one has judged.
    #[must_use]
    pub fn leaving(mut self, unjudged: &[&str]) -> Self {
        if !unjudged.is_empty() {
            let ids = listed(unjudged, 10);
            self.reason += &format!("; no one has judged the guidance in {ids}");
        }
        self
    }
}

/// Whether the path looks like a test or test data, in any language. A false positive only lowers a grade.
pub fn is_named_like_a_test(path: &Path) -> bool {
    const WORDS: [&str; 9] = [
        "test",
        "tests",
        "spec",
        "specs",
        "testdata",
        "conftest",
        "fixtures",
        "snapshots",
        "e2e",
    ];
    let mut spaced = String::new();
    for letter in path.to_string_lossy().chars() {
        let starts_word = letter.is_uppercase() && spaced.ends_with(char::is_lowercase);
        spaced.extend(starts_word.then_some(' ').into_iter().chain([letter]));
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .any(|word| WORDS.iter().any(|known| known.eq_ignore_ascii_case(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_grade_is_that_of_the_most_independent_witness() {
        let reviewed = || Demonstrations {
            reviewer: Some("codex".to_owned()),
            ..Demonstrations::default()
        };
        let tested = || Demonstrations {
            by_own_tests: true,
            ..reviewed()
        };
        let by_person = Demonstrations {
            criteria: vec!["feature".to_owned()],
            ..tested()
        };
        let by_reviewer = Demonstrations {
            scripts: 2,
            ..tested()
        };
        assert_eq!(
            [Demonstrations::default(), reviewed(), tested()].map(|shown| Proof::of(&shown).grade),
            [Grade::Unproven, Grade::Unproven, Grade::Tested]
        );
        assert_eq!(
            Proof::of(&by_person).to_string(),
            "proven: your own check (feature) fails on the base and passes on the work"
        );
        assert_eq!(
            Proof::of(&by_reviewer).leaving(&["style"]).to_string(),
            "proven: 2 scripts that the reviewer (codex) wrote fail on the base and pass on the work; no one has judged the guidance in style"
        );
    }

    #[test]
    fn tests_are_known_by_their_names() {
        for (paths, expected) in [
            (
                "tests/a.py src/a_test.go a.spec.ts src/ParserTest.java __tests__/a.js test.sh",
                true,
            ),
            ("src/latest.py contest.rs src/inspect.js README.md", false),
        ] {
            for path in paths.split(' ') {
                assert_eq!(is_named_like_a_test(path.as_ref()), expected, "{path}");
            }
        }
    }
}
