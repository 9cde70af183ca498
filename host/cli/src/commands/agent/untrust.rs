use std::process::ExitCode;

use alp_settings::trust::Trust;
use alp_settings::{Environment, roles};
use anyhow::Result;

use crate::output;
use crate::shared::project::ProjectArg;

/// Take back the trust in a custom role
#[derive(clap::Args)]
pub struct Args {
    /// The role; its file need no longer exist
    id: String,
    #[command(flatten)]
    project: ProjectArg,
}

pub fn run(Args { id, project }: Args, env: &Environment) -> Result<ExitCode> {
    let (home, project) = project.open(env)?;
    if Trust::open(&home, &project).revoke(&roles::trust_subject(&id))? {
        output::line(format!("{id} is no longer trusted."))?;
    } else if roles::ids(&home, &project).contains(&id) {
        output::line(format!("{id} was not trusted."))?;
    } else {
        return Err(super::unknown(&home, &project, &id).into());
    }
    Ok(ExitCode::SUCCESS)
}
