use std::process::ExitCode;

use alp_model::Error;
use alp_settings::{Environment, roles};
use anyhow::Result;
use serde_json::json;

use crate::output;
use crate::shared::project::ProjectArg;
use crate::shared::table;

/// List the project's custom roles, and whether each is trusted
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (home, project) = args.project.open(env)?;
    let load = |id: String| {
        (
            super::find(&home, &project, &id).map_err(|error| Error::of(error.as_ref())),
            id,
        )
    };
    let found: Vec<_> = roles::ids(&home, &project).into_iter().map(load).collect();
    if args.json {
        let entries = found.into_iter().map(|(role, id)| match role {
            Ok(role) => json!({ "id": id, "trust": role.trust, "purpose": role.definition.instructions.purpose, "error": null }),
            Err(error) => json!({ "id": id, "trust": "untrusted", "purpose": null, "error": error }),
        });
        output::json(&entries.collect::<Vec<_>>())?;
    } else if found.is_empty() {
        output::note(
            "This project has no custom roles in .alp/agents/. `alp mode show` lists the built-in ones.",
        );
    } else {
        table::print(found.into_iter().map(|(role, id)| match role {
            Ok(role) => [
                id,
                role.trust.to_string(),
                role.definition.instructions.purpose,
            ],
            Err(error) => [id, "invalid".to_owned(), error.message],
        }))?;
    }
    Ok(ExitCode::SUCCESS)
}
