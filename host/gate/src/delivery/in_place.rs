//! A run in place. Each hop works on a copy of the whole checkout, and its work is then applied.
//!
//! So a worker cannot destroy untracked files, and edits that the user makes meanwhile are not mistaken for its work.

use std::collections::BTreeSet;
use std::path::Path;

use alp_judge::{Judge, LEAKS};
use alp_model::Error;
use alp_model::evaluation::Finding;
use alp_model::gate::Verdict;
use alp_model::ids::TreeId;
use alp_model::run::{Hop, Run, Worktree};
use alp_model::text::listed;
use alp_workspace::{Checkout, GitState, Snapshots};
use anyhow::{Context as _, Result};

use super::apply::{Target, bring, merged_with_checkout};
use super::discard::remove_workspace;
use super::landing::{CheckoutLock, CheckoutUpdate, Owner};
use crate::context::Context;
use crate::load::LoadedTask;
use crate::runs::OpenRun;
use crate::{Gate, Standalone, isolation};

/// Snapshots the checkout and returns its tree. Also tells `judge` which git-ignored paths to make available in every copy.
pub fn look(snapshots: &mut Snapshots, judge: &mut Judge) -> Result<TreeId> {
    let mut now = snapshots.take_with_ignored()?;
    let top = snapshots.checkout.top();
    let files = snapshots.checkout.files()?;
    let is_hidden = |path: &Path| {
        judge
            .confinement
            .hidden
            .iter()
            .any(|hidden| hidden.starts_with(path) || path.starts_with(hidden))
    };
    // Leave caches out: a stale one could make checks test old code. The presets provide the caches that are safe.
    now.ignored
        .retain(|path| !is_hidden(&top.join(path)) && !alp_workspace::is_build_cache(&files, path));
    judge.ignored = now.ignored;
    Ok(now.tree)
}

/// Creates a workspace with the files of `now` and the same git state as the user's checkout.
pub fn copy(
    context: &Context,
    run: &Run,
    index: usize,
    loaded: &LoadedTask,
    snapshots: &Snapshots,
    now: &TreeId,
) -> Result<Worktree> {
    let state = GitState::AsIn(&loaded.checkout.repository);
    let mut worktree = isolation::create(
        &context.runs.workspaces(),
        &run.chain_id,
        snapshots,
        state,
        now,
    )?;
    let trees = || {
        alp_fs::UntrustedDir::open(&worktree.path)?.create_dir_all(&loaded.rules.prefix)?;
        // Start from what the copy really has, so that files which could not be copied do not count as deleted.
        let start = snapshots.take_of(&worktree.path, now)?.tree;
        // What earlier attempts changed is in the checkout now, and still counts as the hop's work.
        let mut verdicts = run.hops[index]
            .attempts
            .iter()
            .rev()
            .flat_map(|attempt| &attempt.verdict);
        let base =
            match verdicts.find_map(|verdict| verdict.base.as_ref().zip(verdict.tree.as_ref())) {
                Some((base, tree)) => {
                    snapshots.with_paths_of(&start, base, &snapshots.differences(base, tree)?)?
                }
                None => start.clone(),
            };
        anyhow::Ok((base, start))
    };
    let (base, start) = trees().inspect_err(|_| drop(isolation::remove(&mut worktree.clone())))?;
    worktree.base = Some(base);
    worktree.applied = Some(start);
    worktree.applied_hops = index;
    worktree.in_place_hop = Some(index);
    Ok(worktree)
}

/// Whether the hop is unaccepted and broke a rule. Such work is not applied: it would become part of the next run's
/// base, and never be judged again.
fn breaks_a_rule(hop: &Hop) -> bool {
    let last = hop
        .attempts
        .last()
        .and_then(|attempt| attempt.verdict.as_ref());
    last.filter(|_| !hop.stands()).is_some_and(|last| {
        last.verdict == Verdict::HardStop
            || last.tamper.iter().any(|found| !found.findings.is_empty())
            || last.failed_acs.iter().any(|id| id == LEAKS)
    })
}

