//! `alp gate undo`: taking back an apply or an in-place run, and keeping what the user has changed since.

use std::path::{Path, PathBuf};

use alp_engine::{Engine, Stop};
use alp_model::ids::TreeId;
use alp_model::run::{Attempt, Move, Run};
use alp_model::{Code, Error};
use alp_report::directory::SNAPSHOTS;
use alp_settings::Environment;
use alp_workspace::{Checkout, Snapshots};
use anyhow::Result;

use super::apply::merged_with_checkout;
use super::landed_in;
use super::landing::{CheckoutLock, CheckoutUpdate, Owner, conflict};
use crate::isolation;
use crate::runs::Runs;

const HINT: &str =
    "you have changed the same lines since; `alp gate diff` shows what to take out by hand";

pub struct Undone {
    pub checkout: PathBuf,
    pub files: usize,
    pub commits: Option<Move>,
    /// True if some of the run's commits are still on the branch.
    pub commits_stay: bool,
}

fn nothing(run: &Run, problem: &str, hint: &str) -> anyhow::Error {
    Error::new(Code::NothingToUndo, format!("{} {problem}", run.chain_id))
        .hint(hint)
        .into()
}

pub fn undo(env: &Environment, runs: &Runs, dir: &Path) -> Result<Undone> {
    let mut open = runs.own(dir, &Stop::new()?)?;
    let checkout = checkout_of(env, &mut open.run)?;
    let mut record = open.run.clone();
    if !record
        .hops
        .last()
        .is_some_and(|hop| hop.dir.join(SNAPSHOTS).exists())
    {
        return Err(nothing(
            &record,
            "no longer has its snapshots",
            "`git apply -R` undoes what `alp gate diff` prints",
        ));
    }
    let mut snapshots = isolation::snapshots(&record, record.hops.len() - 1, &checkout)?;
    let turn = CheckoutLock::wait_for(runs, &checkout)?;
    let (files, commits, commits_stay) = match &mut record.worktree {
        None => {
            let moved_head = |attempt: &Attempt| {
                let ends = attempt.repro.as_ref().zip(attempt.verdict.as_ref());
                ends.is_some_and(|(start, end)| start.cwd_head != end.head)
            };
            let on_copies = record
                .setup
                .as_ref()
                .is_some_and(|setup| setup.works_on_copies);
            let made_commits = record.attempts().any(moved_head)
                && (!on_copies
                    || landed_in(&runs.store, &checkout, "HEAD", None)?
                        .contains_key(&record.chain_id));
            (
                Some(without_hops(&record, &mut snapshots)?),
                None,
                made_commits,
            )
        }
        Some(worktree) => {
            let delivery = worktree.deliveries.pop().ok_or_else(|| {
                nothing(
                    &open.run,
                    "has nothing applied",
                    match open.run.setup.iter().any(|setup| setup.queued.is_some()) {
                        true => "`alp queue merge --undo` takes a queue's merge back",
                        false => "`alp gate discard` removes its worktree",
                    },
                )
            })?;
            (worktree.applied_hops, worktree.applied) = delivery.earlier;
            worktree.undone = worktree.removed;
            let is_last = |step: &Move| {
                checkout.tip(&step.branch) == step.to
                    && match delivery.files {
                        Some(_) => {
                            checkout.branch() == step.branch && checkout.busy_with().is_none()
                        }
                        None => checkout.is_checked_out(&step.branch).is_ok_and(|is| !is),
                    }
            };
            let back = delivery
                .commits
                .as_ref()
                .filter(|step| is_last(step))
                .map(Move::back);
            let files = delivery
                .files
                .as_ref()
                .map(|(before, after)| {
                    merged_with_checkout(&mut snapshots, after, before, back.is_some(), HINT)
                })
                .transpose()?;
            if files.is_none() && back.is_none() {
                return Err(nothing(
                    &open.run,
                    "was put on a branch that has moved since, or is checked out",
                    "use `git revert` there",
                ));
            }
            let commits_stay = delivery.commits.is_some() && back.is_none();
            (files, back, commits_stay)
        }
    };
    let count = files
        .as_ref()
        .map(|(from, to)| snapshots.differences(from, to))
        .transpose()?
        .map_or(0, |paths| paths.len());
    let top = checkout.top().to_owned();
    turn.land(
        runs,
        Some(&mut open),
        &snapshots,
        CheckoutUpdate {
            checkout: top.clone(),
            files,
            commits: commits.clone(),
            owner: Owner::Run(Box::new(record)),
        },
    )?;
    Ok(Undone {
        checkout: top,
        files: count,
        commits,
        commits_stay,
    })
}

fn checkout_of(env: &Environment, run: &mut Run) -> Result<Checkout> {
    let engine = Engine::open(env, &env.cwd)?;
    if run.worktree.is_some() {
        return isolation::home_checkout(run, &engine, &env.cwd);
    }
    let Some(setup) = run
        .setup
        .as_ref()
        .filter(|setup| setup.judged_against.is_none())
    else {
        return Err(nothing(
            run,
            "only judged, and changed nothing",
            "use git to take that work back",
        ));
    };
    let places = [&setup.top, &env.cwd]
        .into_iter()
        .filter(|place| place.is_dir());
    let found = places
        .flat_map(|place| engine.checkout(place, run.sandbox))
        .flatten()
        .find(|found| crate::runs::belongs(run, &env.cwd, Some(&found.repository)));
    found.ok_or_else(|| nothing(run, "worked in another repository", "run this there"))
}

/// Returns the checkout's current tree, and that tree with every hop's changes reverted.
fn without_hops(run: &Run, snapshots: &mut Snapshots) -> Result<(TreeId, TreeId)> {
    let now = snapshots.take()?;
    let mut tree = now.clone();
    for attempt in run.hops.iter().rev().filter_map(|hop| hop.attempts.last()) {
        let Some((base, work)) = attempt
            .verdict
            .as_ref()
            .and_then(|verdict| verdict.base.as_ref().zip(verdict.tree.as_ref()))
        else {
            return Err(nothing(
                run,
                "has work that no verdict has seen",
                "`alp gate resume` judges it",
            ));
        };
        let merged = snapshots.merge(work, &tree, base)?;
        if !merged.conflicts.is_empty() {
            return Err(conflict(&snapshots.checkout, &merged.conflicts, HINT));
        }
        tree = merged.tree;
    }
    if tree == now {
        return Err(nothing(
            run,
            "has no change in the checkout",
            "it changed nothing, or was undone already",
        ));
    }
    Ok((now, tree))
}
