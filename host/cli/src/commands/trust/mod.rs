mod agent_config;
mod verify;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;

use crate::commands::plugin;

#[derive(clap::Subcommand)]
pub enum Command {
    Verify(verify::Args),
    AgentConfig(agent_config::Args),
    Plugins(plugin::trust::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        alp_settings::trust::refuse_inside_sandbox()?;
        match self {
            Self::Verify(args) => verify::run(args, env),
            Self::AgentConfig(args) => agent_config::run(args, env),
            Self::Plugins(args) => plugin::trust::run(args, env),
        }
    }
}
