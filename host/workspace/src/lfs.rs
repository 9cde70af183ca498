//! Giving the user's repository the Git LFS content that a new commit points at.

use std::fs::File;
use std::io::{Read, Write};
use std::path::PathBuf;

use alp_fs::UntrustedDir;
use alp_model::ids::TreeId;
use anyhow::{Result, ensure};
use sha2::{Digest, Sha256};

use crate::snapshots::Snapshots;

/// A worker chooses the size, and a sparse file of any size costs it nothing.
const MAX_BYTES: u64 = 16 << 30;

pub struct Pointer<'a> {
    digest: &'a str,
    size: u64,
}

impl<'a> Pointer<'a> {
    pub fn parse(content: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(content)
            .ok()
            .filter(|text| text.len() < 1024 && text.starts_with("version https://git-lfs"))?;
        let field = |name: &str| text.lines().find_map(|line| line.strip_prefix(name));
        let (digest, size) = (field("oid sha256:")?, field("size ")?.parse().ok()?);
        let is_digest = digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit());
        is_digest.then_some(Self { digest, size })
    }

    fn copy_checked(&self, source: File, mut target: File) -> Result<()> {
        let digest = self.digest;
        ensure!(
            self.size <= MAX_BYTES,
            "the LFS object {digest} is larger than {} GiB",
            MAX_BYTES >> 30
        );
        let is_whole = source.metadata()?.len() == self.size;
        ensure!(is_whole, "the LFS object {digest} is damaged");
        let (mut source, mut hash) = (source.take(self.size), Sha256::new());
        let mut buffer = vec![0; 1 << 16];
        while let count @ 1.. = source.read(&mut buffer)? {
            hash.update(&buffer[..count]);
            target.write_all(&buffer[..count])?;
        }
        let is_same = hex::encode(hash.finalize()) == digest;
        ensure!(is_same, "the LFS object {digest} is damaged");
        Ok(())
    }
}

impl Snapshots {
    /// The first file that has changed since `base`, and is kept in LFS.
    pub fn new_lfs_file(&self, base: &TreeId, tree: &TreeId) -> Result<Option<PathBuf>> {
        for path in self.differences(base, tree)? {
            if Pointer::parse(&self.read_file(tree, &path)?.unwrap_or_default()).is_some() {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }

    /// Does nothing if the content is nowhere here, since the LFS server may have it.
    pub(crate) fn hand_over_lfs(&self, pointer: &Pointer) -> Result<()> {
        let digest = pointer.digest;
        let directory = format!("objects/{}/{}", &digest[..2], &digest[2..4]);
        let name = format!("{directory}/{digest}");
        // The user may keep this directory on another disk, behind a link.
        let storage = self.checkout.repository.common_dir.join("lfs");
        if storage.join(&name).exists() {
            return Ok(());
        }
        let stores = self.object_directories.iter();
        let stores = stores.map(|objects| UntrustedDir::open(objects.with_file_name("lfs")));
        let workspaces = self.workspaces.iter();
        let workspaces = workspaces.map(|top| UntrustedDir::open(top)?.open_dir(".git/lfs"));
        let mut places = stores.chain(workspaces).flatten();
        let Some(source) = places.find_map(|place| place.open_file(&name).ok()) else {
            return Ok(());
        };
        alp_fs::own::create_dir_all(&storage)?;
        let target = UntrustedDir::open(storage)?.create_dir_all(directory)?;
        let partial = format!("{digest}.partial");
        let _ = target.remove_file(&partial);
        let copied = pointer.copy_checked(source, target.create_new(&partial, 0o666)?);
        if copied.is_err() {
            let _ = target.remove_file(&partial);
        }
        copied?;
        Ok(target.rename(partial, &target, digest)?)
    }
}
