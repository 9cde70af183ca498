//! The gate: a worker gets a task, and only the task's criteria decide whether it is done.
//!
//! [`run`] and [`check`] take their task files as values and tell of their progress through
//! [`Event`]s, so a session's supervisor can do both for a client that it cannot trust.

mod apply;
mod check;
mod event;
pub mod evidence;
mod git;
mod launcher;
mod lint;
mod paths;
mod plan;
pub mod report;
mod request;
mod run;
mod scratch;
pub mod task;
mod worktree;

pub use apply::{Applied, apply, discard};
pub use check::{Baseline, BaselineHop, check};
pub use event::{Event, OnEvent};
pub use evidence::{Run, Runs, Summary, attempt_facts, garbage};
pub use launcher::{Assignment, Launched, Launcher, Role, Standalone};
pub use plan::{Plan, plan};
pub use request::Request;
pub use run::{Resumption, resume, run};
pub use task::{chain_schema, task_schema};
