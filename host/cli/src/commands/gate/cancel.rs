use std::process::ExitCode;

use alp_gate::RunSearch;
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
    let (runs, dir) = args.name.find_as_user(env, RunSearch::Anywhere)?;
    runs.cancel(&dir)?;
    let (run, _) = runs.read(&dir)?;
    output::line(format!("{}: {}", run.chain_id, run.outcome))?;
    Ok(ExitCode::SUCCESS)
}
