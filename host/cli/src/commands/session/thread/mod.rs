//! `alp thread`: what was delegated and decided, across sessions.

mod list;
mod resume;
mod show;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::Args),
    Show(show::Args),
    Continue(resume::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::List(args) => list::run(args, env),
            Self::Show(args) => show::run(args, env),
            Self::Continue(args) => resume::run(args, env),
        }
    }
}
