use std::path::PathBuf;
use std::process::ExitCode;

use alp_plugins::{Plugin, authoring};
use alp_settings::Environment;
use anyhow::Result;

use crate::output;

/// Compile a plugin to plugin.wasm
///
/// Uses cargo, componentize-py or jco, then checks that the component loads and fits its kind.
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's directory
    #[arg(default_value = ".")]
    directory: PathBuf,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let directory = super::absolute(&args.directory, env);
    let plugins = super::open(env)?;
    authoring::build(&directory, env)?;
    let kilobytes = plugins.inspect(&plugins.at(&directory)?)?.bytes / 1000;
    output::line(format!(
        "built {} ({kilobytes} KB)",
        directory.join(Plugin::COMPONENT).display()
    ))?;
    Ok(ExitCode::SUCCESS)
}
