//! The layers, checked and merged.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alp_model::{Code, Error};
use anyhow::Result;
use serde_json::Value;

use crate::format::{MACHINE_KEYS, OTHER_KEYS, SettingsFile};
use crate::json::Document;
use crate::task::Options;
use crate::{Environment, Project, StateHome, VerifyCommand, files, nearest};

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
    /// `None` where the machine does not say.
    pub presets: Option<Vec<String>>,
    /// Existing directories, with symlinks resolved.
    pub write_paths: Vec<PathBuf>,
    pub runtimes: Option<Vec<String>>,
    /// Absolute, like `expose`; they need not exist.
    pub hide: Vec<PathBuf>,
    pub expose: Vec<PathBuf>,
    pub router: Option<String>,
    pub plugin_config: BTreeMap<String, Value>,
    pub verify: Vec<VerifyCommand>,
    /// The machine's.
    pub task_defaults: Options,
    /// They count only once they are trusted.
    pub project_defaults: Options,
    pub avoids_overlays: bool,
    /// Keys that were ignored but look meant for alp.
    pub warnings: Vec<String>,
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
            settings.warn_of_misspellings(&document);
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
        if !file.verify.commands.is_empty() {
            let ignored = document.error("verify", "ignored, as it belongs in a project's file");
            self.warnings.push(ignored.message);
        }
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
            (path == "/").then_some("would hide every program")
        })?;
        self.expose = paths(
            document,
            env,
            "sandbox.expose",
            &file.sandbox.expose,
            touches_state,
        )?;
        self.task_defaults = file.task_defaults;
        self.avoids_overlays = file.sandbox.overlay == Some(false);
        self.presets = file.toolchain.presets;
        self.runtimes = file.runtimes;
        self.router = file.plugins.router;
        let configs = file.plugins.config.into_iter();
        self.plugin_config = configs
            .map(|(name, config)| (name, config.into()))
            .collect();
        Ok(())
    }

    fn take_project(&mut self, document: &Document, machine_file: &Path) -> Result<(), Error> {
        if let Some(key) = MACHINE_KEYS
            .iter()
            .find(|key| document.content.get(key).is_some())
        {
            let refusal = document.error(
                key,
                "only the machine's settings may hold this, not a project's",
            );
            return Err(refusal.hint(format!("move it to {}", machine_file.display())));
        }
        let mut declared = BTreeMap::new();
        let file = read(document)?;
        self.project_defaults = file.task_defaults.or(&self.project_defaults);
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

    fn warn_of_misspellings(&mut self, document: &Document) {
        let keys = document
            .content
            .as_object()
            .into_iter()
            .flat_map(|object| object.keys());
        for key in keys.take(100) {
            let meant = nearest(key, MACHINE_KEYS.iter().chain(&OTHER_KEYS));
            if let Some(meant) = meant.filter(|meant| meant != key) {
                let ignored = document.error(key, format!("ignored; did you mean `{meant}`?"));
                self.warnings.push(ignored.message);
            }
        }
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
