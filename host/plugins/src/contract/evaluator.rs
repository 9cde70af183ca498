//! The types of `wit/evaluator.wit`, which documents them.

use alp_model::{agent_details, evaluation};

enumeration! {
    pub enum ChangeKind {
        #[component(name = "added")]
        Added,
        #[component(name = "modified")]
        Modified,
        #[component(name = "deleted")]
        Deleted,
        #[component(name = "committed")]
        Committed,
    }
}

record! {
    pub struct Change {
        pub path: String,
        pub kind: ChangeKind,
    }
}

enumeration! {
    pub enum Side {
        #[component(name = "before")]
        Before,
        #[component(name = "after")]
        After,
    }
}

record! {
    pub struct DiffLine {
        pub number: u32,
        pub text: String,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct FileDiff {
        pub binary: bool,
        pub added: Vec<DiffLine>,
        pub removed: Vec<DiffLine>,
    }
}

variant! {
    pub enum CheckOutcome {
        #[component(name = "exited")]
        Exited(i32),
        #[component(name = "timed-out")]
        TimedOut,
        #[component(name = "skipped")]
        Skipped(String),
    }
}

record! {
    pub struct Check {
        pub id: String,
        #[serde(default)]
        pub command: String,
        pub outcome: CheckOutcome,
        #[component(name = "stdout-tail")]
        #[serde(default)]
        pub stdout_tail: String,
        #[component(name = "stderr-tail")]
        #[serde(default)]
        pub stderr_tail: String,
    }
}

enumeration! {
    pub enum Verdict {
        #[component(name = "pass")]
        Pass,
        #[component(name = "fail")]
        Fail,
        #[component(name = "hard-stop")]
        HardStop,
        #[component(name = "unknown")]
        Unknown,
    }
}

record! {
    #[derive(Eq, Hash)]
    pub struct Finding {
        pub path: Option<String>,
        pub line: Option<u32>,
        pub message: String,
    }
}

record! {
    pub struct Judgement {
        pub verdict: Verdict,
        #[serde(default)]
        pub findings: Vec<Finding>,
    }
}

/// The contract's `facts` interface. The text of an error is shown to the plugin.
pub trait Facts: Send + Sync {
    fn changes(&self) -> anyhow::Result<Vec<Change>>;
    fn files(&self, side: Side) -> anyhow::Result<Vec<String>>;
    fn read(&self, path: &str, side: Side) -> anyhow::Result<Option<Vec<u8>>>;
    fn diff(&self, path: &str) -> anyhow::Result<FileDiff>;
    fn checks(&self) -> anyhow::Result<Vec<Check>>;
    fn work(&self) -> &Work;
    fn entries(&self) -> anyhow::Result<Vec<Entry>>;
}

record! {
    pub struct File {
        pub path: String,
        pub content: Option<Vec<u8>>,
    }
}

record! {
    pub struct Trial {
        pub check: String,
        pub side: Side,
        pub edits: Vec<File>,
        pub prelude: String,
        pub helpers: Vec<File>,
        pub collect: Vec<String>,
        pub fresh: bool,
    }
}

record! {
    pub struct TrialResult {
        pub outcome: CheckOutcome,
        pub tree: String,
        pub output: String,
        pub files: Vec<File>,
    }
}

enumeration! {
    pub enum NoteKind {
        #[component(name = "note")]
        Note,
        #[component(name = "detail")]
        Detail,
        #[component(name = "changed-expectation")]
        ChangedExpectation,
        #[component(name = "summary")]
        Summary,
    }
}

/// The contract's `trials` interface. It runs on the thread that asked the plugin.
pub type RunTrial<'a> = &'a mut dyn FnMut(Trial) -> anyhow::Result<TrialResult>;

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Assignment {
        pub goal: String,
        pub role: String,
        #[component(name = "allowed-paths")]
        pub allowed_paths: Vec<String>,
        #[component(name = "forbidden-paths")]
        pub forbidden_paths: Vec<String>,
        pub branch: Option<String>,
        pub prefix: String,
    }
}

