//! The files in which a CLI holds a conversation, kept in the execution's directory for a later one to go on with.

use std::fs;
use std::path::Path;

use alp_globs::Pattern;
use alp_model::cost::Dollars;
use alp_settings::files::write_json;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

const RECORD: &str = "conversation.json";
const FILES: &str = "conversation";
const MOST_ENTRIES: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    pub runtime: String,
    pub id: String,
    /// The vendor's figure for all of it so far.
    pub cost_usd: Option<Dollars>,
    /// What the CLI may have in its state directory from it.
    globs: Vec<String>,
}

/// Plain files only: the agent could write these, and a link may lead anywhere.
fn carry(
    from: &Path,
    to: &Path,
    globs: &[String],
    by: fn(&Path, &Path) -> std::io::Result<()>,
) -> Result<()> {
    let patterns = Vec::from_iter(globs.iter().map(|glob| Pattern::new(glob)));
    for entry in WalkDir::new(from)
        .follow_root_links(false)
        .into_iter()
        .take(MOST_ENTRIES)
        .flatten()
        .filter(|entry| entry.file_type().is_file())
    {
        let (inside, target) = (
            entry.path().strip_prefix(from)?,
            to.join(entry.path().strip_prefix(from)?),
        );
        if patterns.iter().any(|pattern| pattern.covers(inside))
            && target.symlink_metadata().is_err()
            && !target.ancestors().any(Path::is_symlink)
        {
            fs::create_dir_all(target.with_file_name(""))?;
            by(entry.path(), &target)?;
        }
    }
    Ok(())
}

impl Conversation {
    pub fn new(runtime: &str, id: String, cost_usd: Option<Dollars>, globs: Vec<String>) -> Self {
        Self {
            runtime: runtime.to_owned(),
            id,
            cost_usd,
            globs,
        }
    }

    /// The one that `directory` still has, if it is that runtime's.
    pub fn kept_in(directory: &Path, runtime: &str) -> Option<Self> {
        let kept: Self = serde_json::from_slice(&fs::read(directory.join(RECORD)).ok()?).ok()?;
        // The id comes from the agent's output, and becomes an argument.
        let is_plain = !kept.id.starts_with('-')
            && kept.id.len() < 200
            && kept.id.bytes().all(|byte| byte.is_ascii_graphic());
        (kept.runtime == runtime && is_plain && directory.join(FILES).is_dir()).then_some(kept)
    }

    pub fn restore(&self, directory: &Path, state: &Path) -> Result<()> {
        carry(&directory.join(FILES), state, &self.globs, |from, to| {
            fs::copy(from, to).map(drop)
        })
    }

    /// Call once the agent is dead.
    pub fn keep(&self, state: &Path, directory: &Path) -> Result<()> {
        let _ = alp_workspace::remove_tree(&directory.join(FILES));
        carry(state, &directory.join(FILES), &self.globs, |from, to| {
            fs::rename(from, to)
        })?;
        write_json(&directory.join(RECORD), self)
    }
}
