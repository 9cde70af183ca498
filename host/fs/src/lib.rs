//! The one way to reach what a sandbox has written.
//!
//! A sandbox can replace any name with a link, a pipe or a huge file, also while alp is looking.
//! So the kernel resolves each path from an open directory, in the same call that uses it.

mod directory;
mod opens;
pub mod own;
mod path;
mod trees;
mod writing;

pub use directory::{Entry, Kind, UntrustedDir, is_absent, read_bounded};
pub use path::RepoPath;
