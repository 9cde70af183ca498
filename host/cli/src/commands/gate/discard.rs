use std::path::Path;
use std::process::ExitCode;

use alp_gate::{Removal, RunSearch, Runs};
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
    let (runs, dir) = args.name.find_as_user(env, RunSearch::ThisRepository)?;
    discard(env, &runs, &dir).map(|()| ExitCode::SUCCESS)
}

pub fn discard(env: &Environment, runs: &Runs, dir: &Path) -> Result<()> {
    let removal = alp_gate::discard(env, runs, dir)?;
    tell_what_was_kept(&removal);
    output::line(format!("Removed {}", removal.path.display()))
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
