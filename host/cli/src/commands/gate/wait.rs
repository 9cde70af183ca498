use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::ending::ReportFlags;

/// Wait for a run to end, and report it as `alp gate run` does
///
/// Exits with the run's code: 0, 10, 11 or 130. 12 if it is still running, 13 if it was interrupted.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Give up waiting after this long; the run goes on
    #[arg(long, value_name = "N")]
    timeout_ms: Option<u64>,
    #[command(flatten)]
    reporting: ReportFlags,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let run = args.name.read(env, args.timeout_ms)?;
    Ok(args.reporting.tell(&run, env)?.exit_code().into())
}
