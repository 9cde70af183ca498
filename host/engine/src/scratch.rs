//! A directory in the state home that lasts as long as one sandbox, or one view.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_fs::own;
use alp_settings::StateHome;
use alp_workspace::remove_tree;
use anyhow::{Context, Result};

const PREFIX: &str = "scratch-";

/// Removed when dropped, and locked until then.
pub struct Scratch {
    directory: PathBuf,
    _lock: File,
}

impl Scratch {
    pub fn create(home: &StateHome) -> Result<Self> {
        let parent = home.executions();
        let create = || -> std::io::Result<Self> {
            own::create_dir_all(&parent)?;
            let directory = tempfile::Builder::new()
                .prefix(PREFIX)
                .tempdir_in(&parent)?
                .keep();
            let lock = own::open(&directory)?;
            lock.lock()?;
            Ok(Self {
                directory,
                _lock: lock,
            })
        };
        create().with_context(|| format!("cannot write in {}", parent.display()))
    }

    /// Keeps the directory by renaming it to the sibling path `place`. `alp gc` removes it once it is old and unlocked.
    pub fn keep_as(self, place: &Path) -> std::io::Result<()> {
        own::rename(&self.directory, place)
    }

    pub fn path(&self) -> &Path {
        &self.directory
    }

    /// The old, unlocked scratch directories, such as a killed process leaves. One may hold a whole build.
    pub fn abandoned(home: &StateHome, before: SystemTime) -> Vec<PathBuf> {
        let is_abandoned = |entry: &fs::DirEntry| {
            !entry.file_name().as_encoded_bytes().starts_with(b"exec_")
                && entry
                    .metadata()
                    .and_then(|found| found.modified())
                    .is_ok_and(|time| time < before)
                && own::open(entry.path()).is_ok_and(|directory| directory.try_lock().is_ok())
        };
        let entries = own::read_dir(home.executions())
            .into_iter()
            .flatten()
            .flatten();
        entries
            .filter(is_abandoned)
            .map(|entry| entry.path())
            .collect()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.directory);
    }
}
