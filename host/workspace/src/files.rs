//! Reading files that an agent may have replaced with a pipe, a device or something huge.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use alp_model::text::{path_to_text, text_to_path};
use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Larger files are compared by size and time, and their content is not kept.
pub const MAX_FILE_BYTES: u64 = 64 << 20;

pub fn open_regular(path: &Path, flags: OFlags) -> io::Result<File> {
    let flags = flags | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    Ok(file)
}

pub fn read_bounded(file: File) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut bytes = Vec::with_capacity(size as usize + 1);
    file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub fn read(path: &Path) -> io::Result<Vec<u8>> {
    read_bounded(open_regular(path, OFlags::empty())?)
}

/// The paths in a directory; none if it cannot be listed.
pub fn children(directory: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten();
    entries.flatten().map(|entry| entry.path())
}

pub fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub fn as_bytes(path: &Path) -> &[u8] {
    path.as_os_str().as_bytes()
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

/// Copies a file, a link or a directory, with modes and times. Pipes and sockets are left out.
pub fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    if to.is_symlink() {
        // Nothing is written through it.
    } else if found.is_symlink() {
        symlink(from.read_link()?, to)?;
    } else if found.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let name = entry?.file_name();
            copy_tree(&from.join(&name), &to.join(name))?;
        }
    } else if found.is_file() {
        fs::copy(from, to)?;
        File::open(to)?.set_modified(found.modified()?)?;
    }
    Ok(())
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

/// Whether every file at or under `copy` is at its place under `original` too, with the same content.
pub fn is_copy_of(copy: &Path, original: &Path) -> bool {
    match copy.symlink_metadata() {
        Ok(found) if found.is_dir() => children(copy).all(|inner| {
            is_copy_of(
                &inner,
                &original.join(inner.file_name().unwrap_or_default()),
            )
        }),
        Ok(found) if found.is_symlink() => copy.read_link().ok() == original.read_link().ok(),
        _ => read(copy).is_ok_and(|content| read(original).is_ok_and(|theirs| theirs == content)),
    }
}
