use std::process::ExitCode;

use alp_engine::Engine;
use alp_model::{Code, Error};
use alp_plugins::contract::CustomRole;
use alp_settings::trust::Trust;
use alp_settings::{Environment, roles};
use anyhow::Result;

use crate::output;
use crate::shared::project::ProjectArg;
use crate::shared::{confirm, routing};

/// Trust a custom role, so that `main` may call it
///
/// Prints the role's file and asks for `yes` on a terminal. Any edit voids the trust. Exits 1 if
/// it is refused.
#[derive(clap::Args)]
pub struct Args {
    /// The role in `.alp/agents/<ID>/agent.yaml`
    id: String,
    #[command(flatten)]
    project: ProjectArg,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (home, project) = args.project.open(env)?;
    let role = super::find(&home, &project, &args.id)?;
    let engine = Engine::open(env, &project.root)?;
    check_runtimes(&engine, &role)?;
    // Check that the router would allow the role before asking the user to trust it.
    let mut request = engine.route_request(&role.id, None);
    request.custom_roles = vec![CustomRole {
        id: role.id.clone(),
        definition: role.definition_json().to_string(),
    }];
    routing::grant(&engine, request)?;
    super::print(&role)?;
    if !confirm::ask(
        "main will be able to call this role, which reads but never writes the workspace.",
    )? {
        return Ok(ExitCode::FAILURE);
    }
    Trust::open(&home, &project).grant(&roles::trust_subject(&role.id), &role.digest)?;
    output::line("Trusted, until the file changes.")?;
    Ok(ExitCode::SUCCESS)
}

/// Refuses unknown runtime names: with a typo, the role would silently use the worker's model.
fn check_runtimes(engine: &Engine, role: &roles::CustomRole) -> Result<(), Error> {
    let known = engine.plugins.adapter_names();
    let definition = &role.definition;
    let mut named = definition
        .model
        .keys()
        .chain(definition.reasoning_effort.keys());
    named
        .find(|name| !known.contains(name))
        .map_or(Ok(()), |name| {
            let message = format!("{}: there is no runtime `{name}`", role.file.display());
            Err(Error::new(Code::InvalidAgent, message)
                .hint(format!("the runtimes are {}", known.join(", "))))
        })
}
