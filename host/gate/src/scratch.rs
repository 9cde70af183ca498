//! A directory in the state home for one reviewer, or one round of criteria.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_settings::StateHome;
use anyhow::{Context, Result};
use tempfile::TempDir;

const PREFIX: &str = "gate-";

/// Removed when dropped, and locked until then.
pub struct Scratch {
    directory: TempDir,
    _lock: File,
}

impl Scratch {
    pub fn create(home: &StateHome) -> Result<Self> {
        let parent = home.executions();
        let create = || -> std::io::Result<Self> {
            fs::create_dir_all(&parent)?;
            let directory = tempfile::Builder::new()
                .prefix(PREFIX)
                .tempdir_in(&parent)?;
            let lock = File::open(directory.path())?;
            lock.lock()?;
            Ok(Self {
                directory,
                _lock: lock,
            })
        };
        create().with_context(|| format!("cannot write in {}", parent.display()))
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Those that a killed process left, perhaps with a whole build in them.
    pub fn abandoned(home: &StateHome, before: SystemTime) -> Vec<PathBuf> {
        let is_abandoned = |entry: &fs::DirEntry| {
            entry
                .file_name()
                .as_encoded_bytes()
                .starts_with(PREFIX.as_bytes())
                && entry
                    .metadata()
                    .and_then(|found| found.modified())
                    .is_ok_and(|time| time < before)
                && File::open(entry.path())
                    .is_ok_and(|directory| directory.try_lock_shared().is_ok())
        };
        let entries = fs::read_dir(home.executions())
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter(is_abandoned)
            .map(|entry| entry.path())
            .collect()
    }
}
