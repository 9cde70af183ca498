//! Asking the adapter how to start its CLI, and granting only what the host allows.

use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use alp_fs::{UntrustedDir, own};
use alp_model::cost::Dollars;
use alp_model::{Code, Error};
use alp_plugins::Adapter;
use alp_plugins::contract::{
    Access, LaunchPlan, LaunchRequest, MemoryGrant, Situation, StateContent, StateFile, UserFile,
    Variable,
};
use alp_sandbox::{Launch, Mount, Sandbox, Streams};
use anyhow::{Context, Result};

use super::AgentSpec;
use super::adapter_host::AdapterView;
use super::conversation::Conversation;
use super::keys::{Placeholders, login_servers};
use super::login::{LentLogin, StateLogins, remember};
use super::talk::AdapterReports;
use crate::confinement::{hide, stays_inside};
use crate::network::ModelAccess;
use crate::secrets::names_variable;
use crate::setup::SandboxSetup;
use crate::variables::Variables;
use crate::{Engine, SANDBOX_BIN, SANDBOX_DIRECTORY, SANDBOX_SOCKET};

/// As long as a session can last, since a shell command may be waiting for a delegation.
const SHELL_TIMEOUT: Duration = Duration::from_secs(2 * 60 * 60);

pub struct PreparedLaunch {
    pub setup: SandboxSetup,
    pub state_directory: PathBuf,
    /// `state_directory`, opened before the agent could move it.
    pub state: UntrustedDir,
    pub login: Option<LentLogin>,
    pub state_logins: StateLogins,
    pub transcript_glob: Option<String>,
    pub warnings: Vec<String>,
    pub is_continued: bool,
    /// A real login or key is in the sandbox.
    pub holds_login: bool,
    pub stdin: String,
    arguments: Vec<String>,
}

