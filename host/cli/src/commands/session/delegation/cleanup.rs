use std::process::ExitCode;

use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;

use super::Target;
use crate::commands::session::show;

pub fn run(target: Target, env: &Environment) -> Result<ExitCode> {
    show::result(&Client::connect(env)?.cleanup(target.execution)?)
}
