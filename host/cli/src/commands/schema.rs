use std::process::ExitCode;

use alp_settings::Settings;
use alp_settings::roles::Definition;
use anyhow::Result;
use serde_json::Value;

use crate::output;

/// Print the JSON Schema of a file format, for an editor to check and complete it
#[derive(clap::Args)]
pub struct Args {
    /// The kind of file
    format: Format,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Format {
    /// A gate task
    Task,
    /// A chain spec, for `alp gate plan`
    Chain,
    /// settings.json
    Settings,
    /// A custom role's agent.yaml
    Agent,
}

impl Format {
    pub fn schema(self) -> Value {
        match self {
            Self::Task => alp_settings::task::task_schema(),
            Self::Chain => alp_settings::task::chain_schema(),
            Self::Settings => Settings::json_schema().into(),
            Self::Agent => schemars::schema_for!(Definition).into(),
        }
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    output::json(&args.format.schema())?;
    Ok(ExitCode::SUCCESS)
}
