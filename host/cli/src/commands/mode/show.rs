use std::process::ExitCode;

use alp_engine::Engine;
use alp_model::Error;
use alp_model::text::path_to_text;
use alp_plugins::contract::Grant;
use alp_session::policy::choose_runtime;
use alp_settings::mode::{self, ModeSource};
use alp_settings::{Environment, Settings};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::output;
use crate::shared::routing::{self, Team};
use crate::shared::table;

/// Show the mode, what runs each role in it, and the settings that override it
#[derive(clap::Args)]
pub struct Args {
    /// Show this mode, and not the current one
    #[arg(long)]
    mode: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct RoleRow {
    role: String,
    runtime: Option<String>,
    model: Option<String>,
    reasoning_effort: Option<String>,
    /// Why a call to the role would fail now.
    error: Option<Error>,
}

#[derive(Serialize)]
struct Override {
    file: String,
    key: String,
    value: Value,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let engine = Engine::open(env, &env.cwd)?;
    let choice = mode::choose(args.mode.as_deref(), env, &engine.home)?;
    let Team {
        mode: name,
        modes,
        roles,
    } = routing::team(&engine, choice.as_ref().map(|choice| &*choice.name))?;
    let seats: Vec<_> = roles
        .into_iter()
        .map(|(role, grant)| seat(&engine, role, grant))
        .collect();
    let overrides = overrides(&engine.settings, &name);
    let source = choice.map(|choice| choice.source);
    if args.json {
        let source = source.map_or(json!("default"), |source| json!(source));
        output::json(
            &json!({ "mode": name, "source": source, "modes": modes, "roles": seats, "overrides": overrides }),
        )?;
        return Ok(ExitCode::SUCCESS);
    }
    let source = match source {
        Some(ModeSource::Flag) => "from --mode",
        Some(ModeSource::Environment) => "from ALP_MODE",
        Some(ModeSource::Saved) => "saved by `alp mode set`",
        None => "the default",
    };
    output::line(format!(
        "mode {name}  ·  {source}  ·  one of {}\n",
        modes.join(", ")
    ))?;
    table::print(seats.into_iter().map(|seat| {
        let [runtime, model, effort] = [seat.runtime, seat.model, seat.reasoning_effort]
            .map(|cell| cell.unwrap_or("-".into()));
        [
            seat.role,
            runtime,
            model,
            effort,
            seat.error
                .map(|error| error.code.to_string())
                .unwrap_or_default(),
        ]
    }))?;
    if !overrides.is_empty() {
        output::line("\noverrides, the later winning")?;
        table::print(
            overrides
                .into_iter()
                .map(|entry| [entry.key, entry.value.to_string(), entry.file]),
        )?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The candidate that would run, or the first one where none can.
fn seat(engine: &Engine, role: String, grant: Result<Grant>) -> RoleRow {
    let first = grant
        .as_ref()
        .ok()
        .and_then(|grant| grant.candidates.first().cloned());
    match grant.and_then(|grant| choose_runtime(engine, &grant, &[])) {
        Ok(choice) => RoleRow {
            role,
            runtime: Some(choice.runtime.name),
            model: choice.model,
            reasoning_effort: choice.effort,
            error: None,
        },
        Err(error) => {
            let (runtime, model, reasoning_effort) = first
                .map(|first| (Some(first.runtime), first.model, first.effort))
                .unwrap_or_default();
            RoleRow {
                role,
                runtime,
                model,
                reasoning_effort,
                error: Some(Error::of(error.as_ref())),
            }
        }
    }
}

fn overrides(settings: &Settings, mode: &str) -> Vec<Override> {
    let mut found = Vec::new();
    for layer in &settings.layers {
        for scope in ["*", mode] {
            let roles = layer.content["modes"][scope]
                .as_object()
                .into_iter()
                .flatten();
            found.extend(roles.map(|(role, value)| Override {
                file: path_to_text(&layer.file),
                key: format!("modes.{scope}.{role}"),
                value: value.clone(),
            }));
        }
    }
    found
}
