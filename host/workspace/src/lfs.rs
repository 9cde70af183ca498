//! The content that Git LFS keeps beside a repository's objects.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir};
use alp_model::ids::TreeId;
use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::checkout::Checkout;
use crate::followed;
use crate::snapshots::{Snapshots, oid};

/// Limits an object's size, because a worker can make a sparse file of any size at no cost.
const MAX_BYTES: u64 = 16 << 30;
const MAX_POINTER_BYTES: usize = 1024;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "(String, u64)", into = "(String, u64)")]
pub struct LfsPointer {
    digest: String,
    size: u64,
}

impl TryFrom<(String, u64)> for LfsPointer {
    type Error = &'static str;

    fn try_from((digest, size): (String, u64)) -> Result<Self, Self::Error> {
        Self::new(&digest, size).ok_or("not the id of an LFS object")
    }
}

impl From<LfsPointer> for (String, u64) {
    fn from(pointer: LfsPointer) -> Self {
        (pointer.digest, pointer.size)
    }
}

impl LfsPointer {
    fn new(digest: &str, size: u64) -> Option<Self> {
        let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_digest.then(|| Self {
            digest: digest.to_owned(),
            size,
        })
    }

    pub(crate) fn parse(content: &[u8]) -> Option<Self> {
        let text = str::from_utf8(content).ok().filter(|text| {
            text.len() < MAX_POINTER_BYTES && text.starts_with("version https://git-lfs")
        })?;
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        Self::new(field("oid sha256:")?, field("size ")?.parse().ok()?)
    }

    /// A pointer for each file at or below `path`, made from the file's name and size. The content is not checked.
    pub fn all_in(directory: &UntrustedDir, path: &str) -> BTreeSet<Self> {
        let entries = directory.walk(path.as_ref(), |_| true).flatten();
        let files = entries.filter(|entry| entry.kind == Kind::File);
        files
            .filter_map(|file| {
                let size = directory.metadata(&file.path).ok()?.len();
                Self::new(file.path.file_name()?.to_str()?, size)
            })
            .collect()
    }

    pub fn digest(&self) -> &str {
        &self.digest
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The object's path, relative to a storage directory such as `.git/lfs`.
    fn place(&self) -> PathBuf {
        let digest = &self.digest;
        ["objects", &digest[..2], &digest[2..4], digest]
            .iter()
            .collect()
    }

    pub fn is_in(&self, storage: &Path) -> bool {
        storage.join(self.place()).exists()
    }

    /// Writes `content` into `storage`. Fails unless it matches this pointer's size and digest.
    pub fn keep(&self, content: impl Read, storage: &UntrustedDir) -> Result<()> {
        let target = storage.create_dir_all(self.place().with_file_name(""))?;
        let partial = format!("{}.partial", self.digest);
        let _ = target.remove_file(&partial);
        let copied = self.copy_checked(content, target.create_new(&partial, 0o666)?);
        if copied.is_err() {
            let _ = target.remove_file(&partial);
        }
        copied?;
        Ok(target.rename(partial, &target, &self.digest)?)
    }

    fn copy_checked(&self, source: impl Read, mut target: File) -> Result<()> {
        let digest = &self.digest;
        ensure!(
            self.size <= MAX_BYTES,
            "the LFS object {digest} is larger than {} GiB",
            MAX_BYTES >> 30
        );
        let mut source = source.take(self.size + 1);
        let mut hash = Sha256::new();
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = source.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            target.write_all(&buffer[..count])?;
        }
        let is_same = source.limit() == 1 && hex::encode(hash.finalize()) == *digest;
        ensure!(is_same, "the LFS object {digest} is damaged");
        Ok(())
    }
}

impl Snapshots {
    /// The LFS pointers among the files of `tree` that are new or changed since `before`.
    pub fn lfs_pointers(
        &self,
        before: Option<&TreeId>,
        tree: &TreeId,
    ) -> Result<BTreeSet<LfsPointer>> {
        let objects = self.objects()?;
        let edits = objects.compare(before.map(oid).transpose()?, Some(oid(tree)?))?;
        let blobs = || {
            edits
                .iter()
                .filter_map(|edit| Some((&edit.path, edit.after?.id)))
        };
        let names_lfs = |rules: Vec<u8>| String::from_utf8_lossy(&rules).contains("filter=lfs");
        let own = self.checkout.repository.common_dir.join("info/attributes");
        // Looking at every file of a large tree takes time, and most projects have no LFS.
        if before.is_none()
            && !followed::read(&own).is_ok_and(names_lfs)
            && !blobs()
                .filter(|(path, _)| path.ends_with(".gitattributes"))
                .any(|(_, id)| objects.read(id).is_ok_and(names_lfs))
        {
            return Ok(BTreeSet::new());
        }
        let small = blobs().filter(|(_, id)| {
            let header = objects.odb.read_header(*id);
            header.is_ok_and(|(size, _)| size < MAX_POINTER_BYTES)
        });
        Ok(small
            .filter_map(|(_, id)| LfsPointer::parse(&objects.read(id).ok()?))
            .collect())
    }

    /// Opens the pointer's content. None if no local store has it, though the LFS server may.
    pub fn open_lfs(&self, pointer: &LfsPointer) -> Option<File> {
        // The user may keep this directory on another disk, behind a link.
        let stores = self.object_directories.iter();
        let stores = stores.map(|objects| UntrustedDir::open(objects.with_file_name("lfs")));
        let workspaces = self.workspaces.iter();
        let workspaces = workspaces.map(|top| UntrustedDir::open(top)?.open_dir(".git/lfs"));
        let mut places = stores.chain(workspaces).flatten();
        places.find_map(|place| place.open_file(pointer.place()).ok())
    }

    /// Copies the content that a new commit points at into the user's repository, if a local store has it.
    pub(crate) fn hand_over_lfs(&self, pointer: &LfsPointer) -> Result<()> {
        let storage = self.checkout.repository.common_dir.join("lfs");
        let Some(source) = self.open_lfs(pointer).filter(|_| !pointer.is_in(&storage)) else {
            return Ok(());
        };
        let is_whole = source.metadata()?.len() == pointer.size || pointer.size > MAX_BYTES;
        ensure!(is_whole, "the LFS object {} is damaged", pointer.digest);
        self.checkout.keep_lfs(pointer, source)
    }
}

impl Checkout {
    pub fn keep_lfs(&self, pointer: &LfsPointer, content: impl Read) -> Result<()> {
        let storage = self.repository.common_dir.join("lfs");
        alp_fs::own::create_dir_all(&storage)?;
        pointer.keep(content, &UntrustedDir::open(storage)?)
    }
}
