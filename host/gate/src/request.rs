//! All that a run needs from its caller.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_engine::Engine;
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_workspace::Repository;
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::Launcher;
use crate::task::{Defaults, Task, TaskFile, expand_home};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The chain's task files as they were when it was asked for, first to last.
    pub(crate) files: Vec<TaskFile>,
    /// What `scope.cwd` is relative to.
    #[serde(with = "alp_model::text::path")]
    pub(crate) cwd: PathBuf,
    pub(crate) defaults: Defaults,
    /// An unknown key is a load error, and a chain that stops early is escalated.
    pub strict: bool,
    /// Refused inside a session.
    pub no_sandbox: bool,
}

/// A task that has passed every check that needs no launch.
pub(crate) struct Loaded {
    pub file: TaskFile,
    pub task: Task,
    /// `scope.cwd`, resolved.
    pub directory: PathBuf,
    pub repository: Repository,
    pub engine: Arc<Engine>,
}

impl Request {
    /// Reads `task` and the files that follow it. What is wrong with them is told by the run.
    pub fn new(env: &Environment, task: &Path) -> Result<Self> {
        Self::starting_with(env, TaskFile::read(env, task))
    }

    pub(crate) fn starting_with(env: &Environment, first: TaskFile) -> Result<Self> {
        let defaults = Defaults::from_variables(env)?;
        Ok(Self {
            files: TaskFile::chain(env, first, defaults.max_depth),
            cwd: env.cwd.clone(),
            defaults,
            strict: false,
            no_sandbox: false,
        })
    }

    pub(crate) fn first(&self) -> Result<&TaskFile, Error> {
        self.files
            .first()
            .ok_or_else(|| Error::new(Code::InvalidRequest, "the request holds no task"))
    }

    pub(crate) fn ensure_permitted(&self, launcher: &dyn Launcher) -> Result<(), Error> {
        if self.no_sandbox && launcher.in_session() {
            let error = Error::new(
                Code::GateNotInSession,
                "--no-sandbox is not available inside a session",
            );
            return Err(error.hint("drop it, or run the gate from a plain terminal"));
        }
        Ok(())
    }

    /// From a terminal a task is read when it is reached. A supervisor reads no file for an agent.
    pub(crate) fn file(&self, env: &Environment, launcher: &dyn Launcher, path: &Path) -> TaskFile {
        if !launcher.in_session() {
            return TaskFile::read(env, path);
        }
        let sent = self.files.iter().find(|file| file.path == path).cloned();
        sent.unwrap_or_else(|| TaskFile::missing(path))
    }

    pub(crate) fn load(
        &self,
        env: &Environment,
        launcher: &dyn Launcher,
        file: TaskFile,
    ) -> Result<Loaded> {
        let mut task = file.task(&self.defaults, self.strict)?;
        let named = self.cwd.join(expand_home(env, &task.cwd.value));
        let unusable = |problem: &str, hint: &str| {
            let named: PathBuf = named.components().collect();
            task.fault(
                task.cwd.line,
                "scope.cwd",
                format!("{} {problem}", named.display()),
            )
            .hint(hint)
        };
        let directory = named.canonicalize().ok().filter(|path| path.is_dir());
        let directory = directory.ok_or_else(|| {
            unusable(
                "is not a directory",
                "it is relative to where the gate is started",
            )
        })?;
        let engine = launcher.engine(&directory)?;
        let repository = Repository::discover(&directory)?.ok_or_else(|| {
            unusable(
                "is not in a git repository",
                "the evidence is a git diff: run `git init` there",
            )
        })?;
        if launcher.in_session() {
            fit_to_session(&mut task, &engine)?;
        }
        task.require_plugins(&engine.plugins)?;
        Ok(Loaded {
            file,
            task,
            directory,
            repository,
            engine,
        })
    }
}

/// Inside a session the gate has no more authority than its caller.
fn fit_to_session(task: &mut Task, engine: &Engine) -> Result<(), Error> {
    let runs_commands = |executor: &str| {
        engine
            .plugins
            .describe(executor)
            .is_ok_and(|found| found.runs_commands)
    };
    if let Some(agent) = task.agents().find(|agent| runs_commands(&agent.executor)) {
        let error = task.fault(
            agent.line,
            "executor",
            format!("`{}` is refused inside a session", agent.executor),
        );
        return Err(error.hint("remove `executor`: the router picks the runtime"));
    }
    if task.isolated.value {
        let error = task.fault(
            task.isolated.line,
            "scope.isolation",
            "a worktree would lie outside the session's workspace",
        );
        return Err(error.hint("remove it, or run the gate from a plain terminal"));
    }
    if task.names_agents {
        let ignored = "executor, model, ladder and reviewer are ignored inside a session, where the router chooses";
        task.warnings
            .push(format!("{}: {ignored}", task.file.display()));
    }
    task.forget_agents();
    Ok(())
}
