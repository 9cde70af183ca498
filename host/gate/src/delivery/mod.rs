//! Bringing a run's accepted work to the user, taking that back, or giving the work up.

mod apply;
mod branch_contents;
mod bundle;
mod commits;
mod discard;
pub mod in_place;
mod lander;
mod landing;
mod merge;
mod undo;
mod vouch;

use std::path::Path;

use alp_engine::{Engine, Stop};
use alp_fs::own;
use alp_model::run::{Run, Worktree};
use alp_model::{Code, Error};
use alp_report::directory::PATCH;
use alp_settings::Environment;
use alp_workspace::Checkout;
use anyhow::Result;

pub use apply::{Applied, Target, apply, close_landed};
pub use branch_contents::BranchContents;
pub use bundle::{export, import};
pub use discard::{IGNORED, Removal, discard};
pub use lander::{Lander, QueueBranch, earlier_proof, landed_in, promises_on};
pub use landing::finish_landings;
pub use merge::{merge_branch, undo_merge};
pub use undo::{Undone, undo};
pub use vouch::vouch;

use crate::runs::{OpenRun, Runs};
use crate::{isolation, upgrade};

fn worktree(run: &Run) -> Result<Worktree, Error> {
    let id = &run.chain_id;
    let nothing =
        |message: String, hint: &str| Err(Error::new(Code::NothingToApply, message).hint(hint));
    match &run.worktree {
        Some(worktree) if !worktree.removed || worktree.undone => Ok(worktree.clone()),
        Some(_) => nothing(
            format!("{id} was applied or discarded already"),
            "`alp gate diff` still shows its work",
        ),
        None => nothing(
            format!("{id} has no worktree: it worked in the checkout itself"),
            "`scope.isolation: worktree` gives a run its own",
        ),
    }
}

/// Opens a run that has a workspace, with the checkout that it came from. The inner error means that this checkout is unusable.
fn open_isolated(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
    stop: &Stop,
) -> Result<(OpenRun, Result<Checkout>)> {
    let mut open = runs.own(dir, stop)?;
    worktree(&open.run)?;
    let checkout = isolation::home_checkout(&mut open.run, &Engine::open(env, &env.cwd)?, &env.cwd);
    let checkout =
        checkout.and_then(|checkout| upgrade::upgrade(&mut open.run, &checkout).map(|()| checkout));
    open.save()?;
    Ok((open, checkout))
}

/// The patch of all that `run` has changed: from its current workspace, or else from each hop's last judged attempt.
pub fn patch(env: &Environment, run: &Run) -> Result<Vec<u8>> {
    let as_it_is = || {
        let worktree = run.kept_worktree()?;
        let checkout = Engine::open(env, &worktree.checkout)
            .ok()?
            .checkout(&worktree.checkout, run.sandbox)
            .ok()??;
        let snapshots =
            isolation::snapshots(run, run.hops.len().checked_sub(1)?, &checkout).ok()?;
        let base = worktree.base.as_ref()?;
        snapshots
            .changes(
                base,
                &isolation::take(&snapshots, worktree).ok()?.tree,
                Path::new(""),
            )
            .ok()?
            .patch()
            .ok()
    };
    let last_patches = run.hops.iter().skip(run.first_own_hop()).filter_map(|hop| {
        hop.attempts
            .iter()
            .map(|attempt| attempt.dir.join(PATCH))
            .rfind(|file| file.exists())
    });
    match as_it_is() {
        Some(patch) => Ok(patch),
        None => Ok(last_patches
            .map(own::read)
            .collect::<Result<Vec<_>, _>>()?
            .concat()),
    }
}
