//! Asking the adapter how to start its CLI, and granting only what the host allows.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_model::{Code, Error};
use alp_plugins::Adapter;
use alp_plugins::contract::{
    Access, LaunchPlan, LaunchRequest, Login, MemoryGrant, StateContent, StateFile, UserFile,
    Variable,
};
use alp_sandbox::{Launch, Mount, Sandbox, SandboxPlan, Streams};
use anyhow::{Context, Result};
use rustix::fs::{Mode, OFlags};

use super::AgentSpec;
use crate::confinement::{hide, protect, stays_inside};
use crate::programs::show_program;
use crate::setup::{SandboxSetup, Variables};
use crate::{Engine, SANDBOX_BIN, SANDBOX_DIRECTORY, SANDBOX_SOCKET};

const USER_FILE_BYTES: u64 = 16 << 20;
/// As long as a session can last, since a shell command may be waiting for a delegation.
const SHELL_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

pub struct Prepared {
    pub setup: SandboxSetup,
    pub state_directory: PathBuf,
    pub transcript_glob: Option<String>,
    pub warnings: Vec<String>,
    arguments: Vec<String>,
    stdin: String,
}

pub fn prepare(engine: &Engine, spec: &AgentSpec, adapter: &mut Adapter) -> Result<Prepared> {
    let confinement = &spec.confinement;
    let mut variables = engine.env.variables.clone();
    variables.retain(|name, _| !name.as_encoded_bytes().starts_with(b"AGENT_PAGER_"));
    let mut setup = SandboxSetup::prepare(engine, confinement, variables)?;
    let memory_root = engine.open_memory(&mut setup.plan, confinement)?;
    let state_directory = setup.open_scratch()?.join("state");
    fs::create_dir(&state_directory)?;
    if let Some(executable) = &spec.runtime.executable {
        show_program(&mut setup.plan, executable);
    }
    connect(engine, spec, &mut setup)?;

    let request = request(engine, spec, &setup, &state_directory, &memory_root)?;
    let wanted = adapter.wanted_files(&request)?;
    let files = wanted
        .into_iter()
        .filter_map(|path| read_user_file(&setup.plan, path).transpose());
    let plan = adapter.launch(&request, &files.collect::<Result<Vec<_>>>()?)?;
    grant(engine, spec, &plan, &mut setup, &state_directory)?;
    Ok(Prepared {
        setup,
        state_directory,
        transcript_glob: plan.transcript_glob,
        warnings: plan.warnings,
        arguments: plan.arguments,
        stdin: plan.stdin.unwrap_or_default(),
    })
}

impl Prepared {
    /// None if the runtime is not installed.
    pub fn launch<'a>(
        &'a self,
        spec: &'a AgentSpec,
        sandbox: &'a Sandbox,
        terminal: Option<OwnedFd>,
    ) -> Option<Launch<'a>> {
        let executable = spec.runtime.executable.as_ref()?;
        let arguments = self.arguments.iter().map(OsString::from);
        Some(Launch {
            sandbox,
            argv: std::iter::once(executable.into())
                .chain(arguments)
                .collect(),
            cwd: &spec.confinement.workspace,
            variables: &self.setup.variables,
            streams: terminal.map_or_else(
                || Streams::Piped(self.stdin.clone().into()),
                Streams::Terminal,
            ),
            timeout: spec.timeout,
        })
    }
}

/// Gives the agent `alp`, its own socket and, so that an approved push works, a writer's ssh-agent.
fn connect(engine: &Engine, spec: &AgentSpec, setup: &mut SandboxSetup) -> Result<()> {
    for (name, value) in &spec.variables {
        setup.set(name, value);
    }
    if !spec.confinement.sandboxed {
        return Ok(());
    }
    setup.plan.mount(
        Path::new(SANDBOX_BIN).join("alp"),
        Mount::From(engine.alp.clone()),
    );
    let search_path = setup
        .variables
        .entry("PATH".into())
        .or_insert("/usr/bin:/bin".into());
    let entries = std::iter::once(SANDBOX_BIN.into()).chain(std::env::split_paths(search_path));
    *search_path = std::env::join_paths(entries)?;
    if let Some(socket) = &spec.socket {
        setup
            .plan
            .mount(SANDBOX_SOCKET, Mount::From(socket.clone()));
    }
    let ssh_agent = engine
        .env
        .path("SSH_AUTH_SOCK")
        .and_then(|path| path.canonicalize().ok());
    if let Some(ssh_agent) = ssh_agent.filter(|_| spec.confinement.scope.is_writer()) {
        let inside = Path::new(SANDBOX_DIRECTORY).join("ssh-agent");
        setup.plan.mount(&inside, Mount::From(ssh_agent));
        setup.set("SSH_AUTH_SOCK", inside);
    }
    Ok(())
}

fn shown_variables(variables: &Variables, patterns: &[String]) -> Vec<Variable> {
    let shown = variables.iter().filter_map(|(name, value)| {
        let (name, value) = (name.to_str()?, value.to_str()?);
        let matches = |pattern: &String| match pattern.strip_suffix('*') {
            Some(prefix) => name.starts_with(prefix),
            None => name == pattern,
        };
        patterns.iter().any(matches).then(|| Variable {
            name: name.into(),
            value: value.into(),
        })
    });
    shown.collect()
}

