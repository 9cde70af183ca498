use std::process::ExitCode;

use alp_gate::{Gate, RunSearch};
use alp_model::decision::Choice;
use alp_queue::RunMode;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::commands::queue::{revise, with_gate};
use crate::output;
use crate::shared::pool::on_pool;

/// Record your own judgment of the task at which a run stopped
///
/// The gate's outcome stays on record. `alp gate apply` and `alp gate resume` follow your decision.
/// A queue's task lands, or is taken off the branch with those that need it. Exits 10 if that fails.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Your judgment
    decision: Decision,
    /// Why; required to reject
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Decision {
    Accept,
    Reject,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::Anywhere)?;
    let (dir, task) = revise::task_named(&runs, &args.name.run, dir)?;
    let choice = match args.decision {
        Decision::Accept => Choice::Accepted,
        Decision::Reject => Choice::Rejected,
    };
    alp_gate::decide(env, &runs, &dir, choice, args.reason.as_slice())?;
    output::line(format!(
        "{}: {choice} by a person",
        dir.file_name().unwrap_or_default().display()
    ))?;
    let Some(task) = task else {
        return Ok(ExitCode::SUCCESS);
    };
    let carry_out = |gate: Gate| {
        Ok(revise::exit_code(match choice {
            Choice::Accepted => revise::land(gate, &task.queue, &[task.index], RunMode::Decision)?,
            Choice::Rejected => revise::take_out(gate, &task)?,
        }))
    };
    with_gate(env, &runs, |gate| {
        on_pool(gate, task.queue.pool.as_deref(), carry_out)
    })
}
