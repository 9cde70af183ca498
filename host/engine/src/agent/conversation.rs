//! Saves a CLI's conversation files in the execution's directory, so that a later execution can continue the conversation.

use std::path::Path;

use alp_fs::{Kind, UntrustedDir, own};
use alp_globs::Pattern;
use alp_model::cost::Dollars;
use alp_settings::files::write_json;
use anyhow::Result;
use serde::{Deserialize, Serialize};

const RECORD: &str = "conversation.json";
const FILES: &str = "conversation";
const MOST_ENTRIES: usize = 20_000;

#[derive(Clone, Serialize, Deserialize)]
pub struct Conversation {
    pub runtime: String,
    pub id: String,
    /// The cost of the whole conversation so far, as the vendor reports it.
    pub cost_usd: Option<Dollars>,
    /// Patterns for the conversation's files in the CLI's state directory.
    globs: Vec<String>,
}

/// Calls `by` to copy or move each file that matches `globs`.
/// Skips links: the agent could have made them, and they may lead anywhere.
fn carry(
    from: &UntrustedDir,
    to: &UntrustedDir,
    globs: &[String],
    by: impl Fn(&Path) -> std::io::Result<()>,
) -> Result<()> {
    let patterns = Vec::from_iter(globs.iter().map(|glob| Pattern::new(glob)));
    let entries = from.walk("".as_ref(), |_| true).take(MOST_ENTRIES);
    for entry in entries.flatten().filter(|entry| entry.kind == Kind::File) {
        let path: &Path = &entry.path;
        let is_behind_link = path
            .ancestors()
            .any(|above| to.kind(above) == Some(Kind::Link));
        if patterns.iter().any(|pattern| pattern.covers(path))
            && to.kind(path).is_none()
            && !is_behind_link
        {
            to.create_dir_all(path.with_file_name(""))?;
            by(path)?;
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

    /// The conversation saved in `directory`, if there is one and it belongs to `runtime`.
    pub fn kept_in(directory: &Path, runtime: &str) -> Option<Self> {
        let kept: Self = serde_json::from_slice(&own::read(directory.join(RECORD)).ok()?).ok()?;
        // The id comes from the agent's output, and becomes an argument.
        let is_plain = !kept.id.starts_with('-')
            && kept.id.len() < 200
            && kept.id.bytes().all(|byte| byte.is_ascii_graphic());
        (kept.runtime == runtime && is_plain && directory.join(FILES).is_dir()).then_some(kept)
    }

    pub fn restore(&self, directory: &Path, state: &Path) -> Result<()> {
        let kept = UntrustedDir::open(directory.join(FILES))?;
        let state = UntrustedDir::open_resolved(state)?;
        carry(&kept, &state, &self.globs, |path| {
            kept.copy_tree(path, &state, path)
        })
    }

    /// Call once the agent is dead.
    pub fn keep(&self, state: &Path, directory: &Path) -> Result<()> {
        let execution = UntrustedDir::open(directory)?;
        let _ = execution.remove_tree(FILES);
        let kept = execution.create_dir_all(FILES)?;
        let state = UntrustedDir::open_resolved(state)?;
        carry(&state, &kept, &self.globs, |path| {
            state.rename(path, &kept, path)
        })?;
        // Remove the directory if it is empty, so that `kept_in` finds no conversation to continue.
        let _ = execution.remove_dir(FILES);
        write_json(&directory.join(RECORD), self)
    }
}
