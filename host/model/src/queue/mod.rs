//! The record of a queue and its tasks.

mod board;
mod money;
mod news;
mod order;
mod schedule;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use board::{Board, Todo, WorkOutcome};
pub use news::{MergeNews, Setback};
pub use order::{Needs, OrderError};

use crate::Time;
use crate::action::CommonCheck;
use crate::cost::{Cost, Dollars};
use crate::evaluation::Finding;
use crate::proof::{Grade, Proof};
use crate::run::{Move, TaskFile};
use crate::text::{path, paths};

pub const MAX_TASKS: usize = 10_000;
const MAX_FLAKES: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Queue {
    pub name: String,
    #[serde(with = "path")]
    pub dir: PathBuf,
    /// The top of the user's checkout.
    #[serde(with = "path")]
    pub top: PathBuf,
    /// The full ref name of the queue's branch. `start` is the commit at which the branch started.
    pub branch: String,
    pub start: String,
    /// The branch that the user was on.
    pub base_branch: Option<String>,
    pub jobs: usize,
    pub checks: Vec<String>,
    /// The template for tasks that are made from checklist items. Each item supplies the id and the goal.
    pub goal_task: Option<serde_json::Value>,
    pub max_usd: Option<Dollars>,
    pub until: Option<Time>,
    pub no_sandbox: bool,
    #[serde(with = "paths")]
    pub hidden: Vec<PathBuf>,
    pub started_at: Time,
    pub ended_at: Option<Time>,
    /// Why it ended with work left.
    pub stopped: Option<String>,
    pub is_cancelled: bool,
    /// The directory in which the user gave `checks`, relative to the top of the checkout.
    #[serde(default)]
    pub checks_in: Option<String>,
    /// False for a queue from an earlier release, until promises have been stored for its landed tasks.
    #[serde(default)]
    pub has_promises: bool,
    /// The least grade that may land.
    #[serde(default)]
    pub require_proof: Option<Grade>,
    /// The common checks, which were tried on the base before any work.
    #[serde(default)]
    pub common: Vec<CommonCheck>,
    /// The branch is built again whenever its base moves.
    #[serde(default)]
    pub follows_base: bool,
    /// The indexes of the tasks that a person has changed, and that no running queue has handled yet.
    #[serde(default)]
    pub revised: Vec<usize>,
    /// The moves of its base that can be undone, oldest first.
    #[serde(default)]
    pub merges: Vec<Move>,
    /// The ids of the pull request's comments that workers have been given.
    #[serde(default)]
    pub heard_comments: Vec<String>,
    #[serde(default)]
    pub is_discarded: bool,
    /// How many commits of the base the branch lacks. This and `is_merged` are read from git, and never stored.
    #[serde(default)]
    pub behind: usize,
    #[serde(default)]
    pub is_merged: bool,
    /// Where its agents and checks run, if that is not this machine.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
}

impl Queue {
    pub fn base_name(&self) -> &str {
        self.base_branch.as_deref().unwrap_or("HEAD")
    }

    /// Whether alp chose the branch's name, and so may delete the branch.
    pub fn has_own_branch(&self) -> bool {
        self.branch_name().strip_prefix("alp/") == Some(&*self.name)
    }

    /// A sentence on how the branch compares with its base, if there is anything to report.
    pub fn standing(&self) -> Option<String> {
        let base = self.base_name();
        let name = &self.name;
        match self.behind {
            _ if self.is_merged => Some(format!("{base} has all that has landed")),
            0 => None,
            count => Some(format!(
                "{base} has moved by {count} commit(s); `alp queue merge {name}` judges the work on it"
            )),
        }
    }

    /// The ref of the branch that the user was on, or `HEAD`.
    pub fn base_ref(&self) -> String {
        self.base_branch
            .as_ref()
            .map_or("HEAD".to_owned(), |name| format!("refs/heads/{name}"))
    }

    pub fn branch_name(&self) -> &str {
        self.branch
            .strip_prefix("refs/heads/")
            .unwrap_or(&self.branch)
    }
}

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
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum State {
    Landed,
    Escalated,
    HardStop,
    Blocked,
    #[default]
    Pending,
    Running,
}

impl State {
    /// Whether the item cannot land unless a person acts.
    pub fn has_failed(self) -> bool {
        matches!(self, Self::Escalated | Self::HardStop | Self::Blocked)
    }
}

/// One task of a queue.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub id: String,
    /// The start of its goal, on one line.
    pub title: String,
    /// As `file:line`.
    pub place: String,
    pub needs: Vec<String>,
    /// The directories that contain its `allowed_paths`, relative to the top. Empty if it has no `allowed_paths`.
    #[serde(with = "paths")]
    pub areas: Vec<PathBuf>,
    pub runtime: String,
    pub rivals: usize,
    pub state: State,
    /// One run directory for each rival. Once a rival has been picked, its run comes first.
    #[serde(with = "paths")]
    pub runs: Vec<PathBuf>,
    pub is_picked: bool,
    /// Its last commit, when the branch was last read.
    pub commit: Option<String>,
    pub reasons: Vec<String>,
    pub cost: Cost,
    /// The part of `cost` that was spent on reviewers.
    #[serde(default)]
    pub review_cost: Cost,
    /// The proof of the run that was picked.
    #[serde(flatten)]
    pub proof: Proof,
    /// How often it has waited for its runtime since the queue was last resumed.
    pub waits: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// The merge queue sent the item back, and `reasons` says why.
    #[serde(default)]
    pub was_returned: bool,
    /// How often the item was sent back because other work landed first. Each time gives it one more attempt.
    #[serde(default)]
    pub lost_races: u32,
    /// The item failed in the same way as the branch's tip, so its work is judged again when the queue is resumed.
    #[serde(default)]
    pub is_spared: bool,
    /// The checks that failed on its work or its merge, and then passed on the same tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<Finding>,
    #[serde(skip)]
    pub stage: Stage,
}

/// How close an item is to landing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stage {
    #[default]
    Unfinished,
    /// It does not start again before the queue is resumed.
    Held,
    /// It needs no worker, and so costs nothing more.
    Accepted,
    /// Other tasks can build on it, while it waits for every promise to be checked.
    Merged,
}

impl Item {
    /// The reason shown for an item whose commit has disappeared from the branch.
    pub const LOST: &str = "it landed, but the branch no longer has its commit";

    pub fn note_flake(&mut self, flake: Finding) {
        if !self.flaky.contains(&flake) && self.flaky.len() < MAX_FLAKES {
            self.flaky.push(flake);
        }
    }

    /// The name of the run that was picked, or of the first rival's.
    pub fn run_name(&self) -> Option<String> {
        Some(
            self.runs
                .first()?
                .file_name()?
                .to_string_lossy()
                .into_owned(),
        )
    }
}

/// An item's task. It is read only when the item starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ItemTask {
    pub file: TaskFile,
    #[serde(with = "path")]
    pub cwd: PathBuf,
    /// For work from a bundle: the commit that the work started from, and its last commit.
    pub imported: Option<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<crate::backlog::Origin>,
}