pub fn prepare(
    engine: &Engine,
    spec: &AgentSpec,
    adapter: &mut Adapter,
    reported: &mut AdapterReports,
) -> Result<PreparedLaunch> {
    let confinement = &spec.confinement;
    let runtime = &spec.runtime;
    let mut variables = engine.env.variables.clone();
    variables.retain(|name, _| !name.as_encoded_bytes().starts_with(b"AGENT_PAGER_"));
    let mut setup = SandboxSetup::prepare(engine, confinement, variables)?;
    let memory_root = engine.open_memory(&mut setup.plan, confinement)?;
    let state_directory = setup.open_scratch()?.join("state");
    own::create_dir(&state_directory)?;
    if let Some(executable) = &runtime.executable {
        engine.show_program(&mut setup.plan, executable);
    }
    connect(engine, spec, &mut setup)?;

    let earlier = spec
        .continues
        .as_deref()
        .and_then(|directory| Some((Conversation::kept_in(directory, &runtime.name)?, directory)));
    reported.earlier_cost = earlier
        .as_ref()
        .map_or(Some(Dollars::ZERO), |(conversation, _)| {
            conversation.cost_usd
        });
    let adapter_host = Arc::new(adapter_host(
        engine,
        spec,
        &mut setup,
        earlier.as_ref().map(|(conversation, _)| conversation),
    )?);
    adapter.set_host(adapter_host.clone());
    let request = request(engine, spec, &setup, &state_directory, &memory_root)?;
    let read = |path: String| {
        Some(
            adapter_host
                .read_users(path.as_ref())
                .transpose()?
                .map(|content| UserFile { path, content }),
        )
    };
    let files = adapter
        .wanted_files(&request)?
        .into_iter()
        .filter_map(read)
        .collect::<Result<Vec<_>>>()?;
    let mut plan = adapter.launch(&request, &files)?;
    reported.add(adapter.reports());
    let reviewers_command = spec.command.as_deref().filter(|_| spec.shows_command);
    engine.show_agent_files(
        &spec.runtime,
        &spec.prompt,
        reviewers_command,
        &plan,
        &files,
        &mut setup.plan,
    )?;

    let let_in = engine
        .settings
        .agents
        .get(&runtime.name)
        .map(|own| own.env.clone())
        .unwrap_or_default();
    let has_login = reported.login.is_some() || plan.login.is_some();
    let own = let_in.iter().chain(
        runtime
            .description
            .secret_variables
            .iter()
            .filter(|_| has_login),
    );
    setup.variables.extend(
        engine
            .env
            .variables
            .clone()
            .into_iter()
            .filter(|(name, _)| {
                own.clone()
                    .any(|pattern| names_variable(pattern, &name.to_string_lossy()))
            }),
    );
    let keys = reported.endpoints.iter().flat_map(|endpoint| &endpoint.key);
    remember(keys.filter_map(|key| engine.value_of(key, &plan)));
    let state_logins = StateLogins::of(&plan);
    let servers = login_servers(&reported.endpoints);
    let mut model = ModelAccess::default();
    if confinement.is_closed() {
        model = engine.take_keys(
            runtime,
            std::mem::take(&mut reported.endpoints),
            adapter_host.placeholders,
            &mut plan,
            &mut setup.variables,
        )?;
        model
            .brokers
            .iter_mut()
            .for_each(|broker| broker.takes_other_keys = has_login);
    }
    let login = grant(engine, spec, &plan, &mut setup, &state_directory)?;
    if confinement.is_closed() {
        model.login = login.as_ref().map(|login| login.guard(servers));
    }
    setup.open_doors(engine, confinement, model)?;
    earlier.iter().try_for_each(|(conversation, directory)| {
        conversation.restore(directory, &state_directory)
    })?;
    plan.warnings
        .extend(left_out(engine, &runtime.name, reported));
    Ok(PreparedLaunch {
        setup,
        state: UntrustedDir::open(&state_directory)?,
        state_directory,
        login,
        state_logins,
        transcript_glob: plan.transcript_glob,
        warnings: plan.warnings,
        is_continued: earlier.is_some(),
        holds_login: !runtime.description.runs_commands
            && (has_login || !let_in.is_empty() || !confinement.is_closed()),
        arguments: plan.arguments,
        stdin: plan.stdin.unwrap_or_default(),
    })
}

fn adapter_host(
    engine: &Engine,
    spec: &AgentSpec,
    setup: &mut SandboxSetup,
    earlier: Option<&Conversation>,
) -> Result<AdapterView> {
    let confinement = &spec.confinement;
    let trusted = engine
        .trusted_copy()
        .filter(|_| !confinement.hide_workspace);
    let shown = trusted.as_ref().map(|copy| match confinement.sandboxed {
        true => {
            let inside = Path::new(SANDBOX_DIRECTORY).join("agent-config");
            setup.plan.mount(&inside, Mount::From(copy.clone()));
            inside
        }
        false => copy.clone(),
    });
    Ok(AdapterView {
        situation: Situation {
            conversation: earlier.map(|conversation| conversation.id.clone()),
            cli_version: spec
                .terminal
                .is_none()
                .then(|| engine.version(&spec.runtime, confinement.sandboxed))
                .flatten(),
            allows_asks: engine.settings.agent_setup.allow_asks,
            user_setup: engine.settings.agent_setup.user,
            trusted_setup: shown.map(|path| path.to_string_lossy().into_owned()),
        },
        plan: setup.plan.clone(),
        own: engine.agent_files(&spec.runtime)?,
        project: engine.checkout_root().to_owned(),
        trusted,
        workspace: setup
            .checkout
            .clone()
            .filter(|_| !confinement.hide_workspace)
            .map(|checkout| (checkout, confinement.workspace.clone())),
        seen: engine.seen_rules.clone(),
        placeholders: Placeholders::new(confinement.is_closed())?,
    })
}

