//! A delegation's paths, with symlinks resolved.

use std::path::{Path, PathBuf};

use alp_model::text::path_to_text;
use alp_model::{Code, Error};

use crate::Delegation;

pub struct Paths {
    pub workspace: PathBuf,
    pub roots: Vec<PathBuf>,
    pub exclusions: Vec<PathBuf>,
    /// The error for the first missing path. It is reported only after the router has been asked.
    missing: Option<Error>,
}

impl Paths {
    pub fn resolve(delegation: &Delegation) -> Self {
        let mut missing = None;
        let mut resolve = |path: PathBuf, code: Code, hint: &str| {
            path.canonicalize().unwrap_or_else(|error| {
                missing.get_or_insert(
                    Error::new(code, format!("{}: {error}", path.display())).hint(hint),
                );
                path
            })
        };
        // The final slash makes this fail if the workspace is a file.
        let workspace = resolve(
            delegation.workspace.join(""),
            Code::WorkspaceNotFound,
            "name a directory that exists",
        );
        let hint = "name a path that exists; for a new file, name the directory that will hold it";
        let mut all = |paths: &[PathBuf], code: Code| {
            paths
                .iter()
                .map(|path| resolve(workspace.join(path), code.clone(), hint))
                .collect()
        };
        let roots = all(&delegation.write_scope, Code::WriteScopeNotFound);
        let exclusions = all(&delegation.exclude_scope, Code::ExcludeScopeNotFound);
        Self {
            workspace,
            roots,
            exclusions,
            missing,
        }
    }

    pub fn check_found(&self) -> Result<(), Error> {
        self.missing.clone().map_or(Ok(()), Err)
    }

    /// The paths relative to the workspace, which is how routers get them.
    pub fn relative(&self, paths: &[PathBuf]) -> Vec<String> {
        let relative = |path: &PathBuf| match path.strip_prefix(&self.workspace) {
            Ok(inside) if inside == Path::new("") => ".".to_owned(),
            inside => path_to_text(inside.unwrap_or(path)),
        };
        paths.iter().map(relative).collect()
    }

    /// The router's exclusions that lie in a writable root, and the roots that lie in an exclusion.
    /// The exclusions need not exist.
    pub fn bearing_on_scope(&self, exclusions: &[String]) -> Vec<PathBuf> {
        let roots = if self.roots.is_empty() {
            std::slice::from_ref(&self.workspace)
        } else {
            &self.roots
        };
        let mut bearing = Vec::new();
        for exclusion in exclusions {
            let path = self.workspace.join(exclusion);
            let path = path.canonicalize().unwrap_or(path);
            bearing.extend(roots.iter().filter(|root| root.starts_with(&path)).cloned());
            if roots.iter().any(|root| path.starts_with(root)) {
                bearing.push(path);
            }
        }
        bearing
    }
}