fn request(
    engine: &Engine,
    spec: &AgentSpec,
    setup: &SandboxSetup,
    state_directory: &Path,
    memory_root: &Path,
) -> Result<LaunchRequest> {
    let text = |path: &Path| setup.plan.inside(path).to_string_lossy().into_owned();
    let confinement = &spec.confinement;
    let access = match (confinement.hide_workspace, confinement.scope.is_writer()) {
        (true, _) => Access::Hidden,
        (false, false) => Access::Read,
        (false, true) => Access::Write,
    };
    let memory = confinement.memory.iter().map(|grant| MemoryGrant {
        path: text(&memory_root.join(&grant.path)),
        writable: grant.writable,
    });
    let project_root = setup
        .checkout
        .as_ref()
        .map_or(&*confinement.workspace, |checkout| checkout.top());
    Ok(LaunchRequest {
        prompt: spec.prompt.clone(),
        instructions: spec.instructions.clone(),
        command: spec.command.clone(),
        model: spec.model.clone(),
        effort: spec.effort.clone(),
        interactive: spec.terminal.is_some(),
        access,
        tools: spec.tools.clone(),
        mcp_servers: spec.mcp_servers.clone(),
        shell_timeout_ms: SHELL_TIMEOUT.as_millis().try_into()?,
        memory: memory.collect(),
        workspace: text(&confinement.workspace),
        project_root: text(project_root),
        home: text(&engine.env.home()?),
        state_directory: text(state_directory),
        variables: shown_variables(&setup.variables, &spec.runtime.description.variables),
        config: "{}".to_owned(),
    })
}

/// Reads only what the agent could read itself: an instruction file may be a link to anywhere.
fn read_user_file(plan: &SandboxPlan, path: String) -> Result<Option<UserFile>> {
    let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK | OFlags::NOCTTY;
    let Ok(file) =
        rustix::fs::open(plan.outside(path.as_ref()), flags, Mode::empty()).map(File::from)
    else {
        return Ok(None);
    };
    let real = fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd()))?;
    let found = file.metadata()?;
    if !found.is_file() || !plan.is_visible(&real) || real.starts_with("/proc") {
        return Ok(None);
    }
    if found.len() > USER_FILE_BYTES {
        let message = format!("{path} is over the limit of {} MiB", USER_FILE_BYTES >> 20);
        return Err(Error::new(Code::FileTooLarge, message)
            .hint("shorten it")
            .into());
    }
    let mut bytes = Vec::new();
    file.take(USER_FILE_BYTES)
        .read_to_end(&mut bytes)
        .with_context(|| format!("cannot read {path}"))?;
    Ok(Some(UserFile {
        path,
        content: String::from_utf8_lossy(&bytes).into_owned(),
    }))
}

fn grant(
    engine: &Engine,
    spec: &AgentSpec,
    plan: &LaunchPlan,
    setup: &mut SandboxSetup,
    state_directory: &Path,
) -> Result<()> {
    let owner = format!("plugin `{}`", spec.runtime.name);
    for name in &plan.unset_variables {
        setup.variables.remove(&OsString::from(name));
    }
    for variable in &plan.set_variables {
        setup.set(&variable.name, &variable.value);
    }
    for file in &plan.state_files {
        write_state_file(file, state_directory, &owner)?;
    }
    if let Some(login) = &plan.login {
        open_login(engine, spec, login, setup, &owner)?;
    }
    for file in &plan.state_files {
        if file.read_only && !matches!(file.content, StateContent::Link(_)) {
            setup.plan.protect(&state_directory.join(&file.path));
        }
    }
    for path in &plan.masked_paths {
        hide(&mut setup.plan, Path::new(path));
    }
    Ok(())
}

fn write_state_file(file: &StateFile, state_directory: &Path, owner: &str) -> Result<()> {
    let path = state_directory.join(&file.path);
    if !stays_inside(Path::new(&file.path)) || path.ancestors().any(Path::is_symlink) {
        let message = format!(
            "{owner} names the state file {:?}, which is outside its directory",
            file.path
        );
        return Err(Error::new(Code::PluginBadAnswer, message)
            .hint("fix or remove the plugin")
            .into());
    }
    let write = || {
        fs::create_dir_all(path.parent().unwrap_or(state_directory))?;
        match &file.content {
            StateContent::Directory => fs::create_dir_all(&path),
            StateContent::Link(target) => symlink(target, &path),
            StateContent::Text(text) => File::options()
                .write(true)
                .create_new(true)
                .mode(0o600)
                .open(&path)?
                .write_all(text.as_bytes()),
        }
    };
    write().with_context(|| format!("cannot write the state file {:?} of {owner}", file.path))
}

/// Refresh tokens are single-use and saved by rename, so the real directory has to be writable.
fn open_login(
    engine: &Engine,
    spec: &AgentSpec,
    login: &Login,
    setup: &mut SandboxSetup,
    owner: &str,
) -> Result<()> {
    let Ok(directory) = Path::new(&login.directory).canonicalize() else {
        return Ok(());
    };
    engine.ensure_grantable(&directory, owner, Code::PluginBadAnswer)?;
    let workspace = &spec.confinement.workspace;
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
    setup.plan.mount(&directory, Mount::Writable);
    for entry in fs::read_dir(&directory)? {
        let entry = entry?;
        if !login
            .writable
            .iter()
            .any(|name| entry.file_name() == name.as_str())
        {
            protect(&mut setup.plan, &entry.path());
        }
    }
    setup.executable_places.extend(
        login
            .executable_config
            .iter()
            .map(|name| directory.join(name)),
    );
    Ok(())
}
