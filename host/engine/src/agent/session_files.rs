//! Following the CLI's own session files. The agent can write them, so they may be anything.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir};
use alp_globs::Pattern;
use anyhow::{Result, bail};

use super::lines::Lines;
use crate::confinement::stays_inside;

const MOST_FILES: usize = 32;
const MOST_ENTRIES: usize = 5000;

pub struct SessionFiles {
    directory: UntrustedDir,
    glob: Pattern,
    open: BTreeMap<PathBuf, (File, Lines)>,
}

impl SessionFiles {
    pub fn new(state: &UntrustedDir, glob: &str) -> Result<Self> {
        if !stays_inside(Path::new(glob)) || alp_globs::problem(glob).is_some() {
            bail!("`{glob}` is no pattern inside the state directory");
        }
        let mut files = Self {
            directory: state.open_dir("")?,
            glob: Pattern::new(glob),
            open: BTreeMap::new(),
        };
        // Skip what the files already hold: the launch that wrote it has counted it.
        files.open_new_files();
        files
            .open
            .values_mut()
            .try_for_each(|(file, _)| file.seek(SeekFrom::End(0)).map(drop))?;
        Ok(files)
    }

    fn open_new_files(&mut self) {
        let entries = self.directory.walk(self.glob.base.as_ref(), |_| true);
        for entry in entries.take(MOST_ENTRIES).flatten() {
            let path = PathBuf::from(entry.path);
            if entry.kind == Kind::File
                && self.open.len() < MOST_FILES
                && !self.open.contains_key(&path)
                && self.glob.covers(&path)
                && let Ok(file) = self.directory.open_file(&path)
            {
                self.open.insert(path, (file, Lines::default()));
            }
        }
    }

    /// Passes each new chunk's size and whole lines to `take`, until `take` returns false.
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
