//! A runtime that cannot work is a worker error, and spends no retry.

use alp_tests::mock::{Account, Step};
use alp_tests::real::{Cli, RealWorld};
use serde_json::json;

use crate::support::{GateRun, gate, gate_with};

#[track_caller]
fn assert_worker_error(world: &RealWorld, run: GateRun, code: &str) -> GateRun {
    let run = run.exits(10);
    let worker = world.read(run.file(1, "worker.json"));
    let verdict = world.read_json(run.file(1, "gate/verdict.json"));
    assert_eq!(
        verdict["worker_error"],
        code,
        "{worker}\n{}",
        world.read(run.file(1, "executor-output.md"))
    );
    assert!(!run.file(2, "prompt.md").exists());
    run
}

/// The refusal comes after one good response, whose usage must not be lost.
fn refused(cli: Cli, status: u16, code: &str) {
    let world = RealWorld::new(&[cli]);
    world
        .mock
        .script("Work", [Step::shell("true"), Step::Refuse(status)]);

    let run = assert_worker_error(&world, gate(&world, cli, "Work", "false"), code);

    let conversation = world.mock.conversation("Work");
    assert_eq!(
        world.read_json(run.file(1, "worker.json"))["usage"],
        conversation.usage()
    );
    let refusals = conversation.turns.len() - 1;
    // Codex retries a server's error both for each request and for each stream.
    let most = if cli == Cli::Codex && status >= 500 {
        30
    } else {
        6
    };
    assert!(refusals <= most, "it asked {refusals} times");
}

with_each!(a_refused_key);
fn a_refused_key(cli: Cli) {
    refused(cli, 401, "auth");
}

with_each!(a_rate_limit);
fn a_rate_limit(cli: Cli) {
    refused(cli, 429, "rate-limit");
}

with_each!(an_overload: claude = Claude, codex = Codex, gemini = Gemini, opencode = Opencode);
fn an_overload(cli: Cli) {
    refused(cli, 503, "outage");
}

with_each!(an_unknown_model);
fn an_unknown_model(cli: Cli) {
    refused(cli, 404, "model-not-found");
}

// Gemini CLI calls an answer that broke off a success.
with_each!(running_out_of_tokens_is_recorded: claude = Claude, codex = Codex, grok = Grok, opencode = Opencode);
fn running_out_of_tokens_is_recorded(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    world
        .mock
        .script("Work", [Step::shell("true"), Step::RunOut]);
    let once = json!({"execution_policy": {"loop_budget": 0}});

    let run = gate_with(&world, cli, "Work", "false", once).exits(10);

    let worker = world.read_json(run.file(1, "worker.json"));
    assert_eq!(
        (&worker["cut_short"], &worker["error"]),
        (&json!("ran out of tokens"), &json!(null)),
        "{}",
        world.read(run.file(1, "executor-output.md"))
    );
}

with_each!(no_login);
fn no_login(cli: Cli) {
    let mut world = RealWorld::logged_out(&[cli]);
    world.mock.require_account(Account::single_use());
    // Codex and opencode leave it to the server to say so.
    let url = format!("{}/v1", world.mock.url);
    world.write(
        world.home.join(".codex/config.toml"),
        format!("openai_base_url = '{url}'"),
    );
    world.set("ANTHROPIC_BASE_URL", url);
    assert_worker_error(&world, gate(&world, cli, "Work", "false"), "auth");
}

with_each!(a_time_out_is_no_worker_error: claude = Claude, codex = Codex, grok = Grok);
fn a_time_out_is_no_worker_error(cli: Cli) {
    let world = RealWorld::new(&[cli]);
    world.mock.script("Work", [Step::Hang]);
    let limit = json!({"execution_policy": {"worker_timeout_sec": 4}});

    let run = gate_with(&world, cli, "Work", "true", limit).exits(10);

    assert!(world.read_json(run.file(1, "gate/verdict.json"))["worker_error"].is_null());
    assert_eq!(world.read(run.file(1, "executor-exit-code")), "124\n");
}
