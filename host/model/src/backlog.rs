//! Where a queue's task came from, if not from a task file.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text::{head, path, sha256};

/// What a person names to a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Path(#[serde(with = "path")] PathBuf),
    /// `which` follows `github:`. Those who are `trusted` count as if they had write access.
    Github {
        which: String,
        trusted: Vec<String>,
    },
    Command(String),
}

impl Source {
    /// Its text is other people's, so it names no command and no path.
    pub fn is_tracker(&self) -> bool {
        !matches!(self, Self::Path(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// None if alp may not read it again with the user's rights.
    pub source: Option<Source>,
    pub plugin: String,
    /// The item's file, from the top of the repository. None if it is elsewhere.
    pub file: Option<String>,
    /// The plugin's own.
    pub key: String,
    /// What its last commit says of it.
    pub digest: String,
    /// A digest of the keys before and after it, which finds an item that was reworded.
    pub neighbours: String,
    /// For its commit.
    pub message: String,
    pub closes: Option<String>,
    /// Its subtasks may have left nothing to change.
    pub has_parts: bool,
}

pub const DIGEST_CHARS: usize = 12;

pub fn digest(parts: &[&str]) -> String {
    head(&sha256(parts.join("\0")), DIGEST_CHARS).to_owned()
}
