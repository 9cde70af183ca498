//! What needs a person, in order. The page, the terminal and the JSON all take it from here.

use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::{Finding, NoteKind};
use alp_model::gate::Outcome;
use alp_model::proof::Grade;
use alp_model::review::{FAULT, Review};
use alp_model::run::{Attempt, Hop};
use alp_model::text::listed;
use serde::{Deserialize, Serialize};

use crate::reasons::{reasons, worker_stop};
use crate::task::{Standing, Task};

/// Ordered from most to least urgent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Question,
    Dispute,
    Failure,
    Unfinished,
    Unproven,
    /// The reviewer claims a fault, and no script shows it.
    Doubt,
    WeakenedCheck,
    ChangedExpectation,
    Override,
    HooksNotRun,
    Flaky,
}

impl Kind {
    /// The singular and plural names.
    fn names(self) -> [&'static str; 2] {
        match self {
            Self::Question => ["question", "questions"],
            Self::Dispute => ["dispute", "disputes"],
            Self::Failure => ["failure", "failures"],
            Self::Unfinished => ["unfinished"; 2],
            Self::Unproven => ["unproven"; 2],
            Self::Doubt => ["doubt", "doubts"],
            Self::WeakenedCheck => ["weakened check", "weakened checks"],
            Self::ChangedExpectation => ["changed expectation", "changed expectations"],
            Self::Override => ["override", "overrides"],
            Self::HooksNotRun => ["hook not run", "hooks not run"],
            Self::Flaky => ["flaky check", "flaky checks"],
        }
    }

    pub fn name(self) -> &'static str {
        self.names()[0]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Concern {
    pub kind: Kind,
    pub task: String,
    #[serde(flatten)]
    pub finding: Finding,
    /// The task's index in its queue or run.
    #[serde(skip)]
    pub index: usize,
    /// The output of the check that failed. It may come from a held-out test, so it is never passed to an agent.
    #[serde(skip)]
    pub output: String,
}

/// Lists the concerns of `tasks`, most urgent first. `will_go_on` means that a running process will start the pending tasks.
pub fn attention(tasks: &[Task], will_go_on: bool) -> Vec<Concern> {
    let mut concerns = Vec::new();
    for &task in tasks {
        let mut found = TaskConcerns(task, Vec::new());
        match task.standing() {
            Standing::Running => {}
            Standing::Pending if will_go_on => {}
            Standing::Landed | Standing::Accepted => found.in_accepted_work(),
            Standing::Escalated | Standing::HardStop => found.in_failure(),
            Standing::Rejected => {}
            Standing::Pending | Standing::Blocked | Standing::Cancelled | Standing::Interrupted => {
                found.in_unfinished_work()
            }
        }
        found.in_any_work();
        concerns.append(&mut found.1);
    }
    concerns.sort_by_key(|concern| concern.kind);
    concerns
}

/// As `1 question, 2 failures`. A task counts once for each kind.
pub fn tally(concerns: &[Concern]) -> String {
    let count = |same: &[Concern]| {
        let tasks = same.chunk_by(|a, b| a.task == b.task).count();
        format!("{tasks} {}", same[0].kind.names()[usize::from(tasks > 1)])
    };
    Vec::from_iter(concerns.chunk_by(|a, b| a.kind == b.kind).map(count)).join(", ")
}

pub(crate) fn output(result: &CriterionResult) -> String {
    let streams = [&result.stdout_tail, &result.stderr_tail].map(|stream| stream.trim_end());
    streams.join("\n").trim_matches('\n').to_owned()
}

struct TaskConcerns<'a>(Task<'a>, Vec<Concern>);

impl<'a> TaskConcerns<'a> {
    fn add(&mut self, kind: Kind, finding: Finding, output: String) {
        let concern = Concern {
            kind,
            task: self.0.id.to_owned(),
            finding,
            index: self.0.index,
            output,
        };
        if !self.1.contains(&concern) {
            self.1.push(concern);
        }
    }

    fn say(&mut self, kind: Kind, message: impl Into<String>) {
        self.add(kind, Finding::new(message), String::new());
    }

    fn point(&mut self, kind: Kind, finding: &Finding) {
        self.add(kind, finding.clone(), String::new());
    }

