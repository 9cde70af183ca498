//! One thing that must hold of a piece of work, and what came of trying it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::evaluation::{Finding, Judgement, Note, Verdict};
use crate::network::Hosts;
use crate::text::excerpt;

/// In lower case: how test runners mark the lines that name what failed.
const FAILURE_MARKS: [&str; 8] = ["fail", "error", "not ok", "panicked", "✕", "✖", "×", "●"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum CriterionVerdict {
    Pass,
    Fail,
    #[default]
    Error,
    HardStop,
    NeedsPerson,
    #[serde(rename = "SKIPPED_FOR_LLM")]
    #[strum(to_string = "SKIPPED_FOR_LLM")]
    Guidance,
}

impl From<Verdict> for CriterionVerdict {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Pass => Self::Pass,
            Verdict::Fail => Self::Fail,
            Verdict::HardStop => Self::HardStop,
            Verdict::NeedsPerson => Self::NeedsPerson,
            Verdict::Unknown => Self::Error,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Criterion {
    pub id: String,
    /// For people.
    pub text: String,
    pub test: Test,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Command(Command),
    Evaluator {
        name: String,
        config: serde_json::Value,
    },
    /// Instructions for a reviewer. Guidance alone never decides an attempt.
    Guidance(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Command {
    /// A bash script.
    pub run: String,
    /// Relative to the workspace.
    pub cwd: PathBuf,
    pub timeout: Option<Duration>,
    /// If false, the command can reach only its own loopback interface.
    pub network: bool,
    /// It must fail on the base, or it proves nothing.
    pub fails_before: bool,
    /// Probes must not repeat it.
    pub runs_once: bool,
    /// The report that it writes, relative to the workspace.
    pub junit: Option<String>,
    /// Files that only this command's view gets. Each has an absolute source path, and a destination in the workspace.
    pub held_out: Vec<(PathBuf, PathBuf)>,
    /// Globs for files that it writes, and that are kept.
    pub artifacts: Vec<String>,
    /// Later tasks of a queue are allowed to break this command.
    pub may_lapse: bool,
    /// Several tasks of the queue have this command, so it should also pass without the work.
    pub is_common: bool,
    pub known_failures: Option<KnownFailures>,
}

/// What a test runner reported of a base that fails. Later trees pass if they do no worse.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct KnownFailures {
    pub failed: Vec<String>,
    /// How many tests passed.
    pub passed: usize,
    /// Where a runner that alp does not know writes its report.
    pub junit: Option<String>,
}

impl Command {
    pub fn may_repeat(&self) -> bool {
        !self.runs_once && self.held_out.is_empty()
    }
}

impl Criterion {
    pub fn command(&self) -> Option<&Command> {
        match &self.test {
            Test::Command(command) => Some(command),
            Test::Evaluator { .. } | Test::Guidance(_) => None,
        }
    }

    pub fn fails_before(&self) -> bool {
        self.command().is_some_and(|command| command.fails_before)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Track {
    #[default]
    Cmd,
    Guidance,
    Plugin,
}

/// One criterion's result in one attempt. The evidence directory has it as `gate/<id>.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CriterionResult {
    pub ac_id: String,
    pub track: Track,
    pub cmd: Option<String>,
    pub verdict: CriterionVerdict,
    pub exit_code: Option<i32>,
    pub stdout_tail: String,
    pub stderr_tail: String,
    /// The time of one run. If a failed check ran again, the other run is not added.
    pub duration_ms: Option<u64>,
    pub na_reason: Option<String>,
    pub stage2_note: Option<String>,
    pub text: String,
    pub guidance: Option<String>,
    pub plugin: Option<String>,
    pub timed_out: bool,
    pub findings: Vec<Finding>,
    /// No worker may see its output.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held_out: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Note>,
    #[serde(skip_serializing_if = "Hosts::is_empty")]
    pub hosts: Hosts,
    /// The paths of the files that the command left, under `gate/<id>.artifacts/`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
}

impl CriterionResult {
    /// The result of a criterion that has not run yet.
    pub fn pending(criterion: &Criterion) -> Self {
        let mut result = Self {
            ac_id: criterion.id.clone(),
            text: criterion.text.clone(),
            ..Self::default()
        };
        match &criterion.test {
            Test::Command(command) => {
                (result.cmd, result.held_out) =
                    (Some(command.run.clone()), !command.held_out.is_empty())
            }
            Test::Evaluator { name, .. } => {
                (result.track, result.plugin) = (Track::Plugin, Some(name.clone()))
            }
            Test::Guidance(guidance) => {
                result.track = Track::Guidance;
                result.guidance = Some(guidance.clone());
                result.verdict = CriterionVerdict::Guidance;
            }
        }
        result
    }

    /// A failed result for one of alp's own conditions, which are reported only when they are not met.
    pub fn unmet(id: &str, text: &str, why: String) -> Self {
        Self {
            ac_id: id.to_owned(),
            text: text.to_owned(),
            verdict: CriterionVerdict::Fail,
            findings: vec![Finding::new(why)],
            ..Self::default()
        }
    }

    pub fn take(&mut self, judgement: Judgement) {
        self.verdict = judgement.verdict.into();
        self.findings = judgement.findings;
        self.notes = judgement.notes;
    }

    pub fn judgement(self) -> Judgement {
        let verdict = match self.verdict {
            CriterionVerdict::Pass => Verdict::Pass,
            CriterionVerdict::Fail => Verdict::Fail,
            CriterionVerdict::HardStop => Verdict::HardStop,
            CriterionVerdict::NeedsPerson => Verdict::NeedsPerson,
            CriterionVerdict::Error | CriterionVerdict::Guidance => Verdict::Unknown,
        };
        Judgement::new(verdict, self.findings)
    }

    /// Why this result blocks the work. Empty if it does not.
    pub fn reasons(&self) -> Vec<String> {
        let label = format!("{} {}", self.ac_id, self.verdict);
        match self.verdict {
            CriterionVerdict::Pass | CriterionVerdict::Guidance => Vec::new(),
            _ if !self.findings.is_empty() => self
                .findings
                .iter()
                .map(|finding| format!("{label}: {finding}"))
                .collect(),
            _ if self.timed_out => vec![format!("{label}: timed out")],
            _ => vec![
                self.exit_code
                    .map_or(label.clone(), |code| format!("{label}: exit {code}")),
            ],
        }
    }

    /// The end of what it printed, without blank lines.
    pub fn output(&self) -> impl DoubleEndedIterator<Item = &str> {
        let lines = self.stdout_tail.lines().chain(self.stderr_tail.lines());
        lines.filter(|line| !line.trim().is_empty())
    }

    /// The lines of its output that tell of a failure.
    pub fn failure_lines(&self) -> impl Iterator<Item = &str> {
        self.output().filter(|line| {
            let line = line.to_lowercase();
            FAILURE_MARKS.iter().any(|mark| line.contains(mark))
        })
    }

    /// A colon and the most telling lines of the output. Empty if there is no output, or if the test is held out.
    pub fn gist(&self) -> String {
        let lines = Vec::from_iter(self.failure_lines());
        let said = match lines.len() {
            0 => self.output().next_back().unwrap_or_default().to_owned(),
            count => lines[count.saturating_sub(3)..].join(" · "),
        };
        match said.is_empty() || self.held_out {
            true => String::new(),
            false => format!(": {}", excerpt(&crate::redact(&said), 300)),
        }
    }

    /// Only the letters of the output, so that runs can be compared though their numbers differ. None if there are no letters.
    pub fn words(&self) -> Option<String> {
        let letters = self.output().flat_map(str::chars);
        let words = String::from_iter(letters.filter(|c| c.is_alphabetic()));
        (!words.is_empty()).then_some(words)
    }

    /// The finding for a check that failed and then passed on the same tree.
    pub fn as_flake(&self, whose: &str) -> Finding {
        Finding::new(format!(
            "{whose} is flaky: it failed, and then passed on the same tree{}",
            self.gist()
        ))
    }

    pub fn failed(&self) -> bool {
        matches!(
            self.verdict,
            CriterionVerdict::Fail | CriterionVerdict::HardStop
        )
    }
}