/// Applies a copy's work to the checkout, accepted or not, and removes the copy. Work that was never judged, or that
/// breaks a rule, stays in the copy.
pub fn deliver(context: &Context, open: &mut OpenRun) -> Result<()> {
    let Some(index) = open
        .run
        .kept_worktree()
        .and_then(|worktree| worktree.in_place_hop)
    else {
        return Ok(());
    };
    if breaks_a_rule(&open.run.hops[index]) {
        let id = &open.run.chain_id;
        context.warn(format!("the work breaks a rule, so your checkout stays as it was: `alp gate diff {id}` shows it, and `alp gate discard {id}` removes it"));
        return Ok(());
    }
    let engine = context.launcher.engine(&context.env.cwd)?;
    let checkout = isolation::home_checkout(&mut open.run, &engine, &context.env.cwd)?;
    let mut snapshots = isolation::snapshots(&open.run, index, &checkout)?;
    let worktree = super::worktree(&open.run)?;
    let hop = &open.run.hops[index];
    let start = worktree
        .delivered()
        .context("the run does not say what it started from")?;
    let tree = match hop.tree().filter(|_| {
        hop.attempts
            .last()
            .is_none_or(|attempt| attempt.verdict.is_some())
    }) {
        Some(tree) => tree,
        None if isolation::take(&snapshots, &worktree)?.tree == *start => start.clone(),
        None => return Ok(()),
    };
    let head = hop
        .attempts
        .last()
        .and_then(|attempt| attempt.verdict.as_ref()?.head.as_ref());
    let has_commits = head.is_some_and(|head| Some(head) != worktree.commit.as_ref());
    let mut notes = Vec::from_iter(removed_drafts(&snapshots, &worktree, start, &tree)?);
    if tree != *start {
        let committed = has_commits.then(|| commit(context, open, &checkout, index));
        notes.extend(committed.clone().and_then(Result::err).map(|why| {
            format!("the worker's commits were not kept, so its changes are uncommitted: {why}")
        }));
        if committed != Some(Ok(())) {
            notes.extend(bring_files(context, open, &mut snapshots, start, &tree)?);
        }
    }
    let removal = open
        .run
        .kept_worktree()
        .is_some()
        .then(|| remove_workspace(context.env, open, Some(&snapshots)))
        .transpose()?;
    let ignored = removal.and_then(|removal| removal.ignored);
    notes.extend(ignored.map(|kept| {
        format!(
            "what the worker wrote to files that git ignores is kept in {}",
            kept.display()
        )
    }));
    let verdict = open.run.hops[index]
        .attempts
        .last_mut()
        .and_then(|attempt| attempt.verdict.as_mut());
    verdict
        .into_iter()
        .for_each(|verdict| verdict.notes.extend(notes.iter().map(Finding::new)));
    open.run.worktree = None;
    open.save()
}

/// Ends a [`deliver`] that was killed while it removed the copy. The work is in the checkout, so the run can go on from there.
pub fn forget_delivered_copy(run: &mut Run) -> Result<()> {
    let is_delivered = |copy: &mut Worktree| {
        let hop = copy.in_place_hop.and_then(|index| run.hops.get(index));
        copy.removed
            && !copy.undone
            && hop.is_some_and(|hop| {
                !breaks_a_rule(hop)
                    && hop
                        .tree()
                        .is_none_or(|tree| copy.delivered() == Some(&tree))
            })
    };
    let mut copy = run.worktree.take_if(is_delivered);
    copy.iter_mut().try_for_each(isolation::remove)
}

/// Puts the worker's commits on the user's branch. The error says why that was not possible.
fn commit(
    context: &Context,
    open: &mut OpenRun,
    checkout: &Checkout,
    index: usize,
) -> Result<(), String> {
    let started_at = open
        .run
        .worktree
        .as_ref()
        .and_then(|worktree| worktree.commit.clone());
    if !open.run.hops[index].stands() {
        return Err("the work is not accepted".to_owned());
    } else if started_at != checkout.repository.head() {
        return Err("your HEAD has moved".to_owned());
    }
    let launcher = &Standalone::new(context.env, &context.runs.store);
    let gate = Gate {
        env: context.env,
        runs: context.runs,
        launcher,
        stop: context.stop,
    };
    match bring(gate, open, checkout, &Target::Commit, context.on_event) {
        Ok(Ok(_)) => Ok(()),
        Ok(Err(reasons)) => Err(reasons.join("; ")),
        Err(error) => Err(Error::of(error.as_ref()).message),
    }
}

/// Merges the work into the checkout's files. Returns a note if the user changed the checkout meanwhile.
fn bring_files(
    context: &Context,
    open: &mut OpenRun,
    snapshots: &mut Snapshots,
    start: &TreeId,
    tree: &TreeId,
) -> Result<Option<String>> {
    let top = snapshots.checkout.top().to_owned();
    let turn = CheckoutLock::wait_for(context.runs, &snapshots.checkout)?;
    let (now, merged) = merged_with_checkout(snapshots, start, tree, false, "")?;
    let mut record = open.run.clone();
    record
        .worktree
        .iter_mut()
        .for_each(|worktree| worktree.applied = Some(tree.clone()));
    let mut meanwhile = snapshots.differences(tree, &merged)?;
    let landing = CheckoutUpdate {
        checkout: top.clone(),
        files: Some((now, merged)),
        commits: None,
        owner: Owner::Run(Box::new(record)),
    };
    turn.land(context.runs, Some(&mut *open), snapshots, landing)?;
    let own_output = &open.setup().own_output;
    meanwhile.retain(|path| !own_output.contains(&top.join(path)));
    Ok((!meanwhile.is_empty()).then(|| {
        format!(
            "changed meanwhile in your checkout, and not judged: {}",
            listed(&meanwhile, 10)
        )
    }))
}

/// A note on the user's uncommitted files and edits that the worker has deleted or reverted.
fn removed_drafts(
    snapshots: &Snapshots,
    worktree: &Worktree,
    start: &TreeId,
    tree: &TreeId,
) -> Result<Option<String>> {
    let Some(head) = &worktree.commit else {
        return Ok(None);
    };
    let head = snapshots.tree_of_commit(head)?;
    let mut drafts = snapshots.differences(&head, start)?;
    let now = BTreeSet::from_iter(snapshots.differences(&head, tree)?);
    let has = |tree: &TreeId, path: &Path| {
        snapshots
            .read_file(tree, path)
            .map_or(true, |file| file.is_some())
    };
    drafts.retain(|path| !now.contains(path) || (has(start, path) && !has(tree, path)));
    Ok((!drafts.is_empty()).then(|| format!("the worker removed work that you had not committed, and `alp gate undo` brings it back: {}", listed(&drafts, 10))))
}
