use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

/// What `alp` and `alp run` start, detached, to own the session.
pub fn run(env: &Environment) -> Result<ExitCode> {
    alp_session::supervise(env, crate::commands::gate::answer)?;
    Ok(ExitCode::SUCCESS)
}