/// Warnings about the user's and the project's set-up that the agent runs without. Each says how to enable it.
fn left_out(engine: &Engine, runtime: &str, reported: &AdapterReports) -> Vec<String> {
    let setting = format!(
        r#""agentSetup": {{"user": true}} in {}"#,
        engine.home.settings_file().display()
    );
    let parts = [
        ("your own", &reported.left_out_of_user, &*setting),
        (
            "the project's",
            &reported.left_out_of_project,
            "`alp trust agent-config`",
        ),
    ];
    let named = parts.into_iter().filter(|(_, what, _)| !what.is_empty());
    let mut warnings = Vec::from_iter(named.map(|(whose, what, cure)| {
        format!(
            "{runtime} runs without {whose} {}; {cure} lets them in",
            what.join(", ")
        )
    }));
    if engine.trusted_copy().is_some()
        && !engine
            .agent_config(&[runtime.to_owned()])
            .is_ok_and(|(now, trusted)| Some(now) == trusted)
    {
        warnings.push(format!("the project's set-up for {runtime} has changed since it was trusted, so the trusted copy is used; `alp trust agent-config` takes the new one"));
    }
    warnings
}

impl PreparedLaunch {
    /// None if the runtime is not installed.
    pub fn launch<'a>(
        &'a self,
        spec: &'a AgentSpec,
        sandbox: &'a Sandbox,
        streams: Streams,
    ) -> Option<Launch<'a>> {
        let executable = spec.runtime.executable.as_ref()?;
        let argv = std::iter::once(executable.into())
            .chain(self.arguments.iter().map(OsString::from))
            .collect();
        Some(Launch {
            sandbox,
            argv,
            cwd: &spec.confinement.workspace,
            variables: &self.setup.variables,
            streams,
            timeout: spec.timeout,
        })
    }
}

/// Gives the agent `alp` and its own socket. An agent that may push, or a writer on an open network, also gets the ssh-agent.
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
    if let Some(ssh_agent) = ssh_agent.filter(|_| {
        spec.confinement.pushes.is_some()
            || (spec.confinement.scope.is_writer() && !spec.confinement.is_closed())
    }) {
        let inside = Path::new(SANDBOX_DIRECTORY).join("ssh-agent");
        setup.plan.mount(&inside, Mount::From(ssh_agent));
        setup.set("SSH_AUTH_SOCK", inside);
    }
    Ok(())
}

fn shown_variables(variables: &Variables, patterns: &[String]) -> Vec<Variable> {
    let shown = variables.iter().filter_map(|(name, value)| {
        let name = name.to_str()?;
        let value = value.to_str()?;
        patterns
            .iter()
            .any(|pattern| names_variable(pattern, name))
            .then(|| Variable {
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
        variables: shown_variables(&engine.env.variables, &spec.runtime.description.variables),
        config: "{}".to_owned(),
    })
}

fn grant(
    engine: &Engine,
    spec: &AgentSpec,
    plan: &LaunchPlan,
    setup: &mut SandboxSetup,
    state_directory: &Path,
) -> Result<Option<LentLogin>> {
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
    let login = match &plan.login {
        Some(login) => LentLogin::open(engine, &spec.confinement, login, setup, &owner)?,
        None => None,
    };
    for file in &plan.state_files {
        if file.read_only && !matches!(file.content, StateContent::Link(_)) {
            setup.plan.protect(&state_directory.join(&file.path));
        }
    }
    for path in &plan.masked_paths {
        hide(&mut setup.plan, Path::new(path));
    }
    Ok(login)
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
        let top = UntrustedDir::open(state_directory)?;
        let path = Path::new(&file.path);
        top.create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        match &file.content {
            StateContent::Directory => top.create_dir_all(path).map(drop),
            StateContent::Link(target) => top.symlink(target, path),
            StateContent::Text(text) => top.create_new(path, 0o600)?.write_all(text.as_bytes()),
        }
    };
    write().with_context(|| format!("cannot write the state file {:?} of {owner}", file.path))
}
