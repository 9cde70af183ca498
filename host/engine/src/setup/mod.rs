//! One sandbox made ready: its plan, its variables, and the directories that live as long as it does.

mod builds;
mod git;

use std::ffi::OsString;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_fs::own;
use alp_sandbox::{Mount, Placeholder, SandboxPlan, Service};
use alp_settings::StateHome;
use alp_workspace::{Checkout, Guard};
use anyhow::Result;

use crate::Engine;
use crate::caches::unshare_dependencies;
use crate::confinement::{Confinement, MountedCopy};
use crate::logs::ServiceLog;
use crate::scratch::Scratch;
use crate::slots::SLOT_VARIABLE;
use crate::variables::{Variables, drop_outside_variables};
use crate::watch::PlantedCodeWatch;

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
        let presets = confinement.toolchain.presets.iter();
        for variable in presets.flat_map(|preset| &preset.variables) {
            setup.set(
                &variable.name,
                setup.filled(engine, confinement, &variable.value),
            );
        }
        if confinement.sandboxed && !confinement.hide_workspace {
            setup.redirect_builds(engine, confinement)?;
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
        self.plan.is_staged = engine.can_stage();
        self.plan.limits = Some(engine.limits(&confinement.options));
        self.plan.guest_of = Some(owner).filter(|(user, _)| {
            *user != 0 && rustix::process::getuid().is_root() && self.plan.is_staged
        });
        self.plan.unsealed = Some(vec![top.to_owned()]);
        if confinement.is_closed() {
            engine.withhold_secret_variables(&mut self.variables, confinement);
        }
        self.add_git_settings();
        self.copy_ssh_settings()
    }

    /// In a user namespace, root's files appear to belong to `nobody`, and ssh refuses such settings. Shows copies instead.
    fn copy_ssh_settings(&mut self) -> Result<()> {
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

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.variables.insert(name.into(), value.into());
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
