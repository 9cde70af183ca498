use std::process::ExitCode;

use alp_engine::{Launcher, Stop};
use alp_gate::{Gate, Runs};
use alp_settings::{Environment, StateHome};
use alp_store::Store;
use anyhow::Result;
use serde_json::{Value, from_value, json};

use crate::commands::queue::in_session;

#[derive(serde::Deserialize)]
#[serde(untagged)]
enum Call {
    Gate(Box<alp_gate::Call>),
    Queue(Box<in_session::Call>),
}

/// What `alp` and `alp run` start, detached, to own the session.
pub fn run(env: &Environment) -> Result<ExitCode> {
    alp_session::supervise(env, answer)?;
    Ok(ExitCode::SUCCESS)
}

fn answer(
    env: &Environment,
    store: &Store,
    call: Value,
    launcher: &(dyn Launcher + Sync),
    stop: &Stop,
    on_event: &(dyn Fn(Value) + Sync),
) -> Result<Value> {
    let runs = &Runs::with(env, store.clone(), StateHome::open(env)?)?;
    match from_value(call)? {
        Call::Gate(call) => alp_gate::answer(env, runs, *call, launcher, stop, &|event| {
            on_event(json!(event))
        }),
        Call::Queue(call) => Ok(json!(in_session::answer(
            *call,
            Gate {
                env,
                runs,
                launcher,
                stop
            },
            on_event
        )?)),
    }
}
