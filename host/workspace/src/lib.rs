//! Working trees: what changed in one, new ones made from a tree, and whether a writer left git a
//! new way to run code.
//!
//! An agent can write `.git`, so nothing here starts a program: git is reached through [`Git`],
//! which confines it.

mod attributes;
mod bundle;
mod changes;
mod checkout;
mod commits;
mod config_file;
mod entries;
mod files;
mod followed;
mod git;
mod guard;
mod history;
mod hook;
mod ignores;
mod index;
mod journal;
mod land;
mod lfs;
mod made_by_tools;
mod merge;
mod objects;
mod packs;
mod patch;
mod recorder;
mod refs;
mod remotes;
mod repository;
mod rescue;
mod rules;
mod scanner;
mod snapshots;
mod tree;
mod untracked;
mod view;
mod walk;
mod worker_commits;

pub use changes::{Change, ChangeKind, Changes, Side};
pub use changes::{from_top, from_workspace};
pub use checkout::Checkout;
pub use entries::Entry;
pub use files::{copy_tree, remove_tree};
pub use followed::is_copy_of;
pub use git::{Git, GitCall};
pub use guard::{Guard, Violation};
pub use hook::Hook;
pub use land::StagedEdits;
pub use lfs::LfsPointer;
pub use made_by_tools::{is_build_cache, is_bytecode};
pub use merge::{Merged, OURS, THEIRS};
pub use patch::{DiffLine, FileDiff, lines as diff_lines};
pub use recorder::{Recorder, Writer, WrittenPaths};
pub use repository::Repository;
pub use rescue::Rescue;
pub use rules::PathRules;
pub use scanner::Snapshot;
pub use snapshots::{NewFile, Snapshots};
pub use tree::Mode;
pub use untracked::exclusion;
pub use view::{
    GitRecord, GitState, RepositoryDescription, View, alternates_of, give_git_directory,
};
pub use worker_commits::Commit;
