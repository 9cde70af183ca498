//! Commands that set up, inspect and tidy a machine or a project.

mod completions;
pub mod confirm;
mod gc;
mod generate;
mod mcp;
pub mod project;
mod schema;
mod trust;
mod watch;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Approve code that a repository asks alp to run
    #[command(subcommand)]
    Trust(trust::Command),
    Watch(watch::Args),
    Mcp(mcp::Args),
    Gc(gc::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Generate(generate::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::Trust(command) => command.run(env),
            Self::Watch(args) => watch::run(args, env),
            Self::Mcp(args) => mcp::run(args, env),
            Self::Gc(args) => gc::run(args, env),
            Self::Schema(args) => schema::run(args),
            Self::Completions(args) => completions::run(args),
            Self::Generate(args) => generate::run(args, env),
        }
    }
}
