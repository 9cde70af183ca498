//! What a merge queue needs from its branch.

use alp_model::promise::Promise;
use anyhow::Result;

use crate::{Accepted, Verified};

/// A task of the queue whose work is on the branch.
pub struct OwnTask {
    /// Its place in its queue.
    pub index: usize,
    pub promise: Promise,
    pub commit: String,
    /// The runs that must land before it.
    pub needs: Vec<String>,
    /// True if the run's record no longer accepts this work.
    pub is_outdated: bool,
}

pub trait Branch {
    /// The branch's current commit. Recreates the branch if it was deleted.
    fn tip(&self) -> Result<String>;

    /// Keeps git from pruning a commit that workers may start from.
    fn keep(&self, commit: &str) -> Result<()>;

    /// Takes a lock that blocks decisions on any work until the returned guard is dropped.
    fn hold_decisions(&self) -> Result<Box<dyn Send>>;

    /// Whether the run's record still accepts exactly this work.
    fn stands(&self, work: &Accepted) -> bool;

    /// The entries of `landed` that are this queue's tasks, in the same order.
    fn own_tasks(&self, landed: &[(Promise, String)]) -> Result<Vec<OwnTask>>;

    /// The work that the task's record accepts now, if it is still available to merge.
    fn work_of(&self, index: usize) -> Option<Accepted>;

    /// The base branch's commit, if the queue follows its base and `tip` lacks that commit.
    fn base_to_follow(&self, tip: &str) -> Option<String>;

    /// The commit before `tasks`, if the history may be cut there: every later commit belongs to `tasks`, is as alp
    /// made it, and is not shared. If `base` is given, it must contain that commit, or the base branch must once have
    /// contained it.
    fn cut_before(
        &self,
        tip: &str,
        tasks: &[&OwnTask],
        base: Option<&str>,
    ) -> Result<Option<String>>;

    /// Makes a commit on `tip` that reverts the work of `tasks`. The inner error describes a conflict.
    fn revert(&self, tip: &str, tasks: &[&OwnTask]) -> Result<Result<String, String>>;

    /// Returns a commit that contains both `tip` and `base`. The inner error describes a conflict.
    fn join(&self, tip: &str, base: &str) -> Result<Result<String, String>>;

    /// Moves the branch from `from` to `to`, which adds `works`. False if the branch was no longer at `from`, or may no
    /// longer be cut.
    fn advance(&self, from: &str, to: &Verified, works: &[&Accepted]) -> Result<bool>;
}
