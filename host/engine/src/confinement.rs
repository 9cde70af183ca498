//! What a caller asks the sandbox to allow, and the mounts that follow from it.

use std::path::{Path, PathBuf};

use alp_fs::{Kind, RepoPath, UntrustedDir};
use alp_model::network::Network;
use alp_model::scope::WriteScope;
use alp_model::{Code, Error};
use alp_sandbox::{Mount, Overlay, SandboxPlan};
use alp_settings::task::Options;
use alp_workspace::{Checkout, PathRules, Repository};
use anyhow::{Context, Result};

use crate::Engine;
use crate::toolchain::Toolchain;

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
    /// Set where the workspace lies in a copy of the user's checkout.
    pub mounted_copy: Option<MountedCopy>,
    /// A tool's build output is redirected if its usual place would break these rules.
    pub rules: PathRules,
    /// Where planted code is moved.
    pub quarantine: PathBuf,
    /// The sandbox's network, hosts, ports, variables and limits.
    pub options: Options,
    /// The sandbox may reach any public host.
    pub researches: bool,
    /// The sandbox may reach this repository's remotes, with the user's credentials.
    pub pushes: Option<Repository>,
    /// Where sandboxes that run in turn share what they write to caches. Otherwise each has its own.
    pub cache_layers: Option<PathBuf>,
}

/// A directory that the sandbox shows at the checkout's own path, since tools remember absolute paths.
#[derive(Clone, Debug)]
pub struct MountedCopy {
    pub directory: PathBuf,
    /// The top of the user's checkout.
    pub at: PathBuf,
    /// Each `alternates` file in `directory`, with the object directories that the file names.
    pub alternates: Vec<(PathBuf, Vec<PathBuf>)>,
    /// The git directory from which the one in `directory` was copied.
    pub origin: Option<PathBuf>,
    /// Directories inside `directory` that are not part of the work. Any run may write them.
    pub open: Vec<PathBuf>,
    pub overlays: Vec<Overlay>,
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
            mounted_copy: None,
            rules: PathRules::default(),
            quarantine: PathBuf::new(),
            options: Options::default(),
            researches: false,
            pushes: None,
            cache_layers: None,
        }
    }

    pub fn is_closed(&self) -> bool {
        self.sandboxed && self.options.network() == Network::Closed
    }
}

fn resolved(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}

/// Whether joining `path` to a directory names something strictly inside it.
pub(crate) fn stays_inside(path: &Path) -> bool {
    RepoPath::new(path).is_ok_and(|inside| *inside != *"")
}

