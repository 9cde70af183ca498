//! One execution: plan, launch, stream, stop, check, evaluate.
//!
//! A delegation and a gate attempt both come down to [`Engine::run_agent`], then
//! [`Checker::run`] for each command, then [`Engine::evaluate`] for each criterion.

#![cfg_attr(
    test,
    expect(clippy::disallowed_methods, reason = "tests make their own files")
)]

mod agent;
mod agent_config;
mod agent_files;
mod caches;
mod check;
mod confinement;
mod denials;
mod evaluate;
mod git;
mod hints;
mod java;
mod job_settings;
mod launcher;
mod logs;
mod mounts_at_start;
mod network;
mod overlay;
mod permissions;
mod routing;
mod runtime;
mod scratch;
mod secrets;
mod setup;
mod shell;
mod slots;
mod tool_settings;
mod toolchain;
mod tools;
mod utility;
mod variables;
mod visible;
mod watch;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use alp_model::denial::Denial;
pub use alp_model::evidence::Completeness;
use alp_plugins::Plugins;
pub use alp_sandbox::{Mount, Overlay, SandboxPlan, Stop, react_during};
use alp_settings::CommonSettings;
use alp_settings::{Environment, Project, Settings, StateHome};
use anyhow::Result;

pub use agent::{AgentRun, AgentSpec, Ending, Inbox, LaunchPreview, Progress, ToolUse, say};
pub use agent_config::AgentConfig;
pub use check::{CheckRun, CheckSpec, Checker};
pub use confinement::{Confinement, MemoryMount, MountedCopy};
pub use evaluate::RecordedFacts;
pub use job_settings::JobSettings;
pub use launcher::{Admitted, Assignment, CheckAccess, Launcher, RemoteRunner, Role, RunAgent};
pub use mounts_at_start::MountsAtStart;
pub use runtime::Runtime;
pub use rustix::event::PollFlags;
pub use scratch::Scratch;
pub use secrets::Secrets;
pub use toolchain::Toolchain;
pub use watch::PlantedCodeWatch;

/// In a run's directory: the hooks and settings that were taken out of the repository.
pub const PLANTED: &str = "planted";
/// In the evidence of a worker or a check: the end of what its services printed.
pub const SERVICE_LOG: &str = "services.log";
/// Exists inside every sandbox, and nowhere else.
pub const SANDBOX_DIRECTORY: &str = "/run/alp";
/// The execution's own socket. The supervisor identifies a caller by the socket that it uses.
pub const SANDBOX_SOCKET: &str = "/run/alp/socket";
/// The running `alp` under its three names, first on an agent's `PATH`.
pub const SANDBOX_BIN: &str = "/run/alp/bin";

/// The machine and the project, as one process of alp sees them.
pub struct Engine {
    pub env: Environment,
    pub home: StateHome,
    pub project: Project,
    pub settings: Settings,
    pub plugins: Plugins,
    /// Where agents and checks run, if that is not this machine.
    pub pool: Option<Arc<alp_pool::Pool>>,
    alp: PathBuf,
    tools: tools::Tools,
    seen_rules: agent::SeenRules,
    overlays_caches: OnceLock<bool>,
    machine_places: OnceLock<alp_sandbox::Places>,
    warned: Mutex<HashSet<String>>,
}

impl Engine {
    /// The machine's choices, overridden by the project's, and a warning if the project's are not trusted.
    pub fn choices(&self) -> (CommonSettings, Option<String>) {
        alp_settings::trust::choices(&self.home, &self.project, &self.settings)
    }

    /// True only the first time for each warning.
    pub fn is_news(&self, warning: &str) -> bool {
        self.warned
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert(warning.to_owned())
    }

    /// Settings and plugins are those of the project that holds `directory`.
    pub fn open(env: &Environment, directory: &Path) -> Result<Self> {
        Self::open_changed(env, directory, |_| {})
    }

    fn open_changed(
        env: &Environment,
        directory: &Path,
        change: impl FnOnce(&mut Settings),
    ) -> Result<Self> {
        let home = StateHome::open(env)?;
        let project = Project::discover(directory, &home);
        let mut settings = Settings::load(env, &home, &project)?;
        change(&mut settings);
        let plugins = Plugins::open(&home, &project, &settings)?;
        let tools = tools::Tools::new(env, &project);
        let alp = std::env::current_exe()?;
        Ok(Self {
            env: env.clone(),
            home,
            project,
            settings,
            plugins,
            pool: None,
            alp,
            tools,
            seen_rules: Default::default(),
            overlays_caches: OnceLock::new(),
            machine_places: OnceLock::new(),
            warned: Mutex::default(),
        })
    }
}
