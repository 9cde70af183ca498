//! A chain, from its first task to its outcome.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use alp_model::gate::{Outcome, StopReason};
use alp_model::run::{EscalationReason, Run, Setup, TaskFile};
use alp_model::{Code, Error};
use alp_settings::files::write_atomically;
use alp_settings::task::file::{self, load_failure};
use anyhow::Result;

use crate::context::Context;
use crate::delivery::in_place;
use crate::event::Event;
use crate::load::LoadedTask;
use crate::own_output::own_output;
use crate::runs::OpenRun;
use crate::{hop, isolation};

/// Blocks until the chain ends. An error means that no worker started, or that the evidence cannot be written.
pub fn run(mut context: Context) -> Result<Run> {
    let first = context.load(0)?;
    if !first.task.rivals.is_empty()
        && context.request.queued.is_none()
        && context.request.against.is_none()
    {
        return Err(first
            .task
            .source
            .fault("execution_policy.best_of", "needs a queue")
            .hint("run the task with `alp queue run`")
            .into());
    }
    let hops = context
        .request
        .chain
        .iter()
        .flat_map(|file| context.parse(file))
        .filter(|_| context.request.against.is_none());
    context.launcher.has_room_for(hops.count())?;
    let request = &context.request;
    let repository = &first.checkout.repository.common_dir;
    let setup = Setup {
        cwd: request.cwd.clone(),
        strict: request.strict,
        top: first.checkout.top().to_owned(),
        repository: repository.clone(),
        repository_inode: repository.metadata()?.ino(),
        chain: request.chain.clone(),
        judged_against: request
            .against
            .as_ref()
            .map(|other| first.checkout.merge_base(other))
            .transpose()?,
        own_output: own_output(),
        rebase: None,
        may_change_tests: request.may_change_tests.clone(),
        max_usd: request.max_usd,
        require_proof: request.require_proof,
        queued: request.queued.clone(),
        works_on_copies: context.works_on_copies(),
        is_goal: request.is_goal,
        pool: first.engine.pool.as_ref().map(|pool| pool.name.clone()),
    };
    let mut open = context
        .runs
        .create(&first.task.id, setup, !request.no_sandbox, context.stop)?;
    context.unannounced.set(Some(open.run.dir.clone()));
    context.tell(Event::Created(open.run.dir.clone()));
    let ended =
        prepare(&context, &first).and_then(|()| follow(&mut context, &mut open, Some(first)));
    // Bubblewrap can fail after the run was announced. With no attempt made, treat that as a run that never started.
    let no_sandbox = open.run.error.clone().filter(|error| {
        error.code == Code::SandboxUnavailable && open.run.attempts().next().is_none()
    });
    let ended = no_sandbox.clone().map_or(ended, |error| Err(error.into()));
    match ended {
        Ok(()) => Ok(open.run),
        Err(error) if context.is_announced() && no_sandbox.is_none() => Err(error),
        Err(error) => {
            let _ = open.run.worktree.as_mut().map(isolation::remove);
            open.remove();
            Err(error)
        }
    }
}

fn prepare(context: &Context, first: &LoadedTask) -> Result<()> {
    if context.request.no_sandbox {
        context.warn(
            "with --no-sandbox the network is open, credentials can be read, and no limit holds",
        );
    }
    // The evidence may lie inside the checkout, as in CI. Make git ignore it, so that it does not count as the worker's change.
    let ignore = context
        .runs
        .directory
        .canonicalize()?
        .with_file_name(".gitignore");
    if ignore.starts_with(first.checkout.top()) && !ignore.exists() {
        write_atomically(&ignore, "*\n")?;
    }
    for path in context
        .task_files(&first.checkout)
        .1
        .iter()
        .filter(|_| context.request.against.is_none())
    {
        context.warn(format!(
            "git tracks {}, so the worker can read its criteria",
            path.display()
        ));
    }
    Ok(())
}

