//! The one thread that moves the branch.

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;

use alp_gate::{Gate, Merge, MergeQueue, Setback};
use alp_model::Error;
use alp_model::queue::Queue;
use alp_model::run::{Move, Run};
use alp_workspace::Checkout;
use anyhow::{Context, Result};

use crate::intake::refuse_checked_out;

/// A failure among this many is found in five rounds.
const LARGEST_BATCH: usize = 16;

pub enum Landing {
    /// The branch is about to hold these. It moves once the sender says that this is on record.
    Intended(Vec<(usize, String)>, Sender<()>),
    Landed(usize),
    Returned(usize, Box<Run>, Setback),
    /// It stays accepted, and nothing more can land, for this reason.
    Held(usize, String),
    Warning(String),
}

pub struct Lander<'a> {
    pub gate: Gate<'a>,
    pub queue: Queue,
    pub checkout: Checkout,
    pub promises: MergeQueue,
    pub tell: &'a (dyn Fn(Landing) + Sync),
}

impl<'a> Lander<'a> {
    /// What came while the last merge was judged is tried together. A batch that fails is halved.
    pub fn serve<'s>(mut self, scope: &'s Scope<'s, '_>, accepted: Receiver<(usize, Run)>)
    where
        'a: 's,
    {
        let (mut waiting, mut size) = (VecDeque::new(), LARGEST_BATCH);
        while let Some(first) = waiting.pop_front().or_else(|| accepted.recv().ok()) {
            waiting.push_front(first);
            waiting.extend(accepted.try_iter());
            let count = size.min(waiting.len());
            let outcome = self.land(scope, &waiting.make_contiguous()[..count]);
            size = LARGEST_BATCH;
            let setback = match outcome {
                Ok(Merge::Ready(_)) => {
                    waiting.drain(..count);
                    continue;
                }
                Ok(Merge::Conflict(place @ 1.., _)) => {
                    size = place;
                    continue;
                }
                Err(error) if let Some(reason) = self.obstacle(&error) => {
                    waiting
                        .drain(..)
                        .for_each(|(index, _)| (self.tell)(Landing::Held(index, reason.clone())));
                    continue;
                }
                Ok(Merge::Failed(_)) | Err(_) if count > 1 => {
                    size = count / 2;
                    continue;
                }
                Ok(Merge::Conflict(_, setback) | Merge::Failed(setback)) => setback,
                Err(error) => Setback {
                    reasons: vec![Error::of(error.as_ref()).to_string()],
                    is_unknown: true,
                    ..Setback::default()
                },
            };
            waiting.pop_front().into_iter().for_each(|(index, run)| {
                (self.tell)(Landing::Returned(index, run.into(), setback.clone()))
            });
        }
    }

    /// What would stop any task from landing.
    fn obstacle(&self, error: &anyhow::Error) -> Option<String> {
        let checked_out = || {
            refuse_checked_out(&self.checkout, &self.queue.branch)
                .err()
                .map(|error| Error::of(error.as_ref()).message)
        };
        self.gate
            .stop
            .is_triggered()
            .then(|| "it was cancelled".to_owned())
            .or_else(checked_out)
            .or_else(|| {
                self.checkout
                    .tip(&self.queue.branch)
                    .is_none()
                    .then(|| format!("{error:#}"))
            })
    }

    fn land<'s>(&mut self, scope: &'s Scope<'s, '_>, batch: &[(usize, Run)]) -> Result<Merge>
    where
        'a: 's,
    {
        let branch = &self.queue.branch;
        let tip = self
            .checkout
            .tip(branch)
            .with_context(|| format!("the branch {} is gone", self.queue.branch_name()))?;
        let merge = self.promises.merge(
            self.gate,
            &Vec::from_iter(batch.iter().map(|(_, run)| run)),
            &tip,
        )?;
        let Merge::Ready(ready) = &merge else {
            return Ok(merge);
        };
        let (recorded, on_record) = mpsc::channel();
        (self.tell)(Landing::Intended(
            batch
                .iter()
                .zip(ready)
                .map(|((index, _), (commit, _))| (*index, commit.clone()))
                .collect(),
            recorded,
        ));
        on_record
            .recv()
            .context("the landing could not be recorded")?;
        refuse_checked_out(&self.checkout, branch)?;
        let step = Move {
            branch: branch.clone(),
            from: Some(tip.clone()),
            to: ready.last().map(|(commit, _)| commit.clone()),
        };
        if let Err(error) = self
            .checkout
            .move_branch(&step, &format!("alp queue {}", self.queue.name))
        {
            // Someone else has moved it, so that merge was not the one to judge.
            return if self.checkout.tip(branch) == Some(tip) {
                Err(error)
            } else {
                self.land(scope, batch)
            };
        }
        for ((index, run), (_, results)) in batch.iter().zip(ready) {
            self.promises.promise(self.gate, run)?;
            (self.tell)(Landing::Landed(*index));
            // The next merge need not wait for this.
            let (gate, tell, dir, name, results) = (
                self.gate,
                self.tell,
                run.dir.clone(),
                run.chain_id.clone(),
                results.clone(),
            );
            scope.spawn(move || {
                if let Err(error) = MergeQueue::close(gate, &dir, Some(results)) {
                    tell(Landing::Warning(format!(
                        "{name} has landed, but its workspace stays: {error:#}"
                    )));
                }
            });
        }
        Ok(merge)
    }
}
