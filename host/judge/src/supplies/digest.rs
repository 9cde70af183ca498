//! A fingerprint of the dependencies and included files that a view would get.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use alp_fs::Kind;
use alp_model::ids::TreeId;
use alp_model::text::{path_to_text, sha256};
use alp_workspace::Snapshots;
use anyhow::Result;
use serde_json::json;

use super::SuppliedPath;
use super::needs::Purpose;
use crate::Judge;

/// Looking at more entries than this would take many seconds.
const MAX_ENTRIES: usize = 500_000;

impl Judge<'_> {
    /// Two views of `tree` with the same digest get the same installs, borrowed directories and
    /// included files. None if that cannot be told. It makes no view and runs no install.
    ///
    /// Build caches are left out, since their tools check them for staleness.
    pub fn dependencies_digest(
        &self,
        snapshots: &Snapshots,
        tree: &TreeId,
        workers: Option<&Path>,
    ) -> Result<Option<String>> {
        let survey = self.survey(snapshots, tree, Purpose::of_view(workers))?;
        let sources = self.sources(&survey, false)?;
        let texts = |paths: &[std::path::PathBuf]| {
            Vec::from_iter(paths.iter().map(|path| path_to_text(path)))
        };
        // The command and its paths are enough, because the tree determines the rest of an install's result.
        let mut parts = Vec::from_iter(sources.installs.iter().map(|install| {
            json!([
                path_to_text(&install.directory),
                install.command,
                texts(&install.expected)
            ])
        }));
        let supplies = sources.borrowed.iter().chain(&sources.included);
        for supply in supplies.filter(|supply| survey.is_free(&supply.at)) {
            let Some(state) = state_of(supply, snapshots.checkout.top()) else {
                return Ok(None);
            };
            parts.push(json!([
                path_to_text(&supply.at),
                state,
                texts(&supply.outdated)
            ]));
        }
        Ok(Some(sha256(json!(parts).to_string())))
    }
}

/// A digest of the supplied files' metadata. Contents need not be read: every write sets a change time that cannot be forged.
fn state_of(supply: &SuppliedPath, checkout: &Path) -> Option<String> {
    let (parent, name) = supply.open_source().ok()?;
    let mut lines = format!("{:?}\n", supply.source);
    for (count, entry) in parent.walk(name, |_| true).enumerate() {
        let entry = entry.ok().filter(|_| count < MAX_ENTRIES)?;
        let status = match entry.kind {
            Kind::Directory | Kind::Other => None,
            Kind::File => Some(parent.metadata(&entry.path).ok()?),
            Kind::Link => {
                lines += &format!("{:?} ", parent.read_link(&entry.path).ok()?);
                let target = supply
                    .source
                    .with_file_name(&*entry.path)
                    .canonicalize()
                    .ok();
                // Skip links into the checkout: in a view they lead to the tree or to another supplied path, which are covered
                // already.
                let outside = target
                    .filter(|to| !to.starts_with(checkout) && !to.starts_with(&supply.source));
                match outside.and_then(|target| target.metadata().ok()) {
                    // A linked directory elsewhere, such as a package from `npm link`, can change unseen, so give no digest.
                    Some(status) if status.is_dir() => return None,
                    status => status,
                }
            }
        };
        let stamp = status.map(|it| (it.ino(), it.size(), it.ctime(), it.ctime_nsec()));
        lines += &format!("{:?} {stamp:?}\n", &*entry.path);
    }
    Some(sha256(lines))
}
