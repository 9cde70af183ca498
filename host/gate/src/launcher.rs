//! How the gate starts an agent: by itself from a terminal, or as a delegation inside a session.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use alp_engine::{AgentRun, AgentSpec, Confinement, Engine, Progress, Stop};
use alp_model::ids::ExecutionId;
use alp_settings::Environment;
use alp_store::{RootExecution, RootSpec, Store};
use alp_workspace::Recorder;
use anyhow::Result;

use crate::scratch::Scratch;
use crate::task::Agent;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Worker,
    /// Needs no tool and no workspace: all that it may know is in its prompt.
    Reviewer,
}

pub struct Assignment<'a> {
    pub role: Role,
    /// The task's choice. A session ignores it.
    pub agent: &'a Agent,
    pub prompt: &'a str,
    /// The workspace, the write scope and what must be out of sight.
    pub confinement: &'a Confinement,
    pub timeout: Option<Duration>,
    /// Where stdout and stderr go.
    pub log: PathBuf,
    /// The execution that [`Launcher::reserve`] made, if any.
    pub execution: Option<&'a ExecutionId>,
}

/// Who did run, and how it went.
pub struct Launched {
    pub executor: String,
    pub model: Option<String>,
    pub execution: Option<ExecutionId>,
    pub run: AgentRun,
}

pub trait Launcher {
    fn in_session(&self) -> bool;

    /// The settings and plugins for `workspace`. An error if the caller may not work there.
    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>>;

    /// Holds a worker's scope against other writers until its criteria have run too. A launcher
    /// that admits each agent as it starts needs none.
    fn reserve(
        &self,
        _engine: &Engine,
        _assignment: &Assignment,
        _stop: &Stop,
    ) -> Result<Option<RootExecution>> {
        Ok(None)
    }

    /// Blocks until the agent's processes are dead. An error, such as a refused admission, ends the chain.
    fn run_agent(
        &self,
        engine: &Engine,
        assignment: &Assignment,
        recorder: Option<&mut Recorder>,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Launched>;
}

/// The gate outside any session.
pub struct Standalone {
    env: Environment,
    engines: Mutex<HashMap<PathBuf, Arc<Engine>>>,
    /// None inside if it could not be opened.
    store: Arc<OnceLock<Option<Store>>>,
}

impl Standalone {
    pub fn new(env: &Environment) -> Self {
        Self {
            env: env.clone(),
            engines: Mutex::default(),
            store: Arc::default(),
        }
    }
}

impl Launcher for Standalone {
    fn in_session(&self) -> bool {
        false
    }

    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>> {
        let mut engines = self.engines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(engine) = engines.get(workspace) {
            return Ok(engine.clone());
        }
        let engine = Arc::new(Engine::open(&self.env, workspace)?);
        engines.insert(workspace.to_owned(), engine.clone());
        Ok(engine)
    }

    fn reserve(
        &self,
        engine: &Engine,
        assignment: &Assignment,
        stop: &Stop,
    ) -> Result<Option<RootExecution>> {
        let spec = RootSpec {
            workspace: assignment.confinement.workspace.clone(),
            scope: assignment.confinement.scope.clone(),
            runtime: assignment.agent.executor.clone(),
            model: assignment.agent.model.clone(),
            task: assignment.prompt.to_owned(),
        };
        let stop = stop.clone();
        let open = || Store::open(&engine.home);
        let store = self.store.get_or_init(|| open().ok()).clone();
        store
            .map_or_else(open, Ok)?
            .admit_root(spec, move || stop.trigger())
            .map(Some)
    }

    fn run_agent(
        &self,
        engine: &Engine,
        assignment: &Assignment,
        recorder: Option<&mut Recorder>,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Launched> {
        let Assignment {
            agent, execution, ..
        } = *assignment;
        let scratch;
        let directory = match execution {
            Some(id) => engine.home.execution(id),
            None => {
                scratch = Scratch::create(&engine.home)?;
                scratch.path().to_owned()
            }
        };
        let runtime = engine.runtime(&agent.executor)?;
        let mut spec = AgentSpec::new(
            runtime,
            assignment.confinement.clone(),
            directory,
            assignment.prompt.to_owned(),
        );
        spec.log = assignment.log.clone();
        spec.model = agent.model.clone();
        spec.command = agent
            .command
            .clone()
            .filter(|_| spec.runtime.description.runs_commands);
        spec.timeout = assignment.timeout;
        if assignment.role == Role::Reviewer {
            spec.tools.clear();
        }
        Ok(Launched {
            executor: agent.executor.clone(),
            model: agent.model.clone(),
            execution: execution.cloned(),
            run: engine.run_agent(spec, recorder, stop, on_progress)?,
        })
    }
}
