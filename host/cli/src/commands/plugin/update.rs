use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_plugins::{Plugin, Plugins};
use alp_settings::Environment;
use alp_settings::trust::refuse_inside_sandbox;
use anyhow::{Result, ensure};

use super::install::{add_to_machine, add_to_project, agrees};
use crate::output;
use crate::shared::confirm;

/// Look again where plugins came from, show what has changed, and take the new ones
///
/// Covers the project's lock file and the machine's downloads. On a terminal it asks first.
#[derive(clap::Args)]
pub struct Args {
    /// By default all of them
    name: Option<String>,
    /// Only show what has changed; exits 1 if anything has
    #[arg(long)]
    check: bool,
}

fn lines(plugins: &Plugins, plugin: &Plugin) -> Result<Vec<String>> {
    let rows = super::inspect::rows(plugin, &plugins.inspect(plugin)?)
        .into_iter()
        .filter(|(label, _)| *label != "origin");
    Ok(rows
        .map(|(label, value)| format!("{label:<12}{value}"))
        .collect())
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    refuse_inside_sandbox()?;
    let plugins = super::open(env)?;
    let mut code = ExitCode::SUCCESS;
    let lock = plugins.lock()?.plugins;
    let installed = Vec::from_iter(
        plugins
            .installed()
            .into_iter()
            .flat_map(|(_, plugin)| plugin),
    );
    let pinned = |name: &str| lock.iter().find(|locked| locked.manifest.name == name);
    let of_machine = installed
        .iter()
        .filter(|plugin| pinned(plugin.name()).is_none())
        .filter_map(|plugin| {
            Some((
                &plugin.manifest,
                &plugin.sha256,
                plugin.provenance.as_ref()?,
            ))
        });
    let all = lock
        .iter()
        .map(|locked| (&locked.manifest, &locked.sha256, &locked.provenance))
        .chain(of_machine);
    let chosen = Vec::from_iter(
        all.filter(|(manifest, ..)| args.name.as_ref().is_none_or(|name| *name == manifest.name)),
    );
    ensure!(
        !chosen.is_empty() || args.name.is_none(),
        Error::new(
            Code::PluginNotFound,
            "no plugin of that name was downloaded"
        )
        .hint("one from a directory is updated by `alp plugin install`")
    );
    for (manifest, sha256, provenance) in chosen {
        let name = &manifest.name;
        let mut new = plugins.fetch(&provenance.source, None, env)?;
        new.manifest.name = name.clone();
        if (manifest, sha256) == (&new.manifest, &new.sha256) {
            output::line(format!("`{name}` {} is up to date", manifest.version))?;
            continue;
        }
        let at_hand = installed
            .iter()
            .cloned()
            .chain(
                plugins
                    .shipped_named(name)
                    .into_iter()
                    .flatten()
                    .map(|shipped| shipped.plugin),
            )
            .find(|old| old.name() == name && old.sha256 == *sha256);
        let before = at_hand
            .and_then(|old| lines(&plugins, &old).ok())
            .unwrap_or_default();
        let after = lines(&plugins, &new)?;
        output::line(format!(
            "`{name}` {} → {}",
            manifest.version, new.manifest.version
        ))?;
        for (sign, own, other) in [('-', &before, &after), ('+', &after, &before)] {
            own.iter()
                .filter(|line| !other.contains(line))
                .try_for_each(|line| output::line(format!("{sign} {line}")))?;
        }
        let is_pinned = pinned(name).is_some();
        // A pinned source was chosen by the repository, so updating a machine-wide plugin from it always needs confirmation.
        let question = if is_pinned && !new.manifest.kind.may_come_from_repository() {
            confirm::ask
        } else {
            agrees
        };
        match !args.check && question("Update it?")? {
            true if is_pinned => add_to_project(&plugins, &new)?,
            true => add_to_machine(&plugins, &new)?,
            false => code = ExitCode::FAILURE,
        }
    }
    Ok(code)
}
