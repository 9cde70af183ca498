//! Refusing a task that asks for something forbidden, unenforceable or missing.

use alp_engine::Engine;
use alp_model::criterion::Test;
use alp_model::network::Network;
use alp_model::{Code, Error};
use alp_plugins::Plugins;
use alp_settings::nearest;
use alp_settings::task::Task;

/// Adds the defaults from the settings, and refuses options that are not permitted or cannot be enforced.
pub(super) fn take_defaults(
    task: &mut Task,
    engine: &Engine,
    sandboxed: bool,
) -> Result<(), Error> {
    if !sandboxed {
        refuse_unenforceable(task)?;
        if engine.pool.is_some() {
            let error = Error::new(Code::PoolUnfit, "a job on a pool always has a sandbox");
            return Err(error.hint("drop --no-sandbox, or use `--on local`"));
        }
    }
    task.options = task.options.clone().or(&engine.choices().0.task_defaults);
    engine
        .permit(&task.options, sandboxed)
        .map_err(|error| Error {
            message: task.source.fault("scope", &error.message).message,
            ..error
        })
}

/// Without a sandbox the default restrictions are dropped, but a task that explicitly asks for one is refused.
fn refuse_unenforceable(task: &Task) -> Result<(), Error> {
    let options = &task.options;
    let asked = [
        (
            "scope.network",
            options
                .network
                .as_ref()
                .is_some_and(|mode| mode.0 == Network::Closed),
        ),
        ("execution_policy.limits", options.limits.is_some()),
    ];
    if let Some((key, _)) = asked.iter().find(|(_, is_asked)| *is_asked) {
        let message = task
            .source
            .fault(key, "needs the sandbox, so nothing was launched")
            .message;
        return Err(
            Error::new(Code::SandboxUnavailable, message).hint("drop --no-sandbox, or that key")
        );
    }
    Ok(())
}

pub fn missing_goal(task: &Task) -> Error {
    task.source
        .fault("goal", "this key is required")
        .hint("say what the worker is to do; only `alp gate judge` needs no goal")
}

/// Checks that every executor and evaluator that the task names exists.
pub fn require_plugins(task: &Task, plugins: &Plugins) -> Result<(), Error> {
    let names = plugins.adapter_names();
    if let Some(agent) = task.agents().find(|agent| !names.contains(&agent.executor)) {
        let error = task.source.fault(
            &agent.key,
            format!("there is no executor `{}`", agent.executor),
        );
        return Err(error.hint(match nearest(&agent.executor, &names) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use one of: {}", names.join(", ")),
        }));
    }
    let commands = task.criteria.iter().filter(|it| it.command().is_some());
    let checks = Vec::from_iter(commands.map(|it| it.id.clone()));
    for (index, criterion) in task.criteria.iter().enumerate() {
        if let Test::Evaluator { name, config } = &criterion.test {
            plugins
                .check_evaluator(name, config, &checks)
                .map_err(|error| {
                    let error = Error::of(error.as_ref());
                    Error {
                        hint: error.hint.clone(),
                        ..task.source.fault(
                            &format!("acceptance_criteria[{index}].verify.plugin"),
                            error,
                        )
                    }
                })?;
        }
    }
    Ok(())
}
