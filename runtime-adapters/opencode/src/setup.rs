//! Loads the user's and the project's rules, skills and MCP servers for opencode, and reports its providers.

use alp_adapter_common::json::{Fields, record};
use alp_adapter_common::provider::{self, BEARER};
use alp_adapter_common::rules::{self, Asks};
use alp_adapter_common::setup::Setup;
use alp_sdk::Result;
use alp_sdk::adapter::host::{self, Place};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest};
use serde_json::{Map, Value, json};

/// The project's settings files. opencode also always loads the plugins that their `plugins` key names.
pub const PROJECT_SETTINGS: &[&str] = &[
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
];
pub const PROJECT_SETUP: &[&str] = &[
    "opencode.json",
    "opencode.jsonc",
    ".opencode/opencode.json",
    ".opencode/opencode.jsonc",
    ".opencode/skills",
    ".opencode/commands",
    ".agents/skills",
];

/// Each provider's name and URL, the header that carries its key, and the variable that holds the key.
const PROVIDERS: [(&str, &str, &str, &str); 9] = [
    (
        "anthropic",
        "https://api.anthropic.com",
        "x-api-key",
        "ANTHROPIC_API_KEY",
    ),
    ("openai", "https://api.openai.com", BEARER, "OPENAI_API_KEY"),
    (
        "google",
        "https://generativelanguage.googleapis.com",
        "x-goog-api-key",
        "GOOGLE_GENERATIVE_AI_API_KEY",
    ),
    ("xai", "https://api.x.ai", BEARER, "XAI_API_KEY"),
    (
        "openrouter",
        "https://openrouter.ai",
        BEARER,
        "OPENROUTER_API_KEY",
    ),
    (
        "opencode",
        "https://opencode.ai",
        BEARER,
        "OPENCODE_API_KEY",
    ),
    (
        "deepseek",
        "https://api.deepseek.com",
        BEARER,
        "DEEPSEEK_API_KEY",
    ),
    ("groq", "https://api.groq.com", BEARER, "GROQ_API_KEY"),
    (
        "mistral",
        "https://api.mistral.ai",
        BEARER,
        "MISTRAL_API_KEY",
    ),
];

/// Adds the setup to `settings` and `plan`. Returns whether there are skills.
pub fn load(
    request: &LaunchRequest,
    plan: &mut LaunchPlan,
    settings: &mut Value,
    user: &Value,
    home: &str,
) -> Result<bool> {
    let mut layers = vec![user["permission"].clone()];
    for name in PROJECT_SETTINGS {
        layers.extend(
            rules::settings(request, name)?
                .into_iter()
                .map(|(_, project)| project["permission"].clone()),
        );
    }
    settings["permission"] = permissions(&layers, Asks::of(request)).into();

    let setup = Setup::new(request, ".opencode");
    for (what, key) in [("MCP servers", "mcp"), ("commands", "command")] {
        let value = setup.value(what, &user[key], PROJECT_SETTINGS, &format!("/{key}"))?;
        if !value.is_null() {
            settings[key] = value;
        }
    }
    setup.link(
        plan,
        "commands",
        "config/opencode/commands",
        &format!("{home}/commands"),
        &[".opencode/commands"],
    );
    Ok(setup.link(
        plan,
        "skills",
        "config/opencode/skills",
        &format!("{home}/skills"),
        &[".opencode/skills", ".agents/skills"],
    ))
}

/// Merges the layers' permission rules in order. The last matching rule wins, so the rules that deny a named tool or pattern are
/// repeated at the end, where no `allow` can override them.
fn permissions(layers: &[Value], asks: Asks) -> Map<String, Value> {
    let pairs = |value: &Value| match value {
        Value::Object(object) => Vec::from_iter(object.clone()),
        Value::String(_) => vec![("*".to_owned(), value.clone())],
        _ => Vec::new(),
    };
    let mut rules = Vec::new();
    for (tool, patterns) in layers.iter().flat_map(pairs) {
        let is_whole = patterns.is_string() && tool != "*";
        for (pattern, action) in pairs(&patterns) {
            let action = if action == "ask" {
                asks.word(["deny", "allow", "deny"])
            } else {
                action.text()
            }
            .to_owned();
            rules.push((
                action == "deny" && (is_whole || pattern != "*"),
                tool.clone(),
                pattern,
                action,
            ));
        }
    }
    let mut merged = Map::new();
    for (_, tool, pattern, action) in rules
        .iter()
        .chain(rules.iter().filter(|(is_named, ..)| *is_named))
    {
        let mut patterns = merged
            .shift_remove(tool)
            .and_then(|known| known.as_object().cloned())
            .unwrap_or_default();
        patterns.shift_remove(pattern);
        patterns.insert(pattern.clone(), json!(action));
        merged.insert(tool.clone(), patterns.into());
    }
    // Write a lone `*` pattern as a plain action, since some tools accept no patterns.
    for patterns in merged
        .values_mut()
        .filter(|patterns| patterns.as_object().is_some_and(|all| all.keys().eq(["*"])))
    {
        *patterns = patterns["*"].clone();
    }
    merged
}

