//! Following the CLI's own session files. The agent can write them, so they may be anything.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use alp_globs::Pattern;
use anyhow::{Result, bail};
use rustix::fs::{Mode, OFlags, ResolveFlags, openat2};
use walkdir::WalkDir;

use super::lines::Lines;
use crate::confinement::stays_inside;

const MOST_FILES: usize = 32;
const MOST_ENTRIES: usize = 5000;

pub struct SessionFiles {
    root: PathBuf,
    directory: File,
    glob: Pattern,
    open: BTreeMap<PathBuf, (File, Lines)>,
}

impl SessionFiles {
    pub fn new(root: &Path, glob: &str) -> Result<Self> {
        if !stays_inside(Path::new(glob)) || alp_globs::problem(glob).is_some() {
            bail!("`{glob}` is no pattern inside the state directory");
        }
        let mut files = Self {
            root: root.to_owned(),
            directory: File::open(root)?,
            glob: Pattern::new(glob),
            open: BTreeMap::new(),
        };
        // What is there already was counted by the launch that wrote it.
        files.open_new_files();
        files
            .open
            .values_mut()
            .try_for_each(|(file, _)| file.seek(SeekFrom::End(0)).map(drop))?;
        Ok(files)
    }

    fn open_new_files(&mut self) {
        let entries = WalkDir::new(self.root.join(&self.glob.base))
            .into_iter()
            .take(MOST_ENTRIES)
            .flatten();
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let path = entry
                .path()
                .strip_prefix(&self.root)
                .unwrap_or(entry.path());
            if self.open.len() >= MOST_FILES
                || self.open.contains_key(path)
                || !self.glob.covers(path)
            {
                continue;
            }
            let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
            let inside = ResolveFlags::BENEATH | ResolveFlags::NO_SYMLINKS;
            if let Ok(file) = openat2(&self.directory, path, flags, Mode::empty(), inside) {
                self.open
                    .insert(path.to_owned(), (file.into(), Lines::default()));
            }
        }
    }

    /// Gives each new chunk's size and whole lines to `take`, for as long as that wants more.
    pub fn read(&mut self, mut take: impl FnMut(usize, Vec<String>) -> bool) {
        self.open_new_files();
        let mut buffer = vec![0; 64 << 10];
        for (file, lines) in self.open.values_mut() {
            while let Ok(count @ 1..) = file.read(&mut buffer) {
                if !take(count, lines.push(&buffer[..count])) {
                    return;
                }
            }
        }
    }
}
