//! Rules in a task file that would have no effect. They are refused when the file is read from disk.
//!
//! A run keeps the text of its tasks, and that copy is not checked here: it was accepted when the run
//! began, perhaps by an earlier version, and the run must still open.

use std::path::Path;
use std::sync::LazyLock;

use alp_model::Error;
use serde_json::Value;

use super::TaskSource;
use super::format::{home_of, task_schema};
use crate::nearest;
use crate::yaml::{self, Ambiguity, Entry, FREE_PREFIX, Node};

/// Keys that only describe a task. Any other may be a rule that its author relies on.
const NOTES: &str = "$schema about assignee author background category comment comments created created_at date \
    description epic estimate issue issues kind label labels link links meta metadata milestone name note notes \
    owner pr priority project rationale reason ref reference references refs source spec status summary tag tags \
    ticket title type updated updated_at url version why";
const SPEC_KEYS: [&str; 2] = ["defaults", "hops"];

static SCHEMA: LazyLock<Value> = LazyLock::new(task_schema);

/// Refuses rules that would have no effect.
/// Text that is neither a task nor a chain spec passes, since `read` gives a better error.
pub fn refuse(file: &Path, text: &str) -> Result<(), Error> {
    let Ok(root) = yaml::parse(file, text.as_bytes()) else {
        return Ok(());
    };
    let source = |root: &Node| TaskSource {
        file: file.to_owned(),
        root: root.clone(),
    };
    let has = |key| root.get(key).is_some();
    if has("id") && (has("acceptance_criteria") || has("goal")) {
        return in_task(&source(&root), None);
    }
    let Some(hops) = root.get("hops").and_then(Node::as_list) else {
        return Ok(());
    };
    if let Some(entry) = unknown(&root).find(|entry| !SPEC_KEYS.contains(&&*entry.key)) {
        let meant = home_of(&entry.key, &SCHEMA).map(|home| format!("defaults.{home}"));
        let meant = meant.as_deref().or(nearest(&entry.key, SPEC_KEYS));
        return Err(unknown_key(&source(&root), &entry.key, meant));
    }
    let defaults = root.get("defaults");
    if let Some(defaults) = defaults {
        in_keys(&source(defaults))?;
    }
    hops.iter()
        .try_for_each(|hop| in_task(&source(hop), defaults))
}

/// `defaults` are those of the chain spec that the task is a hop of.
fn in_task(source: &TaskSource, defaults: Option<&Node>) -> Result<(), Error> {
    in_keys(source)?;
    let get = |key| source.root.get(key).or_else(|| defaults?.get(key));
    let stage2 = get("stage2").or_else(|| get("execution_policy")?.get("stage2"));
    if get("reviewer").is_some() && stage2.is_none() {
        let error = source.fault("reviewer", "would review nothing without `stage2: auto`");
        return Err(error.hint("add `stage2: auto`, or remove `reviewer`"));
    }
    Ok(())
}

fn in_keys(source: &TaskSource) -> Result<(), Error> {
    let known = SCHEMA["properties"].as_object().into_iter().flatten();
    let known = Vec::from_iter(known.map(|(key, _)| key.as_str()));
    // Skip `plan`, and text that a comma has turned into a key: `read` has better errors for both.
    let is_refused = |entry: &&Entry| {
        !known.contains(&&*entry.key)
            && entry.key != "plan"
            && entry.node.doubt != Some(Ambiguity::NoColon)
    };
    if let Some(Entry { key, .. }) = unknown(&source.root).find(is_refused) {
        let home = home_of(key, &SCHEMA);
        let meant = home.as_deref().or(nearest(key, known.iter().copied()));
        return Err(unknown_key(source, key, meant));
    }
    let scope = source.root.get("scope");
    let allowed = scope.and_then(|scope| scope.get("allowed_paths")?.as_list());
    if allowed.is_some_and(<[Node]>::is_empty) {
        let error = source.fault(
            "scope.allowed_paths",
            "an empty list could mean that everything may change, or that nothing may",
        );
        return Err(error.hint("name the paths that may change, or remove the key to allow all"));
    }
    Ok(())
}

