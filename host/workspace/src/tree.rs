//! The latest snapshot in memory, with the file stamps that let the next snapshot skip unchanged files.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use git2::{ObjectFormat, ObjectType, Odb, Oid};
use serde::{Deserialize, Serialize};

use crate::files::as_path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    File,
    Executable,
    Symlink,
    Directory,
    Submodule,
    /// Too large or unreadable. Its blob describes it, starting with [`OPAQUE_MARK`].
    Opaque,
}

pub const OPAQUE_MARK: &str = "\0alp kept no content for this path: ";

impl Mode {
    /// From git's mode bits, which are also those of `stat`.
    pub fn of(bits: u32) -> Self {
        match bits & 0o170_000 {
            0o040_000 => Self::Directory,
            0o120_000 => Self::Symlink,
            0o160_000 => Self::Submodule,
            _ if bits & 0o100 != 0 => Self::Executable,
            _ => Self::File,
        }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::File | Self::Opaque => 0o100_644,
            Self::Executable => 0o100_755,
            Self::Symlink => 0o120_000,
            Self::Directory => 0o040_000,
            Self::Submodule => 0o160_000,
        }
    }

    pub fn octal(self) -> String {
        format!("{:o}", self.bits())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Blob {
    pub mode: Mode,
    #[serde(with = "hex_id")]
    pub id: Oid,
}

impl Blob {
    pub fn new(mode: Mode, id: Oid) -> Self {
        Self { mode, id }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Id(#[serde(with = "hex_id")] pub Oid);

pub mod hex_id {
    use git2::Oid;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(id: &Oid, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(id)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Oid, D::Error> {
        let id = crate::repository::parse_id(String::deserialize(input)?.as_bytes());
        id.ok_or_else(|| D::Error::custom("not a git object id"))
    }
}

/// Seconds and nanoseconds, cut to the index's 32 bits.
pub type Time = (u32, u32);

/// A file's metadata. If it is unchanged, so is the content, because no process can set `changed` back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub changed: Time,
    pub modified: Time,
    pub inode: u32,
    pub size: u32,
}

impl Stamp {
    pub fn of(status: &std::fs::Metadata) -> Self {
        Self {
            changed: (status.ctime() as u32, status.ctime_nsec() as u32),
            modified: (status.mtime() as u32, status.mtime_nsec() as u32),
            inode: status.ino() as u32,
            size: status.size() as u32,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum File {
    /// Without a stamp, the next snapshot must read the file again.
    Present(Blob, Option<Stamp>),
    /// Outside a sparse checkout at launch, and not seen since.
    Sparse(Blob),
    /// A deleted file is remembered, so that no ignore rule hides it if it comes back.
    Gone,
}

impl File {
    pub fn blob(self) -> Option<Blob> {
        match self {
            Self::Present(blob, _) | Self::Sparse(blob) => Some(blob),
            Self::Gone => None,
        }
    }
}

#[derive(Default)]
pub struct Directory {
    pub files: BTreeMap<Box<[u8]>, File>,
    pub directories: BTreeMap<Box<[u8]>, Directory>,
    /// For a submodule: its commit, and that commit's tree. While the files match that tree, the parent stores the commit, as git
    /// does.
    link: Option<(Oid, Option<Oid>)>,
    /// The cached id and content of the git tree. Cleared when anything below changes.
    encoded: Option<(Oid, Vec<u8>)>,
}

impl Directory {
    pub fn directory(&self, path: &Path) -> Option<&Self> {
        path.iter().try_fold(self, |parent, name| {
            parent.directories.get(name.as_encoded_bytes())
        })
    }

    pub fn blob(&self, path: &Path) -> Option<Blob> {
        let parent = self.directory(path.parent()?)?;
        parent
            .files
            .get(path.file_name()?.as_encoded_bytes())?
            .blob()
    }

    /// Whether there is a file at `path`, or under it.
    pub fn holds(&self, path: &Path) -> bool {
        let has_files = |directory: &Self| {
            directory
                .encoded
                .as_ref()
                .is_some_and(|(_, data)| !data.is_empty())
        };
        self.blob(path).is_some() || self.directory(path).is_some_and(has_files)
    }

    /// Returns the directory at `path`, creating it if needed, and clears the cached ids on the way to it.
    fn for_change(&mut self, path: &Path) -> &mut Self {
        let mut directory = self;
        directory.encoded = None;
        for name in path {
            let name = name.as_encoded_bytes();
            if !directory.directories.contains_key(name) {
                directory.directories.insert(name.into(), Self::default());
            }
            directory = directory
                .directories
                .get_mut(name)
                .expect("it was just made");
            directory.encoded = None;
        }
        directory
    }

    pub fn set(&mut self, path: &Path, file: File) {
        if let (Some(parent), Some(name)) = (path.parent(), path.file_name()) {
            self.for_change(parent)
                .files
                .insert(name.as_encoded_bytes().into(), file);
        }
    }

    pub fn link(&mut self, path: &Path, link: Option<(Oid, Option<Oid>)>) {
        self.for_change(path).link = link;
    }

    /// Adds the files below this directory to `found`, except those that a sparse checkout leaves out.
    pub fn present_files(&self, path: &Path, found: &mut Vec<PathBuf>) {
        let present = self
            .files
            .iter()
            .filter(|(_, file)| matches!(file, File::Present(..)));
        found.extend(present.map(|(name, _)| path.join(as_path(name))));
        for (name, directory) in &self.directories {
            directory.present_files(&path.join(as_path(name)), found);
        }
    }

    /// The id that git would give this tree, or none if it holds no file.
    pub fn id(&mut self, format: ObjectFormat) -> Result<Option<Oid>> {
        if self.encoded.is_none() {
            let data = self.encode(format)?;
            self.encoded = Some((Oid::hash_object_ext(ObjectType::Tree, &data, format)?, data));
        }
        let filled = self.encoded.as_ref().filter(|(_, data)| !data.is_empty());
        Ok(filled.map(|(id, _)| *id))
    }

    fn encode(&mut self, format: ObjectFormat) -> Result<Vec<u8>> {
        let files = self.files.iter();
        let mut entries: Vec<_> = files
            .filter_map(|(name, file)| Some((&**name, file.blob()?)))
            .collect();
        for (name, directory) in &mut self.directories {
            let id = directory.id(format)?;
            let blob = match directory.link {
                Some((commit, tree)) if tree == id => Some(Blob::new(Mode::Submodule, commit)),
                _ => id.map(|id| Blob::new(Mode::Directory, id)),
            };
            entries.extend(blob.map(|blob| (&**name, blob)));
        }
        Ok(encode(entries))
    }

    /// Writes the trees that [`Self::id`] computed and that cannot be borrowed.
    pub fn store(&self, is_known: &dyn Fn(Oid) -> bool, store: &Odb) -> Result<()> {
        let Some((id, data)) = &self.encoded else {
            return Ok(());
        };
        if !data.is_empty() && !is_known(*id) {
            for directory in self.directories.values() {
                directory.store(is_known, store)?;
            }
            store.write(ObjectType::Tree, data)?;
        }
        Ok(())
    }
}

/// The content of a git tree.
pub fn encode(mut entries: Vec<(&[u8], Blob)>) -> Vec<u8> {
    // Git sorts a directory as if its name ended in a slash.
    let slash = |blob: &Blob| (blob.mode == Mode::Directory).then_some(&b'/');
    entries.sort_by(|(a, a_blob), (b, b_blob)| {
        a.iter()
            .chain(slash(a_blob))
            .cmp(b.iter().chain(slash(b_blob)))
    });
    let mut data = Vec::new();
    for (name, blob) in entries {
        for part in [
            blob.mode.octal().as_bytes(),
            b" ",
            name,
            b"\0",
            blob.id.as_bytes(),
        ] {
            data.extend(part);
        }
    }
    data
}
