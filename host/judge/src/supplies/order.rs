//! What a view on a pool is to get. It is decided here, where the user's checkout is, and carried out there.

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
pub struct DependencyOrder {
    /// Whose dependencies these are.
    pub tree: TreeId,
    /// Names the run, and says whether the tree is the user's, so that its installs serve any run.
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
    ) -> Result<DependencyOrder> {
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
            // A pool installs in any case.
            install.reason = None;
        }
        // Of two that nest, a view gets the first.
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
        Ok(DependencyOrder {
            tree: tree.clone(),
            run: survey.run(),
            installs: sources.installs,
            included,
        })
    }
}

impl DependencyOrder {
    pub fn send_files(&self, link: &Link) -> Result<()> {
        self.included.iter().try_for_each(|supply| {
            let (parent, name) = supply.open_source()?;
            link.send_tree(&parent, name, &name_of(supply))
        })
    }

    /// The job's files have arrived in `directory`.
    pub fn find_files_in(&mut self, directory: &Path) {
        for supply in &mut self.included {
            supply.source = directory.join(name_of(supply));
        }
    }

    /// Call once its installs have worked.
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
