//! What a merge queue needs from its branch.

use anyhow::Result;

use crate::{Accepted, Verified};

pub trait Branch {
    /// Where it is now. A branch that is gone is made again.
    fn tip(&self) -> Result<String>;

    /// Keeps git from pruning a commit that workers may start from.
    fn keep(&self, commit: &str) -> Result<()>;

    /// While the answer lasts, no one can decide on any work.
    fn hold_decisions(&self) -> Result<Box<dyn Send>>;

    /// Whether its run's record still accepts just this.
    fn stands(&self, work: &Accepted) -> bool;

    /// `to` adds `works`. False if the branch was no longer at `from`.
    fn advance(&self, from: &str, to: &Verified, works: &[&Accepted]) -> Result<bool>;
}
