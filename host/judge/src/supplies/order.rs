//! The dependencies of a view on a pool. The user's machine chooses them from the checkout, and the pool installs them.

use std::path::{Path, PathBuf};

use alp_model::ids::TreeId;
use alp_model::text::listed;
use alp_pool::Link;
use alp_workspace::Snapshots;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::needs::{Install, Purpose};
use super::outdated::outdated_files;
use super::sources::{Sources, SuppliedPath};
use crate::Judge;

#[derive(Clone, Serialize, Deserialize)]
pub struct DependencyRequest {
    /// The tree that the dependencies are for.
    pub tree: TreeId,
    /// An id for the run, and whether the user's repository has the tree. If it does, other runs may reuse the installs.
    pub(super) run: (String, bool),
    installs: Vec<Install>,
    included: Vec<SuppliedPath>,
}

/// Where an included file or directory lies among a job's files.
fn name_of(supply: &SuppliedPath) -> PathBuf {
    Path::new("included").join(&supply.at)
}

impl Judge<'_> {
    pub(crate) fn order(
        &self,
        snapshots: &Snapshots,
        tree: &TreeId,
        purpose: Purpose,
    ) -> Result<DependencyRequest> {
        let mut survey = self.survey(snapshots, tree, purpose)?;
        survey.is_remote = true;
        let mut sources = self.sources(&survey, false)?;
        let left = Vec::from_iter(sources.borrowed.iter().map(|supply| &supply.at));
        if !left.is_empty() {
            self.warn_once(format!(
                "a pool does not get {}, and alp knows no way to install that there; `scope.setup` names one",
                listed(&left, 5)
            ));
        }
        for install in &mut sources.installs {
            let top = snapshots.checkout.top();
            install.expected.retain(|path| top.join(path).is_dir());
            // A pool never borrows the user's dependencies, so there is no reason to explain.
            install.reason = None;
        }
        // If one included path is inside another, keep only the first, as a local view does.
        let mut included = Vec::<SuppliedPath>::new();
        for supply in sources
            .included
            .drain(..)
            .filter(|it| survey.is_free(&it.at))
        {
            let nests = |other: &SuppliedPath| {
                supply.at.starts_with(&other.at) || other.at.starts_with(&supply.at)
            };
            if !included.iter().any(nests) {
                included.push(supply);
            }
        }
        Ok(DependencyRequest {
            tree: tree.clone(),
            run: survey.run(),
            installs: sources.installs,
            included,
        })
    }
}

impl DependencyRequest {
    pub fn send_files(&self, link: &Link) -> Result<()> {
        self.included.iter().try_for_each(|supply| {
            let (parent, name) = supply.open_source()?;
            link.send_tree(&parent, name, &name_of(supply))
        })
    }

    /// Points the included paths at `directory`, where the job's files were received.
    pub fn find_files_in(&mut self, directory: &Path) {
        for supply in &mut self.included {
            supply.source = directory.join(name_of(supply));
        }
    }

    /// Writes the installs' marker files. Call it once the installs have succeeded.
    pub fn note_for_merges(&self) -> std::io::Result<()> {
        self.installs.iter().try_for_each(Install::note_for_merges)
    }

    /// The included files that a worker has built anew in `workspace`.
    pub fn outdated_in(&self, workspace: &Path) -> Result<Vec<PathBuf>> {
        let each = self.included.iter().map(|it| outdated_files(it, workspace));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }

    pub(super) fn sources(&self) -> Sources {
        Sources {
            installs: self.installs.clone(),
            borrowed: Vec::new(),
            included: self.included.clone(),
            build_caches: Vec::new(),
        }
    }
}
