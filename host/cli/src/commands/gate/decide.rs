use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// Record your own judgment of the hop at which a run stopped
///
/// The gate's outcome stays on record. `alp gate apply` and `alp gate resume` follow your decision.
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

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Decision {
    Accept,
    Reject,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let run = args.name.find_as_user(env)?;
    let decision = run.decide(env, args.decision == Decision::Accept, args.reason)?;
    output::line(format!("{}: {} by a person", run.id(), decision.word()))?;
    Ok(ExitCode::SUCCESS)
}
