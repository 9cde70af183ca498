//! The command tree.

pub mod gate;
pub mod plugin;
pub mod session;
pub mod setup;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;
use clap::{Parser, Subcommand};

/// Hands work to coding agents, confines what they write, and accepts it on evidence alone.
///
/// With no command, opens a session with `main` in the current directory.
#[derive(Parser)]
#[command(name = "alp", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(flatten)]
    open: session::OpenArgs,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Session(session::Command),
    /// Run a task until its acceptance criteria pass, and keep the evidence
    #[command(subcommand)]
    Gate(gate::Command),
    #[command(flatten)]
    Plugin(plugin::Command),
    #[command(flatten)]
    Setup(setup::Command),
}

impl Cli {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self.command {
            None => session::open(self.open, env),
            Some(Command::Session(command)) => command.run(env),
            Some(Command::Gate(command)) => command.run(env),
            Some(Command::Plugin(command)) => command.run(env),
            Some(Command::Setup(command)) => command.run(env),
        }
    }
}
