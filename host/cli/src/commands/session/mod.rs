use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {}

impl Command {
    pub fn run(self, _env: &Environment) -> Result<ExitCode> {
        match self {}
    }
}

#[derive(clap::Args)]
pub struct OpenArgs {}

pub fn open(_args: OpenArgs, _env: &Environment) -> Result<ExitCode> {
    anyhow::bail!("sessions are not built yet")
}
