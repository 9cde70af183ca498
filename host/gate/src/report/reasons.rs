//! Why a run ended as it did, in sentences that every kind of report shares.

use alp_model::evaluation::Verdict as Judged;
use alp_model::gate::{CriterionVerdict, Outcome, StopReason};

use crate::evidence::{AttemptSummary, CriterionFile, EscalationReason, HopSummary, Summary};

const MAX_LISTED: usize = 20;

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds} ms"),
        1000..60_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!(
            "{} min {} s",
            milliseconds / 60_000,
            milliseconds / 1000 % 60
        ),
    }
}

/// Empty for a chain that was accepted to its end. `stop_detail` is not repeated here.
pub fn reasons(summary: &Summary) -> Vec<String> {
    let Some(hop) = summary.hops.last() else {
        return Vec::new();
    };
    let mut reasons = hop.reasons();
    if summary.stop_reason == Some(StopReason::Depth) {
        let next = hop.next.as_deref().unwrap_or_default();
        reasons.push(format!(
            "the limit on links (CCS_DISPATCH_CHAIN_MAX_DEPTH) was reached, so {next} did not run"
        ));
    }
    reasons
}

impl HopSummary {
    pub(crate) fn reasons(&self) -> Vec<String> {
        let refused = self
            .escalation
            .is_some_and(|escalation| escalation.reason == EscalationReason::Refused);
        if refused || !matches!(self.outcome, Outcome::Escalated | Outcome::HardStop) {
            return Vec::new();
        }
        let mut reasons = Vec::new();
        match &self.stage2 {
            Some(review) if let Some(detail) = &review.detail => {
                reasons.push(format!("stage 2: {detail}"))
            }
            Some(review) => {
                let unmet = review
                    .criteria
                    .iter()
                    .filter(|reviewed| reviewed.verdict != CriterionVerdict::Pass);
                reasons.extend(unmet.map(|reviewed| {
                    format!(
                        "stage 2: {} {}: {}",
                        reviewed.ac_id, reviewed.verdict, reviewed.reason
                    )
                }));
            }
            None => reasons.extend(
                self.attempts
                    .last()
                    .into_iter()
                    .flat_map(|attempt| attempt.reasons(self.outcome)),
            ),
        }
        if reasons.len() > MAX_LISTED {
            let more = reasons.drain(MAX_LISTED..).count();
            reasons.push(format!("and {more} more"));
        }
        reasons
    }
}

impl AttemptSummary {
    fn reasons(&self, outcome: Outcome) -> Vec<String> {
        let Some(verdict) = &self.verdict else {
            return Vec::new();
        };
        let mut reasons: Vec<_> = verdict.violations.iter().map(ToString::to_string).collect();
        reasons.extend(verdict.worker_error.iter().map(|code| {
            let message = self
                .worker
                .iter()
                .flat_map(|worker| &worker.error)
                .map(|error| error.message.trim())
                .next();
            format!(
                "the worker could not run ({code}): {}",
                message.unwrap_or("see executor-output.md")
            )
        }));
        reasons.extend(
            verdict
                .snapshot_error
                .iter()
                .map(|error| format!("the changes are unknown: {error}")),
        );
        // Criteria that fail after those have nothing to add.
        if reasons.is_empty() {
            let decisive = |result: &&CriterionFile| {
                outcome != Outcome::HardStop || result.verdict == CriterionVerdict::HardStop
            };
            reasons.extend(
                self.criteria
                    .iter()
                    .filter(decisive)
                    .flat_map(CriterionFile::reasons),
            );
        }
        if let Some(tamper) = verdict
            .tamper
            .as_ref()
            .filter(|tamper| reasons.is_empty() && tamper.verdict != Judged::Pass)
        {
            reasons.extend(
                tamper
                    .findings
                    .iter()
                    .map(|finding| format!("tamper: {finding}")),
            );
        }
        reasons
    }
}

impl CriterionFile {
    /// Empty unless it stands in the way.
    pub(crate) fn reasons(&self) -> Vec<String> {
        let label = format!("{} {}", self.ac_id, self.verdict);
        match self.verdict {
            CriterionVerdict::Pass | CriterionVerdict::Guidance => Vec::new(),
            _ if !self.findings.is_empty() => self
                .findings
                .iter()
                .map(|finding| format!("{label}: {finding}"))
                .collect(),
            _ if self.timed_out => vec![format!("{label}: timed out")],
            _ => vec![
                self.exit_code
                    .map_or(label.clone(), |code| format!("{label}: exit {code}")),
            ],
        }
    }
}
