//! What every sandbox sees: a list of places, and nothing else of the machine.

use std::collections::BTreeSet;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use alp_fs::own;
use alp_sandbox::{Mount, Places, SandboxPlan};
use alp_workspace::Checkout;
use anyhow::Result;

use crate::caches::TOOL_CACHES;
use crate::confinement::hide;
use crate::network::AUTHORITY_VARIABLES;
use crate::secrets::looks_secret;
use crate::{Confinement, Engine, SANDBOX_BIN};

/// Where tools keep their installations and downloads, though no program on `PATH` leads there.
const TOOL_PLACES: &str = "~/.nvm ~/.sdkman/candidates ~/.jdks ~/.conda/envs ~/.local/share/virtualenvs ~/.local/share/mise \
    ~/.gem/ruby ~/.local/share/gem/ruby ~/.local/lib ~/.terminfo ~/.config/git/ignore ~/.config/git/attributes";
/// A version in one of these may be a link to a toolchain elsewhere, as `rustup toolchain link` makes.
const VERSIONS: &str = "~/.rustup/toolchains $RUSTUP_HOME/toolchains ~/.pyenv/versions $PYENV_ROOT/versions ~/.rbenv/versions";
/// The usual directories in the home, each with the variable that can move it.
const MOVED_BY: [(&str, &str); 4] = [
    ("~/.config", "$XDG_CONFIG_HOME"),
    ("~/.cache", "$XDG_CACHE_HOME"),
    ("~/.local/share", "$XDG_DATA_HOME"),
    ("~/.local/state", "$XDG_STATE_HOME"),
];
/// Each variable names a path that tools read, or a list of paths as `PATH` does.
const PLACE_VARIABLES: &str = "JAVA_HOME GOROOT ANDROID_HOME ANDROID_SDK_ROOT FLUTTER_ROOT DOTNET_ROOT CUDA_HOME CONDA_PREFIX \
    PYENV_ROOT NVM_DIR VOLTA_HOME COREPACK_HOME ASDF_DIR ASDF_DATA_DIR MISE_DATA_DIR UV_PYTHON_INSTALL_DIR GEM_HOME GEM_PATH \
    PLAYWRIGHT_BROWSERS_PATH LD_LIBRARY_PATH LIBRARY_PATH CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH PKG_CONFIG_PATH \
    CMAKE_PREFIX_PATH LIBCLANG_PATH PYTHONPATH NODE_PATH CLASSPATH PERL5LIB PIP_FIND_LINKS UV_FIND_LINKS PIP_CONSTRAINT \
    SSL_CERT_DIR NIX_SSL_CERT_FILE TERMINFO LOCPATH";
/// Each may name a program.
const PROGRAM_VARIABLES: &str =
    "SHELL CC CXX RUSTC RUSTC_WRAPPER UV_PYTHON CONDA_EXE MAMBA_EXE CHROME_BIN";
/// Tools look for these in each directory above a project.
const VERSION_FILES: &str = ".tool-versions .python-version .nvmrc .node-version .ruby-version rust-toolchain rust-toolchain.toml .editorconfig";
/// The logins and logs that lie in the presets' caches.
const PRIVATE_IN_CACHES: &str = "~/.m2/settings-security.xml ~/.gradle/daemon $GRADLE_USER_HOME/daemon ~/.android/adbkey \
    ~/.npm/_logs ~/.pub-cache/credentials.json ~/.local/share/uv/credentials";

/// The paths that each project needs from outside its checkout, read once before this process runs an agent there.
/// Static, since a session opens many engines.
static PROJECT_NEEDS: Mutex<Vec<(PathBuf, Arc<Places>)>> = Mutex::new(Vec::new());

impl Engine {
    /// Whether the settings keep every sandbox from reading `path`.
    pub fn hides(&self, path: &Path) -> bool {
        self.hidden_roots()
            .iter()
            .any(|root| path.starts_with(root))
    }

    pub(crate) fn hidden_roots(&self) -> Vec<PathBuf> {
        let own = [self.home.root(), self.home.memory()].into_iter();
        let named = self.settings.hide.iter().map(AsRef::as_ref);
        own.chain(named).flat_map(Path::canonicalize).collect()
    }

    pub(crate) fn is_exposed(&self, real: &Path) -> bool {
        self.settings
            .expose
            .iter()
            .any(|root| real.starts_with(root))
    }

