//! A task file, and what it says.

mod file;
pub(crate) mod keys;
mod read;
mod schema;
pub(crate) mod shapes;
#[cfg(test)]
mod tests;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use alp_model::gate::OnTamper;
use alp_model::{Code, Error};
use alp_plugins::Plugins;
use alp_settings::yaml::{self, Node};
use alp_settings::{Environment, nearest};
use anyhow::Result;
use serde::{Deserialize, Serialize};

pub(crate) use file::expand_home;
pub use file::{TaskFile, load_failure};
pub(crate) use read::{is_plain_id, read};
pub use schema::{chain_schema, task_schema};

const DEFAULT_EXECUTOR: &str = "claude";

/// A commented task to start from.
pub fn starter(id: &str, test_command: Option<&str>) -> String {
    let quoted = |text: &str| yaml::to_text(&Node::text(text)).trim_end().to_owned();
    let tests = test_command.map_or_else(|| "make test".to_owned(), quoted);
    include_str!("starter.yaml")
        .replace("@TEST@", &tests)
        .replace("@ID@", &quoted(id))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Task {
    pub file: PathBuf,
    pub id: String,
    pub goal: String,
    pub cwd: Located<String>,
    pub allowed_paths: Vec<String>,
    pub forbidden_paths: Vec<String>,
    pub isolated: Located<bool>,
    pub worker: Agent,
    pub ladder: Vec<Agent>,
    /// Set under `stage2: auto`.
    pub reviewer: Option<Agent>,
    /// Whether the file chooses any executor or model itself.
    pub names_agents: bool,
    pub loop_budget: u32,
    pub worker_timeout: Option<Duration>,
    pub criterion_timeout: Option<Duration>,
    pub on_tamper: OnTamper,
    pub criteria: Vec<Criterion>,
    pub warnings: Vec<String>,
}

/// A value that can only be checked later, when the fault must still name its line.
#[derive(Clone, Debug, PartialEq)]
pub struct Located<T> {
    pub value: T,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub executor: String,
    pub model: Option<String>,
    pub command: Option<String>,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    pub verify: Verify,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verify {
    Command {
        command: String,
        fails_before: bool,
        network: bool,
    },
    Plugin {
        name: String,
        config: serde_json::Value,
    },
    Guidance(String),
}

impl Criterion {
    pub fn command(&self) -> Option<&str> {
        match &self.verify {
            Verify::Command { command, .. } => Some(command),
            _ => None,
        }
    }

    pub fn fails_before(&self) -> bool {
        matches!(
            self.verify,
            Verify::Command {
                fails_before: true,
                ..
            }
        )
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&agent_name(&self.executor, self.model.as_deref()))
    }
}

pub fn agent_name(executor: &str, model: Option<&str>) -> String {
    match model {
        None | Some("") => executor.to_owned(),
        Some(model) => format!("{executor}/{model}"),
    }
}

impl Task {
    /// Who works after `retries` failed attempts. The ladder's last step takes all that remain.
    pub fn worker_after(&self, retries: u32) -> &Agent {
        self.ladder
            .iter()
            .take(retries as usize)
            .next_back()
            .unwrap_or(&self.worker)
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        [&self.worker]
            .into_iter()
            .chain(&self.ladder)
            .chain(&self.reviewer)
    }

    pub(crate) fn forget_agents(&mut self) {
        self.worker = Agent {
            executor: DEFAULT_EXECUTOR.to_owned(),
            model: None,
            command: None,
            line: 1,
        };
        self.reviewer = self.reviewer.take().map(|_| self.worker.clone());
        self.ladder.clear();
    }

    pub(crate) fn fault(&self, line: usize, key: &str, message: impl fmt::Display) -> Error {
        shapes::fault(&self.file, line, key, message)
    }

    /// Checks that every executor and evaluator that the task names exists.
    pub(crate) fn require_plugins(&self, plugins: &Plugins) -> Result<(), Error> {
        let names = plugins.adapter_names();
        if let Some(agent) = self.agents().find(|agent| !names.contains(&agent.executor)) {
            let error = self.fault(
                agent.line,
                "executor",
                format!("there is no executor `{}`", agent.executor),
            );
            return Err(error.hint(match nearest(&agent.executor, &names) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("use one of: {}", names.join(", ")),
            }));
        }
        for criterion in &self.criteria {
            if let Verify::Plugin { name, .. } = &criterion.verify {
                plugins.has_evaluator(name).map_err(|error| {
                    let error = Error::of(error.as_ref());
                    let hint = error.hint.clone();
                    Error {
                        hint,
                        ..self.fault(criterion.line, "verify.plugin", error)
                    }
                })?;
            }
        }
        Ok(())
    }
}

/// What the caller's variables set.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defaults {
    pub timeout_sec: f64,
    pub loop_budget: u32,
    pub max_depth: u32,
    pub tail_bytes: u32,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            timeout_sec: 600.0,
            loop_budget: 1,
            max_depth: 5,
            tail_bytes: 2000,
        }
    }
}

impl Defaults {
    pub fn from_variables(env: &Environment) -> Result<Self> {
        fn variable<T>(
            env: &Environment,
            name: &str,
            parse: fn(&str) -> Option<T>,
            default: T,
        ) -> Result<T> {
            let Some(text) = env.get_os(name) else {
                return Ok(default);
            };
            let message = || {
                format!(
                    "{name} must be a whole number from 0, not `{}`",
                    text.display()
                )
            };
            let invalid =
                || Error::new(Code::VariableInvalid, message()).hint("correct it, or unset it");
            Ok(text.to_str().and_then(parse).ok_or_else(invalid)?)
        }
        let usual = Self::default();
        Ok(Self {
            timeout_sec: variable(
                env,
                "CCS_DISPATCH_TIMEOUT",
                shapes::seconds,
                usual.timeout_sec,
            )?,
            loop_budget: variable(
                env,
                "CCS_DISPATCH_GATE_LOOP_BUDGET",
                shapes::count,
                usual.loop_budget,
            )?,
            max_depth: variable(
                env,
                "CCS_DISPATCH_CHAIN_MAX_DEPTH",
                shapes::count,
                usual.max_depth,
            )?,
            tail_bytes: variable(
                env,
                "CCS_DISPATCH_GATE_CMD_TAIL_CHARS",
                shapes::count,
                usual.tail_bytes,
            )?,
        })
    }
}
