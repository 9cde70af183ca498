//! An agent CLI's own files: those that its adapter may read, and the few that its sandbox sees.

use std::path::{Path, PathBuf};

use alp_plugins::contract::{LaunchPlan, StateContent, UserFile};
use alp_sandbox::{Places, SandboxPlan};
use alp_settings::Environment;
use alp_settings::files::read_text;
use anyhow::Result;
use walkdir::WalkDir;

use crate::confinement::stays_inside;
use crate::secrets::names_variable;
use crate::{Engine, Runtime};

/// Where a program called `NAME` keeps its files, and where all agents keep skills.
const USUAL_PLACES: &str =
    "~/.NAME ~/.config/NAME ~/.cache/NAME ~/.local/share/NAME ~/.local/state/NAME ~/.agents";
const SCRIPT_ENDINGS: [&str; 5] = ["sh", "py", "js", "mjs", "rb"];
const FILE_BYTES: u64 = 1 << 20;
/// A directory of skills or rules often holds links to where the user keeps them.
const LINK_DEPTH: usize = 2;

pub struct AgentFiles {
    /// The CLI's directories and files, with links unresolved. Links in them are trusted, since the user made them.
    places: Vec<PathBuf>,
    logins: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    /// An empty list, used to ask whether agents can write a path.
    list: Places,
    env: Environment,
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "\"'`\\,;:=()[]<>|&".contains(c))
}

impl AgentFiles {
    fn holds(&self, path: &Path) -> bool {
        let is_below = |place: &PathBuf| {
            path.strip_prefix(place)
                .is_ok_and(|rest| rest == "" || stays_inside(rest))
        };
        self.places.iter().any(is_below) && !self.list.is_written(path)
    }

    fn is_hidden(&self, real: &Path) -> bool {
        self.hidden.iter().any(|root| real.starts_with(root))
    }

    /// The file that a word in the user's settings names, as `~/bin/hook` or `{file:/key}` does.
    fn file_named_by(&self, word: &str) -> Option<PathBuf> {
        let word = word.replace("${HOME}", "~");
        let path = self.env.expand(word.trim_matches(['{', '}']))?;
        (path.is_absolute() && path.is_file() && !self.list.is_written(&path)).then_some(path)
    }

    /// Whether the adapter may read `path`, which leads to `real`, though the sandbox does not show it.
    pub fn may_read(&self, path: &Path, real: &Path) -> bool {
        !self.is_hidden(real) && (self.holds(path) || self.is_named_in_settings(path))
    }

    fn is_named_in_settings(&self, path: &Path) -> bool {
        let files = self
            .logins
            .iter()
            .flat_map(|login| WalkDir::new(login).max_depth(1));
        let mut texts = files
            .flatten()
            .flat_map(|file| read_text(file.path(), FILE_BYTES));
        texts.any(|text| {
            words(&text)
                .filter_map(|word| self.file_named_by(word))
                .any(|named| named == path)
        })
    }
}

