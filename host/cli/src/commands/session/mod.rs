//! Sessions, and the delegations inside them.

pub mod delegate;
mod delegation;
pub mod evidence;
pub mod open;
mod run;
mod show;
mod supervise;
mod thread;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

pub use open::{Args as OpenArgs, run as open};

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Delegate(Box<delegate::Args>),
    /// Follow, stop and judge delegated work
    #[command(subcommand)]
    Delegation(delegation::Command),
    /// Find earlier work, and go on with it
    #[command(subcommand)]
    Thread(thread::Command),
    #[command(name = alp_session::SUPERVISE, hide = true)]
    Supervise,
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::Run(args) => run::run(args, env),
            Self::Delegate(args) => delegate::run(*args, env),
            Self::Delegation(command) => command.run(env),
            Self::Thread(command) => command.run(env),
            Self::Supervise => supervise::run(env),
        }
    }
}