pub fn is_note(key: &str) -> bool {
    let mut notes = NOTES.split_whitespace();
    key.starts_with(FREE_PREFIX) || notes.any(|note| note.eq_ignore_ascii_case(key))
}

/// The entries of `node` that are not notes.
fn unknown(node: &Node) -> impl Iterator<Item = &Entry> {
    let entries = node.as_map().unwrap_or_default().iter();
    entries.filter(|entry| !is_note(&entry.key))
}

fn unknown_key(source: &TaskSource, key: &str, meant: Option<&str>) -> Error {
    let advice = meant.map(|meant| format!("; did you mean `{meant}`?"));
    let message = format!("unknown key{}", advice.unwrap_or_default());
    let key = alp_model::text::excerpt(key, 80);
    source.fault(&key, message).hint(format!(
        "path rules go under `scope`, and checks under `acceptance_criteria`; start a key of your own with `{FREE_PREFIX}`"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::task::{Defaults, read};

    const TASK: &str = "id: t\ngoal: g\nacceptance_criteria: [{id: a, verify: {cmd: x}}]\n";

    fn refusal(text: &str) -> Option<String> {
        Some(refuse(Path::new("t.yaml"), text).err()?.message)
    }

    #[test]
    fn a_rule_with_no_effect_is_refused_though_a_stored_copy_still_loads() {
        for (more, start) in [
            ("forbidden: [a]", "t.yaml:4: forbidden: unknown key"),
            ("protected_paths: a", "t.yaml:4: protected_paths: unknown"),
            ("checks: ['false']", "t.yaml:4: checks: unknown key"),
            ("readonly: true", "t.yaml:4: readonly: unknown key"),
            ("scope.forbidden_paths: [a]", "t.yaml:"),
            ("x-a: 1\nticket: 1\ndeny: a", "t.yaml:6: deny: unknown"),
            (
                "scope: {allowed_paths: []}",
                "t.yaml:4: scope.allowed_paths: an empty list",
            ),
            ("reviewer: {model: m}", "t.yaml:4: reviewer: would review"),
        ] {
            let file = Path::new("t.yaml");
            let text = format!("{TASK}{more}");
            assert!(refusal(&text).unwrap().starts_with(start), "{more}");
            let stored = yaml::parse(file, text.as_bytes()).unwrap();
            read(file, &stored, &Defaults::default(), false).unwrap();
        }
    }

    #[test]
    fn notes_and_rules_that_hold_pass() {
        for more in [
            "ticket: OPS-12\nTitle: A\ncomment: B\ntags: [a]\nx-forbidden: [a]",
            "scope: {allowed_paths: [a], forbidden_paths: []}",
            "scope: {allowed_paths: null}",
            "reviewer: {model: m}\nexecution_policy: {stage2: auto}",
            "reviewer: {model: m}\nstage2: manual",
        ] {
            let file = Path::new("t.yaml");
            let text = format!("{TASK}{more}");
            assert_eq!(refusal(&text), None, "{more}");
            let root = yaml::parse(file, text.as_bytes()).unwrap();
            read(file, &root, &Defaults::default(), false).unwrap();
        }
    }

    #[test]
    fn every_part_of_a_chain_spec_is_checked() {
        let hop = "hops: [{id: a, reviewer: {model: m}}]\n";
        assert_eq!(
            refusal(&format!("{hop}title: A\ndefaults: {{stage2: auto}}")),
            None
        );
        for (spec, said) in [
            (hop, "reviewer: would review nothing"),
            (
                "hops: [{id: a}]\nforbidden_paths: [a]",
                "did you mean `defaults.scope.forbidden_paths`?",
            ),
            ("hops: [{id: a}]\ndefault: {}", "did you mean `defaults`?"),
            (
                "hops: [{id: a}]\ndefaults: {checks: [x]}",
                "t.yaml:2: checks: unknown key",
            ),
            (
                "hops:\n- {id: a}\n- {id: b, scope: {allowed_paths: []}}",
                "t.yaml:3: scope.allowed_paths",
            ),
        ] {
            assert!(refusal(spec).unwrap().contains(said), "{spec}");
        }
    }
}
