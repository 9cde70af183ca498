//! Plugins installed on this machine: `<state home>/plugins/<name>/{installed.json,<sha256>.wasm}`.
//!
//! The record is written last and by rename, so an install that dies leaves the old version working.

use std::fs;
use std::path::Path;

use alp_model::{Code, Error};
use alp_settings::files;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::catalog::entries;
use crate::contract::{
    self, Decision, Description, Event, LaunchPlan, LaunchRequest, RouteRequest, Source, UserFile,
};
use crate::plugin::Wasm;
use crate::{Kind, Manifest, Origin, Plugin, Plugins, Provenance, adapter, toolchain};

const FORMAT: u32 = 1;
const RECORD: &str = "installed.json";
const MAX_RECORD_BYTES: u64 = 4 << 20;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    sha256: String,
    manifest: Manifest,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    provenance: Option<Provenance>,
}

/// What loading a plugin showed.
#[derive(Debug, Serialize)]
pub struct Inspection {
    pub bytes: usize,
    pub imports: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub presets: Vec<contract::Preset>,
    /// What each preset's projects need.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<contract::Needs>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub adapter: Option<Description>,
    /// What a backlog plugin reads.
    pub formats: Vec<String>,
}

#[derive(Debug)]
pub struct Health {
    pub name: String,
    pub origin: Origin,
    /// The manifest of a plugin that is ready to run, or what is wrong with it.
    pub state: Result<Manifest, Error>,
}

impl Plugins {
    /// Each installed plugin, or why its record cannot be read.
    pub fn installed(&self) -> Vec<(String, Result<Plugin>)> {
        let read = |name: String| {
            self.installed_named(&name)
                .transpose()
                .map(|plugin| (name, plugin))
        };
        entries(&self.installed_directory)
            .into_iter()
            .filter_map(read)
            .collect()
    }

    pub(crate) fn installed_named(&self, name: &str) -> Result<Option<Plugin>> {
        if Manifest::check_name(name).is_err() {
            return Ok(None);
        }
        let place = self.installed_directory.join(name);
        let file = place.join(RECORD);
        let Some(text) = files::read_optional_text(&file, MAX_RECORD_BYTES)? else {
            return Ok(None);
        };
        let problem = match serde_json::from_str::<Record>(&text) {
            Ok(Record {
                version: FORMAT,
                sha256,
                manifest,
                provenance,
            }) if manifest.name == name && is_digest(&sha256) => {
                return Ok(Some(self.configured(Plugin {
                    manifest,
                    origin: Origin::Installed,
                    code: Wasm::Pinned(place.join(format!("{sha256}.wasm"))),
                    sha256,
                    settings: Map::new(),
                    provenance,
                })));
            }
            Ok(record) if record.version > FORMAT => "is from a newer alp",
            _ => "is damaged",
        };
        let error = Error::new(
            Code::PluginChanged,
            format!("plugin `{name}`: {} {problem}", file.display()),
        );
        Err(error
            .hint("install it again with `alp plugin install`")
            .into())
    }

    /// Reads the plugin at `path`: a directory with a manifest and a component, or a component file. A component with no manifest
    /// beside it is named after its file, and its exports decide its kind.
    pub fn at(&self, path: &Path) -> Result<Plugin> {
        let beside = path.with_file_name("");
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let plugin = if path.is_dir() {
            self.at_directory(path)?
        } else if beside.join(Manifest::FILE).exists()
            && let manifest = Manifest::read(&beside)?
            && (path.ends_with(Plugin::COMPONENT)
                || manifest.name.replace('_', "-") == stem.replace('_', "-"))
        {
            Plugin::read(manifest, path, Origin::File)?
        } else {
            self.without_manifest(Plugin::read(
                Manifest::new(&stem, "0.0.0", Kind::Evaluator),
                path,
                Origin::File,
            )?)?
        };
        Ok(plugin)
    }

    /// Sets the kind of a plugin that has no manifest, from the world that it exports.
    pub(crate) fn without_manifest(&self, mut plugin: Plugin) -> Result<Plugin> {
        plugin.manifest.kind = self.loader.world(&plugin)?.0.unwrap_or(Kind::Evaluator);
        Ok(plugin)
    }

    pub fn at_directory(&self, directory: &Path) -> Result<Plugin> {
        Plugin::read(
            Manifest::read(directory)?,
            &directory.join(Plugin::COMPONENT),
            Origin::File,
        )
    }