/// Runs the chain from its first hop that is not accepted, and saves the outcome. `loaded` is that hop's task, if already loaded.
pub fn follow(
    context: &mut Context,
    open: &mut OpenRun,
    mut loaded: Option<LoadedTask>,
) -> Result<()> {
    let reason = loop {
        let index = open.run.accepted_hops();
        if open.run.first_own_hop() < index && !deliver(context, open) {
            break StopReason::Failed;
        }
        let task = match loaded
            .take()
            .map_or_else(|| next_task(context, &mut open.run, index), Ok)
        {
            Ok(task) => task,
            Err(reason) => break reason,
        };
        let worked = hop::run(context, open, index, &task);
        let hop = &mut open.run.hops[index];
        match worked {
            Ok(()) => {}
            Err(_) if context.stop.is_triggered() => hop.outcome = Outcome::Cancelled,
            Err(error) if !context.is_announced() => return Err(error),
            Err(error) => {
                hop.escalate(EscalationReason::Refused);
                let error = Error::of(error.as_ref());
                hop.weather = context.runs.weather(task.checkout.top(), [&error]);
                open.run.stop_detail = Some(error.to_string());
                open.run.error = Some(error);
            }
        }
        let outcome = hop.outcome;
        if !deliver(context, open) {
            break outcome.stop_reason().unwrap_or(StopReason::Failed);
        }
        look_for_new_tasks(context, &open.run, index);
        open.setup().chain.clone_from(&context.request.chain);
        match outcome.stop_reason() {
            Some(reason) => break reason,
            None => open.save()?,
        }
    };
    context.announce();
    open.run.stop_reason = Some(reason);
    open.run.outcome = reason.outcome();
    open.save()
}

/// For a run in place, applies the hop's work to the checkout. On failure, records why and returns false.
fn deliver(context: &Context, open: &mut OpenRun) -> bool {
    let Err(error) = in_place::deliver(context, open) else {
        return true;
    };
    let error = Error::of(error.as_ref());
    let id = &open.run.chain_id;
    let hint = format!(
        "the work is kept: `alp gate apply {id}` tries again, and `alp gate resume {id} --rebase` gives a conflict to the worker"
    );
    open.run.stop_detail = Some(error.to_string());
    open.run.error = Some(error.hint(hint));
    false
}

/// The task that follows an accepted one, or why the chain ends there.
fn next_task(context: &Context, run: &mut Run, index: usize) -> Result<LoadedTask, StopReason> {
    let (earlier, rest) = context
        .request
        .chain
        .split_at(index.min(context.request.chain.len()));
    if earlier.last().is_some_and(|last| {
        context.request.queued.is_some() || file::next(context.env, last).is_none()
    }) {
        return Err(StopReason::EmptyNext);
    }
    let file = rest
        .first()
        .filter(|_| index <= context.request.defaults.max_depth as usize)
        .ok_or(StopReason::Depth)?;
    if earlier.iter().any(|ran| ran.real_path == file.real_path) {
        run.stop_detail = Some(format!("{} already ran", file.real_path.display()));
        return Err(StopReason::Cycle);
    }
    if context.stop.is_triggered() {
        return Err(StopReason::Cancelled);
    }
    let placed = |loaded: LoadedTask| match context.request.against {
        Some(_) => Ok(loaded),
        None => Ok(isolation::check_place(run.worktree.as_ref(), &loaded).map(|()| loaded)?),
    };
    context.load(index).and_then(placed).map_err(|error| {
        let error = Error::of(error.as_ref());
        run.stop_detail = Some(
            load_failure(&error, &file.path).map_or(error.to_string(), |line| {
                format!("{line} ({})", error.message)
            }),
        );
        run.error = Some(error);
        StopReason::Failed
    })
}

/// Reads later task files again: the hop at `index` may have written or fixed one that was missing or broken at the start.
fn look_for_new_tasks(context: &mut Context, run: &Run, index: usize) {
    let mut chain = context.request.chain.clone();
    let is_open =
        |file: &TaskFile| file.written_by == Some(index + 1) || context.parse(file).is_err();
    let Some(place) = (index + 1..chain.len()).find(|place| is_open(&chain[*place])) else {
        return;
    };
    let read = |path: &Path| {
        let in_workspace = run
            .worktree
            .as_ref()
            .and_then(|worktree| Some((path.strip_prefix(&worktree.checkout).ok()?, worktree)));
        let place = match in_workspace {
            Some((inside, worktree)) if !path.exists() => worktree.path.join(inside),
            _ => path.to_owned(),
        };
        let mut file = file::read(context.env, &place);
        // Refuse symlinks: a worker could use one to make alp read and quote any file.
        let is_plain = !place.is_symlink() && context.launcher.may_read(&file.real_path).is_ok();
        if !is_plain && file.content.is_ok() {
            file.content = Err(Error::new(
                Code::TaskNotFound,
                format!("{} is a link, or lies out of reach", path.display()),
            ));
        }
        TaskFile {
            path: path.to_owned(),
            written_by: Some(index + 1),
            ..file
        }
    };
    let now = read(&chain[place].path);
    if now.content.is_ok() && now.content != chain[place].content {
        chain.truncate(place);
        chain.push(now);
        file::follow(
            context.env,
            &mut chain,
            context.request.defaults.max_depth,
            &read,
        );
        context.request.chain = chain;
    }
}
