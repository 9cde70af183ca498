use std::process::ExitCode;

use alp_model::ids::ExecutionId;
use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;

use crate::output;

/// Show a whole session, with what is left of its limits
#[derive(clap::Args)]
pub struct Args {
    /// Any execution in it [default: the caller's session, or else the newest]
    execution: Option<ExecutionId>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let tree = Client::connect(env)?.tree(args.execution)?;
    if args.json {
        output::json(&tree)?;
    } else {
        output::page(tree)?;
    }
    Ok(ExitCode::SUCCESS)
}
