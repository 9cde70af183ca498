//! Refuses settings that would have no effect, since a rule that is silently ignored is worse than an error.

use alp_model::Error;
use serde_json::Value;

use crate::format::{MACHINE_KEYS, OTHER_KEYS, Sandbox, SettingsFile};
use crate::json::Document;
use crate::nearest;
use crate::task::Options;
use crate::yaml::FREE_PREFIX;

/// Other tools may keep keys in the file. An unknown key is taken for a rule meant for alp if its name contains one of these.
const RULE_WORDS: &str = "allow block budget check denied deny exclu expos forbid hid host ignor limit max network \
    only path permi plugin polic privat probe protect requir restrict rule sandbox secret secur tamper toolchain \
    trust verif writ";
const MOST_WARNINGS: usize = 10;

/// Refuses an unknown top-level key that looks like a rule, and gives a warning for each of the others.
pub fn foreign_keys(document: &Document) -> Result<Vec<String>, Error> {
    let ours = || {
        let keys = MACHINE_KEYS.into_iter().chain(OTHER_KEYS);
        keys.filter(|key| !key.contains('.'))
    };
    let mut warnings = Vec::new();
    for (key, value) in document.content.as_object().into_iter().flatten() {
        let is_note = key.starts_with(FREE_PREFIX) || key.starts_with(['$', '/']);
        if is_note || ours().any(|known| known == key) {
            continue;
        }
        let (first, rest) = key.split_once('.').unwrap_or((key, ""));
        let shown = alp_model::text::head(key, 300);
        let meant = match nearest(first, ours()) {
            Some(meant) if rest.is_empty() => format!("; did you mean `{meant}`?"),
            Some(meant) => format!(
                r#"; did you mean `"{meant}": {{"{}": …}}`?"#,
                alp_model::text::head(rest, 80)
            ),
            None if names_rule(key, value) => String::new(),
            None => {
                if warnings.len() < MOST_WARNINGS {
                    warnings.push(document.error(shown, "unknown key, ignored").message);
                }
                continue;
            }
        };
        let error = document.error(shown, format!("unknown key{meant}"));
        return Err(error.hint(format!(
            "`alp schema settings` lists the keys; start one of your own with `{FREE_PREFIX}`"
        )));
    }
    Ok(warnings)
}

fn names_rule(key: &str, value: &Value) -> bool {
    let key = key.to_lowercase();
    RULE_WORDS.split_whitespace().any(|word| key.contains(word)) || holds_rule(value)
}

fn holds_rule(value: &Value) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(key, value)| names_rule(key, value)),
        Value::Array(items) => items.iter().any(holds_rule),
        _ => false,
    }
}

pub fn refuse_in_machine_file(document: &Document, file: &SettingsFile) -> Result<(), Error> {
    if !file.verify.commands.is_empty() {
        let error = document.error("verify", "only a project's settings may hold this");
        return Err(error.hint("move it to the project's .alp/settings.json"));
    }
    let Sandbox { forbid, roles, .. } = &file.sandbox;
    let has_inner_star = |name: &String| name.strip_suffix('*').unwrap_or(name).contains('*');
    if let Some(index) = forbid.env.iter().position(has_inner_star) {
        return Err(document.error(
            &format!("sandbox.forbid.env[{index}]"),
            "a `*` can stand only at the end of a name",
        ));
    }
    for (role, options) in roles {
        let unused = Options {
            network: None,
            hosts: None,
            ports: None,
            env: None,
            limits: None,
            ..options.clone()
        };
        let unused = serde_json::to_value(unused).unwrap_or_default();
        if let Some(key) = unused.as_object().and_then(|keys| keys.keys().next()) {
            let error = document.error(
                &format!("sandbox.roles.{role}.{key}"),
                "a role takes only `network`, `hosts`, `ports`, `env` and `limits`",
            );
            return Err(error.hint("move it to `taskDefaults`"));
        }
    }
    Ok(())
}
