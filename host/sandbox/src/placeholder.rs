//! A mount point lent in the user's tree, and taken back when the last sandbox is done with it.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Marks a directory as ours, also for a later run if this one is killed.
const STICKY: u32 = 0o1000;

pub struct Placeholder {
    path: PathBuf,
    /// Locked while in use: removing a mount point would pull the mount from other sandboxes.
    directory: File,
}

impl Placeholder {
    /// `None` unless `path` is a directory, or can be made one, with no symlink on the way.
    pub fn hold(path: &Path) -> Option<Self> {
        let parent = path.parent()?;
        if parent.canonicalize().ok()? != parent {
            return None;
        }
        let _ = DirBuilder::new().mode(0o755 | STICKY).create(path);
        path.symlink_metadata().ok().filter(fs::Metadata::is_dir)?;
        let directory = File::open(path).ok()?;
        directory.try_lock_shared().ok()?;
        path.exists().then(|| Self {
            path: path.to_owned(),
            directory,
        })
    }
}

impl Drop for Placeholder {
    fn drop(&mut self) {
        let ours = self
            .directory
            .metadata()
            .is_ok_and(|found| found.mode() & STICKY != 0);
        if ours && self.directory.try_lock().is_ok() {
            let _ = fs::remove_dir(&self.path);
        }
    }
}
