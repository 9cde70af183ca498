//! A file's bytes, as a fixture holds them.

use anyhow::{Context, Result};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "text in quotes or after `|`, or {base64: …}")]
pub enum Content {
    Text(String),
    Bytes {
        base64: String,
    },
    /// The host could not read the file, for this reason.
    Unreadable {
        unreadable: String,
    },
}

impl From<Vec<u8>> for Content {
    fn from(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(
            |raw| Self::Bytes {
                base64: STANDARD.encode(raw.as_bytes()),
            },
            Self::Text,
        )
    }
}

impl Content {
    pub fn bytes(&self) -> Result<Vec<u8>> {
        match self {
            Self::Text(text) => Ok(text.clone().into_bytes()),
            Self::Bytes { base64 } => STANDARD.decode(base64).context("it is not base64"),
            Self::Unreadable { unreadable } => anyhow::bail!("{unreadable}"),
        }
    }
}
