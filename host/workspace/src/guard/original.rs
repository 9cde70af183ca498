//! A small file or a link, as it was before a writer started.

use std::fs::Permissions;
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::{files, followed};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum OriginalFile {
    Link(#[serde(with = "alp_model::text::path")] PathBuf),
    File { hex: String, mode: u32 },
}

impl OriginalFile {
    pub fn of(path: &Path) -> Option<Self> {
        if let Ok(target) = followed::link_target(path) {
            return Some(Self::Link(target));
        }
        let status = path
            .metadata()
            .ok()
            .filter(|status| status.len() <= MAX_BYTES)?;
        Some(Self::File {
            hex: hex::encode(followed::read(path).ok()?),
            mode: status.mode(),
        })
    }

    /// Nothing may be at `path` yet. Links in its parent directories are followed, so the caller must check those.
    pub fn write(&self, path: &Path) -> io::Result<()> {
        let (directory, name) = files::parent_of(path)?;
        match self {
            Self::Link(target) => directory.symlink(target, name),
            Self::File { hex, mode } => {
                let mut file = directory.create_new(name, 0o600)?;
                file.write_all(&hex::decode(hex).map_err(io::Error::other)?)?;
                file.set_permissions(Permissions::from_mode(*mode))
            }
        }
    }
}
