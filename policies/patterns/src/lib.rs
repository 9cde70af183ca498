//! What the built-in evaluators have in common: lists and globs in their configs, and added lines.

use std::collections::BTreeSet;

use alp_sdk::evaluator::{DiffLine, Facts, FileDiff, Side};
use glob::{MatchOptions, Pattern};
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
pub struct Paths(pub Vec<PathPattern>);

/// Starts at the workspace, and covers everything under a directory that it names. As in the
/// gate's path rules, a wildcard with no `/` matches at any depth.
#[derive(Clone, Debug)]
pub struct PathPattern {
    text: String,
    glob: Pattern,
}

impl TryFrom<List> for Paths {
    type Error = String;

    fn try_from(list: List) -> Result<Self, String> {
        let patterns = list.0.iter().map(|text| PathPattern::new(text));
        Ok(Self(patterns.collect::<Result<_, _>>()?))
    }
}

impl Paths {
    pub fn cover(&self, path: &str) -> bool {
        self.0.iter().any(|pattern| pattern.covers(path))
    }
}

impl PathPattern {
    fn new(text: &str) -> Result<Self, String> {
        // Such a pattern would match nothing, and so forbid nothing, without a word.
        if text.is_empty()
            || text.starts_with(['/', '~'])
            || text.split('/').any(|step| step == "..")
        {
            return Err(format!("`{text}` is not a path inside the workspace"));
        }
        if text.contains('{') && text.contains(',') {
            return Err(format!(
                "`{text}`: list each choice by itself, without braces"
            ));
        }
        let steps: Vec<_> = text
            .split('/')
            .filter(|step| !matches!(*step, "" | "."))
            .collect();
        let clean = if steps.is_empty() {
            "**".into()
        } else {
            steps.join("/")
        };
        let is_loose = !text.contains('/') && text.contains(['*', '?', '[']);
        let glob = Pattern::new(&format!("{}{clean}", if is_loose { "**/" } else { "" }));
        Ok(Self {
            glob: glob.map_err(|error| format!("`{text}`: {}", error.msg))?,
            text: clean,
        })
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn covers(&self, path: &str) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        let directories = path.match_indices('/').map(|(end, _)| &path[..end]);
        // The plain comparison is for names with brackets, such as `app/[id]`.
        directories
            .chain([path])
            .any(|path| path == self.as_str() || self.glob.matches_with(path, options))
    }
}

/// The lines that `diff` adds. One NUL byte in a comment makes a source file binary, and must not
/// hide them.
pub fn added_lines(
    path: &str,
    diff: FileDiff,
    facts: &dyn Facts,
) -> alp_sdk::Result<Vec<DiffLine>> {
    if !diff.binary {
        return Ok(diff.added);
    }
    let (before, after) = (
        facts.text(path, Side::Before)?,
        facts.text(path, Side::After)?,
    );
    let old: BTreeSet<_> = before.lines().collect();
    let new = (1..)
        .zip(after.lines())
        .filter(|(_, text)| !old.contains(text));
    // Dropping them also makes ASCII in UTF-16 readable.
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
    fn a_pattern_covers_whole_names_and_what_is_under_them() {
        for (pattern, path, covered) in [
            ("src", "src/a/b.rs", true),
            ("./src/", "src/a.rs", true),
            (".", "src/a.rs", true),
            ("src", "src2/a.rs", false),
            ("*.md", "README.md", true),
            ("*.md", "docs/a.md", true),
            ("./*.md", "docs/a.md", false),
            ("src/*.rs", "src/a/b.rs", false),
            ("**/*.md", ".github/a.md", true),
            ("**/*.md", "a.md", true),
            ("app/[id]", "app/[id]/page.tsx", true),
        ] {
            let paths: Paths = from_value(json!(pattern)).unwrap();
            assert_eq!(paths.cover(path), covered, "{pattern} {path}");
        }
    }

    #[test]
    fn a_pattern_that_could_never_match_is_refused() {
        for pattern in ["", "/etc", "~/x", "../x", "*.{js,ts}", "a**"] {
            assert!(
                from_value::<Paths>(json!(["src", pattern])).is_err(),
                "{pattern}"
            );
        }
    }
}
