//! Who reviews a task, where the task itself does not say.

use alp_model::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::format::AgentFormat;
use super::{Agent, Task};

/// The key that marks a task which alp has made from a goal in words.
pub const FROM_GOAL: &str = "x-from-goal";
/// The default number of retries for a reviewed goal. Each fault that the reviewer shows uses up one.
const RETRIES_WITH_REVIEWER: u32 = 3;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "must be true, false, or an object with `executor`, `model` or `command`"
)]
pub enum DefaultReviewer {
    Wanted(bool),
    Named(#[serde(deserialize_with = "only_known_keys")] AgentFormat),
}

/// Refuses unknown keys, since a misspelt one would silently leave the worker's own agent as the reviewer.
fn only_known_keys<'de, D: serde::Deserializer<'de>>(input: D) -> Result<AgentFormat, D::Error> {
    use serde::de::Error;
    let keys = serde_json::Map::deserialize(input)?;
    let is_known = |key: &String| ["executor", "model", "command"].contains(&&**key);
    match keys.keys().all(is_known) {
        true => serde_json::from_value(keys.into()).map_err(D::Error::custom),
        false => Err(D::Error::custom("unknown key")),
    }
}

impl Task {
    /// `alp do` or a backlog made it, so no person has written criteria for it.
    pub fn is_from_goal(&self) -> bool {
        self.source.has(FROM_GOAL)
    }

    /// Decides who reviews the task, if anyone. Call once the task has its defaults and its worker.
    pub fn settle_reviewer(&mut self) -> Result<(), Error> {
        let is_implied = self.is_from_goal() && !self.source.has("stage2");
        let default = self.options.reviewer.clone();
        self.reviewer = match (self.reviewer.take(), default) {
            (None, _) if !is_implied => None,
            (None, Some(DefaultReviewer::Wanted(false))) => None,
            _ if self.worker.is_routed => Some(self.worker.clone()),
            (Some(named), _) if self.source.has(&named.key) && self.source.has("reviewer") => {
                Some(named)
            }
            (Some(named), _) if self.source.has("reviewer") => {
                let model = named.model.filter(|_| self.source.has("reviewer.model"));
                Some(Agent {
                    executor: self.worker.executor.clone(),
                    model: model.or(self.worker.model.clone()),
                    ..named
                })
            }
            (_, Some(DefaultReviewer::Named(format))) => Some(self.default_reviewer(format)?),
            (None, _) if self.worker.executor == "command" => None,
            _ => Some(self.worker.clone()),
        };
        if self.is_from_goal() && self.reviewer.is_some() && !self.has_own_budget {
            self.loop_budget = self.loop_budget.max(RETRIES_WITH_REVIEWER);
        }
        Ok(())
    }

    fn default_reviewer(&self, format: AgentFormat) -> Result<Agent, Error> {
        let command = format.command.map(|text| text.0);
        let by_command = command.as_ref().map(|_| "command".to_owned());
        let executor = format.executor.map(|text| text.0).or(by_command);
        let executor = executor.unwrap_or(self.worker.executor.clone());
        if executor == "command" && command.is_none() {
            let message = "taskDefaults.reviewer names no agent, and the worker is a script";
            return Err(self
                .source
                .fault("reviewer", message)
                .hint("give it an `executor` or a `command`"));
        }
        let own_model = self
            .worker
            .model
            .clone()
            .filter(|_| executor == self.worker.executor);
        Ok(Agent {
            model: format.model.map(|text| text.0).or(own_model),
            key: "reviewer.executor".to_owned(),
            is_routed: false,
            executor,
            command,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::task::{Defaults, read};
    use crate::yaml;

    /// The reviewer, and the retries.
    fn settled(more: Value, default: Value) -> (Option<String>, u32) {
        let mut written = json!({"id": "t", "goal": "g", "acceptance_criteria": [{"id": "a", "verify": {"cmd": "x"}}]});
        written
            .as_object_mut()
            .unwrap()
            .extend(more.as_object().unwrap().clone());
        let root = yaml::parse("t".as_ref(), written.to_string().as_bytes()).unwrap();
        let mut task = read("t".as_ref(), &root, &Defaults::default(), true).unwrap();
        task.options.reviewer = serde_json::from_value(default).unwrap();
        task.settle_reviewer().unwrap();
        (
            task.reviewer.map(|agent| agent.to_string()),
            task.loop_budget,
        )
    }

    #[test]
    fn a_goal_is_reviewed_unless_someone_says_no_and_a_task_file_only_if_it_asks() {
        let codex = || json!({"executor": "codex"});
        let script = || json!({"x-from-goal": true, "executor": "command", "command": "work"});
        for (task, default, reviewer, retries) in [
            (json!({}), codex(), None, 1),
            (
                json!({"stage2": "auto", "model": "m"}),
                json!(false),
                Some("claude/m"),
                1,
            ),
            (json!({"stage2": "auto"}), codex(), Some("codex"), 1),
            (
                json!({"x-from-goal": true, "model": "m"}),
                Value::Null,
                Some("claude/m"),
                3,
            ),
            (json!({"x-from-goal": true}), codex(), Some("codex"), 3),
            (json!({"x-from-goal": true}), json!(false), None, 1),
            (
                json!({"x-from-goal": true, "stage2": "manual"}),
                codex(),
                None,
                1,
            ),
            (
                json!({"x-from-goal": true, "stage2": "auto", "reviewer": {"model": "n"}, "execution_policy": {"loop_budget": 0}}),
                codex(),
                Some("claude/n"),
                0,
            ),
            (script(), Value::Null, None, 1),
            (script(), json!({"command": "review"}), Some("command"), 3),
        ] {
            let expected = (reviewer.map(str::to_owned), retries);
            assert_eq!(settled(task.clone(), default), expected, "{task}");
        }
        assert!(
            serde_json::from_value::<super::DefaultReviewer>(json!({"executer": "x"})).is_err()
        );
    }
}