    /// Compiles and starts the plugin, checks the type of each export, and calls the exports that need no input.
    pub fn inspect(&self, plugin: &Plugin) -> Result<Inspection> {
        let bytes = plugin.wasm()?.len();
        let mut guest = self.loader.start(plugin, None)?;
        let (_, imports) = self.loader.world(plugin)?;
        let mut found = Inspection {
            bytes,
            imports,
            presets: Vec::new(),
            needs: Vec::new(),
            adapter: None,
            formats: Vec::new(),
        };
        match plugin.manifest.kind {
            Kind::Router => guest
                .expect::<(RouteRequest, Option<Decision>), Result<Decision, String>>("route")?,
            Kind::Evaluator => {
                guest.expect::<(String,), Result<contract::Judgement, String>>("evaluate")?
            }
            Kind::Toolchain => {
                for name in self.names_in(plugin)? {
                    found
                        .presets
                        .push(toolchain::resolve(&mut guest, &name, &Value::Null)?);
                    found
                        .needs
                        .push(toolchain::needs(&mut guest, &name, &Value::Null)?);
                }
            }
            Kind::Backlog => {
                guest.expect::<(contract::BacklogSource, String), Result<Option<contract::Listing>, String>>("list-tasks")?;
                guest.expect::<(contract::SourceFile, String, String, String), Result<Option<Vec<u8>>, String>>("mark-done")?;
                found.formats = guest.call("formats", ())?;
            }
            Kind::RuntimeAdapter => {
                guest.expect::<(LaunchRequest,), Vec<String>>("wanted-files")?;
                guest.expect::<(LaunchRequest, Vec<UserFile>), Result<LaunchPlan, String>>(
                    "launch",
                )?;
                guest.expect::<(Source, Vec<String>), Vec<Event>>("read")?;
                guest.expect::<(Option<i32>,), Vec<Event>>("finish")?;
                found.adapter = Some(adapter::describe(&mut guest)?);
            }
        }
        Ok(found)
    }

    /// Checks, precompiles and pins a plugin, in place of any installed under its name.
    pub fn install(&self, plugin: &Plugin) -> Result<Inspection> {
        Manifest::check_name(plugin.name())?;
        Plugin::check_name_is_free(plugin.name())?;
        let inspection = self.inspect(&self.configured(plugin.clone()))?;
        for preset in &inspection.presets {
            if let Ok(taken) = self.preset(&preset.name)
                && taken.plugin != plugin.name()
            {
                let problem = format!(
                    "has a preset `{}`, and so has plugin `{}`",
                    preset.name, taken.plugin
                );
                return Err(plugin
                    .error(Code::PluginNameTaken, problem)
                    .hint("rename the preset")
                    .into());
            }
        }
        let replaced = self.installed_named(plugin.name()).ok().flatten();
        let place = self.installed_directory.join(plugin.name());
        files::write_atomically(
            &place.join(format!("{}.wasm", plugin.sha256)),
            plugin.wasm()?,
        )?;
        let record = Record {
            version: FORMAT,
            sha256: plugin.sha256.clone(),
            manifest: plugin.manifest.clone(),
            provenance: plugin.provenance.clone(),
        };
        files::write_json(&place.join(RECORD), &record)?;
        if let Some(old) = replaced.filter(|old| old.sha256 != plugin.sha256) {
            let _ = fs::remove_file(place.join(format!("{}.wasm", old.sha256)));
            self.loader.forget(&old.sha256);
        }
        Ok(inspection)
    }

    pub fn remove(&self, name: &str) -> Result<()> {
        let names = entries(&self.installed_directory);
        if !names.iter().any(|known| known == name) {
            let hint = if self.builtins().any(|builtin| builtin.name() == name) {
                "it is built in, and cannot be removed".to_owned()
            } else if self.shipped_named(name).is_some() {
                format!("the repository ships it: delete .alp/plugins/{name}")
            } else {
                "`alp plugin list` shows what is installed".to_owned()
            };
            return Err(Error::new(
                Code::PluginNotFound,
                format!("no plugin `{name}` is installed"),
            )
            .hint(hint)
            .into());
        }
        if let Ok(Some(plugin)) = self.installed_named(name) {
            self.loader.forget(&plugin.sha256);
        }
        let place = self.installed_directory.join(name);
        fs::remove_dir_all(&place).with_context(|| format!("cannot remove {}", place.display()))
    }

    /// Loads each installed plugin and each trusted one of the repository, for `alp doctor`.
    pub fn health(&self) -> Vec<Health> {
        let check = |origin, name, plugin: Result<Plugin>| {
            let state = plugin.and_then(|plugin| self.inspect(&plugin).map(|_| plugin.manifest));
            Health {
                name,
                origin,
                state: state.map_err(|error| Error::of(error.as_ref())),
            }
        };
        let installed = self
            .installed()
            .into_iter()
            .map(|(name, plugin)| check(Origin::Installed, name, plugin));
        let shipped = self.shipped().into_iter().map(|(name, shipped)| {
            check(
                Origin::Repository,
                name,
                shipped.and_then(crate::RepositoryPlugin::if_trusted),
            )
        });
        installed.chain(shipped).collect()
    }
}

fn is_digest(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}
