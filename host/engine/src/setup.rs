//! One sandbox made ready: its plan, its variables, and the directories that live as long as it does.

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir, own};
use alp_plugins::contract::BuildDirectory;
use alp_sandbox::{Mount, Placeholder, SandboxPlan, Service};
use alp_settings::StateHome;
use alp_workspace::{Checkout, Guard};
use anyhow::Result;

use crate::caches::unshare_dependencies;
use crate::confinement::{Confinement, MountedCopy, stays_inside};
use crate::logs::ServiceLog;
use crate::scratch::Scratch;
pub use crate::secrets::Variables;
use crate::turns::SLOT_VARIABLE;
use crate::watch::PlantedCodeWatch;
use crate::{Engine, SANDBOX_DIRECTORY};

/// These variables name sockets and directories that a sandbox does not have.
const OUTSIDE_VARIABLES: [&str; 7] = [
    "SSH_AUTH_SOCK",
    "TMUX",
    "TMUX_PANE",
    "XDG_RUNTIME_DIR",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMPDIR",
    "OLDPWD",
];

/// Turns off signing, since a sandbox has no signing key, and maintenance, which leaves its lock behind if it is killed.
const GIT_SETTINGS: &str =
    "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false'";

const EXCLUDE: &str = "info/exclude";
const EXCLUDE_BYTES: u64 = 16 << 20;

pub struct SandboxSetup {
    pub plan: SandboxPlan,
    pub variables: Variables,
    pub checkout: Option<Checkout>,
    pub executable_places: Vec<PathBuf>,
    pub proxy: Option<alp_proxy::Proxy>,
    /// None if it has no services.
    pub service_log: Option<ServiceLog>,
    _slot: std::fs::File,
    /// Holds the sandbox's own directory.
    scratch: Scratch,
    placeholders: Vec<Placeholder>,
}

impl SandboxSetup {
    /// `variables` are those of the user's that this sandbox may have.
    pub fn prepare(
        engine: &Engine,
        confinement: &Confinement,
        variables: Variables,
    ) -> Result<Self> {
        let checkout = engine.checkout(&confinement.workspace, confinement.sandboxed)?;
        let executable_places = engine.executable_places(confinement, checkout.as_ref());
        let (slot, slot_lock) = engine.take_slot()?;
        let mut setup = Self {
            plan: engine.workspace_plan(confinement, checkout.as_ref(), &executable_places)?,
            variables,
            executable_places,
            checkout,
            scratch: Scratch::create(&engine.home)?,
            placeholders: Vec::new(),
            proxy: None,
            service_log: None,
            _slot: slot_lock,
        };
        if confinement.sandboxed {
            drop_outside_variables(&mut setup.variables);
            setup.lend_objects(confinement)?;
            setup.unlist_hidden_files(confinement)?;
            setup.tighten(engine, confinement)?;
        } else if let Some(mounted_copy) = &confinement.mounted_copy {
            setup
                .variables
                .values_mut()
                .for_each(|value| point_into(mounted_copy, value));
        }
        setup.set(SLOT_VARIABLE, slot.to_string());
        if !confinement.hide_workspace && !confinement.researches {
            setup.add_services(engine, confinement);
        }
        let presets = &confinement.toolchain.presets;
        for variable in presets.iter().flat_map(|preset| &preset.variables) {
            setup.set(
                &variable.name,
                setup.filled(engine, confinement, &variable.value),
            );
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
            for (index, build) in builds
                .flat_map(|build| each_match(build, &confinement.workspace))
                .enumerate()
            {
                setup.make_room(engine, confinement, &build, &format!("build-{index}"))?;
            }
        }
        Ok(setup)
    }

    fn add_services(&mut self, engine: &Engine, confinement: &Confinement) {
        for service in confinement.options.services.iter().flatten() {
            self.plan.services.push(Service {
                run: service.run.0.clone(),
                ready: alp_shell::strict(&service.ready.0),
            });
        }
        self.service_log =
            (!self.plan.services.is_empty()).then(|| ServiceLog::new(engine.secrets()));
    }

