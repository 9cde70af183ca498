//! A backlog: many tasks, worked on side by side, and landed on one branch through a merge queue.
//!
//! The database is the record. Every step can be cut off at any moment, and done again.

mod fetch;
mod finished;
mod github;
mod intake;
mod items;
mod landing;
mod leftovers;
mod moved;
mod preflight;
mod program;
mod pull_request;
mod queues;
mod refusals;
mod reload;
mod revise;
mod runner;
mod slots;
mod sources;
mod spending;
mod work;

pub use fetch::FetchedSource;
pub use intake::{Intake, PlannedQueue, Preview};
pub use items::checks_in;
pub use leftovers::{Discarded, Leftovers, discard};
pub use pull_request::{Comments, review_comments, update_pull_request};
pub use queues::{busy, cancel, find, find_here, read, wait};
pub use reload::reload;
pub use revise::{Merge, Task, merge, outdated, revise, undo_merge};
pub use runner::{News, RunMode, run};
pub use sources::{Backlog, GoalTask, id_for, source_named};
