use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// Delete an isolated run's worktree, with any work that was not applied
///
/// The evidence stays, each attempt's diff.patch included.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let worktree = alp_gate::discard(&args.name.find_as_user(env)?)?;
    output::line(format!("Removed {}", worktree.display()))?;
    Ok(ExitCode::SUCCESS)
}
