//! Which plugin a name means: a built-in, else an installed one, else the repository's.

use std::collections::BTreeMap;
use std::path::PathBuf;

use alp_model::{Code, Error};
use alp_settings::trust::Trust;
use alp_settings::{AgentSettings, Project, Settings, StateHome, nearest};
use anyhow::Result;
use serde_json::{Map, Value};

use crate::wasm::Loader;
use crate::{Kind, Plugin};

/// The catalog of plugins. It reads the plugin directories on each request, and not in advance.
#[derive(Clone, Debug)]
pub struct Plugins {
    pub(crate) loader: Loader,
    pub(crate) installed_directory: PathBuf,
    /// `.alp/plugins`, unless the project's `.alp` is the state home.
    pub(crate) repository_directory: Option<PathBuf>,
    pub(crate) trust: Trust,
    pub(crate) router: Option<String>,
    pub(crate) runtimes: Option<Vec<String>>,
    pub(crate) acp_agents: BTreeMap<String, AgentSettings>,
    /// Plugin configs by name: first the machine's alone, then the machine's with a trusted project's merged over them.
    settings: [BTreeMap<String, Map<String, Value>>; 2],
    /// Required evaluators whose config comes from project settings that are not yet trusted. They may not run, since without
    /// that config they would judge by other rules.
    await_trust: Vec<String>,
}

impl Plugins {
    pub fn open(home: &StateHome, project: &Project, settings: &Settings) -> Result<Self> {
        let choices = alp_settings::trust::choices(home, project, settings).0;
        let whole = settings.machine.clone().under(settings.project.clone());
        let mut await_trust = settings.project.required_evaluators.clone();
        await_trust.retain(|name| whole.plugin_config.get(name) != choices.plugin_config.get(name));
        Ok(Self {
            loader: Loader::new(home.cache().join("plugins")),
            installed_directory: home.plugins(),
            repository_directory: project.directory(home).map(|alp| alp.join("plugins")),
            trust: Trust::open(home, project),
            router: settings.router.clone(),
            runtimes: settings.runtimes.clone(),
            acp_agents: settings
                .agents
                .clone()
                .into_iter()
                .filter(|(_, agent)| !agent.command.is_empty())
                .collect(),
            settings: [
                settings.machine.plugin_config.clone(),
                choices.plugin_config,
            ],
            await_trust,
        })
    }

    pub fn builtins(&self) -> impl Iterator<Item = Plugin> {
        Plugin::builtins().map(|plugin| self.configured(plugin))
    }

    /// The built-in plugins of a kind, then the installed ones whose records can be read.
    pub(crate) fn machine(&self, kind: Kind) -> impl Iterator<Item = Plugin> {
        let installed = std::iter::once_with(|| self.installed()).flatten();
        let all = self
            .builtins()
            .chain(installed.filter_map(|(_, plugin)| plugin.ok()));
        all.filter(move |plugin| plugin.manifest.kind == kind)
    }

    /// A built-in or installed plugin.
    pub fn on_machine(&self, name: &str) -> Result<Option<Plugin>> {
        match self.builtins().find(|plugin| plugin.name() == name) {
            Some(builtin) => Ok(Some(builtin)),
            None => self.installed_named(name),
        }
    }

    /// What `plugins.router` names.
    pub fn configured_router(&self) -> Option<&str> {
        self.router.as_deref()
    }

    /// The plugin of any kind, if it may run.
    pub fn named(&self, name: &str) -> Result<Plugin> {
        self.lookup(name)?
            .ok_or_else(|| self.not_found(&Kind::ALL, name).into())
    }

    fn lookup(&self, name: &str) -> Result<Option<Plugin>> {
        match self.on_machine(name)? {
            Some(plugin) => Ok(Some(plugin)),
            None => self
                .shipped_named(name)
                .map(|shipped| shipped?.if_trusted())
                .transpose(),
        }
    }

    /// The plugin, if it is of this kind and may run.
    pub(crate) fn find(&self, kind: Kind, name: &str) -> Result<Plugin> {
        let plugin = self
            .lookup(name)?
            .ok_or_else(|| self.not_found(&[kind], name))?;
        let actual = plugin.manifest.kind;
        if actual != kind {
            let wrong = plugin.error(
                Code::PluginWrongKind,
                format!("is of the kind `{actual}`, not `{kind}`"),
            );
            return Err(wrong
                .hint("`alp plugin list` shows each plugin's kind")
                .into());
        }
        if kind == Kind::Evaluator && self.await_trust.iter().any(|waiting| waiting == name) {
            let untrusted = plugin.error(
                Code::PluginUntrusted,
                "is required by the project's settings, whose config for it is not trusted",
            );
            return Err(untrusted
                .hint("read them, then run `alp trust verify`")
                .into());
        }
        Ok(plugin)
    }

    fn not_found(&self, kinds: &[Kind], name: &str) -> Error {
        let known = kinds.iter().flat_map(|&kind| self.machine(kind));
        let known: Vec<_> = known.map(|plugin| plugin.manifest.name).collect();
        let message = match kinds {
            [kind] => format!("there is no {kind} plugin `{name}`"),
            _ => format!("there is no plugin `{name}`"),
        };
        Error::new(Code::PluginNotFound, message).hint(choices(name, &known))
    }

    pub(crate) fn configured(&self, mut plugin: Plugin) -> Plugin {
        if let Some(settings) = self.settings
            [usize::from(plugin.manifest.kind.may_come_from_repository())]
        .get(plugin.name())
        {
            plugin.settings = settings.clone();
        }
        plugin
    }
}

pub(crate) fn choices(wanted: &str, known: &[String]) -> String {
    match nearest(wanted, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!(
            "choose from {}, or add one with `alp plugin install`",
            known.join(", ")
        ),
    }
}

/// The names in `directory`, in order, less hidden ones. A missing directory has none.
pub(crate) fn entries(directory: &std::path::Path) -> Vec<String> {
    let entries = std::fs::read_dir(directory).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries
        .map(|entry| entry.file_name().to_string_lossy().into_owned())
        .collect();
    names.retain(|name| !name.starts_with('.'));
    names.sort();
    names
}