pub(crate) fn hide(plan: &mut SandboxPlan, path: &Path) {
    if let Some(path) = resolved(&plan.outside(&resolved(path).unwrap_or(path.into()))) {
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

/// Fails if `path` is gone or leads through a symlink. An earlier agent may have put a link there to get access to its target.
fn ensure_unmoved(path: &Path, code: Code) -> Result<()> {
    if path.canonicalize().is_ok_and(|real| real == path) {
        return Ok(());
    }
    Err(moved(path, code))
}

fn moved(path: &Path, code: Code) -> anyhow::Error {
    let message = format!("{} is gone, or now leads somewhere else", path.display());
    Error::new(code, message)
        .hint("put it back, then try again")
        .into()
}

impl Engine {
    /// The mounts that `confinement` gives an agent. A launch adds only the run's own directories,
    /// `alp`, its sockets and its runtime's login. Nothing is created.
    pub fn sandbox_plan(&self, confinement: &Confinement) -> Result<SandboxPlan> {
        let repository = self.checkout(&confinement.workspace, confinement.sandboxed)?;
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
        checkout: Option<&Checkout>,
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
        // Ignore a dotfiles repository above the workspace: showing it would show the whole home directory.
        let repository = checkout
            .map(|checkout| &checkout.repository)
            .filter(|repository| {
                !confinement.is_closed()
                    || self.holds_home(workspace)
                    || !self.holds_home(&repository.work_tree)
            });
        self.permit(&confinement.options, confinement.sandboxed)?;
        let mut plan = self.base_plan(Some(confinement))?;
        if let Some(MountedCopy { directory, at, .. }) = confinement
            .mounted_copy
            .as_ref()
            .filter(|_| confinement.sandboxed)
        {
            self.ensure_state_outside(at)?;
            self.ensure_toolchain_outside(toolchain, at)?;
            // The copy is mounted over the checkout.
            // Still mark the checkout visible, so that files borrowed from it count as readable.
            plan.show(at);
            plan.mounted_copy(directory, at);
        }
        let is_the_users = confinement.mounted_copy.is_none();
        for path in confinement.hidden.iter().chain(&self.settings.hide) {
            hide(&mut plan, path);
        }
        for cache in toolchain.caches() {
            if *plan.mount_over(cache).1 != Mount::Hidden {
                plan.grant(cache);
            }
        }
        // With `--separate-git-dir`, nothing proves that the git directory belongs to this tree.
        // Trust it only where the user started alp.
        let is_genuine = |repository: &&&Repository| {
            repository.owns_its_git_directory()
                || (self.env.cwd.starts_with(&repository.work_tree)
                    && !repository.lies_in_another())
        };
        let git_directories = repository
            .iter()
            .filter(is_genuine)
            .flat_map(|r| [&r.common_dir, &r.git_dir]);
        if confinement.hide_workspace {
            hide(&mut plan, repository.map_or(workspace, |r| &r.work_tree));
            hide(&mut plan, workspace);
        } else {
            let project = Some(self.checkout_root())
                .filter(|root| workspace.starts_with(root) && !self.holds_home(root));
            let work_tree = repository.map(|r| &r.work_tree);
            let others = work_tree.into_iter().chain(git_directories.clone());
            for path in project
                .into_iter()
                .chain(others.chain([workspace]).map(PathBuf::as_path))
            {
                show(&mut plan, path);
            }
            if confinement.is_closed() && self.holds_home(workspace) {
                self.show_home_without_dotfiles(&mut plan, checkout);
            }
        }
        for root in &scope.roots {
            ensure_unmoved(root, Code::WriteScopeNotFound)?;
            is_the_users
                .then(|| self.ensure_state_outside(root))
                .transpose()?;
            plan.grant(root);
        }
        if scope.roots.contains(workspace) {
            for directory in git_directories {
                let directory = directory.canonicalize()?;
                is_the_users
                    .then(|| self.ensure_state_outside(&directory))
                    .transpose()?;
                plan.grant(&directory);
            }
        }
        scope
            .exclusions
            .iter()
            .for_each(|path| protect(&mut plan, path));
        if let Some(mounted_copy) = confinement
            .mounted_copy
            .as_ref()
            .filter(|_| !confinement.hide_workspace)
        {
            for path in mounted_copy
                .open
                .iter()
                .chain(mounted_copy.overlays.iter().map(|overlay| &overlay.at))
            {
                ensure_unmoved(path, Code::WorkspaceNotFound)?;
                plan.mount(path, Mount::Writable);
            }
            mounted_copy
                .overlays
                .iter()
                .for_each(|overlay| plan.overlay(overlay.clone()));
        }
        executable_places
            .iter()
            .for_each(|path| protect(&mut plan, path));
        if let Some(repository) = repository.filter(|_| !confinement.hide_workspace) {
            let git = UntrustedDir::open_resolved(&repository.common_dir)?;
            // The sandbox does not see the user's other working trees, so `git worktree prune` would forget them.
            for entry in git.entries("worktrees").unwrap_or_default() {
                let path = repository.common_dir.join(&entry.path);
                if entry.kind == Kind::Directory && path != repository.git_dir {
                    plan.protect(&path);
                }
            }
            // Git LFS writes to `lfs/tmp` even for `git status`, so give it a temporary one.
            let drafts = repository.common_dir.join("lfs/tmp");
            if !plan.is_writable(&drafts)
                && git.is_dir("lfs")
                && git.create_dir_all("lfs/tmp").is_ok()
            {
                plan.mount(drafts, Mount::Temporary);
            }
        }
        Ok(plan)
    }

    /// Paths from which something would later run outside this sandbox, existing or not.
    pub(crate) fn executable_places(
        &self,
        confinement: &Confinement,
        checkout: Option<&Checkout>,
    ) -> Vec<PathBuf> {
        let mut places = confinement.toolchain.read_only.clone();
        places.retain(|place| {
            !confinement
                .toolchain
                .shielded()
                .any(|cache| place.starts_with(cache))
        });
        if confinement.scope.is_writer() {
            places.extend(checkout.into_iter().flat_map(Checkout::protected_paths));
            // Later sandboxes are shown the object directories that this file names.
            let own = checkout.filter(|_| confinement.mounted_copy.is_none());
            places.extend(own.map(|own| own.repository.common_dir.join("objects/info/alternates")));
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
            if !stays_inside(&grant.path) {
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
        let cannot_create = |path: &Path| format!("cannot create {}", path.display());
        alp_fs::own::create_dir_all(named).with_context(|| cannot_create(named))?;
        let root = named.canonicalize()?;
        plan.mount(&root, Mount::Hidden);
        self.mount_memory(plan, &root, confinement)?;
        let memory = UntrustedDir::open_resolved(&root)?;
        for grant in &confinement.memory {
            let mut above = grant.path.ancestors();
            if let Some(link) = above.find(|above| memory.kind(above) == Some(Kind::Link)) {
                return Err(moved(&root.join(link), Code::MemoryNotGranted));
            }
            let created = memory.create_dir_all(&grant.path);
            created.with_context(|| cannot_create(&root.join(&grant.path)))?;
        }
        Ok(root)
    }
}
