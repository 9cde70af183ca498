//! Commands that set up, inspect and tidy a machine or a project.

mod agent;
mod completions;
pub mod confirm;
mod doctor;
mod gc;
mod generate;
mod init;
mod mcp;
mod mode;
mod presets;
pub mod project;
mod routing;
mod schema;
mod skill;
pub mod table;
mod trust;
mod watch;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Init(init::Args),
    Doctor(doctor::Args),
    /// Show or save the mode, which decides the model for each role
    #[command(subcommand)]
    Mode(mode::Command),
    /// Manage the project's custom roles
    #[command(subcommand)]
    Agent(agent::Command),
    /// Teach the agent that you already use to work with alp
    #[command(subcommand)]
    Skill(skill::Command),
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
            Self::Init(args) => init::run(args, env),
            Self::Doctor(args) => doctor::run(args, env),
            Self::Mode(command) => command.run(env),
            Self::Agent(command) => command.run(env),
            Self::Skill(command) => command.run(),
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
