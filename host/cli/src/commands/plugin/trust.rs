use std::process::ExitCode;

use alp_plugins::{Kind, Manifest, Plugins};
use alp_settings::{Environment, Settings};
use anyhow::Result;

use crate::output;
use crate::shared::confirm;
use crate::shared::project::ProjectArg;

/// Approve the evaluators and routers in the project's .alp/plugins/, so that alp may run them
///
/// Prints each one and asks for `yes` on a terminal. One changed byte in a plugin voids its
/// approval. Exits 1 if it is refused, or if the project ships no plugin.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    project: ProjectArg,
    /// Take the approval back
    #[arg(long)]
    revoke: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (home, project) = args.project.open(env)?;
    let plugins = Plugins::open(&home, &project, &Settings::load(env, &home, &project)?)?;
    let root = project.root.display();
    let found = plugins.shipped();
    if args.revoke {
        for (name, _) in &found {
            plugins.distrust(name)?;
        }
        output::line(format!("No plugin of {root} is trusted."))?;
        return Ok(ExitCode::SUCCESS);
    }
    let shipped = found
        .into_iter()
        .map(|(_, shipped)| shipped)
        .collect::<Result<Vec<_>>>()?;
    if shipped.is_empty() {
        output::note(format!(
            "{root} ships no plugin. `alp plugin install --project` adds one."
        ));
        return Ok(ExitCode::FAILURE);
    }
    output::line(format!("Plugins of {root}:"))?;
    for one in &shipped {
        let Manifest { name, kind, .. } = &one.plugin.manifest;
        let power = match kind {
            Kind::Router => {
                "It will decide who may call whom, and each role's instructions, tools and model."
            }
            _ => {
                "It will read the workspace's files, and judge work that a task or delegation names it for."
            }
        };
        output::page(format!(
            "\n{name}  ·  {kind}  ·  {}\nsha256 {}\n{power}",
            one.trust, one.plugin.sha256
        ))?;
        output::page(confirm::quoted(&toml::to_string(&one.plugin.manifest)?))?;
    }
    if !confirm::ask("alp will run these, with no files, network or environment of their own.")? {
        return Ok(ExitCode::FAILURE);
    }
    shipped.iter().try_for_each(|one| plugins.trust(one))?;
    output::line("Trusted, each until a byte of it changes.")?;
    Ok(ExitCode::SUCCESS)
}
