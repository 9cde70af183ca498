//! Asking toolchain plugins for presets. Paths are checked here as text, and again once resolved.

use alp_model::{Code, Error};
use anyhow::Result;
use serde_json::Value;

use crate::contract::{Clue, Needs, Preset, Proposal, Upkeep};
use crate::plugin::{is_variable_name, names_nothing, stays_inside};
use crate::wasm::Guest;
use crate::{Kind, Origin, Plugin, Plugins};

#[derive(Clone, Debug, PartialEq)]
pub struct NamedPreset {
    pub preset: Preset,
    pub needs: Needs,
    pub upkeep: Upkeep,
    pub plugin: String,
}

impl Plugins {
    pub fn builtin_presets(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for plugin in self
            .machine(Kind::Toolchain)
            .filter(|plugin| plugin.origin == Origin::BuiltIn)
        {
            names.extend(self.names_in(&plugin)?);
        }
        Ok(names)
    }

    pub fn preset_names(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for plugin in self.machine(Kind::Toolchain) {
            names.extend(self.names_in(&plugin)?);
        }
        Ok(names)
    }

    pub fn preset(&self, name: &str) -> Result<NamedPreset> {
        for plugin in self.machine(Kind::Toolchain) {
            if self.names_in(&plugin)?.iter().any(|known| known == name) {
                let question = format!("preset {name:?} {}", plugin.config(&Value::Null));
                let (preset, needs, upkeep) = self.loader.remembered(&plugin, &question, || {
                    let guest = &mut self.loader.start(&plugin, None)?;
                    Ok((
                        resolve(guest, name, &Value::Null)?,
                        needs(guest, name, &Value::Null)?,
                        upkeep(guest, name, &Value::Null)?,
                    ))
                })?;
                return Ok(NamedPreset {
                    preset,
                    needs,
                    upkeep,
                    plugin: plugin.manifest.name,
                });
            }
        }
        let unknown = Error::new(
            Code::PresetUnknown,
            format!("there is no toolchain preset `{name}`"),
        );
        Err(unknown
            .hint(crate::catalog::choices(name, &self.preset_names()?))
            .into())
    }

    /// The output directories that any toolchain plugin names, whichever presets are on. An installed plugin that fails is
    /// skipped, which only means that fewer directories are hidden.
    pub fn output_directories(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for plugin in self.machine(Kind::Toolchain) {
            let config = plugin.config(&Value::Null);
            let ask = || {
                let mut guest = self.loader.start(&plugin, None)?;
                if !guest.has("output-directories") {
                    return Ok(Vec::new());
                }
                let answer: Result<Vec<String>, String> =
                    guest.call("output-directories", (config.clone(),))?;
                answer.map_err(|message| plugin.failed(&message))
            };
            let question = format!("output directories {config}");
            match self.loader.remembered(&plugin, &question, ask) {
                Err(_) if plugin.origin != Origin::BuiltIn => {}
                answer => names.extend(answer?),
            }
        }
        // Drop empty names, which would match every path.
        names.retain(|name| !names_nothing(name));
        Ok(names)
    }

    /// Joins all toolchain plugins' proposals for a project. `look` reads the project's files at a path that a plugin asks for.
    pub fn propose(&self, look: &dyn Fn(&str) -> Vec<Clue>) -> Result<Proposal> {
        let mut all = Proposal::default();
        for plugin in self.machine(Kind::Toolchain) {
            let mut guest = self.loader.start(&plugin, None)?;
            let config = plugin.config(&Value::Null);
            if !guest.has("propose") {
                continue;
            }
            let paths: Result<Vec<String>, String> = guest.call("clues", (config.clone(),))?;
            let paths = paths.map_err(|message| plugin.failed(&message))?;
            if let Some(path) = paths.iter().find(|path| !stays_inside(path)) {
                let problem = format!("asks for `{path}`, which is not inside the project");
                return Err(plugin.bad_answer(problem));
            }
            let found = Vec::from_iter(paths.iter().flat_map(|path| look(path)));
            let answer: Result<Proposal, String> = guest.call("propose", (found, config))?;
            let proposal = answer.map_err(|message| plugin.failed(&message))?;
            all.tests.extend(proposal.tests);
            all.setup.extend(proposal.setup);
            all.services.extend(proposal.services);
        }
        Ok(all)
    }