    /// Adds what every sandbox gets besides its write scope: private caches, limits, hidden sockets and git's settings.
    fn tighten(&mut self, engine: &Engine, confinement: &Confinement) -> Result<()> {
        let layers = confinement
            .cache_layers
            .clone()
            .unwrap_or(self.scratch.path().join("caches"));
        engine.shield_caches(&mut self.plan, confinement, &layers)?;
        engine.open_home(&mut self.plan, confinement);
        engine.hide_sockets(&mut self.plan);
        if confinement.mounted_copy.is_none() {
            unshare_dependencies(&self.plan, confinement)?;
        }
        let top = self
            .checkout
            .as_ref()
            .map_or(&*confinement.workspace, Checkout::top);
        let owner = top.metadata().map(|found| (found.uid(), found.gid()))?;
        (self.plan.is_staged, self.plan.limits) = (
            engine.can_stage(),
            Some(engine.limits(&confinement.options)),
        );
        self.plan.guest_of = Some(owner).filter(|(user, _)| {
            *user != 0 && rustix::process::getuid().is_root() && self.plan.is_staged
        });
        self.plan.unsealed = Some(vec![top.to_owned()]);
        if confinement.is_closed() {
            engine.withhold_secret_variables(&mut self.variables, confinement);
        }
        let mut settings = self
            .variables
            .get(&OsString::from("GIT_CONFIG_PARAMETERS"))
            .map(|own| format!("{} ", own.display()))
            .unwrap_or_default();
        settings += GIT_SETTINGS;
        self.set("GIT_CONFIG_PARAMETERS", settings);
        // In a user namespace, root's files appear to belong to `nobody`, and ssh refuses such settings. Show copies instead.
        let included = Path::new("/etc/ssh/ssh_config.d")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .flat_map(|entry| entry.path().canonicalize());
        for file in included.filter(|_| !rustix::process::getuid().is_root()) {
            own::read(&file)
                .iter()
                .try_for_each(|text| self.cover(&file, text))?;
        }
        Ok(())
    }

    fn filled(&self, engine: &Engine, confinement: &Confinement, value: &str) -> String {
        let workspace = self.plan.inside(&confinement.workspace);
        value
            .replace("{workspace}", &workspace.to_string_lossy())
            .replace("{home}", &engine.env.expand_or_keep("~").to_string_lossy())
    }

    /// Mounts a writable directory of the sandbox's own.
    /// Done only on demand, since most checks need none and each mount costs time.
    pub fn open_scratch(&mut self) -> Result<PathBuf> {
        let own = self.scratch.path().join("own");
        own::create_dir_all(&own)?;
        let own = own.canonicalize()?;
        self.plan.mount(&own, Mount::Writable);
        Ok(own)
    }

    /// Shows `content`, read-only, in the place of the file at `path`.
    pub fn cover(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        self.plan.mount(path, Mount::file(content));
        Ok(())
    }

    /// The copy borrows git objects from the repository that it is mounted over.
    /// Mounts those elsewhere, and points `alternates` there.
    fn lend_objects(&mut self, confinement: &Confinement) -> Result<()> {
        let mounted_copy = confinement.mounted_copy.as_ref();
        let Some(mounted_copy) = mounted_copy.filter(|_| !confinement.hide_workspace) else {
            return Ok(());
        };
        // Lend only the origin's directory or one that is already visible: a writer can edit `alternates`, or plant a link.
        let lendable = |plan: &SandboxPlan, path: &Path, name: &str| {
            path.canonicalize().ok().filter(|real| {
                let is_origins = mounted_copy
                    .origin
                    .iter()
                    .any(|own| *real == own.join(name));
                real.is_dir() && (is_origins || plan.shows_all_of(real))
            })
        };
        for (number, (file, lenders)) in mounted_copy.alternates.iter().enumerate() {
            let mut listed = String::new();
            for (index, lender) in lenders.iter().enumerate() {
                let Some(objects) = lendable(&self.plan, lender, "objects") else {
                    continue;
                };
                let place = Path::new(SANDBOX_DIRECTORY).join(format!("git/{number}.{index}"));
                listed += &format!("{}/objects\n", place.display());
                if let Some(lfs) = lendable(&self.plan, &lender.with_file_name("lfs"), "lfs") {
                    self.plan.mount(place.join("lfs"), Mount::From(lfs));
                }
                // Also show it at its real path, which another lender's `alternates` may name.
                self.plan.show(&objects);
                self.plan.mount(place.join("objects"), Mount::From(objects));
            }
            self.cover(file, listed.as_bytes())?;
        }
        Ok(())
    }

    /// Makes hidden files in the working tree empty and ignored, so that `git add -A` and `git clean` pass them by.
    fn unlist_hidden_files(&mut self, confinement: &Confinement) -> Result<()> {
        let Some(repository) = self
            .checkout
            .as_ref()
            .map(|checkout| checkout.repository.clone())
            .filter(|_| !confinement.hide_workspace)
        else {
            return Ok(());
        };
        let work_tree = UntrustedDir::open_resolved(&repository.work_tree)?;
        let mut patterns = Vec::new();
        for path in &confinement.hidden {
            let path = self.plan.outside(path);
            if let Ok(inside) = path.strip_prefix(&repository.work_tree)
                && work_tree.is_file(inside)
            {
                patterns.extend(alp_workspace::exclusion(inside));
                self.cover(&path, b"")?;
            }
        }
        if patterns.is_empty() {
            return Ok(());
        }
        let git = UntrustedDir::open_resolved(&repository.common_dir)?;
        // Create the file if it is missing, since a mount needs one to cover. Both calls fail harmlessly if it exists.
        let _ = git.create_dir("info");
        let _ = git.create_new(EXCLUDE, 0o666);
        if git.is_file(EXCLUDE) {
            let content = [git.read(EXCLUDE, EXCLUDE_BYTES)?, patterns].concat();
            self.cover(&repository.common_dir.join(EXCLUDE), &content)?;
        }
        Ok(())
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
    }

