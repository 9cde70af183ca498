//! `scope.allowed_paths` and `forbidden_paths`: which paths they cover.

mod mounts;
#[cfg(test)]
mod tests;

use std::path::{Component, Path, PathBuf};

use alp_model::evaluation::Finding;
use alp_model::text::{excerpt, path_to_text};
use alp_settings::Environment;
use globset::{GlobBuilder, GlobMatcher};

use crate::task::{Task, expand_home};

const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];
const MAX_PATTERN_BYTES: usize = 4096;

fn compile(pattern: &str) -> Result<GlobMatcher, globset::Error> {
    let mut builder = GlobBuilder::new(pattern);
    Ok(builder
        .literal_separator(true)
        .allow_unclosed_class(true)
        .build()?
        .compile_matcher())
}

pub fn check_pattern(pattern: &str) -> Result<(), String> {
    let shown = excerpt(pattern, 60);
    if pattern.len() > MAX_PATTERN_BYTES {
        Err(format!(
            "`{shown}` is longer than the limit of {MAX_PATTERN_BYTES} bytes"
        ))
    } else if pattern.starts_with('!') {
        Err(format!(
            "`{shown}`: `!` is not supported; put exceptions to allowed_paths in forbidden_paths"
        ))
    } else if pattern.contains('\\') && !pattern.contains(WILDCARDS) {
        Err(format!("`{shown}`: separate directories with `/`"))
    } else if pattern.contains(WILDCARDS) {
        compile(pattern)
            .map(drop)
            .map_err(|error| format!("`{shown}`: {}", error.kind()))
    } else {
        Ok(())
    }
}

/// Covers what it matches, and everything under that. All paths here are relative to the workspace.
struct Pattern {
    typed: String,
    /// The pattern as a plain path, since `app/[id]` can be a real name.
    literal: PathBuf,
    /// What comes before the first wildcard.
    base: PathBuf,
    glob: Option<GlobMatcher>,
    /// How many components a match has; `None` for any number.
    depth: Option<usize>,
}

impl Pattern {
    fn new(typed: &str, mut literal: PathBuf) -> Self {
        while literal.ends_with("**") || literal.ends_with("*") {
            literal.pop();
        }
        let is_plain = |part: &Component| !part.as_os_str().to_string_lossy().contains(WILDCARDS);
        let base: PathBuf = literal.components().take_while(is_plain).collect();
        let mut text = literal.to_string_lossy().into_owned();
        // As in .gitignore, `*.lock` means at any depth.
        if !typed.trim_end_matches('/').contains('/') {
            text.insert_str(0, "**/");
        }
        let glob = (base != literal).then(|| compile(&text).ok()).flatten();
        let depth =
            (!text.contains("**") && !text.contains('{')).then(|| literal.components().count());
        Self {
            typed: typed.to_owned(),
            literal,
            base,
            glob,
            depth,
        }
    }

    fn covers(&self, path: &Path) -> bool {
        let matches = |glob: &GlobMatcher| path.ancestors().any(|part| glob.is_match(part));
        path.starts_with(&self.literal) || self.glob.as_ref().is_some_and(matches)
    }

    fn may_cover_inside(&self, directory: &Path) -> bool {
        let shallow = self
            .depth
            .is_none_or(|depth| directory.components().count() < depth);
        self.base.starts_with(directory)
            || (self.glob.is_some() && shallow && directory.starts_with(&self.base))
    }
}

pub struct PathRules {
    workspace: PathBuf,
    /// `None` allows everything.
    allowed: Option<Vec<Pattern>>,
    forbidden: Vec<Pattern>,
    pub warnings: Vec<String>,
}

impl PathRules {
    /// `named` is `scope.cwd`, which absolute patterns refer to; `workspace` is where it is checked out.
    pub fn new(env: &Environment, task: &Task, named: &Path, workspace: &Path) -> Self {
        let mut warnings = Vec::new();
        let mut resolve = |key: &str, typed: &[String]| {
            let mut patterns = Vec::new();
            for typed in typed {
                let forms = relative_forms(&named.join(expand_home(env, typed)), named);
                if forms.is_empty() {
                    let file = task.file.display();
                    warnings.push(format!("{file}: scope.{key}: `{typed}` is outside scope.cwd, so only the sandbox governs it"));
                }
                patterns.extend(forms.into_iter().map(|form| Pattern::new(typed, form)));
            }
            patterns
        };
        let allowed =
            (!task.allowed_paths.is_empty()).then(|| resolve("allowed_paths", &task.allowed_paths));
        let forbidden = resolve("forbidden_paths", &task.forbidden_paths);
        Self {
            workspace: workspace.to_owned(),
            allowed,
            forbidden,
            warnings,
        }
    }

    fn allows(&self, path: &Path) -> bool {
        self.allowed
            .as_ref()
            .is_none_or(|allowed| allowed.iter().any(|pattern| pattern.covers(path)))
    }

    /// Why `path` may not change, if it may not.
    pub fn violation(&self, path: &Path) -> Option<Finding> {
        let message = match self.forbidden.iter().find(|pattern| pattern.covers(path)) {
            Some(pattern) => format!("changed, but scope.forbidden_paths has `{}`", pattern.typed),
            None if !self.allows(path) => "changed, but is not in scope.allowed_paths".to_owned(),
            None => return None,
        };
        Some(Finding {
            path: Some(path_to_text(path)),
            line: None,
            message,
        })
    }
}

/// `path` relative to `workspace`, as typed and through symlinks, since a change shows under its real name.
fn relative_forms(path: &Path, workspace: &Path) -> Vec<PathBuf> {
    let mut typed = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(typed.pop()),
            part => typed.push(part),
        }
    }
    let real = typed.ancestors().find_map(|start| {
        let rest = typed.strip_prefix(start).ok()?;
        Some(
            start
                .canonicalize()
                .ok()?
                .components()
                .chain(rest.components())
                .collect(),
        )
    });
    let inside = |path: PathBuf| match path.strip_prefix(workspace) {
        Ok(relative) => Some(relative.to_owned()),
        Err(_) => None,
    };
    let mut forms: Vec<_> = [Some(typed), real]
        .into_iter()
        .flatten()
        .filter_map(inside)
        .collect();
    forms.dedup();
    forms
}
