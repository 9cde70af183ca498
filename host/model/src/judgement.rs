//! The one rule that says what a pass is. Attempts, reviews, merges and delegations all use it.

use serde::{Deserialize, Serialize};

use crate::action::{CheckList, CheckStep, StepKey};
use crate::criterion::{CriterionResult, CriterionVerdict};
use crate::evaluation::{Finding, Verdict};
use crate::ids::TreeId;
use crate::review::{Review, ReviewVerdict};

/// The id under which broken path rules appear among the results, and under which a person waives them.
pub const PATH_RULES: &str = "alp-paths";

/// What alp found out about one tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Judgement {
    /// None where there is no snapshot.
    pub base: Option<TreeId>,
    pub tree: Option<TreeId>,
    pub results: Vec<KeyedResult>,
    /// Broken path rules, and new ways to run code.
    pub violations: Vec<Finding>,
    /// The verdict of the search for weakened checks, after applying the task's `on_tamper`. None if there was no search.
    pub tamper: Option<Verdict>,
    /// Why the changes, or what the checks wrote, are not known.
    pub trouble: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyedResult {
    /// None unless the result is from a command.
    pub key: Option<StepKey>,
    pub result: CriterionResult,
}

impl KeyedResult {
    /// The names by which a person's decision waives this failure. An evaluator's result has one name for each file, so that a
    /// later finding in another file still counts.
    pub fn names(&self) -> Vec<String> {
        let CriterionResult {
            ac_id, findings, ..
        } = &self.result;
        let of_finding = |finding: &Finding| {
            finding
                .path
                .as_ref()
                .map_or(ac_id.clone(), |path| format!("{ac_id}:{path}"))
        };
        match &self.key {
            Some(key) => vec![key.0.clone()],
            None if findings.is_empty() || ac_id == PATH_RULES => vec![ac_id.clone()],
            None => findings.iter().map(of_finding).collect(),
        }
    }
}

impl Judgement {
    /// Builds a judgement from `results`. A command's result gets the key of its step in `lists`.
    pub fn of(results: &[CriterionResult], lists: &[CheckList]) -> Self {
        let steps = || {
            lists
                .iter()
                .flat_map(|list| list.steps().iter().zip(list.keys()))
        };
        let keyed = |result: &CriterionResult| KeyedResult {
            key: steps()
                .find(|(step, _)| step.id == result.ac_id && Some(&step.run) == result.cmd.as_ref())
                .map(|(_, key)| key.clone()),
            result: result.clone(),
        };
        Self {
            results: results.iter().map(keyed).collect(),
            ..Self::default()
        }
    }

    /// A pass needs something that passed, and nothing that failed or is unknown.
    pub fn verdict(&self) -> Verdict {
        use CriterionVerdict::{Error, Fail, HardStop, NeedsPerson, Pass};
        let of_results = |verdict| {
            self.results
                .iter()
                .any(|keyed| keyed.result.verdict == verdict)
        };
        let any = |verdict| of_results(verdict) || self.tamper.map(Into::into) == Some(verdict);
        if !self.violations.is_empty() || any(HardStop) {
            Verdict::HardStop
        } else if self.trouble.is_some() || any(Error) {
            Verdict::Unknown
        } else if any(NeedsPerson) {
            Verdict::NeedsPerson
        } else if any(Fail) {
            Verdict::Fail
        } else if of_results(Pass) {
            Verdict::Pass
        } else {
            Verdict::Unknown
        }
    }

    /// Copies the reviewer's verdicts to the guidance criteria. An unreadable review keeps the judgement from passing.
    pub fn take_review(&mut self, review: &Review) {
        for KeyedResult { result, .. } in &mut self.results {
            let reviewed = review
                .criteria
                .iter()
                .find(|reviewed| reviewed.ac_id == result.ac_id);
            result.verdict = reviewed.map_or(result.verdict, |reviewed| reviewed.verdict);
        }
        if review.verdict == ReviewVerdict::Unreadable {
            let result = CriterionResult {
                ac_id: "alp-review".to_owned(),
                ..CriterionResult::default()
            };
            self.results.push(KeyedResult { key: None, result });
        }
    }

