use std::process::ExitCode;

use alp_model::text::path_to_text;
use alp_settings::Environment;
use anyhow::Result;
use serde_json::json;

use crate::output;
use crate::shared::project::ProjectArg;

/// Show a custom role's definition, and whether it is trusted
#[derive(clap::Args)]
pub struct Args {
    /// The role in `.alp/agents/<ID>/agent.yaml`
    id: String,
    #[command(flatten)]
    project: ProjectArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (home, project) = args.project.open(env)?;
    let role = super::find(&home, &project, &args.id)?;
    if args.json {
        output::json(&json!({
            "id": role.id,
            "file": path_to_text(&role.file),
            "trust": role.trust,
            "digest": role.digest,
            "definition": role.definition,
        }))?;
    } else {
        super::print(&role)?;
    }
    Ok(ExitCode::SUCCESS)
}
