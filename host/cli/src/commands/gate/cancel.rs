use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// Stop a run and all its processes, keeping its evidence
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let run = args.name.find_as_user(env)?;
    run.cancel()?;
    output::line(format!("{}: {}", run.id(), run.summary()?.outcome))?;
    Ok(ExitCode::SUCCESS)
}
