//! Turns the path rules into mounts for the current working tree, as far as mounts can express them. Snapshots catch the rest.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir};
use alp_globs::Pattern;
use alp_model::scope::WriteScope;
use alp_model::text::sha256;

use super::PathRules;
use crate::checkout::Checkout;
use crate::files::MAX_FILE_BYTES;
use crate::tree::Stamp;

/// Each mount slows every launch by a fraction of a millisecond.
const MAX_EXCLUSIONS: usize = 200;

/// The rules, applied to one working tree.
struct Applied<'a> {
    rules: &'a PathRules,
    checkout: &'a Checkout,
    workspace: PathBuf,
    /// None if the workspace is gone, or a writer has put a link on the way to it.
    files: Option<UntrustedDir>,
}

impl PathRules {
    fn over<'a>(&'a self, checkout: &'a Checkout) -> Applied<'a> {
        Applied {
            rules: self,
            checkout,
            workspace: self.workspace_in(checkout),
            files: checkout
                .files()
                .and_then(|top| top.open_dir(&self.prefix))
                .ok(),
        }
    }

    pub fn workspace_in(&self, checkout: &Checkout) -> PathBuf {
        checkout.top().join(&self.prefix).components().collect()
    }

    pub fn confine(&self, checkout: &Checkout) -> WriteScope {
        let applied = self.over(checkout);
        let forbidden = applied.existing_forbidden();
        let mut roots = match self.allowed.first() {
            None => vec![PathBuf::new()],
            Some(list) => list
                .iter()
                .map(|pattern| applied.directory_for(pattern))
                .collect(),
        };
        keep_topmost(&mut roots);
        roots.retain(|root| !forbidden.iter().any(|path| root.starts_with(path)));
        let mut exclusions = forbidden;
        exclusions.retain(|path| roots.iter().any(|root| path.starts_with(root)));
        exclusions.extend(applied.not_allowed_under(&roots));
        // A mount on a symlink would land on its target, which has its own pattern.
        exclusions.retain(|path| applied.kind(path) != Some(Kind::Link));
        exclusions.truncate(MAX_EXCLUSIONS);
        keep_topmost(&mut exclusions);
        let absolute = |paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| applied.workspace.join(path).components().collect())
                .collect()
        };
        WriteScope {
            roots: absolute(&roots),
            exclusions: absolute(&exclusions),
        }
    }

    /// The topmost forbidden paths that exist.
    pub fn existing_forbidden(&self, checkout: &Checkout) -> Vec<PathBuf> {
        self.over(checkout).existing_forbidden()
    }

    /// A digest of each existing forbidden path that the snapshot lacks. Here paths start at the top of the repository.
    pub(crate) fn unseen(
        &self,
        checkout: &Checkout,
        is_seen: &dyn Fn(&Path) -> bool,
    ) -> BTreeMap<PathBuf, String> {
        let applied = self.over(checkout);
        let Some(files) = &applied.files else {
            return BTreeMap::new();
        };
        let digest = |path: &Path| match (files.read_link(path), files.read(path, MAX_FILE_BYTES)) {
            (Ok(target), _) => format!("{target:?}"),
            (_, Ok(content)) => sha256(content),
            _ if files.is_dir(path) => String::new(),
            _ => format!(
                "{:?}",
                files.metadata(path).map(|status| Stamp::of(&status)).ok()
            ),
        };
        let forbidden = applied.existing_forbidden().into_iter();
        forbidden
            .filter(|path| !is_seen(&self.prefix.join(path)))
            .map(|path| (self.prefix.join(&path), digest(&path)))
            .collect()
    }
}

fn keep_topmost(paths: &mut Vec<PathBuf>) {
    paths.sort();
    paths.dedup_by(|deeper, earlier| deeper.starts_with(earlier));
}

impl Applied<'_> {
    /// The deepest real directory that holds all that `pattern` covers. A file gets its directory,
    /// because editors replace a file by renaming another over it.
    fn directory_for(&self, pattern: &Pattern) -> PathBuf {
        let mut directory = PathBuf::new();
        for part in pattern.base.components() {
            if !self.is_real_directory(&directory.join(part)) {
                break;
            }
            directory.push(part);
        }
        directory
    }

    fn kind(&self, path: &Path) -> Option<Kind> {
        self.files.as_ref()?.kind(path)
    }

    fn is_real_directory(&self, path: &Path) -> bool {
        self.kind(path) == Some(Kind::Directory)
    }

    fn entries(&self, directory: &Path) -> Vec<PathBuf> {
        let entries = self.files.iter().flat_map(|files| files.entries(directory));
        entries.flatten().map(|entry| entry.path.into()).collect()
    }

    /// The existing paths under `roots` that cannot contain anything allowed, shallowest first.
    fn not_allowed_under(&self, roots: &[PathBuf]) -> Vec<PathBuf> {
        let rules = self.rules;
        let mut queue: VecDeque<_> = roots
            .iter()
            .filter(|root| !rules.allows(root))
            .cloned()
            .collect();
        let mut found = Vec::new();
        // Exclude an ignored directory as a whole: a partly read-only `target/` breaks a build, but a wholly read-only one is
        // redirected.
        let is_build_output = |path: &Path| {
            !rules
                .allowed
                .iter()
                .flatten()
                .any(|pattern| pattern.base.starts_with(path))
                && self.checkout.ignores_directory(&self.workspace.join(path))
        };
        while let Some(directory) = queue.pop_front().filter(|_| found.len() < MAX_EXCLUSIONS) {
            for path in self
                .entries(&directory)
                .into_iter()
                .filter(|path| !rules.allows(path))
            {
                let reaches =
                    |pattern: &Pattern| pattern.covers(&path) || pattern.may_cover_inside(&path);
                let leads_on = rules.allowed.iter().all(|list| list.iter().any(reaches));
                if leads_on
                    && !path.ends_with(".git")
                    && self.is_real_directory(&path)
                    && !is_build_output(&path)
                {
                    queue.push_back(path);
                } else {
                    found.push(path);
                }
            }
        }
        found
    }

    /// Wildcards do not match inside ignored directories, where installed packages would match patterns such as `*.lock`.
    fn existing_forbidden(&self) -> Vec<PathBuf> {
        let forbidden = &self.rules.forbidden;
        let mut paths: Vec<_> = forbidden
            .iter()
            .map(|pattern| pattern.literal.clone())
            .collect();
        let globs: Vec<_> = forbidden
            .iter()
            .filter(|pattern| pattern.has_wildcards())
            .collect();
        let mut pending: Vec<_> = globs.iter().map(|pattern| pattern.base.clone()).collect();
        pending.sort();
        pending.dedup();
        let ignores = self.checkout.ignores();
        while let Some(directory) = pending.pop() {
            ignores.learn_upwards(&self.workspace.join(&directory));
            for path in self.entries(&directory) {
                if globs.iter().any(|glob| glob.covers(&path)) {
                    paths.push(path);
                } else if globs.iter().any(|glob| glob.may_cover_inside(&path))
                    && !path.ends_with(".git")
                    && self.is_real_directory(&path)
                    && !ignores.ignores(&self.workspace.join(&path), true)
                {
                    pending.push(path);
                }
            }
        }
        paths.retain(|path| self.kind(path).is_some());
        keep_topmost(&mut paths);
        paths
    }
}
