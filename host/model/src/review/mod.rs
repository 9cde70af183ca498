//! What a reviewer said of a piece of work, and what its scripts did when alp ran them.
//!
//! A reviewer only proposes. Nothing here counts unless a script shows it.

pub mod answer;
pub mod lines;

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::action::{CheckEnvironment, CheckList, CheckStep};
use crate::agent_details::AgentDetails;
use crate::criterion::{CriterionResult, CriterionVerdict};
use crate::evaluation::{Finding, Severity};
use crate::text::excerpt;
use crate::usage::Usage;
use crate::weather::Weather;

/// Prefixes for the ids of a reviewer's scripts. They cannot clash with a criterion's id, which may not contain `#`.
pub const FAULT: &str = "fault#";
pub const DEMONSTRATION: &str = "demonstration#";
/// The time limit for one script, unless the checks have a shorter one.
const SCRIPT_TIME: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: ReviewVerdict,
    pub executor: String,
    pub model: Option<String>,
    /// The guidance criteria.
    pub criteria: Vec<ReviewedCriterion>,
    /// Why there is no readable answer.
    pub detail: Option<String>,
    pub usage: Usage,
    #[serde(default)]
    pub requirements: Vec<Requirement>,
    #[serde(default)]
    pub faults: Vec<Fault>,
    #[serde(default)]
    pub notes: Vec<String>,
    /// What kept the reviewer from working.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weather: Option<Weather>,
    #[serde(flatten)]
    pub agent_details: AgentDetails,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    Rejected,
    #[default]
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewedCriterion {
    pub ac_id: String,
    pub verdict: CriterionVerdict,
    pub reason: String,
}

/// One thing that the goal asks for.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Requirement {
    pub text: String,
    /// A script that exits 0 if the requirement is met.
    pub demonstration: Option<Script>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// The id stays the same in every later attempt.
    pub id: String,
    pub requirement: String,
    pub why: String,
    pub path: Option<String>,
    pub line: Option<u32>,
    pub reproducer: Option<Script>,
    /// Its reproducer failed on the work, twice.
    pub counts: bool,
    /// A person accepted the work all the same.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_overruled: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Script {
    pub run: String,
    /// None if the script did not run on that tree.
    pub on_work: Option<ScriptRun>,
    pub on_base: Option<ScriptRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ScriptRun {
    pub exit_code: i32,
    pub timed_out: bool,
    /// The end of both streams.
    pub output: String,
}

impl ScriptRun {
    pub fn passed(&self) -> bool {
        self.exit_code == 0
    }

    /// Whether the script failed. A timeout proves nothing, so it does not count.
    pub fn failed(&self) -> bool {
        !self.passed() && !self.timed_out
    }
}

impl Script {
    pub fn new(run: String) -> Self {
        Self {
            run,
            ..Self::default()
        }
    }

    /// It fails on the base, and passes on the work.
    pub fn shows_a_change(&self) -> bool {
        self.on_base.as_ref().is_some_and(ScriptRun::failed)
            && self.on_work.as_ref().is_some_and(ScriptRun::passed)
    }

    /// Makes the script a list of its own, so that it gets a fresh view. Later work is allowed to break it.
    pub fn list(&self, id: &str, text: &str, environment: &CheckEnvironment) -> CheckList {
        let step = CheckStep {
            id: id.to_owned(),
            text: text.to_owned(),
            run: self.run.clone(),
            timeout: Some(script_time(environment)),
            network: true,
            may_lapse: true,
            ..CheckStep::default()
        };
        CheckList::new(environment.clone(), vec![step])
    }
}

pub fn script_time(environment: &CheckEnvironment) -> Duration {
    environment
        .install_timeout
        .map_or(SCRIPT_TIME, |of_checks| of_checks.min(SCRIPT_TIME))
}

impl CheckStep {
    pub fn is_reviewers(&self) -> bool {
        self.id.starts_with(FAULT) || self.id.starts_with(DEMONSTRATION)
    }
}

impl Fault {
    pub fn finding(&self) -> Finding {
        Finding {
            path: self.path.clone(),
            line: self.line,
            ..Finding::new(format!("{}: {}", self.requirement, self.why))
        }
    }

    /// The fault as a criterion's result, given how its reproducer `ran` on the work.
    pub fn result(&self, ran: &ScriptRun) -> CriterionResult {
        let (verdict, findings) = match ran.passed() {
            true => (CriterionVerdict::Pass, Vec::new()),
            false => (CriterionVerdict::Fail, vec![self.finding()]),
        };
        CriterionResult {
            ac_id: self.id.clone(),
            text: self.requirement.clone(),
            cmd: self.reproducer.as_ref().map(|script| script.run.clone()),
            verdict,
            findings,
            exit_code: Some(ran.exit_code),
            timed_out: ran.timed_out,
            stdout_tail: ran.output.clone(),
            ..CriterionResult::default()
        }
    }
}

