//! Work with no criteria: a confined agent, and no verdict.

use std::path::Path;
use std::time::Duration;

use alp_engine::{AgentRun, Assignment, Confinement, Launcher, PLANTED, Progress, Role, Stop};
use alp_model::ids::ExecutionId;
use alp_model::scope::WriteScope;
use alp_settings::Environment;
use alp_settings::task::Agent;
use anyhow::{Context, Result};

use crate::{Runs, Standalone};

pub struct DispatchRequest<'a> {
    pub task: &'a str,
    pub agent: Agent,
    pub directory: &'a Path,
    pub timeout: Option<Duration>,
}

pub fn dispatch(
    env: &Environment,
    runs: &Runs,
    request: DispatchRequest,
    stop: &Stop,
    on_progress: &mut dyn FnMut(Progress),
) -> Result<(Option<ExecutionId>, AgentRun)> {
    let launcher = Standalone::new(env, &runs.store);
    let directory = request
        .directory
        .canonicalize()
        .with_context(|| format!("cannot use {}", request.directory.display()))?;
    let engine = launcher.engine(&directory)?;
    let options = engine.choices().0.task_defaults;
    let own = alp_engine::Scratch::create(&engine.home)?;
    let assignment = Assignment {
        role: Role::Worker,
        agent: &request.agent,
        prompt: request.task,
        timeout: request.timeout,
        log: own.path().join("output.log"),
        continues: None,
        holds: None,
        variables: Vec::new(),
        shows_command: false,
        remote_runner: None,
        max_usd: options.max_usd.as_ref().map(|limit| limit.0),
        confinement: Confinement {
            hidden: vec![runs.directory.clone(), runs.workspaces()],
            quarantine: engine
                .home
                .root()
                .join(PLANTED)
                .join(own.path().file_name().unwrap_or_default()),
            options,
            ..Confinement::new(
                &directory,
                WriteScope::whole(&directory),
                engine.toolchain(&directory)?,
            )
        },
    };
    let mut done = None;
    launcher.admit(&engine, assignment, stop, &mut |admitted| {
        done = Some((admitted.execution, (admitted.run)(on_progress)?));
        Ok(())
    })??;
    done.context("the worker never ran")
}
