//! Where a queue's task came from, if not from a task file.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::text::{head, path, sha256};

/// The backlog that a person gives to a queue.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Path(#[serde(with = "path")] PathBuf),
    /// `which` is the text after `github:`. Users in `trusted` count as if they had write access.
    Github {
        which: String,
        trusted: Vec<String>,
    },
    Command(String),
}

impl Source {
    /// Whether other people write this source's text. Such text may not name a command or a path.
    pub fn is_tracker(&self) -> bool {
        !matches!(self, Self::Path(_))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Origin {
    /// None if alp may not read the source again with the user's rights.
    pub source: Option<Source>,
    pub plugin: String,
    /// The item's file, from the top of the repository. None if it is elsewhere.
    pub file: Option<String>,
    /// The plugin's own id for the item.
    pub key: String,
    /// The digest that the task's last commit has in its `Alp-Task` trailer.
    pub digest: String,
    /// A digest of the keys of the items before and after this one. It identifies the item after it is reworded.
    pub neighbours: String,
    /// The message for the task's commit.
    pub message: String,
    pub closes: Option<String>,
    /// The item has subtasks, which may have left nothing for it to change.
    pub has_parts: bool,
}

pub const DIGEST_CHARS: usize = 12;

pub fn digest(parts: &[&str]) -> String {
    head(&sha256(parts.join("\0")), DIGEST_CHARS).to_owned()
}