impl Review {
    pub fn counted_faults(&self) -> impl Iterator<Item = &Fault> {
        self.faults.iter().filter(|fault| fault.counts)
    }

    /// One failed criterion for each fault that counts.
    pub fn failures(&self) -> impl Iterator<Item = CriterionResult> {
        self.counted_faults()
            .filter_map(|fault| Some(fault.result(fault.reproducer.as_ref()?.on_work.as_ref()?)))
    }

    /// Writes the reviewer's opinion into the result of each guidance criterion.
    pub fn annotate(&self, results: &mut [CriterionResult]) {
        for result in results {
            let mut reviewed = self.criteria.iter();
            let reviewed = reviewed.find(|reviewed| reviewed.ac_id == result.ac_id);
            result.stage2_note = reviewed.map(|it| format!("{}: {}", it.verdict, it.reason));
        }
    }

    /// The demonstrations that show a change. They join the task's promise.
    pub fn promised(&self, environment: &CheckEnvironment) -> Vec<CheckList> {
        let list = |(requirement, number): (&Requirement, usize)| {
            let script = requirement.demonstration.as_ref()?;
            let id = format!("{DEMONSTRATION}{number}");
            script
                .shows_a_change()
                .then(|| script.list(&id, &requirement.text, environment))
        };
        self.requirements.iter().zip(1..).filter_map(list).collect()
    }

    /// All of the review's findings, for evaluators. Faults that a script showed are errors, and the rest are warnings.
    pub fn findings(&self) -> Vec<Finding> {
        let rated = |severity| {
            move |finding| Finding {
                severity: Some(severity),
                ..finding
            }
        };
        let shown = self.counted_faults().map(Fault::finding);
        let unshown = self.unshown().into_iter().map(rated(Severity::Warning));
        shown.map(rated(Severity::Error)).chain(unshown).collect()
    }

    /// The reviewer's claims and notes that no script shows. A person should read these.
    pub fn unshown(&self) -> Vec<Finding> {
        let notes = self.notes.iter();
        let notes = notes.map(|note| Finding::new(format!("the reviewer notes: {note}")));
        self.doubts().into_iter().chain(notes).collect()
    }

    /// Signs that the work is wrong which do not count: faults that no script shows, and demonstrations that fail.
    pub fn doubts(&self) -> Vec<Finding> {
        let is_faulted = |text: &str| self.counted_faults().any(|fault| fault.requirement == text);
        let claims = self.faults.iter().filter(|fault| !fault.counts);
        let claims = claims.map(|fault| Finding {
            message: format!(
                "the reviewer claims a fault that no script shows: {}",
                fault.finding().message
            ),
            ..fault.finding()
        });
        let undemonstrated = self.requirements.iter().filter(|requirement| {
            let ran = requirement.demonstration.iter().flat_map(|it| &it.on_work);
            ran.into_iter().any(|ran| !ran.passed()) && !is_faulted(&requirement.text)
        });
        let undemonstrated = undemonstrated.map(|requirement| {
            let text = excerpt(&requirement.text, 300);
            format!("the reviewer names no fault, but its demonstration of this fails: {text}")
        });
        claims.chain(undemonstrated.map(Finding::new)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn script(on_base: i32, on_work: i32) -> Option<Script> {
        let ran = |exit_code| {
            Some(ScriptRun {
                exit_code,
                timed_out: exit_code == 124,
                output: String::new(),
            })
        };
        Some(Script {
            run: format!("{on_base} {on_work}"),
            on_base: ran(on_base),
            on_work: ran(on_work),
        })
    }

    #[test]
    fn only_a_script_that_goes_from_failing_to_passing_is_promised() {
        let requirement = |demonstration| Requirement {
            text: "it works".to_owned(),
            demonstration,
        };
        let scripts = [
            script(0, 0),
            script(1, 0),
            script(124, 0),
            script(1, 1),
            None,
        ];
        let review = Review {
            requirements: scripts.map(requirement).into(),
            ..Review::default()
        };
        let promised = review.promised(&CheckEnvironment::default());
        let steps = Vec::from_iter(promised.iter().flat_map(CheckList::steps));
        assert_eq!(steps.len(), 1);
        assert_eq!((&*steps[0].id, &*steps[0].run), ("demonstration#2", "1 0"));
        assert!(steps[0].may_lapse && steps[0].is_reviewers());
        assert_eq!(review.unshown().len(), 1);
    }

    #[test]
    fn a_fault_that_no_script_shows_is_a_note() {
        let fault = |why: &str, counts| Fault {
            why: why.to_owned(),
            reproducer: script(0, i32::from(counts)),
            counts,
            ..Fault::default()
        };
        let review = Review {
            faults: vec![fault("real", true), fault("imagined", false)],
            ..Review::default()
        };
        let failures = Vec::from_iter(review.failures());
        let notes = review.unshown();
        assert!(failures.len() == 1 && failures[0].findings[0].message.ends_with("real"));
        assert!(notes.len() == 1 && notes[0].message.ends_with("imagined"));
    }
}
