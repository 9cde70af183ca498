use std::process::ExitCode;

use alp_gate::{Call, Listing};
use alp_model::run::Run;
use alp_model::text::path_to_text;
use alp_settings::Environment;
use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str};
use serde_json::json;

use super::ask::look_up;
use crate::output;

/// List runs, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Show every run, not only the newest 20
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let Listing { runs, older } = look_up(env, Call::List((!args.all).then_some(20)))?;
    if args.json {
        output::json(&runs.iter().map(entry).collect::<Vec<_>>())?;
    } else if runs.is_empty() {
        output::note("No runs yet. `alp gate new` writes a task to start from.");
    } else {
        let width = runs
            .iter()
            .map(|run| measure_text_width(&run.chain_id))
            .max()
            .unwrap_or(0);
        for run in &runs {
            let id = pad_str(&run.chain_id, width, Alignment::Left, None);
            let started = run.started_at.as_deref();
            let line = format!(
                "{id}  {:11}  {:25}  {}",
                run.outcome,
                started.unwrap_or_default(),
                remarks(run).join(", ")
            );
            output::line(line.trim_end())?;
        }
    }
    if older > 0 {
        output::note(format!("{older} older runs are not shown; add --all."));
    }
    Ok(ExitCode::SUCCESS)
}

fn entry(run: &Run) -> serde_json::Value {
    json!({
        "chain_id": run.chain_id,
        "dir": path_to_text(&run.dir),
        "outcome": run.outcome,
        "stop_reason": run.stop_reason,
        "started_at": run.started_at,
        "hops": run.hops.len(),
        "cost_usd": run.cost().total(),
        "decision": run.hops.last().map(|hop| json!(hop)["decision"].take()),
        "unapplied": run.kept_worktree().is_some(),
    })
}

fn remarks(run: &Run) -> Vec<String> {
    let stopped_early = run
        .stop_reason
        .filter(|_| run.accepted_hops() == run.hops.len() && !run.is_complete());
    let remarks = [
        (run.hops.len() > 1).then(|| format!("{} tasks", run.hops.len())),
        stopped_early.map(|stop| format!("stop={stop}")),
        run.decision()
            .map(|decision| format!("{} by a person", decision.decision)),
        run.kept_worktree()
            .is_some()
            .then(|| "unapplied".to_owned()),
    ];
    remarks.into_iter().flatten().collect()
}
