//! A directory made from a tree, with a git directory of its own: an isolated run's workspace, or
//! the throwaway copy that checks run on.

mod config;
mod content;
mod git_directory;
mod record;
mod references;

use std::collections::BTreeMap;
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use alp_model::ids::TreeId;
use alp_model::{Code, Error};
use anyhow::Result;

pub(crate) use self::content::check_out;
pub(crate) use self::git_directory::basic_config;
pub use self::git_directory::{GitState, alternates_of, give_git_directory};
pub use self::record::{GitRecord, RepositoryDescription};
use crate::changes::from_workspace;
use crate::checkout::Checkout;
use crate::files::MAX_FILE_BYTES;
use crate::followed;
use crate::rules::PathRules;
use crate::snapshots::{Snapshots, oid};
use crate::tree::{Blob, Stamp};

pub struct View {
    pub checkout: Checkout,
    files: WrittenEntries,
}

/// Each entry of the tree, with its status once it was written. A submodule has none, and nor has
/// a file that the user's sparse checkout leaves out.
type WrittenEntries = BTreeMap<PathBuf, (Blob, Option<Metadata>)>;

impl View {
    /// `directory` must be empty.
    pub fn create(
        snapshots: &Snapshots,
        tree: &TreeId,
        directory: &Path,
        state: GitState,
    ) -> Result<Self> {
        let create = || {
            alp_fs::own::create_dir_all(directory)?;
            let directory = followed::resolve(directory)?;
            let files = content::write(snapshots, oid(tree)?, &directory)?;
            git_directory::create(snapshots, &directory, state, &files)?;
            Ok(Self {
                checkout: snapshots.checkout.beside(&directory)?,
                files,
            })
        };
        create().map_err(|error: anyhow::Error| match error.downcast::<Error>() {
            Ok(coded) => coded.into(),
            Err(error) => {
                let message = format!("cannot make a workspace in {}: {error:#}", directory.display());
                Error::new(Code::WorktreeFailed, message).hint("check that there is room, and that `git checkout` works in this repository").into()
            }
        })
    }

    /// The files that it was made with, from the top of the repository.
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.files
            .range(path.to_owned()..)
            .next()
            .is_some_and(|(first, _)| first.starts_with(path))
    }

    /// The view's original files that have since been changed or removed, relative to the workspace of `rules`.
    pub fn rewritten(&self, snapshots: &Snapshots, rules: &PathRules) -> Result<Vec<PathBuf>> {
        let objects = snapshots.objects()?;
        let top = self.checkout.files()?;
        let differs = |path: &Path, blob: Blob, was: &Metadata| {
            let touched = !top
                .metadata(path)
                .is_ok_and(|now| Stamp::of(&now) == Stamp::of(was));
            touched
                && !top
                    .read(path, MAX_FILE_BYTES)
                    .is_ok_and(|now| objects.read(blob.id).is_ok_and(|then| then == now))
        };
        let changed = self.files.iter().filter(|(path, (blob, status))| {
            status.as_ref().is_some_and(|was| differs(path, *blob, was))
        });
        Ok(changed
            .map(|(path, _)| from_workspace(&rules.prefix, path))
            .collect())
    }
}
