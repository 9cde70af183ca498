use std::path::PathBuf;
use std::process::ExitCode;

use alp_plugins::{Inspection, Kind, Plugin, contract};
use alp_settings::Environment;
use anyhow::Result;
use serde_json::json;

use crate::output;

/// Load a plugin, and show what it is and what it can reach
#[derive(clap::Args)]
pub struct Args {
    /// A name from `alp plugin list`, a plugin's directory, or a .wasm file
    #[arg(default_value = ".")]
    plugin: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let plugins = super::open(env)?;
    let path = super::absolute(&args.plugin, env);
    let name = args.plugin.to_string_lossy();
    let plugin = match plugins.on_machine(&name)? {
        Some(plugin) => plugin,
        None if path.exists() || name.contains(['/', '.']) => plugins.at(&path)?,
        None => plugins.named(&name)?,
    };
    let inspection = plugins.inspect(&plugin)?;
    if args.json {
        let manifest = &plugin.manifest;
        output::json(&json!({
            "name": manifest.name,
            "version": manifest.version,
            "kind": manifest.kind,
            "description": manifest.description,
            "origin": plugin.origin,
            "contract": contract::VERSION,
            "sha256": plugin.sha256,
            "bytes": inspection.bytes,
            "timeoutMs": manifest.timeout().as_millis(),
            "config": manifest.config,
            "imports": inspection.imports,
            "presets": inspection.presets,
            "adapter": inspection.adapter,
            "formats": inspection.formats,
        }))?;
    } else {
        for (label, value) in rows(&plugin, &inspection) {
            output::line(format!("{label:<12}{value}"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

pub fn rows(plugin: &Plugin, inspection: &Inspection) -> Vec<(&'static str, String)> {
    let manifest = &plugin.manifest;
    let imports = |prefix: &str| {
        inspection
            .imports
            .iter()
            .any(|name| name.starts_with(prefix))
    };
    let reach = [
        ("alp:plugin/facts", "the facts of a run"),
        ("wasi:", "WASI with no files, network or environment"),
    ];
    let reach: Vec<_> = reach
        .iter()
        .filter(|(prefix, _)| imports(prefix))
        .map(|(_, text)| *text)
        .collect();
    let mut rows = vec![
        ("name", manifest.name.clone()),
        ("version", manifest.version.clone()),
        (
            "kind",
            format!("{} of {}", manifest.kind, contract::VERSION),
        ),
        ("origin", plugin.origin.to_string()),
        ("sha256", plugin.sha256.clone()),
        ("size", format!("{} KB", inspection.bytes / 1000)),
        (
            "time limit",
            format!("{} ms a call", manifest.timeout().as_millis()),
        ),
        (
            "imports",
            if reach.is_empty() {
                "nothing".into()
            } else {
                reach.join("; ")
            },
        ),
        ("config", json!(manifest.config).to_string()),
    ];
    rows.extend(manifest.description.clone().map(|text| ("about", text)));
    rows.extend(
        plugin
            .provenance
            .iter()
            .map(|provenance| ("from", alp_model::redact(&provenance.pinned).into_owned())),
    );
    rows.extend(powers(plugin, inspection));
    rows
}

/// What the plugin may do, including what a preset would open and what an adapter would start and see.
pub fn powers(plugin: &Plugin, inspection: &Inspection) -> Vec<(&'static str, String)> {
    let may = match plugin.manifest.kind {
        Kind::Evaluator => {
            "read the workspace's files and the checks' output, run the checks again, and judge work"
        }
        Kind::Router => "decide who may call whom, and each role's instructions, tools and model",
        Kind::Toolchain => "open caches and hosts to sandboxes, and set their variables",
        Kind::Backlog => {
            "read the backlogs that you name, say what their tasks and checks are, and edit them in a commit"
        }
        Kind::RuntimeAdapter => {
            "read your settings and logins, and start a program with them in a sandbox"
        }
    };
    let mut rows = vec![("may", may.to_owned())];
    rows.extend(
        inspection
            .formats
            .iter()
            .map(|format| ("reads", format.clone())),
    );
    for (preset, needs) in inspection.presets.iter().zip(&inspection.needs) {
        rows.push((
            "preset",
            format!("{}: {}", preset.name, preset.caches.join(" ")),
        ));
        rows.push(("hosts", needs.hosts.join(" ")));
        rows.push((
            "sets",
            Vec::from_iter(
                preset
                    .variables
                    .iter()
                    .map(|set| format!("{}={}", set.name, set.value)),
            )
            .join(" "),
        ));
        rows.extend(
            needs
                .installs
                .iter()
                .map(|install| ("installs", install.command.clone())),
        );
    }
    if let Some(adapter) = &inspection.adapter {
        rows.push(("runs", adapter.executable.clone()));
        rows.push(("variables", adapter.variables.join(" ")));
        rows.push(("login", adapter.login_paths.join(" ")));
    }
    rows.retain(|(_, value)| !value.is_empty());
    rows
}
