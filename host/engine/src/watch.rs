//! What mounts cannot promise, compared before and after a run.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_model::scope::WriteScope;
use alp_sandbox::SandboxPlan;
use alp_workspace::{Guard, Repository};
use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::confinement::resolved;

/// A new way to run code outside the sandbox. It fails the run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    #[serde(with = "alp_model::text::path")]
    pub path: PathBuf,
    pub message: String,
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.message)
    }
}

/// What no mount can hold in place.
#[derive(PartialEq)]
enum Unmountable {
    Missing,
    Link { target: PathBuf, dangling: bool },
}

fn unmountable(path: &Path) -> Option<Unmountable> {
    let dangling = !path.exists();
    match path.read_link() {
        Ok(target) => Some(Unmountable::Link { target, dangling }),
        Err(_) => dangling.then_some(Unmountable::Missing),
    }
}

fn inode(path: &Path) -> Option<(u64, u64)> {
    path.symlink_metadata()
        .ok()
        .map(|found| (found.dev(), found.ino()))
}

pub struct Watch {
    git: Option<Guard>,
    places: Vec<(PathBuf, Unmountable)>,
}

impl Watch {
    pub fn start(
        repository: Option<&Repository>,
        scope: &WriteScope,
        plan: &SandboxPlan,
        executable_places: &[PathBuf],
    ) -> Result<Self> {
        let git = repository
            .filter(|_| scope.is_writer())
            .map(Guard::capture)
            .transpose()?;
        let places = executable_places.iter().filter_map(|path| {
            let state = unmountable(path)?;
            let directory = path.ancestors().skip(1).find_map(resolved)?;
            plan.is_writable(&directory).then(|| (path.clone(), state))
        });
        Ok(Self {
            git,
            places: places.collect(),
        })
    }

    pub fn violations(&self) -> Vec<Violation> {
        let in_git = self.git.iter().flat_map(Guard::violations);
        let mut found: Vec<_> = in_git
            .map(|v| Violation {
                path: v.path,
                message: v.message,
            })
            .collect();
        for (path, before) in &self.places {
            let named = found
                .iter()
                .any(|violation| violation.path.starts_with(path));
            if !named && unmountable(path).as_ref() != Some(before) {
                let message = "is new, and would be run or obeyed outside the sandbox".to_owned();
                found.push(Violation {
                    path: path.clone(),
                    message,
                });
            }
        }
        found
    }
}

/// A root or exclusion that is replaced from outside loses its mount.
pub struct MountPoints(Vec<(PathBuf, (u64, u64))>);

impl MountPoints {
    /// Call before the sandbox is set up.
    pub fn note(scope: &WriteScope) -> Self {
        let paths = scope.roots.iter().chain(&scope.exclusions);
        Self(
            paths
                .filter_map(|path| Some((path.clone(), inode(path)?)))
                .collect(),
        )
    }

    pub fn held(&self) -> bool {
        self.0
            .iter()
            .all(|(path, before)| inode(path) == Some(*before))
    }
}
