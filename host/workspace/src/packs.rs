//! Packs of objects for another machine. Git computes each object's id from its content when it receives the pack.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, own};
use anyhow::{Context, Result};

use crate::checkout::Checkout;
use crate::objects::Objects;
use crate::repository::{Repository, parse_id};
use crate::snapshots::Snapshots;
use crate::worker_commits::copy_object_files;

/// A smaller pack is unpacked into loose objects, because every reader has to open every pack.
const SMALL_PACK_BYTES: u64 = 256 << 10;

/// Moves `pack` and its index into the directory `objects`. `printed` is the output of `git index-pack`.
fn install(pack: &Path, printed: &[u8], objects: &Path) -> Result<()> {
    let id = parse_id(printed).context("git gave the pack no name")?;
    own::create_dir_all(objects.join("pack"))?;
    for ending in ["pack", "idx"] {
        let place = objects.join(format!("pack/pack-{id}.{ending}"));
        own::rename(pack.with_extension(ending), place)?;
    }
    Ok(())
}

impl Snapshots {
    /// A copy that can read the same objects, but writes to a new store at `path`.
    pub fn with_store(&self, path: &Path) -> Result<Self> {
        let mut new = Self::open(&self.checkout, path, &[])?;
        new.object_directories.truncate(1);
        new.object_directories
            .extend(self.object_directories.iter().cloned());
        Ok(new)
    }

    /// Writes a pack in the store with the objects that are reachable from `wanted` and not from `known`. Returns None if there
    /// are none. Objects are also taken from `workers`, the repository in which a worker ran.
    pub fn pack(
        &self,
        wanted: &BTreeSet<String>,
        known: &BTreeSet<String>,
        workers: Option<&Repository>,
    ) -> Result<Option<PathBuf>> {
        let objects = self.objects()?;
        let mut lenders = self.clone();
        let ids = |ids: &BTreeSet<String>| {
            Vec::from_iter(ids.iter().filter_map(|id| parse_id(id.as_bytes())))
        };
        let wanted = ids(wanted);
        let mut known = ids(known);
        known.retain(|id| objects.has(*id));
        if wanted.iter().all(|id| known.contains(id)) {
            return Ok(None);
        }
        let copy = tempfile::TempDir::with_prefix_in("workers-", &self.path)?;
        if let Some(workers) = workers {
            let source = UntrustedDir::open_resolved(&workers.common_dir)?.open_dir("objects")?;
            copy_object_files(&source, &UntrustedDir::open(&copy)?)?;
            lenders.object_directories.push(copy.path().to_owned());
        }
        #[rustfmt::skip]
        let arguments = [
            "-c", "pack.packSizeLimit=0", "pack-objects", "-q", "--revs", "--non-empty",
            "--delta-base-offset", "--missing=allow-promisor",
        ];
        let mut call = lenders.git_on(&self.object_directories[0], &arguments);
        call.arguments.push(self.path.join("outgoing").into());
        let lines = wanted.iter().map(|id| format!("{id}\n"));
        let lines = lines.chain(known.iter().map(|id| format!("^{id}\n")));
        call.stdin = String::from_iter(lines).into();
        let id = parse_id(&call.run(&self.checkout.git)?);
        Ok(id.map(|id| self.path.join(format!("outgoing-{id}.pack"))))
    }

    /// Moves a received pack into the store, and indexes it.
    pub fn take_pack(&self, file: &Path) -> Result<()> {
        let pack = self.path.join("incoming.pack");
        let objects = &self.object_directories[0];
        own::rename(file, &pack)?;
        let mut call = self.git_on(objects, &["index-pack"]);
        call.arguments.push(pack.clone().into());
        install(&pack, &call.run(&self.checkout.git)?, objects)
    }
}

impl Checkout {
    /// Whether the repository itself has the object.
    pub fn has_object(&self, id: &str) -> bool {
        self.lacking(&[id.to_owned()].into())
            .is_ok_and(|lacking| lacking.is_empty())
    }

    /// Those of `ids` that the repository does not have.
    pub fn lacking(&self, ids: &BTreeSet<String>) -> Result<BTreeSet<String>> {
        let repository = &self.repository;
        let objects = Objects::open(repository.format(), &repository.object_directories())?;
        let lacks = |id: &&String| !parse_id(id.as_bytes()).is_some_and(|id| objects.has(id));
        Ok(ids.iter().filter(lacks).cloned().collect())
    }

    /// Moves `pack`, whose name ends in `.pack`, into a repository that no sandbox writes.
    pub fn take_pack(&self, pack: &Path) -> Result<()> {
        if pack.metadata()?.len() < SMALL_PACK_BYTES {
            self.as_user(&["unpack-objects", "-q"], own::read(pack)?)?;
            return Ok(own::remove_file(pack)?);
        }
        let name = pack.to_str().context("its path is not UTF-8")?;
        let printed = self.as_user(&["index-pack", name], Vec::new())?;
        install(pack, &printed, &self.repository.common_dir.join("objects"))
    }
}
