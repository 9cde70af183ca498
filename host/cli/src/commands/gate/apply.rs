use std::process::ExitCode;

use alp_gate::Reach;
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
    let (runs, dir) = args.name.find_as_user(env, Reach::ThisRepository)?;
    let applied = alp_gate::apply(env, &runs, &dir)?;
    output::line(format!(
        "Applied {} file(s) from {} hop(s) to {}",
        applied.files,
        applied.hops,
        applied.checkout.display()
    ))?;
    if !applied.is_exact {
        output::note(
            "The checkout has other changes too, so as a whole it is not the tree that was judged.",
        );
    }
    match &applied.workspace {
        Ok(removal) => super::discard::tell_what_was_kept(removal),
        Err(why_it_stays) => output::note(why_it_stays),
    }
    Ok(ExitCode::SUCCESS)
}
