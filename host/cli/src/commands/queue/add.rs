use std::process::ExitCode;

use alp_gate::Gate;
use alp_queue::Intake;
use anyhow::Result;

use super::sources::Sources;
use crate::output;
use crate::shared::goal::GoalFlags;

/// Add tasks to a queue, while it runs or before it is resumed
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    sources: Sources,
    /// By default this repository's newest
    #[arg(long, value_name = "NAME")]
    queue: Option<String>,
}

pub fn run(args: Args, gate: Gate) -> Result<ExitCode> {
    let store = &gate.runs.store;
    let (queue, known) = store.queue(
        &alp_queue::find(store, args.queue.as_deref(), &gate.env.cwd)?.name,
        0,
    )?;
    let flags = GoalFlags::checking(queue.checks.clone());
    let plan = Intake {
        gate,
        sources: &args.sources.list(),
        are_bundles: false,
        goal_task: &|| flags.item(gate.env),
    }
    .plan(queue, &known)?;
    plan.warnings.iter().for_each(output::warning);
    let name = &plan.queue.name;
    let rest = if plan.add(store)? {
        String::new()
    } else {
        format!(" It is not running: `alp queue resume {name}` starts them.")
    };
    output::line(format!(
        "Added {} task(s) to {name}.{rest}",
        plan.tasks.len()
    ))?;
    Ok(ExitCode::SUCCESS)
}
