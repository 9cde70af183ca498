//! A session's tree of executions, and the rules by which it may change.

mod admission;
mod execution;
pub mod limits;
mod scoping;
mod transitions;
mod tree;

pub use admission::check_overlap;
pub use execution::{CancelReason, Cancellation, Ending, Execution, Status};
pub use scoping::{ScopeRequest, check_workspace};
pub use tree::{Allowance, Session, Tree};

/// The role at the root of a session.
pub const MAIN: &str = "main";
/// The only role that may write.
pub const WORKER: &str = "worker";
/// The user, where a record says who asked for something.
pub const PRINCIPAL: &str = "principal";

#[cfg(test)]
mod properties;
#[cfg(test)]
mod tests;
