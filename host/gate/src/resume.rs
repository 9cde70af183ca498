//! Resuming a run from its first hop that is not accepted.

use std::path::Path;

use alp_engine::{Launcher, Stop};
use alp_fs::own;
use alp_model::gate::Outcome;
use alp_model::run::{Attempt, Run, Sender, Worktree};
use alp_model::{Code, Error};
use alp_report::directory::{SNAPSHOTS, TASK};
use alp_settings::Environment;
use alp_settings::task::file;
use alp_workspace::{Checkout, GitState};
use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::delivery::{in_place, landed_in};
use crate::event::OnEvent;
use crate::own_output::own_output;
use crate::request::Request;
use crate::runs::{OpenRun, Runs};
use crate::{Gate, chain, isolation, rebase, upgrade};

#[derive(Clone, Debug, Default)]
pub struct Resumption {
    /// Read the task files again, from the unfinished hop's on. A worker may have edited them, so
    /// the frozen copies are the default.
    pub reload: bool,
    /// For a backlog's item, which is in no task file: the task as its source has it now.
    pub item: Option<(alp_model::run::TaskFile, alp_model::backlog::Origin)>,
    pub no_sandbox: bool,
    /// Carry the work to the checkout as it is now, or to this commit.
    pub rebase: Option<Option<String>>,
    /// A hint for the worker. With one, the worker runs again even if its work is accepted.
    pub hint: Option<String>,
    /// Set by a queue: `facts` tells the worker about the failed merge, and `budget` is the number of retries left.
    pub facts: Option<String>,
    pub budget: Option<u32>,
    /// A new limit for the whole run.
    pub max_usd: Option<alp_model::cost::Dollars>,
    /// From a queue: what the run may spend from now on.
    pub share: Option<alp_model::cost::Dollars>,
    /// From a queue: the last attempt failed for no fault of its own, though its record does not say so.
    pub forgives: bool,
}

fn refusal(run: &Run, problem: &str, hint: &str) -> anyhow::Error {
    Error::new(Code::RunNotResumable, format!("{} {problem}", run.chain_id))
        .hint(hint)
        .into()
}

