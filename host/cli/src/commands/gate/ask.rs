//! Calling the gate: in this process, or from inside a session through its supervisor.

use alp_engine::Stop;
use alp_gate::{Call, OnEvent, Runs, Standalone};
use alp_settings::Environment;
use anyhow::Result;
use serde::de::DeserializeOwned;
use serde_json::{from_value, json};

pub fn ask<T: DeserializeOwned>(
    env: &Environment,
    call: Call,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<T> {
    ask_on(env, None, call, stop, on_event)
}

/// Like [`ask`], on `pool`. Inside a session the pool is not used.
pub fn ask_on<T: DeserializeOwned>(
    env: &Environment,
    pool: Option<&str>,
    call: Call,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<T> {
    let answer = if alp_session::inside_session() {
        alp_session::ask_gate(json!(call), stop, &|event| {
            from_value(event).into_iter().for_each(on_event)
        })?
    } else {
        let runs = open_runs(env)?;
        alp_gate::answer(
            env,
            &runs,
            call,
            &Standalone::new(env, &runs.store).on(pool)?,
            stop,
            on_event,
        )?
    };
    Ok(from_value(answer)?)
}

/// Opens the runs, after finishing any apply that was interrupted.
pub fn open_runs(env: &Environment) -> Result<Runs> {
    let runs = Runs::open(env)?;
    alp_gate::finish_landings(env, &runs)?
        .iter()
        .for_each(crate::output::warning);
    Ok(runs)
}

/// For a call that only reads, and has nothing to tell but warnings.
pub fn look_up<T: DeserializeOwned>(env: &Environment, call: Call) -> Result<T> {
    let progress = super::progress::Progress::warnings_only();
    ask(env, call, &Stop::new()?, &|event| progress.show(event))
}
