//! Precompiled components and remembered answers. The cache only saves time: trouble here is a miss.
//!
//! An entry is its content, then a SHA-256 over its key and content.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use wasmtime::component::Component;

#[derive(Clone, Debug)]
pub struct Cache {
    directory: PathBuf,
}

type Seal = [u8; 32];

fn seal(key: &str, content: &[u8]) -> Seal {
    Sha256::new()
        .chain_update(key)
        .chain_update(content)
        .finalize()
        .into()
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory }
    }

    /// `plugin` is only for the log.
    pub fn get(&self, plugin: &str, key: &str) -> Option<Vec<u8>> {
        let mut entry = fs::read(self.directory.join(key)).ok()?;
        let stored = entry.split_off(entry.len().saturating_sub(size_of::<Seal>()));
        if seal(key, &entry) != *stored {
            tracing::warn!(
                key,
                "a cache entry of plugin `{plugin}` is damaged, and is made again"
            );
            let _ = fs::remove_file(self.directory.join(key));
            return None;
        }
        Some(entry)
    }

    #[allow(unsafe_code)]
    pub fn component(&self, plugin: &str, key: &str) -> Option<Component> {
        let native = self.get(plugin, key)?;
        // SAFETY: the seal shows that these are the bytes that `Component::serialize` gave for this
        // key, and no sandbox can reach the cache to forge one. They are a private copy, not a
        // mapping, so a later change to the file cannot alter running code.
        unsafe { Component::deserialize(&super::ENGINE, native) }.ok()
    }

    pub fn put(&self, key: &str, content: &[u8]) {
        let write = || -> io::Result<()> {
            fs::create_dir_all(&self.directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&self.directory)?;
            file.write_all(content)?;
            file.write_all(&seal(key, content))?;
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

    pub fn remove_starting_with(&self, prefix: &str) {
        for entry in fs::read_dir(&self.directory)
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.file_name().to_string_lossy().starts_with(prefix) {
                let _ = fs::remove_file(entry.path());
            }
        }
    }
}
