//! What a checkout has besides its tracked files.

use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, is_absent};
use anyhow::Result;
use ignore::gitignore::GitignoreBuilder;

use crate::checkout::Checkout;
use crate::files::{MAX_FILE_BYTES, as_bytes, as_path};
use crate::followed;
use crate::git::GitCall;

impl Checkout {
    /// The untracked paths that `patterns` or `.worktreeinclude` name, as a `.gitignore` would.
    pub fn included(&self, patterns: &[String]) -> Result<Vec<PathBuf>> {
        let listed = followed::read(&self.top().join(".worktreeinclude")).unwrap_or_default();
        let listed = String::from_utf8_lossy(&listed);
        let mut lines: Vec<_> = listed.trim_start_matches('\u{feff}').lines().collect();
        lines.extend(patterns.iter().map(String::as_str));
        if lines.is_empty() {
            return Ok(Vec::new());
        }
        let mut matcher = GitignoreBuilder::new("");
        for line in &lines {
            matcher.add_line(
                None,
                line.strip_prefix('.')
                    .filter(|rest| rest.starts_with('/'))
                    .unwrap_or(line),
            )?;
        }
        let matcher = matcher.build()?;
        let listing = GitCall::new(
            &self.repository,
            &["ls-files", "-z", "--others", "--directory"],
        )
        .run(&self.git)?;
        let entries = listing
            .split(|byte| *byte == 0)
            .filter(|entry| !entry.is_empty());
        let mut waiting: Vec<PathBuf> = entries
            .map(|entry| as_path(entry).components().collect())
            .collect();
        let top = self.files()?;
        let mut found = Vec::new();
        while let Some(path) = waiting.pop() {
            let place = self.top().join(&path);
            let names_inside = |line: &&str| {
                Path::new(line.trim_start_matches("./").trim_start_matches('/')).starts_with(&path)
            };
            if matcher
                .matched_path_or_any_parents(&path, place.is_dir())
                .is_ignore()
            {
                found.push(path);
            } else if lines.iter().any(names_inside) {
                let inside = top.entries(&path).unwrap_or_default();
                waiting.extend(inside.into_iter().map(|entry| entry.path.into()));
            }
        }
        Ok(found)
    }

    /// Makes git ignore these paths in this checkout, whatever the project's rules say.
    pub fn exclude<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        const FILE: &str = "info/exclude";
        let git_dir = UntrustedDir::open_resolved(&self.repository.git_dir)?;
        let mut rules = match git_dir.read(FILE, MAX_FILE_BYTES) {
            // A writer may have removed it, or put a link on the way.
            Err(error) if is_absent(&error) => return Ok(()),
            rules => rules?,
        };
        let known_bytes = rules.len();
        for line in paths.map(exclusion) {
            if !rules
                .split(|byte| *byte == b'\n')
                .any(|known| *known == line[1..])
            {
                rules.extend(line);
            }
        }
        if rules.len() > known_bytes {
            git_dir.write(FILE, rules)?;
        }
        Ok(())
    }
}

/// A new line of `info/exclude`, for exactly this path.
pub fn exclusion(path: &Path) -> Vec<u8> {
    let escaped = as_bytes(path).iter().flat_map(|&byte| {
        b"*?[\\ "
            .contains(&byte)
            .then_some(b'\\')
            .into_iter()
            .chain([byte])
    });
    b"\n/".iter().copied().chain(escaped).collect()
}
