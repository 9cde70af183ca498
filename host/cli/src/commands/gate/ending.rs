//! What is printed when a run has ended.

use std::path::PathBuf;

use alp_model::cost::Dollars;
use alp_model::gate::{Outcome, StopReason};
use alp_model::run::{Run, Worker};
use alp_report::directory::CHAIN;
use alp_report::{junit, notes, reasons};
use alp_settings::{Environment, files};
use anyhow::Result;

use crate::output;

#[derive(clap::Args)]
pub struct ReportFlags {
    /// Print the whole run as JSON, and nothing else on stdout
    #[arg(long)]
    pub json: bool,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl ReportFlags {
    pub fn write_junit(&self, run: &Run, env: &Environment) -> Result<()> {
        self.junit
            .iter()
            .try_for_each(|file| files::write_atomically(&env.cwd.join(file), junit(run)?))
    }

    pub fn tell(&self, run: &Run, env: &Environment) -> Result<Outcome> {
        explain(run);
        alp_report::summaries(run).for_each(|line| output::note(format!("gate: {line}")));
        // `ccs-dispatch-run` must not add to its output for a clean pass, since programs parse all of it.
        let shows_proof = run.is_complete() && !crate::has_other_name();
        let mut results = run.attempts().flat_map(|attempt| &attempt.criteria);
        if run.is_complete() && !shows_proof && results.any(|it| it.guidance.is_some()) {
            output::note(format!("gate: {}", run.proof()));
        }
        if self.json {
            output::json(&alp_report::json(run))?;
        } else {
            let stop = alp_report::worker_stop(run)
                .map(|stop| format!("; {stop}"))
                .unwrap_or_default();
            let proof = shows_proof.then(|| format!("; proof: {}", run.proof()));
            output::line(outcome_line(run) + &stop + &proof.unwrap_or_default())?;
            for worker in run.workers() {
                output::line(format!(
                    "suggested trailer: X-Executor: {worker} (ccs-dispatch-run)"
                ))?;
            }
            let used_a_model = |worker: &Worker| {
                worker.usage.input_tokens.is_some()
                    || worker.agent_details.cost_usd > Some(Dollars::ZERO)
            };
            if run
                .attempts()
                .flat_map(|attempt| &attempt.worker)
                .any(used_a_model)
                || run.review_cost() != Default::default()
            {
                output::line(format!(
                    "cost: {}",
                    alp_report::cost(run.cost(), run.review_cost())
                ))?;
            }
        }
        self.write_junit(run, env)?;
        Ok(run.outcome)
    }
}

fn outcome_line(run: &Run) -> String {
    let outcome = run.outcome;
    let see = run.dir.join(CHAIN);
    match (run.hops.len(), run.stop_reason) {
        (_, None) => format!("outcome: {outcome} (see {})", run.dir.display()),
        (hops @ 2.., Some(stop)) => format!(
            "chain: {hops} hops, outcome={outcome}, stop={stop} (see {})",
            see.display()
        ),
        (_, Some(StopReason::EmptyNext)) => format!("outcome: {outcome} (see {})", see.display()),
        (_, Some(stop)) => format!("outcome: {outcome}, stop={stop} (see {})", see.display()),
    }
}

fn explain(run: &Run) {
    let stopped = |stop, detail| {
        output::note(format!(
            "ccs-dispatch-run: chain stopped ({stop}): {detail}"
        ))
    };
    notes(run)
        .iter()
        .for_each(|note| output::note(format!("gate: {note}")));
    for reason in reasons(run) {
        match run.stop_reason {
            Some(stop @ StopReason::Depth) => stopped(stop, reason),
            _ => output::note(format!("gate: {reason}")),
        }
    }
    if let (Some(stop), Some(detail)) = (run.stop_reason, &run.stop_detail) {
        stopped(stop, detail.clone());
    }
    if let Some(hint) = run.error.as_ref().and_then(|error| error.hint.as_ref()) {
        output::note(format!("hint: {hint}"));
    }
    if let Some(worktree) = run.kept_worktree() {
        let advice = format!("; `alp gate apply {}` brings it here", run.chain_id);
        let advice = if run.accepted_hops() > worktree.applied_hops {
            &*advice
        } else {
            ""
        };
        output::note(format!(
            "gate: the work is in {}{advice}",
            worktree.path.display()
        ));
    }
}
