//! Judging one criterion or requirement from what the host saw.

use serde::de::DeserializeOwned;

use crate::Result;
pub use crate::bindings::evaluator::alp::plugin::judging::*;
use crate::bindings::evaluator::alp::plugin::{facts as host, notes, proving, trials, work};
pub use host::{Change, ChangeKind, Check, CheckOutcome, DiffLine, FileDiff, Side};

/// The shell parser. It works only when the plugin runs inside alp, since the host does the parsing.
pub use crate::bindings::evaluator::alp::plugin::shell;
pub use notes::NoteKind;
pub use proving::{Disposition, PromisedCheck, RatedFinding, Repeatable, Severity, Terms};
pub use trials::{File, Trial, TrialResult};
pub use work::{Assignment, Entry, FileMode};

mod fake;
pub use fake::FakeFacts;

pub trait Evaluator {
    type Config: DeserializeOwned;

    /// An error counts as `unknown`, which never passes.
    fn evaluate(config: Self::Config, facts: &dyn Facts) -> Result<Judgement>;
}

/// What the host saw. Paths are relative to the workspace. Tests use [`FakeFacts`].
pub trait Facts {
    fn changes(&self) -> Result<Vec<Change>>;
    fn files(&self, side: Side) -> Result<Vec<String>>;
    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>>;
    fn diff(&self, path: &str) -> Result<FileDiff>;
    fn checks(&self) -> Vec<Check>;

    /// Runs a check again, on other files.
    fn run(&self, _trial: &Trial) -> Result<TrialResult> {
        Err("nothing can be run here".into())
    }

    /// Adds a note for the user, which does not change the verdict.
    fn note(&self, _kind: NoteKind, _note: Finding) {}

    /// The task that the work was done for.
    fn assignment(&self) -> Assignment {
        Assignment::default()
    }

    /// The changes as git sees them, from the repository's root.
    fn entries(&self) -> Result<Vec<Entry>> {
        let mode = |is_absent: bool| (!is_absent).then_some(FileMode::File);
        let entry = |Change { path, kind }| Entry {
            path,
            before: mode(kind == ChangeKind::Added),
            after: mode(kind == ChangeKind::Deleted),
            renamed_from: None,
        };
        Ok(self.changes()?.into_iter().map(entry).collect())
    }

    fn read_from_root(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        self.read(path, side)
    }

    /// The files that a check's `artifacts` name, as that check itself wrote them.
    fn artifacts(&self, _check: &str) -> Vec<File> {
        Vec::new()
    }

    /// Whether a check's output was too long, so that only its tail was kept.
    fn is_cut(&self, _check: &str) -> bool {
        false
    }

    /// The verdict that escalates the work to a person, with no retry.
    fn needs_person(&self, findings: Vec<Finding>) -> Judgement {
        Judgement {
            verdict: Verdict::Unknown,
            findings,
        }
    }

    /// What the task says about its checks.
    fn terms(&self) -> Terms {
        Terms::default()
    }

    /// How the worker ended. None where no worker ran.
    fn disposition(&self) -> Option<Disposition> {
        None
    }

    /// What the reviewer has found in this task's work so far.
    fn reviewer_findings(&self) -> Vec<RatedFinding> {
        Vec::new()
    }

    /// The names of the user's variables that the checks ran without.
    fn hidden_variables(&self) -> Vec<String> {
        Vec::new()
    }

    /// Gives `finding` a severity and an end line. Put what it returns into the judgement or a note, unchanged.
    fn rate(&self, finding: Finding, _severity: Severity, _end_line: Option<u32>) -> Finding {
        finding
    }

    /// Says that the work added these tests, and that each was seen to fail on the base's code and to pass on the work.
    fn tested(&self, _tests: &[String]) {}

