//! `alp gate apply`: a three-way merge, all or nothing.

use std::path::{Path, PathBuf};

use alp_engine::Stop;
use alp_land::{Line, Refusal, Verified, land};
use alp_model::ids::TreeId;
use alp_model::run::{Delivery, Hop, Move, Run, Worktree};
use alp_model::text::{excerpt, listed};
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_workspace::{Checkout, Snapshots};
use anyhow::{Context as _, Result};

use super::Lander;
use super::discard::{Removal, remove_workspace};
use super::landing::{CheckoutLock, CheckoutUpdate, Owner, conflict};
use crate::event::OnEvent;
use crate::runs::{OpenRun, Runs};
use crate::standalone::Standalone;
use crate::{Gate, isolation};

#[derive(Clone, Debug)]
pub enum Target {
    /// The checkout, with nothing committed.
    Files,
    /// The current branch, and the checkout with it.
    Commit,
    NewBranch(String),
}

pub struct Applied {
    pub checkout: PathBuf,
    pub hops: usize,
    pub files: usize,
    pub commits: Option<(Move, usize)>,
    /// True if the delivered tree is exactly one that was judged.
    pub is_exact: bool,
    /// What was saved from the removed workspace, or why the workspace was not removed.
    pub workspace: Result<Removal, String>,
}

