//! A copy of what git could not restore, made before a writer works in the user's own directory.

mod files;
mod references;

use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, own};
use alp_model::agent_details::Rescued;
use alp_model::scope::WriteScope;
use alp_model::text::path_to_text;
use anyhow::Result;

use self::files::KeptFiles;
use self::references::KeptReferences;
use crate::{Checkout, remove_tree};

/// A result names at most this many of each kind. The directory has them all.
const MOST_NAMED: usize = 200;

pub struct Rescue {
    directory: PathBuf,
    files: KeptFiles,
    references: Option<KeptReferences>,
}

impl Rescue {
    /// `directory` is new, and no sandbox may write it. If alp is killed, all the copies stay there.
    pub fn prepare(
        workspace: &Path,
        checkout: Option<Checkout>,
        scope: &WriteScope,
        directory: &Path,
    ) -> Result<Self> {
        own::create_dir_all(directory)?;
        let place = UntrustedDir::open(directory)?;
        let files = KeptFiles::keep(workspace, checkout.as_ref(), scope, &place, directory)?;
        // Only a writer of the whole workspace can write git's directory.
        let checkout = checkout.filter(|_| scope.roots.iter().any(|root| root == workspace));
        Ok(Self {
            directory: directory.to_owned(),
            files,
            references: checkout
                .map(|checkout| KeptReferences::keep(checkout, &place))
                .transpose()?,
        })
    }

    /// Call once the writer is dead. Only the copies of what it destroyed stay.
    pub fn finish(self) -> Result<Option<Rescued>> {
        let place = UntrustedDir::open(&self.directory)?;
        let (files, lost) = self.files.sift(&place)?;
        let refs = self
            .references
            .map(|kept| kept.sift(&place))
            .transpose()?
            .unwrap_or_default();
        if files.is_empty() && refs.is_empty() {
            remove_tree(&self.directory)?;
        }
        let texts = |paths: Vec<PathBuf>| {
            Vec::from_iter(paths.iter().take(MOST_NAMED).map(|path| path_to_text(path)))
        };
        let is_harmless = files.is_empty() && refs.is_empty() && lost.is_empty();
        Ok((!is_harmless).then(|| Rescued {
            directory: path_to_text(&self.directory),
            files: texts(files),
            refs: refs.into_iter().take(MOST_NAMED).collect(),
            lost: texts(lost),
        }))
    }
}
