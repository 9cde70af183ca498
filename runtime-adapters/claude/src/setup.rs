//! Loads the user's and the project's rules, skills, hooks and MCP servers for Claude Code, and reports its API server.

use alp_adapter_common::json::merge;
use alp_adapter_common::plan::Plan;
use alp_adapter_common::provider::{self, BEARER};
use alp_adapter_common::rules::{self, Asks, ToolRules};
use alp_adapter_common::setup::{Setup, is_provider_variable};
use alp_sdk::Result;
use alp_sdk::adapter::host::{self, Report};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest};
use serde_json::{Value, json};

pub const PROJECT_SETUP: &[&str] = &[
    ".claude/settings.json",
    ".claude/settings.local.json",
    ".claude/skills",
    ".claude/commands",
    ".claude/hooks",
    ".claude/scripts",
    ".mcp.json",
];
const SETTINGS: &[&str] = &[".claude/settings.json", ".claude/settings.local.json"];
const PATH_TOOLS: [&str; 6] = ["Read", "Edit", "Write", "NotebookEdit", "Glob", "Grep"];
/// Prefixes of variables that only tune the CLI. The user's are always passed on, like the provider's variables.
const TUNING: [&str; 5] = ["DISABLE_", "MAX_", "API_", "BASH_", "MCP_"];
const SUBSCRIPTION_TOKEN: &str = "CLAUDE_CODE_OAUTH_TOKEN";
const CLOUDS: [&str; 3] = [
    "CLAUDE_CODE_USE_BEDROCK",
    "CLAUDE_CODE_USE_VERTEX",
    "CLAUDE_CODE_USE_FOUNDRY",
];

pub struct Loaded {
    pub has_skills: bool,
    pub servers: Value,
}

/// Rewrites a permission rule so that it still names the same paths from alp's settings file. In a rule, `/x` is relative to
/// `directory`, where the rule came from, and `./x` to the CLI's working directory.
fn anchored(rule: &str, directory: &str, is_of_project: bool) -> Vec<String> {
    let Some((tool, path)) = rule.split_once('(').filter(|(tool, path)| {
        PATH_TOOLS.contains(tool) && !path.starts_with("//") && !path.starts_with('~')
    }) else {
        return vec![rule.to_owned()];
    };
    let absolute = format!(
        "{tool}(/{directory}/{}",
        path.trim_start_matches("./").trim_start_matches('/')
    );
    match (path.starts_with('/'), is_of_project) {
        (true, _) => vec![absolute],
        (false, true) => vec![rule.to_owned(), absolute],
        (false, false) => vec![rule.to_owned()],
    }
}

/// Adds the setup to `settings` and `plan`. `user` and `state` are the user's `settings.json` and `.claude.json`, and `config` is
/// the user's configuration directory.
pub fn load(
    request: &LaunchRequest,
    plan: &mut LaunchPlan,
    settings: &mut Value,
    [user, state]: [&Value; 2],
    config: &str,
) -> Result<Loaded> {
    let setup = Setup::new(request, ".claude");
    let asks = Asks::of(request);
    let mut rules = ToolRules::default();
    rules.add(&user["permissions"], asks, |rule| {
        anchored(rule, config, false)
    });
    for name in SETTINGS {
        for (directory, project) in rules::settings(request, name)? {
            rules.add(&project["permissions"], asks, |rule| {
                anchored(rule, &directory, true)
            });
        }
    }
    settings["permissions"] = json!({"deny": rules.deny, "ask": rules.ask});

    let own = user["env"]
        .as_object()
        .cloned()
        .unwrap_or_default()
        .into_iter();
    let (always, optional): (serde_json::Map<_, _>, _) = own.partition(|(name, _)| {
        is_provider_variable(name) || TUNING.iter().any(|prefix| name.starts_with(prefix))
    });
    settings["env"] = setup.variables(&optional.into(), SETTINGS, "/env")?;
    merge(&mut settings["env"], always.into());
    let hooks = setup.value("hooks", &user["hooks"], SETTINGS, "/hooks")?;
    if !hooks.is_null() {
        settings["hooks"] = hooks;
    }
    let mut own_servers = json!({});
    for servers in [
        &state["mcpServers"],
        &state["projects"][&request.project_root]["mcpServers"],
    ]
    .into_iter()
    .filter(|servers| servers.is_object())
    {
        merge(&mut own_servers, servers.clone());
    }
    let linked = ["skills", "commands"].map(|name| {
        setup.link(
            plan,
            name,
            name,
            &format!("{config}/{name}"),
            &[&format!(".claude/{name}")],
        )
    });

    // Turn each nested instruction file into a rule with `paths`, which loads when a file in that directory is first read.
    for (index, path) in ["CLAUDE.md", "AGENTS.md"]
        .into_iter()
        .flat_map(host::nested)
        .enumerate()
    {
        let inside = path
            .strip_prefix(&format!("{}/", request.workspace))
            .and_then(|path| path.rsplit_once('/'));
        if let (Some((directory, _)), Some(text)) =
            (inside, host::read(host::Place::Machine, &path))
        {
            plan.fixed_file(
                &format!("rules/nested-{index}.md"),
                format!(
                    "---\npaths: {}\n---\n<!-- {path} -->\n{text}",
                    json!([format!("{directory}/**")])
                ),
            );
        }
    }
    Ok(Loaded {
        has_skills: linked.contains(&true),
        servers: setup.value("MCP servers", &own_servers, &[".mcp.json"], "/mcpServers")?,
    })
}

/// Reports the API server and its keys to the host. Returns whether the CLI has a key, a token or a cloud provider.
pub fn report_provider(
    request: &LaunchRequest,
    plan: &mut LaunchPlan,
    user: &Value,
    state: &Value,
) -> bool {
    let value = |name: &str| {
        user["env"][name]
            .as_str()
            .or(request.variable(name))
            .filter(|value| !matches!(*value, "" | "0"))
    };
    if CLOUDS.into_iter().any(|name| value(name).is_some()) {
        return true;
    }
    let url = value("ANTHROPIC_BASE_URL").unwrap_or("https://api.anthropic.com");
    let keys = [
        ("x-api-key", value("ANTHROPIC_API_KEY")),
        ("x-api-key", state["primaryApiKey"].as_str()),
        (BEARER, value("ANTHROPIC_AUTH_TOKEN")),
    ];
    keys.iter()
        .for_each(|(header, key)| provider::endpoint(url, header, provider::text(*key)));
    if user["apiKeyHelper"].is_string() || value("ANTHROPIC_CUSTOM_HEADERS").is_some() {
        host::send(&Report::HoldsLogin(false));
    }
    // Anthropic allows no other program to handle a subscription token, so it is not reported as a key for the proxy to insert.
    let has_token = value(SUBSCRIPTION_TOKEN).is_some();
    let is_outranked = value("ANTHROPIC_AUTH_TOKEN").is_some()
        || (value("ANTHROPIC_API_KEY").is_some() && !request.interactive);
    if is_outranked {
        plan.unset(&[SUBSCRIPTION_TOKEN]);
    } else if has_token {
        provider::account(&[]);
    }
    has_token || keys.iter().any(|(_, key)| key.is_some())
}
