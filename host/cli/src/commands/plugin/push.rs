use std::path::PathBuf;
use std::process::ExitCode;

use alp_plugins::authoring;
use alp_settings::Environment;
use anyhow::Result;

use crate::output;

/// Publish a built plugin to an OCI registry, with your `docker login`, and print its reference by digest
#[derive(clap::Args)]
pub struct Args {
    /// As REGISTRY/NAME:TAG
    reference: String,
    /// A plugin's directory, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let plugins = super::open(env)?;
    let path = super::absolute(&args.plugin, env);
    if authoring::is_stale(&path) {
        output::warning(
            "its sources are newer than plugin.wasm: `alp plugin build` brings it up to date",
        );
    }
    output::line(plugins.push(&plugins.at(&path)?, &args.reference)?)?;
    Ok(ExitCode::SUCCESS)
}
