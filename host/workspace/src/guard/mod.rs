//! Noticing that a writer left a new way to run code outside its sandbox.
//!
//! Read-only mounts cannot cover a path that does not exist yet, and git finds config in many such
//! places. So everything that git or alp would run is listed before and after.

mod config;
mod survey;

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::Repository;
use crate::ignores::Ignores;
use crate::repository::object_format;
use survey::{Hazards, Survey};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Violation {
    /// Absolute.
    #[serde(with = "alp_model::text::path")]
    pub path: PathBuf,
    pub message: String,
}

pub struct Guard {
    repository: Repository,
    format: git2::ObjectFormat,
    hooks_path: Option<PathBuf>,
    ignores: Ignores,
    at_launch: Hazards,
}

impl Guard {
    /// Call before the writer starts.
    pub fn capture(repository: &Repository) -> Result<Self> {
        let config = repository.config()?;
        let mut guard = Self {
            repository: repository.clone(),
            format: object_format(&config),
            hooks_path: config.get_path("core.hooksPath").ok(),
            ignores: Ignores::of(repository, &config),
            at_launch: Hazards::new(),
        };
        guard.at_launch = Survey::take(&guard, true);
        Ok(guard)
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
        for (hazard, content) in Survey::take(self, false) {
            let state = match self.at_launch.get(&hazard) {
                Some(old) if *old == content => continue,
                Some(_) => "changed",
                None => "new",
            };
            let (path, what) = hazard;
            violations.push(Violation {
                path,
                message: format!("{state} {what}"),
            });
        }
        violations
    }
}
