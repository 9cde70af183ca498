//! Finding a queue, and reaching the process that works on it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_engine::Engine;
use alp_gate::{BranchContents, Gate, Runs};
use alp_model::gate::Outcome;
use alp_model::queue::{Item, Queue, State};
use alp_model::run::{Move, Run};
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_store::Store;
use alp_workspace::Checkout;
use anyhow::{Context, Result};

use crate::moved::moved_to;
use crate::refusals::invalid;
use crate::work::{can_land, is_rejected};

pub fn directory(runs: &Runs, name: &str) -> PathBuf {
    runs.directory.with_file_name("queues").join(name)
}

pub fn checkout_at(gate: Gate, directory: &Path, no_sandbox: bool) -> Result<Checkout> {
    let checkout = gate
        .launcher
        .engine(directory)?
        .checkout(directory, !no_sandbox)?;
    let checkout = checkout.ok_or_else(|| {
        invalid(
            format!("{} is not in a git repository", directory.display()),
            "a queue lands commits: run it in a checkout",
        )
    })?;
    gate.launcher.may_commit_in(&checkout.repository)?;
    Ok(checkout)
}

pub fn busy(queue: &Queue) -> Error {
    Error::new(Code::QueueBusy, format!("{} is still running", queue.name))
        .hint("use `alp queue wait` or `alp queue cancel`")
}

/// Deletes a branch that alp named, if its base contains all its commits and the queue will not continue on it.
pub fn remove_empty_branch(store: &Store, checkout: &Checkout, name: &str) -> Result<()> {
    let (queue, items) = store.queue(name, 0)?;
    let Some(tip) = checkout
        .tip(&queue.branch)
        .filter(|_| queue.has_own_branch())
    else {
        return Ok(());
    };
    // Delete only if recreating the branch is safe: it restarts at the base if that has the queue's work, and else at
    // the queue's start.
    let is_merged = items.iter().any(|item| item.state == State::Landed);
    let is_unused = tip == queue.start && queue.stopped.is_none();
    if (is_merged || is_unused)
        && checkout.contains(&queue.base_ref(), &tip)
        && !checkout.is_checked_out(&queue.branch)?
    {
        let step = Move {
            branch: queue.branch,
            from: Some(tip),
            to: None,
        };
        checkout.move_branch(&step, "")?;
    }
    Ok(())
}

/// Finds a queue by name. No name, or `last`, means the newest queue of the checkout at `cwd`.
pub fn find(store: &Store, name: Option<&str>, cwd: &Path) -> Result<Queue> {
    let all = store.queues()?;
    let name = name.filter(|name| *name != "last");
    let here = cwd.canonicalize()?;
    let found = all.iter().find(|queue| match name {
        Some(name) => queue.name == name,
        None => here.starts_with(&queue.top) && !queue.is_discarded,
    });
    Ok(found.cloned().ok_or_else(|| {
        let near = name
            .and_then(|name| alp_settings::nearest(name, all.iter().map(|queue| &queue.name)))
            .map(|near| format!("did you mean `{near}`?"));
        let message = name.map_or("this repository has no queue".to_owned(), |name| {
            format!("there is no queue `{name}`")
        });
        Error::new(Code::QueueNotFound, message)
            .hint(near.unwrap_or("`alp queue run` starts one".to_owned()))
    })?)
}

/// Returns the queue, its items, and whether a process is running it. Which tasks have landed is read from the branch.
pub fn read(env: &Environment, store: &Store, queue: &Queue) -> Result<(Queue, Vec<Item>, bool)> {
    let is_live = store.run_is_live(&queue.dir)?;
    let (mut queue, mut items) = store.queue(&queue.name, 0)?;
    queue.top = moved_to(env, &queue).unwrap_or(queue.top);
    if !is_live {
        let cut_off = items.iter_mut().filter(|item| item.state == State::Running);
        cut_off.for_each(|item| item.state = State::Pending);
    }
    if let Err(error) = follow_branch(env, store, &mut queue, &mut items, is_live) {
        for item in items.iter_mut().filter(|item| item.state == State::Landed) {
            item.state = State::Pending;
            item.reasons = vec![format!(
                "it landed, but the branch cannot be read: {error:#}"
            )];
        }
    }
    for item in &mut items {
        if let Some((state, why)) = since_it_failed(store, item) {
            item.state = state;
            item.reasons = vec![why];
        }
    }
    if !is_live {
        queue.stopped = queue.stopped.or(queue
            .ended_at
            .is_none()
            .then(|| "it was interrupted".to_owned()));
    }
    items
        .iter_mut()
        .filter(|item| item.state != State::Landed)
        .for_each(|item| item.commit = None);
    Ok((queue, items, is_live))
}