    /// Adds a passing result for every step of `lists`.
    pub fn add_passes(&mut self, lists: &[CheckList]) {
        let steps = lists.iter().flat_map(CheckList::steps);
        let pass = |step: &CheckStep| CriterionResult {
            ac_id: step.id.clone(),
            text: step.text.clone(),
            cmd: Some(step.run.clone()),
            verdict: CriterionVerdict::Pass,
            ..CriterionResult::default()
        };
        let passes = Self::of(&Vec::from_iter(steps.map(pass)), lists);
        self.results.extend(passes.results);
    }

    pub fn is_pass(&self) -> bool {
        self.verdict() == Verdict::Pass
    }

    /// The results that keep this judgement from passing.
    pub fn obstacles(&self) -> impl Iterator<Item = &KeyedResult> {
        let is_obstacle = |keyed: &&KeyedResult| {
            !matches!(
                keyed.result.verdict,
                CriterionVerdict::Pass | CriterionVerdict::Guidance
            )
        };
        self.results.iter().filter(is_obstacle)
    }

    /// The names of everything that failed, as a person's decision would waive them.
    pub fn failures(&self) -> impl Iterator<Item = String> {
        let rules = (!self.violations.is_empty()).then(|| PATH_RULES.to_owned());
        self.obstacles().flat_map(KeyedResult::names).chain(rules)
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use CriterionVerdict::{Error, Fail, Guidance, HardStop, NeedsPerson, Pass};

    use super::*;

    pub fn judgement(verdicts: &[CriterionVerdict]) -> Judgement {
        let result = |verdict: &CriterionVerdict| CriterionResult {
            verdict: *verdict,
            ..CriterionResult::default()
        };
        Judgement::of(&Vec::from_iter(verdicts.iter().map(result)), &[])
    }

    #[test]
    fn the_worst_result_decides_and_nothing_at_all_is_no_pass() {
        for (verdicts, expected) in [
            (&[Pass, Guidance][..], Verdict::Pass),
            (&[], Verdict::Unknown),
            (&[Guidance], Verdict::Unknown),
            (&[Pass, Fail], Verdict::Fail),
            (&[Fail, NeedsPerson], Verdict::NeedsPerson),
            (&[Fail, Error], Verdict::Unknown),
            (&[Error, HardStop], Verdict::HardStop),
        ] {
            assert_eq!(judgement(verdicts).verdict(), expected, "{verdicts:?}");
        }
    }

    #[test]
    fn a_review_that_has_no_answer_is_no_pass() {
        for (verdict, passes) in [
            (ReviewVerdict::Approved, true),
            (ReviewVerdict::Unreadable, false),
        ] {
            let mut judgement = judgement(&[Pass]);
            judgement.take_review(&Review {
                verdict,
                ..Review::default()
            });
            assert_eq!(judgement.is_pass(), passes);
        }
    }

    #[test]
    fn what_alp_saw_itself_counts_beside_the_criteria() {
        let pass = || judgement(&[Pass]);
        let verdicts = [
            Judgement {
                violations: vec![Finding::new("forbidden")],
                ..pass()
            },
            Judgement {
                trouble: Some("no snapshot".to_owned()),
                ..pass()
            },
            Judgement {
                tamper: Some(Verdict::Fail),
                ..pass()
            },
            Judgement {
                tamper: Some(Verdict::Pass),
                ..pass()
            },
            Judgement {
                tamper: Some(Verdict::Pass),
                ..judgement(&[])
            },
        ]
        .map(|judgement| judgement.verdict());
        assert_eq!(
            verdicts,
            [
                Verdict::HardStop,
                Verdict::Unknown,
                Verdict::Fail,
                Verdict::Pass,
                Verdict::Unknown
            ]
        );
    }
}