    fn last(&self) -> Option<&'a Attempt> {
        self.0.attempts().last()
    }

    /// Adds the worker's question, unless a person has decided on the task since.
    fn question(&mut self) {
        let is_open = self.0.hop.is_some_and(|hop| hop.decision.is_none());
        let worker = self
            .0
            .attempts()
            .iter()
            .rev()
            .find_map(|it| it.worker.as_ref());
        let question = worker.and_then(|worker| worker.agent_details.question.as_ref());
        if let Some(question) = question.filter(|_| is_open) {
            self.say(Kind::Question, question);
        }
    }

    fn in_failure(&mut self) {
        self.question();
        let Task { item, run, hop, .. } = self.0;
        let run = run.filter(|_| !hop.is_some_and(Hop::stands));
        let mut why = Vec::from_iter(run.into_iter().flat_map(reasons));
        why.extend(run.and_then(|run| run.stop_detail.clone()));
        why.extend(run.and_then(worker_stop));
        for reason in item.iter().flat_map(|item| &item.reasons) {
            why.extend((!why.contains(reason)).then(|| reason.clone()));
        }
        let results = self.last().into_iter().flat_map(|it| &it.criteria);
        let results = Vec::from_iter(results.map(|result| (result, result.reasons())));
        let merged = hop.into_iter().flat_map(|hop| &hop.merged);
        let mut of_merge = merged.filter(|result| result.failed()).map(output);
        for reason in why {
            match results.iter().find(|(_, own)| own.contains(&reason)) {
                Some((result, _)) if result.ac_id == "alp-question" && !self.1.is_empty() => {}
                Some((result, own)) => {
                    let place = own.iter().position(|it| *it == reason).unwrap_or(0);
                    self.failed(result, place, reason)
                }
                None => {
                    let is_of_merge = item.is_some_and(|item| item.was_returned);
                    let output = is_of_merge.then(|| of_merge.next()).flatten();
                    self.add(
                        Kind::Failure,
                        Finding::new(reason),
                        output.unwrap_or_default(),
                    );
                }
            }
        }
        if self.1.is_empty() {
            self.say(Kind::Failure, "it was not accepted");
        }
    }

    /// Adds a concern for `reason`, which is entry `place` of `result.reasons()`.
    fn failed(&mut self, result: &CriterionResult, place: usize, reason: String) {
        let is_fault = result.ac_id.starts_with(FAULT);
        let kind = match result.verdict {
            CriterionVerdict::NeedsPerson if is_fault => Kind::Dispute,
            _ => Kind::Failure,
        };
        let finding = match result.findings.get(place) {
            Some(finding) if is_fault && place == 0 => Finding {
                message: format!("the reviewer shows a fault: {}", finding.message),
                ..finding.clone()
            },
            Some(finding) if is_fault => finding.clone(),
            Some(finding) => Finding {
                message: format!("{}: {}", result.ac_id, finding.message),
                ..finding.clone()
            },
            None => Finding::new(reason),
        };
        let output = (place == 0).then(|| output(result));
        self.add(kind, finding, output.unwrap_or_default());
    }

    fn in_unfinished_work(&mut self) {
        let reasons = self.0.item.map_or(&[][..], |item| &item.reasons);
        reasons.iter().for_each(|it| self.say(Kind::Unfinished, it));
        if reasons.is_empty() {
            let why = match (self.0.standing(), self.0.run) {
                (Standing::Cancelled, _) => "its run was cancelled",
                (_, None) => "it has not started",
                _ => "it stopped before its end",
            };
            self.say(Kind::Unfinished, why);
        }
    }

    fn in_accepted_work(&mut self) {
        self.question();
        let proof = self.0.proof();
        let Some(hop) = self.0.hop else {
            return self.say(Kind::Unproven, proof.reason);
        };
        let results = self.last().into_iter().flat_map(|it| &it.criteria);
        let unjudged = results.filter(|it| it.guidance.is_some() && hop.stage2.is_none());
        let unjudged = Vec::from_iter(unjudged.map(|result| &result.ac_id));
        if proof.grade == Grade::Unproven {
            self.say(Kind::Unproven, proof.reason);
        } else if !unjudged.is_empty() {
            let ids = listed(&unjudged, 10);
            self.say(
                Kind::Unproven,
                format!("no one has judged the guidance in {ids}"),
            );
        }
        for doubt in hop.stage2.iter().flat_map(Review::doubts) {
            self.point(Kind::Doubt, &doubt);
        }
        let verdict = self.last().and_then(|attempt| attempt.verdict.as_ref());
        let tamper = verdict.into_iter().flat_map(|verdict| &verdict.tamper);
        for finding in tamper.flat_map(|tamper| &tamper.findings) {
            let message = format!("the checks may have been weakened: {}", finding.message);
            let finding = Finding {
                message,
                ..finding.clone()
            };
            self.point(Kind::WeakenedCheck, &finding);
        }
        let notes = self.last().into_iter().flat_map(Attempt::notes);
        for note in notes.chain(hop.merged.iter().flat_map(|result| &result.notes)) {
            match note.kind {
                NoteKind::ChangedExpectation => self.point(Kind::ChangedExpectation, &note.finding),
                NoteKind::HooksNotRun => self.point(Kind::HooksNotRun, &note.finding),
                _ => {}
            }
        }
        // The chain could not go on after this hop.
        let is_cut = self.0.item.is_none() && self.0.is_last() && hop.outcome == Outcome::Accepted;
        if let Some(run) = self
            .0
            .run
            .filter(|run| is_cut && run.outcome != Outcome::Accepted)
        {
            let why = reasons(run).into_iter().chain(run.stop_detail.clone());
            let why = Vec::from_iter(why.chain([format!("the run is {}", run.outcome)]));
            self.say(
                Kind::Unfinished,
                format!("the chain stopped here: {}", why[0]),
            );
        }
    }

    fn in_any_work(&mut self) {
        let hop = self.0.hop;
        let of_queue = self.0.item.into_iter().flat_map(|item| &item.flaky);
        let attempts = self.0.attempts().iter();
        for flake in of_queue.chain(attempts.flat_map(|it| it.notes_of(NoteKind::Flaky))) {
            self.point(Kind::Flaky, flake);
        }
        let decision = hop.and_then(|hop| hop.decision.as_ref());
        let is_override = hop.is_some_and(|hop| {
            hop.outcome != Outcome::Accepted || !hop.stands() || !hop.waived_on_merge.is_empty()
        });
        if let Some(decision) = decision.filter(|_| is_override) {
            let why = String::from_iter(decision.reasons.iter().map(|it| format!(": {it}")));
            self.say(
                Kind::Override,
                format!("a person {} it{why}", decision.decision),
            );
        }
    }
}

#[cfg(test)]
mod tests;
