//! A queue's branch.

use alp_engine::Stop;
use alp_land::{Accepted, Branch, Verified};
use alp_model::queue::Queue;
use alp_model::run::Move;
use alp_report::directory::SNAPSHOTS;
use alp_workspace::Checkout;
use anyhow::{Context as _, Result, ensure};

use super::{Lander, key_of, landed_in};
use crate::{Gate, OnEvent};

pub struct QueueBranch<'a> {
    pub lander: Lander<'a>,
    queue: &'a Queue,
}

impl<'a> QueueBranch<'a> {
    pub fn new(
        gate: Gate<'a>,
        checkout: &Checkout,
        queue: &'a Queue,
        on_event: OnEvent<'a>,
    ) -> Self {
        // The store outlasts the process, so that work can land again after git has pruned it.
        let mut lander = Lander::new(
            gate,
            checkout,
            &queue.dir,
            &queue.dir.join(SNAPSHOTS),
            queue.no_sandbox,
            on_event,
        );
        lander.is_of_queue = true;
        Self { lander, queue }
    }

    /// Puts on each run's record how it did on its merges. Call before anyone hears that it failed.
    pub fn save_merges(&self) -> Result<()> {
        for merge in self.lander.merges.take() {
            // Whoever has the run now is giving it a new verdict.
            if let Ok(mut open) = self.lander.gate.runs.own(&merge.dir, &Stop::new()?) {
                merge.put_on(&mut open.run);
                open.save()?;
            }
        }
        Ok(())
    }

    /// A commit that the branch lacks stays pinned while an unfinished workspace may rest on it.
    pub fn unpin(&self, is_finished: bool) -> Result<()> {
        self.lander.unpin(|commit| {
            is_finished || self.lander.checkout.contains(&self.queue.branch, commit)
        })
    }

    /// Where a branch that is missing starts. The user may have merged it before deleting it.
    fn fresh_start(&self) -> Result<String> {
        let (checkout, queue, store) = (
            &self.lander.checkout,
            self.queue,
            &self.lander.gate.runs.store,
        );
        let base = queue.base_ref();
        let merged = landed_in(store, checkout, &[&base], Some(&queue.start))?;
        let (_, items) = store.queue(&queue.name, 0)?;
        let is_merged = items
            .iter()
            .filter_map(|item| item.run_name())
            .any(|run| merged.contains_key(&run));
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
            let then = &self.lander.member(work).ok()?.run;
            let (now, _) = self.lander.gate.runs.read(&then.dir).ok()?;
            let (hop, worktree) = (now.hops.get(work.hop)?, now.worktree.as_ref()?);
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

    fn advance(&self, from: &str, to: &Verified, works: &[&Accepted]) -> Result<bool> {
        let (checkout, name) = (&self.lander.checkout, self.queue.branch_name());
        ensure!(
            !checkout.is_checked_out(&self.queue.branch)?,
            "the branch {name} is checked out, or is being rebased, and a queue touches no checkout"
        );
        match self.move_to(Some(from), to.commit()) {
            Err(_) if checkout.tip(&self.queue.branch).as_deref() != Some(from) => Ok(false),
            moved => moved.map(|()| {
                works.iter().for_each(|work| {
                    drop(
                        self.lander
                            .members
                            .borrow_mut()
                            .remove(&key_of(work.work())),
                    )
                });
                true
            }),
        }
    }
}
