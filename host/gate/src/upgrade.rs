//! Reading what earlier releases stored.

use alp_fs::own;
use alp_model::judgement::Judgement;
use alp_model::promise::Promise;
use alp_model::queue::Item;
use alp_model::run::{Hop, Run};
use alp_report::directory::CHANGES;
use alp_workspace::{Changes, Checkout, GitState, Repository, give_git_directory, remove_tree};
use anyhow::{Context, Result};

use crate::Gate;
use crate::isolation::snapshots;
use crate::load::LoadedTask;

/// Converts an isolated run of alp 0.1, which had a linked git worktree and lists of edits, to trees and a current workspace.
pub fn upgrade(run: &mut Run, checkout: &Checkout) -> Result<()> {
    let Some(mut worktree) = run
        .kept_worktree()
        .filter(|worktree| worktree.base.is_none())
        .cloned()
    else {
        return Ok(());
    };
    let first = run.hops.first().context("the run has no task")?;
    let commit = own::read_to_string(first.dir.join("base-commit"))
        .context("the run does not say what it started from")?;
    let snapshots = snapshots(run, run.hops.len() - 1, checkout)?;
    let mut tree = snapshots.tree_of_commit(commit.trim())?;
    worktree.base = Some(tree.clone());
    worktree.commit = Some(commit.trim().to_owned());
    for hop in &mut run.hops {
        let base = tree.clone();
        for attempt in &mut hop.attempts {
            let recorded = own::read(attempt.dir.join(CHANGES))
                .ok()
                .and_then(|json| serde_json::from_slice::<Changes>(&json).ok());
            if let (Some(changes), Some(verdict)) = (recorded, &mut attempt.verdict) {
                tree = snapshots.with_changes(&base, &changes)?;
                verdict.base = Some(base.clone());
                verdict.tree = Some(tree.clone());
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

/// Rebuilds a judgement from the hop's record, for a last attempt that has no stored one.
pub fn judgement_of(hop: &Hop, loaded: &LoadedTask) -> Judgement {
    let Some((attempt, record)) = hop
        .attempts
        .last()
        .and_then(|attempt| Some((attempt, attempt.verdict.as_ref()?)))
    else {
        return Judgement::default();
    };
    let mut judgement = Judgement {
        base: record.base.clone(),
        tree: record.tree.clone(),
        violations: record.violations.clone(),
        trouble: record.snapshot_error.clone(),
        // Leave tampering out: the hop's outcome already reflects it, under a default that has since changed.
        ..Judgement::of(&attempt.criteria, &loaded.lists())
    };
    hop.stage2
        .iter()
        .for_each(|review| judgement.take_review(review));
    judgement
}

/// Queues of schema 3 stored no promises. This derives one from the run of each task that they committed, and stores it.
pub fn record_promises(gate: Gate, checkout: &Checkout) -> Result<()> {
    let store = &gate.runs.store;
    for queue in store
        .queues()?
        .iter()
        .filter(|queue| !queue.has_promises && queue.top == checkout.top())
    {
        for item in &store.queue(&queue.name, 0)?.1 {
            promise_of(gate, checkout, item)?
                .iter()
                .try_for_each(|promise| store.put_promise(promise))?;
        }
        store.change_queue(&queue.name, |queue, _| queue.has_promises = true)?;
    }
    Ok(())
}

fn promise_of(gate: Gate, checkout: &Checkout, item: &Item) -> Result<Option<Promise>> {
    let Some((commit, run)) = item
        .commit
        .as_ref()
        .and_then(|commit| checkout.tip(commit))
        .zip(item.run_name())
    else {
        return Ok(None);
    };
    let kept = || {
        let (run, _) = gate.runs.read(item.runs.first()?).ok()?;
        let loaded = gate
            .context(gate.request_of(&run).ok()?, &drop)
            .load(0)
            .ok()?;
        let judgement = judgement_of(run.hops.first()?, &loaded);
        let waives = judgement.failures().collect();
        Some((loaded.lists(), waives, run.hops[0].tree()))
    };
    // Record the promise even if the run, and so its criteria, has been deleted: the work has still landed.
    let (lists, waives, tree) = kept().unwrap_or_default();
    let parent = checkout.tip(&format!("{commit}^"));
    let commits = checkout
        .history(&commit, parent.as_deref())?
        .into_iter()
        .take(1)
        .collect();
    Ok(Some(Promise {
        run,
        task: item.id.clone(),
        lists,
        waives,
        commits,
        tree,
    }))
}
