//! Loads the machine's and the project's settings files, checks them, and merges them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alp_model::network::HostPattern;
use alp_model::{Code, Error};
use anyhow::Result;
use serde_json::{Map, Value};

use crate::format::{AgentSettings, AgentSetup, Forbid, MACHINE_KEYS, PoolSettings, SettingsFile};
use crate::json::Document;
use crate::task::Options;
use crate::{Environment, Project, StateHome, VerifyCommand, files, unheeded};

const MAX_FILE_BYTES: u64 = 256 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Layer {
    pub file: PathBuf,
    pub content: Value,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// The files that exist, earliest first. Their `modes` is well formed; the router interprets it.
    pub layers: Vec<Layer>,
    /// `None` if the machine's settings have no `toolchain.presets`.
    pub presets: Option<Vec<String>>,
    /// Existing directories, with symlinks resolved.
    pub write_paths: Vec<PathBuf>,
    pub runtimes: Option<Vec<String>>,
    /// Absolute, like `expose`; they need not exist.
    pub hide: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
    pub router: Option<String>,
    pub verify: Vec<VerifyCommand>,
    pub machine: CommonSettings,
    /// The project's choices. Until the user trusts them, only those that make a run stricter apply.
    pub project: CommonSettings,
    pub avoids_overlays: bool,
    pub avoids_namespaces: bool,
    pub roles: BTreeMap<String, Options>,
    pub forbid: Forbid,
    pub agents: BTreeMap<String, AgentSettings>,
    pub agent_setup: AgentSetup,
    pub prices: BTreeMap<String, alp_model::cost::Price>,
    pub on_queue_end: Option<String>,
    pub pools: BTreeMap<String, PoolSettings>,
    /// Warnings about top-level keys that were ignored.
    pub warnings: Vec<String>,
}

/// The settings that both the machine's file and a project's may hold.
#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct CommonSettings {
    pub task_defaults: Options,
    pub plugin_config: BTreeMap<String, Map<String, Value>>,
    pub required_evaluators: Vec<String>,
    pub added_presets: Vec<String>,
}

impl CommonSettings {
    fn of(file: &SettingsFile) -> Self {
        Self {
            task_defaults: file.task_defaults.clone(),
            plugin_config: file.plugins.config.clone(),
            required_evaluators: file.plugins.require.clone(),
            added_presets: file.toolchain.add.clone(),
        }
    }

    /// Merges `top` into these choices. Where both have a value, `top` wins.
    #[must_use]
    pub fn under(mut self, top: Self) -> Self {
        self.task_defaults = top.task_defaults.or(&self.task_defaults);
        for (name, config) in top.plugin_config {
            self.plugin_config.entry(name).or_default().extend(config);
        }
        for (list, more) in [
            (&mut self.required_evaluators, top.required_evaluators),
            (&mut self.added_presets, top.added_presets),
        ] {
            list.retain(|name| !more.contains(name));
            list.extend(more);
        }
        self
    }

    /// Merges in only those of `top`'s choices that make a run stricter, since they need no trust.
    #[must_use]
    pub fn tightened_by(self, top: &Self) -> Self {
        let task_defaults = self.task_defaults.clone().tightened_by(&top.task_defaults);
        self.under(Self {
            task_defaults,
            required_evaluators: top.required_evaluators.clone(),
            ..Self::default()
        })
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }
}

impl Settings {
    pub fn load(env: &Environment, home: &StateHome, project: &Project) -> Result<Self> {
        let machine_file = home.settings_file();
        let mut layers = vec![machine_file.clone()];
        if let Some(directory) = project.directory(home) {
            layers
                .extend(["settings.json", "settings.local.json"].map(|name| directory.join(name)));
        }
        let mut settings = Self::default();
        for file in layers {
            let Some(text) = files::read_optional_text(&file, MAX_FILE_BYTES)? else {
                continue;
            };
            tracing::debug!(?file, "reading settings");
            let document = Document::parse(&file, &text, Code::InvalidSettings)?;
            if file == machine_file {
                settings.take_machine(&document, env, home)?;
            } else {
                settings.take_project(&document, &machine_file)?;
            }
            settings.warnings.extend(unheeded::foreign_keys(&document)?);
            let content = document.content;
            settings.layers.push(Layer { file, content });
        }
        Ok(settings)
    }

    pub fn json_schema() -> schemars::Schema {
        schemars::schema_for!(SettingsFile)
    }

