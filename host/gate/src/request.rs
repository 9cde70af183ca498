//! All that a run needs from its caller.

use std::path::{Path, PathBuf};

use alp_model::cost::Dollars;
use alp_model::proof::Grade;
use alp_model::run::{Queued, Rebase, Setup, TaskFile};
use alp_settings::Environment;
use alp_settings::task::{Defaults, file};
use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The chain's task files, first to last, as they were when the run was requested.
    pub(crate) chain: Vec<TaskFile>,
    /// What `scope.cwd` is relative to.
    #[serde(with = "alp_model::text::path")]
    pub(crate) cwd: PathBuf,
    pub(crate) defaults: Defaults,
    /// Any unknown key is a load error.
    pub strict: bool,
    pub no_sandbox: bool,
    /// If set, no worker runs: the working tree is judged against its merge base with this revision.
    pub against: Option<String>,
    pub(crate) rebase: Option<Rebase>,
    /// Added to the task's own `may_change_tests`.
    pub may_change_tests: Vec<String>,
    /// The spending limit for the whole run. It replaces the task's own.
    pub max_usd: Option<Dollars>,
    /// The least grade that is accepted. It takes the place of the task's own.
    pub require_proof: Option<Grade>,
    pub queued: Option<Queued>,
    /// Set by a queue: the most that the run may have cost in total when it next ends. It applies on top of other
    /// limits, and is not stored.
    pub share: Option<Dollars>,
    /// True for a run of `alp do`.
    pub is_goal: bool,
    /// Retries, in place of the task's own.
    pub(crate) budget: Option<u32>,
    /// True once the run has begun, when the project's files may have changed since its tasks were written.
    pub(crate) has_begun: bool,
}

impl Request {
    /// Reads `task` and the task files that follow it. Errors in them are reported later, by the run.
    pub fn new(env: &Environment, task: &Path) -> Result<Self> {
        Self::starting_with(env, file::read(env, task))
    }

    /// For a task that is in no file.
    pub fn of_text(env: &Environment, name: &str, task: String) -> Result<Self> {
        Self::starting_with(env, Self::file_of_text(name, task))
    }

    /// True for `alp do` and queue runs. They run unattended, so they get generous limits, and wait out weather.
    pub(crate) fn is_patient(&self) -> bool {
        self.is_goal || self.queued.is_some()
    }

    pub(crate) fn file_of_text(name: &str, task: String) -> TaskFile {
        let path = PathBuf::from(format!("<{name}>"));
        TaskFile {
            real_path: path.clone(),
            path,
            content: Ok(task),
            written_by: None,
        }
    }

    /// For a task of a queue.
    pub fn queued(env: &Environment, file: TaskFile, cwd: PathBuf, queued: Queued) -> Result<Self> {
        Self::of_run(
            env,
            Setup {
                cwd,
                chain: vec![file],
                queued: Some(queued),
                ..Setup::default()
            },
        )
    }

    fn starting_with(env: &Environment, first: TaskFile) -> Result<Self> {
        let mut request = Self::of_run(
            env,
            Setup {
                cwd: env.cwd.clone(),
                chain: vec![first],
                ..Setup::default()
            },
        )?;
        file::follow(
            env,
            &mut request.chain,
            request.defaults.max_depth,
            &|path| file::read(env, path),
        );
        Ok(Self {
            has_begun: false,
            ..request
        })
    }

    pub(crate) fn of_run(env: &Environment, setup: Setup) -> Result<Self> {
        Ok(Self {
            chain: setup.chain,
            cwd: setup.cwd,
            defaults: Defaults::from_variables(env)?,
            strict: setup.strict,
            no_sandbox: false,
            against: setup.judged_against,
            rebase: setup.rebase,
            may_change_tests: setup.may_change_tests,
            has_begun: true,
            max_usd: setup.max_usd,
            require_proof: setup.require_proof,
            queued: setup.queued,
            share: None,
            is_goal: setup.is_goal,
            budget: None,
        })
    }
}
