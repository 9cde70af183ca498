use std::io::IsTerminal;
use std::path::PathBuf;
use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_plugins::{Inspection, Kind, Manifest, Plugin, Plugins, authoring, sharing};
use alp_settings::Environment;
use alp_settings::trust::refuse_inside_sandbox;
use anyhow::{Result, ensure};
use serde_json::json;

use crate::output;
use crate::shared::confirm;

/// Show what a plugin may do, then precompile and pin it
///
/// Replaces an installed plugin of the same name. On a terminal it asks before it installs a
/// download. It never builds: a build runs the project's code with no sandbox.
#[derive(clap::Args)]
pub struct Args {
    /// A directory, a .wasm file, an HTTPS URL, git+URL@REVISION#DIRECTORY, or an OCI reference
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// The name to install it under [default: the manifest's, else the file's]
    #[arg(long)]
    name: Option<String>,
    /// Install nothing unless the component has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,
    /// For this project: a download is pinned in .alp/plugins.lock, and a local evaluator or router copied to .alp/plugins/
    #[arg(long)]
    project: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    refuse_inside_sandbox()?;
    let plugins = super::open(env)?;
    let path = super::absolute(&args.plugin, env);
    let mut plugin = match args
        .plugin
        .to_str()
        .filter(|source| sharing::is_remote(source, &env.cwd))
    {
        Some(source) => plugins.fetch(source, args.sha256.as_deref(), env)?,
        None => plugins.at(&path)?,
    };
    let is_expected = args
        .sha256
        .is_none_or(|digest| digest.to_lowercase().trim_start_matches("sha256:") == plugin.sha256);
    ensure!(
        is_expected,
        Error::new(
            Code::PluginDigestMismatch,
            format!("its SHA-256 is {}, so nothing was installed", plugin.sha256)
        )
    );
    if let Some(name) = args.name {
        plugin.manifest.name = name;
    }
    if authoring::is_stale(&path) {
        output::warning(
            "its sources are newer than plugin.wasm: `alp plugin build` brings it up to date",
        );
    }
    super::inspect::powers(&plugin, &plugins.inspect(&plugin)?)
        .iter()
        .for_each(|(label, value)| output::note(format!("{label} {value}")));
    if plugin.provenance.is_some() && !agrees("Install it?")? {
        return Ok(ExitCode::FAILURE);
    }
    if args.project {
        add_to_project(&plugins, &plugin)
    } else {
        add_to_machine(&plugins, &plugin)
    }
    .map(|()| ExitCode::SUCCESS)
}

/// Asks on a terminal. Without one, the user's naming of the source counts as consent.
pub fn agrees(question: &str) -> Result<bool> {
    Ok(!std::io::stdin().is_terminal() || confirm::ask(question)?)
}

pub fn add_to_project(plugins: &Plugins, plugin: &Plugin) -> Result<()> {
    let Manifest {
        name,
        version,
        kind,
        ..
    } = &plugin.manifest;
    if let Some(provenance) = &plugin.provenance {
        output::line(format!(
            "pinned `{name}` in {}",
            plugins.pin(plugin, provenance)?.display()
        ))?;
        if !kind.may_come_from_repository() {
            return add_to_machine(plugins, plugin);
        }
    }
    output::line(format!(
        "copied {kind} `{name}` {version} to {}",
        plugins.ship(plugin)?.display()
    ))?;
    output::note("next: alp trust plugins");
    Ok(())
}

pub fn add_to_machine(plugins: &Plugins, plugin: &Plugin) -> Result<()> {
    let inspection = plugins.install(plugin)?;
    let Manifest {
        name,
        version,
        kind,
        ..
    } = &plugin.manifest;
    output::line(format!(
        "installed {kind} `{name}` {version}, sha256 {}",
        plugin.sha256
    ))?;
    output::note(format!("use it: {}", usage(name, *kind, &inspection)));
    Ok(())
}

fn usage(name: &str, kind: Kind, inspection: &Inspection) -> String {
    let setting = |value| format!("{value} in ~/.alp/settings.json");
    match kind {
        Kind::Evaluator => {
            format!("`verify: {{plugin: {name}}}` in a task, or `--require-evidence plugin:{name}`")
        }
        Kind::RuntimeAdapter => {
            format!("`executor: {name}` in a task, or a role's \"runtime\" in the settings")
        }
        Kind::Backlog => "name a source to `alp queue check` or `alp queue run`".to_owned(),
        Kind::Router => setting(json!({"plugins": {"router": name}})),
        Kind::Toolchain => {
            let presets: Vec<_> = inspection
                .presets
                .iter()
                .map(|preset| &preset.name)
                .collect();
            setting(json!({"toolchain": {"add": presets}}))
        }
    }
}
