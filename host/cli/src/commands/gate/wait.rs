use std::process::ExitCode;
use std::sync::mpsc;
use std::time::Duration;

use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::ending::Reporting;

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
    reporting: Reporting,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let run = args.name.find(env)?;
    let (ended, waiting) = mpsc::channel();
    let awaited = run.clone();
    std::thread::Builder::new().spawn(move || ended.send(awaited.wait()))?;
    waiting
        .recv_timeout(args.timeout_ms.map_or(Duration::MAX, Duration::from_millis))
        .unwrap_or(Ok(()))?;
    Ok(args
        .reporting
        .tell(&run.summary()?, env)?
        .exit_code()
        .into())
}