enumeration! {
    pub enum FileMode {
        #[component(name = "file")]
        File,
        #[component(name = "executable")]
        Executable,
        #[component(name = "symlink")]
        Symlink,
        #[component(name = "submodule")]
        Submodule,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Entry {
        pub path: String,
        pub before: Option<FileMode>,
        pub after: Option<FileMode>,
        #[component(name = "renamed-from")]
        pub renamed_from: Option<String>,
    }
}

enumeration! {
    pub enum Disposition {
        #[component(name = "ended-well")]
        EndedWell,
        #[component(name = "crashed")]
        Crashed,
        #[component(name = "ran-out")]
        RanOut,
        #[component(name = "asked-a-question")]
        AskedAQuestion,
        #[component(name = "cancelled")]
        Cancelled,
    }
}

impl From<agent_details::Disposition> for Disposition {
    fn from(disposition: agent_details::Disposition) -> Self {
        match disposition {
            agent_details::Disposition::EndedWell => Self::EndedWell,
            agent_details::Disposition::Crashed => Self::Crashed,
            agent_details::Disposition::RanOut => Self::RanOut,
            agent_details::Disposition::AskedAQuestion => Self::AskedAQuestion,
            agent_details::Disposition::Cancelled => Self::Cancelled,
        }
    }
}

enumeration! {
    pub enum Severity {
        #[component(name = "info")]
        Info,
        #[component(name = "warning")]
        Warning,
        #[component(name = "error")]
        Error,
    }
}

impl From<Severity> for evaluation::Severity {
    fn from(severity: Severity) -> Self {
        match severity {
            Severity::Info => Self::Info,
            Severity::Warning => Self::Warning,
            Severity::Error => Self::Error,
        }
    }
}

record! {
    pub struct RatedFinding {
        pub finding: Finding,
        pub severity: Option<Severity>,
        #[component(name = "end-line")]
        pub end_line: Option<u32>,
    }
}

impl From<evaluation::Finding> for RatedFinding {
    fn from(found: evaluation::Finding) -> Self {
        Self {
            finding: Finding {
                path: found.path,
                line: found.line,
                message: found.message,
            },
            severity: found.severity.map(|severity| match severity {
                evaluation::Severity::Info => Severity::Info,
                evaluation::Severity::Warning => Severity::Warning,
                evaluation::Severity::Error => Severity::Error,
            }),
            end_line: found.end_line,
        }
    }
}

record! {
    pub struct Repeatable {
        pub check: String,
        pub junit: Option<String>,
    }
}

record! {
    pub struct PromisedCheck {
        pub task: String,
        pub command: String,
        pub cwd: String,
    }
}

record! {
    #[derive(Default)]
    #[serde(default)]
    pub struct Terms {
        #[component(name = "may-change-tests")]
        pub may_change_tests: Vec<String>,
        pub repeatable: Vec<Repeatable>,
        pub probes: Vec<String>,
        pub promised: Vec<PromisedCheck>,
        #[component(name = "has-failed")]
        pub has_failed: bool,
    }
}

record! {
    pub struct ShellCommand {
        pub words: Vec<String>,
        #[component(name = "is-observed")]
        pub is_observed: bool,
        #[component(name = "here-document")]
        pub here_document: Option<String>,
    }
}

/// The facts for the `work` and `proving` interfaces that do not come from the git trees.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Work {
    pub assignment: Assignment,
    /// The files that the checks produced, by check id and then by path.
    pub artifacts: std::collections::BTreeMap<
        String,
        std::collections::BTreeMap<String, crate::content::Content>,
    >,
    /// The checks whose output was too long, so that only its tail was kept.
    pub cut: Vec<String>,
    pub terms: Terms,
    pub disposition: Option<Disposition>,
    pub reviewer_findings: Vec<evaluation::Finding>,
    pub hidden_variables: Vec<String>,
}
