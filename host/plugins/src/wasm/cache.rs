//! Precompiled components and remembered answers. An entry that cannot be stored is a miss.
//!
//! An entry is its content, then a CRC-32 over its key and content. That finds damage at a tenth
//! of a hash's cost; forgery is stopped by keeping the cache out of every sandbox.

use alp_model::Code;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use wasmtime::component::Component;

use crate::Plugin;

const SEAL_BYTES: u64 = 4;

#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
}

/// Reads through a small buffer: faulting in a large one would cost more than the checksum.
fn seal(key: &str, mut content: impl Read) -> io::Result<[u8; SEAL_BYTES as usize]> {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(key.as_bytes());
    let mut buffer = [0; 32 << 10];
    while let count @ 1.. = content.read(&mut buffer)? {
        checksum.update(&buffer[..count]);
    }
    Ok(checksum.finalize().to_le_bytes())
}

/// The length of the content, if the seal holds.
fn sound_length(key: &str, entry: &File) -> Option<u64> {
    let length = entry.metadata().ok()?.len().checked_sub(SEAL_BYTES)?;
    let mut stored = [0; SEAL_BYTES as usize];
    entry.read_exact_at(&mut stored, length).ok()?;
    (seal(key, entry.take(length)).ok()? == stored).then_some(length)
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    fn open(&self, plugin: &Plugin, key: &str) -> Result<Option<(File, u64)>> {
        let Ok(entry) = File::open(self.directory.join(key)) else {
            return Ok(None);
        };
        if let Some(length) = sound_length(key, &entry) {
            return Ok(Some((entry, length)));
        }
        // Whatever harmed this one may have harmed others, and one error is enough.
        self.remove(|key, path| {
            (key.ends_with(".cwasm") || key.ends_with(".json"))
                && File::open(path).is_ok_and(|entry| sound_length(key, &entry).is_none())
        });
        let problem = format!("has a damaged entry in {}", self.directory.display());
        let error = plugin.error(Code::PluginCacheDamaged, problem);
        Err(error.hint("try again: alp makes the entry anew").into())
    }

    pub fn get(&self, plugin: &Plugin, key: &str) -> Result<Option<Vec<u8>>> {
        Ok(self.open(plugin, key)?.and_then(|(entry, length)| {
            let mut content = vec![0; length.try_into().ok()?];
            entry.read_exact_at(&mut content, 0).ok()?;
            Some(content)
        }))
    }

    #[allow(unsafe_code)]
    pub fn component(&self, plugin: &Plugin, key: &str) -> Result<Option<Component>> {
        Ok(self.open(plugin, key)?.and_then(|_| {
            // SAFETY: the seal shows that the file holds what `Component::serialize` gave for this
            // key, and no sandbox can reach the cache to forge one. An entry is only ever removed,
            // or replaced by rename with another such one, so the mapped file does not change.
            unsafe { Component::deserialize_file(&super::ENGINE, self.directory.join(key)) }.ok()
        }))
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(content)?;
            file.write_all(&seal(key, content)?)?;
            // Or a power cut could leave the name without the content.
            file.as_file().sync_data()?;
            file.persist(self.directory.join(key))?;
            Ok(())
        };
        if let Err(error) = write() {
            tracing::warn!(key, %error, "a cache entry cannot be stored");
        }
    }

    /// Held until the result is dropped.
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
