//! What later commands need in order to go on with a run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::action::CommonCheck;
use crate::cost::Dollars;
use crate::ids::TreeId;
use crate::proof::Grade;
use crate::text::{path, paths};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// What `scope.cwd` is relative to.
    #[serde(with = "path")]
    pub cwd: PathBuf,
    pub strict: bool,
    /// The checkout in which it started.
    #[serde(with = "path")]
    pub top: PathBuf,
    /// The repository's git directory, and its inode, which a rename keeps.
    #[serde(with = "path")]
    pub repository: PathBuf,
    pub repository_inode: u64,
    /// The task files, first to last, as they were before any worker could reach them.
    pub chain: Vec<TaskFile>,
    /// For a run with no worker: the commit that the work is compared with.
    pub judged_against: Option<String>,
    /// The paths to which alp's own output goes. Changes to them are not the worker's.
    #[serde(with = "paths")]
    pub own_output: Vec<PathBuf>,
    pub rebase: Option<Rebase>,
    pub may_change_tests: Vec<String>,
    /// The spending limit for the whole run.
    pub max_usd: Option<Dollars>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub require_proof: Option<Grade>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub queued: Option<Queued>,
    /// Workers and checks get copies of the checkout, even for a run in place. False inside a session, with no sandbox, and for a
    /// run from an earlier release: those use the checkout itself.
    pub works_on_copies: bool,
    /// It is a run of `alp do`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_goal: bool,
    /// Where its agents and checks run, if that is not this machine.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pool: Option<String>,
}

/// What a queue adds to a task. Such a run is isolated, and has one hop.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Queued {
    /// The full name of the branch that the task is to land on. `start` is the commit that the task starts from.
    pub branch: String,
    pub start: String,
    /// Commands that it must pass besides its own.
    pub checks: Vec<String>,
    /// The directory in which the user gave `checks`, relative to the top. Defaults to the one in which the task was named.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checks_in: Option<String>,
    /// Paths that the worker may not see, because they would reveal the criteria of the queue's other tasks.
    #[serde(with = "paths")]
    pub hidden: Vec<PathBuf>,
    /// Which of the task's `best_of` rivals this run is.
    pub rival: Option<usize>,
    /// The commit of work that was done elsewhere. No worker runs.
    pub imported: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub common: Vec<CommonCheck>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<crate::backlog::Origin>,
}

/// The last rebase of an isolated run's work onto a newer base.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebase {
    /// The index, from 0, of the hop that was rebased. It now includes the work of the hops before it.
    pub hop: usize,
    /// The paths that conflicted. `carried` has those that earlier hops changed. Both are relative to the top of the repository.
    #[serde(with = "paths")]
    pub conflicts: Vec<PathBuf>,
    #[serde(with = "paths")]
    pub carried: Vec<PathBuf>,
    /// A worker that was told of the conflicts has ended well.
    #[serde(default)]
    pub is_answered: bool,
}

impl Rebase {
    /// The conflicts that no worker has dealt with yet.
    pub fn open_conflicts(&self) -> &[PathBuf] {
        if self.is_answered {
            &[]
        } else {
            &self.conflicts
        }
    }
}

/// A move of a branch from one commit to another. None means that the branch does not exist on that side.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Move {
    /// Its full name.
    pub branch: String,
    pub from: Option<String>,
    pub to: Option<String>,
}

impl Move {
    #[must_use]
    pub fn back(&self) -> Self {
        Self {
            branch: self.branch.clone(),
            from: self.to.clone(),
            to: self.from.clone(),
        }
    }

    pub fn name(&self) -> &str {
        self.branch
            .strip_prefix("refs/heads/")
            .unwrap_or(&self.branch)
    }
}

/// One `apply`, with what it takes to undo it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Delivery {
    /// The checkout before and after, if it was touched.
    pub files: Option<(TreeId, TreeId)>,
    pub commits: Option<Move>,
    /// The worktree's `applied_hops` and `applied` as they were before this delivery.
    pub earlier: (usize, Option<TreeId>),
}

/// A task file as a value, so that it can be read in one process and run in another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TaskFile {
    /// Absolute, as it was named.
    #[serde(with = "path")]
    pub path: PathBuf,
    /// With symlinks resolved.
    #[serde(with = "path")]
    pub real_path: PathBuf,
    pub content: Result<String, Error>,
    /// The hop during which it appeared.
    pub written_by: Option<usize>,
}

/// An isolated run's own workspace.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Worktree {
    #[serde(with = "path")]
    pub path: PathBuf,
    /// The top of the user's own checkout.
    #[serde(with = "path")]
    pub checkout: PathBuf,
    #[serde(with = "path")]
    pub git_dir: PathBuf,
    pub applied_hops: usize,
    pub removed: bool,
    /// The tree that it was made from.
    #[serde(default)]
    pub base: Option<TreeId>,
    /// The last tree that was applied.
    #[serde(default)]
    pub applied: Option<TreeId>,
    /// The commit that it was made from.
    #[serde(default)]
    pub commit: Option<String>,
    #[serde(default)]
    pub deliveries: Vec<Delivery>,
    /// The workspace was removed after its work was applied, and the apply has since been undone.
    #[serde(default)]
    pub undone: bool,
    /// For a run in place: the one hop, from 0, that has this copy of the checkout.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub in_place_hop: Option<usize>,
}

impl Worktree {
    /// The latest tree of this workspace that has been in the user's checkout.
    pub fn delivered(&self) -> Option<&TreeId> {
        self.applied.as_ref().or(self.base.as_ref())
    }
}
