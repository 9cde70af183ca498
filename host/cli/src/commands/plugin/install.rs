use std::path::PathBuf;
use std::process::ExitCode;

use alp_plugins::{Inspection, Kind, Manifest, authoring};
use alp_settings::Environment;
use alp_settings::trust::refuse_inside_sandbox;
use anyhow::Result;
use serde_json::json;

use crate::output;

/// Check, precompile and pin a plugin
///
/// Replaces an installed plugin of the same name. It never builds: a build runs the project's code
/// with no sandbox.
#[derive(clap::Args)]
pub struct Args {
    /// A plugin's directory, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// The name to install it under [default: the manifest's, else the file's]
    #[arg(long)]
    name: Option<String>,
    /// Copy an evaluator or a router to this project's .alp/plugins/, to be committed
    #[arg(long)]
    project: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    refuse_inside_sandbox()?;
    let plugins = super::open(env)?;
    let path = super::absolute(&args.plugin, env);
    let mut plugin = plugins.at(&path)?;
    if let Some(name) = args.name {
        plugin.manifest.name = name;
    }
    if authoring::is_stale(&path) {
        output::warning(
            "its sources are newer than plugin.wasm: `alp plugin build` brings it up to date",
        );
    }
    let Manifest {
        name,
        version,
        kind,
        ..
    } = &plugin.manifest;
    if args.project {
        let place = plugins.ship(&plugin)?;
        output::line(format!(
            "copied {kind} `{name}` {version} to {}",
            place.display()
        ))?;
        output::note("next: alp trust plugins");
        return Ok(ExitCode::SUCCESS);
    }
    let inspection = plugins.install(&plugin)?;
    output::line(format!(
        "installed {kind} `{name}` {version}, sha256 {}",
        plugin.sha256
    ))?;
    for (label, value) in super::inspect::powers(&inspection) {
        output::note(format!("{label} {value}"));
    }
    output::note(format!("use it: {}", usage(name, *kind, &inspection)));
    Ok(ExitCode::SUCCESS)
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
        Kind::Router => setting(json!({"plugins": {"router": name}})),
        Kind::Toolchain => {
            let presets: Vec<_> = inspection
                .presets
                .iter()
                .map(|preset| &preset.name)
                .collect();
            setting(json!({"toolchain": {"presets": presets}}))
        }
    }
}
