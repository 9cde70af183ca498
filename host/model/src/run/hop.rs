//! One task of a run.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::attempt::Attempt;
use crate::cost::Cost;
use crate::criterion::{CriterionResult, CriterionVerdict};
use crate::decision::Decision;
use crate::gate::{Outcome, Verdict};
use crate::ids::TreeId;
use crate::proof::Proof;
use crate::review::{Fault, Review};
use crate::weather::Weather;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hop {
    pub hop: usize,
    pub task_id: String,
    #[serde(with = "crate::text::path")]
    pub dir: PathBuf,
    pub goal: String,
    /// The task's `next`, as it was typed.
    pub next: Option<String>,
    pub outcome: Outcome,
    pub escalation: Option<Escalation>,
    /// The last attempt's review.
    pub stage2: Option<Review>,
    #[serde(with = "as_in_final_json")]
    pub decision: Option<Decision>,
    pub attempts: Vec<Attempt>,
    /// The results on the base of the criteria with `before: fail`.
    #[serde(default)]
    pub before: Vec<CriterionResult>,
    /// The hop during which this one's task appeared, if it was not there at the start.
    #[serde(default)]
    pub written_by: Option<usize>,
    /// The criteria's results from the last time that the work was merged with a branch that had moved.
    #[serde(default)]
    pub merged: Vec<CriterionResult>,
    /// What the reviews of earlier attempts cost.
    #[serde(default)]
    pub earlier_reviews: Cost,
    /// The names of what failed on a merge, since the last attempt or decision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_on_merge: Vec<String>,
    /// The failures on a merge that a person had seen when they made their decision.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waived_on_merge: Vec<String>,
    /// What ended the hop, if that was not the work's fault. A worker's own error is stored in its attempt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weather: Option<Weather>,
    /// Why the hop got more attempts, in the cases that no verdict explains.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sent_back: Vec<SentBack>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SentBack {
    /// The number of the last attempt before the work was sent back.
    pub after: u32,
    pub by: Sender,
    pub reason: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Sender {
    #[strum(to_string = "a person")]
    Person,
    #[strum(to_string = "the merge")]
    Merge,
}

impl Hop {
    /// A hop that has no outcome yet.
    pub fn new(hop: usize, task_id: String, dir: PathBuf) -> Self {
        Self {
            hop,
            task_id,
            dir,
            goal: String::new(),
            next: None,
            outcome: Outcome::Running,
            escalation: None,
            stage2: None,
            decision: None,
            attempts: Vec::new(),
            before: Vec::new(),
            written_by: None,
            merged: Vec::new(),
            earlier_reviews: Cost::default(),
            failed_on_merge: Vec::new(),
            waived_on_merge: Vec::new(),
            weather: None,
            sent_back: Vec::new(),
        }
    }

    pub fn send_back(&mut self, by: Sender, reason: &str) {
        let entry = SentBack {
            after: self.attempts.last().map_or(0, |last| last.attempt),
            by,
            reason: crate::redact(reason).into_owned(),
        };
        if !self.sent_back.contains(&entry) {
            self.sent_back.push(entry);
        }
    }

    pub fn sent_back_after(&self, attempt: u32) -> impl Iterator<Item = &SentBack> {
        self.sent_back.iter().filter(move |it| it.after == attempt)
    }

    /// The hints that a person gave before earlier attempts. They apply to the retries too.
    pub fn earlier_hints(&self) -> impl Iterator<Item = &str> {
        let last = self.attempts.last().map_or(0, |last| last.attempt);
        let all = self.sent_back.iter();
        all.filter(move |it| it.by == Sender::Person && it.after < last)
            .map(|it| &*it.reason)
    }

    /// Accepted by a person, or by the gate with no person saying otherwise.
    pub fn stands(&self) -> bool {
        self.decision
            .as_ref()
            .map_or(self.outcome == Outcome::Accepted, Decision::accepts)
    }

    /// What the hop delivers: the tree that a person decided on, or else the last that was judged.
    pub fn tree(&self) -> Option<TreeId> {
        let decided = self
            .decision
            .as_ref()
            .map(|decision| decision.evidence_digest.clone());
        let judged = || self.attempts.last()?.tree().cloned();
        decided
            .filter(|tree| !tree.is_empty())
            .map(TreeId)
            .or_else(judged)
    }

    pub fn cost(&self) -> Cost {
        let workers = self.attempts.iter().map(Attempt::cost);
        workers.chain([self.review_cost()]).sum()
    }

    pub fn review_cost(&self) -> Cost {
        let last = self.stage2.iter().map(|review| review.agent_details.cost());
        last.chain([self.earlier_reviews]).sum()
    }

    /// Replaces the last review, and keeps its cost in the total.
    pub fn set_review(&mut self, review: Option<Review>) {
        self.earlier_reviews = self.review_cost();
        self.stage2 = review;
    }

    /// The faults that its reviews have shown, and that every later attempt must be free of.
    pub fn standing_faults(&self) -> impl Iterator<Item = &Fault> {
        let reviews = self.attempts.iter().flat_map(|attempt| &attempt.review);
        reviews
            .flat_map(Review::counted_faults)
            .filter(|fault| !fault.is_overruled)
    }

    /// Marks the faults that the last attempt still has as overruled, because a person has accepted that attempt.
    pub fn overrule_faults(&mut self) {
        let last = self.attempts.last().into_iter();
        let failing = last
            .flat_map(|attempt| &attempt.criteria)
            .filter(|result| result.verdict != CriterionVerdict::Pass);
        let failing = Vec::from_iter(failing.map(|result| result.ac_id.clone()));
        let reviews = self.attempts.iter_mut().flat_map(|it| &mut it.review);
        for fault in reviews.flat_map(|review| &mut review.faults) {
            fault.is_overruled |= failing.contains(&fault.id);
        }
    }

    /// The proof for the tree that the hop delivers.
    pub fn proof(&self) -> Proof {
        let last = self.attempts.last();
        let Some(verdict) = last.and_then(|attempt| attempt.verdict.as_ref()) else {
            return Proof::default();
        };
        match self.outcome {
            _ if self.tree() != verdict.tree => {
                Proof::unproven("a person edited the work after it was judged")
            }
            Outcome::Accepted if self.decision.is_none() => verdict.proof.clone(),
            _ if !self.stands() && self.decision.is_some() => {
                Proof::unproven("a person rejected it")
            }
            Outcome::Accepted if !self.waived_on_merge.is_empty() => {
                Proof::unproven("a person accepted it, though it failed once it was merged")
            }
            Outcome::Accepted => verdict.proof.clone(),
            _ if self.stands() => Proof::unproven("a person accepted it, though alp did not"),
            _ => Proof::unproven("the work is not accepted"),
        }
    }

    /// The next attempt, not yet begun.
    pub fn next_attempt(&self) -> Attempt {
        let attempt = self.attempts.last().map_or(1, |last| last.attempt + 1);
        Attempt {
            attempt,
            dir: self.dir.join(format!("attempt-{attempt:02}")),
            ..Attempt::default()
        }
    }

    /// Makes the next step judge the work as it is, before any worker runs again.
    pub fn await_verdict(&mut self) {
        if !self.attempts.last().is_some_and(Attempt::awaits_verdict) {
            self.attempts.push(self.next_attempt());
        }
    }

    /// Undoes the last attempt's outcome. Finished work is judged again, and unfinished work does not use up a retry.
    pub fn forgive_last_attempt(&mut self) {
        let Some(attempt) = self.attempts.last_mut() else {
            return;
        };
        let verdict = attempt.verdict.as_ref().map(|record| record.verdict);
        match (&mut attempt.worker, verdict) {
            // Keep these verdicts: they were reached before anything else went wrong.
            (_, Some(Verdict::Retry | Verdict::HardStop)) => {}
            (Some(worker), Some(Verdict::Escalate) | None) if !worker.ended_well() => {
                worker.stopped = true
            }
            _ => attempt.verdict = None,
        }
    }

    pub fn escalate(&mut self, reason: EscalationReason) {
        self.outcome = Outcome::Escalated;
        self.escalation = Some(Escalation { reason });
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Escalation {
    pub reason: EscalationReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EscalationReason {
    Gate,
    WorkerError,
    Stage2,
    /// `max_usd` allows no further attempt.
    Money,
    /// The hop could not go on; `stop_detail` says why.
    Refused,
}

/// For `#[serde(with)]`: stores a decision with the field names of the gate's JSON.
pub mod as_in_final_json {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    use crate::Time;
    use crate::decision::{Choice, Decision};

    #[derive(Serialize, Deserialize)]
    struct Demonstrations {
        accepted: bool,
        reason: Option<String>,
        timestamp: Time,
        #[serde(default)]
        tree: String,
    }

    pub fn serialize<S: Serializer>(
        decision: &Option<Decision>,
        out: S,
    ) -> Result<S::Ok, S::Error> {
        let shown = decision.as_ref().map(|decision| Demonstrations {
            accepted: decision.accepts(),
            reason: decision.reasons.first().cloned(),
            timestamp: decision.decided_at,
            tree: decision.evidence_digest.clone(),
        });
        shown.serialize(out)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Decision>, D::Error> {
        Ok(
            Option::<Demonstrations>::deserialize(input)?.map(|shown| Decision {
                decision: if shown.accepted {
                    Choice::Accepted
                } else {
                    Choice::Rejected
                },
                evidence_digest: shown.tree,
                decided_at: shown.timestamp,
                reasons: shown.reason.into_iter().collect(),
            }),
        )
    }
}
