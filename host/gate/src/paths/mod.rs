//! `scope.allowed_paths` and `forbidden_paths`: which paths they cover.

mod mounts;
#[cfg(test)]
mod tests;

use std::path::{Component, Path, PathBuf};

use alp_globs::Pattern;
use alp_model::evaluation::Finding;
use alp_model::text::path_to_text;
use alp_settings::Environment;

use crate::task::{Task, expand_home};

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
                patterns.extend(
                    forms
                        .into_iter()
                        .map(|form| Pattern::resolved(typed, &form)),
                );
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