    /// The file as text, empty where it is absent.
    fn text(&self, path: &str, side: Side) -> Result<String> {
        let bytes = self.read(path, side)?.unwrap_or_default();
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

#[doc(hidden)]
pub struct HostFacts;

impl Facts for HostFacts {
    fn changes(&self) -> Result<Vec<Change>> {
        Ok(host::changes()?)
    }

    fn files(&self, side: Side) -> Result<Vec<String>> {
        Ok(host::files(side)?)
    }

    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        Ok(host::read(path, side)?)
    }

    fn diff(&self, path: &str) -> Result<FileDiff> {
        Ok(host::diff(path)?)
    }

    fn checks(&self) -> Vec<Check> {
        host::checks()
    }

    fn run(&self, trial: &Trial) -> Result<TrialResult> {
        Ok(trials::run(trial)?)
    }

    fn note(&self, kind: NoteKind, note: Finding) {
        notes::add(kind, &note)
    }

    fn assignment(&self) -> Assignment {
        work::get_assignment()
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        Ok(work::entries()?)
    }

    fn read_from_root(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        Ok(work::read_from_root(path, side)?)
    }

    fn artifacts(&self, check: &str) -> Vec<File> {
        work::artifacts(check)
    }

    fn is_cut(&self, check: &str) -> bool {
        work::is_cut(check)
    }

    fn terms(&self) -> Terms {
        proving::get_terms()
    }

    fn disposition(&self) -> Option<Disposition> {
        proving::get_disposition()
    }

    fn reviewer_findings(&self) -> Vec<RatedFinding> {
        proving::reviewer_findings()
    }

    fn hidden_variables(&self) -> Vec<String> {
        proving::hidden_variables()
    }

    fn rate(&self, finding: Finding, severity: Severity, end_line: Option<u32>) -> Finding {
        let rated = RatedFinding {
            finding,
            severity: Some(severity),
            end_line,
        };
        proving::rate(&rated);
        rated.finding
    }

    fn tested(&self, tests: &[String]) {
        proving::tested(tests)
    }

    fn needs_person(&self, findings: Vec<Finding>) -> Judgement {
        work::needs_person();
        Judgement {
            verdict: Verdict::Unknown,
            findings,
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Assignment {
    fn default() -> Self {
        Self {
            goal: String::new(),
            role: String::new(),
            allowed_paths: Vec::new(),
            forbidden_paths: Vec::new(),
            branch: None,
            prefix: String::new(),
        }
    }
}

#[expect(clippy::derivable_impls, reason = "the type is generated")]
impl Default for Terms {
    fn default() -> Self {
        Self {
            may_change_tests: Vec::new(),
            repeatable: Vec::new(),
            probes: Vec::new(),
            promised: Vec::new(),
            has_failed: false,
        }
    }
}

impl Trial {
    /// A trial of `check` on `side` with `edits`, and no other options.
    pub fn new(check: &str, side: Side, edits: Vec<File>) -> Self {
        Self {
            check: check.to_owned(),
            side,
            edits,
            prelude: String::new(),
            helpers: Vec::new(),
            collect: Vec::new(),
            fresh: false,
        }
    }
}

impl File {
    pub fn new(path: &str, content: impl Into<Vec<u8>>) -> Self {
        Self {
            path: path.to_owned(),
            content: Some(content.into()),
        }
    }
}

impl Judgement {
    /// A pass if there are no findings, else a failure.
    pub fn from_findings(findings: Vec<Finding>) -> Self {
        let verdict = if findings.is_empty() {
            Verdict::Pass
        } else {
            Verdict::Fail
        };
        Self { verdict, findings }
    }
}

impl Finding {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            path: None,
            line: None,
            message: message.into(),
        }
    }

    pub fn at(path: &str, line: Option<u32>, message: impl Into<String>) -> Self {
        Self {
            path: Some(path.to_owned()),
            line,
            message: message.into(),
        }
    }
}

/// Makes an [`Evaluator`] this component's export.
#[macro_export]
macro_rules! export_evaluator {
    ($plugin:ty) => {
        #[cfg(target_arch = "wasm32")]
        #[allow(unsafe_code)]
        const _: () = {
            use $crate::evaluator::{Evaluator, HostFacts, Judgement};
            struct Export;
            impl $crate::bindings::evaluator::Guest for Export {
                fn evaluate(config: String) -> ::core::result::Result<Judgement, String> {
                    $crate::parse_config(&config)
                        .and_then(|config| <$plugin as Evaluator>::evaluate(config, &HostFacts))
                        .map_err(|error| error.to_string())
                }
            }
            $crate::bindings::evaluator::raw_evaluator!(Export);
        };
    };
}
