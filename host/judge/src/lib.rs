//! The one judge. Gate attempts, `alp gate judge` and a session's requirements all come here.
//!
//! A report is about one tree. Checks run in the user's checkout only while that is the tree, and
//! otherwise on a view that is made from it.

mod artifacts;
mod comparison;
mod confirm;
mod criteria;
mod known_failures;
mod leaks;
mod local;
mod location;
mod memory;
mod new_tests;
mod remote;
mod review;
mod rules;
mod shown;
mod supplies;
mod trials;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use alp_engine::{CheckAccess, Confinement, Engine, Stop};
use alp_model::Error;
use alp_model::action::{CheckEnvironment, CheckList, Executor, Ran, SharedChecks};
use alp_model::agent_details::Disposition;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::{self, Finding};
use alp_model::gate::OnTamper;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;
use alp_model::weather::Weather;
use alp_plugins::contract::{Assignment, Check};
use alp_workspace::{Changes, GitState, Recorder, Snapshots};

pub use comparison::{ComparedTrees, Comparison};
pub use leaks::LEAKS;
pub use new_tests::adds_test_of;
pub use remote::{Job, serve};
pub use review::{Case, ReviewNews, Reviewer};
pub use shown::as_check;
pub use supplies::hook::HookOutcome;
pub use supplies::{DependencyOrder, TargetView, ViewDependencies, layers_of, written_to_borrowed};

pub struct Candidate<'a> {
    /// From the base to the tree, or why that is unknown.
    pub changes: Result<Changes, String>,
    /// Forbidden paths that changed, and that no tree holds.
    pub unseen: Vec<PathBuf>,
    pub origin: Origin<'a>,
}

pub enum Origin<'a> {
    /// The user's checkout is the work, so checks run there and what they write stays. The
    /// recorder's last snapshot is the tree.
    Checkout(Option<&'a mut Recorder>),
    Tree(&'a Snapshots, TreeId, GitState<'a>),
}

impl<'a> Candidate<'a> {
    /// What there is before any work: only commands can judge it.
    pub fn base(origin: Origin<'a>) -> Self {
        Self {
            changes: Err("there is no work yet".to_owned()),
            unseen: Vec::new(),
            origin,
        }
    }
}

#[derive(Clone)]
pub struct Judge<'a> {
    pub engine: &'a Engine,
    /// As for work in the user's checkout. Its path rules hold for the work and for the checks.
    pub confinement: Confinement,
    pub access: CheckAccess,
    /// Of the task's own commands, and of those that a queue adds.
    pub environment: CheckEnvironment,
    pub shared: SharedChecks,
    /// Runs the criteria in place of this machine's sandboxes.
    pub executor: Option<&'a dyn Executor>,
    /// The branch of the queue that the work belongs to. Its tasks share what they find out about a base.
    pub queue: Option<String>,
    /// For a run in place: what git ignores in the user's checkout, from its top. Every view borrows it.
    pub ignored: Vec<PathBuf>,
    /// For a job on a pool's machine: what its views get, as the user's machine has decided.
    pub order: Option<&'a DependencyOrder>,
    /// What evaluators are told of the task.
    pub assignment: Assignment,
    /// How the worker ended, if one ran.
    pub disposition: Option<Disposition>,
    /// What the reviewer has found in this task's work so far.
    pub reviewer_findings: Vec<Finding>,
    /// For an install of dependencies.
    pub timeout: Option<Duration>,
    /// Whether to look for weakened checks, in the diff and by probes.
    pub seeks_tampering: bool,
    /// Whether a list that fails on a view runs again before the failure counts.
    pub confirms_failures: bool,
    /// Relative to the workspace, with their text. A change to anything but the text that the run has is tampering.
    pub task_files: Vec<(PathBuf, String)>,
    /// Commands that have their answer already, or cannot have one. They are not run.
    pub known: Vec<Check>,
    /// How much is kept of each stream of a command.
    pub tail_bytes: usize,
    pub stop: &'a Stop,
    pub on_step: &'a dyn Fn(Step),
}

pub enum Step<'a> {
    Installing(&'a str),
    Probing,
    Started(&'a str),
    Ended(&'a CriterionResult),
    Warning(String),
}

#[derive(Default)]
pub struct Report {
    /// One for each criterion, in order.
    pub results: Vec<CriterionResult>,
    /// By criterion, for each command that was tried: how it went, or why it could not run.
    pub runs: BTreeMap<String, Ran>,
    /// What the commands ran as.
    pub lists: Vec<CheckList>,
    /// Broken path rules. Any of them is a hard stop.
    pub violations: Vec<Finding>,
    pub tamper: Option<evaluation::Judgement>,
    /// Each criterion that was run again for an evaluator, and whether it was seen to fail on the base.
    pub probed: BTreeMap<String, bool>,
    pub notes: Vec<Finding>,
    /// Someone else changed what the checks ran on, while they ran.
    pub disturbed: bool,
    /// Why it is not known what the checks wrote.
    pub trouble: Option<Error>,
    /// A check that is to pass without the work fails there too.
    pub broken_base: Option<Weather>,
}

impl Report {
    /// Without the trees that it is about. `was_cut_short` says that the probes may not have finished.
    pub fn judgement(&self, on_tamper: OnTamper, was_cut_short: bool) -> Judgement {
        Judgement {
            violations: self.violations.clone(),
            tamper: self
                .tamper
                .as_ref()
                .map(|found| on_tamper.weigh(found.verdict, was_cut_short)),
            trouble: self.trouble.as_ref().map(ToString::to_string),
            ..Judgement::of(&self.results, &self.lists)
        }
    }

    /// The files that commands left, by criterion.
    pub fn artifacts(&self) -> impl Iterator<Item = (&String, &[(String, Vec<u8>)])> {
        let files = self
            .runs
            .iter()
            .filter_map(|(id, ran)| Some((id, &ran.as_ref().ok()?.files[..])));
        files.filter(|(_, files)| !files.is_empty())
    }

    /// The first error that kept a command from running.
    pub fn ensure_ran(&self) -> Result<(), Error> {
        let failures = self.runs.values().filter_map(|run| run.as_ref().err());
        failures
            .chain(&self.trouble)
            .next()
            .cloned()
            .map_or(Ok(()), Err)
    }
}
