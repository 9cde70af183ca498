use std::process::ExitCode;

use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;

use super::Target;
use crate::commands::session::show;

/// Wait until an execution ends, collect its evidence, and show the result
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    target: Target,
    /// Give up waiting after this long
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    timeout_ms: Option<u64>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let client = Client::connect(env)?;
    show::result(&client.wait(args.target.execution, args.timeout_ms, &mut show::event)?)
}