    pub(crate) fn user_home(&self) -> PathBuf {
        let home = self.env.home().unwrap_or("/nonexistent".into());
        home.canonicalize().unwrap_or(home)
    }

    pub(crate) fn holds_home(&self, directory: &Path) -> bool {
        self.user_home().starts_with(directory)
    }

    /// The paths that `list` names, each also where the user's variables have moved it.
    pub(crate) fn paths_in(&self, list: &str) -> Vec<PathBuf> {
        let mut paths = Vec::new();
        for path in list.split_whitespace() {
            let moved = MOVED_BY.iter().filter_map(|(usual, variable)| {
                Some(format!(
                    "{variable}/{}",
                    path.strip_prefix(usual)?.strip_prefix('/')?
                ))
            });
            let spellings = moved.chain([path.to_owned()]);
            paths.extend(spellings.filter_map(|path| self.env.expand(&path)));
        }
        paths
    }

    /// The checkout's root, or that of an enclosing checkout where agents have run, since they may have created the inner one.
    pub(crate) fn outermost_root(&self) -> PathBuf {
        let known = PROJECT_NEEDS.lock().unwrap_or_else(PoisonError::into_inner);
        let mut roots = known.iter().map(|(root, _)| root.as_path());
        let around = roots.find(|root| self.checkout_root().starts_with(root));
        around.unwrap_or(self.checkout_root()).to_owned()
    }

    /// An empty list of places. It ignores any path that passes through the checkout, since agents can write there.
    pub(crate) fn no_places(&self) -> Places {
        let written = [self.outermost_root(), self.checkout_root().to_owned()];
        Places::new(&self.user_home(), &written)
    }

    fn machine_places(&self) -> &Places {
        self.machine_places.get_or_init(|| {
            let mut written = vec![self.outermost_root(), self.checkout_root().to_owned()];
            written.extend(self.settings.write_paths.iter().cloned());
            let mut places = Places::new(&self.user_home(), &written);
            let named_by = |variables: &str| {
                let values = variables
                    .split_whitespace()
                    .filter_map(|name| self.env.get_os(name));
                Vec::from_iter(values.flat_map(std::env::split_paths))
            };
            places.add_system();
            places.follow(&self.env.expand_or_keep("~"));
            for directory in named_by("PATH") {
                places.add_search_directory(&directory);
            }
            let versions = self
                .paths_in(VERSIONS)
                .into_iter()
                .flat_map(|path| path.read_dir());
            for version in versions.flatten().flatten().map(|entry| entry.path()) {
                if version.is_symlink() {
                    places.add_search_directory(&version.join("bin"));
                }
            }
            for program in named_by(PROGRAM_VARIABLES) {
                places.add_program(&program);
            }
            let authorities = named_by(&AUTHORITY_VARIABLES.join(" "));
            for path in [
                self.paths_in(TOOL_PLACES),
                self.paths_in(TOOL_CACHES),
                named_by(PLACE_VARIABLES),
                authorities,
            ]
            .concat()
            {
                places.add(&path);
            }
            let home = self.user_home();
            for above in self.checkout_root().ancestors().skip(1).chain([&*home]) {
                for name in VERSION_FILES.split_whitespace() {
                    places.add(&above.join(name));
                }
            }
            places
        })
    }

    fn project_needs(&self, sandboxed: bool) -> Result<Arc<Places>> {
        let root = self.outermost_root();
        let find = |known: &[(PathBuf, Arc<Places>)]| {
            let found = known.iter().find(|(known, _)| *known == root);
            found.map(|(_, places)| places.clone())
        };
        let lock = || PROJECT_NEEDS.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(places) = find(&lock()) {
            return Ok(places);
        }
        let mut places = self.no_places();
        let checkout = self.checkout(&root, sandboxed)?;
        let tracked = checkout
            .as_ref()
            .map(|checkout| checkout.tracked_under(&root));
        places.add_needs_of(&root, &tracked.unwrap_or_default());
        if let Some(environment) = self.env.path("VIRTUAL_ENV") {
            places.add_environment(&environment);
        }
        // A linked worktree has its objects outside, and so has a clone that borrows them.
        for repository in checkout.iter().map(|checkout| &checkout.repository) {
            if !repository.owns_its_git_directory() && !self.env.cwd.starts_with(&root) {
                continue;
            }
            let inner = repository.git_directories().into_iter();
            let inner = inner.map(|directory| directory.join("objects"));
            for objects in repository.object_directories().into_iter().chain(inner) {
                if objects.ends_with("objects") && !objects.is_symlink() {
                    places.add(&objects);
                    let lfs = objects.with_file_name("lfs");
                    if !lfs.is_symlink() {
                        places.add(&lfs);
                    }
                }
            }
        }
        let mut known = lock();
        known.push((root.clone(), Arc::new(places)));
        Ok(find(&known).expect("it has just been added"))
    }

