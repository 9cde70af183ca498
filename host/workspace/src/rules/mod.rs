//! `scope.allowed_paths` and `forbidden_paths`: which paths they cover.

mod mounts;
mod written;

use std::path::{Component, Path, PathBuf};

use alp_globs::Pattern;
use alp_model::evaluation::Finding;

use crate::changes::{from_top, from_workspace};
use crate::followed;

/// A task's path rules. Its methods take and return paths that are relative to the workspace.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
#[serde(from = "written::RulesAsJson", into = "written::RulesAsJson")]
pub struct PathRules {
    /// From the top of the repository to the workspace.
    pub prefix: PathBuf,
    /// A path must be in each of these lists.
    allowed: Vec<Vec<Pattern>>,
    forbidden: Vec<Pattern>,
    exempt: Vec<PathBuf>,
}

impl PathRules {
    /// Rules that allow everything inside the workspace.
    pub fn new(prefix: &Path) -> Self {
        Self {
            prefix: prefix.to_owned(),
            ..Self::default()
        }
    }

    /// The patterns for the text `typed`, which names `path`, relative to `workspace`. Empty if the path is outside the
    /// workspace.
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

    /// Allows these paths to change whatever the rules say. They start at the top of the repository.
    pub fn exempt(&mut self, paths: &[PathBuf]) {
        self.exempt
            .extend(paths.iter().map(|path| from_workspace(&self.prefix, path)));
        let inside = self.exempt.iter().filter(|path| !path.starts_with(".."));
        let patterns: Vec<_> = inside
            .map(|path| Pattern::resolved(&format!("./{}", path.display()), path))
            .collect();
        self.allowed
            .iter_mut()
            .for_each(|list| list.extend(patterns.clone()));
    }

    /// Converts a path from relative to the workspace to relative to the top of the repository.
    pub fn in_repository(&self, path: &Path) -> PathBuf {
        from_top(&self.prefix, path)
    }

    fn is_exempt(&self, path: &Path) -> bool {
        self.exempt.iter().any(|exempt| exempt.starts_with(path))
    }

    fn allows(&self, path: &Path) -> bool {
        self.allowed
            .iter()
            .all(|list| list.iter().any(|pattern| pattern.covers(path)))
    }

    pub fn forbids(&self, path: &Path) -> bool {
        !self.is_exempt(path) && self.forbidden.iter().any(|pattern| pattern.covers(path))
    }

    /// Why `path` may not change, if it may not.
    pub fn violation(&self, path: &Path) -> Option<Finding> {
        let message = match self.forbidden.iter().find(|pattern| pattern.covers(path)) {
            _ if self.is_exempt(path) => return None,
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
            followed::resolve(start)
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
