use std::process::ExitCode;

use alp_gate::Runs;
use alp_report::queue::Status;
use alp_settings::Environment;
use anyhow::Result;

use crate::output;
use crate::shared::table;

/// List this repository's queues, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Also those of other repositories, and those that were discarded
    #[arg(long)]
    all: bool,
    /// Print each one's status as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let mut queues = runs.store.queues()?;
    let here = env.cwd.canonicalize()?;
    queues.retain(|queue| args.all || (here.starts_with(&queue.top) && !queue.is_discarded));
    let all = queues.iter().map(|queue| super::read(env, runs, queue));
    let all = all.collect::<Result<Vec<_>>>()?;
    if args.json {
        output::json(&Vec::from_iter(all.iter().map(Status::json)))?;
    } else if all.is_empty() {
        output::note("There is no queue. `alp queue run` starts one.");
    } else {
        table::print(all.iter().map(row))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(status: &Status) -> [String; 4] {
    let queue = &status.queue;
    let state = match () {
        () if status.is_live => "running",
        () if queue.is_discarded => "discarded",
        () if queue.is_merged => "merged",
        () if queue.stopped.is_some() => "stopped",
        () => "ended",
    };
    [
        queue.name.clone(),
        state.to_owned(),
        alp_gate::clock(queue.started_at),
        status.summary(),
    ]
}
