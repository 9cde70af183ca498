//! What commands print. A released field is never renamed or removed.

mod listed;
mod result;
mod tree;
mod tree_text;

pub use listed::ListedDelegation;
pub use result::{Metadata, ResultView};
pub use tree::{DelegationCount, Limits, NodeView, TreeSummary, TreeUsage, TreeView};

/// Every execution is a process on this machine.
const BACKEND: &str = "local";
