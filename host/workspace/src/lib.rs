//! What changed in a working tree, and whether a writer left git a new way to run code.
//!
//! An agent can write `.git`, so nothing here starts a program: the few repositories that need git
//! itself get it through a [`GitRunner`], which is sandboxed. The user's index, refs and objects
//! are only read.

mod attributes;
mod changes;
mod files;
mod git;
mod guard;
mod history;
mod ignores;
mod index;
mod journal;
mod objects;
mod patch;
mod recorder;
mod repository;
mod scanner;
mod status;
mod tree;
mod walk;

pub use changes::{Change, ChangeKind, Changes, Side};
pub use git::{GitCall, GitRunner};
pub use guard::{Guard, Violation};
pub use patch::{DiffLine, FileDiff, lines as diff_lines};
pub use recorder::Recorder;
pub use repository::Repository;
