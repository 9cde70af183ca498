//! How a caller gets an agent started: by itself from a terminal, or as a delegation inside a session.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alp_model::Error;
use alp_model::ids::ExecutionId;
use alp_model::scope::WriteScope;
use alp_sandbox::Stop;
use alp_settings::task::{Agent, Task};
use alp_workspace::Repository;
use anyhow::Result;

use crate::{AgentRun, AgentSpec, Confinement, Engine, Progress, Toolchain};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Worker,
    /// Works on a throwaway view, and holds no write scope.
    Reviewer,
}

pub struct Assignment<'a> {
    pub role: Role,
    /// The task's choice, which a launcher need not follow.
    pub agent: &'a Agent,
    pub prompt: &'a str,
    pub confinement: Confinement,
    /// For an agent whose work on a copy is later applied to the checkout: the directory and write scope to reserve there.
    pub holds: Option<(PathBuf, WriteScope)>,
    pub timeout: Option<Duration>,
    /// Where stdout and stderr go.
    pub log: PathBuf,
    /// An earlier execution. The agent continues that conversation if it can.
    pub continues: Option<ExecutionId>,
    pub max_usd: Option<alp_model::cost::Dollars>,
    pub variables: Vec<(String, String)>,
    /// A person typed the agent's command, so its sandbox may show the script that it names.
    pub shows_command: bool,
    /// Takes the place of [`Engine::run_agent`], for an engine that has a pool.
    pub remote_runner: Option<RemoteRunner<'a>>,
}

pub type RemoteRunner<'a> =
    Box<dyn FnOnce(AgentSpec, &mut dyn FnMut(Progress)) -> Result<AgentRun> + 'a>;

/// An agent that has been allowed to start. Its write scope is reserved against other writers.
pub struct Admitted<'a> {
    pub executor: String,
    pub model: Option<String>,
    pub execution: Option<ExecutionId>,
    /// Blocks until the agent's processes are dead.
    pub run: RunAgent<'a>,
}

pub type RunAgent<'a> = Box<dyn FnOnce(&mut dyn FnMut(Progress)) -> Result<AgentRun> + 'a>;

/// What a caller's checks may do. The caller chose those commands, so they get no more access than the caller has.
#[derive(Clone, Default)]
pub struct CheckAccess {
    /// None gives the checks the worker's scope.
    pub scope: Option<WriteScope>,
    /// The checks get all the user's variables, and not only `PATH`, `HOME` and the presets'.
    pub inherits_variables: bool,
    pub toolchain: Toolchain,
}

pub trait Launcher {
    /// The settings and plugins for `workspace`. An error if the caller may not work there.
    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>>;

    /// Fails unless the caller could read `path` itself. `path` must have its links resolved.
    fn may_read(&self, path: &Path) -> Result<()>;

    /// Fails unless git may run as the user in this repository, which also runs the programs that its settings name.
    fn may_commit_in(&self, _repository: &Repository) -> Result<()> {
        Ok(())
    }

    /// Cuts a task down to what the caller may ask for, or refuses it.
    fn fit(
        &self,
        task: &mut Task,
        engine: &Engine,
        workspace: &Path,
        sandboxed: bool,
    ) -> Result<CheckAccess>;

    /// Whether the agents are a session's writers, which work in the checkout itself, each in its own write scope.
    fn delegates(&self) -> bool {
        false
    }

    /// Whether the agents share a cost limit, and have reached it.
    fn is_out_of_money(&self) -> bool {
        false
    }

    /// An error unless the caller could start so many agents, one after another.
    fn has_room_for(&self, _agents: usize) -> Result<()> {
        Ok(())
    }

    /// Admits an agent for as long as `work` lasts, and triggers `stop` if someone cancels it. The
    /// inner error is a refusal that the caller should record as its outcome.
    fn admit(
        &self,
        engine: &Engine,
        assignment: Assignment,
        stop: &Stop,
        work: &mut dyn FnMut(Admitted) -> Result<()>,
    ) -> Result<Result<(), Error>>;
}
