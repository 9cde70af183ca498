//! The launch-time index, as a list of tracked files and a cache of their ids.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path};

use anyhow::{Context, Result, ensure};
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, IndexTime, ObjectFormat};

use crate::Repository;
use crate::files::as_path;
use crate::git::{GitCall, GitRunner};
use crate::tree::{Blob, File, Mode, Stamp, Time};

pub struct Tracked {
    index: Index,
    written: Time,
}

impl Tracked {
    /// Fails on a split or sparse index.
    pub fn open(repository: &Repository, format: ObjectFormat) -> Result<Self> {
        let path = repository.git_dir.join("index");
        let written = written(&path)?;
        Ok(Self {
            index: Index::open_ext(&path, format)?,
            written,
        })
    }

    /// Has git rewrite a copy of the index in the plain form.
    pub fn open_with_git(
        repository: &Repository,
        format: ObjectFormat,
        store: &Path,
        git: &GitRunner,
    ) -> Result<Self> {
        let (path, copy) = (repository.git_dir.join("index"), store.join("plain-index"));
        let written = written(&path)?;
        fs::copy(&path, &copy)?;
        #[rustfmt::skip]
        let rewrite = [
            "-c", "index.sparse=false", "-c", "core.splitIndex=false",
            "update-index", "--no-split-index", "--force-write-index",
        ];
        let call = GitCall::new(repository, &rewrite).variable("GIT_INDEX_FILE", &copy);
        call.writing(store)
            .run(git)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let index = Index::open_ext(&copy, format)?;
        fs::remove_file(copy)?;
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
