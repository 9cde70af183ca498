//! What the kernel denies a worker and its checks, each beside what it allows.

mod hiding;
mod output;
mod processes;
mod tool_settings;
mod writing;

use std::path::PathBuf;

use alp_tests::{Output, RunExt, World};
use serde_json::{Value, json};

/// One attempt, with one criterion.
fn claude_task(check: &str) -> Value {
    json!({
        "id": "confined",
        "goal": "Try the walls",
        "execution_policy": {"loop_budget": 0},
        "acceptance_criteria": [{"id": "check", "text": "", "verify": {"cmd": check}}],
    })
}

fn task(worker: &str, check: &str) -> Value {
    let mut task = claude_task(check);
    task["executor"] = json!("command");
    task["command"] = json!(worker);
    task
}

fn gate_command(world: &World, task: &Value) -> std::process::Command {
    let file = world.write(world.root.join("task.yaml"), task.to_string());
    let mut command = world.command("ccs-dispatch-run");
    command.arg(file);
    command
}

fn gate(world: &World, worker: &str, check: &str) -> Output {
    gate_command(world, &task(worker, check)).run()
}

fn attempt_directory(output: &Output) -> PathBuf {
    let run = output
        .stdout
        .lines()
        .find_map(|line| line.strip_prefix("run: "));
    PathBuf::from(run.unwrap_or_else(|| panic!("{output}"))).join("hop-01-confined/attempt-01")
}

/// What the worker printed, and what the check did, when both ran `script`.
fn printed_by_both(world: &World, script: &str) -> [String; 2] {
    let output = gate(
        world,
        &format!("({script}) >printed; true"),
        &format!("({script}); true"),
    )
    .ok();
    let check = world.read_json(attempt_directory(&output).join("gate/check.json"));
    [
        world.read("printed").trim_end().to_owned(),
        check["stdout_tail"].as_str().unwrap().to_owned(),
    ]
}