/// The inner error says why the tree that would land did not pass.
pub fn apply(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
    target: &Target,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<Result<Applied, Vec<String>>> {
    let (mut open, checkout) = super::open_isolated(env, runs, dir, stop)?;
    let checkout = checkout?;
    let launcher = &Standalone::new(env, &runs.store);
    bring(
        Gate {
            env,
            runs,
            launcher,
            stop,
        },
        &mut open,
        &checkout,
        target,
        on_event,
    )
}

/// Like [`apply`], for a run that is already open.
pub(super) fn bring(
    gate: Gate,
    open: &mut OpenRun,
    checkout: &Checkout,
    target: &Target,
    on_event: OnEvent,
) -> Result<Result<Applied, Vec<String>>> {
    let runs = gate.runs;
    let mut worktree = super::worktree(&open.run)?;
    let id = open.run.chain_id.clone();
    let accepted = open.run.accepted_hops();
    let is_new = accepted > worktree.applied_hops.max(open.run.first_own_hop());
    if !is_new && !open.run.is_complete() {
        let error = Error::new(
            Code::NothingToApply,
            format!("{id} has no accepted work that is not applied yet"),
        );
        return Err(error.hint(format!("go on with `alp gate resume {id}`, or overrule the gate with `alp gate decide {id} accept`")).into());
    }
    if !is_new && matches!(target, Target::NewBranch(_)) {
        destination(target, checkout, &worktree)?;
        let message = format!("all the accepted work of {id} is delivered already");
        let error = Error::new(Code::NothingToApply, message);
        return Err(error
            .hint("start a branch at its commit with `git branch`")
            .into());
    }
    let tree = open.run.hops[accepted - 1].tree().ok_or_else(|| {
        Error::new(
            Code::ApplyIncomplete,
            format!("{id} has no snapshot of its accepted work"),
        )
        .hint(format!("the work is still in {}", worktree.path.display()))
    })?;
    let base = worktree
        .delivered()
        .cloned()
        .context("the run does not say what it started from")?;
    let mut snapshots = isolation::snapshots(&open.run, open.run.hops.len() - 1, checkout)?;
    let hops = accepted - worktree.applied_hops;
    let mut commits = None;
    let mut is_exact = true;
    if is_new {
        let hint = format!("`alp gate resume {id} --rebase` gives the conflict to the worker");
        let turn = CheckoutLock::wait_for(runs, checkout)?;
        let lander = Lander::new(
            gate,
            checkout,
            &open.run.dir,
            &snapshots.path,
            !open.run.sandbox,
            on_event,
        );
        let destination = destination(target, checkout, &worktree)?;
        let judged = judge(
            &lander,
            &open.run,
            destination.as_ref().map(|(_, _, parent)| &**parent),
        );
        lander.put_merges_on(&mut open.run);
        open.save()?;
        let verified = match judged? {
            Ok(verified) => verified,
            Err(Refusal {
                error: Some(error), ..
            }) => return Err(error.into()),
            Err(Refusal { conflicts, .. }) if !conflicts.is_empty() => {
                return Err(conflict(checkout, &conflicts, &hint));
            }
            Err(Refusal { setback, .. }) => return Ok(Err(setback.reasons)),
        };
        let mut change = Some((base.clone(), tree.clone()));
        if let Some(((branch, from, parent), verified)) = destination.zip(verified) {
            let trees = || {
                anyhow::Ok((
                    snapshots.tree_of_commit(&parent)?,
                    snapshots.tree_of_commit(verified.commit())?,
                ))
            };
            change = matches!(target, Target::Commit).then(trees).transpose()?;
            commits = Some((
                Move {
                    branch,
                    from,
                    to: Some(verified.commit().to_owned()),
                },
                verified.new_commits(),
            ));
        }
        let files = change
            .map(|(from, to)| {
                merged_with_checkout(&mut snapshots, &from, &to, commits.is_some(), &hint)
            })
            .transpose()?;
        is_exact = commits.is_some() || files.as_ref().is_some_and(|(_, after)| *after == tree);
        let step = commits.clone().map(|(step, _)| step);
        worktree.deliveries.push(Delivery {
            files: files.clone(),
            commits: step.clone(),
            earlier: (worktree.applied_hops, worktree.applied.take()),
        });
        worktree.applied_hops = accepted;
        worktree.applied = Some(tree.clone());
        worktree.undone = false;
        let record = Run {
            worktree: Some(worktree.clone()),
            ..open.run.clone()
        };
        turn.land(
            runs,
            Some(&mut *open),
            &snapshots,
            CheckoutUpdate {
                checkout: checkout.top().to_owned(),
                files,
                commits: step,
                owner: Owner::Run(Box::new(record)),
            },
        )?;
    }
    Ok(Ok(Applied {
        checkout: checkout.top().to_owned(),
        hops,
        files: snapshots.differences(&base, &tree)?.len(),
        commits,
        is_exact,
        workspace: tidy(gate.env, open, &snapshots, &worktree, &tree)?,
    }))
}

/// Judges the accepted hops that are not applied yet. With a `parent`, they are merged onto that and committed.
fn judge(
    lander: &Lander,
    run: &Run,
    parent: Option<&str>,
) -> Result<Result<Option<Verified>, Refusal>> {
    let worktree = run.worktree.as_ref().context("the run has no worktree")?;
    let accept = |index| {
        lander
            .accept(run, index)?
            .context("its work has no judgement that is a pass")
    };
    let hops = run.first_own_hop().max(worktree.applied_hops)..run.accepted_hops();
    let works = hops.map(accept).collect::<Result<Vec<_>>>()?;
    match (
        parent,
        works.last().filter(|last| last.judgement().is_none()),
    ) {
        (Some(parent), _) => Ok(land(lander, parent, &works, &[])?.map(Some)),
        (None, Some(edited)) => {
            let head = worktree
                .commit
                .as_ref()
                .context("the run does not say what it started from")?;
            let mut line = Line::bare(lander, head, edited.work().base.clone());
            Ok(line.add(std::slice::from_ref(edited))?.map(|_| None))
        }
        (None, None) => Ok(Ok(None)),
    }
}

/// Returns the branch that gets the commits, its current tip, and the parent of the new commits. None for `Target::Files`.
fn destination(
    target: &Target,
    checkout: &Checkout,
    worktree: &Worktree,
) -> Result<Option<(String, Option<String>, String)>> {
    let unusable =
        |message: String, hint: &str| Error::new(Code::BranchUnusable, message).hint(hint);
    match target {
        Target::Files => Ok(None),
        Target::Commit => {
            if let Some(mark) = checkout.busy_with() {
                return Err(unusable(
                    format!("git is in the middle of something here: it has {mark}"),
                    "finish that, or use --branch",
                )
                .into());
            }
            let head = checkout.repository.head().ok_or_else(|| {
                unusable(
                    "the current branch has no commit".to_owned(),
                    "use --branch",
                )
            })?;
            Ok(Some((checkout.branch(), Some(head.clone()), head)))
        }
        Target::NewBranch(name) => {
            let branch = checkout.branch_named(name).ok_or_else(|| {
                unusable(
                    format!("git takes no branch called `{}`", excerpt(name, 100)),
                    "choose another name",
                )
            })?;
            let tip = checkout.tip(&branch);
            let is_ours = worktree
                .deliveries
                .iter()
                .flat_map(|delivery| &delivery.commits)
                .any(|step| step.branch == branch && step.to == tip);
            if (tip.is_some() && !is_ours) || checkout.is_checked_out(&branch)? {
                return Err(unusable(
                    format!("the branch `{name}` exists already"),
                    "choose another name, or switch to it and use --commit",
                )
                .into());
            }
            if !is_ours && !worktree.deliveries.is_empty() {
                return Err(unusable(
                    format!("`{name}` would lack the work that has been applied already"),
                    "take that back with `alp gate undo` first",
                )
                .into());
            }
            let parent = tip
                .clone()
                .or(worktree.commit.clone())
                .context("the run does not say what it started from")?;
            Ok(Some((branch, tip, parent)))
        }
    }
}

/// Returns the checkout's current tree, and that tree with the changes from `from` to `to` merged in.
pub(super) fn merged_with_checkout(
    snapshots: &mut Snapshots,
    from: &TreeId,
    to: &TreeId,
    moves_index: bool,
    hint: &str,
) -> Result<(TreeId, TreeId)> {
    let now = snapshots.take()?;
    let merged = snapshots.merge(from, &now, to)?;
    if !merged.conflicts.is_empty() {
        return Err(conflict(&snapshots.checkout, &merged.conflicts, hint));
    }
    let mut staged = moves_index
        .then(|| snapshots.checkout.staged())
        .transpose()?
        .unwrap_or_default();
    let touched = snapshots.differences(from, to)?;
    staged.retain(|path| touched.contains(path));
    match staged[..] {
        [] => Ok((now, merged.tree)),
        _ => Err(conflict(
            &snapshots.checkout,
            &staged,
            "you have staged changes there: commit or unstage them",
        )),
    }
}

/// Records that a queue has landed the run's work, and removes its workspace unless a person has edited it since.
pub fn close_landed(gate: Gate, checkout: &Checkout, dir: &Path) -> Result<()> {
    let mut open = gate.runs.own(dir, &Stop::new()?)?;
    // A person may have reopened the run since it landed, so check that the hop is still accepted.
    let tree = open
        .run
        .hops
        .first()
        .filter(|hop| hop.stands())
        .and_then(Hop::tree);
    let Some((tree, worktree)) = tree.zip(
        open.run
            .worktree
            .as_mut()
            .filter(|worktree| !worktree.removed),
    ) else {
        return Ok(());
    };
    worktree.applied_hops = 1;
    worktree.applied = Some(tree.clone());
    let worktree = worktree.clone();
    open.save()?;
    let snapshots = isolation::snapshots(&open.run, 0, checkout)?;
    tidy(gate.env, &mut open, &snapshots, &worktree, &tree)?
        .map(drop)
        .map_err(anyhow::Error::msg)
}

/// Removes the workspace if the chain is finished and all its changes are delivered. The inner error says why it stays.
fn tidy(
    env: &Environment,
    open: &mut OpenRun,
    snapshots: &Snapshots,
    worktree: &Worktree,
    tree: &TreeId,
) -> Result<Result<Removal, String>> {
    let path = worktree.path.display();
    let id = &open.run.chain_id;
    if !open.run.is_complete() {
        return Ok(Err(format!("The chain is not finished, so {path} stays.")));
    }
    let now = worktree
        .path
        .exists()
        .then(|| isolation::take(snapshots, worktree))
        .transpose()?;
    let later = now
        .map(|now| snapshots.differences(tree, &now.tree))
        .transpose()?
        .unwrap_or_default();
    match later[..] {
        [] => remove_workspace(env, open, Some(snapshots)).map(Ok),
        _ => Ok(Err(format!(
            "{path} stays: {} changed there after the verdict, and that was not applied. `alp gate resume {id}` judges it.",
            listed(&later, 10)
        ))),
    }
}