/// Resumes the run in `dir`. The hop keeps its base, so changes from its earlier attempts are judged too.
pub fn resume(
    env: &Environment,
    runs: &Runs,
    launcher: &(dyn Launcher + Sync),
    dir: &Path,
    how: Resumption,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<Run> {
    let mut open = runs.own(dir, stop)?;
    in_place::forget_delivered_copy(&mut open.run)?;
    let mut has_new_conflicts = false;
    let mut is_unfinished = false;
    if let Some(hop) = open.run.hops.last_mut()
        && hop.decision.is_none()
        && (hop.weather.is_some() || how.forgives)
    {
        hop.forgive_last_attempt();
        // Remember that the worker must run again. Otherwise a rebase would have the unfinished work judged as it is.
        is_unfinished = !hop.attempts.last().is_some_and(Attempt::awaits_verdict);
    }
    if open.run.was_landed() {
        let has_more = how.hint.is_some() || how.facts.is_some() || how.rebase.is_some();
        if !has_more && open.run.is_complete() && open.run.kept_worktree().is_none() {
            let hint = "say what to change with --hint";
            return Err(refusal(&open.run, "is accepted, and has landed", hint));
        }
        let gate = Gate {
            env,
            runs,
            launcher,
            stop,
        };
        reopen_landed(gate, &mut open)?;
    }
    if let Some(worktree) = open.run.worktree.clone() {
        if worktree.removed || !worktree.path.exists() {
            return Err(refusal(
                &open.run,
                &format!("no longer has its worktree, {}", worktree.path.display()),
                "start a new run",
            ));
        }
        if worktree.applied_hops > open.run.accepted_hops() {
            return Err(refusal(
                &open.run,
                "was rejected after its work was applied",
                "start a new run",
            ));
        }
        let checkout =
            isolation::home_checkout(&mut open.run, &*launcher.engine(&env.cwd)?, &env.cwd)?;
        upgrade::upgrade(&mut open.run, &checkout)?;
        match new_base(runs, &open.run, &checkout, &how)? {
            Some(onto) => {
                let request = Request {
                    no_sandbox: how.no_sandbox,
                    ..Request::of_run(env, open.setup().clone())?
                };
                let context = Context::new(env, runs, request, launcher, stop, on_event);
                rebase::rebase(&context, &mut open, &checkout, onto.as_deref())?;
                has_new_conflicts = open
                    .setup()
                    .rebase
                    .iter()
                    .any(|rebase| !rebase.open_conflicts().is_empty());
            }
            None => take_in_later_edits(&mut open.run, &checkout)?,
        }
    } else if how.rebase.is_some() {
        return Err(refusal(
            &open.run,
            "has no worktree, so there is nothing to rebase",
            "drop --rebase",
        ));
    }
    let mut advice = Vec::from_iter(
        how.hint
            .iter()
            .map(|hint| format!("The person who gave you this task adds: {hint}")),
    );
    advice.extend(how.facts);
    if !advice.is_empty() || has_new_conflicts || is_unfinished {
        want_worker(&mut open.run);
    }
    let unfinished = open.run.accepted_hops();
    if let Some(hop) = open.run.hops.get_mut(unfinished) {
        let rejection = hop.decision.clone().map(|decision| decision.reasons);
        for reason in rejection.iter().flatten().chain(&how.hint) {
            hop.send_back(Sender::Person, reason);
        }
    }
    open.setup().max_usd = how.max_usd.or(open.setup().max_usd);
    let run = &open.run;
    let index = open.run.accepted_hops();
    if run.is_complete() && run.stop_reason.is_some() {
        return Err(refusal(
            run,
            "is complete: every task is accepted",
            "reject it with `alp gate decide`, or start a new run",
        ));
    }
    let unfinished = run.hops.get(index);
    if unfinished.is_some_and(|hop| {
        hop.attempts.iter().any(|attempt| attempt.worker.is_some())
            && !hop.dir.join(SNAPSHOTS).exists()
    }) {
        return Err(refusal(
            run,
            "no longer has its snapshots",
            "start a new run",
        ));
    }

    let stopped_at = unfinished.map(|hop| hop.task_id.clone());
    let setup = open.setup().clone();
    let request = Request {
        no_sandbox: how.no_sandbox,
        budget: how.budget,
        share: how.share.map(|more| open.run.cost().at_most().plus(more)),
        ..Request::of_run(env, setup)?
    };
    let mut context = Context::new(env, runs, request, launcher, stop, on_event);
    context.unannounced.set(Some(dir.to_owned()));
    context.advice.set(advice);
    context.continues.set(how.hint.is_some());
    if let (Some((file, origin)), Some(queued)) = (how.item, &mut context.request.queued) {
        context.request.chain = vec![file];
        queued.origin = Some(origin);
    } else if context.request.queued.is_none() || how.reload {
        read_tasks_again(&mut context, &open, how.reload);
    }
    let loaded = (stopped_at.is_some() || index == 0)
        .then(|| context.load(index))
        .transpose()?;
    if let (Some(id), Some(loaded)) = (stopped_at, &loaded)
        && id != loaded.task.id
    {
        return Err(refusal(
            &open.run,
            &format!("stopped at `{id}`, but that file now has another id"),
            "put the id back",
        ));
    }
    open.reopen()?;
    if let Some(hop) = open.run.hops.get(index).filter(|_| {
        open.run.setup.as_ref().is_some_and(|setup| {
            setup.chain.get(index).map(|file| &file.content)
                != context.request.chain.get(index).map(|file| &file.content)
        })
    }) {
        own::rename(
            hop.dir.join(TASK),
            hop.dir
                .join(format!("task.until-attempt-{:02}.yaml", hop.attempts.len())),
        )?;
    }
    open.run.sandbox &= !how.no_sandbox;
    open.setup().chain.clone_from(&context.request.chain);
    open.setup().queued.clone_from(&context.request.queued);
    open.setup().own_output.extend(own_output());
    open.save()?;
    context.announce();
    chain::follow(&mut context, &mut open, loaded)?;
    Ok(open.run)
}

/// Restores the workspace of work that a queue has landed, as its worker left it. The run's next landing replaces the old one.
fn reopen_landed(gate: Gate, open: &mut OpenRun) -> Result<()> {
    let run = &mut open.run;
    let cwd = &gate.env.cwd;
    let checkout = isolation::home_checkout(run, &*gate.launcher.engine(cwd)?, cwd)?;
    upgrade::record_promises(gate, &checkout)?;
    let mut worktree = run.worktree.clone().context("the run has no worktree")?;
    if worktree.removed || !worktree.path.exists() {
        let hop = run
            .hops
            .first()
            .filter(|hop| hop.dir.join(SNAPSHOTS).exists());
        let start = worktree.commit.as_ref().and_then(|id| checkout.tip(id));
        let Some((tree, start)) = hop.and_then(|hop| hop.tree()).zip(start) else {
            let problem = "no longer has its snapshots, or the commit that it started from";
            return Err(refusal(run, problem, "start a new run"));
        };
        let parent = gate.runs.workspaces();
        let state = GitState::CleanAt(&start);
        let snapshots = isolation::snapshots(run, 0, &checkout)?;
        worktree = Worktree {
            base: worktree.base,
            ..isolation::create(&parent, &run.chain_id, &snapshots, state, &tree)?
        };
    }
    worktree.applied_hops = 0;
    worktree.applied = None;
    run.worktree = Some(worktree);
    open.save()
}

/// The base to rebase onto, in the form of `Resumption::rebase`. A queue's task defaults to the queue's branch. It is
/// not rebased onto a commit that has its work, since the work would become part of its own base.
fn new_base(
    runs: &Runs,
    run: &Run,
    checkout: &Checkout,
    how: &Resumption,
) -> Result<Option<Option<String>>> {
    let queued = run.setup.as_ref().and_then(|setup| setup.queued.as_ref());
    let Some((queued, named)) = queued.zip(how.rebase.clone()) else {
        return Ok(how.rebase.clone());
    };
    let onto = named.or_else(|| checkout.tip(&queued.branch));
    let onto = onto.or_else(|| checkout.repository.head());
    let onto = onto.context("the current branch has no commit")?;
    let landed = landed_in(&runs.store, checkout, &onto, Some(&queued.start))?;
    Ok((!landed.contains_key(&run.chain_id)).then_some(Some(onto)))
}

/// Changes the record so that a worker runs next, whatever the last hop's outcome.
fn want_worker(run: &mut Run) {
    let is_complete = run.is_complete();
    let Some(hop) = run.hops.last_mut() else {
        return;
    };
    if is_complete {
        hop.outcome = Outcome::Interrupted;
        hop.decision = None;
        run.worktree
            .iter_mut()
            .for_each(|worktree| worktree.applied_hops = worktree.applied_hops.min(hop.hop - 1));
    }
    if let Some(attempt) = hop
        .attempts
        .last_mut()
        .filter(|attempt| attempt.awaits_verdict())
    {
        match &mut attempt.worker {
            Some(worker) => worker.stopped = true,
            None => drop(hop.attempts.pop()),
        }
    }
}

/// A complete run whose workspace a person has changed since gets one more verdict.
fn take_in_later_edits(run: &mut Run, checkout: &Checkout) -> Result<()> {
    if !run.is_complete() {
        return Ok(());
    }
    let index = run.hops.len() - 1;
    let snapshots = isolation::snapshots(run, index, checkout)?;
    let (Some(worktree), hop) = (&mut run.worktree, &mut run.hops[index]) else {
        return Ok(());
    };
    if Some(isolation::take(&snapshots, worktree)?.tree) != hop.tree() {
        hop.await_verdict();
        hop.outcome = Outcome::Interrupted;
        hop.decision = None;
        worktree.applied_hops = worktree.applied_hops.min(index);
    }
    Ok(())
}

/// Reads the remaining task files again, with `reload` or if they did not parse. A file that is read again counts as
/// written by the user, not by a worker.
fn read_tasks_again(context: &mut Context, open: &OpenRun, reload: bool) {
    let env = context.env;
    let index = open.run.accepted_hops();
    let mut chain = context.request.chain.clone();
    let had_ended = open.run.stop_reason.is_some();
    for place in index..chain.len() {
        let frozen = &chain[place];
        let now = file::read(env, &chain[place].path);
        if (reload && (now.content.is_ok() || frozen.written_by.is_none()))
            || ((had_ended || place == 0)
                && frozen.written_by.is_none()
                && context.parse(frozen).is_err())
        {
            chain.truncate(place);
            chain.push(now);
            break;
        } else if reload {
            chain[place].written_by = None;
        } else if now.content.is_ok() && now.content != frozen.content {
            context.warn(format!(
                "{} has changed; going on with the frozen copy (--reload uses the file)",
                frozen.path.display()
            ));
        }
    }
    let written_by = chain.last().and_then(|last| last.written_by);
    file::follow(
        env,
        &mut chain,
        context.request.defaults.max_depth,
        &|path| alp_model::run::TaskFile {
            written_by,
            ..file::read(env, path)
        },
    );
    context.request.chain = chain;
}
