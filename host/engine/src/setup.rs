//! One sandbox made ready: its plan, its variables, and the directories that live as long as it does.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::path::{Component, Path, PathBuf};

use alp_plugins::contract::BuildDirectory;
use alp_sandbox::{Mount, Placeholder, SandboxPlan};
use alp_workspace::Repository;
use anyhow::Result;

use crate::programs::show_search_path;
use crate::scratch::Scratch;
use crate::watch::Watch;
use crate::{Confinement, Engine};

pub type Variables = BTreeMap<OsString, OsString>;

/// They name sockets and directories that a sandbox does not have.
const OUTSIDE_VARIABLES: [&str; 7] = [
    "SSH_AUTH_SOCK",
    "TMUX",
    "TMUX_PANE",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMPDIR",
    "OLDPWD",
];

/// Whether joining `path` to a directory names something strictly inside it.
pub fn stays_inside(path: &Path) -> bool {
    let mut parts = path.components().peekable();
    parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(_)))
}

pub struct SandboxSetup {
    pub plan: SandboxPlan,
    pub variables: Variables,
    pub repository: Option<Repository>,
    pub executable_places: Vec<PathBuf>,
    pub scratch: Option<Scratch>,
    /// Where `scratch` goes.
    directory: PathBuf,
    placeholders: Vec<Placeholder>,
}

impl SandboxSetup {
    /// `variables` are those of the user's that this sandbox may have.
    pub fn prepare(
        engine: &Engine,
        confinement: &Confinement,
        directory: &Path,
        variables: Variables,
    ) -> Result<Self> {
        let repository = Repository::discover(&confinement.workspace)?;
        let executable_places = engine.executable_places(confinement, repository.as_ref());
        let mut setup = Self {
            plan: engine.workspace_plan(confinement, repository.as_ref(), &executable_places)?,
            variables,
            executable_places,
            repository,
            scratch: None,
            directory: directory.to_owned(),
            placeholders: Vec::new(),
        };
        if confinement.sandboxed {
            settle_in(&mut setup.plan, &mut setup.variables);
        }
        let presets = &confinement.toolchain.presets;
        for variable in presets.iter().flat_map(|preset| &preset.variables) {
            setup.set(&variable.name, &variable.value);
        }
        if confinement.sandboxed && !confinement.hide_workspace {
            let builds = presets.iter().flat_map(|preset| {
                // A mount on `build/` for one language must not cover another's files.
                let in_use = preset
                    .markers
                    .iter()
                    .any(|marker| confinement.workspace.join(marker).exists());
                preset
                    .build_directories
                    .iter()
                    .filter(move |build| in_use || !build.redirect.is_empty())
            });
            for (index, build) in builds.enumerate() {
                setup.make_room(confinement, build, &format!("build-{index}"))?;
            }
        }
        Ok(setup)
    }

    /// A directory of the sandbox's own. Most checks need none, and each mount costs time.
    pub fn open_scratch(&mut self) -> Result<PathBuf> {
        let scratch = self.scratch.take();
        let scratch = scratch.map_or_else(|| Scratch::create(&self.directory), Ok)?;
        self.plan.mount(&scratch.0, Mount::Writable);
        Ok(self.scratch.insert(scratch).0.clone())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Gives a tool somewhere else for its output, if the usual place is not writable.
    fn make_room(
        &mut self,
        confinement: &Confinement,
        build: &BuildDirectory,
        name: &str,
    ) -> Result<()> {
        let moved_by = build
            .redirect
            .iter()
            .find(|variable| variable.value == "{dir}");
        let moved_to =
            moved_by.and_then(|variable| self.variables.get(&OsString::from(&variable.name)));
        let usual = confinement
            .workspace
            .join(moved_to.map_or(Path::new(&build.path), Path::new));
        if matches!(
            self.plan.mount_over(&usual).1,
            Mount::Writable | Mount::Temporary
        ) {
            return Ok(());
        }
        if build.redirect.is_empty() {
            let inside = stays_inside(Path::new(&build.path));
            if inside
                && self
                    .repository
                    .as_ref()
                    .is_some_and(|repository| repository.ignores_directory(&usual))
                && let Some(placeholder) = Placeholder::hold(&usual)
            {
                self.placeholders.push(placeholder);
                self.plan.mount(usual, Mount::Temporary);
            }
            return Ok(());
        }
        let directory = self.open_scratch()?.join(name);
        fs::create_dir_all(&directory)?;
        for variable in &build.redirect {
            self.set(
                &variable.name,
                variable
                    .value
                    .replace("{dir}", &directory.to_string_lossy()),
            );
        }
        Ok(())
    }

    pub fn watch(&self, confinement: &Confinement) -> Result<Watch> {
        Watch::start(
            self.repository.as_ref(),
            &confinement.scope,
            &self.plan,
            &self.executable_places,
        )
    }
}

/// Makes the user's variables true inside the sandbox.
pub fn settle_in(plan: &mut SandboxPlan, variables: &mut Variables) {
    for name in OUTSIDE_VARIABLES {
        variables.remove(&OsString::from(name));
    }
    if let Some(search_path) = variables.get_mut(&OsString::from("PATH")) {
        show_search_path(plan, search_path);
    }
}
