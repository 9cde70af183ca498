//! One task as the reports see it: either a queue's item or a hop of a run.

use alp_model::gate::Outcome;
use alp_model::proof::Proof;
use alp_model::queue::{Item, State};
use alp_model::redact;
use alp_model::run::{Attempt, Hop, Run};
use alp_model::text::{excerpt, sha256};

#[derive(Clone, Copy)]
pub struct Task<'a> {
    /// Its place in its queue or run.
    pub index: usize,
    pub id: &'a str,
    pub item: Option<&'a Item>,
    /// None until it has started, or if its record is lost.
    pub run: Option<&'a Run>,
    pub hop: Option<&'a Hop>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Standing {
    Landed,
    Accepted,
    Rejected,
    Escalated,
    #[strum(to_string = "Hard stop")]
    HardStop,
    Blocked,
    Pending,
    Running,
    Cancelled,
    Interrupted,
}

impl<'a> Task<'a> {
    pub fn of_item(index: usize, item: &'a Item, run: Option<&'a Run>) -> Self {
        Self {
            index,
            id: &item.id,
            item: Some(item),
            run,
            hop: run.and_then(|run| run.hops.last()),
        }
    }

    /// One task for each hop. A run that never started a hop still gets one task.
    pub fn of_run(run: &'a Run) -> Vec<Self> {
        let task = |index: usize| {
            let hop = run.hops.get(index);
            Self {
                index,
                id: hop.map_or(&run.chain_id, |hop| &hop.task_id),
                item: None,
                run: Some(run),
                hop,
            }
        };
        (0..run.hops.len().max(1)).map(task).collect()
    }

    /// Whether the run is at this hop, or stopped there.
    pub fn is_last(&self) -> bool {
        let hops = self.run.map_or(0, |run| run.hops.len());
        self.item.is_some() || self.index + 1 >= hops
    }

    pub fn standing(&self) -> Standing {
        let outcome = self.hop.map(|hop| hop.outcome);
        let of_run = self.run.filter(|_| self.is_last()).map(|run| run.outcome);
        let state = self.item.map(|item| item.state);
        let decision = self.hop.and_then(|hop| hop.decision.as_ref());
        let stands = self.hop.is_some_and(Hop::stands);
        match (state, outcome.or(of_run)) {
            _ if state == Some(State::Running) || of_run == Some(Outcome::Running) => {
                Standing::Running
            }
            (Some(State::Landed), _) if stands || self.hop.is_none() => Standing::Landed,
            _ if decision.is_some_and(|decision| !decision.accepts()) => Standing::Rejected,
            (Some(State::Blocked), _) => Standing::Blocked,
            (Some(State::Pending), _) => Standing::Pending,
            (Some(State::Escalated), _) => Standing::Escalated,
            (Some(State::HardStop), _) => Standing::HardStop,
            (_, Some(Outcome::Accepted)) => Standing::Accepted,
            _ if stands => Standing::Accepted,
            (_, Some(Outcome::HardStop)) => Standing::HardStop,
            (_, Some(Outcome::Cancelled)) => Standing::Cancelled,
            (_, Some(Outcome::Interrupted)) => Standing::Interrupted,
            _ => Standing::Escalated,
        }
    }

    pub fn is_done(&self) -> bool {
        matches!(self.standing(), Standing::Landed | Standing::Accepted)
    }

    pub fn goal(&self) -> &'a str {
        let of_hop = self.hop.map(|hop| hop.goal.trim());
        let of_item = self.item.map(|item| item.title.as_str());
        let goal = of_hop.filter(|goal| !goal.is_empty()).or(of_item);
        goal.unwrap_or(self.id)
    }

    pub fn title(&self) -> String {
        excerpt(&redact(self.goal().lines().next().unwrap_or(self.id)), 140)
    }

    pub fn attempts(&self) -> &'a [Attempt] {
        self.hop.map_or(&[], |hop| &hop.attempts)
    }

    pub fn proof(&self) -> Proof {
        let lost = || Proof::unproven("its record cannot be read");
        self.hop.map_or_else(lost, Hop::proof)
    }

    /// A digest that changes with the work, so that a read mark or a decision applies only to what the person saw.
    pub fn stamp(&self) -> String {
        let tree = self.hop.and_then(Hop::tree);
        sha256(format!("{} {} {tree:?}", self.id, self.attempts().len()))
    }
}
