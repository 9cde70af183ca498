//! Precompiled components and remembered answers. An entry that cannot be stored is a miss.
//!
//! An entry is its content, then a CRC-32 over its key and content. That finds damage at a tenth
//! of a hash's cost; forgery is stopped by keeping the cache out of every sandbox.

use alp_model::Code;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::Plugin;

#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
}

fn seal(key: &str, content: &[u8]) -> [u8; 4] {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(key.as_bytes());
    checksum.update(content);
    checksum.finalize().to_le_bytes()
}

/// The entry's content, if its checksum matches.
fn unseal(key: &str, mut entry: Vec<u8>) -> Option<Vec<u8>> {
    let stored = entry.split_off(entry.len().checked_sub(4)?);
    (stored == seal(key, &entry)).then_some(entry)
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    pub fn get(&self, plugin: &Plugin, key: &str) -> Result<Option<Vec<u8>>> {
        let Ok(entry) = fs::read(self.directory.join(key)) else {
            return Ok(None);
        };
        if let Some(content) = unseal(key, entry) {
            return Ok(Some(content));
        }
        // Remove every damaged entry now, so that the user sees one error and not one for each.
        self.remove(|key, path| {
            (key.ends_with(".cwasm") || key.ends_with(".json"))
                && fs::read(path).is_ok_and(|entry| unseal(key, entry).is_none())
        });
        let problem = format!("has a damaged entry in {}", self.directory.display());
        let error = plugin.error(Code::PluginCacheDamaged, problem);
        Err(error.hint("try again: alp makes the entry anew").into())
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(content)?;
            file.write_all(&seal(key, content))?;
            // Sync before the rename, or a power cut could leave an empty entry.
            file.as_file().sync_data()?;
            file.persist(self.directory.join(key))?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(key, %error, "a cache entry cannot be stored");
        }
    }

    /// Locks `key` against other processes until the returned file is dropped.
    pub fn lock(&self, key: &str) -> Option<File> {
        fs::create_dir_all(&self.directory).ok()?;
        let file = File::create(self.directory.join(format!("{key}.lock"))).ok()?;
        file.lock().ok()?;
        Some(file)
    }

    pub fn remove(&self, unwanted: impl Fn(&str, &Path) -> bool) {
        for entry in fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten()
        {
            if unwanted(&entry.file_name().to_string_lossy(), &entry.path()) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
