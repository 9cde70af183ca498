//! Keeping the user's own secrets out of the evidence, whatever a worker has done with them.

use std::path::Path;

use alp_engine::Engine;
use alp_fs::{Kind, UntrustedDir};
use anyhow::Result;
use regex::bytes::Regex;

/// Larger files are not scrubbed: no patch, artifact or log is that big.
const MOST_BYTES: u64 = 256 << 20;

/// Redacts the exact secret values that alp knows. Text that only looks like a secret is kept, since a patch must still apply.
pub struct Scrubber(Option<Regex>);

impl Scrubber {
    pub fn of(engine: &Engine) -> Result<Self> {
        let values = Vec::from_iter(
            engine
                .known_secrets()
                .values()
                .iter()
                .map(|value| regex::escape(value)),
        );
        Ok(Self(
            (!values.is_empty())
                .then(|| Regex::new(&values.join("|")))
                .transpose()?,
        ))
    }

    pub fn clean(&self, content: &[u8]) -> Vec<u8> {
        self.0
            .as_ref()
            .map_or(content.into(), |values| {
                values.replace_all(content, b"[REDACTED]")
            })
            .into_owned()
    }

    pub fn clean_text(&self, text: &mut String) {
        *text = String::from_utf8_lossy(&self.clean(text.as_bytes())).into_owned();
    }

    /// Redacts every file at or below `path`.
    pub fn clean_files(&self, path: &Path) -> Result<()> {
        let Some(values) = &self.0 else {
            return Ok(());
        };
        let top = UntrustedDir::open(path.with_file_name(""))?;
        let name = path.file_name().unwrap_or_default();
        for entry in top
            .walk(name.as_ref(), |_| true)
            .flatten()
            .filter(|entry| entry.kind == Kind::File)
        {
            if let Some(content) = top
                .read(&entry.path, MOST_BYTES)
                .ok()
                .filter(|content| values.is_match(content))
            {
                top.write(&entry.path, self.clean(&content))?;
            }
        }
        Ok(())
    }
}
