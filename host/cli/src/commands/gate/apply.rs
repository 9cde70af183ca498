use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// Bring an isolated run's accepted work into your checkout, uncommitted
///
/// On a conflict nothing changes. The worktree is removed once the whole chain is applied.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let applied = alp_gate::apply(env, &args.name.find_as_user(env)?)?;
    output::line(format!(
        "Applied {} file(s) from {} hop(s) to {}",
        applied.files,
        applied.hops,
        applied.checkout.display()
    ))?;
    if let Some(worktree) = applied.kept {
        output::note(format!(
            "The chain is not finished, so {} stays.",
            worktree.display()
        ));
    }
    Ok(ExitCode::SUCCESS)
}
