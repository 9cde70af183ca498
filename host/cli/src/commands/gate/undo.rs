use std::process::ExitCode;

use alp_gate::RunSearch;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;
use crate::shared::interrupt::Interrupt;

/// Take back a run's last apply, or all that it did in place, and keep what you have changed since
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::ThisRepository)?;
    let _finishes_despite_signals = Interrupt::catch()?;
    let undone = alp_gate::undo(env, &runs, &dir)?;
    output::line(format!(
        "Took back {} file(s) in {}",
        undone.files,
        undone.checkout.display()
    ))?;
    if let Some(step) = &undone.commits {
        output::line(
            step.to
                .as_ref()
                .map_or(format!("Deleted the branch {}", step.name()), |to| {
                    format!("{} is back at {to}", step.name())
                }),
        )?;
    }
    if undone.commits_stay {
        output::note("Its commits stay on the branch, so this shows as an uncommitted change.");
    }
    Ok(ExitCode::SUCCESS)
}
