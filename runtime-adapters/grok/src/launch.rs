//! Starting Grok in a home of its own.

use alp_adapter_common::failure::RETRIES;
use alp_adapter_common::json::{merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::request::{Request, tool_names};
use alp_adapter_common::user_files::{find, toml_settings};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

/// A list of what is allowed: `--no-subagents` alone leaves the tool that spawns them.
const TOOLS: &[(Tool, &[&str])] = &[
    (Tool::Shell, &["run_terminal_cmd"]),
    (Tool::Read, &["read_file", "grep", "list_dir"]),
    (Tool::Edit, &["search_replace", "write"]),
    (Tool::Web, &["web_search", "web_fetch"]),
];

/// Always listed, since an empty list would allow everything.
const HARMLESS_TOOL: &str = "todo_write";

/// What carries over from the user's `config.toml`.
const USER_SETTINGS: &[&str] = &["model", "models", "model_providers", "endpoints", "auth"];

const CREDENTIALS: &str = "auth.json";

const EXECUTABLE_CONFIG: &[&str] = &[
    "config.toml",
    "managed_config.toml",
    "trusted_folders.toml",
    "lsp.json",
    "AGENTS.md",
    "agents",
    "bin",
    "commands",
    "hooks",
    "installed-plugins",
    "memory",
    "plugins",
    "rules",
    "skills",
    "workflows",
];

fn user_home(request: &LaunchRequest) -> String {
    request.user_directory("GROK_HOME", ".grok")
}

pub fn wanted_files(request: &LaunchRequest) -> Vec<String> {
    let home = user_home(request);
    vec![
        format!("{home}/config.toml"),
        format!("{home}/{CREDENTIALS}"),
    ]
}

pub fn plan(request: &LaunchRequest, files: &[UserFile]) -> Result<LaunchPlan> {
    if request.interactive {
        return Err(
            "Grok ignores limits on its tools when it shows its own screen. \
                    Use `alp run`, or give `main` another runtime"
                .into(),
        );
    }
    let mut plan = LaunchPlan::new(Vec::new(), Some(request.task()));
    plan.arguments(&["--prompt-file", "/dev/stdin", "--verbatim"]);
    plan.arguments(&["--output-format", "streaming-messages-json"]);
    plan.arguments(&["--always-approve", "--sandbox", "off", "--no-subagents"]);
    let tools = [tool_names(request, TOOLS, true), vec![HARMLESS_TOOL]];
    plan.arguments(&["--tools", &tools.concat().join(",")]);
    if !request.allows(Tool::Web) {
        plan.arguments(&["--disable-web-search"]);
    }
    plan.option("--model", request.model.as_deref());
    let effort = request.effort.as_deref();
    plan.option(
        "--effort",
        effort.map(|e| if e == "ultra" { "max" } else { e }),
    );

    let home = user_home(request);
    plan.set("GROK_HOME", &request.state_directory);
    plan.set("GROK_DISABLE_AUTOUPDATER", 1);
    // No project is trusted in a new home, so none of its hooks or servers load.
    plan.unset(&["GROK_FOLDER_TRUST"]);
    // The npm launcher would otherwise unpack the program again for each run.
    plan.link("bin", format!("{home}/bin"));
    let credentials = format!("{home}/{CREDENTIALS}");
    if find(files, &credentials).is_some() {
        plan.set("GROK_AUTH_PATH", credentials);
        plan.share_login(&home, &[CREDENTIALS, "auth.json.lock"], EXECUTABLE_CONFIG);
    }
    let user = toml_settings(files, &format!("{home}/config.toml"))?;
    plan.fixed_file("config.toml", toml::to_string(&config(request, &user))?);

    plan.fixed_file("rules/00-role.md", &request.instructions);
    plan.link("AGENTS.md", format!("{home}/AGENTS.md"));
    // An untrusted project's instruction files load only as the user's rules.
    for (index, path) in request
        .project_paths(&["AGENTS.md", "CLAUDE.md"])
        .iter()
        .enumerate()
    {
        plan.link(&format!("rules/{:02}-project.md", index + 1), path);
    }
    Ok(plan)
}

fn config(request: &LaunchRequest, user: &Value) -> Value {
    let mut config = json!({"models": {"max_retries": RETRIES}});
    merge(&mut config, pick(user, USER_SETTINGS));
    let seconds = request.timeout_seconds();
    let other_vendor = json!({"hooks": false, "mcps": false, "skills": false});
    let ours = json!({
        "cli": {"use_leader": false},
        // Each of the first three is a model call that only its own screen would show.
        "features": {
            "turn_summary": false,
            "title_refresh": false,
            "session_recap": false,
            "web_fetch": request.allows(Tool::Web),
        },
        "subagents": {"enabled": false},
        "workflows": {"enabled": false},
        "compat": {"claude": other_vendor, "cursor": other_vendor},
        "toolset": {"bash": {
            "timeout_secs": seconds,
            "max_timeout_secs": seconds,
            "auto_background_on_timeout": false,
        }},
    });
    merge(&mut config, ours);
    for server in &request.mcp_servers {
        config["mcp_servers"][&server.name] = json!({"command": server.command, "args": server.arguments, "tool_timeout_sec": seconds});
    }
    config
}
