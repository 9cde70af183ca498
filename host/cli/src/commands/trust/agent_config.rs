use std::process::ExitCode;

use alp_engine::Engine;
use alp_settings::Environment;
use anyhow::Result;

use crate::output;
use crate::shared::confirm;
use crate::shared::project::ProjectArg;

/// Approve the project's skills, commands, hooks, variables and MCP servers, so that agents load them
///
/// Prints them and asks for `yes` on a terminal. Agents get a copy of these very bytes, whatever
/// the checkout comes to hold. Exits 1 if it is refused, or if the project has none.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Take the approval back
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let engine = Engine::open(env, &args.project.open(env)?.1.root)?;
    let root = engine.project.root.display();
    if args.revoke {
        engine.trust_agent_config(None)?;
        output::line(format!("The agents' set-up in {root} is not trusted."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (now, trusted) = engine.agent_config(&engine.plugins.adapter_names())?;
    if now.is_empty() {
        output::note(format!("{root} has no set-up for agents."));
        return Ok(ExitCode::FAILURE);
    }
    for (path, file) in &now {
        let is_known = trusted
            .as_ref()
            .is_some_and(|trusted| trusted.get(path) == Some(file));
        output::line(format!(
            "{path:?}  ·  {} bytes{}",
            file.0.len(),
            if is_known { "  ·  as trusted" } else { "" }
        ))?;
        // Don't print Markdown files: a skill's prose can be long, and runs nothing.
        if let Some(text) = str::from_utf8(&file.0)
            .ok()
            .filter(|_| !is_known && path.extension().is_none_or(|ending| ending != "md"))
        {
            output::page(confirm::quoted(text))?;
        }
    }
    if !confirm::ask("Agents will load and run these, inside their sandbox.")? {
        return Ok(ExitCode::FAILURE);
    }
    engine.trust_agent_config(Some(&now))?;
    output::line("Trusted. After an edit, run this again.")?;
    Ok(ExitCode::SUCCESS)
}
