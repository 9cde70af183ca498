mod set;
mod show;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Show(show::Args),
    Set(set::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        // A sandbox sees neither the saved mode nor the machine's settings.
        alp_settings::trust::refuse_inside_sandbox()?;
        match self {
            Self::Show(args) => show::run(args, env),
            Self::Set(args) => set::run(args, env),
        }
    }
}
