//! A queue's branch.

use std::cell::RefCell;
use std::collections::HashMap;

use alp_engine::Stop;
use alp_land::{Accepted, Branch, OwnTask, Verified};
use alp_model::promise::Promise;
use alp_model::queue::{Item, Queue};
use alp_model::run::{Move, Run};
use alp_report::directory::SNAPSHOTS;
use alp_workspace::Checkout;
use anyhow::{Context as _, Result, ensure};

use super::{Lander, key_of};
use crate::{BranchContents, Gate, OnEvent};

pub struct QueueBranch<'a> {
    pub lander: Lander<'a>,
    pub(super) queue: &'a Queue,
    /// The queue's items, as they were stored when the branch's tasks were last listed.
    pub(super) items: RefCell<Vec<Item>>,
}

impl<'a> QueueBranch<'a> {
    pub fn new(
        gate: Gate<'a>,
        checkout: &Checkout,
        queue: &'a Queue,
        on_event: OnEvent<'a>,
    ) -> Self {
        // Keep the snapshots in the queue's directory, so that work can land again even after git has pruned it.
        let mut lander = Lander::new(
            gate,
            checkout,
            &queue.dir,
            &queue.dir.join(SNAPSHOTS),
            queue.no_sandbox,
            on_event,
        );
        lander.is_of_queue = true;
        Self {
            lander,
            queue,
            items: RefCell::default(),
        }
    }

    /// Why the run's work stays off the branch, if a person has reverted it there.
    pub fn reverted_by_hand(&self, run: &Run) -> Result<Option<String>> {
        Ok(self
            .branch_contents(&self.queue.branch)?
            .reverted_by_hand(run))
    }

    fn branch_contents(&self, branch: &str) -> Result<BranchContents> {
        let store = &self.lander.gate.runs.store;
        let checkout = &self.lander.checkout;
        BranchContents::of(store, checkout, branch, Some(&self.queue.start))
    }

    pub(super) fn run_of(&self, index: usize) -> Option<Run> {
        let items = self.items.borrow();
        let read = self.lander.gate.runs.read(items.get(index)?.runs.first()?);
        read.ok().map(|(run, _)| run)
    }

    /// Saves the merge results in each run's record. Call this before reporting that a merge failed.
    pub fn save_merges(&self) -> Result<()> {
        for merge in self.lander.merges.take() {
            // Skip a run that another process holds: that process is about to give it a new verdict.
            if let Ok(mut open) = self.lander.gate.runs.own(&merge.dir, &Stop::new()?) {
                merge.put_on(&mut open.run);
                open.save()?;
            }
        }
        Ok(())
    }

    /// Unpins the commits that the branch contains. Others stay pinned until `is_finished`, since a workspace may be based on them.
    pub fn unpin(&self, is_finished: bool) -> Result<()> {
        self.lander.unpin(|commit| {
            is_finished || self.lander.checkout.contains(&self.queue.branch, commit)
        })
    }

    /// The commit at which to recreate a missing branch. That is the base's tip if the user merged the branch before deleting it.
    fn fresh_start(&self) -> Result<String> {
        let checkout = &self.lander.checkout;
        let queue = self.queue;
        let store = &self.lander.gate.runs.store;
        let base = queue.base_ref();
        let merged = self.branch_contents(&base)?;
        let (_, items) = store.queue(&queue.name, 0)?;
        let is_merged = items
            .iter()
            .filter_map(|item| item.run_name())
            .any(|run| merged.landed.contains_key(&run) || merged.reverted.contains_key(&run));
        let start = checkout
            .tip(&queue.start)
            .filter(|_| !is_merged)
            .or_else(|| checkout.tip(&base));
        start.with_context(|| {
            format!(
                "the branch {} is gone, and so is the commit that it started from",
                queue.branch_name()
            )
        })
    }

    fn move_to(&self, from: Option<&str>, to: &str) -> Result<()> {
        let step = Move {
            branch: self.queue.branch.clone(),
            from: from.map(str::to_owned),
            to: Some(to.to_owned()),
        };
        self.lander
            .checkout
            .move_branch(&step, &format!("alp queue {}", self.queue.name))
    }
}

