//! The user's own history, as samples.

use std::collections::HashSet;

use alp_model::Time;
use alp_model::evidence::Evaluation;
use alp_model::gate::Verdict;
use alp_model::run::Run;
use alp_model::session::Execution;
use alp_model::stats::{Figures, Sample, figures};
use anyhow::Result;

use crate::Store;
use crate::executions::records;

impl Store {
    /// Of the gate attempts and the delegations that were judged. A worker that could not run says nothing of its model.
    pub fn figures(&self, since: Option<Time>) -> Result<Vec<Figures>> {
        let runs: Vec<Run> =
            self.read(|connection| records(connection, "SELECT record FROM runs", []))?;
        let is_recent = |run: &&Run| {
            since.is_none_or(|since| {
                run.started_at
                    .as_ref()
                    .and_then(|time| time.parse::<jiff::Timestamp>().ok())
                    .is_some_and(|time| Time::from(time) >= since)
            })
        };
        let attempts = runs
            .iter()
            .filter(is_recent)
            .flat_map(Run::attempts)
            .filter_map(|attempt| {
                let (repro, worker, verdict) = (
                    attempt.repro.as_ref()?,
                    attempt.worker.as_ref()?,
                    attempt.verdict.as_ref()?.verdict,
                );
                let only_model = || {
                    worker
                        .particulars
                        .models
                        .keys()
                        .next()
                        .filter(|_| worker.particulars.models.len() == 1)
                        .cloned()
                };
                (worker.error.is_none() && verdict != Verdict::Cancelled).then(|| Sample {
                    executor: repro.executor.clone(),
                    model: repro.model.clone().or_else(only_model),
                    is_first: attempt.attempt == 1,
                    passed: verdict == Verdict::Pass,
                    milliseconds: worker.duration_ms,
                    cost: worker.particulars.cost_usd,
                })
            });
        let of_gates = HashSet::<_>::from_iter(
            runs.iter()
                .flat_map(Run::attempts)
                .filter_map(|attempt| attempt.execution()),
        );
        let query = "SELECT record FROM executions WHERE request IS NOT NULL AND ended_at >= ?";
        let delegations: Vec<Execution> = self
            .read(|connection| records(connection, query, [since.map_or(0, Time::milliseconds)]))?;
        let delegations = delegations
            .into_iter()
            .filter(|node| !of_gates.contains(&node.id))
            .filter_map(|node| {
                let by_evidence = || {
                    node.evidence
                        .as_ref()
                        .filter(|_| !node.required_evidence.is_empty())
                        .map(|mark| mark.evaluation == Evaluation::Satisfied)
                };
                Some(Sample {
                    passed: node
                        .acceptance
                        .as_ref()
                        .map(|decision| decision.accepts())
                        .or_else(by_evidence)?,
                    milliseconds: node.started_at?.until(node.ended_at?).as_millis() as u64,
                    cost: node
                        .particulars
                        .and_then(|particulars| particulars.cost_usd),
                    executor: node.runtime,
                    model: node.model,
                    is_first: true,
                })
            });
        Ok(figures(attempts.chain(delegations)))
    }
}
