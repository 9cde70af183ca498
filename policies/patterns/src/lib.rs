//! What the built-in evaluators have in common: lists and globs in their configs, and added lines.

use std::collections::BTreeSet;

use alp_globs::Pattern;
use alp_sdk::evaluator::{DiffLine, Facts, FileDiff, Side};
use serde::Deserialize;

/// A list of strings, where one string stands for a list of one.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "OneOrMany")]
pub struct List(pub Vec<String>);

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a string or a list of strings")]
enum OneOrMany {
    One(String),
    Many(Vec<String>),
}

impl From<OneOrMany> for List {
    fn from(value: OneOrMany) -> Self {
        match value {
            OneOrMany::One(text) => Self(vec![text]),
            OneOrMany::Many(texts) => Self(texts),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(try_from = "List")]
pub struct Paths(pub Vec<Pattern>);

impl TryFrom<List> for Paths {
    type Error = String;

    fn try_from(list: List) -> Result<Self, String> {
        let patterns = list.0.iter().map(|text| inside_workspace(text));
        Ok(Self(patterns.collect::<Result<_, _>>()?))
    }
}

impl Paths {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn cover(&self, path: &str) -> bool {
        self.0.iter().any(|pattern| pattern.covers(path))
    }
}

/// Refuses a pattern outside the workspace, which would silently match nothing and so forbid nothing.
fn inside_workspace(text: &str) -> Result<Pattern, String> {
    if text.is_empty() || text.starts_with(['/', '~']) || text.split('/').any(|step| step == "..") {
        return Err(format!("`{text}` is not a path inside the workspace"));
    }
    alp_globs::problem(text).map_or(Ok(Pattern::new(text)), |problem| {
        Err(format!("`{text}`: {problem}"))
    })
}

/// The lines that `diff` adds, even in a binary file: one NUL byte in a comment makes a source file binary.
pub fn added_lines(
    path: &str,
    diff: FileDiff,
    facts: &dyn Facts,
) -> alp_sdk::Result<Vec<DiffLine>> {
    if !diff.binary {
        return Ok(diff.added);
    }
    let before = facts.text(path, Side::Before)?;
    let after = facts.text(path, Side::After)?;
    let old: BTreeSet<_> = before.lines().collect();
    let new = (1..)
        .zip(after.lines())
        .filter(|(_, text)| !old.contains(text));
    // Dropping NUL bytes also makes ASCII text in UTF-16 readable.
    Ok(new
        .map(|(number, text)| DiffLine {
            number,
            text: text.replace('\0', ""),
        })
        .collect())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        for pattern in ["", "/etc", "~/x", "../x", "*.{js"] {
            assert!(
                from_value::<Paths>(json!(["src", pattern])).is_err(),
                "{pattern}"
            );
        }
    }
}
