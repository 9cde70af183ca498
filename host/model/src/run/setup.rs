//! What later commands need in order to go on with a run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::ids::TreeId;
use crate::text::{path, paths};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Setup {
    /// What `scope.cwd` is relative to.
    #[serde(with = "path")]
    pub cwd: PathBuf,
    pub strict: bool,
    /// The repository's git directory, and its inode, which a rename keeps.
    #[serde(with = "path")]
    pub repository: PathBuf,
    pub repository_inode: u64,
    /// The task files, first to last, as they were before any worker could reach them.
    pub chain: Vec<TaskFile>,
    /// For a run with no worker: the commit that the work is compared with.
    pub judged_against: Option<String>,
    /// Where alp's own output goes, which is no change of a worker's.
    #[serde(with = "paths")]
    pub own_output: Vec<PathBuf>,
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
}
