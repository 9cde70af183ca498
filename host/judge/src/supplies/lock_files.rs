//! Settling a conflict that is only in lock files, with the presets' own commands.

use std::path::{Path, PathBuf};

use alp_engine::Scratch;
use alp_model::ids::TreeId;
use alp_workspace::{GitState, Merged, NewFile, Snapshots, View};
use anyhow::{Context, Result, bail, ensure};

use crate::{Judge, ViewDependencies};

const MAX_LOCK_BYTES: u64 = 64 << 20;

impl Judge<'_> {
    /// Regenerates the conflicting lock files of `merged`, the merge of `work` (which started at `from`) with `onto`. Returns
    /// None if other files conflict too. An error says why a worker must resolve the conflict.
    pub fn mend_lock_files(
        &self,
        snapshots: &Snapshots,
        merged: &Merged,
        [from, onto, work]: [&TreeId; 3],
    ) -> Result<Option<TreeId>> {
        let command_for = |path: &PathBuf| {
            let upkeep = self.confinement.toolchain.upkeep.iter();
            let mut known = upkeep.flat_map(|upkeep| &upkeep.lock_files);
            let lock = known.find(|lock| path.ends_with(&lock.name))?;
            Some((path.clone(), lock.mend.as_str()))
        };
        let locks: Option<Vec<_>> = merged.conflicts.iter().map(command_for).collect();
        let Some(locks) = locks.filter(|locks| !locks.is_empty()) else {
            return Ok(None);
        };
        let relocked = |tree: &TreeId, locks_of: &TreeId| {
            let older = snapshots.with_paths_of(tree, locks_of, &merged.conflicts)?;
            self.relock(snapshots, &older, &locks)
        };
        // The work's lock files are discarded. That is safe only if regenerating them from its manifests gives the same files.
        ensure!(
            relocked(work, from)? == *work,
            "the work has changed more there than its manifests call for"
        );
        relocked(&merged.tree, onto).map(Some)
    }

    /// Runs each lock file's command on a view of `tree`, and returns the tree with the regenerated lock files.
    fn relock(
        &self,
        snapshots: &Snapshots,
        tree: &TreeId,
        locks: &[(PathBuf, &str)],
    ) -> Result<TreeId> {
        let user = &snapshots.checkout;
        let scratch = Scratch::create(&self.engine.home)?;
        let head = user.repository.head().unwrap_or_default();
        let directory = scratch.path().join("view");
        let view = View::create(snapshots, tree, &directory, GitState::CleanAt(&head))?;
        let confinement = self.tool_confinement(user, &view.checkout, &ViewDependencies::default());
        let mut checker = self
            .engine
            .checker(confinement, self.access.inherits_variables)?;
        let top = view.checkout.files()?;
        let mut files = Vec::new();
        for (path, command) in locks {
            let place = path.parent().unwrap_or(Path::new(""));
            ensure!(top.is_dir(place), "{} is gone", place.display());
            if let Err(failure) =
                self.run_tool(&mut checker, command, view.checkout.top(), place)?
            {
                bail!(
                    "`{command}` failed ({}):\n{}",
                    failure.ending,
                    failure.output
                );
            }
            let content = top.read(path, MAX_LOCK_BYTES);
            files.push(NewFile {
                content: Some(content.with_context(|| format!("`{command}` left no such file"))?),
                path: path.clone(),
                is_executable: false,
            });
        }
        snapshots.with_files(tree, &files)
    }
}
