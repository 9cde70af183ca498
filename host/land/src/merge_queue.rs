//! Landing a queue's work as it arrives.
//!
//! New work joins a private line once it passes its own criteria there, and workers build on that line. The user's
//! branch moves only to a tip of the line that has passed every promise.
//!
//! To take work out, replace it or follow a base, the line starts at another commit than the branch's tip, and the work
//! that had landed after that commit arrives again.

use std::collections::VecDeque;

use alp_model::Error;
use alp_model::ids::TreeId;
use alp_model::promise::Promise;
use alp_model::queue::MergeNews;
use anyhow::Result;

use crate::revision::{self, Revision};
use crate::{Accepted, Arrival, Branch, LandingBackend, Line, Refusal};

/// Bisecting a batch of this size takes five runs of one list.
const LARGEST_BATCH: usize = 16;
/// Running every promise at every landing would be quadratic. So the promises run only when that takes at most this
/// many list runs for each task in the line, or when the queue is idle.
const RUNS_FOR_EACH_TASK: usize = 3;

pub enum MergeRequest {
    Land(Box<Arrival>),
    /// No more work is coming for now.
    Settle,
    /// The record of work that has landed may have changed.
    Revise,
}

pub struct MergeQueue<'a> {
    backend: &'a dyn LandingBackend,
    branch: &'a dyn Branch,
    /// The branch's commit when it was last read. None makes the next step read it again.
    seen: Option<String>,
    line: Line<'a>,
    is_to_revise: bool,
    /// The last commit of the base branch that the queue has tried to follow.
    followed: Option<String>,
    /// New work of runs whose old work is still in the line.
    deferred: Vec<Arrival>,
    /// The line's work, in its order.
    merged: Vec<Arrival>,
    waiting: VecDeque<Arrival>,
    /// How many requests to settle wait for their answer.
    to_settle: usize,
    is_due: bool,
    tell: &'a dyn Fn(MergeNews),
}

impl Arrival {
    fn run(&self) -> &str {
        &self.work.work().run
    }
}

impl<'a> MergeQueue<'a> {
    /// `runs` are the queue's runs so far. Before returning, it reports through `tell` which work is on the branch.
    pub fn open(
        backend: &'a dyn LandingBackend,
        branch: &'a dyn Branch,
        runs: Vec<String>,
        tell: &'a dyn Fn(MergeNews),
    ) -> Result<Self> {
        let tip = branch.tip()?;
        let mut line = Line::on(backend, &tip)?;
        line.require(runs.into_iter());
        let mut queue = Self {
            backend,
            branch,
            seen: Some(tip.clone()),
            line,
            is_to_revise: false,
            followed: None,
            deferred: Vec::new(),
            merged: Vec::new(),
            waiting: VecDeque::new(),
            to_settle: 0,
            is_due: false,
            tell,
        };
        if !queue.revise(&tip)? {
            queue.tell_branch()?;
        }
        Ok(queue)
    }

    pub fn take(&mut self, request: MergeRequest) {
        match request {
            MergeRequest::Land(arrival) => {
                self.line.require([arrival.run().to_owned()].into_iter());
                self.waiting.push_back(*arrival);
            }
            MergeRequest::Settle => self.to_settle += 1,
            MergeRequest::Revise => self.is_to_revise = true,
        }
    }

    pub fn has_work(&self) -> bool {
        let is_asked = self.to_settle > 0 || self.is_to_revise || self.is_due;
        is_asked || self.is_rebuilding() || !self.waiting.is_empty()
    }

    fn is_rebuilding(&self) -> bool {
        self.seen
            .as_ref()
            .is_some_and(|tip| tip != self.line.base())
    }

    /// Judges one batch, or tries to move the branch once.
    pub fn step(&mut self) {
        if let Err(error) = self.try_step() {
            self.hold(Error::of(error.as_ref()).message);
            self.finish_settling();
        }
        // While the branch is being rebuilt it moves only once, at the end, so that a kill leaves it unchanged.
        self.is_due = !self.merged.is_empty()
            && !self.is_rebuilding()
            && self.line.lists_to_verify() <= RUNS_FOR_EACH_TASK * self.merged.len();
    }

