//! `alp job`: what a pool's command starts. It reads one job on stdin, and answers on stdout.

use std::process::ExitCode;
use std::sync::Arc;

use alp_judge::Job;
use alp_model::Error;
use alp_pool::Link;
use alp_settings::Environment;
use anyhow::Result;

pub fn run(env: &Environment) -> Result<ExitCode> {
    alp_settings::trust::refuse_inside_sandbox()?;
    let link = Arc::new(Link::to_caller()?);
    let served = link.receive().and_then(|job| match job {
        Job::Doctor => link.send(&super::doctor::of_machine(env)?),
        Job::Work => alp_judge::serve(env, &link),
    });
    // Ignore errors here: sending fails only if the caller has disconnected, which it may do once it has the answer.
    let told = served.or_else(|error| link.fail(Error::of(error.as_ref())));
    let _ = told.and_then(|()| link.flush());
    Ok(ExitCode::SUCCESS)
}
