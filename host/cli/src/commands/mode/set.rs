use std::process::ExitCode;

use alp_engine::Engine;
use alp_settings::{Environment, mode};
use anyhow::Result;

use crate::output;
use crate::shared::routing;

/// Save the mode for new sessions on this machine
///
/// `--mode` and `ALP_MODE` outrank it.
#[derive(clap::Args)]
pub struct Args {
    /// With the default router: low, medium, high, ultra or puck
    mode: String,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let engine = Engine::open(env, &env.cwd)?;
    routing::team(&engine, Some(&args.mode))?;
    mode::save(&engine.home, &args.mode)?;
    output::line(format!("mode {}", args.mode))?;
    if let Some(other) = env.get("ALP_MODE").filter(|other| *other != args.mode) {
        output::warning(format!(
            "ALP_MODE is set to {other}, which outranks the saved mode"
        ));
    }
    Ok(ExitCode::SUCCESS)
}