    fn try_step(&mut self) -> Result<()> {
        let tip = self.branch.tip()?;
        let is_rebuilding = self.is_rebuilding();
        if self.seen.as_ref() != Some(&tip) {
            // Someone else moved the branch, and may have restored work that was taken out, so revise it again.
            if self.seen.is_some() {
                self.is_to_revise = true;
                self.followed = None;
            }
            self.line.restart(&tip)?;
            self.seen = Some(tip);
            self.unmerge();
            self.tell_branch()?;
        } else if !is_rebuilding && (self.is_to_revise || self.new_base(&tip).is_some()) {
            self.revise(&tip)?;
        } else if (is_rebuilding || !self.merged.is_empty())
            && (self.is_due || self.waiting.is_empty())
        {
            self.move_branch(&tip)?;
        } else if !self.waiting.is_empty() {
            self.merge_batch()?;
        } else {
            self.finish_settling();
        }
        Ok(())
    }

    fn new_base(&self, tip: &str) -> Option<String> {
        let base = self.branch.base_to_follow(tip);
        base.filter(|base| self.followed.as_ref() != Some(base))
    }

    /// Restarts the line if work must be taken out or the base must be followed. Returns whether it did.
    fn revise(&mut self, tip: &str) -> Result<bool> {
        self.is_to_revise = false;
        self.waiting.extend(self.deferred.drain(..));
        let base = self.new_base(tip);
        self.followed = base.clone().or(self.followed.take());
        let mut planned = revision::plan(self.backend, self.branch, tip, base.as_deref())?;
        if let (Err(why), Some(_)) = (&planned, base) {
            let warning = format!("the branch does not follow its base: {why}");
            self.backend.warn(warning);
            planned = revision::plan(self.backend, self.branch, tip, None)?;
        }
        let Revision { start, arrivals } = match planned {
            Ok(Some(revision)) => revision,
            Ok(None) => return Ok(false),
            Err(why) => {
                let why = format!("work that no longer stands cannot be taken out: {why}");
                self.backend.warn(why.clone());
                self.hold(why.clone());
                (self.tell)(MergeNews::Held(Vec::new(), why));
                return Ok(false);
            }
        };
        self.line.restart(&start)?;
        self.unmerge();
        for arrival in arrivals.into_iter().rev() {
            (self.tell)(MergeNews::Reopened(arrival.index));
            self.waiting.retain(|other| other.run() != arrival.run());
            self.waiting.push_front(arrival);
        }
        self.tell_branch().map(|()| true)
    }

    fn finish_settling(&mut self) {
        for _ in 0..std::mem::take(&mut self.to_settle) {
            (self.tell)(MergeNews::Settled);
        }
    }

    fn tell_branch(&self) -> Result<()> {
        self.branch.keep(self.line.tip())?;
        let tasks = self.branch.own_tasks(self.line.landed())?.into_iter();
        let landed = tasks.filter(|task| !task.is_outdated);
        let landed = landed.map(|task| (task.promise.run, task.commit));
        (self.tell)(MergeNews::Tip(self.line.tip().to_owned()));
        (self.tell)(MergeNews::Read(landed.collect()));
        Ok(())
    }

    fn tell_flakes(&self) {
        for (run, flake) in self.line.take_flakes() {
            let mut arrivals = self.merged.iter().chain(&self.waiting);
            if let Some(arrival) = arrivals.find(|arrival| arrival.run() == run) {
                (self.tell)(MergeNews::Flaky(arrival.index, flake));
            }
        }
    }

    fn landed(&self, run: &str) -> Option<&(Promise, String)> {
        let mut all = self.line.landed().iter();
        all.find(|(promise, _)| promise.run == run)
    }

    /// Picks the waiting work that can be judged together as one batch.
    fn next_batch(&mut self) -> Vec<Accepted> {
        let mut count = 0;
        while let Some(arrival) = self.waiting.get(count).filter(|_| count < LARGEST_BATCH) {
            let earlier = || self.merged.iter().chain(self.waiting.range(..count));
            let has = |run: &String| {
                earlier().any(|other| other.run() == run) || self.landed(run).is_some()
            };
            if earlier().any(|other| other.run() == arrival.run()) {
                self.waiting.remove(count);
                continue;
            }
            let is_other = |tree: &TreeId| *tree != arrival.work.work().tree;
            let news = match self.landed(arrival.run()) {
                _ if !self.branch.stands(&arrival.work) => MergeNews::Withdrawn(arrival.index),
                Some((promise, _)) if promise.tree.as_ref().is_some_and(is_other) => {
                    self.deferred.extend(self.waiting.remove(count));
                    self.is_to_revise = true;
                    continue;
                }
                Some((_, commit)) => MergeNews::Landed(arrival.index, commit.clone()),
                None if !arrival.needs.iter().all(has) => MergeNews::Withdrawn(arrival.index),
                None if count > 0
                    && (arrival.work.lands_alone() || self.waiting[0].work.lands_alone()) =>
                {
                    break;
                }
                None => {
                    count += 1;
                    continue;
                }
            };
            self.waiting.remove(count);
            (self.tell)(news);
        }
        self.waiting
            .range(..count)
            .map(|arrival| arrival.work.clone())
            .collect()
    }

