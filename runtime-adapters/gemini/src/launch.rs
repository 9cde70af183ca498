//! Starting Gemini CLI in a home of its own.

use alp_adapter_common::failure::RETRIES;
use alp_adapter_common::json::{Fields, merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::{Request, tool_names};
use alp_adapter_common::user_files::{dotenv, find, json_settings};
use alp_adapter_common::{provider, talk};
use alp_sdk::adapter::host;
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

use crate::setup;

const TOOLS: &[(Tool, &[&str])] = &[
    (
        Tool::Shell,
        &[
            "run_shell_command",
            "list_background_processes",
            "read_background_output",
        ],
    ),
    (
        Tool::Read,
        &[
            "read_file",
            "read_many_files",
            "list_directory",
            "grep_search",
            "glob",
        ],
    ),
    (Tool::Edit, &["replace", "write_file"]),
    (Tool::Web, &["web_fetch", "google_web_search"]),
];

const NEVER: &[&str] = &["invoke_agent", "enter_plan_mode"];

/// The keys that are copied from the user's `settings.json`.
const USER_SETTINGS: &[&str] = &[
    "security.auth",
    "model",
    "modelConfigs",
    "context.fileName",
    "general.maxAttempts",
    "general.vimMode",
    "billing",
    "ui",
];

/// Google's refresh tokens can be reused, so these files are copied into the run and never copied back.
const LOGIN_FILES: [&str; 3] = [
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
];

const ESCAPED_AT: &str = "Where the task has `\\@`, read and write a plain `@`.";

fn user_file(request: &LaunchRequest, name: &str) -> String {
    request.user_directory("GEMINI_CLI_HOME", "") + "/" + name
}

pub fn wanted_files(request: &LaunchRequest) -> Vec<String> {
    let names = ["settings.json", "GEMINI.md", ".env"]
        .iter()
        .chain(&LOGIN_FILES);
    let names = names
        .map(|name| format!(".gemini/{name}"))
        .chain([".env".to_owned()]);
    names.map(|name| user_file(request, &name)).collect()
}

pub fn plan(request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
    let user = |name: &str| find(files, &user_file(request, name));
    let mut plan = LaunchPlan::new(Vec::new(), None);
    let task = escape_mentions(&request.task());
    add_arguments(&mut plan, request, &task);
    plan.set("GEMINI_CLI_HOME", &request.state_directory);
    plan.set("GEMINI_CLI_NO_RELAUNCH", true);
    plan.set("GEMINI_SANDBOX", false);
    // The first variable would load the project's hooks and MCP servers, and the second would connect to an editor.
    plan.unset(&["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_IDE_SERVER_PORT"]);
    plan.unset(&["GEMINI_CLI_TRUSTED_FOLDERS_PATH"]);

    // Either variable makes the CLI strip its shell's environment down to a short list.
    plan.unset(&["GITHUB_SHA", "SURFACE"]);
    for (name, value) in dotenv(user(".gemini/.env").or(user(".env")).unwrap_or_default()) {
        let is_wanted =
            name.starts_with("GOOGLE_") || matches!(name, "GEMINI_API_KEY" | "GEMINI_MODEL");
        if is_wanted && request.variable(name).is_none() {
            plan.set(name, value);
        }
    }

    let user_settings = json_settings(files, &user_file(request, ".gemini/settings.json"))?;
    let mut settings = json!({"general": {"maxAttempts": RETRIES}});
    if let Some(method) = auth_method(request, &plan) {
        settings["security"]["auth"]["selectedType"] = json!(method);
    }
    merge(&mut settings, pick(&user_settings, USER_SETTINGS));
    let home = user_file(request, ".gemini");
    let method = settings["security"]["auth"]["selectedType"]
        .text()
        .to_owned();
    report_provider(request, &plan, &method);
    // Copy the login files, unless the CLI uses an API key and so does not need them.
    for name in LOGIN_FILES.map(|name| format!(".gemini/{name}")) {
        if let Some(content) = user(&name).filter(|_| {
            method != "gemini-api-key" || variable(request, &plan, "GEMINI_API_KEY").is_none()
        }) {
            plan.working_file(&name, content);
        }
    }
    setup::load(request, &mut plan, &mut settings, &user_settings, &home)?;
    add_settings(&mut settings, request);
    // `context.fileName` also renames the user-level instruction file, so write alp's instructions under that name.
    let name = &settings["context"]["fileName"];
    let name = name.as_str().or(name[0].as_str()).unwrap_or("GEMINI.md");
    let mut instructions = vec![
        user(".gemini/GEMINI.md").unwrap_or_default(),
        &request.instructions,
    ];
    instructions.extend((task != request.task()).then_some(ESCAPED_AT));
    plan.fixed_file(&format!(".gemini/{name}"), instructions.join("\n\n"));
    plan.fixed_file(".gemini/settings.json", &settings);
    plan.fixed_file(
        "policy.toml",
        policy(
            request,
            settings["skills"]["enabled"] == true,
            setup::policy_rules(request, &home)?,
        )?,
    );
    talk::keep(".gemini/tmp/*/chats/*.jsonl");
    talk::keep(".gemini/tmp/*/.project_root");
    plan.transcript_glob = Some(".gemini/tmp/*/chats/*.jsonl".into());
    Ok(plan)
}

fn add_arguments(plan: &mut LaunchPlan, request: &LaunchRequest, task: &str) {
    plan.arguments(&["--approval-mode", "yolo", "--skip-trust"]);
    plan.arguments(&["--policy", &request.in_state("policy.toml")]);
    plan.option("--model", request.model.as_deref());
    plan.option("--resume", host::current().conversation.as_deref());
    if !request.interactive {
        plan.arguments(&["--output-format", "stream-json"]);
        plan.stdin = Some(task.to_owned());
    } else if !task.is_empty() {
        plan.arguments(&[&format!("--prompt-interactive={task}")]);
    }
}

/// Escapes `@word`, which the CLI would otherwise rewrite, attaching any file with a similar name.
fn escape_mentions(task: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in task.char_indices() {
        let starts_word = !escaped.ends_with(|c: char| c.is_alphanumeric() || c == '\\');
        let before_name = |c: char| !c.is_whitespace() && c != '@';
        if character == '@' && starts_word && task[at + 1..].starts_with(before_name) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

/// Infers the login method from the environment, for a user who never chose one in the CLI.
fn auth_method(request: &LaunchRequest, plan: &LaunchPlan) -> Option<&'static str> {
    let value = |name| variable(request, plan, name);
    if value("GOOGLE_GENAI_USE_GCA") == Some("true") {
        Some("oauth-personal")
    } else if value("GOOGLE_GENAI_USE_VERTEXAI") == Some("true") {
        Some("vertex-ai")
    } else {
        value("GEMINI_API_KEY").map(|_| "gemini-api-key")
    }
}

fn add_settings(settings: &mut Value, request: &LaunchRequest) {
    let memory: Vec<_> = request.memory.iter().map(|grant| &grant.path).collect();
    let mut ours = json!({
        "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
        "privacy": {"usageStatisticsEnabled": false},
        "advanced": {"ignoreLocalEnv": true},
        "context": {
            "includeDirectories": memory,
            "fileFiltering": {"enableRecursiveFileSearch": request.interactive},
        },
        "tools": {"shell": {"inactivityTimeout": request.timeout_seconds()}},
        "experimental": {"enableAgents": false},
        "ide": {"enabled": false, "hasSeenNudge": true},
    });
    for server in &request.mcp_servers {
        ours["mcpServers"][&server.name] = json!({
            "command": server.command,
            "args": server.arguments,
            "timeout": request.timeout_ms(),
            "trust": true,
        });
    }
    if let Some(effort) = &request.effort {
        let level = if effort == "low" { "LOW" } else { "HIGH" };
        ours["modelConfigs"]["customOverrides"] = json!([{
            // The base config of the models that accept a thinking level. Older models would reject the setting.
            "match": {"model": "chat-base-3"},
            "modelConfig": {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": level}}},
        }]);
    }
    merge(settings, ours);
}

/// The text of `policy.toml`. Denying a tool there hides it from the model, and is the only way to remove `invoke_agent`.
fn policy(request: &LaunchRequest, has_skills: bool, mut rules: Vec<Value>) -> Result<String> {
    let mut denied = [NEVER, &tool_names(request, TOOLS, false)].concat();
    denied.extend((!has_skills).then_some("activate_skill"));
    rules.insert(
        0,
        json!({"toolName": denied, "decision": "deny", "priority": 999}),
    );
    Ok(toml::to_string(&json!({"rule": rules}))?)
}

fn report_provider(request: &LaunchRequest, plan: &LaunchPlan, method: &str) {
    let value = |name| variable(request, plan, name);
    match method {
        "oauth-personal" => {
            provider::account(&[
                "cloudcode-pa.googleapis.com",
                "oauth2.googleapis.com",
                "www.googleapis.com",
            ]);
            value("CODE_ASSIST_ENDPOINT")
                .into_iter()
                .for_each(|url| provider::endpoint(url, provider::BEARER, None));
        }
        "" | "gemini-api-key" => {
            let url = value("GOOGLE_GEMINI_BASE_URL")
                .unwrap_or("https://generativelanguage.googleapis.com");
            for name in ["GEMINI_API_KEY", "GOOGLE_API_KEY"] {
                provider::endpoint(url, "x-goog-api-key", provider::text(value(name)));
            }
        }
        _ => {}
    }
}

fn variable<'a>(request: &'a LaunchRequest, plan: &'a LaunchPlan, name: &str) -> Option<&'a str> {
    let from_file = plan.set_variables.iter().find(|set| set.name == name);
    request.variable(name).or(from_file.map(|set| &*set.value))
}
