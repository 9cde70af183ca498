//! Starting gates and sessions.

use std::path::PathBuf;

use alp_tests::Output;
use alp_tests::real::{Cli, RealWorld};
use serde_json::{Map, Value, json};

pub struct GateRun {
    pub output: Output,
    hop: PathBuf,
}

impl GateRun {
    pub fn file(&self, attempt: u32, name: &str) -> PathBuf {
        self.hop.join(format!("attempt-{attempt:02}/{name}"))
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        let log = std::fs::read_to_string(self.file(1, "executor-output.md")).unwrap_or_default();
        let log = &log[log.floor_char_boundary(log.len().saturating_sub(3000))..];
        assert_eq!(
            self.output.code,
            Some(code),
            "{}--- the worker\n{log}",
            self.output
        );
        self
    }
}

/// Runs a task with one criterion.
pub fn gate(world: &RealWorld, cli: Cli, goal: &str, criterion: &str) -> GateRun {
    gate_with(world, cli, goal, criterion, json!({}))
}

pub fn gate_with(world: &RealWorld, cli: Cli, goal: &str, criterion: &str, keys: Value) -> GateRun {
    let mut task = json!({
        "id": "task",
        "goal": goal,
        "executor": cli.name(),
        "model": cli.model(),
        "acceptance_criteria": [{"id": "check", "text": "it holds", "verify": {"cmd": criterion}}],
    });
    task.as_object_mut()
        .unwrap()
        .extend(keys.as_object().cloned().unwrap());
    let path = world.write(world.root.join("task.yaml"), task.to_string());
    let output = world.alp(&["gate", "run", path.to_str().unwrap()]);
    let run = output
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("run: "));
    let hop = PathBuf::from(run.unwrap_or_else(|| panic!("{output}"))).join("hop-01-task");
    GateRun { output, hop }
}

/// Gives each role its CLI, at low effort.
pub fn cast(world: &RealWorld, roles: &[(&str, Cli)]) {
    let seats = roles.iter().map(|&(role, cli)| {
        let seat = json!({"runtime": cli.name(), "model": cli.model(), "reasoningEffort": "low"});
        (role.to_owned(), seat)
    });
    world.machine_settings(json!({"modes": {"*": Map::from_iter(seats)}}));
}

/// Runs a headless session to a good end, and gives main's result and the tree.
#[track_caller]
pub fn session(world: &RealWorld, task: &str) -> (Value, Value) {
    let main = world.alp(&["run", "--json", "--", task]).ok().json();
    let tree = delegation(world, "tree", &main);
    (main, tree)
}

/// `alp delegation <command>` for a node or a result.
#[track_caller]
pub fn delegation(world: &RealWorld, command: &str, execution: &Value) -> Value {
    let id = execution["executionId"].as_str().unwrap();
    world.alp(&["delegation", command, id, "--json"]).json()
}

/// The object in a tool's result, which each CLI wraps in its own way.
#[track_caller]
pub fn object_in(result: &str) -> Value {
    let start = result
        .find('{')
        .unwrap_or_else(|| panic!("no JSON in {result:?}"));
    let mut values = serde_json::Deserializer::from_str(&result[start..]).into_iter();
    values
        .next()
        .unwrap()
        .unwrap_or_else(|error| panic!("{error}: {result}"))
}

/// A CLI that starts quickly, for the part that a test is not about.
pub fn other_than(cli: Cli) -> Cli {
    if cli == Cli::Claude {
        Cli::Codex
    } else {
        Cli::Claude
    }
}
