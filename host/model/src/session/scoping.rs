//! Turns the paths that a caller asks for into the write scope that its child gets.

use std::path::{Path, PathBuf};

use super::Execution;
use crate::scope::WriteScope;
use crate::{Code, Error};

/// Every path is absolute, with symlinks resolved.
#[derive(Clone, Copy, Debug)]
pub struct ScopeRequest<'a> {
    pub role: &'a str,
    pub may_write: bool,
    pub workspace: &'a Path,
    /// An empty list asks for the whole workspace.
    pub roots: &'a [PathBuf],
    pub exclusions: &'a [PathBuf],
    /// alp's own state.
    pub protected: &'a Path,
    pub parent: Option<&'a Execution>,
}

fn refusal(code: Code, path: &Path, what: &str, hint: &str) -> Error {
    Error::new(code, format!("{} {what}", path.display())).hint(hint)
}

impl ScopeRequest<'_> {
    pub fn grant(self) -> Result<WriteScope, Error> {
        if !self.may_write {
            let (code, flag) = match (self.roots, self.exclusions) {
                ([], []) => return Ok(WriteScope::default()),
                ([], _) => (Code::ExcludeScopeOnReadOnly, "--exclude-scope"),
                _ => (Code::WriteScopeOnReadOnly, "--write-scope"),
            };
            let error = Error::new(code, format!("{} cannot write", self.role));
            return Err(error.hint(format!("drop {flag}, or delegate to worker")));
        }
        let mut scope = WriteScope {
            roots: self.roots.to_vec(),
            exclusions: self.exclusions.to_vec(),
        };
        if scope.roots.is_empty() {
            scope.roots.push(self.workspace.to_owned());
        }
        for paths in [&mut scope.roots, &mut scope.exclusions] {
            paths.sort();
            paths.dedup();
        }
        self.check_roots(&scope)?;
        check_exclusions(&scope)?;
        // The child inherits its parent's exclusions.
        for inherited in self
            .parent
            .iter()
            .flat_map(|parent| &parent.scope.exclusions)
        {
            if scope.allows(inherited) {
                scope.exclusions.push(inherited.clone());
            }
        }
        Ok(scope)
    }

    fn check_roots(&self, scope: &WriteScope) -> Result<(), Error> {
        let roots = || scope.roots.iter();
        if let Some(root) = roots().find(|root| !root.starts_with(self.workspace)) {
            let what = format!("is outside the workspace, {}", self.workspace.display());
            let hint = "name a path inside it; symbolic links count as what they point to";
            return Err(refusal(Code::WriteScopeOutsideWorkspace, root, &what, hint));
        }
        let touches =
            |root: &&PathBuf| root.starts_with(self.protected) || self.protected.starts_with(root);
        if let Some(root) = roots().find(touches) {
            let what = format!("overlaps alp's own state, {}", self.protected.display());
            let hint = "narrow it with --write-scope, or move ALP_STATE_HOME out of the workspace";
            return Err(refusal(Code::WriteScopeProtectedRoot, root, &what, hint));
        }
        let parent = self
            .parent
            .map(|parent| &parent.scope)
            .filter(|scope| scope.is_writer());
        if let Some(root) = parent.and_then(|parent| roots().find(|root| !parent.allows(root))) {
            let hint = "name a path that the caller may write itself";
            return Err(refusal(
                Code::WriteScopeExceedsParent,
                root,
                "is beyond the caller's own write scope",
                hint,
            ));
        }
        Ok(())
    }
}

fn check_exclusions(scope: &WriteScope) -> Result<(), Error> {
    let exclusions = || scope.exclusions.iter();
    let inside = |path: &PathBuf| scope.roots.iter().any(|root| path.starts_with(root));
    if let Some(path) = exclusions().find(|path| !inside(path)) {
        let hint = "drop it: what lies outside is read-only already";
        return Err(refusal(
            Code::ExcludeScopeOutsideWriteScope,
            path,
            "is not inside the write scope",
            hint,
        ));
    }
    if let Some(path) =
        exclusions().find(|path| scope.roots.iter().any(|root| root.starts_with(path)))
    {
        let hint = "exclude only a part of it, or drop that --write-scope";
        return Err(refusal(
            Code::ExcludeScopeCoversWriteScope,
            path,
            "covers a whole writable root",
            hint,
        ));
    }
    Ok(())
}

/// A child works in its parent's workspace, or in a directory below it.
pub fn check_workspace(workspace: &Path, parent: &Execution) -> Result<(), Error> {
    if workspace.starts_with(&parent.workspace) {
        return Ok(());
    }
    let what = format!(
        "is outside the caller's workspace, {}",
        parent.workspace.display()
    );
    let hint = "work there needs a session of its own: ask the user to open one";
    Err(refusal(
        Code::WorkspaceScopeMismatch,
        workspace,
        &what,
        hint,
    ))
}
