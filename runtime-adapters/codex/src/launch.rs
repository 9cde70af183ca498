//! Starting Codex in a home of its own.

use std::path::Path;

use alp_adapter_common::json::{Fields, merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::Request;
use alp_adapter_common::talk;
use alp_adapter_common::user_files::{dotenv, find, json_settings, toml_settings};
use alp_sdk::adapter::host;
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

use crate::setup;

/// The keys that are copied from the user's `config.toml`.
const USER_SETTINGS: &[&str] = &[
    "model",
    "model_provider",
    "model_providers",
    "model_catalog_json",
    "model_context_window",
    "model_auto_compact_token_limit",
    "model_reasoning_effort",
    "model_reasoning_summary",
    "model_verbosity",
    "service_tier",
    "personality",
    "openai_base_url",
    "chatgpt_base_url",
    "oss_provider",
    "forced_login_method",
    "forced_chatgpt_workspace_id",
    "developer_instructions",
    "shell_environment_policy",
    "notice",
    "tui",
];

/// Old models and their successors. Codex would offer each upgrade in every new home, so the config marks them as answered.
const SUCCESSORS: [(&str, &str); 4] = [
    ("gpt-5.5", "gpt-6-sol"),
    ("gpt-5.6-sol", "gpt-6-sol"),
    ("gpt-5.6-terra", "gpt-6-sol"),
    ("gpt-5.6-luna", "gpt-6-luna"),
];

/// Codex reads the first of these that exists in each directory.
const INSTRUCTION_FILES: &[&str] = &["AGENTS.override.md", "AGENTS.md"];

const CREDENTIALS: &str = "auth.json";

const EXECUTABLE_CONFIG: &[&str] = &[
    ".env",
    "config.toml",
    "managed_config.toml",
    "hooks.json",
    "AGENTS.md",
    "AGENTS.override.md",
    "agents",
    "memories",
    "packages",
    "plugins",
    "prompts",
    "rules",
    "shell_snapshots",
    "skills",
];

/// An instruction to wait for long commands. Codex's shell tool returns after seconds, and a final answer would kill them.
const LONG_COMMANDS: &str = "A command that returns a session id is still running. Poll it with \
    write_stdin and a long yield_time_ms until it exits: your final answer ends every process.";

fn user_home(request: &LaunchRequest) -> String {
    request.user_directory("CODEX_HOME", ".codex")
}

fn instruction_directories(request: &LaunchRequest) -> Vec<String> {
    [vec![user_home(request)], request.project_directories()].concat()
}

fn instruction_files(directory: &str) -> impl Iterator<Item = String> {
    let names = INSTRUCTION_FILES.iter();
    names.map(move |name| format!("{directory}/{name}"))
}

pub fn wanted_files(request: &LaunchRequest) -> Vec<String> {
    let home = user_home(request);
    let mut wanted = vec![
        format!("{home}/config.toml"),
        format!("{home}/.env"),
        format!("{home}/{CREDENTIALS}"),
    ];
    for directory in instruction_directories(request) {
        wanted.extend(instruction_files(&directory));
    }
    wanted
}

pub fn plan(request: &LaunchRequest, files: &[UserFile], is_server: bool) -> Result<LaunchPlan> {
    let home = user_home(request);
    let user = toml_settings(files, &format!("{home}/config.toml"))?;
    let mut plan = LaunchPlan::new(Vec::new(), None);
    let mut config = config(request, &user);
    let has_hooks = setup::load(request, &mut plan, &mut config, &user, &home)?;
    config["features"]["hooks"] = json!(has_hooks);
    if has_hooks {
        // Skip Codex's own trust check: the hooks are the user's own or already trusted, but this new home has no record of that.
        plan.arguments(&["--dangerously-bypass-hook-trust"]);
    }
    add_arguments(&mut plan, request, is_server);
    plan.set("CODEX_HOME", &request.state_directory);

    let credentials = format!("{home}/{CREDENTIALS}");
    let saved = json_settings(files, &credentials).unwrap_or_default();
    let is_wanted = uses_login(&user);
    let key = request
        .variable("CODEX_API_KEY")
        .or(saved["OPENAI_API_KEY"]
            .as_str()
            .filter(|_| saved["tokens"].is_null()))
        .filter(|_| is_wanted);
    let is_logged_in = is_wanted && key.is_none() && find(files, &credentials).is_some();
    setup::report_provider(
        request,
        &user,
        key,
        is_logged_in || (is_wanted && request.variable("CODEX_ACCESS_TOKEN").is_some()),
    );
    if let Some(key) = key {
        plan.fixed_file(CREDENTIALS, json!({"OPENAI_API_KEY": key}));
    } else if is_logged_in {
        // Link the user's login file instead of copying it: a refresh token works once, so its successor must be saved there.
        plan.link(CREDENTIALS, credentials);
        plan.share_login(&home, &[CREDENTIALS], EXECUTABLE_CONFIG);
    } else if needs_keyring(request, &user) {
        return Err(format!(
            "Codex keeps its login in the system keyring, which a sandbox cannot reach. Set \
             cli_auth_credentials_store = \"file\" in {home}/config.toml and run `codex login` again"
        )
        .into());
    }
    for (name, value) in dotenv(find(files, &format!("{home}/.env")).unwrap_or_default())
        .filter(|(name, _)| !name.starts_with("CODEX_"))
    {
        plan.set(name, value);
    }
    talk::keep("sessions/**");
    plan.fixed_file("config.toml", toml::to_string(&config)?);
    plan.fixed_file("AGENTS.md", project_instructions(request, files));
    plan.transcript_glob = Some("sessions/*/*/*/rollout-*.jsonl".into());
    Ok(plan)
}

fn uses_login(user: &Value) -> bool {
    let provider = user["model_provider"].as_str().unwrap_or("openai");
    provider == "openai" || user["model_providers"][provider]["requires_openai_auth"] == true
}

fn needs_keyring(request: &LaunchRequest, user: &Value) -> bool {
    let has_key = ["CODEX_API_KEY", "CODEX_ACCESS_TOKEN"].map(|name| request.variable(name));
    matches!(
        user["cli_auth_credentials_store"].text(),
        "keyring" | "auto"
    ) && uses_login(user)
        && has_key == [None, None]
}

fn add_arguments(plan: &mut LaunchPlan, request: &LaunchRequest, is_server: bool) {
    if is_server {
        return plan.arguments(&["app-server"]);
    } else if request.interactive {
        // Codex's shared daemon would run outside this sandbox, or outlive it.
        plan.arguments(&["--no-daemon"]);
    } else {
        plan.arguments(&["exec", "--json", "--skip-git-repo-check"]);
    }
    plan.arguments(&["--dangerously-bypass-approvals-and-sandbox"]);
    plan.option("--model", request.model.as_deref());
    plan.option("resume", host::current().conversation.as_deref());
    if !request.interactive {
        plan.arguments(&["-"]);
        plan.stdin = Some(request.prompt.clone());
    } else if !request.prompt.is_empty() {
        plan.arguments(&["--", &request.task()]);
    }
}

fn config(request: &LaunchRequest, user: &Value) -> Value {
    let mut config = json!({});
    for (model, successor) in SUCCESSORS {
        config["notice"]["model_migrations"][model] = json!(successor);
    }
    merge(&mut config, pick(user, USER_SETTINGS));
    if let Some(catalog) = config["model_catalog_json"].as_str()
        && !catalog.starts_with('~')
    {
        config["model_catalog_json"] = json!(Path::new(&user_home(request)).join(catalog));
    }
    // The shell is also Codex's only way to read a file.
    let shell = request.allows(Tool::Shell) || request.allows(Tool::Read);
    let mut instructions = vec![user["developer_instructions"].text(), &request.instructions];
    instructions.extend(shell.then_some(LONG_COMMANDS));
    let mcp_note = mcp_note(request);
    instructions.push(&mcp_note);
    instructions.retain(|part| !part.is_empty());
    let ours = json!({
        "developer_instructions": instructions.join("\n\n"),
        "cli_auth_credentials_store": "file",
        "web_search": if request.allows(Tool::Web) { "live" } else { "disabled" },
        "agents": {"enabled": false},
        // A login shell would reset PATH, and lose `alp`.
        "allow_login_shell": false,
        "background_terminal_max_timeout": request.timeout_ms(),
        "check_for_update_on_startup": false,
        "analytics": {"enabled": false},
        "skills": {"bundled": {"enabled": false}},
        "features": {
            "shell_tool": shell,
            "view_image": request.allows(Tool::Read),
            "multi_agent": false,
            "goals": false,
            "plugins": false,
            "apps": false,
            "image_generation": false,
            "unbounded_connection_retries": false,
            // Model discovery would send the API key to chatgpt.com, for a list of models that Codex has built in anyway.
            "api_key_model_discovery": false,
        },
    });
    merge(&mut config, ours);
    if let Some(effort) = &request.effort {
        config["model_reasoning_effort"] = json!(effort);
    }
    for server in &request.mcp_servers {
        config["mcp_servers"][&server.name] = json!({
            "command": server.command,
            "args": server.arguments,
            "startup_timeout_sec": 60,
            "tool_timeout_sec": request.timeout_seconds(),
        });
    }
    // Mark the project as untrusted, or the CLI would offer to load its hooks and MCP servers.
    for directory in [&request.project_root, &request.workspace] {
        config["projects"][directory] = json!({"trust_level": "untrusted"});
    }
    config
}

/// Instructions that name the MCP tools, since most of Codex's models see them only after searching for them.
fn mcp_note(request: &LaunchRequest) -> String {
    let notes = request.mcp_servers.iter().map(|server| {
        let name = &server.name;
        format!(
            "The tools of the MCP server `{name}` are named mcp__{name}__*. Prefer them to shell \
             commands that do the same: they wait as long as the work takes."
        )
    });
    notes.collect::<Vec<_>>().join("\n")
}

/// Joins the user's and the project's `AGENTS.md` files into one, because Codex skips those of an untrusted project.
fn project_instructions(request: &LaunchRequest, files: &[UserFile]) -> String {
    let mut text = String::new();
    for directory in instruction_directories(request) {
        let found =
            instruction_files(&directory).find_map(|path| Some((find(files, &path)?, path)));
        if let Some((content, path)) = found {
            text += &format!("<!-- {path} -->\n{content}\n\n");
        }
    }
    text
}
