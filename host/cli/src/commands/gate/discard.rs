use std::process::ExitCode;

use alp_gate::{Reach, Removal};
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// Delete an isolated run's worktree, with any work that was not applied
///
/// The evidence stays, each attempt's diff.patch included, and gains any work that no verdict has seen.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, Reach::ThisRepository)?;
    let removal = alp_gate::discard(env, &runs, &dir)?;
    output::line(format!("Removed {}", removal.path.display()))?;
    tell_what_was_kept(&removal);
    Ok(ExitCode::SUCCESS)
}

pub fn tell_what_was_kept(removal: &Removal) {
    if let Some(kept) = &removal.unjudged {
        output::note(format!(
            "The worktree held work that no verdict has seen. It is kept in {}",
            kept.display()
        ));
    }
    if let Some(kept) = &removal.ignored {
        output::note(format!(
            "Files that were made there and that git ignores are kept in {}",
            kept.display()
        ));
    }
}
