//! What a merge queue needs from its branch.

use alp_model::promise::Promise;
use anyhow::Result;

use crate::{Accepted, Verified};

/// A task of the queue, whose work the branch has.
pub struct OwnTask {
    /// Its place in its queue.
    pub index: usize,
    pub promise: Promise,
    pub commit: String,
    /// The runs that must land before it.
    pub needs: Vec<String>,
    /// Its run's record no longer accepts this work.
    pub is_outdated: bool,
}

pub trait Branch {
    /// Where it is now. A branch that is gone is made again.
    fn tip(&self) -> Result<String>;

    /// Keeps git from pruning a commit that workers may start from.
    fn keep(&self, commit: &str) -> Result<()>;

    /// While the answer lasts, no one can decide on any work.
    fn hold_decisions(&self) -> Result<Box<dyn Send>>;

    /// Whether its run's record still accepts just this.
    fn stands(&self, work: &Accepted) -> bool;

    /// Those of `landed` that are the queue's own, in the same order.
    fn own_tasks(&self, landed: &[(Promise, String)]) -> Result<Vec<OwnTask>>;

    /// What the task's record accepts now, if that is still there to be merged.
    fn work_of(&self, index: usize) -> Option<Accepted>;

    /// The commit of the base, if the branch is to follow that and `tip` lacks it.
    fn base_to_follow(&self, tip: &str) -> Option<String>;

    /// The commit before `tasks`, if the history may be cut there: all that follows is theirs, as
    /// alp made it, and no one else has it. With a `base`, that must stand for all that comes before.
    fn cut_before(
        &self,
        tip: &str,
        tasks: &[&OwnTask],
        base: Option<&str>,
    ) -> Result<Option<String>>;

    /// A new commit on `tip` without the work of `tasks`. The inner error tells of a conflict.
    fn revert(&self, tip: &str, tasks: &[&OwnTask]) -> Result<Result<String, String>>;

    /// A commit that has both. The inner error tells of a conflict.
    fn join(&self, tip: &str, base: &str) -> Result<Result<String, String>>;

    /// `to` adds `works`. False if the branch was no longer at `from`, or may no longer be cut.
    fn advance(&self, from: &str, to: &Verified, works: &[&Accepted]) -> Result<bool>;
}
