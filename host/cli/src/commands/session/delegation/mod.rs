//! `alp delegation`.

mod cancel;
mod cleanup;
mod list;
mod say;
mod status;
mod tree;
mod wait;

use std::process::ExitCode;

use alp_model::ids::ExecutionId;
use alp_settings::Environment;
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    List(list::Args),
    /// Show one execution, without waiting
    Status(Target),
    Wait(wait::Args),
    Tree(tree::Args),
    /// Stop an execution and everything below it, deepest first
    Cancel(Target),
    Say(say::Args),
    /// Delete an ended execution's logs and temporary files; its result stays
    Cleanup(Target),
    #[command(flatten)]
    Evidence(super::evidence::Command),
}

#[derive(clap::Args)]
pub struct Target {
    /// The execution's id, `exec_…`
    execution: ExecutionId,
    /// Accepted and ignored: the result is always JSON
    #[arg(long)]
    json: bool,
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::List(args) => list::run(args, env),
            Self::Status(target) => status::run(target, env),
            Self::Wait(args) => wait::run(args, env),
            Self::Tree(args) => tree::run(args, env),
            Self::Cancel(target) => cancel::run(target, env),
            Self::Say(args) => say::run(args, env),
            Self::Cleanup(target) => cleanup::run(target, env),
            Self::Evidence(command) => command.run(env),
        }
    }
}