/// The state and reason to show for a task that failed, if a person has since accepted its work or is having it fixed.
fn since_it_failed(store: &Store, item: &Item) -> Option<(State, String)> {
    let has_failed = matches!(item.state, State::Escalated | State::HardStop);
    let dir = item.runs.first().filter(|_| has_failed)?;
    let run = store.run(dir).ok()??;
    if let (State::Running, what) = standing_of(store, &run).ok()? {
        let name = item.run_name()?;
        let why = format!("{what}; `alp gate wait {name}` waits for it");
        return Some((State::Running, why));
    }
    // Work that a merge sent back was already accepted, so only a later decision counts.
    let is_news = !item.was_returned || run.decision().map(|it| it.decided_at) > item.ended_at;
    let why = "it is accepted, and lands when the queue is resumed";
    (is_news && can_land(&run)).then(|| (State::Pending, why.to_owned()))
}

fn follow_branch(
    env: &Environment,
    store: &Store,
    queue: &mut Queue,
    items: &mut [Item],
    is_live: bool,
) -> Result<()> {
    let checkout = Engine::open(env, &queue.top)?.checkout(&queue.top, !queue.no_sandbox)?;
    let checkout =
        checkout.with_context(|| format!("{} is no longer a git checkout", queue.top.display()))?;
    // The user may have merged the branch, and then deleted it.
    let base = queue.base_ref();
    let branch = &queue.branch;
    let branch = if checkout.tip(branch).is_some() {
        branch
    } else {
        &base
    };
    let branch_contents = BranchContents::of(store, &checkout, branch, Some(&queue.start))?;
    for item in items
        .iter_mut()
        .filter(|item| !is_live || item.state == State::Landed)
    {
        let name = item.run_name().unwrap_or_default();
        let landed = branch_contents.landed.get(&name);
        let was_reverted = branch_contents.reverted.contains_key(&name);
        let dir = item
            .runs
            .first()
            .filter(|_| landed.is_some() || was_reverted);
        let run = dir.and_then(|dir| store.run(dir).ok().flatten());
        let outdated = run
            .as_ref()
            .filter(|run| landed.is_some_and(|it| it.0.is_outdated(run)));
        let as_recorded = || {
            let commit = item.commit.clone().filter(|_| !was_reverted);
            commit.filter(|commit| checkout.contains(branch, commit))
        };
        if let Some(run) = outdated {
            let (state, what) = standing_of(store, run)?;
            item.state = state;
            item.reasons = vec![format!(
                "{what}, and the branch still has the work that had landed"
            )];
        } else if let Some(why) = run
            .as_ref()
            .and_then(|run| branch_contents.reverted_by_hand(run))
        {
            item.state = State::Escalated;
            item.reasons = vec![why];
            // Only a later decision can fix this, and `reverted_by_hand` found none. Set the time so that `since_it_failed`
            // ignores older ones.
            item.was_returned = true;
            item.ended_at = Some(alp_store::now());
        } else if let Some(commit) = landed.map(|it| it.1.clone()).or_else(as_recorded) {
            item.state = State::Landed;
            item.commit = Some(commit);
            item.reasons.clear();
        } else if item.state == State::Landed {
            item.state = State::Pending;
            item.reasons = vec![Item::LOST.to_owned()];
        }
    }
    let is_contained = checkout.contains(&base, branch);
    let lacks = (!is_contained).then(|| checkout.history(&base, Some(branch)));
    queue.behind = lacks.and_then(Result::ok).unwrap_or_default().len();
    queue.is_merged = is_contained && items.iter().any(|item| item.state == State::Landed);
    Ok(())
}

/// The state and reason to show for a task whose work is not accepted now.
fn standing_of(store: &Store, run: &Run) -> Result<(State, &'static str)> {
    Ok(match run.outcome {
        Outcome::Running if store.run_is_live(&run.dir)? => {
            (State::Running, "it is being reworked")
        }
        _ if is_rejected(run) => (State::Escalated, "a person rejected it"),
        _ => (State::Pending, "it was sent back"),
    })
}

pub fn wait(store: &Store, queue: &Queue, timeout: Option<Duration>) -> Result<()> {
    store
        .wait(Store::run_lifeline(&queue.dir), timeout, None)
        .map(drop)
}

/// Cancels the queue, and returns when it has ended.
pub fn cancel(store: &Store, queue: &Queue) -> Result<()> {
    store.change_queue(&queue.name, |queue, _| {
        queue.is_cancelled = queue.ended_at.is_none()
    })?;
    store.nudge(Store::run_lifeline(&queue.dir))?;
    wait(store, queue, None)
}

/// As [`find`], but a queue also belongs to the place that its repository has moved to.
pub fn find_here(env: &Environment, store: &Store, name: Option<&str>) -> Result<Queue> {
    find(store, name, &env.cwd).or_else(|error| {
        let mut all = store.queues()?.into_iter();
        let is_meant = name.is_none_or(|name| name == "last");
        all.find(|queue| is_meant && moved_to(env, queue).is_some())
            .ok_or(error)
    })
}
