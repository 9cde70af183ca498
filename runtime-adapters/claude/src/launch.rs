//! Starting Claude Code in a configuration directory of its own.

use alp_adapter_common::failure::RETRIES;
use alp_adapter_common::json::{Fields, merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::{Request, tool_names};
use alp_adapter_common::user_files::{find, json_settings};
use alp_adapter_common::{provider, talk};
use alp_sdk::adapter::host;
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

use crate::setup::{self, Loaded};

/// Claude Code's tools for each of alp's. Only listed tools are enabled, so sub-agents and any new tools stay off.
const TOOLS: &[(Tool, &[&str])] = &[
    (Tool::Shell, &["Bash"]),
    (Tool::Read, &["Read", "Glob", "Grep"]),
    (Tool::Edit, &["Edit", "Write", "NotebookEdit"]),
    (Tool::Web, &["WebFetch", "WebSearch"]),
];

/// The keys that are copied from the user's `settings.json`.
const USER_SETTINGS: &[&str] = &[
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "forceLoginMethod",
    "forceLoginOrgUUID",
    "model",
    "modelOverrides",
    "effortLevel",
    "alwaysThinkingEnabled",
    "attribution",
    "includeCoAuthoredBy",
    "language",
    "theme",
    "editorMode",
];

/// The keys that are copied from the user's `.claude.json`.
const USER_STATE: &[&str] = &[
    "oauthAccount",
    "primaryApiKey",
    "userID",
    "theme",
    "editorMode",
];

const INSTRUCTION_FILES: &[&str] = &[
    "AGENTS.md",
    "CLAUDE.md",
    ".claude/CLAUDE.md",
    ".claude/rules",
    "CLAUDE.local.md",
];

const CREDENTIALS: &str = ".credentials.json";

const EXECUTABLE_CONFIG: &[&str] = &[
    ".claude.json",
    ".config.json",
    "settings.json",
    "settings.local.json",
    "CLAUDE.md",
    "agents",
    "commands",
    "hooks",
    "output-styles",
    "plugins",
    "projects",
    "rm-guard",
    "rules",
    "session-env",
    "shell-snapshots",
    "skills",
    "workflows",
];

/// Variables that are inherited when alp itself is started from inside Claude Code.
const OUTER_SESSION: &[&str] = &[
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
];

struct UserPaths {
    config: String,
    settings: String,
    state: String,
    login: String,
    credentials: String,
}

impl UserPaths {
    fn of(request: &LaunchRequest) -> Self {
        let config = request.user_directory("CLAUDE_CONFIG_DIR", ".claude");
        let login = request.user_directory("CLAUDE_SECURESTORAGE_CONFIG_DIR", &config);
        Self {
            settings: format!("{config}/settings.json"),
            state: request.user_directory("CLAUDE_CONFIG_DIR", "") + "/.claude.json",
            credentials: format!("{login}/{CREDENTIALS}"),
            config,
            login,
        }
    }
}

pub fn wanted_files(request: &LaunchRequest) -> Vec<String> {
    let user = UserPaths::of(request);
    vec![user.settings, user.state, user.credentials]
}

pub fn plan(request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
    let user = UserPaths::of(request);
    let mut plan = LaunchPlan::new(Vec::new(), None);
    let user_settings = json_settings(files, &user.settings)?;
    // Ignore a damaged state file, as the CLI does: it rewrites this file all the time.
    let user_state = json_settings(files, &user.state).unwrap_or_default();
    let mut settings = pick(&user_settings, USER_SETTINGS);
    let loaded = setup::load(
        request,
        &mut plan,
        &mut settings,
        [&user_settings, &user_state],
        &user.config,
    )?;
    add_arguments(&mut plan, request, loaded);
    add_variables(&mut plan, request);
    let has_key = setup::report_provider(request, &mut plan, &user_settings, &user_state);

    // Share the user's login file instead of copying it: a refresh token works once, so its successor must be saved there.
    let logged_in = find(files, &user.credentials).is_some() && (request.interactive || !has_key);
    if logged_in {
        provider::account(&[
            "platform.claude.com/v1/oauth/token",
            "console.anthropic.com/v1/oauth/token",
            "claude.ai",
        ]);
        plan.set("CLAUDE_SECURESTORAGE_CONFIG_DIR", &user.login);
        plan.share_login(
            &user.login,
            &[CREDENTIALS, ".oauth_refresh.lock/"],
            EXECUTABLE_CONFIG,
        );
    }

    // The settings' `env` overrides the process environment, so remove from it the variables that alp sets or unsets.
    if let Some(variables) = settings.get_mut("env").and_then(Value::as_object_mut) {
        let ours = plan.set_variables.iter().map(|variable| &variable.name);
        for name in ours.chain(&plan.unset_variables) {
            if name != "CLAUDE_CODE_MAX_RETRIES" {
                variables.remove(name);
            }
        }
    }
    let key = settings["env"]["ANTHROPIC_API_KEY"].as_str();
    let key = key.or(request.variable("ANTHROPIC_API_KEY"));
    let state = seeded_state(request, &user_state, key, logged_in);
    plan.working_file(".claude.json", state);
    let ours = json!({"sandbox": {"enabled": false}, "skipDangerousModePermissionPrompt": true});
    merge(&mut settings, ours);
    plan.fixed_file("settings.json", settings);

    plan.fixed_file("instructions.md", &request.instructions);
    plan.link("CLAUDE.md", format!("{}/CLAUDE.md", user.config));
    plan.link("rules/00-user", format!("{}/rules", user.config));
    // Turning project settings off also turns off the project's instruction files. Link those as user rules, which load with
    // their imports.
    for (index, path) in request.project_paths(INSTRUCTION_FILES).iter().enumerate() {
        let name = path.rsplit('/').next().unwrap_or_default();
        plan.link(&format!("rules/{:02}-{name}", index + 1), path);
    }
    talk::keep("projects/*/*.jsonl");
    plan.transcript_glob = Some("projects/*/*.jsonl".into());
    Ok(plan)
}

fn add_arguments(plan: &mut LaunchPlan, request: &LaunchRequest, loaded: Loaded) {
    if !request.interactive {
        plan.arguments(&["-p", "--output-format", "stream-json", "--verbose"]);
    }
    plan.option("--model", request.model.as_deref());
    let effort = request.effort.as_deref();
    plan.option(
        "--effort",
        effort.map(|e| if e == "ultra" { "max" } else { e }),
    );
    if let Some(conversation) = host::current().conversation {
        // Without the snapshot flag, the CLI would keep the instructions of the conversation's first launch.
        plan.arguments(&["--resume", &conversation, "--system-prompt-snapshot", "off"]);
    }
    let mut tools = tool_names(request, TOOLS, true);
    tools.extend(loaded.has_skills.then_some("Skill"));
    plan.arguments(&["--tools", &tools.join(",")]);
    let mut servers =
        json!({"mcpServers": loaded.servers.as_object().cloned().unwrap_or_default()});
    for server in &request.mcp_servers {
        servers["mcpServers"][&server.name] =
            json!({"command": server.command, "args": server.arguments});
    }
    plan.arguments(&["--mcp-config", &servers.to_string(), "--strict-mcp-config"]);
    let instructions = request.in_state("instructions.md");
    plan.arguments(&["--append-system-prompt-file", &instructions]);
    plan.arguments(&[
        "--setting-sources",
        "user",
        "--dangerously-skip-permissions",
    ]);
    if !request.interactive {
        plan.stdin = Some(request.task());
    } else if !request.prompt.is_empty() {
        plan.arguments(&["--", &request.task()]);
    }
}

fn add_variables(plan: &mut LaunchPlan, request: &LaunchRequest) {
    plan.set("CLAUDE_CONFIG_DIR", &request.state_directory);
    // Without `IS_SANDBOX`, the CLI refuses to skip permission prompts when it runs as root.
    plan.set("IS_SANDBOX", 1);
    plan.set("DISABLE_AUTOUPDATER", 1);
    plan.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", 1);
    plan.set("CLAUDE_CODE_DISABLE_AUTO_MEMORY", 1);
    for timeout in [
        "BASH_DEFAULT_TIMEOUT_MS",
        "BASH_MAX_TIMEOUT_MS",
        "MCP_TOOL_TIMEOUT",
        "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT",
    ] {
        plan.set(timeout, request.timeout_ms());
    }
    plan.unset(OUTER_SESSION);
    // This variable would turn off the session file, from which alp reads the token usage.
    plan.unset(&["CLAUDE_CODE_SKIP_PROMPT_HISTORY"]);
    if request.effort.is_some() {
        plan.unset(&["CLAUDE_CODE_EFFORT_LEVEL"]);
    }
    if !request.interactive {
        // A background task would start a second turn after the result.
        plan.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", 1);
        if request.variable("CLAUDE_CODE_MAX_RETRIES").is_none() {
            plan.set("CLAUDE_CODE_MAX_RETRIES", RETRIES);
        }
    }
}

/// The initial `.claude.json`. It answers the first-run questions, which the CLI would ask in every new directory.
fn seeded_state(
    request: &LaunchRequest,
    user_state: &Value,
    key: Option<&str>,
    is_logged_in: bool,
) -> Value {
    let mut state = pick(user_state, USER_STATE);
    let trusted = json!({"hasTrustDialogAccepted": true});
    let projects = json!({&request.project_root: trusted, &request.workspace: trusted});
    merge(
        &mut state,
        json!({"hasCompletedOnboarding": true, "projects": projects}),
    );
    if let Some(key) = key {
        // The CLI records an approved or rejected key by its last 20 characters.
        let tail = |key: &str| json!(key[key.ceil_char_boundary(key.len().saturating_sub(20))..]);
        let is_approved = !is_logged_in
            || user_state["customApiKeyResponses"]["approved"]
                .items()
                .contains(&tail(key));
        state["customApiKeyResponses"] = json!({"approved": [], "rejected": []});
        state["customApiKeyResponses"][if is_approved { "approved" } else { "rejected" }] =
            json!([tail(&host::placeholder(key))]);
    }
    state
}