    fn take_machine(
        &mut self,
        document: &Document,
        env: &Environment,
        home: &StateHome,
    ) -> Result<(), Error> {
        let file = read(document)?;
        unheeded::refuse_in_machine_file(document, &file)?;
        if file.runtimes.as_ref().is_some_and(Vec::is_empty) {
            return Err(document.error("runtimes", "an empty list would allow no runtime at all"));
        }
        let user_home = env.path("HOME").map(resolved);
        let too_wide = |path: &Path| {
            let is_wide = path == "/"
                || user_home
                    .as_ref()
                    .is_some_and(|home| home.starts_with(path));
            is_wide.then_some("holds the whole home directory; name a directory inside it")
        };
        let touches_state = |path: &Path| {
            let touches = path.starts_with(home.root()) || home.root().starts_with(path);
            touches.then_some("overlaps alp's own state, which no sandbox may reach")
        };
        let missing = |path: &Path| (!path.is_dir()).then_some("is not an existing directory");
        self.write_paths = paths(
            document,
            env,
            "toolchain.writePaths",
            &file.toolchain.write_paths,
            |path| too_wide(path).or(touches_state(path)).or(missing(path)),
        )?;
        self.hide = paths(document, env, "sandbox.hide", &file.sandbox.hide, |path| {
            let is_glob = path.to_string_lossy().contains(['*', '?', '[', '{']) && !path.exists();
            (path == "/")
                .then_some("would hide every program")
                .or(is_glob.then_some("is a pattern, which would hide nothing; name each path"))
        })?;
        self.expose = paths(
            document,
            env,
            "sandbox.expose",
            &file.sandbox.expose,
            touches_state,
        )?;
        self.machine = CommonSettings::of(&file);
        for (name, agent) in &file.agents {
            if let Some(error) = agent
                .hosts
                .iter()
                .flatten()
                .filter(|host| HostPattern::of_url(host).is_none())
                .find_map(|host| host.parse::<HostPattern>().err())
            {
                return Err(document.error(&format!("agents.{name}.hosts"), error));
            }
        }
        for (model, price) in file.prices {
            let price = [
                price.input,
                price.output,
                price.cache_read.unwrap_or(price.input),
                price.cache_write.unwrap_or(price.input),
            ];
            if price.iter().any(|dollars| *dollars < 0.0) {
                return Err(document.error("prices", format!("`{model}` has a price below 0")));
            }
            self.prices.insert(model, price);
        }
        self.agents = file.agents;
        self.agent_setup = file.agent_setup;
        self.on_queue_end = file.queue.on_end;
        self.roles = file.sandbox.roles;
        self.forbid = file.sandbox.forbid;
        self.avoids_namespaces = file.sandbox.namespaces == Some(false);
        let has_program =
            |pool: &PoolSettings| pool.command.first().is_some_and(|it| !it.is_empty());
        if let Some((name, _)) = file.pools.iter().find(|(_, pool)| !has_program(pool)) {
            let expected = r#"expected a program and its arguments, such as ["ssh", "HOST"]"#;
            return Err(document.error(&format!("pools.{name}.command"), expected));
        }
        self.pools = file.pools;
        self.avoids_overlays = file.sandbox.overlay == Some(false);
        self.presets = file.toolchain.presets;
        self.runtimes = file.runtimes;
        self.router = file.plugins.router;
        Ok(())
    }

    fn take_project(&mut self, document: &Document, machine_file: &Path) -> Result<(), Error> {
        if let Some(key) = MACHINE_KEYS.iter().find(|key| {
            document
                .content
                .pointer(&format!("/{}", key.replace('.', "/")))
                .is_some()
        }) {
            let refusal = document.error(
                key,
                "only the machine's settings may hold this, not a project's",
            );
            return Err(refusal.hint(format!("move it to {}", machine_file.display())));
        }
        let mut declared = BTreeMap::new();
        let file = read(document)?;
        self.project = std::mem::take(&mut self.project).under(CommonSettings::of(&file));
        for (index, command) in file.verify.commands.into_iter().enumerate() {
            let key = format!("verify.commands[{index}]");
            command.validate(document, &key)?;
            if let Some(first) = declared.insert(command.id.clone(), index) {
                let message = format!(
                    "`{}` is already the id of verify.commands[{first}]",
                    command.id
                );
                return Err(document.error(&format!("{key}.id"), message));
            }
            match self
                .verify
                .iter_mut()
                .find(|earlier| earlier.id == command.id)
            {
                Some(earlier) => *earlier = command,
                None => self.verify.push(command),
            }
        }
        Ok(())
    }
}

fn read(document: &Document) -> Result<SettingsFile, Error> {
    let file: SettingsFile = document.read()?;
    for (mode, roles) in &file.modes {
        for (role, choice) in roles {
            let key = format!("modes.{mode}.{role}");
            let names = [("model", &choice.model), ("runtime", &choice.runtime)];
            if choice.reasoning_effort.is_none() && names.iter().all(|(_, name)| name.is_none()) {
                return Err(document.error(&key, "set `model`, `reasoningEffort` or `runtime`"));
            }
            for (field, name) in names {
                // The name becomes an argument of the agent's CLI.
                if name
                    .as_ref()
                    .is_some_and(|name| name.trim().is_empty() || name.starts_with('-'))
                {
                    return Err(document.error(&format!("{key}.{field}"), "expected a name"));
                }
            }
        }
    }
    Ok(file)
}

fn resolved(path: PathBuf) -> PathBuf {
    path.canonicalize().unwrap_or(path)
}

fn paths(
    document: &Document,
    env: &Environment,
    key: &str,
    texts: &[String],
    objection: impl Fn(&Path) -> Option<&'static str>,
) -> Result<Vec<PathBuf>, Error> {
    let resolve = |(index, text): (usize, &String)| {
        let invalid = |why| document.error(&format!("{key}[{index}]"), format!("`{text}` {why}"));
        let path = env
            .expand(text)
            .ok_or_else(|| invalid("starts with a variable that is not set"))?;
        if !path.is_absolute() {
            return Err(invalid("must be absolute or start with `~/`"));
        }
        let path = resolved(path);
        objection(&path).map_or(Ok(path), |why| Err(invalid(why)))
    };
    texts.iter().enumerate().map(resolve).collect()
}
