//! File reads that follow links, as git does. They are for finding a repository's parts, for the user's own settings, and for the
//! guard, which must see everything that git would run.
//!
//! Nothing here writes, blocks on a pipe or reads without a limit. A link may lead anywhere, so content that is read here must
//! not be put into a sandbox or a tree.
#![expect(clippy::disallowed_methods, reason = "following links is the job")]

use std::fs::{self, File, ReadDir};
use std::io;
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir, read_bounded};

use crate::files::{self, MAX_FILE_BYTES};

pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    path.canonicalize()
}

pub fn link_target(path: &Path) -> io::Result<PathBuf> {
    path.read_link()
}

pub fn open(path: &Path) -> io::Result<File> {
    let real = resolve(path)?;
    let (directory, name) = files::parent_of(&real)?;
    directory.open_file(name)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(open(path)?, MAX_FILE_BYTES)
}

pub fn list(directory: &Path) -> io::Result<ReadDir> {
    fs::read_dir(directory)
}

/// The paths in a directory; none if it cannot be listed.
pub fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = list(directory).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

/// Whether every file at or under `path` in `top` is at its place under `original` too, with the
/// same content. Links above `original` are followed.
pub fn is_copy_of(top: &UntrustedDir, path: &Path, original: &Path) -> bool {
    let is_copy = |entry: alp_fs::Entry| {
        let inside = entry.path.strip_prefix(path).unwrap_or(&entry.path);
        let theirs: PathBuf = original.join(inside).components().collect();
        match entry.kind {
            Kind::Directory => true,
            Kind::Link => top.read_link(&entry.path).ok() == link_target(&theirs).ok(),
            Kind::File | Kind::Other => top
                .read(&entry.path, MAX_FILE_BYTES)
                .is_ok_and(|ours| read(&theirs).is_ok_and(|theirs| theirs == ours)),
        }
    };
    let mut entries = top.walk(path, |_| true);
    top.kind(path).is_some() && entries.all(|entry| entry.is_ok_and(is_copy))
}
