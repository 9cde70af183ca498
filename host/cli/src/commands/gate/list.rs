use std::process::ExitCode;

use alp_gate::{Runs, Summary};
use alp_model::text::path_to_text;
use alp_settings::Environment;
use anyhow::Result;
use console::{Alignment, measure_text_width, pad_str};
use serde_json::json;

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
    let mut runs = Runs::open(env)?.all()?;
    let older = if args.all {
        0
    } else {
        runs.drain(runs.len().min(20)..).count()
    };
    let readable = runs.iter().filter_map(|run| {
        run.summary()
            .inspect_err(|error| output::warning(error))
            .ok()
    });
    let summaries: Vec<_> = readable.collect();
    if args.json {
        output::json(&summaries.iter().map(entry).collect::<Vec<_>>())?;
    } else if summaries.is_empty() {
        output::note("No runs yet. `alp gate new` writes a task to start from.");
    } else {
        let width = summaries
            .iter()
            .map(|summary| measure_text_width(&summary.chain_id))
            .max()
            .unwrap_or(0);
        for summary in &summaries {
            let (id, started) = (
                pad_str(&summary.chain_id, width, Alignment::Left, None),
                summary.started_at.as_deref(),
            );
            let line = format!(
                "{id}  {:11}  {:25}  {}",
                summary.outcome,
                started.unwrap_or_default(),
                remarks(summary).join(", ")
            );
            output::line(line.trim_end())?;
        }
    }
    if older > 0 {
        output::note(format!("{older} older runs are not shown; add --all."));
    }
    Ok(ExitCode::SUCCESS)
}

fn has_worktree(summary: &Summary) -> bool {
    summary
        .worktree
        .as_ref()
        .is_some_and(|worktree| !worktree.removed)
}

fn entry(summary: &Summary) -> serde_json::Value {
    json!({
        "chain_id": summary.chain_id,
        "dir": path_to_text(&summary.dir),
        "outcome": summary.outcome,
        "stop_reason": summary.stop_reason,
        "started_at": summary.started_at,
        "hops": summary.hops.len(),
        "decision": summary.decision(),
        "unapplied": has_worktree(summary),
    })
}

fn remarks(summary: &Summary) -> Vec<String> {
    let stopped_early = summary
        .stop_reason
        .filter(|_| summary.accepted_hops() == summary.hops.len() && !summary.is_complete());
    let remarks = [
        (summary.hops.len() > 1).then(|| format!("{} hops", summary.hops.len())),
        stopped_early.map(|stop| format!("stop={stop}")),
        summary
            .decision()
            .map(|decision| format!("{} by a person", decision.word())),
        has_worktree(summary).then(|| "unapplied".to_owned()),
    ];
    remarks.into_iter().flatten().collect()
}
