use std::path::PathBuf;
use std::process::ExitCode;

use alp_gate::{Baseline, BaselineHop, Call, Request};
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::gate::Outcome;
use alp_model::text::excerpt;
use alp_report::duration;
use alp_settings::Environment;
use anyhow::Result;

use super::ask::ask;
use super::progress::Progress;
use crate::output;
use crate::shared::interrupt::Interrupt;

/// Validate a chain, and run its criteria before any work to show which prove nothing
///
/// Exits 0 if it is ready to run, 1 if a criterion with `before: fail` passes already or a router
/// refuses the task, and 2 if a task does not load.
#[derive(clap::Args)]
pub struct Args {
    /// The task file; the first, for a chain
    #[arg(value_name = "task.yaml")]
    task: PathBuf,
    /// Make an unknown key an error
    #[arg(long)]
    strict: bool,
    /// Run the criteria unconfined
    #[arg(long)]
    no_sandbox: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let mut request = Request::new(env, &args.task)?;
    request.strict = args.strict;
    request.no_sandbox = args.no_sandbox;
    let interrupt = Interrupt::catch()?;
    let progress = Progress::warnings_only();
    let baseline: Baseline = ask(env, Call::Check(request), &interrupt.stop, &|event| {
        progress.show(event)
    })?;
    if interrupt.stop.is_triggered() {
        return Ok(interrupt.exit_code(Outcome::Cancelled));
    }
    if args.json {
        output::json(&baseline)?;
    } else {
        baseline.hops.iter().try_for_each(print_hop)?;
        output::line(if baseline.ready {
            "Ready to run."
        } else {
            "Not ready to run."
        })?;
    }
    Ok(if baseline.ready {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn print_hop(hop: &BaselineHop) -> Result<()> {
    output::line(&hop.task_id)?;
    if let Some(worker) = &hop.routed_to {
        output::line(format!("  The router chooses {worker}."))?;
    }
    if let Some(error) = &hop.routing_error {
        let hint = error.hint.as_ref().map(|hint| format!(" ({hint})"));
        output::line(format!(
            "  No worker would start: {}: {}{}",
            error.code,
            error.message,
            hint.unwrap_or_default()
        ))?;
    }
    let width = hop
        .criteria
        .iter()
        .map(|result| result.ac_id.len())
        .max()
        .unwrap_or(0);
    for result in &hop.criteria {
        output::line(format!(
            "  {:width$}  {}",
            result.ac_id,
            describe(hop, result)
        ))?;
    }
    if !hop.criteria.is_empty() && hop.already_passing.len() == hop.criteria.len() {
        output::line(
            "  Every command passes already, so a worker that does nothing would pass them too.",
        )?;
    }
    Ok(())
}

fn describe(hop: &BaselineHop, result: &CriterionResult) -> String {
    let time = duration(result.duration_ms.unwrap_or(0));
    match (result.verdict, result.exit_code) {
        (CriterionVerdict::Pass, _) if hop.must_fail_first.contains(&result.ac_id) => {
            "passes already, but has `before: fail`: a run would refuse to start".to_owned()
        }
        (CriterionVerdict::Pass, _) => {
            format!("passes already, so it proves nothing about the change ({time})")
        }
        (CriterionVerdict::Fail, _) if result.timed_out => format!("timed out ({time})"),
        (CriterionVerdict::Fail, Some(code)) => {
            let said = result
                .stderr_tail
                .lines()
                .last()
                .map(|line| format!(": {}", excerpt(line, 100)));
            format!(
                "fails now (exit {code}, {time}){}",
                said.unwrap_or_default()
            )
        }
        (verdict, _) => result
            .findings
            .iter()
            .fold(verdict.to_string(), |text, finding| {
                format!("{text}: {finding}")
            }),
    }
}