    pub(crate) fn names_in(&self, plugin: &Plugin) -> Result<Vec<String>> {
        let config = plugin.config(&Value::Null);
        self.loader
            .remembered(plugin, &format!("names {config}"), || {
                let mut guest = self.loader.start(plugin, None)?;
                let names: Vec<String> = guest.call("names", (config.clone(),))?;
                if names.is_empty() {
                    // `names` cannot return an error, so call `resolve` to find out whether the config is bad.
                    resolve(&mut guest, "", &Value::Null)?;
                }
                Ok(names)
            })
    }
}

pub(crate) fn resolve(guest: &mut Guest, name: &str, config: &Value) -> Result<Preset> {
    let answer: Result<Preset, String> =
        guest.call("resolve", (name.to_owned(), guest.plugin.config(config)))?;
    let preset = answer.map_err(|message| guest.plugin.failed(&message))?;
    match problem_with(&preset) {
        Some(problem) => Err(guest
            .plugin
            .bad_answer(format!("gave a preset `{name}` that {problem}"))),
        None => Ok(preset),
    }
}

pub(crate) fn needs(guest: &mut Guest, name: &str, config: &Value) -> Result<Needs> {
    if !guest.has("needs-of") {
        return Ok(Needs::default());
    }
    let answer: Result<Needs, String> =
        guest.call("needs-of", (name.to_owned(), guest.plugin.config(config)))?;
    let needs = answer.map_err(|message| guest.plugin.failed(&message))?;
    match needs
        .directories
        .iter()
        .chain(&needs.build_caches)
        .find(|path| !stays_inside(path) || names_nothing(path))
    {
        Some(path) => Err(guest.plugin.bad_answer(format!(
            "gave a preset `{name}` that needs `{path}`, which is not inside the project"
        ))),
        None => Ok(needs),
    }
}

pub(crate) fn upkeep(guest: &mut Guest, name: &str, config: &Value) -> Result<Upkeep> {
    if !guest.has("upkeep-of") {
        return Ok(Upkeep::default());
    }
    let answer: Result<Upkeep, String> =
        guest.call("upkeep-of", (name.to_owned(), guest.plugin.config(config)))?;
    answer.map_err(|message| guest.plugin.failed(&message))
}

fn problem_with(preset: &Preset) -> Option<String> {
    for path in preset.caches.iter().chain(&preset.read_only) {
        let (base, rest) = path.split_once('/').unwrap_or((path, ""));
        let rest = rest.trim_start_matches('/');
        if !(matches!(base, "" | "~") || base.starts_with('$')) || !stays_inside(rest) {
            return Some(format!(
                "names `{path}`; a path is absolute, `~/…` or `$VARIABLE/…`, with no `..`"
            ));
        }
        if matches!(base, "" | "~" | "$HOME") && names_nothing(rest) {
            return Some(format!(
                "names `{path}`; no preset may open the root or the home directory"
            ));
        }
    }
    let mut builds = preset
        .build_directories
        .iter()
        .map(|directory| &directory.path);
    if let Some(path) = builds.find(|path| !stays_inside(path) || names_nothing(path)) {
        return Some(format!(
            "builds in `{path}`, which is not a directory inside the workspace"
        ));
    }
    let redirects = preset
        .build_directories
        .iter()
        .flat_map(|directory| &directory.redirect);
    let mut variables = preset.variables.iter().chain(redirects);
    let bad = variables
        .find(|variable| !is_variable_name(&variable.name) || variable.value.contains('\0'))?;
    Some(format!(
        "sets `{}`, which no environment can hold",
        bad.name
    ))
}