impl Branch for QueueBranch<'_> {
    fn tip(&self) -> Result<String> {
        ensure!(!self.lander.gate.stop.is_triggered(), "it was cancelled");
        if let Some(tip) = self.lander.checkout.tip(&self.queue.branch) {
            return Ok(tip);
        }
        let start = self.fresh_start()?;
        self.move_to(None, &start).map(|()| start)
    }

    fn keep(&self, commit: &str) -> Result<()> {
        self.lander.checkout.pin(&self.lander.pins, commit)
    }

    fn hold_decisions(&self) -> Result<Box<dyn Send>> {
        Ok(Box::new(self.lander.gate.runs.hold_decisions()?))
    }

    fn stands(&self, work: &Accepted) -> bool {
        let work = work.work();
        let is_unchanged = || {
            let then = &self.lander.landing_run(work).ok()?.run;
            let (now, _) = self.lander.gate.runs.read(&then.dir).ok()?;
            let hop = now.hops.get(work.hop)?;
            let worktree = now.worktree.as_ref()?;
            let is_discarded = worktree.removed && worktree.applied_hops == 0;
            Some(
                hop.stands()
                    && hop.tree().as_ref() == Some(&work.tree)
                    && hop.decision == then.hops[work.hop].decision
                    && !is_discarded,
            )
        };
        is_unchanged().unwrap_or(false)
    }

    fn own_tasks(&self, landed: &[(Promise, String)]) -> Result<Vec<OwnTask>> {
        let store = &self.lander.gate.runs.store;
        self.items.replace(store.queue(&self.queue.name, 0)?.1);
        let items = self.items.borrow();
        let places = items.iter().enumerate();
        let places: HashMap<_, _> = places
            .filter_map(|(index, item)| Some((item.run_name()?, index)))
            .collect();
        let by_id: HashMap<_, _> = items.iter().map(|item| (&item.id, item)).collect();
        let run_name = |id: &String| by_id.get(id).and_then(|item| item.run_name());
        let task = |(promise, commit): &(Promise, String)| {
            let index = *places.get(&promise.run)?;
            let needs = items[index].needs.iter();
            Some(OwnTask {
                index,
                promise: promise.clone(),
                commit: commit.clone(),
                needs: needs.map(|id| run_name(id).unwrap_or_default()).collect(),
                is_outdated: self
                    .run_of(index)
                    .is_some_and(|run| promise.is_outdated(&run)),
            })
        };
        Ok(landed.iter().filter_map(task).collect())
    }

    fn work_of(&self, index: usize) -> Option<Accepted> {
        let run = self.run_of(index)?;
        let work = self.lander.accept(&run, 0).ok()??;
        let is_kept = run.hops[0].dir.join(SNAPSHOTS).exists();
        (is_kept && self.stands(&work)).then_some(work)
    }

    fn base_to_follow(&self, tip: &str) -> Option<String> {
        let checkout = &self.lander.checkout;
        let follows = self.queue.follows_base;
        let base = follows.then(|| checkout.tip(&self.queue.base_ref()))??;
        (!checkout.contains(tip, &base)).then_some(base)
    }

    fn cut_before(
        &self,
        tip: &str,
        tasks: &[&OwnTask],
        base: Option<&str>,
    ) -> Result<Option<String>> {
        self.find_cut(tip, tasks, base)
    }

    fn revert(&self, tip: &str, tasks: &[&OwnTask]) -> Result<Result<String, String>> {
        self.add_revert(tip, tasks)
    }

    fn join(&self, tip: &str, base: &str) -> Result<Result<String, String>> {
        self.add_merge(tip, base)
    }

    fn advance(&self, from: &str, to: &Verified, works: &[&Accepted]) -> Result<bool> {
        let checkout = &self.lander.checkout;
        let name = self.queue.branch_name();
        ensure!(
            !checkout.is_checked_out(&self.queue.branch)?,
            "the branch {name} is checked out, or is being rebased, and a queue touches no checkout"
        );
        if self.drops_shared_work(from, to.commit())? {
            return Ok(false);
        }
        match self.move_to(Some(from), to.commit()) {
            Err(_) if checkout.tip(&self.queue.branch).as_deref() != Some(from) => Ok(false),
            moved => moved.map(|()| {
                works.iter().for_each(|work| {
                    drop(
                        self.lander
                            .landing_runs
                            .borrow_mut()
                            .remove(&key_of(work.work())),
                    )
                });
                true
            }),
        }
    }
}
