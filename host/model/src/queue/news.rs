//! What the merge queue tells the rest of a queue.

use crate::evaluation::Finding;

/// Why accepted work did not land.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Setback {
    /// For a person.
    pub reasons: Vec<String>,
    /// The text for the worker. A conflict has none, because the rebase describes it.
    pub facts: Option<String>,
    /// The names of what failed, which a person's decision can then waive.
    pub failures: Vec<String>,
    /// It is not known that the work is at fault, so no worker can help.
    pub is_unknown: bool,
    /// The work clashes with other work that its worker could not have seen.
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

/// A message from the merge queue. Tasks are identified by their index in the queue.
#[derive(Clone, Debug, PartialEq)]
pub enum MergeNews {
    /// The complete list of runs whose work is on the branch, each with its commit.
    Read(Vec<(String, String)>),
    /// The commit that workers start from. The branch may not have moved to it yet.
    Tip(String),
    /// The tip now includes the task's work. `Unmerged` means that it no longer does.
    Merged(usize),
    Unmerged(usize),
    Landed(usize, String),
    /// The task had landed, but is merged and judged again because the branch is being rebuilt.
    Reopened(usize),
    Returned(usize, Setback),
    /// A check failed on its merge, and then passed.
    Flaky(usize, Finding),
    /// Its run has changed since it was accepted, or a task that it needs has been taken out.
    Withdrawn(usize),
    /// Nothing more can land, for the given reason. The listed tasks, if any, stay accepted.
    Held(Vec<usize>, String),
    /// Nothing is left that could land. Sent once for each request to settle.
    Settled,
}

impl MergeNews {
    /// The task whose state this message changes, if it is about a single task.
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