/// Reports the chosen model's provider to the host, or every known provider if no model is chosen. Returns whether one of them is
/// logged in to an account.
pub fn report_providers(
    request: &LaunchRequest,
    settings: &mut Value,
    logins: &Value,
    cache: &str,
) -> bool {
    let chosen = request
        .model
        .as_deref()
        .or(settings["model"].as_str())
        .and_then(|model| model.split_once('/'))
        .map(|(name, _)| name.to_owned());
    let known = [&settings["provider"], logins]
        .into_iter()
        .flat_map(Value::as_object)
        .flat_map(Map::keys)
        .cloned();
    let names = chosen.map_or_else(
        || {
            known
                .chain(PROVIDERS.map(|(name, ..)| name.to_owned()))
                .collect()
        },
        |name| vec![name],
    );
    let mut has_account = false;
    for name in names {
        if let Some(path) = settings["provider"][&name]["options"]["apiKey"]
            .as_str()
            .and_then(|key| key.strip_prefix("{file:")?.strip_suffix('}'))
        {
            let key = host::read(
                Place::Machine,
                &path.replacen('~', &request.home, usize::from(path.starts_with('~'))),
            );
            settings["provider"][&name]["options"]["apiKey"] =
                json!(key.unwrap_or_default().trim());
        }
        let options = &settings["provider"][&name]["options"];
        let usual = PROVIDERS.iter().find(|(known, ..)| *known == name);
        let listed = || {
            Some(
                record(&host::read(
                    Place::Machine,
                    &format!("{cache}/models.json"),
                )?)?[&name]
                    .take(),
            )
        };
        let listed = usual.map_or_else(listed, |_| None).unwrap_or_default();
        let url = options["baseURL"]
            .as_str()
            .or(request.variable(&format!("{}_BASE_URL", name.to_ascii_uppercase())));
        let Some(url) = url
            .or(usual.map(|usual| usual.1))
            .or(listed["api"].as_str())
        else {
            continue;
        };
        let header = usual.map_or(BEARER, |usual| usual.2);
        let named = options["apiKey"]
            .as_str()
            .and_then(|key| key.strip_prefix("{env:")?.strip_suffix('}'));
        let variable = named
            .or(usual.map(|usual| usual.3))
            .or(listed["env"][0].as_str());
        provider::endpoint(url, header, variable.and_then(provider::variable));
        provider::endpoint(
            url,
            header,
            provider::text(options["apiKey"].as_str().filter(|_| named.is_none())),
        );
        provider::endpoint(url, header, provider::text(logins[&name]["key"].as_str()));
        if logins[&name]["type"] == "oauth" {
            has_account = true;
            provider::account(match &*name {
                "openai" => &["chatgpt.com", "auth.openai.com/oauth/token"],
                "github-copilot" => &["api.github.com"],
                _ => &[],
            });
        }
    }
    has_account
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_project_cannot_lift_what_the_user_denies_by_name() {
        let user = json!({"bash": {"*": "ask", "git *": "allow", "git push *": "deny"}, "webfetch": "deny"});
        let project =
            json!({"bash": {"git push *": "allow", "make *": "allow"}, "webfetch": "allow"});
        let merged = Value::from(permissions(&[user, project], Asks::Denied)).to_string();
        assert_eq!(
            merged,
            r#"{"bash":{"*":"deny","git *":"allow","make *":"allow","git push *":"deny"},"webfetch":"deny"}"#
        );
    }
}
