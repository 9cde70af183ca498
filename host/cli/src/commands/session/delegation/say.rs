use std::process::ExitCode;

use alp_model::ids::ExecutionId;
use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;

use crate::commands::session::show;

/// Tell a live execution something: during its turn where its CLI allows, else at the next
#[derive(clap::Args)]
pub struct Args {
    /// The execution's id, `exec_…`
    execution: ExecutionId,
    /// What to tell it
    #[arg(allow_hyphen_values = true)]
    text: String,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    show::result(&Client::connect(env)?.say(args.execution, args.text)?)
}