    /// Gives a tool somewhere else for its output, if the usual place is not writable.
    fn make_room(
        &mut self,
        engine: &Engine,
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
        let usual = self.plan.outside(&usual);
        let is_ignored = || {
            self.checkout
                .as_ref()
                .is_some_and(|checkout| checkout.ignores_directory(&usual))
        };
        let breaks_rules = || {
            usual
                .strip_prefix(&confinement.workspace)
                .is_ok_and(|path| confinement.rules.violation(path).is_some())
                && !is_ignored()
        };
        if matches!(
            self.plan.mount_over(&usual).1,
            Mount::Writable | Mount::Temporary
        ) && !breaks_rules()
        {
            return Ok(());
        }
        if build.redirect.is_empty() {
            let inside = stays_inside(Path::new(&build.path));
            if inside
                && is_ignored()
                && let Some(placeholder) = Placeholder::hold(&usual)
            {
                self.placeholders.push(placeholder);
                self.plan.mount(usual, Mount::Temporary);
            }
            return Ok(());
        }
        let directory = self.open_scratch()?.join(name);
        own::create_dir_all(&directory)?;
        for variable in &build.redirect {
            self.set(
                &variable.name,
                self.filled(engine, confinement, &variable.value)
                    .replace("{dir}", &directory.to_string_lossy()),
            );
        }
        Ok(())
    }

    pub fn watch(&self, confinement: &Confinement, home: &StateHome) -> Result<PlantedCodeWatch> {
        let guard = self
            .checkout
            .as_ref()
            .filter(|_| confinement.scope.is_writer())
            .map(Guard::capture);
        let mut watch = PlantedCodeWatch::start(
            guard,
            &self.plan,
            confinement.sandboxed,
            &self.executable_places,
            &confinement.quarantine,
        )?;
        watch.save(home).map(|()| watch)
    }
}

/// `build` itself, or if its path is a glob, one for each directory that matches.
fn each_match(build: &BuildDirectory, workspace: &Path) -> Vec<BuildDirectory> {
    if !build.path.contains(['*', '?', '[', '{']) {
        return vec![build.clone()];
    }
    let (pattern, depth) = (
        alp_globs::Pattern::new(&build.path),
        build.path.split('/').count(),
    );
    let Ok(workspace) = UntrustedDir::open_resolved(workspace) else {
        return Vec::new();
    };
    let mut level = vec![PathBuf::new()];
    for _ in 0..depth {
        let entries = level
            .iter()
            .flat_map(|path| workspace.entries(path))
            .flatten();
        let directories = entries.filter(|entry| entry.kind == Kind::Directory);
        level = directories.map(|entry| entry.path.to_path_buf()).collect();
    }
    let paths = level
        .iter()
        .filter_map(|path| Some(path.to_str()?.to_owned()));
    paths
        .filter(|path| pattern.covers(path))
        .map(|path| BuildDirectory {
            path,
            ..build.clone()
        })
        .collect()
}

/// Redirects the checkout's paths in a variable such as `PATH` to the copy.
/// With no sandbox, the copy is not mounted over the checkout.
fn point_into(mounted_copy: &MountedCopy, value: &mut OsString) {
    let moved =
        std::env::split_paths(value).map(|path| match path.strip_prefix(&mounted_copy.at) {
            Ok(inside) => mounted_copy.directory.join(inside).components().collect(),
            Err(_) => path,
        });
    if let Ok(moved) = std::env::join_paths(moved) {
        *value = moved;
    }
}

/// Whether a variable only describes the user's terminal or session, so that a command does not miss it.
pub fn is_of_the_outside(name: &str) -> bool {
    let prefixes = [
        "LC_", "LANG", "TERM", "XDG_", "SSH_", "LS_", "SHELL", "SHLVL", "PWD", "USER", "LOGNAME",
        "DISPLAY", "COLOR", "LESS",
    ];
    OUTSIDE_VARIABLES.contains(&name)
        || name == "_"
        || prefixes.iter().any(|prefix| name.starts_with(prefix))
        || name.to_ascii_lowercase().ends_with("_proxy")
}

pub fn drop_outside_variables(variables: &mut Variables) {
    for name in OUTSIDE_VARIABLES {
        variables.remove(&OsString::from(name));
    }
}
