//! The gate outside any session: it starts each agent itself.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use alp_engine::{
    Admitted, AgentSpec, Assignment, CheckAccess, Engine, Launcher, Role, Scratch, Stop,
};
use alp_model::session::Ending;
use alp_model::{Code, Error};
use alp_pool::Pool;
use alp_settings::Environment;
use alp_settings::task::Task;
use alp_store::{RootSpec, Store};
use anyhow::Result;

pub struct Standalone {
    env: Environment,
    store: Store,
    engines: Mutex<HashMap<PathBuf, Arc<Engine>>>,
    pool: Option<Arc<Pool>>,
}

impl Standalone {
    pub fn new(env: &Environment, store: &Store) -> Self {
        Self {
            env: env.clone(),
            store: store.clone(),
            engines: Mutex::default(),
            pool: None,
        }
    }

    /// Makes agents and checks run on the named pool from the machine's settings.
    pub fn on(self, pool: Option<&str>) -> Result<Self> {
        let Some(pool) = pool else {
            return Ok(self);
        };
        let Engine { settings, home, .. } = &Engine::open(&self.env, &self.env.cwd)?;
        if pool == "local" && !settings.pools.contains_key(pool) {
            return Ok(self);
        }
        Ok(Self {
            pool: Some(Pool::named(pool, settings, home, &self.env)?.into()),
            engines: Mutex::default(),
            ..self
        })
    }
}

impl Launcher for Standalone {
    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>> {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(engine) = engines.get(workspace) {
            return Ok(engine.clone());
        }
        let mut engine = Engine::open(&self.env, workspace)?;
        engine.pool = self.pool.clone();
        let engine = Arc::new(engine);
        engines.insert(workspace.to_owned(), engine.clone());
        Ok(engine)
    }

    fn may_read(&self, _: &Path) -> Result<()> {
        Ok(())
    }

    fn fit(
        &self,
        task: &mut Task,
        engine: &Engine,
        workspace: &Path,
        _: bool,
    ) -> Result<CheckAccess> {
        task.warnings
            .extend(engine.settings.warnings.iter().cloned());
        Ok(CheckAccess {
            scope: None,
            inherits_variables: true,
            toolchain: engine.toolchain(workspace)?,
        })
    }

    fn admit(
        &self,
        engine: &Engine,
        assignment: Assignment,
        stop: &Stop,
        work: &mut dyn FnMut(Admitted) -> Result<()>,
    ) -> Result<Result<(), Error>> {
        let Assignment {
            role,
            agent,
            prompt,
            confinement,
            holds,
            timeout,
            log,
            continues,
            max_usd,
            variables,
            shows_command,
            remote_runner,
        } = assignment;
        let (workspace, scope) =
            holds.unwrap_or_else(|| (confinement.workspace.clone(), confinement.scope.clone()));
        let root = RootSpec {
            workspace,
            scope,
            runtime: agent.executor.clone(),
            model: agent.model.clone(),
            task: prompt.to_owned(),
        };
        let on_cancel = stop.clone();
        let runtime = engine.runtime(&agent.executor)?;
        let held = (role == Role::Worker)
            .then(|| self.store.admit_root(root, move || on_cancel.trigger()))
            .transpose()?;
        let scratch = held
            .is_none()
            .then(|| Scratch::create(&engine.home))
            .transpose()?;
        let execution = held.as_ref().map(|held| held.id().clone());
        let directory = execution
            .as_ref()
            .map(|id| engine.home.execution(id))
            .or(scratch.as_ref().map(|scratch| scratch.path().to_owned()));
        let spec = AgentSpec {
            variables,
            shows_command,
            log,
            timeout,
            max_usd,
            continues: continues.map(|id| engine.home.execution(&id)),
            model: agent.model.clone(),
            command: agent
                .command
                .clone()
                .filter(|_| runtime.description.runs_commands),
            ..AgentSpec::new(
                runtime,
                confinement,
                directory.unwrap_or_default(),
                prompt.to_owned(),
            )
        };
        let mut ending = Ending::default();
        let worked = work(Admitted {
            executor: agent.executor.clone(),
            model: agent.model.clone(),
            execution,
            run: Box::new(|on_progress| {
                let run = match remote_runner {
                    Some(run) => run(spec, on_progress)?,
                    None => engine.run_agent(spec, stop, on_progress)?,
                };
                ending.exit_code = Some(run.ending.exit_code());
                ending.usage = Some(run.usage);
                ending.agent_details = Some(run.agent_details.clone());
                ending.error = run.error.as_ref().map(|error| {
                    Error::new(
                        Code::ExecutionFailed,
                        format!("{}: {}", error.code, error.message),
                    )
                });
                Ok(run)
            }),
        });
        if let Some(held) = held {
            if stop.is_triggered() {
                held.mark_cancelled()?;
            }
            ending.error = ending
                .error
                .or(worked.as_ref().err().map(|error| Error::of(error.as_ref())));
            held.finish(ending)?;
        }
        worked.map(Ok)
    }
}