    fn merge_batch(&mut self) -> Result<()> {
        let batch = self.next_batch();
        let before = self.line.len();
        if batch.is_empty() {
            return Ok(());
        }
        let added = self.line.add(&batch)?;
        self.tell_flakes();
        let refusal = match added {
            Ok(_) => self.line.commit()?.err(),
            Err(refusal) => Some(refusal),
        };
        if let Some(refusal) = refusal {
            self.line.truncate(before);
            return self.refuse(refusal);
        }
        (self.tell)(MergeNews::Tip(self.line.tip().to_owned()));
        for arrival in self.waiting.drain(..self.line.len() - before) {
            (self.tell)(MergeNews::Merged(arrival.index));
            self.merged.push(arrival);
        }
        Ok(())
    }

    fn move_branch(&mut self, from: &str) -> Result<()> {
        let verified = self.line.verify()?;
        self.tell_flakes();
        let verified = match verified {
            Ok(verified) => verified,
            Err(refusal) => return self.refuse(refusal),
        };
        let _decisions = self.branch.hold_decisions()?;
        let works = Vec::from_iter(self.merged.iter().map(|arrival| &arrival.work));
        if works.iter().any(|work| !self.branch.stands(work)) {
            // Put all the work back to wait. The next batch leaves out any that is no longer accepted.
            self.line.truncate(0);
            self.unmerge();
        } else if self.branch.advance(from, &verified, &works)? {
            self.line.advance();
            self.seen = Some(verified.commit().to_owned());
            for arrival in std::mem::take(&mut self.merged) {
                let own = self.landed(arrival.run()).map(|(_, commit)| &**commit);
                let commit = own.unwrap_or(verified.commit()).to_owned();
                (self.tell)(MergeNews::Landed(arrival.index, commit));
            }
        } else {
            self.seen = None;
            self.followed = None;
            self.is_to_revise = true;
        }
        Ok(())
    }

    /// Moves the work that was cut from the line back to the front of `waiting`.
    fn unmerge(&mut self) {
        for arrival in self.merged.drain(self.line.len()..).rev() {
            (self.tell)(MergeNews::Unmerged(arrival.index));
            self.waiting.push_front(arrival);
        }
        (self.tell)(MergeNews::Tip(self.line.tip().to_owned()));
    }

    fn refuse(&mut self, Refusal { run, setback, .. }: Refusal) -> Result<()> {
        self.backend.stop_if_machine_caused(&setback)?;
        self.unmerge();
        let place = self
            .waiting
            .iter()
            .position(|arrival| Some(arrival.run()) == run.as_deref());
        match place.and_then(|place| self.waiting.remove(place)) {
            Some(arrival) => (self.tell)(MergeNews::Returned(arrival.index, *setback)),
            None => {
                let waiver = self.waiting.front().map(|first| {
                    let run = first.run();
                    format!(", or give that criterion up with `alp gate decide {run} accept`")
                });
                let reasons = setback.reasons.join("; ");
                let waiver = waiver.unwrap_or_default();
                self.hold(format!("{reasons}; mend the branch{waiver}"));
            }
        }
        Ok(())
    }

    fn hold(&mut self, why: String) {
        self.line.truncate(0);
        self.unmerge();
        let was_rebuilding = self.is_rebuilding();
        if was_rebuilding {
            self.seen = None;
        }
        self.is_to_revise = false;
        let held = self.waiting.drain(..).chain(self.deferred.drain(..));
        let held = Vec::from_iter(held.map(|arrival| arrival.index));
        if was_rebuilding || !held.is_empty() {
            (self.tell)(MergeNews::Held(held, why));
        }
    }
}