impl Engine {
    /// The login paths of every agent CLI, whether they exist or not.
    pub(crate) fn login_paths(&self) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        for name in self.plugins.adapter_names() {
            paths.extend(self.logins_of(&self.plugins.describe(&name)?.login_paths));
        }
        Ok(paths)
    }

    fn logins_of(&self, named: &[String]) -> Vec<PathBuf> {
        named
            .iter()
            .filter_map(|path| self.env.expand(path))
            .collect()
    }

    pub(crate) fn agent_files(&self, runtime: &Runtime) -> Result<AgentFiles> {
        let logins = self.login_paths()?;
        let list = self.no_places();
        let mut places = self.paths_in(&USUAL_PLACES.replace("NAME", &runtime.name));
        let own_logins = self.logins_of(&runtime.description.login_paths);
        places.extend(own_logins.iter().map(|login| login.with_file_name("")));
        for (name, value) in &self.env.variables {
            let name = name.to_string_lossy();
            let mut patterns = runtime.description.variables.iter();
            if !name.starts_with("XDG_") && patterns.any(|pattern| names_variable(pattern, &name)) {
                places.push(value.into());
            }
        }
        let settings = self.settings.agents.get(&runtime.name);
        let copied = settings.iter().flat_map(|own| own.files.values());
        places.extend(copied.map(|path| {
            self.env
                .expand_or_keep("~")
                .join(path.trim_start_matches("~/"))
        }));
        let xdg = self.paths_in("$XDG_CONFIG_HOME $XDG_DATA_HOME");
        places.retain(|place| {
            let is_narrow = place
                .canonicalize()
                .is_ok_and(|real| !list.is_too_wide(&real));
            place.is_absolute() && is_narrow && !xdg.contains(place)
        });
        places.extend(logins.iter().cloned());
        Ok(AgentFiles {
            places,
            logins,
            hidden: self.hidden_roots(),
            list,
            env: self.env.clone(),
        })
    }

    /// Shows what `launch` links to among the CLI's files, and the files that it has taken over from the
    /// user's settings, such as a hook's script. The CLI's history and its other projects stay out.
    pub(crate) fn show_agent_files(
        &self,
        runtime: &Runtime,
        prompt: &str,
        reviewers_command: Option<&str>,
        launch: &LaunchPlan,
        settings: &[UserFile],
        plan: &mut SandboxPlan,
    ) -> Result<()> {
        let own = self.agent_files(runtime)?;
        let mut places = own.list.clone();
        let mut passed_on = Vec::from_iter(launch.arguments.iter());
        passed_on.extend(launch.set_variables.iter().map(|variable| &variable.value));
        for file in &launch.state_files {
            match &file.content {
                StateContent::Text(text) => passed_on.push(text),
                StateContent::Link(target) if own.holds(target.as_ref()) => {
                    add_linked(&mut places, &own, target.as_ref());
                }
                StateContent::Link(_) | StateContent::Directory => {}
            }
        }
        // Ignore texts that contain the prompt: another agent may have written it, and must not choose which files are shown.
        passed_on.retain(|text| prompt.is_empty() || !text.contains(prompt));
        let users = settings.iter().filter(|file| own.holds(file.path.as_ref()));
        let named = users.flat_map(|file| words(&file.content)).filter(|word| {
            word.starts_with(['/', '~', '$']) && passed_on.iter().any(|text| text.contains(word))
        });
        let command = self
            .settings
            .agents
            .get(&runtime.name)
            .map(|own| &own.command);
        let named = named.chain(command.into_iter().flatten().map(String::as_str));
        for file in named.filter_map(|word| own.file_named_by(word)) {
            places.add(&file);
            places.add_script(&file);
        }
        if let Some(command) = reviewers_command {
            add_command(&mut places, &own, command);
        }
        let logins = Vec::from_iter(own.logins.iter().flat_map(|login| login.canonicalize()));
        places.show_in(plan, &|path| {
            own.is_hidden(path) || logins.iter().any(|login| login == path)
        });
        Ok(())
    }
}

/// Adds the program that `command` starts with, and the script that it is given, as in `python3 ~/review.py`.
fn add_command(places: &mut Places, own: &AgentFiles, command: &str) {
    let words = words(command).filter(|word| !word.is_empty());
    let mut files = words.map(|word| own.file_named_by(word));
    if let Some(program) = files.next().flatten() {
        places.add_program(&program);
    }
    let is_script = |file: &PathBuf| {
        file.extension()
            .is_some_and(|ending| SCRIPT_ENDINGS.iter().any(|known| ending == *known))
    };
    if let Some(script) = files.next().flatten().filter(is_script) {
        places.add(&script);
    }
}

fn add_linked(places: &mut Places, own: &AgentFiles, target: &Path) {
    places.add(target);
    for entry in WalkDir::new(target)
        .max_depth(LINK_DEPTH)
        .into_iter()
        .flatten()
    {
        if entry.path().is_symlink() {
            places.add(entry.path());
        }
    }
    // An instruction file can import others with `@PATH`, so show those too.
    let text = read_text(target, FILE_BYTES).unwrap_or_default();
    let imports = words(&text).filter_map(|word| word.strip_prefix('@'));
    for import in imports.filter(|import| import.ends_with(".md")) {
        places.add(
            &target
                .with_file_name("")
                .join(own.env.expand_or_keep(import)),
        );
    }
}
