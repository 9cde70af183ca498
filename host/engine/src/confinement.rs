//! What a caller asks the sandbox to allow, and the mounts that follow from it.

use std::path::{Path, PathBuf};

use alp_model::scope::WriteScope;
use alp_model::{Code, Error};
use alp_sandbox::{Mount, SandboxPlan};
use alp_workspace::Repository;
use anyhow::{Context, Result};

use crate::{Engine, SANDBOX_BIN, Toolchain};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemoryMount {
    /// Relative to the memory root. It is created if it is missing.
    pub path: PathBuf,
    pub writable: bool,
}

#[derive(Clone, Debug)]
pub struct Confinement {
    /// Absolute, with symlinks resolved.
    pub workspace: PathBuf,
    /// The run gets an empty directory in the workspace's place.
    pub hide_workspace: bool,
    /// Roots must exist. An exclusion that does not exist cannot be mounted, and is skipped.
    /// A run can commit if the workspace itself is a root.
    pub scope: WriteScope,
    pub toolchain: Toolchain,
    /// For agents only.
    pub memory: Vec<MemoryMount>,
    /// More paths that the run must not see.
    pub hidden: Vec<PathBuf>,
    /// False only for the gate's `--no-sandbox`.
    pub sandboxed: bool,
}

impl Confinement {
    pub fn new(workspace: &Path, scope: WriteScope, toolchain: Toolchain) -> Self {
        Self {
            workspace: workspace.to_owned(),
            hide_workspace: false,
            scope,
            toolchain,
            memory: Vec::new(),
            hidden: Vec::new(),
            sandboxed: true,
        }
    }
}

/// Most of the paths that presets name are missing, which one system call can tell.
pub(crate) fn resolved(path: &Path) -> Option<PathBuf> {
    path.exists().then(|| path.canonicalize().ok())?
}

pub(crate) fn hide(plan: &mut SandboxPlan, path: &Path) {
    if let Some(path) = resolved(path) {
        plan.mount(path, Mount::Hidden);
    }
}

pub(crate) fn show(plan: &mut SandboxPlan, path: &Path) {
    if let Some(path) = resolved(path) {
        plan.show(&path);
    }
}

pub(crate) fn protect(plan: &mut SandboxPlan, path: &Path) {
    if let Some(path) = resolved(path) {
        plan.protect(&path);
    }
}

/// An earlier agent may have put a symlink where a granted path was, to have its target granted.
fn ensure_unmoved(path: &Path, code: Code) -> Result<()> {
    if path.canonicalize().is_ok_and(|real| real == path) {
        return Ok(());
    }
    let message = format!("{} is gone, or now leads somewhere else", path.display());
    Err(Error::new(code, message)
        .hint("put it back, then try again")
        .into())
}

impl Engine {
    /// What every sandbox starts from: nothing writable, and alp's state out of sight.
    pub(crate) fn base_plan(&self) -> SandboxPlan {
        let mut plan = SandboxPlan::default();
        if let Some(directory) = Path::new("/etc/resolv.conf")
            .canonicalize()
            .ok()
            .as_deref()
            .and_then(Path::parent)
        {
            plan.show(directory);
        }
        // Where NixOS keeps every program.
        if let Ok(system) = Path::new("/run/current-system").canonicalize() {
            plan.mount("/run/current-system", Mount::Link(system));
        }
        if let Ok(home) = self.env.home() {
            show(&mut plan, &home);
            hide(&mut plan, &home.join(".alp"));
        }
        // Only an agent gets `alp` itself. The links alone make the directory that marks a sandbox.
        let bin = Path::new(SANDBOX_BIN);
        for name in ["ccs-dispatch-run", "ccs-dispatch-plan"] {
            plan.mount(bin.join(name), Mount::Link("alp".into()));
        }
        hide(&mut plan, self.home.root());
        if !self.home.memory().starts_with(self.home.root()) {
            hide(&mut plan, self.home.memory());
        }
        for path in &self.settings.hide {
            hide(&mut plan, path);
        }
        // A read-only mount does not stop `connect`, and each of these sockets acts as the user.
        let tmux = self
            .env
            .get("TMUX")
            .and_then(|value| value.split(',').next());
        for socket in self
            .env
            .path("SSH_AUTH_SOCK")
            .into_iter()
            .chain(tmux.map(PathBuf::from))
        {
            if socket
                .canonicalize()
                .is_ok_and(|socket| plan.is_visible(&socket))
            {
                hide(&mut plan, &socket);
            }
        }
        for path in self
            .settings
            .expose
            .iter()
            .flat_map(|path| path.canonicalize())
        {
            if !path.starts_with(self.home.root()) {
                plan.show(&path);
            }
        }
        plan
    }

