//! The gate: a worker gets a task, and only the task's criteria decide whether it is done.
//!
//! A [`Call`] holds its task files as values and tells of its progress through [`Event`]s, so a
//! session's supervisor can answer it for a client that it cannot trust.

mod call;
mod chain;
mod check;
mod conflicts;
mod context;
mod decide;
mod delivery;
mod dispatch;
mod enqueue;
mod event;
mod garbage;
mod hop;
mod isolation;
mod judge;
mod lint;
mod load;
mod meaning;
mod own_output;
mod plan;
mod preflight;
mod prompt;
mod queued;
mod rebase;
mod request;
mod resume;
mod runs;
mod scrub;
mod shell;
mod standalone;
mod unseen;
mod upgrade;
mod usual;
mod weather;

pub use call::{Call, Listing, answer};
pub use check::{Baseline, BaselineHop};
pub use context::Gate;
pub use decide::decide;
pub use delivery::{
    Applied, BranchContents, IGNORED, Lander, QueueBranch, Removal, Target, Undone, apply,
    close_landed, discard, export, finish_landings, import, merge_branch, patch, undo, undo_merge,
    vouch,
};
pub use dispatch::{DispatchRequest, dispatch};
pub use enqueue::with_criteria;
pub use event::{Event, OnEvent};
pub use garbage::garbage;
pub use plan::{ChainPreview, merged_hops, plan};
pub use preflight::installed_agents;
pub use queued::TaskOutline;
pub use request::Request;
pub use resume::{Resumption, resume};
pub use runs::{RunSearch, Runs, clock};
pub use shell::shell;
pub use standalone::Standalone;