    /// The plan that every sandbox starts from, with no workspace and no writable path.
    /// `confinement` is None for alp's own commands.
    pub(crate) fn base_plan(&self, confinement: Option<&Confinement>) -> Result<SandboxPlan> {
        let is_closed = confinement.is_none_or(Confinement::is_closed);
        let mut plan = SandboxPlan::default();
        let home = self.user_home();
        if is_closed {
            plan.doors = Some(Default::default());
            plan.mount(&home, Mount::Unlisted);
        } else {
            plan.mount("/", Mount::ReadOnly);
            plan.show(&home);
            let name_server = Path::new("/etc/resolv.conf").canonicalize();
            name_server
                .iter()
                .flat_map(|file| file.parent())
                .for_each(|directory| plan.show(directory));
        }
        // Every sandbox gets these links, which create the directory that marks a sandbox. Only an agent gets `alp` itself.
        for name in ["ccs-dispatch-run", "ccs-dispatch-plan"] {
            plan.mount(Path::new(SANDBOX_BIN).join(name), Mount::Link("alp".into()));
        }
        let mut hidden = self.hidden_roots();
        hidden.extend(home.join(".alp").canonicalize());
        for path in &hidden {
            plan.mount(path, Mount::Hidden);
        }
        hidden.extend(
            confinement
                .iter()
                .flat_map(|confinement| confinement.hidden.clone()),
        );
        let is_hidden = |path: &Path| hidden.iter().any(|root| path.starts_with(root));

        if let Some(confinement) = confinement {
            // Show the caches first, so that each stays one mount even if `PATH` leads into it.
            let mut caches = self.no_places();
            let toolchain = &confinement.toolchain;
            for cache in toolchain
                .readable
                .iter()
                .map(AsRef::as_ref)
                .chain(toolchain.caches())
            {
                caches.add(cache);
            }
            caches.show_in(&mut plan, &is_hidden);
            let needs = self.project_needs(confinement.sandboxed)?;
            if !confinement.hide_workspace {
                needs.show_in(&mut plan, &is_hidden);
            }
        }
        self.machine_places().show_in(&mut plan, &is_hidden);
        let has_variable = |name: &str| {
            confinement.is_some_and(|confinement| confinement.lets_in(name))
                || self
                    .env
                    .get(name)
                    .is_some_and(|value| !looks_secret(name, value))
        };
        let settings = self.tool_settings(&has_variable);
        settings.named.show_in(&mut plan, &is_hidden);
        for (path, cleaned) in settings.files.iter().filter(|(path, _)| !is_hidden(path)) {
            match is_closed && !self.is_exposed(path) {
                true => plan.mount(path, Mount::file(&cleaned.text)),
                false => plan.show(path),
            }
        }
        if is_closed {
            self.withhold_credentials(&mut plan, confinement.is_some())?;
        }
        if confinement.is_some_and(|asked| asked.pushes.is_some() || asked.options.hosts.is_some())
        {
            self.ssh_settings().show_in(&mut plan, &is_hidden);
        }
        self.hide_own_sockets(&mut plan);
        self.expose(&mut plan);
        Ok(plan)
    }

    /// Covers the credentials that lie in listed places.
    fn withhold_credentials(&self, plan: &mut SandboxPlan, with_logins: bool) -> Result<()> {
        self.machine_places()
            .withhold_in(plan, &|path| self.is_exposed(path));
        let real = |paths: Vec<PathBuf>| {
            let real = paths.into_iter().flat_map(|path| path.canonicalize());
            real.filter(|path| !self.is_exposed(path) && !self.holds_home(path))
        };
        for path in real(self.paths_in(PRIVATE_IN_CACHES)) {
            if plan.is_visible(&path) {
                let empty = if path.is_dir() {
                    Mount::Temporary
                } else {
                    Mount::file("")
                };
                plan.mount(path, empty);
            }
        }
        // Hide the logins, since one may lie in the visible directory where its CLI is installed.
        for path in real(if with_logins {
            self.login_paths()?
        } else {
            Vec::new()
        }) {
            plan.mount(path, Mount::Hidden);
        }
        Ok(())
    }

