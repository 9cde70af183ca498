//! Noticing that a writer left a new way to run code outside its sandbox, and putting back what was there.
//!
//! Read-only mounts cannot cover a path that does not exist yet, and git finds config in many such
//! places. So everything that git or alp would run is listed before and after.

mod config;
mod original;
mod survey;

use std::path::{Path, PathBuf};

use alp_model::evaluation::Finding;
use serde::{Deserialize, Serialize};

use self::original::OriginalFile;
use self::survey::{Hazards, Survey};
use crate::checkout::Checkout;
use crate::files::ByPath;
use crate::ignores::{Ignores, SavedRules};
use crate::repository::Repository;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// Absolute.
    #[serde(with = "alp_model::text::path")]
    pub path: PathBuf,
    pub message: String,
}

impl Violation {
    pub fn finding(&self, workspace: &Path) -> Finding {
        Finding::at(
            self.path.strip_prefix(workspace).unwrap_or(&self.path),
            &self.message,
        )
    }
}

impl std::fmt::Display for Violation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.message)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Guard {
    repository: Repository,
    #[serde(with = "alp_model::text::paths")]
    hooks_path: Vec<PathBuf>,
    ignores: SavedRules,
    at_launch: Hazards,
    originals: ByPath<OriginalFile>,
}

impl Guard {
    /// Call before the writer starts.
    pub fn capture(checkout: &Checkout) -> Self {
        let repository = checkout.repository.clone();
        let ignores = checkout.ignores();
        let hooks_path = Vec::from_iter(checkout.hooks_path.clone());
        let at_launch = Survey::take(&repository, &hooks_path, &ignores, None);
        let pointer = checkout.top().join(".git");
        let files = at_launch.0.keys().chain([&pointer]);
        let originals = files
            .filter_map(|path| Some((path.clone(), OriginalFile::of(path)?)))
            .collect();
        Self {
            repository,
            hooks_path,
            ignores: ignores.save(),
            originals: ByPath(originals),
            at_launch,
        }
    }

    /// Call once the writer's processes are dead.
    pub fn violations(&self) -> Vec<Violation> {
        let mut violations = Vec::new();
        if Repository::at(&self.repository.work_tree).as_ref() != Some(&self.repository) {
            violations.push(Violation {
                path: self.repository.work_tree.join(".git"),
                message: "the repository was broken or redirected, so git would take its config from elsewhere".into(),
            });
        }
        let ignores = Ignores::restore(&self.ignores);
        for (path, hazards) in Survey::take(
            &self.repository,
            &self.hooks_path,
            &ignores,
            Some(&self.at_launch),
        )
        .0
        {
            for (what, content) in hazards {
                let state = match self
                    .at_launch
                    .0
                    .get(&path)
                    .and_then(|known| known.get(&what))
                {
                    Some(old) if *old == content => continue,
                    Some(_) => "changed",
                    None => "new",
                };
                violations.push(Violation {
                    path: path.clone(),
                    message: format!("{state} {what}"),
                });
            }
        }
        violations
    }

    /// Restores the file that was at `path` at launch, if there was one. Nothing may be at `path` now.
    pub fn put_back(&self, path: &Path) -> std::io::Result<()> {
        self.originals
            .0
            .get(path)
            .map_or(Ok(()), |original| original.write(path))
    }

    /// False for a file that was there at launch, but too large to keep.
    pub fn can_put_back(&self, path: &Path) -> bool {
        self.originals.0.contains_key(path) || !self.at_launch.0.contains_key(path)
    }
}
