//! What the merge queue tells the rest of a queue.

use crate::evaluation::Finding;

/// Why accepted work did not land.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setback {
    /// For a person.
    pub reasons: Vec<String>,
    /// For the worker. A conflict has none, since the rebase tells of it.
    pub facts: Option<String>,
    /// The names of what failed, which a person's decision can then waive.
    pub failures: Vec<String>,
    /// It is not known that the work is at fault, so no worker can help.
    pub is_unknown: bool,
    /// It clashes with work that its worker could not have seen.
    pub is_race: bool,
}

impl Setback {
    pub fn unknown(reason: impl Into<String>) -> Self {
        Self {
            reasons: vec![reason.into()],
            is_unknown: true,
            ..Self::default()
        }
    }
}

/// Tasks are named by their place in the queue.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeNews {
    /// The branch has the work of just these runs, each in that commit.
    Read(Vec<(String, String)>),
    /// The commit that workers start from. The branch may not be there yet.
    Tip(String),
    /// That commit has the task's work, or no longer has it.
    Merged(usize),
    Unmerged(usize),
    Landed(usize, String),
    /// It had landed, and is merged and judged again since the branch is being built anew.
    Reopened(usize),
    Returned(usize, Setback),
    /// A check failed on its merge, and then passed.
    Flaky(usize, Finding),
    /// Its run has changed since it was accepted, or a task that it needs has been taken out.
    Withdrawn(usize),
    /// These stay accepted, and nothing more can land, for this reason. There may be none.
    Held(Vec<usize>, String),
    /// Once for each time that it was asked: nothing is left that could land.
    Settled,
}

impl MergeNews {
    /// The one task whose state it changes.
    pub fn task(&self) -> Option<usize> {
        match self {
            Self::Merged(index)
            | Self::Unmerged(index)
            | Self::Landed(index, _)
            | Self::Reopened(index)
            | Self::Returned(index, _)
            | Self::Withdrawn(index) => Some(*index),
            Self::Read(_) | Self::Tip(_) | Self::Flaky(..) | Self::Held(..) | Self::Settled => None,
        }
    }
}
