use std::process::ExitCode;

use alp_model::Error;
use alp_model::text::{excerpt, head};
use alp_plugins::{Kind, Origin, Plugin};
use alp_settings::Environment;
use alp_settings::trust::TrustState;
use anyhow::Result;
use serde::Serialize;

use crate::output;

/// List the built-in and installed plugins, and those that this repository ships
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    name: String,
    origin: Origin,
    kind: Option<Kind>,
    version: Option<String>,
    sha256: Option<String>,
    trust: Option<TrustState>,
    error: Option<Error>,
}

impl Row {
    fn new(
        name: String,
        origin: Origin,
        plugin: Result<Plugin>,
        trust: Option<TrustState>,
    ) -> Self {
        let found = plugin.as_ref().ok();
        Self {
            name,
            origin,
            kind: found.map(|plugin| plugin.manifest.kind),
            version: found.map(|plugin| plugin.manifest.version.clone()),
            sha256: found.map(|plugin| plugin.sha256.clone()),
            trust,
            error: plugin
                .and_then(|plugin| plugin.verify())
                .err()
                .map(|error| Error::of(error.as_ref())),
        }
    }

    fn cells(&self) -> [String; 5] {
        let origin = match (&self.error, self.trust) {
            (Some(error), _) => format!("{}, unusable: {}", self.origin, error.message),
            (None, Some(trust)) => format!("{}, {trust}", self.origin),
            (None, None) => self.origin.to_string(),
        };
        let cells = [
            self.name.as_str(),
            self.kind.map_or("?", Kind::as_str),
            self.version.as_deref().unwrap_or("?"),
            head(self.sha256.as_deref().unwrap_or("?"), 12),
            &origin,
        ];
        cells.map(|cell| excerpt(cell, 300))
    }
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let plugins = super::open(env)?;
    let builtin =
        |plugin: Plugin| Row::new(plugin.name().to_owned(), Origin::BuiltIn, Ok(plugin), None);
    let mut rows: Vec<_> = plugins.builtins().map(builtin).collect();
    for (name, plugin) in plugins.installed() {
        rows.push(Row::new(name, Origin::Installed, plugin, None));
    }
    for (name, shipped) in plugins.shipped() {
        let trust = shipped.as_ref().ok().map(|shipped| shipped.trust);
        rows.push(Row::new(
            name,
            Origin::Repository,
            shipped.map(|shipped| shipped.plugin),
            trust,
        ));
    }
    if args.json {
        output::json(&rows)?;
        return Ok(ExitCode::SUCCESS);
    }
    let header = ["NAME", "KIND", "VERSION", "SHA-256", "ORIGIN"].map(str::to_owned);
    let table: Vec<_> = std::iter::once(header)
        .chain(rows.iter().map(Row::cells))
        .collect();
    let width = |column: usize| {
        table
            .iter()
            .map(|cells| cells[column].chars().count())
            .max()
            .unwrap_or_default()
    };
    let names = width(0);
    let versions = width(2);
    for [name, kind, version, sha256, origin] in &table {
        output::line(format!(
            "{name:names$}  {kind:15}  {version:versions$}  {sha256:12}  {origin}"
        ))?;
    }
    Ok(ExitCode::SUCCESS)
}
