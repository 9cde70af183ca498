//! The record of a backlog.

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
    /// Its full name, and where it was at the start.
    pub branch: String,
    pub start: String,
    /// The branch that the user was on.
    pub base_branch: Option<String>,
    pub jobs: usize,
    pub checks: Vec<String>,
    /// The task that a checklist's item is, but for its id and goal.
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
    /// Where `checks` were typed, from the top.
    #[serde(default)]
    pub checks_in: Option<String>,
    /// False for a queue of an earlier release, until what it landed is on record as promises.
    #[serde(default)]
    pub has_promises: bool,
    /// The least grade that may land.
    #[serde(default)]
    pub require_proof: Option<Grade>,
    /// What was tried on the base before any work.
    #[serde(default)]
    pub common: Vec<CommonCheck>,
    /// The branch is built again whenever its base moves.
    #[serde(default)]
    pub follows_base: bool,
    /// The places of the tasks that a person has changed, until a process takes them up.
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
    /// Read from git, and never stored: how many commits of the base the branch lacks, and whether the base has all that has landed.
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

    /// alp chose its name, and so may delete it.
    pub fn has_own_branch(&self) -> bool {
        self.branch_name().strip_prefix("alp/") == Some(&*self.name)
    }

    /// How the branch stands to its base, if there is anything to say.
    pub fn standing(&self) -> Option<String> {
        let (base, name) = (self.base_name(), &self.name);
        match self.behind {
            _ if self.is_merged => Some(format!("{base} has all that has landed")),
            0 => None,
            count => Some(format!(
                "{base} has moved by {count} commit(s); `alp queue merge {name}` judges the work on it"
            )),
        }
    }

    /// The branch that the user was on, as git takes it.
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
    /// It will not land without a person.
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
    /// The directories that its `allowed_paths` lie in, from the top. None if it has none.
    #[serde(with = "paths")]
    pub areas: Vec<PathBuf>,
    pub runtime: String,
    pub rivals: usize,
    pub state: State,
    /// One for each rival. Once one has been picked it is the first.
    #[serde(with = "paths")]
    pub runs: Vec<PathBuf>,
    pub is_picked: bool,
    /// Its last commit, when the branch was last read.
    pub commit: Option<String>,
    pub reasons: Vec<String>,
    pub cost: Cost,
    /// The part of that which reviewers cost.
    #[serde(default)]
    pub review_cost: Cost,
    /// Of the run that was picked.
    #[serde(flatten)]
    pub proof: Proof,
    /// How often it has waited for its runtime since the queue was last resumed.
    pub waits: u32,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    /// Its reasons come from a merge with the branch.
    #[serde(default)]
    pub was_returned: bool,
    /// How often other work has landed first, and so sent it back. Each time gives it one more attempt.
    #[serde(default)]
    pub lost_races: u32,
    /// It failed just as the branch's tip does, so its work is judged again when the queue is resumed.
    #[serde(default)]
    pub is_spared: bool,
    /// The checks that failed on its work or its merge, and then passed on the same tree.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaky: Vec<Finding>,
    #[serde(skip)]
    pub stage: Stage,
}

/// How near an item that has not landed is to that.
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
    /// The reason of an item that had landed.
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

/// What an item is to do. It is read only when the item starts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Brief {
    pub file: TaskFile,
    #[serde(with = "path")]
    pub cwd: PathBuf,
    /// For work from a bundle: the commit that it started from, and its last.
    pub imported: Option<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<crate::backlog::Origin>,
}
