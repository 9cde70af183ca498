//! Removing a workspace, while saving any changes in it that were never judged.

use std::path::{Path, PathBuf};

use alp_engine::{Engine, Stop};
use alp_fs::own;
use alp_judge::written_to_borrowed;
use alp_settings::Environment;
use alp_settings::files::write_atomically;
use alp_workspace::{Snapshots, copy_tree, remove_tree};
use anyhow::{Context, Result};

use crate::isolation;
use crate::runs::{OpenRun, Runs};
use crate::scrub::Scrubber;

/// In a run's directory: the files that its worker made, and that git ignores.
pub const IGNORED: &str = "ignored";

/// A removed workspace, and where its unjudged changes and its git-ignored files were saved.
#[derive(Default)]
pub struct Removal {
    pub path: PathBuf,
    pub unjudged: Option<PathBuf>,
    pub ignored: Option<PathBuf>,
}

pub fn discard(env: &Environment, runs: &Runs, dir: &Path) -> Result<Removal> {
    let (mut open, checkout) = super::open_isolated(env, runs, dir, &Stop::new()?)?;
    let snapshots = checkout
        .and_then(|checkout| isolation::snapshots(&open.run, open.run.hops.len() - 1, &checkout));
    remove_workspace(env, &mut open, snapshots.as_ref().ok())
}

pub fn remove_workspace(
    env: &Environment,
    open: &mut OpenRun,
    snapshots: Option<&Snapshots>,
) -> Result<Removal> {
    let dir = open.run.dir.clone();
    let last = open.run.hops.iter().rev().find_map(|hop| hop.tree());
    let worktree = open
        .run
        .worktree
        .as_mut()
        .context("the run has no worktree")?;
    let mut removal = Removal {
        path: worktree.path.clone(),
        ..Removal::default()
    };
    let seen = snapshots
        .zip(worktree.base.as_ref())
        .and_then(|(snapshots, base)| {
            Some((snapshots, base, isolation::take(snapshots, worktree).ok()?))
        });
    match seen {
        Some((snapshots, base, now)) => {
            if now.tree != *last.as_ref().unwrap_or(base) && Some(&now.tree) != worktree.delivered()
            {
                let patch = removal.unjudged.insert(dir.join("discarded.patch"));
                write_atomically(
                    patch,
                    snapshots.changes(base, &now.tree, Path::new(""))?.patch()?,
                )?;
            }
            let made = now.made_and_ignored(&worktree.path, &snapshots.checkout);
            let made = made
                .into_iter()
                .map(|path| (worktree.path.join(&path), path));
            for (source, path) in made.chain(written_to_borrowed(&worktree.path)) {
                let kept = removal.ignored.insert(dir.join(IGNORED)).join(&path);
                let _ = remove_tree(&kept);
                copy_tree(&source, &kept)
                    .with_context(|| format!("cannot write {}", kept.display()))?;
            }
        }
        // Without a snapshot, alp cannot tell which files are new, so it keeps the whole workspace.
        None if worktree.path.exists() => own::rename(
            &worktree.path,
            removal.unjudged.insert(dir.join("discarded")),
        )?,
        None => {}
    }
    if removal.unjudged.is_some() || removal.ignored.is_some() {
        let scrubber = Scrubber::of(&Engine::open(env, &env.cwd)?)?;
        removal
            .unjudged
            .iter()
            .chain(&removal.ignored)
            .try_for_each(|kept| scrubber.clean_files(kept))?;
    }
    // Save the record first, so that a half-deleted workspace is never mistaken for the work.
    worktree.removed = true;
    worktree.undone = false;
    let mut worktree = worktree.clone();
    open.save()?;
    isolation::remove(&mut worktree).map(|()| removal)
}
