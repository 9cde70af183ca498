//! Starting Gemini CLI in a home of its own.

use alp_adapter_common::failure::RETRIES;
use alp_adapter_common::json::{merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::{Request, tool_names};
use alp_adapter_common::user_files::{find, json_settings};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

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

const NEVER: &[&str] = &["invoke_agent", "enter_plan_mode", "activate_skill"];

/// What carries over from the user's `settings.json`.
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

/// Google's refresh tokens last, so a copy serves, and nothing is ever copied back.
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
    // The first would load the project's hooks and MCP servers, and the second reach an editor.
    plan.unset(&["GEMINI_CLI_TRUST_WORKSPACE", "GEMINI_CLI_IDE_SERVER_PORT"]);
    plan.unset(&["GEMINI_CLI_TRUSTED_FOLDERS_PATH"]);

    let dotenv = user(".gemini/.env").or(user(".env")).unwrap_or_default();
    for (name, value) in dotenv.lines().filter_map(provider_variable) {
        if request.variable(name).is_none() {
            plan.set(name, value);
        }
    }
    for name in LOGIN_FILES.map(|name| format!(".gemini/{name}")) {
        if let Some(content) = user(&name) {
            plan.working_file(&name, content);
        }
    }

    let user_settings = json_settings(files, &user_file(request, ".gemini/settings.json"))?;
    let mut settings = json!({"general": {"maxAttempts": RETRIES}});
    if let Some(method) = auth_method(request, &plan) {
        settings["security"]["auth"]["selectedType"] = json!(method);
    }
    merge(&mut settings, pick(&user_settings, USER_SETTINGS));
    add_settings(&mut settings, request);
    // The CLI looks for its user's instructions under the same names as for a project's.
    let name = &settings["context"]["fileName"];
    let name = name.as_str().or(name[0].as_str()).unwrap_or("GEMINI.md");
    let mut instructions = vec![
        user(".gemini/GEMINI.md").unwrap_or_default(),
        &request.instructions,
    ];
    instructions.extend((task != request.task()).then_some(ESCAPED_AT));
    plan.fixed_file(&format!(".gemini/{name}"), instructions.join("\n\n"));
    plan.fixed_file(".gemini/settings.json", &settings);
    plan.fixed_file("policy.toml", policy(request));
    plan.transcript_glob = Some(".gemini/tmp/*/chats/*.jsonl".into());
    Ok(plan)
}

fn add_arguments(plan: &mut LaunchPlan, request: &LaunchRequest, task: &str) {
    plan.arguments(&["--approval-mode", "yolo", "--skip-trust"]);
    plan.arguments(&["--policy", &request.in_state("policy.toml")]);
    plan.option("--model", request.model.as_deref());
    if !request.interactive {
        plan.arguments(&["--output-format", "stream-json"]);
        plan.stdin = Some(task.to_owned());
    } else if !task.is_empty() {
        plan.arguments(&[&format!("--prompt-interactive={task}")]);
    }
}

/// The CLI would attach whichever file a word after `@` resembles, and rewrite the word.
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

/// One line of the `.env` file in which the CLI's users keep their key and project.
fn provider_variable(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
    let (name, value) = (name.trim(), value.trim());
    let value = match value.chars().next() {
        Some(quote @ ('"' | '\'')) => value.split(quote).nth(1)?,
        _ => value.split('#').next()?.trim_end(),
    };
    let wanted = name.starts_with("GOOGLE_") || matches!(name, "GEMINI_API_KEY" | "GEMINI_MODEL");
    wanted.then_some((name, value))
}

/// For a user who has never chosen one on the CLI's own screen.
fn auth_method(request: &LaunchRequest, plan: &LaunchPlan) -> Option<&'static str> {
    let value = |name: &str| {
        let from_file = plan.set_variables.iter().find(|set| set.name == name);
        request.variable(name).or(from_file.map(|set| &*set.value))
    };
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
        "hooksConfig": {"enabled": false},
        "skills": {"enabled": false},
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
            // What the models that take a level derive from. Older ones would refuse it.
            "match": {"model": "chat-base-3"},
            "modelConfig": {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": level}}},
        }]);
    }
    merge(settings, ours);
}

/// A denied tool is not offered to the model. No setting removes `invoke_agent`.
fn policy(request: &LaunchRequest) -> String {
    let denied = json!([NEVER, &tool_names(request, TOOLS, false)].concat());
    format!("[[rule]]\ntoolName = {denied}\ndecision = \"deny\"\npriority = 999\n")
}
