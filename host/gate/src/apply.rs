//! Bringing an isolated run's accepted work into the user's checkout, or giving it up.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_engine::{Engine, Stop};
use alp_model::ids::TreeId;
use alp_model::run::{Run, Worktree};
use alp_model::scope::WriteScope;
use alp_model::session::Ending;
use alp_model::text::listed;
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::files::write_atomically;
use alp_store::RootSpec;
use alp_workspace::{Checkout, Snapshots, copy_tree};
use anyhow::{Context, Result};

use crate::runs::{OpenRun, Runs};
use crate::{isolation, upgrade};

pub struct Applied {
    pub checkout: PathBuf,
    pub hops: usize,
    pub files: usize,
    /// The checkout is now exactly the tree that was accepted.
    pub is_exact: bool,
    /// Why the workspace stays, or what was kept of it.
    pub workspace: Result<Removal, String>,
}

/// What a removed workspace held beyond its last verdict, and where that is now.
#[derive(Default)]
pub struct Removal {
    pub path: PathBuf,
    pub unjudged: Option<PathBuf>,
    pub ignored: Option<PathBuf>,
}

fn worktree(run: &Run) -> Result<Worktree, Error> {
    let id = &run.chain_id;
    let nothing =
        |message: String, hint: &str| Err(Error::new(Code::NothingToApply, message).hint(hint));
    match &run.worktree {
        Some(worktree) if !worktree.removed => Ok(worktree.clone()),
        Some(_) => nothing(
            format!("{id} was applied or discarded already"),
            "each attempt's diff.patch is still in the run's directory",
        ),
        None => nothing(
            format!("{id} has no worktree: it worked in the checkout itself"),
            "`scope.isolation: worktree` gives a run its own",
        ),
    }
}

fn open_isolated(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
) -> Result<(OpenRun, Result<Checkout>)> {
    let mut open = runs.own(dir, &Stop::new()?)?;
    worktree(&open.run)?;
    let checkout = isolation::home_checkout(&mut open.run, &Engine::open(env, &env.cwd)?, &env.cwd);
    let checkout =
        checkout.and_then(|checkout| upgrade::upgrade(&mut open.run, &checkout).map(|()| checkout));
    open.save()?;
    Ok((open, checkout))
}

/// Leaves the work uncommitted. If any of it does not fit, nothing changes.
pub fn apply(env: &Environment, runs: &Runs, dir: &Path) -> Result<Applied> {
    let (mut open, checkout) = open_isolated(env, runs, dir)?;
    let (checkout, mut worktree, id) = (checkout?, worktree(&open.run)?, open.run.chain_id.clone());
    let accepted = open.run.accepted_hops();
    let Some(last) = accepted
        .checked_sub(1)
        .filter(|_| accepted > worktree.applied_hops)
    else {
        let error = Error::new(
            Code::NothingToApply,
            format!("{id} has no accepted work that is not applied yet"),
        );
        return Err(error.hint(format!("go on with `alp gate resume {id}`, or overrule the gate with `alp gate decide {id} accept`")).into());
    };
    let elsewhere = format!(
        "nothing was changed, and the work is still in {}",
        worktree.path.display()
    );
    let tree = open.run.hops[last].tree();
    let tree = tree.ok_or_else(|| {
        Error::new(
            Code::ApplyIncomplete,
            format!("{id} has no snapshot of its accepted work"),
        )
        .hint(&elsewhere)
    })?;
    let base = worktree
        .applied
        .clone()
        .or(worktree.base.clone())
        .context("the run does not say what it started from")?;
    let mut snapshots = isolation::snapshots(&open.run, open.run.hops.len() - 1, &checkout)?;

    let turn = File::open(&checkout.repository.git_dir)?;
    turn.lock()?;
    // Otherwise a live worker there would be charged with these changes.
    let top = checkout.top();
    let spec = RootSpec {
        workspace: top.to_owned(),
        scope: WriteScope::whole(top),
        runtime: "git".to_owned(),
        model: None,
        task: format!("alp gate apply {id}"),
    };
    let writer = runs.store.admit_root(spec, || ())?;
    let landed = land(&mut snapshots, &base, &tree, &elsewhere);
    writer.finish(Ending {
        exit_code: Some(landed.is_err().into()),
        ..Ending::default()
    })?;
    let result = landed?;

    let hops = accepted - worktree.applied_hops;
    (worktree.applied_hops, worktree.applied) = (accepted, Some(tree.clone()));
    open.run.worktree = Some(worktree.clone());
    open.save()?;
    let now = worktree
        .path
        .exists()
        .then(|| snapshots.take_of(&worktree.path, &base))
        .transpose()?;
    let later = now
        .map(|now| snapshots.differences(&tree, &now.tree))
        .transpose()?
        .unwrap_or_default();
    let workspace = match open.run.is_complete() {
        false => Err(format!(
            "The chain is not finished, so {} stays.",
            worktree.path.display()
        )),
        true if later.is_empty() => Ok(remove(&mut open, Some(&snapshots))?),
        true => Err(format!(
            "{} stays: {} changed there after the verdict, and that was not applied. `alp gate resume {id}` judges it.",
            worktree.path.display(),
            listed(&later, 10)
        )),
    };
    Ok(Applied {
        checkout: top.to_owned(),
        hops,
        files: snapshots.differences(&base, &tree)?.len(),
        is_exact: result == tree,
        workspace,
    })
}

