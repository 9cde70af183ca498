use std::process::ExitCode;

use alp_gate::Gate;
use alp_model::queue::State;
use alp_model::{Code, Error};
use alp_queue::Merge;
use alp_report::queue::short;
use anyhow::{Result, ensure};
use serde_json::json;

use super::QueueName;
use super::revise::{exit_code, reported, tell_item};
use crate::output;
use crate::shared::pool::{PoolFlag, on_pool};

/// Bring what has landed into the branch that the queue started from
///
/// If that branch has moved, the work is first merged with it and judged again. Your uncommitted
/// changes stay. No worker runs. Exits 10 if a task no longer passes; the others are merged.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: QueueName,
    /// Take the last merge back, unless you have committed or pushed since
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    pool: PoolFlag,
    /// Print JSON
    #[arg(long, conflicts_with = "undo")]
    json: bool,
}

pub fn run(args: Args, gate: Gate) -> Result<ExitCode> {
    let queue = args.name.find(gate.env, gate.runs)?;
    if args.undo {
        let step = alp_queue::undo_merge(gate, &queue)?;
        let to = short(step.to.as_deref().unwrap_or_default());
        let name = step.name();
        let branch = queue.branch_name();
        output::line(format!(
            "{name} is back at {to}, and {branch} has the work."
        ))?;
        return Ok(ExitCode::SUCCESS);
    }
    let pool = args.pool.on.as_deref().or(queue.pool.as_deref());
    let (Merge { step, left_out }, status, _) = on_pool(gate, pool, |gate| {
        reported(gate, &queue, |tell| alp_queue::merge(gate, &queue, tell))
    })?;
    let base = queue.base_name();
    let landed = status.count(State::Landed);
    ensure!(
        landed > 0 || !left_out.is_empty() || step != Ok(None),
        Error::new(
            Code::NothingToApply,
            format!("nothing of {} has landed", queue.name)
        )
        .hint("`alp queue status` says why")
    );
    let commit = step.iter().flatten().find_map(|step| step.to.as_deref());
    let mut reasons = step.clone().err().unwrap_or_default();
    reasons.extend(status.queue.stopped.clone().filter(|_| step.is_err()));
    if args.json {
        let left_out = Vec::from_iter(left_out.iter().map(|item| &item.id));
        let mut json = status.json();
        json["merge"] =
            json!({"base": base, "commit": commit, "left_out": left_out, "reasons": reasons});
        output::json(&json)?;
    } else {
        left_out.iter().for_each(|item| tell_item(&status, item));
        reasons.iter().for_each(output::note);
        output::line(match commit {
            Some(commit) => format!(
                "{base} is at {}, with {landed} of {} task(s). `alp queue merge {} --undo` takes that back.",
                short(commit),
                status.items.len(),
                queue.name
            ),
            None if step.is_ok() && left_out.is_empty() => {
                format!("{base} already has all that has landed.")
            }
            None => format!("Nothing was merged into {base}."),
        })?;
    }
    Ok(exit_code(step.is_ok() && left_out.is_empty()))
}
