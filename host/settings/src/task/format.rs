//! A task file, as written. Reading and the published JSON Schemas both come from these types.

use std::collections::BTreeMap;

use alp_model::gate::OnTamper;
use alp_model::proof::Grade;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Value, json};

use super::values::{
    Host, Limits, Money, NetworkMode, Positive, Probes, Retry, Seconds, Service, Text,
};
use crate::yaml::FREE_PREFIX;

#[derive(Deserialize, JsonSchema)]
#[schemars(title = "alp gate task", extend("required" = ["id", "acceptance_criteria"]))]
pub struct TaskFormat {
    /// Names the run's directory
    pub id: Text,
    /// What the worker is told to do; only `alp gate judge` needs none
    pub goal: Option<Text>,
    /// Where the work happens, and what may change
    #[serde(default)]
    pub scope: Scope,
    /// claude, codex, gemini, opencode, grok, command, or an installed adapter
    pub executor: Option<Text>,
    /// The model; by default the CLI's own
    pub model: Option<Text>,
    /// For `executor: command`: a shell command that gets the prompt on stdin
    pub command: Option<Text>,
    /// Always headless
    #[expect(dead_code)]
    backend: Option<Backend>,
    /// The task that follows when this one is accepted, relative to this file
    pub next: Option<Text>,
    /// In a queue: the ids of the tasks that must land first
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub needs: Option<Vec<Text>>,
    /// Retries and time limits
    #[serde(default)]
    pub execution_policy: Policy,
    /// `auto` has a reviewer examine the work, and judge the guidance criteria
    pub stage2: Option<Stage2>,
    /// Who reviews under `stage2: auto`; by default the task's executor
    pub reviewer: Option<AgentFormat>,
    /// What decides; the worker is not shown them
    pub acceptance_criteria: Vec<CriterionFormat>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, serde::Serialize, JsonSchema)]
pub struct AgentFormat {
    /// claude, codex, gemini, opencode, grok, command, or an installed adapter
    pub executor: Option<Text>,
    /// The model; by default the CLI's own
    pub model: Option<Text>,
    /// For `executor: command`: a shell command that gets the prompt on stdin
    pub command: Option<Text>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Scope {
    /// Where the worker and the criteria run, inside a git repository
    pub cwd: Option<Text>,
    /// The only paths or globs that may change
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub allowed_paths: Option<Vec<Text>>,
    /// Paths or globs that must not change
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub forbidden_paths: Option<Vec<Text>>,
    /// `worktree` runs the chain in a workspace of its own
    pub isolation: Option<Isolation>,
    /// A command that installs the dependencies of that workspace
    pub setup: Option<Text>,
    /// Files that git does not track and that the workspace gets from the checkout, such as `.env`
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub include: Option<Vec<Text>>,
    /// Paths or globs in which changes to tests are the task
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub may_change_tests: Option<Vec<Text>>,
    /// `open` lifts the closed network, and with it the hiding of credentials
    pub network: Option<NetworkMode>,
    /// More hosts that a closed network lets through
    #[schemars(extend("type" = ["string", "integer", "array", "null"]))]
    pub hosts: Option<Vec<Host>>,
    /// Ports of the machine's loopback that a closed network forwards
    #[schemars(extend("type" = ["string", "integer", "array", "null"]))]
    pub ports: Option<Vec<std::num::NonZeroU16>>,
    /// Servers, such as a database, that each sandbox starts on its own loopback
    pub services: Option<Vec<Service>>,
    /// Variables to let in though they look like secrets; a final `*` matches any ending
    #[schemars(extend("type" = ["string", "integer", "array", "null"]))]
    pub env: Option<Vec<String>>,
}

#[derive(Default, Deserialize, JsonSchema)]
pub struct Policy {
    /// Retries after the first attempt
    pub loop_budget: Option<u32>,
    /// For the worker and for each criterion; 0 is no limit
    pub timeout_sec: Option<Seconds>,
    /// For the worker, in place of timeout_sec
    pub worker_timeout_sec: Option<Positive>,
    /// For each criterion, in place of timeout_sec
    pub ac_timeout_sec: Option<Positive>,
    /// How long the worker may print nothing; 0 is no limit
    pub silence_timeout_sec: Option<Seconds>,
    /// What happens when the worker weakens the checks
    #[schemars(extend("enum" = ["warn", "retry", "stop", null]), with = "Value")]
    pub on_tamper: Option<OnTamper>,
    pub probes: Option<Probes>,
    /// What the worker, and each check, may use
    pub limits: Option<Limits>,
    /// `continue` has a retry go on with the worker's conversation
    pub retry: Option<Retry>,
    /// The most that one task may cost
    pub max_usd: Option<Money>,
    /// In a queue: so many workers side by side, or these; the evidence picks one
    pub best_of: Option<BestOf>,
    /// The least grade that is accepted
    pub require_proof: Option<Grade>,
    /// `true` always fails an attempt whose worker does not exit 0 in time, and `false` never does
    pub require_exit_zero: Option<bool>,
    /// The executor and model of each retry in turn
    pub ladder: Option<Vec<AgentFormat>>,
    /// `auto` has a reviewer examine the work, and judge the guidance criteria
    pub stage2: Option<Stage2>,
}

#[derive(Deserialize, JsonSchema)]
pub struct CriterionFormat {
    /// Unique in the task: letters, digits, `_`, `.` and `-`
    pub id: Text,
    /// For people
    pub text: Option<Value>,
    /// Exactly one of cmd, guidance and plugin
    pub verify: Verify,
    /// Refuse to start if this criterion passes already
    pub before: Option<Before>,
    /// `false` leaves the command only its own loopback
    pub network: Option<bool>,
    /// `false` keeps the probes from running the command again
    pub probe: Option<bool>,
    /// The JUnit file that the command writes, or their directory or a glob, for a test runner that alp does not know
    pub junit: Option<Text>,
    /// Files that only this criterion gets: each source, relative to this file, with its place in the tree
    pub held_out: Option<BTreeMap<String, Text>>,
    /// Paths or globs of files that the command writes; they are kept, and offered to evaluators
    #[schemars(extend("type" = ["string", "array", "null"]))]
    pub artifacts: Option<Vec<Text>>,
    /// `false` lets later tasks of a queue break it
    pub keep: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "must be a count, or a list of executors and models"
)]
pub enum BestOf {
    Count(std::num::NonZeroU8),
    Agents(Vec<AgentFormat>),
}

