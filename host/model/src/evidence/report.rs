//! The evaluators' answers, combined.

use serde::{Deserialize, Serialize};

use super::{Completeness, Disposition, EvidenceSource, Fact, Item, Provenance, Requirement};
use crate::Time;
use crate::criterion::{CriterionResult, CriterionVerdict};
use crate::decision::Decision;
use crate::evaluation::{Finding, Verdict};
use crate::ids::{ExecutionId, RequestId};
use crate::judgement::Judgement;
use crate::text::sha256;

const TOOL_ERRORS_IN_SUMMARY: usize = 5;
const FINDINGS_IN_SUMMARY: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Presence {
    Present,
    Missing,
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Evaluation {
    Unevaluated,
    Unsatisfied,
    Unknown,
    /// The only pass.
    Satisfied,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Judged {
    pub name: Requirement,
    pub status: Presence,
    pub findings: Vec<Finding>,
}

impl Judged {
    fn new(name: &Requirement, result: &CriterionResult) -> Self {
        let status = match result.verdict {
            CriterionVerdict::Pass => Presence::Present,
            _ if result.failed() => Presence::Missing,
            _ => Presence::Unknown,
        };
        Self {
            name: name.clone(),
            status,
            findings: result.findings.clone(),
        }
    }

    /// Converts back to a criterion's result, with only the verdict and the findings.
    pub fn result(&self) -> CriterionResult {
        CriterionResult {
            ac_id: self.name.to_string(),
            verdict: match self.status {
                Presence::Present => CriterionVerdict::Pass,
                Presence::Missing => CriterionVerdict::Fail,
                Presence::Unknown => CriterionVerdict::Error,
            },
            findings: self.findings.clone(),
            ..CriterionResult::default()
        }
    }
}

impl Evaluation {
    pub fn of(judgement: &Judgement) -> Self {
        match judgement.verdict() {
            Verdict::Pass => Self::Satisfied,
            _ if judgement.results.is_empty() => Self::Unevaluated,
            _ if judgement.obstacles().any(|keyed| keyed.result.failed()) => Self::Unsatisfied,
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub execution_id: ExecutionId,
    pub request_id: Option<RequestId>,
    /// Covers the requirements and the items, and not the time of collection.
    pub digest: String,
    pub evaluation: Evaluation,
    pub required: Vec<Requirement>,
    pub missing: Vec<Requirement>,
    pub requirements: Vec<Judged>,
    pub completeness: Completeness,
    pub collected_at: Time,
    pub items: Vec<Item>,
    pub acceptance: Option<Decision>,
}

/// A decision on a delegation, as `accept` and `reject` print it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DelegationDecision {
    pub request_id: RequestId,
    pub execution_id: ExecutionId,
    #[serde(flatten)]
    pub acceptance: Decision,
    pub evaluation: Evaluation,
    pub disposition: Disposition,
}

/// The part of a report that is shown for an execution in a session's tree.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct EvidenceMark {
    pub digest: String,
    pub evaluation: Evaluation,
}

/// A report as `wait` shows it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    pub digest: String,
    pub evaluation: Evaluation,
    pub missing: Vec<Requirement>,
    pub changes: Vec<ChangeSummary>,
    pub tool_calls: usize,
    pub tool_errors: Vec<ToolError>,
    /// Why a requirement is not met, and anything that weakens one that is.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChangeSummary {
    pub provenance: Provenance,
    pub source: EvidenceSource,
    pub commit: Option<String>,
    pub path_count: usize,
    pub outside_scope_count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolError {
    pub name: String,
    pub summary: String,
    pub tail: String,
}

impl Report {
    /// `judgement` has one result for each of `required`.
    pub fn new(
        execution_id: ExecutionId,
        request_id: Option<RequestId>,
        required: &[Requirement],
        judgement: &Judgement,
        items: Vec<Item>,
        completeness: Completeness,
        now: Time,
    ) -> Self {
        let results = required.iter().zip(&judgement.results);
        let requirements =
            Vec::from_iter(results.map(|(name, keyed)| Judged::new(name, &keyed.result)));
        let missing = requirements
            .iter()
            .filter(|judged| judged.status == Presence::Missing);
        Self {
            digest: sha256(serde_json::json!([execution_id, requirements, items]).to_string()),
            execution_id,
            request_id,
            evaluation: Evaluation::of(judgement),
            required: required.to_vec(),
            missing: missing.map(|judged| judged.name.clone()).collect(),
            requirements,
            completeness,
            collected_at: now,
            items,
            acceptance: None,
        }
    }

    pub fn summary(&self) -> Summary {
        let mut summary = Summary {
            digest: self.digest.clone(),
            evaluation: self.evaluation,
            missing: self.missing.clone(),
            changes: Vec::new(),
            tool_calls: 0,
            tool_errors: Vec::new(),
            notes: Vec::new(),
        };
        for judged in &self.requirements {
            let findings = judged.findings.iter().take(FINDINGS_IN_SUMMARY);
            summary
                .notes
                .extend(findings.map(|finding| format!("{}: {finding}", judged.name)));
        }
        for item in &self.items {
            summary.count(item);
        }
        summary
    }
}

impl Summary {
    fn count(&mut self, item: &Item) {
        match &item.fact {
            Fact::Change(change) => self.changes.push(ChangeSummary {
                provenance: item.provenance,
                source: item.source,
                commit: change.commit.clone(),
                path_count: change.paths.len(),
                outside_scope_count: change.outside_scope.len(),
            }),
            Fact::ToolCall { call } => {
                self.tool_calls += 1;
                if call.is_error && self.tool_errors.len() < TOOL_ERRORS_IN_SUMMARY {
                    self.tool_errors.push(ToolError {
                        name: call.name.clone(),
                        summary: call.summary.clone(),
                        tail: call
                            .result
                            .iter()
                            .map(|result| result.tail.as_str())
                            .collect(),
                    });
                }
            }
            Fact::Verify(verify) => {
                let id = &verify.command_id;
                let warnings = verify.warnings().into_iter();
                self.notes
                    .extend(warnings.map(|warning| format!("verify:{id}: {warning}")));
            }
            Fact::Usage { .. }
            | Fact::VerifySkipped(_)
            | Fact::Output { .. }
            | Fact::Boundary { .. } => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(verdicts: &[Verdict], second: i64) -> Report {
        let verdicts = Vec::from_iter(verdicts.iter().map(|verdict| (*verdict).into()));
        let now = jiff::Timestamp::from_second(second).unwrap().into();
        let id = ExecutionId::from_random([0; 10]);
        Report::new(
            id,
            None,
            &vec![Requirement::Change; verdicts.len()],
            &crate::judgement::tests::judgement(&verdicts),
            Vec::new(),
            Completeness::Complete,
            now,
        )
    }

    #[test]
    fn only_all_passes_satisfy() {
        use Verdict::*;
        for (verdicts, expected) in [
            (&[][..], Evaluation::Unevaluated),
            (&[Pass, Pass], Evaluation::Satisfied),
            (&[Pass, Unknown], Evaluation::Unknown),
            (&[Unknown, Fail, Pass], Evaluation::Unsatisfied),
            (&[Pass, HardStop], Evaluation::Unsatisfied),
        ] {
            assert_eq!(report(verdicts, 0).evaluation, expected);
        }
    }

    #[test]
    fn the_digest_follows_the_facts_and_not_the_clock() {
        assert_eq!(
            report(&[Verdict::Pass], 1).digest,
            report(&[Verdict::Pass], 2).digest
        );
        assert_ne!(
            report(&[Verdict::Pass], 1).digest,
            report(&[Verdict::Fail], 1).digest
        );
    }
}
