//! The one judge. Gate attempts, `alp gate judge` and a session's requirements all come here.
//!
//! A report is about one tree. Checks run in the user's checkout only while that is the tree, and
//! otherwise on a view that is made from it.

mod artifacts;
mod candidate_tree;
mod comparison;
mod confirm;
mod criteria;
mod executor;
mod known_failures;
mod leaks;
mod location;
mod memory;
mod new_tests;
mod remote;
mod review;
mod rules;
mod shown;
mod steps;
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
pub use supplies::{
    DependencyRequest, TargetView, ViewDependencies, layers_of, written_to_borrowed,
};

pub struct Candidate<'a> {
    /// The changes from the base to the tree, or why they are unknown.
    pub changes: Result<Changes, String>,
    /// Forbidden paths that changed but are in no tree, such as ignored files.
    pub unseen: Vec<PathBuf>,
    pub origin: Origin<'a>,
}

pub enum Origin<'a> {
    /// The work is in the user's checkout, so checks run there and their writes stay. The tree is the recorder's last snapshot.
    Checkout(Option<&'a mut Recorder>),
    Tree(&'a Snapshots, TreeId, GitState<'a>),
}

impl<'a> Candidate<'a> {
    /// The base as a candidate, before any work. It has no changes, so only commands can judge it.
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
    /// The sandbox settings, with paths as in the user's checkout. The path rules apply to both the work and the checks.
    pub confinement: Confinement,
    pub access: CheckAccess,
    /// The environment of the task's own commands. `shared` has the commands that a queue adds, and their environment.
    pub environment: CheckEnvironment,
    pub shared: SharedChecks,
    /// Runs the criteria in place of this machine's sandboxes.
    pub executor: Option<&'a dyn Executor>,
    /// The branch of the queue that the work belongs to. Tasks of one queue share cached results for a base.
    pub queue: Option<String>,
    /// For a run in place: the paths that git ignores in the user's checkout, relative to its top. Every view borrows them.
    pub ignored: Vec<PathBuf>,
    /// For a job on a pool's machine: the dependencies that the user's machine chose for the job's views.
    pub order: Option<&'a DependencyRequest>,
    /// What evaluators are told of the task.
    pub assignment: Assignment,
    /// How the worker ended, if one ran.
    pub disposition: Option<Disposition>,
    /// What the reviewer has found in this task's work so far.
    pub reviewer_findings: Vec<Finding>,
    /// The time limit for installing dependencies.
    pub timeout: Option<Duration>,
    /// Whether to look for weakened checks, in the diff and by probes.
    pub seeks_tampering: bool,
    /// Whether a list that fails on a view runs again before the failure counts.
    pub confirms_failures: bool,
    /// The task files' paths, relative to the workspace, and the text that the run uses. Changing one to other text is tampering.
    pub task_files: Vec<(PathBuf, String)>,
    /// Commands whose result is already known, or that cannot run. The judge does not run them.
    pub known: Vec<Check>,
    /// How many bytes to keep from the end of a command's stdout and stderr.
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
    /// The lists into which the commands were grouped.
    pub lists: Vec<CheckList>,
    /// Broken path rules. Any of them is a hard stop.
    pub violations: Vec<Finding>,
    pub tamper: Option<evaluation::Judgement>,
    /// Each criterion that was run again for an evaluator, and whether it was seen to fail on the base.
    pub probed: BTreeMap<String, bool>,
    pub notes: Vec<Finding>,
    /// Someone else changed the checks' files while the checks ran.
    pub disturbed: bool,
    /// An error that makes the results unreliable: alp could not tell what the checks wrote, or the pool failed.
    pub trouble: Option<Error>,
    /// Set if a check that should pass without the work fails on the base too.
    pub broken_base: Option<Weather>,
}

impl Report {
    /// The report as a judgement, without the tree ids. `was_cut_short` means that the probes may not have finished.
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

    /// Fails with the first error that kept a command from running, or else with `trouble`.
    pub fn ensure_ran(&self) -> Result<(), Error> {
        let failures = self.runs.values().filter_map(|run| run.as_ref().err());
        failures
            .chain(&self.trouble)
            .next()
            .cloned()
            .map_or(Ok(()), Err)
    }
}
