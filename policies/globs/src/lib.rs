//! The one dialect of path patterns, for the host's path rules and for evaluators.

use std::path::{Component, Path, PathBuf};

use fast_glob::{ErrorKind, glob_match, validate};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_BYTES: usize = 4096;

/// What is wrong with a pattern as it was typed.
pub fn problem(typed: &str) -> Option<String> {
    if typed.len() > MAX_BYTES {
        Some(format!("it is longer than the limit of {MAX_BYTES} bytes"))
    } else if typed.starts_with('!') {
        Some("`!` is not supported; list exceptions among the forbidden paths".to_owned())
    } else if typed.contains('\\') && !typed.contains(WILDCARDS) {
        Some("separate directories with `/`".to_owned())
    } else {
        // A lone bracket can be part of a name.
        let error = validate(typed).err()?;
        (error.kind != ErrorKind::UnclosedBracket).then(|| error.to_string())
    }
}

/// A pattern that covers each path it matches, and everything under that path. Paths are relative.
#[derive(Clone, Debug)]
pub struct Pattern {
    pub typed: String,
    /// The pattern as a plain path, since `app/[id]` can be a real name.
    pub literal: PathBuf,
    /// What comes before the first wildcard.
    pub base: PathBuf,
    glob: Option<String>,
}

impl Pattern {
    pub fn new(typed: &str) -> Self {
        Self::resolved(typed, Path::new(typed))
    }

    /// Like [`Self::new`], where `path` is `typed` with `~` and links resolved.
    pub fn resolved(typed: &str, path: &Path) -> Self {
        let steps = path.components().filter(|step| *step != Component::CurDir);
        let mut literal: PathBuf = steps.collect();
        while literal.ends_with("**") || literal.ends_with("*") {
            literal.pop();
        }
        let is_plain = |step: &Component| !step.as_os_str().to_string_lossy().contains(WILDCARDS);
        let base: PathBuf = literal.components().take_while(is_plain).collect();
        // As in .gitignore, `*.lock` means at any depth.
        let depth = if typed.trim_end_matches('/').contains('/') {
            ""
        } else {
            "**/"
        };
        let glob = format!("{depth}{}", literal.display());
        Self {
            typed: typed.to_owned(),
            glob: (base != literal && validate(&glob).is_ok()).then_some(glob),
            literal,
            base,
        }
    }

    pub fn has_wildcards(&self) -> bool {
        self.glob.is_some()
    }

    pub fn covers(&self, path: impl AsRef<Path>) -> bool {
        let path = path.as_ref();
        let matches = |glob: &String| {
            path.ancestors()
                .any(|part| glob_match(glob, part.as_os_str().as_encoded_bytes()))
        };
        path.starts_with(&self.literal) || self.glob.as_ref().is_some_and(matches)
    }

    pub fn may_cover_inside(&self, directory: &Path) -> bool {
        let reaches = |glob: &String| {
            glob.contains("**")
                || glob.contains('{')
                || directory.components().count() < self.literal.components().count()
        };
        self.base.starts_with(directory)
            || (directory.starts_with(&self.base) && self.glob.as_ref().is_some_and(reaches))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_covers_whole_names_and_what_is_under_them() {
        for (pattern, covered, spared) in [
            ("src", "src/a/b.rs", "src2/a.rs"),
            ("./src/", "src/a.rs", "docs/src/a.rs"),
            ("src/**", "src/deep/c.rs", "docs/d.md"),
            ("*.md", "docs/a.md", "a.mdx"),
            ("./*.md", "a.md", "docs/a.md"),
            ("src/*.rs", "src/a.rs", "src/a/b.rs"),
            ("**/*.md", ".github/a.md", "a.rs"),
            ("**/gen", "gen/x", "src/gene"),
            ("*.{js,ts}", "a/b.ts", "a/b.rs"),
            ("a[0-9]", "x/a1", "x/ab"),
            ("app/[id]", "app/[id]/page.tsx", "app/x/page.tsx"),
            ("a[b", "a[b/c", "ab"),
        ] {
            let parsed = Pattern::new(pattern);
            let seen = (
                problem(pattern),
                parsed.covers(covered),
                parsed.covers(spared),
            );
            assert_eq!(seen, (None, true, false), "{pattern}");
        }
        assert!(Pattern::new(".").covers("src/a.rs"));
        assert!(
            ["!src", "src\\a", "*.{js"]
                .map(problem)
                .iter()
                .all(Option::is_some)
        );
    }
}