#[derive(Deserialize, JsonSchema)]
pub struct Verify {
    /// Run with bash; exit 0 passes
    #[schemars(with = "Option<Text>")]
    pub cmd: Option<String>,
    /// For a reviewer; never decides an attempt
    pub guidance: Option<String>,
    /// An evaluator: secrets, diff, tamper, change, or an installed one
    pub plugin: Option<String>,
    /// The evaluator's configuration
    pub with: Option<Value>,
    /// Refuse to start if this criterion passes already
    pub before: Option<Before>,
    /// `false` leaves the command only its own loopback
    pub network: Option<bool>,
    /// As beside `verify`
    pub probe: Option<bool>,
    /// As beside `verify`
    pub junit: Option<Text>,
    /// As beside `verify`
    pub held_out: Option<BTreeMap<String, Text>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Isolation {
    None,
    Worktree,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Stage2 {
    Manual,
    Auto,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Before {
    Fail,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Backend {
    Headless,
}

pub fn task_schema() -> Value {
    let close = |schema: &mut Schema| {
        if schema.get("properties").is_some() {
            schema.insert(
                "patternProperties".into(),
                json!({format!("^{FREE_PREFIX}"): true}),
            );
            schema.insert("additionalProperties".into(), false.into());
        }
    };
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let generator = settings
        .with_transform(RecursiveTransform(close))
        .into_generator();
    generator.into_root_schema_for::<TaskFormat>().to_value()
}

pub fn chain_schema() -> Value {
    let mut task = task_schema();
    let dialect = task
        .as_object_mut()
        .and_then(|task| task.shift_remove("$schema"));
    let part = |required: &[&str], about: &str| {
        let mut part = task.clone();
        part["required"] = json!(required);
        part["title"] = json!(about);
        part
    };
    json!({
        "$schema": dialect,
        "title": "alp gate chain spec",
        "type": "object",
        "required": ["hops"],
        "properties": {
            "defaults": part(&[], "Keys for every task; a task's own key replaces one whole"),
            "hops": {"description": "The tasks, in order", "type": "array", "items": part(&["id"], "A task")},
        },
        "patternProperties": task["patternProperties"],
        "additionalProperties": false,
    })
}

/// The dotted path at which `key` belongs, where there is one outside any list.
pub fn home_of(key: &str, schema: &Value) -> Option<String> {
    schema["properties"]
        .as_object()?
        .iter()
        .find_map(|(name, inner)| match name == key {
            true => Some(name.clone()),
            false => Some(format!("{name}.{}", home_of(key, inner)?)),
        })
}
