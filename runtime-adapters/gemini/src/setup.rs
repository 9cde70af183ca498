//! Loads the user's and the project's rules, skills, hooks and MCP servers for Gemini CLI.

use alp_adapter_common::json::{Fields, merge};
use alp_adapter_common::rules::{self, Asks};
use alp_adapter_common::setup::Setup;
use alp_adapter_common::user_files::parse;
use alp_sdk::Result;
use alp_sdk::adapter::host::{self, Place};
use alp_sdk::adapter::{LaunchPlan, LaunchRequest};
use serde_json::{Value, json};

pub const PROJECT_SETUP: &[&str] = &[
    ".gemini/settings.json",
    ".gemini/skills",
    ".gemini/commands",
    ".gemini/hooks",
    ".agents/skills",
];
const SETTINGS: &[&str] = &[".gemini/settings.json"];
/// The cap on a loaded rule's priority: below alp's own rule, which denies the tools that the role lacks.
const HIGHEST_PRIORITY: u64 = 997;

/// Adds to `settings` and `plan`. `home` is the user's `.gemini`.
pub fn load(
    request: &LaunchRequest,
    plan: &mut LaunchPlan,
    settings: &mut Value,
    user: &Value,
    home: &str,
) -> Result<()> {
    let setup = Setup::new(request, ".gemini");
    let has_skills = setup.link(
        plan,
        "skills",
        ".gemini/skills",
        &format!("{home}/skills"),
        &[".gemini/skills", ".agents/skills"],
    );
    setup.link(
        plan,
        "commands",
        ".gemini/commands",
        &format!("{home}/commands"),
        &[".gemini/commands"],
    );
    let mut loaded = json!({"skills": {"enabled": has_skills}});
    for (what, key) in [("hooks", "hooks"), ("MCP servers", "mcpServers")] {
        let value = setup.value(what, &user[key], SETTINGS, &format!("/{key}"))?;
        if !value.is_null() {
            loaded[key] = value;
        }
    }
    loaded["hooksConfig"] = json!({"enabled": loaded.get("hooks").is_some()});
    let projects = rules::settings(request, SETTINGS[0])?;
    let all = projects.iter().map(|(_, project)| project).chain([user]);
    loaded["tools"]["exclude"] = all
        .flat_map(|settings| settings["tools"]["exclude"].items())
        .cloned()
        .collect();
    merge(settings, loaded);
    Ok(())
}

/// The user's policy rules, and the project's rules except those that allow something.
pub fn policy_rules(request: &LaunchRequest, home: &str) -> Result<Vec<Value>> {
    let own = host::entries(Place::Machine, &format!("{home}/policies"))
        .into_iter()
        .filter(|name| name.ends_with(".toml"));
    let own = own
        .filter_map(|name| host::read(Place::Machine, &format!("{home}/policies/{name}")))
        .map(|text| (true, text));
    let of_project = rules::texts(request, &[".gemini/policies"])
        .into_iter()
        .flat_map(|(_, texts)| texts);
    let mut kept = Vec::new();
    for (is_own, text) in own.chain(
        of_project
            .filter(|text| text.contains("[[rule]]"))
            .map(|text| (false, text)),
    ) {
        for mut rule in parse(".gemini/policies/*.toml", &text)?["rule"]
            .items()
            .iter()
            .filter(|rule| rule.is_object())
            .cloned()
        {
            if rule["decision"] == "ask_user" {
                rule["decision"] = json!(Asks::of(request).word(["ask_user", "allow", "deny"]));
            }
            rule["priority"] = json!(rule["priority"].as_u64().unwrap_or(0).min(HIGHEST_PRIORITY));
            if is_own || rule["decision"] != "allow" {
                kept.push(rule);
            }
        }
    }
    Ok(kept)
}
