//! Starting Grok in a home of its own.

use alp_adapter_common::failure::RETRIES;
use alp_adapter_common::json::{Fields, merge, pick};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::provider::{self, BEARER};
use alp_adapter_common::request::{Request, tool_names};
use alp_adapter_common::rules::{self, Asks, ToolRules};
use alp_adapter_common::setup::Setup;
use alp_adapter_common::talk;
use alp_adapter_common::user_files::{find, parse, toml_settings};
use alp_sdk::adapter::host;
use alp_sdk::adapter::{LaunchPlan, LaunchRequest, UserFile};
use alp_sdk::{Result, Tool};
use serde_json::{Value, json};

/// Grok's tools for each of alp's. Only listed tools are enabled, since `--no-subagents` leaves the tool that spawns them.
const TOOLS: &[(Tool, &[&str])] = &[
    (Tool::Shell, &["run_terminal_cmd"]),
    (Tool::Read, &["read_file", "grep", "list_dir"]),
    (Tool::Edit, &["search_replace", "write"]),
    (Tool::Web, &["web_search", "web_fetch"]),
];

/// Always listed, since an empty list would allow everything.
const HARMLESS_TOOL: &str = "todo_write";

/// The keys that are copied from the user's `config.toml`.
const USER_SETTINGS: &[&str] = &["model", "models", "model_providers", "endpoints", "auth"];

pub const PROJECT_SETUP: &[&str] = &[
    ".grok/config.toml",
    ".grok/skills",
    ".grok/commands",
    ".grok/hooks",
];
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

    plan.option("--resume", host::current().conversation.as_deref());
    talk::keep("sessions/**");

    let home = user_home(request);
    let user = toml_settings(files, &format!("{home}/config.toml"))?;
    report_providers(&user);
    plan.set("GROK_HOME", &request.state_directory);
    plan.set("GROK_DISABLE_AUTOUPDATER", 1);
    // Without this variable a new home trusts no project, so Grok loads none of the project's hooks or servers.
    plan.unset(&["GROK_FOLDER_TRUST"]);
    // The npm launcher would otherwise unpack the program again for each run.
    plan.link("bin", format!("{home}/bin"));
    let credentials = format!("{home}/{CREDENTIALS}");
    if find(files, &credentials).is_some() {
        provider::account(&[
            "cli-chat-proxy.grok.com",
            "auth.x.ai/oauth2/token",
            "accounts.x.ai",
        ]);
        plan.set("GROK_AUTH_PATH", credentials);
        plan.share_login(&home, &[CREDENTIALS, "auth.json.lock"], EXECUTABLE_CONFIG);
    }
    let setup = Setup::new(request, ".grok");
    let mut config = config(request, &user);
    for name in ["skills", "commands", "hooks"] {
        setup.link(
            &mut plan,
            name,
            name,
            &format!("{home}/{name}"),
            &[&format!(".grok/{name}")],
        );
    }
    for (name, server) in setup
        .value(
            "MCP servers",
            &user["mcp_servers"],
            &[PROJECT_SETUP[0]],
            "/mcp_servers",
        )?
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(name, _)| *name != "alp")
    {
        config["mcp_servers"][name] = server.clone();
        // Mask the project's config: its server of the same name would override this one, and then be disabled as untrusted.
        if setup.situation.trusted_setup.is_some() {
            plan.masked_paths = request.project_paths(&PROJECT_SETUP[..1]);
        }
    }
    config["permission"] = permissions(request, &user)?;
    plan.fixed_file("config.toml", toml::to_string(&config)?);

    plan.fixed_file("rules/00-role.md", &request.instructions);
    plan.link("AGENTS.md", format!("{home}/AGENTS.md"));
    // Grok skips an untrusted project's instruction files, so link them as user rules.
    for (index, path) in request
        .project_paths(&["AGENTS.md", "CLAUDE.md"])
        .iter()
        .enumerate()
    {
        plan.link(&format!("rules/{:02}-project.md", index + 1), path);
    }
    Ok(plan)
}

/// Collects the deny rules from Grok's settings and from Claude Code's, which Grok also follows.
fn permissions(request: &LaunchRequest, user: &Value) -> Result<Value> {
    let asks = Asks::of(request);
    let mut lists = ToolRules::default();
    let mut tables = Vec::new();
    let mut layers = vec![user["permission"].clone()];
    for (name, key) in [
        (PROJECT_SETUP[0], "permission"),
        (".claude/settings.json", "permissions"),
        (".claude/settings.local.json", "permissions"),
    ] {
        layers.extend(
            rules::settings(request, name)?
                .into_iter()
                .map(|(_, project)| project[key].clone()),
        );
    }
    let claude = format!("{}/.claude/settings.json", request.home);
    layers.push(
        parse(
            &claude,
            &host::read(host::Place::Machine, &claude).unwrap_or_default(),
        )?["permissions"]
            .take(),
    );
    for layer in &layers {
        lists.add(layer, asks, |rule| vec![rule.to_owned()]);
        for mut rule in layer["rules"].items().iter().cloned() {
            if rule["action"] == "deny" || (rule["action"] == "ask" && asks == Asks::Denied) {
                rule["action"] = json!("deny");
                tables.push(rule);
            }
        }
    }
    Ok(json!({"deny": lists.deny, "rules": tables}))
}

fn report_providers(user: &Value) {
    let own = user["endpoints"]["xai_api_base_url"]
        .as_str()
        .unwrap_or("https://api.x.ai");
    for url in user["endpoints"]
        .as_object()
        .into_iter()
        .flatten()
        .filter_map(|(_, url)| url.as_str())
        .filter(|url| url.contains("://"))
        .chain([own])
    {
        provider::endpoint(url, BEARER, provider::variable("XAI_API_KEY"));
    }
    for model in ["model", "model_providers"]
        .iter()
        .flat_map(|key| user[key].as_object())
        .flat_map(|all| all.values())
    {
        let url = model["base_url"].as_str().unwrap_or(own);
        provider::endpoint(url, BEARER, provider::text(model["api_key"].as_str()));
        for name in model["env_key"]
            .items()
            .iter()
            .chain([&model["env_key"]])
            .filter_map(Value::as_str)
        {
            provider::endpoint(url, BEARER, provider::variable(name));
        }
    }
}

fn config(request: &LaunchRequest, user: &Value) -> Value {
    let mut config = json!({"models": {"max_retries": RETRIES}});
    merge(&mut config, pick(user, USER_SETTINGS));
    let seconds = request.timeout_seconds();
    let other_vendor = json!({"hooks": false, "mcps": false, "skills": false});
    let ours = json!({
        "cli": {"use_leader": false},
        // The first three features each cost a model call, for text that only Grok's interactive UI shows.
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
