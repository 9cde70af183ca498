//! The part of a task that its checks run with. A promise stores it, so that they can run again with no task file.

use std::path::{Path, PathBuf};

use alp_model::action::{CheckEnvironment, SharedChecks};
use alp_settings::task::{Options, Task};
use alp_workspace::PathRules;
use anyhow::{Context as _, Result};
use serde_json::json;

use super::LoadedTask;
use super::refusals::take_defaults;
use crate::Request;
use crate::context::Context;

/// The keys of `task` that bear on its checks, before any default is added.
pub(super) fn environment_of(task: &Task, prefix: &Path) -> CheckEnvironment {
    let options = Options {
        on_tamper: None,
        probes: None,
        may_change_tests: None,
        retry: None,
        max_usd: None,
        require_proof: None,
        silence_timeout_sec: None,
        ..task.options.clone()
    };
    CheckEnvironment {
        directory: prefix.to_owned(),
        options: json!(options),
        install_timeout: task.check_timeout,
    }
}

impl Context<'_> {
    /// A placeholder task for running a list of checks with `environment`, in the checkout at `top`. It gets no more
    /// permissions than any other task of the caller's.
    pub fn load_environment(
        &self,
        top: &Path,
        environment: &CheckEnvironment,
    ) -> Result<LoadedTask> {
        let blank = json!({"id": "checks", "goal": "Check", "acceptance_criteria": [{"id": "none", "verify": {"cmd": "false"}}]});
        let mut task = self.parse(&Request::file_of_text("a landed task", blank.to_string()))?;
        task.options = serde_json::from_value(environment.options.clone())?;
        task.check_timeout = environment.install_timeout;
        task.is_queued = true;
        // The checkout may be on a branch that lacks the directory.
        let directory: PathBuf = top.join(&environment.directory).components().collect();
        let existing = directory
            .ancestors()
            .find(|path| path.is_dir())
            .unwrap_or(top);
        let engine = self.launcher.engine(existing)?;
        let sandboxed = !self.request.no_sandbox;
        let access = self.launcher.fit(&mut task, &engine, existing, sandboxed)?;
        take_defaults(&mut task, &engine, sandboxed)?;
        Ok(LoadedTask {
            checkout: engine
                .checkout(top, sandboxed)?
                .context("the checkout is gone")?,
            rules: PathRules::new(&environment.directory),
            environment: environment.clone(),
            shared: SharedChecks::default(),
            task,
            directory,
            engine,
            access,
        })
    }
}
