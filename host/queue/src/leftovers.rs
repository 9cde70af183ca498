//! Giving a queue up, and finding what one no longer needs.

use std::collections::HashSet;
use std::path::PathBuf;

use alp_gate::{BranchContents, Gate, QueueBranch};
use alp_model::Time;
use alp_model::queue::{Queue, State};
use alp_model::run::Move;
use alp_report::directory::SNAPSHOTS;
use alp_workspace::Checkout;
use anyhow::Result;

use crate::intake::refuse_checked_out;
use crate::queues::{busy, checkout_at, read};

pub struct Discarded {
    pub workspaces: usize,
    /// The commit that the branch was at, and whether the branch is deleted.
    pub branch: Option<(String, bool)>,
}

/// Discards the queue's workspaces and branch, but keeps the records. The branch also stays if alp did not name it, or
/// if it has commits of the user's.
pub fn discard(gate: Gate, queue: &Queue) -> Result<Discarded> {
    let store = &gate.runs.store;
    let _lifeline = store.own_run(&queue.dir)?.ok_or_else(|| busy(queue))?;
    let (queue, items, _) = read(gate.env, store, queue)?;
    let checkout = checkout_at(gate, &queue.top, queue.no_sandbox)?;
    refuse_checked_out(&checkout, &queue.branch)?;
    let mut workspaces = 0;
    for dir in items.iter().flat_map(|item| &item.runs) {
        let run = dir.is_absolute().then(|| gate.runs.read(dir).ok());
        if run
            .flatten()
            .is_some_and(|(run, _)| run.kept_worktree().is_some())
        {
            alp_gate::discard(gate.env, gate.runs, dir)?;
            workspaces += 1;
        }
    }
    let mut branch = None;
    if let Some(tip) = checkout.tip(&queue.branch) {
        let base = checkout.tip(&queue.base_ref());
        let added = checkout.history(&tip, base.as_deref())?;
        let goes = queue.has_own_branch() && added.iter().all(|commit| commit.run.is_some());
        if goes {
            let step = Move {
                branch: queue.branch.clone(),
                from: Some(tip.clone()),
                to: None,
            };
            checkout.move_branch(&step, "")?;
        }
        branch = Some((tip, goes));
    }
    QueueBranch::new(gate, &checkout, &queue, &drop).unpin(true)?;
    store.change_queue(&queue.name, |queue, _| {
        queue.is_discarded = true;
        queue.ended_at = queue.ended_at.or(Some(alp_store::now()));
    })?;
    Ok(Discarded { workspaces, branch })
}

#[derive(Default)]
pub struct Leftovers {
    /// The workspaces of rivals that lost, and of landed tasks whose queue was killed. Only `close` may remove them.
    pub workspaces: Vec<PathBuf>,
    /// The git-ignored files saved from the workspaces of finished tasks. Some appear only once `close` has run.
    pub ignored: Vec<PathBuf>,
    /// Snapshots from which work may yet have to land again.
    pub needed: HashSet<PathBuf>,
    /// The run of each workspace, with its checkout if it has landed.
    runs: Vec<(PathBuf, Option<Checkout>)>,
}

impl Leftovers {
    /// Finds the leftovers of tasks that ended before `before`.
    pub fn find(gate: Gate, before: Time) -> Result<Self> {
        let store = &gate.runs.store;
        let mut left = Self::default();
        for queue in store.queues()? {
            let (queue, items, is_live) = read(gate.env, store, &queue)?;
            let checkout = checkout_at(gate, &queue.top, queue.no_sandbox).ok();
            let merged = checkout.as_ref().and_then(|checkout| {
                BranchContents::of(store, checkout, &queue.base_ref(), Some(&queue.start)).ok()
            });
            let merged = merged.unwrap_or_default().landed;
            for item in &items {
                let is_over = (item.state == State::Landed || queue.is_discarded)
                    && !is_live
                    && item.ended_at.or(queue.ended_at).unwrap_or(queue.started_at) <= before;
                let dirs = item.runs.iter().filter(|dir| dir.is_absolute());
                for (run, _) in dirs.flat_map(|dir| gate.runs.read(dir)) {
                    let is_picked = item.runs[0] == run.dir;
                    if is_picked && !queue.is_discarded && !merged.contains_key(&run.chain_id) {
                        let snapshots = run.hops.iter().map(|hop| hop.dir.join(SNAPSHOTS));
                        left.needed.extend(snapshots);
                    }
                    if !is_over || store.run_is_live(&run.dir)? {
                        continue;
                    }
                    left.ignored.push(run.dir.join(alp_gate::IGNORED));
                    if let Some(worktree) = run.kept_worktree().filter(|_| checkout.is_some()) {
                        left.workspaces.push(worktree.path.clone());
                        let landed = checkout.clone().filter(|_| is_picked);
                        left.runs.push((run.dir.clone(), landed));
                    }
                }
            }
        }
        Ok(left)
    }

    /// Removes the workspaces. Returns an error for each that could not be removed.
    pub fn close(&self, gate: Gate) -> Vec<anyhow::Error> {
        let close = |(dir, landed): &(PathBuf, Option<Checkout>)| match landed {
            Some(checkout) => alp_gate::close_landed(gate, checkout, dir).err(),
            None => alp_gate::discard(gate.env, gate.runs, dir).err(),
        };
        self.runs.iter().filter_map(close).collect()
    }
}
