//! As much of the path rules as mounts can say about the tree as it is now. Snapshots catch the rest.

use std::collections::{BTreeMap, VecDeque};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_model::scope::WriteScope;
use alp_workspace::Repository;

use super::{PathRules, Pattern};

/// Each mount slows every launch by a fraction of a millisecond.
const MAX_EXCLUSIONS: usize = 200;

/// For a file, what changes when it is written.
type Stamp = Option<(u64, Option<SystemTime>)>;

pub struct Confinement {
    pub scope: WriteScope,
    forbidden_at_launch: BTreeMap<PathBuf, Stamp>,
}

impl PathRules {
    pub fn confine(&self) -> Confinement {
        let forbidden_at_launch = self.existing_forbidden();
        let mut roots = match &self.allowed {
            None => vec![PathBuf::new()],
            Some(allowed) => allowed
                .iter()
                .map(|pattern| self.directory_for(pattern))
                .collect(),
        };
        roots.sort();
        roots.dedup_by(|deeper, earlier| deeper.starts_with(earlier));
        roots.retain(|root| {
            !forbidden_at_launch
                .keys()
                .any(|path| root.starts_with(path))
        });

        // A mount on a symlink would land on its target, which has its own pattern.
        let mountable = |path: &PathBuf| !self.workspace.join(path).is_symlink();
        let in_roots = |path: &&PathBuf| roots.iter().any(|root| path.starts_with(root));
        let mut exclusions: Vec<_> = forbidden_at_launch
            .keys()
            .filter(in_roots)
            .cloned()
            .collect();
        exclusions.extend(self.not_allowed_under(&roots));
        exclusions.retain(mountable);
        exclusions.truncate(MAX_EXCLUSIONS);
        exclusions.sort();
        exclusions.dedup_by(|deeper, earlier| deeper.starts_with(earlier));

        let absolute = |paths: &[PathBuf]| {
            paths
                .iter()
                .map(|path| self.workspace.join(path).components().collect())
                .collect()
        };
        let scope = WriteScope {
            roots: absolute(&roots),
            exclusions: absolute(&exclusions),
        };
        Confinement {
            scope,
            forbidden_at_launch,
        }
    }

    /// Forbidden paths that appeared, went or were written since. Git may ignore them, as it often does `.env`.
    pub fn forbidden_changes(&self, launch: &Confinement) -> Vec<PathBuf> {
        let (before, after) = (&launch.forbidden_at_launch, &self.existing_forbidden());
        let differs = |path: &&PathBuf| before.get(*path) != after.get(*path);
        before
            .keys()
            .chain(after.keys())
            .filter(differs)
            .cloned()
            .collect()
    }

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

    fn is_real_directory(&self, path: &Path) -> bool {
        self.workspace
            .join(path)
            .symlink_metadata()
            .is_ok_and(|found| found.is_dir())
    }

    fn entries(&self, directory: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.workspace.join(directory))
            .into_iter()
            .flatten()
            .flatten();
        let mut paths: Vec<_> = entries
            .map(|entry| directory.join(entry.file_name()))
            .collect();
        paths.sort();
        paths
    }

    /// What exists under `roots` and can hold nothing allowed, shallowest first.
    fn not_allowed_under(&self, roots: &[PathBuf]) -> Vec<PathBuf> {
        let mut queue: VecDeque<_> = roots
            .iter()
            .filter(|root| !self.allows(root))
            .cloned()
            .collect();
        let mut found = Vec::new();
        let repository = (!queue.is_empty())
            .then(|| Repository::discover(&self.workspace).ok())
            .flatten()
            .flatten();
        // Half a read-only `target/` would break a build, while a whole one is redirected.
        let is_build_output = |path: &Path| {
            let named = self
                .allowed
                .iter()
                .flatten()
                .any(|pattern| pattern.base.starts_with(path));
            !named
                && repository
                    .as_ref()
                    .is_some_and(|found| found.ignores_directory(&self.workspace.join(path)))
        };
        while let Some(directory) = queue.pop_front().filter(|_| found.len() < MAX_EXCLUSIONS) {
            for path in self
                .entries(&directory)
                .into_iter()
                .filter(|path| !self.allows(path))
            {
                let leads_on = self
                    .allowed
                    .iter()
                    .flatten()
                    .any(|pattern| pattern.may_cover_inside(&path));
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

    /// The topmost existing paths that a forbidden pattern covers. A wildcard does not look inside
    /// ignored directories, where an install would trip `*.lock`.
    fn existing_forbidden(&self) -> BTreeMap<PathBuf, Stamp> {
        let mut paths: Vec<_> = self
            .forbidden
            .iter()
            .map(|pattern| pattern.literal.clone())
            .collect();
        let globs: Vec<_> = self
            .forbidden
            .iter()
            .filter(|pattern| pattern.has_wildcards())
            .collect();
        let mut bases: Vec<_> = globs.iter().map(|pattern| &pattern.base).collect();
        bases.sort();
        bases.dedup();
        for base in bases
            .into_iter()
            .filter(|base| self.is_real_directory(base))
        {
            let mut walk = ignore::WalkBuilder::new(self.workspace.join(base));
            walk.hidden(false).ignore(false).git_global(false);
            walk.filter_entry(|entry| {
                entry.file_type().is_some_and(|kind| kind.is_dir()) && entry.file_name() != ".git"
            });
            for directory in walk.build().flatten() {
                let entries = self.entries(
                    directory
                        .path()
                        .strip_prefix(&self.workspace)
                        .unwrap_or(base),
                );
                paths.extend(
                    entries
                        .into_iter()
                        .filter(|path| globs.iter().any(|glob| glob.covers(path))),
                );
            }
        }
        paths.sort();
        paths.dedup_by(|deeper, earlier| deeper.starts_with(earlier));
        let stamped = |path: PathBuf| {
            let through_link = path
                .ancestors()
                .skip(1)
                .any(|parent| !self.is_real_directory(parent));
            let found = self
                .workspace
                .join(&path)
                .symlink_metadata()
                .ok()
                .filter(|_| !through_link)?;
            Some((
                path,
                (!found.is_dir()).then(|| (found.len(), found.modified().ok())),
            ))
        };
        paths.into_iter().filter_map(stamped).collect()
    }
}
