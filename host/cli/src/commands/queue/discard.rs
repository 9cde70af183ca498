use std::process::ExitCode;

use alp_gate::Gate;
use anyhow::Result;

use crate::output;

/// Give a queue up: remove its workspaces, and the branch that alp made for it
///
/// The records stay, so `alp gate diff` still shows each task's work.
#[derive(clap::Args)]
pub struct Args {
    /// Its name, or `last`
    queue: String,
}

pub fn run(args: &Args, gate: Gate) -> Result<ExitCode> {
    let queue = alp_queue::find_here(gate.env, &gate.runs.store, Some(&args.queue))?;
    let discarded = alp_queue::discard(gate, &queue)?;
    let name = &queue.name;
    let branch = queue.branch_name();
    output::line(format!(
        "Discarded {name}, with {} workspace(s).",
        discarded.workspaces
    ))?;
    match discarded.branch {
        Some((tip, true)) => {
            output::line(format!("Deleted the branch {branch}, which was at {tip}."))?
        }
        Some(_) => output::line(format!(
            "The branch {branch} stays, since you named it or committed to it."
        ))?,
        None => {}
    }
    Ok(ExitCode::SUCCESS)
}
