//! Carrying an isolated run's work to a newer base, so that a worker can resolve what does not merge.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_engine::PLANTED;
use alp_model::gate::Outcome;
use alp_model::ids::TreeId;
use alp_model::run::{Rebase, Worktree};
use alp_model::text::listed;
use alp_workspace::{Checkout, GitState, Merged, Snapshots, copy_tree};
use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::isolation;
use crate::runs::OpenRun;

/// Moves the work to a new base and reopens the last hop. The base is `onto`, or else HEAD plus the user's uncommitted
/// changes to the files that the work touches.
pub fn rebase(
    context: &Context,
    open: &mut OpenRun,
    checkout: &Checkout,
    onto: Option<&str>,
) -> Result<()> {
    let old = open
        .run
        .worktree
        .clone()
        .context("the run has no worktree")?;
    let index = open.run.hops.len() - 1;
    let mut snapshots = isolation::snapshots(&open.run, index, checkout)?;
    let from = old
        .delivered()
        .cloned()
        .context("the run does not say what it started from")?;
    let work = isolation::take(&snapshots, &old)?;
    let head = onto
        .map(str::to_owned)
        .or(checkout.repository.head())
        .context("the current branch has no commit")?;
    let mut base = snapshots.tree_of_commit(&head)?;
    if old.in_place_hop.is_some() {
        base = snapshots.take()?;
    } else if onto.is_none() {
        let now = snapshots.take()?;
        base = snapshots.with_paths_of(
            &base,
            &now,
            &snapshots.differences(old.base.as_ref().unwrap_or(&from), &work.tree)?,
        )?;
    }
    let mut merged = snapshots.merge(&from, &base, &work.tree)?;
    if !merged.conflicts.is_empty() {
        mend_lock_files(
            context,
            open,
            &snapshots,
            &mut merged,
            [&from, &base, &work.tree],
        );
    }
    let mut carried = snapshots.differences(&from, &isolation::base_of(&open.run, index)?)?;
    let mut conflicts = merged.conflicts;
    if let Some(earlier) = open.setup().rebase.take() {
        // Keep the conflicts of the earlier rebase that no worker has resolved: merging again does not resolve them.
        conflicts.extend_from_slice(earlier.open_conflicts());
        carried.extend(earlier.carried);
    }
    conflicts.sort();
    conflicts.dedup();

    let new = isolation::create(
        &context.runs.workspaces(),
        &open.run.chain_id,
        &snapshots,
        GitState::CleanAt(&head),
        &merged.tree,
    )?;
    let mut replaced = open.run.worktree.replace(Worktree {
        base: Some(base),
        applied_hops: old.applied_hops.min(index),
        deliveries: old.deliveries.clone(),
        in_place_hop: old.in_place_hop,
        ..new.clone()
    });
    let hop = &mut open.run.hops[index];
    hop.outcome = Outcome::Interrupted;
    hop.decision = None;
    if conflicts.is_empty() {
        hop.await_verdict();
    }
    open.setup().rebase = Some(Rebase {
        hop: index,
        conflicts,
        carried,
        is_answered: false,
    });
    let ignored = work.made_and_ignored(&old.path, checkout);
    if let Some(aside) = carry_ignored(ignored, &old.path, &new.path, &open.run.dir)? {
        context.warn(format!(
            "the new base has something else where the worker made files that git ignores; those are now in {}",
            aside.display()
        ));
    }
    open.save()?;
    replaced.iter_mut().try_for_each(isolation::remove)
}

/// Tries to resolve conflicts in lock files by regenerating those files. If that fails, the conflicts stay for a worker.
fn mend_lock_files(
    context: &Context,
    open: &OpenRun,
    snapshots: &Snapshots,
    merged: &mut Merged,
    sides: [&TreeId; 3],
) {
    let index = open.run.hops.len() - 1;
    // Ignore a load error here: it is reported when the run continues.
    let Ok(loaded) = context.load(index) else {
        return;
    };
    let on_step = |step: alp_judge::Step| context.on_step(step);
    let judge = context.judge(&loaded, &open.run.hops[index].dir.join(PLANTED), &on_step);
    let paths = listed(&merged.conflicts, 10);
    match judge.mend_lock_files(snapshots, merged, sides) {
        Ok(None) => {}
        Ok(Some(tree)) => {
            context.warn(format!(
                "the only conflict was in {paths}, which has been made anew"
            ));
            merged.tree = tree;
            merged.conflicts = Vec::new();
        }
        Err(error) => context.warn(format!("the conflict in {paths} needs a worker: {error:#}")),
    }
}

/// Copies git-ignored files to the new workspace, since no tree has them. Files whose path is taken there go to a
/// separate directory, which is returned.
fn carry_ignored(
    paths: Vec<PathBuf>,
    old: &Path,
    new: &Path,
    run_dir: &Path,
) -> Result<Option<PathBuf>> {
    let (free, displaced): (Vec<_>, Vec<_>) = paths.into_iter().partition(|path| {
        let found = new.join(path).symlink_metadata();
        found.is_err_and(|error| error.kind() == ErrorKind::NotFound)
            && !path.ancestors().any(|step| new.join(step).is_symlink())
    });
    let copy = |paths: &[PathBuf], to: &Path| {
        paths
            .iter()
            .try_for_each(|path| copy_tree(&old.join(path), &to.join(path)))
    };
    copy(&free, new)?;
    if displaced.is_empty() {
        return Ok(None);
    }
    let aside = tempfile::TempDir::with_prefix_in("displaced-", run_dir)?.keep();
    copy(&displaced, &aside)?;
    Ok(Some(aside))
}
