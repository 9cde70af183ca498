//! Path rules as JSON, for a job on another machine.

use std::path::PathBuf;

use alp_globs::Pattern;
use alp_model::text::{path, path_to_text, paths, text_to_path};
use serde::{Deserialize, Serialize};

use super::PathRules;

/// Each pattern as it was typed, and the path that it resolved to.
type Patterns = Vec<(String, String)>;

#[derive(Serialize, Deserialize)]
pub(super) struct RulesAsJson {
    #[serde(with = "path")]
    prefix: PathBuf,
    allowed: Vec<Patterns>,
    forbidden: Patterns,
    #[serde(with = "paths")]
    exempt: Vec<PathBuf>,
}

impl From<PathRules> for RulesAsJson {
    fn from(rules: PathRules) -> Self {
        let write = |patterns: Vec<Pattern>| {
            let patterns = patterns.into_iter();
            Vec::from_iter(patterns.map(|it| (it.typed, path_to_text(&it.literal))))
        };
        Self {
            prefix: rules.prefix,
            allowed: rules.allowed.into_iter().map(write).collect(),
            forbidden: write(rules.forbidden),
            exempt: rules.exempt,
        }
    }
}

impl From<RulesAsJson> for PathRules {
    fn from(written: RulesAsJson) -> Self {
        let read = |patterns: Patterns| {
            let patterns = patterns.iter();
            Vec::from_iter(
                patterns.map(|(typed, path)| Pattern::resolved(typed, &text_to_path(path))),
            )
        };
        Self {
            prefix: written.prefix,
            allowed: written.allowed.into_iter().map(read).collect(),
            forbidden: read(written.forbidden),
            exempt: written.exempt,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_are_the_same_after_they_have_travelled() {
        let mut rules = PathRules::new("app".as_ref());
        rules.allow_only(["src/**", "*.md", "app/[id]", "."].map(Pattern::new).into());
        rules.forbid(["*.lock", "src/{a,b}/*", "/**"].map(Pattern::new).into());
        rules.exempt(&["app/x.lock".into()]);
        let back: PathRules = serde_json::from_value(serde_json::json!(rules)).unwrap();
        assert_eq!(format!("{back:?}"), format!("{rules:?}"));
    }
}
