//! An isolated run of alp 0.1 had a linked git worktree and a sum of edits. It gets trees, and a workspace of today's kind.

use std::fs;

use alp_model::run::Run;
use alp_report::directory::CHANGES;
use alp_workspace::{Changes, Checkout, GitState, Repository, give_git_directory, remove_tree};
use anyhow::{Context, Result};

use crate::isolation::snapshots;

pub fn upgrade(run: &mut Run, checkout: &Checkout) -> Result<()> {
    let Some(mut worktree) = run
        .kept_worktree()
        .filter(|worktree| worktree.base.is_none())
        .cloned()
    else {
        return Ok(());
    };
    let first = run.hops.first().context("the run has no hop")?;
    let commit = fs::read_to_string(first.dir.join("base-commit"))
        .context("the run does not say what it started from")?;
    let snapshots = snapshots(run, run.hops.len() - 1, checkout)?;
    let mut tree = snapshots.tree_of_commit(commit.trim())?;
    (worktree.base, worktree.commit) = (Some(tree.clone()), Some(commit.trim().to_owned()));
    for hop in &mut run.hops {
        let base = tree.clone();
        for attempt in &mut hop.attempts {
            let recorded = fs::read(attempt.dir.join(CHANGES))
                .ok()
                .and_then(|json| serde_json::from_slice::<Changes>(&json).ok());
            if let (Some(changes), Some(verdict)) = (recorded, &mut attempt.verdict) {
                tree = snapshots.with_changes(&base, &changes)?;
                (verdict.base, verdict.tree) = (Some(base.clone()), Some(tree.clone()));
            }
        }
        if hop.hop == worktree.applied_hops {
            worktree.applied = Some(tree.clone());
        }
    }
    if let Some(linked) =
        Repository::at(&worktree.path).filter(|linked| linked.git_dir == worktree.git_dir)
    {
        give_git_directory(&snapshots, &worktree.path, GitState::AsIn(&linked))?;
        remove_tree(&worktree.git_dir)?;
    }
    worktree.git_dir = worktree.path.join(".git");
    run.worktree = Some(worktree);
    Ok(())
}
