//! Telling whether two versions of a manifest call for the same install.

use std::path::Path;

use alp_model::text::sha256;
use alp_plugins::contract::InertKeys;
use serde_json::Value;

/// A digest of the manifest without its inert keys, which do not affect an install. None if the manifest cannot be parsed.
pub fn essence(inert: &InertKeys, content: &[u8]) -> Option<String> {
    let text = str::from_utf8(content).ok()?.trim_start_matches('\u{feff}');
    let mut manifest: Value = match Path::new(&inert.manifest).extension()?.to_str()? {
        "json" => serde_json::from_str(text).ok()?,
        "toml" => toml::from_str(text).ok()?,
        _ => return None,
    };
    for key in &inert.keys {
        remove(&mut manifest, key);
    }
    Some(sha256(manifest.to_string()))
}

/// Removes a dotted key, and any table that this leaves empty, so that an empty table equals a missing one.
fn remove(table: &mut Value, key: &str) {
    let Some(table) = table.as_object_mut() else {
        return;
    };
    let (first, rest) = key.split_once('.').unwrap_or((key, ""));
    if let Some(inner) = table.get_mut(first).filter(|_| !rest.is_empty()) {
        remove(inner, rest);
        if !inner.as_object().is_some_and(|inner| inner.is_empty()) {
            return;
        }
    }
    table.retain(|name, _| name != first);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_inert_keys_and_layout_make_no_difference() {
        let inert = InertKeys {
            manifest: "pyproject.toml".to_owned(),
            keys: vec!["project.description".to_owned(), "tool.ruff".to_owned()],
        };
        let of = |text: &str| essence(&inert, text.as_bytes());
        let plain = of("[project]\nname = 'a'\ndependencies = ['b']");
        assert!(plain.is_some());
        for (text, is_same) in [
            (
                "[project]\ndescription = 'x'\nname = 'a'\ndependencies = ['b']",
                true,
            ),
            (
                "\u{feff}[project]\r\nname = \"a\" # why\r\ndependencies = ['b']\r\n[tool.ruff]\r\nfix = true",
                true,
            ),
            ("[project]\nname = 'a'\ndependencies = ['c']", false),
            (
                "[project]\nname = 'a'\ndependencies = ['b']\n[tool.uv]\npackage = false",
                false,
            ),
            ("[project", false),
        ] {
            assert_eq!(of(text) == plain, is_same, "{text}");
        }
    }
}
