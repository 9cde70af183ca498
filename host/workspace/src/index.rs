//! The launch-time index, as a list of tracked files and a cache of their ids.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use alp_fs::own;
use anyhow::{Context, Result, ensure};
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexTime};

use crate::Repository;
use crate::files::{as_bytes, as_path};
use crate::followed;
use crate::git::{Git, GitCall};
use crate::tree::{Blob, File, Mode, Stamp, Time};

pub struct Tracked {
    pub index: Index,
    written: Time,
}

impl Tracked {
    /// Fails on a split or sparse index.
    pub fn open(repository: &Repository) -> Result<Self> {
        let path = repository.git_dir.join("index");
        let written = written(&path)?;
        Ok(Self {
            index: Index::open_ext(&path, repository.format())?,
            written,
        })
    }

    /// Opens any kind of index. For a split or sparse one, git first rewrites a copy in the plain form.
    pub fn open_any(repository: &Repository, store: &Path, git: &Git) -> Result<Self> {
        if let Ok(plain) = Self::open(repository) {
            return Ok(plain);
        }
        let path = repository.git_dir.join("index");
        let copy = store.join("plain-index");
        let written = written(&path)?;
        std::io::copy(&mut followed::open(&path)?, &mut own::create(&copy)?)?;
        #[rustfmt::skip]
        let rewrite = [
            "-c", "index.sparse=false", "-c", "core.splitIndex=false",
            "update-index", "--no-split-index", "--force-write-index",
        ];
        let call = GitCall::new(repository, &rewrite).variable("GIT_INDEX_FILE", &copy);
        call.writing(store)
            .run(git)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let index = Index::open_ext(&copy, repository.format())?;
        own::remove_file(copy)?;
        Ok(Self { index, written })
    }

    /// Calls `visit` with each path, relative to the working tree.
    pub fn for_each(&self, mut visit: impl FnMut(&Path, File)) {
        for entry in self.index.iter() {
            let path = as_path(&entry.path);
            if path
                .components()
                .all(|step| matches!(step, Component::Normal(_)))
            {
                visit(path, self.file(&entry));
            }
        }
    }

    fn file(&self, entry: &IndexEntry) -> File {
        const STAGE: u16 = 0x3000;
        let blob = Blob::new(Mode::of(entry.mode), entry.id);
        let flags = IndexEntryExtendedFlag::from_bits_truncate(entry.flags_extended);
        if flags.is_intent_to_add() || entry.flags & STAGE != 0 {
            // The id of such an entry is not that of the file.
            return File::Gone;
        }
        if flags.is_skip_worktree() {
            return File::Sparse(blob);
        }
        let time = |time: IndexTime| (time.seconds() as u32, time.nanoseconds());
        let stamp = Stamp {
            changed: time(entry.ctime),
            modified: time(entry.mtime),
            inode: entry.ino,
            size: entry.file_size,
        };
        // A file written in the same clock tick as the index may have changed unseen. Git marks
        // the ones it noticed by giving them the size 0.
        let settled = stamp.changed < self.written && stamp.size != 0;
        File::Present(blob, settled.then_some(stamp))
    }
}

/// Makes an index entry. Given the file's `status`, git can tell that the file is unchanged without reading it.
pub fn entry(path: &Path, blob: Blob, status: Option<&fs::Metadata>) -> IndexEntry {
    let field = |get: fn(&fs::Metadata) -> u64| status.map_or(0, get) as u32;
    let time = |get: fn(&fs::Metadata) -> (i64, i64)| {
        let (seconds, nanoseconds) = status.map_or((0, 0), get);
        IndexTime::new(seconds as i32, nanoseconds as u32)
    };
    IndexEntry {
        ctime: time(|status| (status.ctime(), status.ctime_nsec())),
        mtime: time(|status| (status.mtime(), status.mtime_nsec())),
        dev: field(MetadataExt::dev),
        ino: field(MetadataExt::ino),
        mode: blob.mode.bits(),
        uid: status.map_or(0, MetadataExt::uid),
        gid: status.map_or(0, MetadataExt::gid),
        file_size: field(MetadataExt::size),
        id: blob.id,
        flags: 0,
        flags_extended: 0,
        path: as_bytes(path).to_vec(),
    }
}

fn written(index: &Path) -> Result<Time> {
    let Ok(metadata) = index.metadata() else {
        return Ok((0, 0));
    };
    ensure!(
        metadata.is_file(),
        "{} is not a regular file",
        index.display()
    );
    Ok((metadata.mtime() as u32, metadata.mtime_nsec() as u32))
}
