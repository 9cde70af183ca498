//! A directory created in the user's tree as a mount point, and removed when the last sandbox is done with it.

use std::fs::{DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;

/// The sticky bit marks a directory that alp created, so that a later run can remove it if this one is killed.
const STICKY: u32 = 0o1000;

pub struct Placeholder {
    parent: UntrustedDir,
    name: PathBuf,
    /// Locked while in use: removing a mount point would pull the mount from other sandboxes.
    directory: File,
}

impl Placeholder {
    /// `None` unless `path` is a directory, or can be made one, with no symlink on the way.
    pub fn hold(path: &Path) -> Option<Self> {
        let parent = UntrustedDir::open_resolved(path.parent()?).ok()?;
        let name = PathBuf::from(path.file_name()?);
        let place = Path::new(&parent.alias()).join(&name);
        let _ = DirBuilder::new().mode(0o755 | STICKY).create(place);
        let directory = File::open(parent.open_dir(&name).ok()?.alias()).ok()?;
        directory.try_lock_shared().ok()?;
        parent.is_dir(&name).then_some(Self {
            parent,
            name,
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
            let _ = self.parent.remove_dir(&self.name);
        }
    }
}
