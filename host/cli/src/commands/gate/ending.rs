//! What is printed when a run has ended.

use std::path::PathBuf;

use alp_gate::Summary;
use alp_gate::evidence::CHAIN;
use alp_gate::report::{junit, reasons};
use alp_model::gate::{Outcome, StopReason};
use alp_settings::{Environment, files};
use anyhow::Result;

use crate::output;

#[derive(clap::Args)]
pub struct Reporting {
    /// Print the whole run as JSON, and nothing else on stdout
    #[arg(long)]
    pub json: bool,
    /// Also write the result as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Reporting {
    pub fn write_junit(&self, summary: &Summary, env: &Environment) -> Result<()> {
        self.junit
            .iter()
            .try_for_each(|file| files::write_atomically(&env.cwd.join(file), junit(summary)?))
    }

    pub fn tell(&self, summary: &Summary, env: &Environment) -> Result<Outcome> {
        explain(summary);
        if self.json {
            output::json(summary)?;
        } else {
            output::line(outcome_line(summary))?;
            for worker in summary.workers() {
                output::line(format!(
                    "suggested trailer: X-Executor: {worker} (ccs-dispatch-run)"
                ))?;
            }
        }
        self.write_junit(summary, env)?;
        Ok(summary.outcome)
    }
}

fn outcome_line(summary: &Summary) -> String {
    let (outcome, see) = (summary.outcome, summary.dir.join(CHAIN));
    match (summary.hops.len(), summary.stop_reason) {
        (_, None) => format!("outcome: {outcome} (see {})", summary.dir.display()),
        (hops @ 2.., Some(stop)) => format!(
            "chain: {hops} hops, outcome={outcome}, stop={stop} (see {})",
            see.display()
        ),
        (_, Some(StopReason::EmptyNext)) => format!("outcome: {outcome} (see {})", see.display()),
        (_, Some(stop)) => format!("outcome: {outcome}, stop={stop} (see {})", see.display()),
    }
}

fn explain(summary: &Summary) {
    let stopped = |stop, detail| {
        output::note(format!(
            "ccs-dispatch-run: chain stopped ({stop}): {detail}"
        ))
    };
    for reason in reasons(summary) {
        match summary.stop_reason {
            Some(stop @ StopReason::Depth) => stopped(stop, reason),
            _ => output::note(format!("gate: {reason}")),
        }
    }
    if let (Some(stop), Some(detail)) = (summary.stop_reason, &summary.stop_detail) {
        stopped(stop, detail.clone());
    }
    if let Some(hint) = summary.error.as_ref().and_then(|error| error.hint.as_ref()) {
        output::note(format!("hint: {hint}"));
    }
    if let Some(worktree) = summary
        .worktree
        .as_ref()
        .filter(|worktree| !worktree.removed)
    {
        let advice = format!("; `alp gate apply {}` brings it here", summary.chain_id);
        let advice = if summary.accepted_hops() > worktree.applied_hops {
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
