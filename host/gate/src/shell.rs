//! A person's shell in a run's workspace, as its worker sees it.

use std::ffi::OsString;
use std::path::Path;

use alp_engine::{Launcher, PLANTED, Stop};
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::{Context as _, Result};

use crate::context::Context;
use crate::event::OnEvent;
use crate::hop::WorkSite;
use crate::request::Request;
use crate::runs::Runs;
use crate::standalone::Standalone;
use crate::{isolation, upgrade};

/// Gives the command's exit code.
pub fn shell(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
    argv: Vec<OsString>,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<i32> {
    let mut open = runs.own(dir, stop)?;
    let launcher = Standalone::new(env, &runs.store);
    if open.run.kept_worktree().is_none() {
        let error = Error::new(
            Code::WorkspaceNotFound,
            format!("{} has no worktree", open.run.chain_id),
        );
        return Err(error
            .hint("it worked in the checkout itself, or was applied or discarded")
            .into());
    }
    let checkout = isolation::home_checkout(&mut open.run, &*launcher.engine(&env.cwd)?, &env.cwd)?;
    upgrade::upgrade(&mut open.run, &checkout)?;
    open.save()?;
    let request = Request {
        no_sandbox: !open.run.sandbox,
        ..Request::of_run(env, open.setup().clone())?
    };
    let context = Context::new(env, runs, request, &launcher, stop, on_event);
    let index = open.run.hops.len() - 1;
    let loaded = context.load(index)?;
    let on_step = |step: alp_judge::Step| context.on_step(step);
    let judge = context.judge(&loaded, &open.run.hops[index].dir.join(PLANTED), &on_step);
    let site = WorkSite::workspace(
        isolation::snapshots(&open.run, index, &checkout)?,
        &judge,
        open.run
            .worktree
            .as_ref()
            .context("the run has no worktree")?,
        isolation::base_of(&open.run, index)?,
    )?;
    let (ending, violations) =
        loaded
            .engine
            .shell(&site.confine(&judge.confinement), argv, stop)?;
    violations
        .iter()
        .for_each(|violation| context.warn(violation));
    Ok(ending.exit_code())
}
