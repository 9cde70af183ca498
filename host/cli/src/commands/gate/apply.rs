use std::path::Path;
use std::process::ExitCode;

use alp_gate::{RunSearch, Runs, Target};
use alp_model::gate::Outcome;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::progress::Progress;
use crate::output;
use crate::shared::background::BackgroundFlags;
use crate::shared::interrupt::Interrupt;

/// Bring an isolated run's accepted work into your checkout, or onto a branch
///
/// It is a three-way merge, and all or nothing. Exits 0, or 2 on a conflict, or 10 if the tree
/// that would land does not pass. The worktree goes once the whole chain is applied.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Commit it on the current branch
    #[arg(long)]
    commit: bool,
    /// Commit it on a new branch, and leave the checkout alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::ThisRepository)?;
    let target = args.branch.map_or(
        if args.commit {
            Target::Commit
        } else {
            Target::Files
        },
        Target::NewBranch,
    );
    apply(env, &runs, &dir, &target)
}

pub fn apply(env: &Environment, runs: &Runs, dir: &Path, target: &Target) -> Result<ExitCode> {
    // A signal can stop a check, but not the landing.
    let interrupt = Interrupt::catch()?;
    let progress = Progress::new(&BackgroundFlags::default(), false)?;
    let applied = alp_gate::apply(env, runs, dir, target, &interrupt.stop, &|event| {
        progress.show(event)
    })?;
    drop(progress);
    let applied = match applied {
        Ok(applied) => applied,
        Err(_) if interrupt.stop.is_triggered() => {
            return Ok(interrupt.exit_code(Outcome::Cancelled));
        }
        Err(reasons) => {
            reasons
                .iter()
                .for_each(|reason| output::note(format!("gate: {reason}")));
            let id = dir.file_name().unwrap_or_default().display();
            output::note(format!(
                "The tree that would land does not pass, so nothing landed. `alp gate resume {id} --rebase` gives that to the worker, and `alp gate decide {id} accept` gives up what failed."
            ));
            return Ok(Outcome::Escalated.exit_code().into());
        }
    };
    let place = match &applied.commits {
        Some((step, count)) => format!(
            "{} as {count} commit(s), now at {}",
            step.name(),
            step.to.as_deref().unwrap_or_default()
        ),
        None => applied.checkout.display().to_string(),
    };
    output::line(format!(
        "Applied {} file(s) from {} task(s) to {place}",
        applied.files, applied.hops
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