    /// The mounts that `confinement` gives an agent. A launch adds only the run's own directories,
    /// `alp`, its sockets and its runtime's login. Nothing is created.
    pub fn sandbox_plan(&self, confinement: &Confinement) -> Result<SandboxPlan> {
        let repository = Repository::discover(&confinement.workspace)?;
        let places = self.executable_places(confinement, repository.as_ref());
        let mut plan = self.workspace_plan(confinement, repository.as_ref(), &places)?;
        let memory = self.home.memory();
        self.mount_memory(
            &mut plan,
            &memory.canonicalize().unwrap_or(memory.into()),
            confinement,
        )?;
        Ok(plan)
    }

    pub(crate) fn workspace_plan(
        &self,
        confinement: &Confinement,
        repository: Option<&Repository>,
        executable_places: &[PathBuf],
    ) -> Result<SandboxPlan> {
        let Confinement {
            workspace,
            scope,
            toolchain,
            ..
        } = confinement;
        ensure_unmoved(workspace, Code::WorkspaceNotFound)?;
        self.ensure_toolchain_outside(toolchain, workspace)?;
        let mut plan = self.base_plan();
        for path in &confinement.hidden {
            hide(&mut plan, path);
        }
        for cache in toolchain.caches() {
            if *plan.mount_over(cache).1 != Mount::Hidden {
                plan.mount(cache, Mount::Writable);
            }
        }
        let git_directories = repository.iter().flat_map(|r| [&r.common_dir, &r.git_dir]);
        if confinement.hide_workspace {
            hide(&mut plan, repository.map_or(workspace, |r| &r.work_tree));
            hide(&mut plan, workspace);
        } else {
            let work_tree = repository.map(|r| &r.work_tree);
            for path in work_tree
                .into_iter()
                .chain(git_directories.clone())
                .chain([workspace])
            {
                show(&mut plan, path);
            }
        }
        for root in &scope.roots {
            ensure_unmoved(root, Code::WriteScopeNotFound)?;
            self.ensure_state_outside(root)?;
            plan.mount(root, Mount::Writable);
        }
        if scope.roots.contains(workspace) {
            for directory in git_directories {
                let directory = directory.canonicalize()?;
                self.ensure_state_outside(&directory)?;
                plan.mount(directory, Mount::Writable);
            }
        }
        for path in scope.exclusions.iter().chain(executable_places) {
            protect(&mut plan, path);
        }
        Ok(plan)
    }

    /// Paths from which something would later run outside this sandbox, existing or not.
    pub(crate) fn executable_places(
        &self,
        confinement: &Confinement,
        repository: Option<&Repository>,
    ) -> Vec<PathBuf> {
        let mut places = confinement.toolchain.read_only.clone();
        if confinement.scope.is_writer() {
            places.extend(repository.into_iter().flat_map(Repository::protected_paths));
            places
                .extend([&confinement.workspace, &self.project.root].map(|root| root.join(".alp")));
        }
        places
    }

    fn ensure_state_outside(&self, root: &Path) -> Result<()> {
        let state = self.home.root();
        if !state.starts_with(root) && !root.starts_with(state) {
            return Ok(());
        }
        let message = format!(
            "{} would make alp's state in {} writable",
            root.display(),
            state.display()
        );
        let hint = "work in a narrower directory, or move the state with ALP_STATE_HOME";
        Err(Error::new(Code::WriteScopeProtectedRoot, message)
            .hint(hint)
            .into())
    }

    fn mount_memory(
        &self,
        plan: &mut SandboxPlan,
        root: &Path,
        confinement: &Confinement,
    ) -> Result<()> {
        for grant in &confinement.memory {
            if !crate::setup::stays_inside(&grant.path) {
                let message = format!("{} is not inside the memory root", grant.path.display());
                return Err(Error::new(Code::MemoryNotGranted, message).into());
            }
            let mount = if grant.writable {
                Mount::Writable
            } else {
                Mount::ReadOnly
            };
            plan.mount(root.join(&grant.path), mount);
        }
        Ok(())
    }

    /// Creates and mounts the granted memory, and gives the root that it lies under.
    pub(crate) fn open_memory(
        &self,
        plan: &mut SandboxPlan,
        confinement: &Confinement,
    ) -> Result<PathBuf> {
        let named = self.home.memory();
        if confinement.memory.is_empty() {
            return Ok(named.to_owned());
        }
        let create = |path: &Path| {
            std::fs::create_dir_all(path)
                .with_context(|| format!("cannot create {}", path.display()))
        };
        create(named)?;
        let root = named.canonicalize()?;
        plan.mount(&root, Mount::Hidden);
        self.mount_memory(plan, &root, confinement)?;
        for grant in &confinement.memory {
            let mut path = root.clone();
            for part in &grant.path {
                path.push(part);
                create(&path)?;
                ensure_unmoved(&path, Code::MemoryNotGranted)?;
            }
        }
        Ok(root)
    }
}
