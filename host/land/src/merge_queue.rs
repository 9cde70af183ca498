//! Landing a queue's work as it arrives.
//!
//! Newcomers join a private line once they pass their own criteria there, and workers build on
//! that. The user's branch moves only to a tip of the line that has passed every promise.

use std::collections::VecDeque;

use alp_model::Error;
use alp_model::queue::MergeNews;
use anyhow::Result;

use crate::{Accepted, Branch, Line, Refusal, Site};

/// A failure among this many is found in five runs of one list.
const LARGEST_BATCH: usize = 16;
/// Running every promise at every landing would be quadratic. So each task in the line pays for
/// this many runs, and the promises wait until they are paid for or the queue is idle.
const RUNS_FOR_EACH_TASK: usize = 3;

pub struct Arrival {
    /// The task's place in its queue.
    pub index: usize,
    pub work: Accepted,
    /// The runs that must land before it.
    pub needs: Vec<String>,
}

pub enum MergeRequest {
    Land(Box<Arrival>),
    /// No more work is coming for now.
    Settle,
}

pub struct MergeQueue<'a> {
    branch: &'a dyn Branch,
    line: Line<'a>,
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
    /// `runs` are the queue's own so far. It tells what the branch has before it returns.
    pub fn open(
        site: &'a dyn Site,
        branch: &'a dyn Branch,
        runs: Vec<String>,
        tell: &'a dyn Fn(MergeNews),
    ) -> Result<Self> {
        let mut line = Line::on(site, &branch.tip()?)?;
        line.require(runs.into_iter());
        let queue = Self {
            branch,
            line,
            merged: Vec::new(),
            waiting: VecDeque::new(),
            to_settle: 0,
            is_due: false,
            tell,
        };
        queue.tell_branch()?;
        Ok(queue)
    }

    pub fn take(&mut self, request: MergeRequest) {
        match request {
            MergeRequest::Land(arrival) => {
                self.line.require([arrival.run().to_owned()].into_iter());
                self.waiting.push_back(*arrival);
            }
            MergeRequest::Settle => self.to_settle += 1,
        }
    }

    pub fn has_work(&self) -> bool {
        self.to_settle > 0 || self.is_due || !self.waiting.is_empty()
    }

    /// Judges one batch, or tries to move the branch once.
    pub fn step(&mut self) {
        if let Err(error) = self.try_step() {
            self.hold(Error::of(error.as_ref()).message);
            self.finish_settling();
        }
        self.is_due = !self.merged.is_empty()
            && self.line.lists_to_verify() <= RUNS_FOR_EACH_TASK * self.merged.len();
    }

    fn try_step(&mut self) -> Result<()> {
        let tip = self.branch.tip()?;
        if tip != self.line.base() {
            self.line.restart(&tip)?;
            self.unmerge();
            self.tell_branch()?;
        } else if !self.merged.is_empty() && (self.is_due || self.waiting.is_empty()) {
            self.move_branch()?;
        } else if !self.waiting.is_empty() {
            self.merge_batch()?;
        } else {
            self.finish_settling();
        }
        Ok(())
    }

    fn finish_settling(&mut self) {
        for _ in 0..std::mem::take(&mut self.to_settle) {
            (self.tell)(MergeNews::Settled);
        }
    }

    fn tell_branch(&self) -> Result<()> {
        self.branch.keep(self.line.tip())?;
        let landed = self
            .line
            .landed()
            .map(|(run, commit)| (run.to_owned(), commit.to_owned()));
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

    fn commit_of(&self, run: &str) -> Option<String> {
        self.line
            .landed()
            .find(|(landed, _)| *landed == run)
            .map(|(_, commit)| commit.to_owned())
    }

    /// What came while the last batch was judged is tried together.
    fn next_batch(&mut self) -> Vec<Accepted> {
        let mut count = 0;
        while let Some(arrival) = self.waiting.get(count).filter(|_| count < LARGEST_BATCH) {
            let earlier = || self.merged.iter().chain(self.waiting.range(..count));
            let has = |run: &String| {
                earlier().any(|other| other.run() == run) || self.commit_of(run).is_some()
            };
            let news = match self.commit_of(arrival.run()) {
                Some(commit) => MergeNews::Landed(arrival.index, commit),
                None if !arrival.needs.iter().all(has) || !self.branch.stands(&arrival.work) => {
                    MergeNews::Withdrawn(arrival.index)
                }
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
        let (batch, before) = (self.next_batch(), self.line.len());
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
            self.refuse(refusal);
            return Ok(());
        }
        (self.tell)(MergeNews::Tip(self.line.tip().to_owned()));
        for arrival in self.waiting.drain(..self.line.len() - before) {
            (self.tell)(MergeNews::Merged(arrival.index));
            self.merged.push(arrival);
        }
        Ok(())
    }

    fn move_branch(&mut self) -> Result<()> {
        let verified = self.line.verify()?;
        self.tell_flakes();
        let verified = match verified {
            Ok(verified) => verified,
            Err(refusal) => {
                self.refuse(refusal);
                return Ok(());
            }
        };
        let _decisions = self.branch.hold_decisions()?;
        let works = Vec::from_iter(self.merged.iter().map(|arrival| &arrival.work));
        if works.iter().any(|work| !self.branch.stands(work)) {
            // The next batch leaves it out.
            self.line.truncate(0);
            self.unmerge();
        } else if self.branch.advance(self.line.base(), &verified, &works)? {
            self.line.advance();
            for arrival in std::mem::take(&mut self.merged) {
                let commit = self
                    .commit_of(arrival.run())
                    .unwrap_or(verified.commit().to_owned());
                (self.tell)(MergeNews::Landed(arrival.index, commit));
            }
        }
        Ok(())
    }

    /// What the line no longer has waits again, first in turn.
    fn unmerge(&mut self) {
        for arrival in self.merged.drain(self.line.len()..).rev() {
            (self.tell)(MergeNews::Unmerged(arrival.index));
            self.waiting.push_front(arrival);
        }
        (self.tell)(MergeNews::Tip(self.line.tip().to_owned()));
    }

    fn refuse(&mut self, Refusal { run, setback, .. }: Refusal) {
        self.unmerge();
        let place = self
            .waiting
            .iter()
            .position(|arrival| Some(arrival.run()) == run.as_deref());
        match place.and_then(|place| self.waiting.remove(place)) {
            Some(arrival) => (self.tell)(MergeNews::Returned(arrival.index, *setback)),
            None => {
                let first = self.waiting.front().map_or("", Arrival::run);
                let cure = format!(
                    "mend the branch, or give that criterion up with `alp gate decide {first} accept`"
                );
                self.hold(format!("{}; {cure}", setback.reasons.join("; ")));
            }
        }
    }

    fn hold(&mut self, why: String) {
        self.line.truncate(0);
        self.unmerge();
        let held = Vec::from_iter(self.waiting.drain(..).map(|arrival| arrival.index));
        if !held.is_empty() {
            (self.tell)(MergeNews::Held(held, why));
        }
    }
}
