use std::process::ExitCode;

use alp_engine::Engine;
use alp_model::Error;
use alp_model::text::path_to_text;
use alp_plugins::contract::{Candidate, Grant};
use alp_settings::mode::{self, Source};
use alp_settings::{Environment, Settings};
use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::setup::routing::{self, Team};
use crate::commands::setup::table;
use crate::output;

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

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Seat {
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
        Some(Source::Flag) => "from --mode",
        Some(Source::Environment) => "from ALP_MODE",
        Some(Source::Saved) => "saved by `alp mode set`",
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
            seat.error.map(|error| error.code).unwrap_or_default(),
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

/// The candidate that would run, or the first one where none is installed.
fn seat(engine: &Engine, role: String, grant: Result<Grant>) -> Seat {
    let candidates = match grant {
        Ok(grant) => grant.candidates,
        Err(error) => {
            return Seat {
                role,
                error: Some(Error::of(error.as_ref())),
                ..Seat::default()
            };
        }
    };
    let (candidate, error) = match pick(engine, &candidates) {
        Ok(candidate) => (Some(candidate), None),
        Err(error) => (candidates.first().cloned(), Some(Error::of(error.as_ref()))),
    };
    let Some(candidate) = candidate else {
        return Seat {
            role,
            error,
            ..Seat::default()
        };
    };
    Seat {
        role,
        runtime: Some(candidate.runtime),
        model: candidate.model,
        reasoning_effort: candidate.effort,
        error,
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

fn pick(engine: &Engine, candidates: &[Candidate]) -> Result<Candidate> {
    for candidate in candidates {
        if engine.runtime(&candidate.runtime)?.executable.is_some() {
            return Ok(candidate.clone());
        }
    }
    Err(Error::new(
        "RUNTIME_UNAVAILABLE",
        "none of the role's runtimes is installed",
    )
    .into())
}
