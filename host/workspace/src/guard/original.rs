//! A small file or a link, as it was before a writer started.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::files;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
pub enum Original {
    Link(#[serde(with = "alp_model::text::path")] PathBuf),
    File { hex: String, mode: u32 },
}

impl Original {
    pub fn of(path: &Path) -> Option<Self> {
        if let Ok(target) = path.read_link() {
            return Some(Self::Link(target));
        }
        let status = path
            .metadata()
            .ok()
            .filter(|status| status.len() <= MAX_BYTES)?;
        Some(Self::File {
            hex: hex::encode(files::read(path).ok()?),
            mode: status.mode(),
        })
    }

    pub fn write(&self, path: &Path) -> io::Result<()> {
        match self {
            Self::Link(target) => symlink(target, path),
            Self::File { hex, mode } => {
                fs::write(path, hex::decode(hex).map_err(io::Error::other)?)?;
                fs::set_permissions(path, Permissions::from_mode(*mode))
            }
        }
    }
}