    /// ssh's config, known hosts and public keys, which tell it the hosts and which of the ssh-agent's keys to offer.
    fn ssh_settings(&self) -> Places {
        let mut places = self.no_places();
        let entries = self.env.expand_or_keep("~/.ssh").read_dir();
        for path in entries
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path())
        {
            let is_settings = path.ends_with("config") || path.ends_with("known_hosts");
            if is_settings || path.extension().is_some_and(|ending| ending == "pub") {
                places.add(&path);
            }
        }
        places
    }

    fn expose(&self, plan: &mut SandboxPlan) {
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
        // The settings hold resolved paths, but programs use the paths as the user wrote them. Show the links on the way too.
        let mut links = self.no_places();
        let written = self.settings.layers.iter().flat_map(|layer| {
            let lists = [
                &layer.content["sandbox"]["expose"],
                &layer.content["toolchain"]["writePaths"],
            ];
            lists
                .into_iter()
                .filter_map(|list| list.as_array())
                .flatten()
        });
        for path in written.filter_map(|path| self.env.expand(path.as_str()?)) {
            links.follow(&path);
        }
        links.show_in(plan, &|_| false);
    }

    /// Shows a program that alp starts, and what it needs, even inside a hidden directory.
    pub(crate) fn show_program(&self, plan: &mut SandboxPlan, program: &Path) {
        let mut places = match plan.is_visible(program) {
            true => self.no_places(),
            false => Places::new(&self.user_home(), &[]),
        };
        places.add_program(program);
        places.show_in(plan, &|_| false);
    }

    /// For a workspace that contains the home directory: shows the home, but hides the dotfiles that git does not track.
    pub(crate) fn show_home_without_dotfiles(
        &self,
        plan: &mut SandboxPlan,
        checkout: Option<&Checkout>,
    ) {
        let home = self.user_home();
        let tracked = checkout.map(|checkout| checkout.tracked_under(&home));
        let tracked = tracked.unwrap_or_default();
        plan.mount(&home, Mount::ReadOnly);
        for entry in home.read_dir().into_iter().flatten().flatten() {
            let name = entry.file_name();
            let path = entry.path();
            let is_work = !name.as_encoded_bytes().starts_with(b".")
                || name == ".git"
                || tracked.iter().any(|file| file.starts_with(&name));
            if !is_work && !path.is_symlink() && plan.mount_over(&path).0 != path {
                plan.mount(path, Mount::Unlisted);
            }
        }
    }

    /// Hides the ssh-agent's and tmux's sockets. Both act as the user, and a read-only mount does not stop `connect`.
    fn hide_own_sockets(&self, plan: &mut SandboxPlan) {
        let tmux = self
            .env
            .get("TMUX")
            .and_then(|value| value.split(',').next());
        let sockets = self
            .env
            .path("SSH_AUTH_SOCK")
            .into_iter()
            .chain(tmux.map(PathBuf::from));
        for socket in sockets.flat_map(|socket| socket.canonicalize()) {
            if plan.is_visible(&socket) {
                hide(plan, &socket);
            }
        }
    }

    /// Covers the sockets that lie in what the sandbox sees, such as a server's in the checkout.
    pub(crate) fn hide_sockets(&self, plan: &mut SandboxPlan) {
        let table = own::read("/proc/net/unix").unwrap_or_default();
        let table = String::from_utf8_lossy(&table);
        let bound = table
            .lines()
            .filter_map(|line| Some(&line[line.find(" /")? + 1..]));
        let bound = BTreeSet::from_iter(bound.filter(|path| !path.starts_with("/proc/")));
        for path in bound
            .into_iter()
            .flat_map(|path| Path::new(path).canonicalize())
        {
            let is_socket = path
                .metadata()
                .is_ok_and(|found| found.file_type().is_socket());
            if plan.is_visible(&path) && is_socket && !self.is_exposed(&path) {
                plan.mount(path, Mount::Hidden);
            }
        }
    }
}
