//! The record of a gate run. Its parts are also the files of the evidence directory: fields keep
//! their order, and a new one goes last, with a default.

mod attempt;
mod hop;
mod setup;

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use attempt::{
    Attempt, NextExecutor, Repro, VerdictRecord, Worker, WorkerError, WorkerErrorCode, agent_name,
};
pub use hop::{Escalation, EscalationReason, Hop, Sender, SentBack, as_in_final_json};
pub use setup::{Delivery, Move, Queued, Rebase, Setup, TaskFile, Worktree};

use crate::Error;
use crate::cost::Cost;
use crate::decision::Decision;
use crate::gate::{Outcome, StopReason};
use crate::ids::TreeId;
use crate::proof::Proof;
pub use crate::weather::Obstacle;
use crate::weather::Weather;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Run {
    pub chain_id: String,
    #[serde(with = "crate::text::path")]
    pub dir: PathBuf,
    pub outcome: Outcome,
    pub stop_reason: Option<StopReason>,
    pub stop_detail: Option<String>,
    /// The error behind `stop_detail`, with its hint.
    pub error: Option<Error>,
    pub started_at: Option<String>,
    /// False if any part of the run had no sandbox.
    pub sandbox: bool,
    pub worktree: Option<Worktree>,
    pub hops: Vec<Hop>,
    /// None for a run that can only be read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub setup: Option<Setup>,
}

impl Run {
    /// A run that has no outcome yet.
    pub fn new(dir: PathBuf) -> Self {
        Self {
            chain_id: dir
                .file_name()
                .unwrap_or_default()
                .to_string_lossy()
                .into_owned(),
            dir,
            outcome: Outcome::Running,
            stop_reason: None,
            stop_detail: None,
            error: None,
            started_at: None,
            sandbox: false,
            worktree: None,
            hops: Vec::new(),
            setup: None,
        }
    }

    /// Marks the run and its hops as interrupted if they have no outcome. Call it when the run's process is gone.
    pub fn mark_interrupted(&mut self) {
        let outcomes = self
            .hops
            .iter_mut()
            .map(|hop| &mut hop.outcome)
            .chain([&mut self.outcome]);
        for outcome in outcomes.filter(|outcome| **outcome == Outcome::Running) {
            *outcome = Outcome::Interrupted;
        }
    }

    /// How many hops, from the first, stand as accepted.
    pub fn accepted_hops(&self) -> usize {
        self.hops.iter().take_while(|hop| hop.stands()).count()
    }

    /// Every task of the chain has run, and stands as accepted.
    pub fn is_complete(&self) -> bool {
        self.accepted_hops() == self.hops.len()
            && self.hops.last().is_some_and(|hop| hop.next.is_none())
    }

    pub fn attempts(&self) -> impl DoubleEndedIterator<Item = &Attempt> {
        self.hops.iter().flat_map(|hop| &hop.attempts)
    }

    pub fn cost(&self) -> Cost {
        self.hops.iter().map(Hop::cost).sum()
    }

    /// The part of the run's cost that was spent on reviewers.
    pub fn review_cost(&self) -> Cost {
        self.hops.iter().map(Hop::review_cost).sum()
    }

    /// The proof of the hop with the lowest grade.
    pub fn proof(&self) -> Proof {
        let proofs = self.hops.iter().map(Hop::proof);
        proofs.min_by_key(|proof| proof.grade).unwrap_or_default()
    }

    /// Every executor and model that worked, sorted.
    pub fn workers(&self) -> BTreeSet<String> {
        self.attempts().filter_map(Attempt::worker_name).collect()
    }

    /// The person's judgment of the hop where the run stopped.
    pub fn decision(&self) -> Option<&Decision> {
        self.hops.last()?.decision.as_ref()
    }

    /// Why the run ended unaccepted, if no worker could have fixed the cause.
    pub fn weather(&self) -> Option<Weather> {
        let hop = self.hops.last().filter(|hop| hop.decision.is_none())?;
        let could_not_work = hop.escalation?.reason == EscalationReason::WorkerError;
        let last = hop.attempts.last().filter(|_| could_not_work);
        hop.weather.clone().or_else(|| last?.weather())
    }

    /// The tree of the last verdict.
    pub fn tree(&self) -> Option<&TreeId> {
        self.attempts().rev().find_map(Attempt::tree)
    }

    /// The index of the first hop that the workspace holds. After a rebase, that hop includes the work of all earlier ones.
    pub fn first_own_hop(&self) -> usize {
        let rebased = self.setup.as_ref().and_then(|setup| setup.rebase.as_ref());
        match self.worktree.as_ref().map(|worktree| worktree.in_place_hop) {
            Some(Some(hop)) => hop,
            Some(None) => rebased.map_or(0, |rebase| rebase.hop),
            None => 0,
        }
    }

    /// Whether a queue has landed the run's work. The branch may have lost the work since.
    pub fn was_landed(&self) -> bool {
        let is_queued = self.setup.as_ref().is_some_and(|it| it.queued.is_some());
        let mut worktree = self.worktree.iter();
        is_queued && worktree.any(|it| it.applied_hops > 0 && it.deliveries.is_empty())
    }

    /// The run's own workspace, while it has one.
    pub fn kept_worktree(&self) -> Option<&Worktree> {
        self.worktree.as_ref().filter(|worktree| !worktree.removed)
    }
}
