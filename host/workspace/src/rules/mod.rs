//! `scope.allowed_paths` and `forbidden_paths`: which paths they cover.

mod mounts;

use std::path::{Component, Path, PathBuf};

use alp_globs::Pattern;
use alp_model::evaluation::Finding;

/// The paths that it takes and gives are relative to the workspace.
#[derive(Clone, Debug, Default)]
pub struct PathRules {
    /// From the top of the repository to the workspace.
    pub prefix: PathBuf,
    /// A path must be in each of these lists.
    allowed: Vec<Vec<Pattern>>,
    forbidden: Vec<Pattern>,
}

impl PathRules {
    /// With no limit inside the workspace.
    pub fn new(prefix: &Path) -> Self {
        Self {
            prefix: prefix.to_owned(),
            ..Self::default()
        }
    }

    /// What `typed` covers in `workspace`, given the `path` that it names. None if that lies outside.
    pub fn patterns(typed: &str, path: &Path, workspace: &Path) -> Vec<Pattern> {
        let forms = relative_forms(&workspace.join(path), workspace);
        forms
            .iter()
            .map(|form| Pattern::resolved(typed, form))
            .collect()
    }

    pub fn allow_only(&mut self, patterns: Vec<Pattern>) {
        self.allowed.push(patterns);
    }

    pub fn forbid(&mut self, patterns: Vec<Pattern>) {
        self.forbidden.extend(patterns);
    }

    fn allows(&self, path: &Path) -> bool {
        self.allowed
            .iter()
            .all(|list| list.iter().any(|pattern| pattern.covers(path)))
    }

    pub fn forbids(&self, path: &Path) -> bool {
        self.forbidden.iter().any(|pattern| pattern.covers(path))
    }

    /// Why `path` may not change, if it may not.
    pub fn violation(&self, path: &Path) -> Option<Finding> {
        let message = match self.forbidden.iter().find(|pattern| pattern.covers(path)) {
            _ if path.starts_with("..") => "changed, but is outside scope.cwd".to_owned(),
            Some(pattern) => format!("changed, but scope.forbidden_paths has `{}`", pattern.typed),
            None if !self.allows(path) => "changed, but is not in scope.allowed_paths".to_owned(),
            None => return None,
        };
        Some(Finding::at(path, message))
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
