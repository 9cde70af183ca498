//! Directories that a sandbox writes, and removing whatever it left there.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// A directory in the state home that one sandbox may write, removed with it.
pub struct Scratch(pub PathBuf);

impl Scratch {
    pub fn create(parent: &Path) -> Result<Self> {
        let create = || {
            fs::create_dir_all(parent)?;
            tempfile::Builder::new()
                .prefix("scratch-")
                .tempdir_in(parent)?
                .keep()
                .canonicalize()
        };
        Ok(Self(create().with_context(|| {
            format!("cannot write in {}", parent.display())
        })?))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = remove_tree(&self.0);
    }
}

/// Removes a file, or a directory with all in it, even what a tool such as Go left read-only.
pub fn remove_tree(path: &Path) -> std::io::Result<()> {
    if !path.symlink_metadata()?.is_dir() {
        return fs::remove_file(path);
    }
    fs::remove_dir_all(path).or_else(|_| {
        let mut directories = vec![path.to_owned()];
        while let Some(directory) = directories.pop() {
            fs::set_permissions(&directory, fs::Permissions::from_mode(0o700))?;
            for entry in fs::read_dir(directory)?.flatten() {
                directories.extend(entry.file_type()?.is_dir().then(|| entry.path()));
            }
        }
        fs::remove_dir_all(path)
    })
}
