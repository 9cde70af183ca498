//! Filling in a task's defaults from the settings and the machine.

use alp_engine::Engine;
use alp_settings::task::{self, Agent, Options, ProjectDefaults, Task};
use anyhow::Result;

use crate::context::Context;

impl Context<'_> {
    /// Reads `task` again, now that its project is known.
    pub(crate) fn with_usual(&self, task: Task, engine: &Engine) -> Result<Task> {
        let mut options = engine.choices().0.task_defaults;
        if self.launcher.delegates() {
            // A session's router chooses every agent.
            options.executor = None;
            options.model = None;
        } else if !names_executor(&task) && self.request.against.is_none() {
            options = options.or_executor(installed_instead(engine)?);
        }
        let is_long = self.request.is_patient();
        if options == Options::default() && !is_long {
            return Ok(task);
        }
        let source = task.source;
        let request = &self.request;
        Ok(task::read_with(
            &source.file,
            &source.root,
            &request.defaults,
            &ProjectDefaults { options, is_long },
            request.strict,
        )?)
    }
}

fn names_executor(task: &Task) -> bool {
    let named = task.source.root.get("executor");
    named.is_some_and(|name| name.as_text().is_some())
}

/// Another installed agent CLI, if the default one is not installed and the user has no router.
fn installed_instead(engine: &Engine) -> Result<Option<String>> {
    let usual = engine.runtime(&Agent::default().executor);
    if usual.is_ok_and(|usual| usual.executable.is_some())
        || !engine.plugins.own_routers()?.0.is_empty()
    {
        return Ok(None);
    }
    Ok(engine.usable_runtimes().into_iter().next())
}
