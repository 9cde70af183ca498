//! Lending an account's login to an agent, so that the user is still logged in afterwards.
//!
//! The sandbox gets a directory of its own in the place of the user's, with a copy of the login.
//! Only a refresh comes back from there, and the proxy lets one sandbox refresh at a time.

mod copy;
mod known;
mod lock;
mod tokens;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use alp_fs::UntrustedDir;
use alp_model::network::HostPattern;
use alp_model::{Code, Error};
use alp_plugins::contract::{LaunchPlan, Login, StateContent};
use alp_proxy::LoginServers;
use alp_sandbox::{Mount, SandboxPlan};
use anyhow::Result;
use serde_json::Value;

use self::copy::LoginCopy;
pub use self::known::remember;
use crate::setup::SandboxSetup;
use crate::{Confinement, Engine, Scratch};

const FILE_BYTES: u64 = 16 << 20;
/// How often the copy is synchronised. Short, since the user's own CLI could send the used-up token until a refresh is saved.
const INTERVAL: Duration = Duration::from_millis(50);

fn read_json(path: &Path) -> Option<Value> {
    serde_json::from_str(&alp_settings::files::read_text(path, FILE_BYTES).ok()?).ok()
}

/// Reads the sandbox's copy. The size limit is lower, since the copy is read many times a second and the agent can enlarge it.
fn read_json_in(directory: &UntrustedDir, name: &str) -> Option<Value> {
    serde_json::from_slice(&directory.read(name, FILE_BYTES / 16).ok()?).ok()
}

pub struct LentLogin {
    copy: Arc<Mutex<LoginCopy>>,
    _scratch: Scratch,
}

fn locked(copy: &Mutex<LoginCopy>) -> MutexGuard<'_, LoginCopy> {
    copy.lock().unwrap_or_else(PoisonError::into_inner)
}

impl LentLogin {
    /// None if there is no such directory, or no sandbox: the CLI then uses the user's own files.
    pub fn open(
        engine: &Engine,
        confinement: &Confinement,
        login: &Login,
        setup: &mut SandboxSetup,
        owner: &str,
    ) -> Result<Option<Self>> {
        let Ok(directory) = Path::new(&login.directory).canonicalize() else {
            return Ok(None);
        };
        engine.ensure_grantable(&directory, owner, Code::PluginBadAnswer)?;
        let workspace = &confinement.workspace;
        if directory.starts_with(workspace) || workspace.starts_with(&directory) {
            let message = format!(
                "{owner} asks to write {}, which overlaps the workspace",
                directory.display()
            );
            let hint = "work in a directory that is apart from the login, or use an API key";
            return Err(Error::new(Code::LoginOverlapsWorkspace, message)
                .hint(hint)
                .into());
        }
        if !confinement.sandboxed {
            // Mark the directory writable in the plan, since `Watch` looks for planted code only in writable places.
            setup.plan.mount(&directory, Mount::Writable);
            let names = login.executable_config.iter();
            let places = names.map(|name| directory.join(name));
            setup.executable_places.extend(places);
            let files = login.writable.iter();
            let files = files.filter_map(|name| read_json(&directory.join(name)));
            remember(files.flat_map(|file| tokens::all_in(&file)));
            return Ok(None);
        }
        let scratch = Scratch::create(&engine.home)?;
        let own = UntrustedDir::open(scratch.path())?;
        let copy = LoginCopy::create(&directory, &login.writable, own)?;
        replace_directory(&mut setup.plan, &directory, &login.writable, scratch.path())?;
        // The CLI knows the directory by the user's name for it, which may be a link.
        let mut links = engine.no_places();
        links.follow(login.directory.as_ref());
        links.show_in(&mut setup.plan, &|_| false);
        Ok(Some(Self {
            copy: Arc::new(Mutex::new(copy)),
            _scratch: scratch,
        }))
    }

    /// Makes the hook that the proxy calls before each connection to one of `hosts`, so that only one sandbox
    /// refreshes at a time.
    pub fn guard(&self, hosts: Vec<HostPattern>) -> LoginServers {
        let copy = self.copy.clone();
        locked(&copy).has_asked = (!hosts.is_empty()).then_some(false);
        LoginServers {
            hosts,
            ask_for_turn: Box::new(move || locked(&copy).ask_for_turn()),
        }
    }

    /// Keeps the copy and the user's files in step while `run` lasts. Also gives warnings.
    pub fn during<T>(&self, run: impl FnOnce() -> T) -> (T, Vec<String>) {
        let result = std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            let copy = &self.copy;
            scope.spawn(move || {
                while ended.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    // Ignore errors here: a lasting one happens again in `finish`, which reports it.
                    let _ = locked(copy).synchronise();
                }
            });
            run()
        });
        let unchanged = |path: PathBuf| {
            format!(
                "the agent left no valid, newer login in its copy of {}, so your own stays as it was",
                path.display()
            )
        };
        let warnings = match locked(&self.copy).finish() {
            Ok(changed) => changed.into_iter().map(unchanged).collect(),
            Err(error) => vec![format!("{error:#}; you may have to log in again")],
        };
        (result, warnings)
    }
}

/// Mounts `copy` over `directory`. The other entries that the sandbox could read there stay visible, read-only.
fn replace_directory(
    plan: &mut SandboxPlan,
    directory: &Path,
    own_names: &[String],
    copy: &Path,
) -> Result<()> {
    let is_shown = plan.is_visible(directory);
    for entry in directory.read_dir()?.filter(|_| is_shown) {
        let entry = entry?;
        let path = entry.path();
        // Leave out the lock files of the user's own CLI, so that the sandbox's CLI can create its own.
        let is_lock = entry.file_name().to_string_lossy().contains(".lock");
        if !is_lock && plan.mount_over(&path).0 != path {
            let mount = path.read_link().map_or(Mount::ReadOnly, Mount::Link);
            plan.mount(path, mount);
        }
    }
    for name in own_names {
        // Remove any mount at this path, so that the copy's file shows. `uncover` removes only `Hidden` mounts, hence two steps.
        let path = directory.join(name);
        plan.mount(&path, Mount::Hidden);
        plan.uncover(&path);
    }
    plan.mount(directory, Mount::Private(copy.to_owned()));
    Ok(())
}

/// The names and first contents of the writable JSON state files. They may hold a login, which is never saved back to the user.
pub struct StateLogins(Vec<(String, Value)>);

impl StateLogins {
    pub fn of(plan: &LaunchPlan) -> Self {
        let working = plan.state_files.iter().filter(|file| !file.read_only);
        let logins = working.filter_map(|file| match &file.content {
            StateContent::Text(text) => Some((file.path.clone(), serde_json::from_str(text).ok()?)),
            _ => None,
        });
        let logins = Vec::from_iter(logins);
        remember(logins.iter().flat_map(|(_, given)| tokens::all_in(given)));
        Self(logins)
    }

    /// Records any tokens that the CLI refreshed during the run as secrets.
    pub fn remember_refreshes(&self, state: &UntrustedDir) {
        let circumstances = tokens::LoginHistory {
            now: jiff::Timestamp::now(),
            earlier: &BTreeSet::new(),
            may_have_asked: true,
        };
        for (name, given) in &self.0 {
            let copy = read_json_in(state, name).unwrap_or_default();
            let refreshed = tokens::refreshed(given, &copy, given, &circumstances);
            remember(refreshed.iter().flat_map(tokens::all_in));
        }
    }
}
