use std::process::ExitCode;

use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;

use crate::output;

/// List executions, oldest first; inside a session, only its own
#[derive(clap::Args)]
pub struct Args {
    /// Only the newest N
    #[arg(long, value_name = "N")]
    limit: Option<u32>,
    /// Accepted and ignored: the result is always JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    output::json(&Client::connect(env)?.list(args.limit)?)?;
    Ok(ExitCode::SUCCESS)
}
