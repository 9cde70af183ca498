use std::process::ExitCode;

use alp_settings::Environment;
use alp_settings::trust::refuse_inside_sandbox;
use anyhow::Result;

use crate::output;

/// Remove an installed plugin
#[derive(clap::Args)]
pub struct Args {
    /// Its name in `alp plugin list`
    name: String,
}

pub fn run(Args { name }: Args, env: &Environment) -> Result<ExitCode> {
    refuse_inside_sandbox()?;
    let plugins = super::open(env)?;
    plugins.remove(&name)?;
    output::line(format!("removed `{name}`"))?;
    if plugins.configured_router() == Some(&name) {
        output::warning(
            "plugins.router in the settings still names it, and no role will start until that changes",
        );
    }
    Ok(ExitCode::SUCCESS)
}
