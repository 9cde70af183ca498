//! The `--project` flag.

use std::path::PathBuf;

use alp_model::{Code, Error};
use alp_settings::{Environment, Project, StateHome};
use anyhow::Result;

#[derive(clap::Args)]
pub struct ProjectArg {
    /// A directory in the project [default: the current one]
    #[arg(long, value_name = "PATH")]
    project: Option<PathBuf>,
}

impl ProjectArg {
    pub fn open(&self, env: &Environment) -> Result<(StateHome, Project)> {
        let directory = env.cwd.join(self.project.clone().unwrap_or_default());
        if !directory.is_dir() {
            let message = format!("{} is not a directory", directory.display());
            let error = Error::new(Code::WorkspaceNotFound, message);
            return Err(error.hint("give --project a directory that exists").into());
        }
        let home = StateHome::open(env)?;
        let project = Project::discover(&directory, &home);
        Ok((home, project))
    }
}
