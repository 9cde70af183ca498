//! A path that cannot name anything outside the directory where it starts.

use std::ffi::OsStr;
use std::io;
use std::ops::Deref;
use std::path::{Component, Path, PathBuf};

/// A relative path with no `..`. The empty one names the directory itself.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RepoPath(PathBuf);

impl RepoPath {
    /// Drops each `.` and any slash at the end, which would make the kernel follow a link.
    pub fn new(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let mut plain = PathBuf::new();
        for step in path.components() {
            match step {
                Component::Normal(name) => plain.push(name),
                Component::CurDir => {}
                _ => {
                    let message = format!("{} leads out of its directory", path.display());
                    return Err(io::Error::new(io::ErrorKind::InvalidInput, message));
                }
            }
        }
        Ok(Self(plain))
    }

    /// `name` comes from a directory listing, so it is a single step.
    pub(crate) fn child(&self, name: &OsStr) -> Self {
        Self(self.0.join(name))
    }
}

impl Deref for RepoPath {
    type Target = Path;

    fn deref(&self) -> &Path {
        &self.0
    }
}

impl AsRef<Path> for RepoPath {
    fn as_ref(&self) -> &Path {
        &self.0
    }
}

impl From<RepoPath> for PathBuf {
    fn from(path: RepoPath) -> Self {
        path.0
    }
}
