//! A task file, and what it says.

mod defaults;
pub mod file;
mod format;
mod meaning;
mod options;
mod read;
mod reviewer;
#[cfg(test)]
mod tests;
mod unheeded;
mod values;

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use alp_model::criterion::Criterion;
use alp_model::run::agent_name;
use alp_model::{Code, Error};

pub use defaults::{Defaults, ProjectDefaults};
pub use format::{chain_schema, task_schema};
pub use options::Options;
pub use read::{is_plain_id, read, read_with};
pub use reviewer::FROM_GOAL;
pub use values::{Host, Limits, Money, NetworkMode, Retry, Seconds, Service};

use crate::yaml::{self, Node};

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
    pub source: TaskSource,
    pub id: String,
    /// Empty if the file has none.
    pub goal: String,
    pub cwd: String,
    pub allowed_paths: Vec<String>,
    pub forbidden_paths: Vec<String>,
    pub isolated: bool,
    /// A queue runs it, and lands its work on a branch.
    pub is_queued: bool,
    pub worker: Agent,
    pub ladder: Vec<Agent>,
    /// Under `best_of`, the agents that work on the task side by side.
    pub rivals: Vec<Agent>,
    pub needs: Vec<String>,
    /// Set under `stage2: auto`, and by default for a goal.
    pub reviewer: Option<Agent>,
    pub loop_budget: u32,
    /// `loop_budget` was set by the task, a variable or the settings, and is not the built-in default.
    pub has_own_budget: bool,
    pub worker_timeout: Option<Duration>,
    /// Whether a worker's failure or time-out fails its attempt.
    /// If None, it does unless a criterion went from failing to passing.
    pub needs_clean_exit: Option<bool>,
    pub check_timeout: Option<Duration>,
    pub options: Options,
    pub criteria: Vec<Criterion>,
    /// The path of the next task, as it was typed.
    pub next: Option<String>,
    pub warnings: Vec<String>,
}

/// Where a task came from, so that a fault which shows only later can still name its line.
#[derive(Clone, Debug, PartialEq)]
pub struct TaskSource {
    pub file: PathBuf,
    pub root: Node,
}

impl TaskSource {
    /// `key` is a path such as `acceptance_criteria[0].id`.
    pub fn fault(&self, key: &str, message: impl fmt::Display) -> Error {
        let file = self.file.display();
        let line = self.root.line_of(key);
        Error::new(
            Code::TaskInvalid,
            format!("{file}:{line}: {key}: {message}"),
        )
    }

    pub fn has(&self, key: &str) -> bool {
        key.split('.').try_fold(&self.root, Node::get).is_some()
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub executor: String,
    pub model: Option<String>,
    pub command: Option<String>,
    /// The key that names the executor in the task file, for error messages.
    pub key: String,
    /// A router chooses the agent, so the other fields are ignored.
    pub is_routed: bool,
}

impl Default for Agent {
    fn default() -> Self {
        Self {
            executor: "claude".to_owned(),
            model: None,
            command: None,
            key: "executor".to_owned(),
            is_routed: false,
        }
    }
}

impl fmt::Display for Agent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&agent_name(&self.executor, self.model.as_deref()))
    }
}

impl Task {
    /// The agent that works after `retries` failed attempts. The ladder's last step is used for all further retries.
    pub fn worker_after(&self, retries: u32) -> &Agent {
        self.ladder
            .iter()
            .take(retries as usize)
            .next_back()
            .unwrap_or(&self.worker)
    }

    pub fn names_agents(&self) -> bool {
        self.agents()
            .any(|agent| agent.model.is_some() || self.source.has(&agent.key))
            || !self.ladder.is_empty()
            || self.worker != Agent::default()
    }

    pub fn leave_agents_to_router(&mut self) {
        let routed = Agent {
            is_routed: true,
            ..Agent::default()
        };
        self.ladder.clear();
        self.reviewer = self.reviewer.take().map(|_| routed.clone());
        self.worker = routed;
    }

    pub fn agents(&self) -> impl Iterator<Item = &Agent> {
        [&self.worker]
            .into_iter()
            .chain(&self.ladder)
            .chain(&self.rivals)
            .chain(&self.reviewer)
    }
}
