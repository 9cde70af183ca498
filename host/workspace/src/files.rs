//! Helpers for paths in git's and JSON's encodings, and for copying and removing directory trees.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, own};
use alp_model::text::{path_to_text, text_to_path};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Larger files are compared by size and time, and their content is not kept.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

/// The directory that holds `path`, and its last name. Links above that name are followed.
pub fn parent_of(path: &Path) -> io::Result<(UntrustedDir, &Path)> {
    let parts = path.parent().zip(path.file_name());
    let (parent, name) = parts.ok_or(io::ErrorKind::InvalidInput)?;
    let parent = UntrustedDir::open(Path::new(".").join(parent))?;
    Ok((parent, Path::new(name)))
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
}

/// See [`UntrustedDir::remove_tree`]. No sandbox may be able to replace what lies above `path`.
pub fn remove_tree(path: &Path) -> io::Result<()> {
    let (parent, name) = parent_of(path)?;
    parent.remove_tree(name)
}

/// See [`UntrustedDir::copy_tree`]. No sandbox may be able to replace what lies above either path.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let (source, from) = parent_of(from)?;
    source.metadata(from)?;
    own::create_dir_all(to.parent().unwrap_or(to))?;
    let (target, to) = parent_of(to)?;
    source.copy_tree(from, &target, to)
}

/// A map that JSON can hold, whatever bytes its paths have.
#[derive(Clone, Debug)]
pub struct ByPath<T>(pub BTreeMap<PathBuf, T>);

impl<T> Default for ByPath<T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<T: Serialize> Serialize for ByPath<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(
            self.0
                .iter()
                .map(|(path, value)| (path_to_text(path), value)),
        )
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByPath<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let by_text = BTreeMap::<String, T>::deserialize(input)?.into_iter();
        Ok(Self(
            by_text
                .map(|(text, value)| (text_to_path(&text), value))
                .collect(),
        ))
    }
}
