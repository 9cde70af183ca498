//! An evaluator's answer about one criterion or requirement.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Pass,
    Fail,
    HardStop,
    NeedsPerson,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    pub path: Option<String>,
    pub line: Option<u32>,
    pub message: String,
    /// The last line of the passage that starts at `line`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub end_line: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
}

/// How much a finding matters to its reader. It changes no verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judgement {
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
}

/// What a reader should know, though it changes no verdict.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub kind: NoteKind,
    #[serde(flatten)]
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoteKind {
    Note,
    /// Shown only on request.
    Detail,
    ChangedExpectation,
    Summary,
    /// The repository has a pre-commit hook, and the work has not been through it.
    HooksNotRun,
    /// Names tests that the work added, which fail on the base's code and pass on the work.
    Tested,
    /// A check failed, and then passed on the same tree.
    Flaky,
}

impl std::fmt::Display for Note {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let label = if self.kind == NoteKind::ChangedExpectation {
            "changed expectation: "
        } else {
            ""
        };
        write!(f, "{label}{}", self.finding)
    }
}

impl Finding {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            path: None,
            line: None,
            message: message.into(),
            end_line: None,
            severity: None,
        }
    }

    pub fn at(path: &std::path::Path, message: impl Into<String>) -> Self {
        Self {
            path: Some(crate::text::path_to_text(path)),
            ..Self::new(message)
        }
    }
}

impl Judgement {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self::new(Verdict::Unknown, vec![Finding::new(reason)])
    }

    pub fn new(verdict: Verdict, findings: Vec<Finding>) -> Self {
        Self {
            verdict,
            findings,
            notes: Vec::new(),
        }
    }
}

impl std::fmt::Display for Finding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.path, self.line, self.end_line) {
            (Some(path), Some(line), Some(end)) if end > line => write!(f, "{path}:{line}-{end}: "),
            (Some(path), Some(line), _) => write!(f, "{path}:{line}: "),
            (Some(path), None, _) => write!(f, "{path}: "),
            (None, ..) => Ok(()),
        }?;
        if let Some(lesser @ (Severity::Info | Severity::Warning)) = self.severity {
            write!(f, "{lesser}: ")?;
        }
        f.write_str(&self.message)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_finding_shows_its_passage_and_a_lesser_severity() {
        let stored = r#"{"path":"a.py","line":3,"message":"odd"}"#;
        let plain: Finding = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_string(&plain).unwrap(), stored);
        let shown = |end_line, severity| {
            Finding {
                end_line,
                severity,
                ..plain.clone()
            }
            .to_string()
        };
        assert_eq!(shown(None, None), "a.py:3: odd");
        assert_eq!(shown(Some(3), Some(Severity::Error)), "a.py:3: odd");
        assert_eq!(
            shown(Some(5), Some(Severity::Warning)),
            "a.py:3-5: warning: odd"
        );
    }
}
