//! Loads the user's and the project's rules, skills, hooks and MCP servers for Codex, and reports its API server.

use alp_adapter_common::json::{Fields, merge};
use alp_adapter_common::plan::Plan;
use alp_adapter_common::provider::{self, BEARER};
use alp_adapter_common::rules::{self, Asks};
use alp_adapter_common::setup::Setup;
use alp_adapter_common::user_files::parse;
use alp_sdk::Result;
use alp_sdk::adapter::host::{self, Place};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest};
use serde_json::{Value, json};

pub const PROJECT_SETUP: &[&str] = &[
    ".codex/config.toml",
    ".codex/hooks.json",
    ".codex/hooks",
    ".codex/skills",
    ".agents/skills",
];
const SETTINGS: &[&str] = &[".codex/config.toml"];

/// Adds the setup to `config` and `plan`. Returns whether there are hooks.
pub fn load(
    request: &LaunchRequest,
    plan: &mut LaunchPlan,
    config: &mut Value,
    user: &Value,
    home: &str,
) -> Result<bool> {
    let own = host::entries(Place::Machine, &format!("{home}/rules"))
        .into_iter()
        .filter(|name| name.ends_with(".rules"));
    let own = own.filter_map(|name| host::read(Place::Machine, &format!("{home}/rules/{name}")));
    let of_project = rules::texts(request, &[".codex/rules"])
        .into_iter()
        .flat_map(|(_, texts)| texts);
    let asked = Asks::of(request).word(["forbidden", "allow", "forbidden"]);
    for (index, text) in own.chain(of_project).enumerate() {
        let text = ['"', '\''].iter().fold(text, |text, quote| {
            ["decision=", "decision = "].iter().fold(text, |text, key| {
                text.replace(
                    &format!("{key}{quote}prompt{quote}"),
                    &format!("{key}\"{asked}\""),
                )
            })
        });
        plan.fixed_file(&format!("rules/{index:02}.rules"), text);
    }

    let setup = Setup::new(request, ".codex");
    setup.link(
        plan,
        "skills",
        "skills",
        &format!("{home}/skills"),
        &[".codex/skills", ".agents/skills"],
    );
    setup.link(plan, "commands", "prompts", &format!("{home}/prompts"), &[]);
    // Disable the skills in the workspace, which Codex would list even if they are not trusted.
    let own_skills = [".agents/skills", ".codex/skills"].into_iter().flat_map(|directory| {
        let off = move |name| json!({"path": format!("{}/{directory}/{name}/SKILL.md", request.project_root), "enabled": false});
        host::entries(Place::Project, directory).into_iter().map(off)
    });
    config["skills"]["config"] = own_skills.collect();
    let servers = setup.value(
        "MCP servers",
        &user["mcp_servers"],
        SETTINGS,
        "/mcp_servers",
    )?;
    let variables = setup.variables(&Value::Null, SETTINGS, "/shell_environment_policy/set")?;
    for (value, nested) in [
        (&servers, json!({"mcp_servers": servers})),
        (
            &variables,
            json!({"shell_environment_policy": {"set": variables}}),
        ),
    ] {
        if !value.is_null() {
            merge(config, nested);
        }
    }
    let file = format!("{home}/hooks.json");
    let own = parse(
        &file,
        &host::read(Place::Machine, &file).unwrap_or_default(),
    )
    .unwrap_or_default();
    let hooks = setup.value("hooks", &own["hooks"], &[".codex/hooks.json"], "/hooks")?;
    if !hooks.is_null() {
        plan.fixed_file("hooks.json", json!({"hooks": hooks}));
    }
    Ok(!hooks.is_null())
}

/// Reports the API server and its keys to the host. `key` is the API key of Codex's OpenAI login, if it has one.
pub fn report_provider(
    request: &LaunchRequest,
    user: &Value,
    key: Option<&str>,
    has_account: bool,
) {
    let name = user["model_provider"].as_str().unwrap_or("openai");
    let own = &user["model_providers"][name];
    let usual = match name {
        "openai" => user["openai_base_url"]
            .as_str()
            .or(request.variable("OPENAI_BASE_URL"))
            .or(Some("https://api.openai.com")),
        "ollama" => Some("http://localhost:11434"),
        "lmstudio" => Some("http://localhost:1234"),
        _ => None,
    };
    let Some(url) = own["base_url"].as_str().or(usual) else {
        return;
    };
    provider::endpoint(
        url,
        BEARER,
        provider::text(own["experimental_bearer_token"].as_str()),
    );
    provider::endpoint(
        url,
        BEARER,
        own["env_key"].as_str().and_then(provider::variable),
    );
    for (header, variable) in own["env_http_headers"].as_object().into_iter().flatten() {
        provider::endpoint(url, header, provider::variable(variable.text()));
    }
    provider::endpoint(url, BEARER, provider::text(key));
    if has_account {
        provider::account(&["chatgpt.com", "auth.openai.com/oauth/token"]);
        user["chatgpt_base_url"]
            .as_str()
            .into_iter()
            .for_each(|url| provider::endpoint(url, BEARER, None));
    }
}
