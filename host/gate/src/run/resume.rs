//! Going on with a run from its first hop that does not stand as accepted.

use std::fs;
use std::path::Path;

use alp_engine::Stop;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::{Context as _, Result};

use super::{Chain, Context};
use crate::evidence::*;
use crate::task::TaskFile;
use crate::{OnEvent, Request, Standalone};

#[derive(Clone, Copy, Debug, Default)]
pub struct Resumption {
    /// Read the unfinished hop's task file again. The worker may have edited it, so the frozen copy is the default.
    pub reload: bool,
    pub no_sandbox: bool,
}

/// The hop keeps its snapshots, so what its earlier attempts changed still counts against it.
pub fn resume(
    env: &Environment,
    run: &Run,
    how: Resumption,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<Summary> {
    let mut open = run.reopen()?;
    let (id, summary) = (run.id(), run.summary()?);
    let refuse = |problem: &str, hint: &str| {
        Error::new(Code::RunNotResumable, format!("{id} {problem}")).hint(hint)
    };
    if summary.is_complete() && summary.stop_reason.is_some() {
        return Err(refuse(
            "is complete: every hop is accepted",
            "reject it with `alp gate decide`, or start a new run",
        )
        .into());
    }
    if let Some(worktree) = open
        .record
        .worktree
        .as_ref()
        .filter(|worktree| worktree.removed || !worktree.path.exists())
    {
        return Err(refuse(
            &format!("no longer has its worktree, {}", worktree.path.display()),
            "start a new run",
        )
        .into());
    }
    let accepted = summary.accepted_hops();
    if open
        .record
        .worktree
        .as_ref()
        .is_some_and(|worktree| worktree.applied_hops > accepted)
    {
        return Err(refuse("was rejected after its work was applied", "start a new run").into());
    }
    let unfinished = summary.hops.get(accepted);
    if unfinished.is_some_and(|hop| {
        hop.attempts.iter().any(|attempt| attempt.worker.is_some())
            && !hop.dir.join(SNAPSHOTS).exists()
    }) {
        return Err(refuse("no longer has its snapshots", "start a new run").into());
    }

    let env = &Environment {
        cwd: open.record.cwd.clone(),
        ..env.clone()
    };
    let last = summary.hops.len().min(accepted + 1).saturating_sub(1);
    let path = open
        .record
        .tasks
        .get(last)
        .with_context(|| format!("{id} does not name its task files"))?;
    let on_disk = TaskFile::read(env, path);
    let frozen = summary
        .hops
        .get(last)
        .and_then(|hop| frozen(env, path, &hop.dir))
        .filter(|_| !how.reload);
    let differs = frozen
        .as_ref()
        .is_some_and(|frozen| frozen.content != on_disk.content);
    let file = frozen.unwrap_or(on_disk);
    let mut request = Request::starting_with(env, file.clone())?;
    (request.strict, request.no_sandbox) = (open.record.strict, how.no_sandbox);

    let launcher = Standalone::new(env);
    let follows_last = unfinished.is_none() && accepted > 0;
    let loaded = (!follows_last)
        .then(|| request.load(env, &launcher, file.clone()))
        .transpose()?;
    if let (Some(hop), Some(loaded)) = (unfinished, &loaded)
        && hop.task_id != loaded.task.id
    {
        return Err(refuse(
            &format!(
                "stopped at `{}`, but that file now has another id",
                hop.task_id
            ),
            "put the id back",
        )
        .into());
    }
    open.record.tasks.truncate(last + 1);
    open.record.sandbox &= !how.no_sandbox;
    open.record.process = Process::find(std::process::id());
    open.save()?;
    let passed = open
        .record
        .tasks
        .iter()
        .take(accepted)
        .map(|path| path.canonicalize().unwrap_or(path.clone()))
        .collect();
    let runs = Runs::open(env)?.directory;
    let context = Context {
        env,
        request: &request,
        launcher: &launcher,
        stop,
        on_event,
        runs,
        unannounced: Some(run.dir.clone()),
    };
    let mut chain = Chain {
        context,
        open,
        passed,
    };
    if differs {
        chain.context.warn(format!(
            "{} has changed; going on with the frozen copy (--reload uses the file)",
            file.path.display()
        ));
    }
    if summary.stop_reason.is_some() {
        fs::remove_file(run.dir.join(CHAIN))?;
    }
    if let Some(watched) = unfinished
        .map(|hop| hop.dir.join(WATCHED_TASKS))
        .filter(|path| how.reload && path.exists())
    {
        fs::remove_file(watched)?;
    }
    chain.context.announce();
    let ending = match loaded.map_or_else(|| chain.after(&file), Ok) {
        Ok(loaded) => {
            if summary.hops.is_empty() && chain.open.record.worktree.is_none() {
                chain.prepare(&loaded)?;
            }
            chain.follow(loaded)?
        }
        Err(ending) => *ending,
    };
    chain.end(ending)
}

fn frozen(env: &Environment, original: &Path, hop: &Path) -> Option<TaskFile> {
    Some(TaskFile::new(
        env,
        original.to_owned(),
        Ok(fs::read_to_string(hop.join(TASK)).ok()?),
    ))
}
