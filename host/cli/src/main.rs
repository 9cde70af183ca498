//! The `alp` command. Each command parses its arguments, calls a library and prints.

mod commands;
mod output;
mod shared;

use std::ffi::OsString;
use std::path::Path;
use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;
use clap::{CommandFactory, Parser};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use crate::commands::{Cli, help};

fn main() -> ExitCode {
    alp_sandbox::stage_if_asked();
    alp_sandbox::allow_many_descriptors();
    run().unwrap_or_else(|error| {
        output::error(&error);
        ExitCode::from(2)
    })
}

fn run() -> Result<ExitCode> {
    let env = Environment::from_process()?;
    output::choose_colours(&env);
    start_logging(&env);
    match Cli::try_parse_from(arguments()) {
        Ok(cli) => cli.run(&env),
        Err(mistake) => Ok(explain(mistake)),
    }
}

/// Prints help or a usage error. The help is grouped only here, so that other commands do not spend time on that.
fn explain(mistake: clap::Error) -> ExitCode {
    let mut alp = help::grouped(Cli::command());
    let hint = help::hint(&alp, &mistake, &arguments());
    let grouped = alp.try_get_matches_from_mut(arguments()).err();
    output::usage(grouped.unwrap_or(mistake), hint)
}

/// Under the gate's other names, the arguments belong to a gate command.
fn implied_arguments() -> &'static [&'static str] {
    let program = std::env::args_os().next().unwrap_or_default();
    match Path::new(&program)
        .file_name()
        .and_then(|name| name.to_str())
    {
        Some("ccs-dispatch-run") => &["gate", "run"],
        Some("ccs-dispatch") => &["dispatch"],
        Some("ccs-dispatch-plan") => &["gate", "plan"],
        _ => &[],
    }
}

fn has_other_name() -> bool {
    !implied_arguments().is_empty()
}

fn arguments() -> Vec<OsString> {
    let start = ["alp"].iter().chain(implied_arguments());
    let given = std::env::args_os().skip(1);
    start.map(OsString::from).chain(given).collect()
}

fn start_logging(env: &Environment) {
    let Some(filter) = env.get("ALP_LOG") else {
        return;
    };
    match filter.parse::<Targets>() {
        Ok(targets) => {
            let log = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
            tracing_subscriber::registry()
                .with(log)
                .with(targets)
                .init();
        }
        Err(error) => output::warning(format!("ALP_LOG is ignored: {error}")),
    }
}