/// Gives the checkout's new tree.
fn land(snapshots: &mut Snapshots, base: &TreeId, tree: &TreeId, hint: &str) -> Result<TreeId> {
    let (seen_at, now) = (SystemTime::now(), snapshots.take()?);
    let merged = snapshots.merge(base, &now, tree)?;
    let conflict = |paths: &[PathBuf]| {
        let message = format!(
            "the work does not fit {}: {}",
            snapshots.checkout.top().display(),
            listed(paths, 50)
        );
        Err(Error::new(Code::ApplyConflict, message).hint(hint).into())
    };
    if !merged.conflicts.is_empty() {
        return conflict(&merged.conflicts);
    }
    let landing = snapshots.stage(&now, &merged.tree, seen_at)?;
    match &landing.obstacles()[..] {
        [] => landing.carry_out().map(|()| merged.tree),
        paths => conflict(paths),
    }
}

/// Deletes the run's workspace. The evidence stays, and gains whatever no verdict has seen.
pub fn discard(env: &Environment, runs: &Runs, dir: &Path) -> Result<Removal> {
    let (mut open, checkout) = open_isolated(env, runs, dir)?;
    let snapshots = checkout
        .and_then(|checkout| isolation::snapshots(&open.run, open.run.hops.len() - 1, &checkout));
    remove(&mut open, snapshots.as_ref().ok())
}

fn remove(open: &mut OpenRun, snapshots: Option<&Snapshots>) -> Result<Removal> {
    let (mut worktree, dir) = (worktree(&open.run)?, &open.run.dir);
    let mut removal = Removal {
        path: worktree.path.clone(),
        ..Removal::default()
    };
    let seen = snapshots
        .zip(worktree.base.as_ref())
        .and_then(|(snapshots, base)| {
            Some((
                snapshots,
                base,
                snapshots.take_of(&worktree.path, base).ok()?,
            ))
        });
    match seen {
        Some((snapshots, base, now)) => {
            if now.tree != *open.run.tree().unwrap_or(base) {
                let patch = removal.unjudged.insert(dir.join("discarded.patch"));
                write_atomically(
                    patch,
                    snapshots.changes(base, &now.tree, Path::new(""))?.patch()?,
                )?;
            }
            for path in now.made_and_ignored(&worktree.path) {
                let kept = removal.ignored.insert(dir.join(IGNORED)).join(&path);
                copy_tree(&worktree.path.join(path), &kept)
                    .with_context(|| format!("cannot write {}", kept.display()))?;
            }
        }
        // With no way to tell what is new there, all of it is kept.
        None if worktree.path.exists() => {
            std::fs::rename(&worktree.path, removal.unjudged.insert(dir.join(DISCARDED)))?
        }
        None => {}
    }
    isolation::remove(&mut worktree)?;
    open.run.worktree = Some(worktree);
    open.save().map(|()| removal)
}

const IGNORED: &str = "ignored";
const DISCARDED: &str = "discarded";
