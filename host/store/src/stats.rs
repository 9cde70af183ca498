//! Statistics on the user's past attempts and delegations.

use std::collections::HashSet;
use std::path::Path;

use alp_model::Time;
use alp_model::criterion::CriterionVerdict;
use alp_model::evidence::Evaluation;
use alp_model::gate::Verdict;
use alp_model::run::{Attempt, Run};
use alp_model::session::Execution;
use alp_model::stats::{ExecutorStats, Sample, figures};
use anyhow::Result;

use crate::Store;
use crate::executions::records;

impl Store {
    /// Statistics of the judged gate attempts and delegations, in one checkout or in all.
    pub fn figures(
        &self,
        since: Option<Time>,
        checkout: Option<&Path>,
    ) -> Result<Vec<ExecutorStats>> {
        let runs: Vec<Run> =
            self.read(|connection| records(connection, "SELECT record FROM runs", []))?;
        let is_here = |run: &&Run| {
            checkout.is_none_or(|top| run.setup.as_ref().is_some_and(|setup| setup.top == top))
        };
        let attempts = runs.iter().filter(is_here).flat_map(|run| {
            let started = run
                .started_at
                .as_ref()
                .and_then(|time| time.parse::<jiff::Timestamp>().ok());
            run.attempts()
                .filter_map(move |attempt| of_attempt(attempt, started.map(Time::from)))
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
            .filter(|node| checkout.is_none_or(|top| node.workspace.starts_with(top)))
            .filter_map(of_delegation);
        Ok(figures(
            attempts
                .filter(|sample| sample.at >= since)
                .chain(delegations),
        ))
    }
}

/// Whether the attempt passed. None if it says nothing about the model: the worker could not run, the attempt was
/// cancelled, or judging broke without finding a fault.
fn passed(attempt: &Attempt) -> Option<bool> {
    let worker = attempt.worker.as_ref()?;
    let record = attempt.verdict.as_ref()?;
    let of_probes = record.tamper.iter().map(|tamper| tamper.verdict.into());
    let verdicts = Vec::from_iter(
        attempt
            .criteria
            .iter()
            .map(|result| result.verdict)
            .chain(of_probes),
    );
    let has = |verdict| verdicts.contains(&verdict);
    let is_faulty = has(CriterionVerdict::Fail)
        || has(CriterionVerdict::HardStop)
        || !record.violations.is_empty();
    let is_unjudged = has(CriterionVerdict::Error) || record.snapshot_error.is_some();
    match record.verdict {
        _ if worker.error.is_some() => None,
        Verdict::Cancelled => None,
        Verdict::Pass => Some(true),
        _ => (is_faulty || !is_unjudged).then_some(false),
    }
}

fn of_attempt(attempt: &Attempt, at: Option<Time>) -> Option<Sample> {
    let repro = attempt.repro.as_ref()?;
    let worker = attempt.worker.as_ref()?;
    let models = &worker.agent_details.models;
    let only_model = models.keys().next().filter(|_| models.len() == 1);
    Some(Sample {
        executor: repro.executor.clone(),
        model: repro.model.as_ref().or(only_model).cloned(),
        is_first: attempt.attempt == 1,
        passed: passed(attempt)?,
        milliseconds: worker.duration_ms,
        cost: worker.agent_details.cost_usd,
        at,
    })
}

fn of_delegation(node: Execution) -> Option<Sample> {
    let required = node
        .evidence
        .as_ref()
        .filter(|_| !node.required_evidence.is_empty());
    let by_evidence = required.and_then(|mark| match mark.evaluation {
        Evaluation::Satisfied => Some(true),
        Evaluation::Unsatisfied => Some(false),
        Evaluation::Unknown | Evaluation::Unevaluated => None,
    });
    let by_decision = node.acceptance.as_ref().map(|decision| decision.accepts());
    Some(Sample {
        passed: by_decision.or(by_evidence)?,
        milliseconds: node.started_at?.until(node.ended_at?).as_millis() as u64,
        cost: node
            .agent_details
            .and_then(|agent_details| agent_details.cost_usd),
        executor: node.runtime,
        model: node.model,
        is_first: true,
        at: node.started_at,
    })
}
