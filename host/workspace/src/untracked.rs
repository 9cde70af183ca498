//! What a checkout has besides its tracked files.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ignore::gitignore::GitignoreBuilder;

use crate::checkout::Checkout;
use crate::files::{self, as_bytes, as_path};
use crate::git::GitCall;

impl Checkout {
    /// The untracked paths that `patterns` or `.worktreeinclude` name, as a `.gitignore` would.
    pub fn included(&self, patterns: &[String]) -> Result<Vec<PathBuf>> {
        let listed = files::read(&self.top().join(".worktreeinclude")).unwrap_or_default();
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
            } else if lines.iter().any(names_inside) && !place.is_symlink() {
                waiting.extend(
                    files::children(&place)
                        .flat_map(|inner| inner.strip_prefix(self.top()).map(Path::to_owned)),
                );
            }
        }
        Ok(found)
    }

    /// Has git ignore these paths here, whatever the project's rules say.
    pub fn exclude<'a>(&self, paths: impl Iterator<Item = &'a Path>) -> Result<()> {
        let file = self.repository.git_dir.join("info/exclude");
        // A writer may have put a link on the way.
        if !file.canonicalize().is_ok_and(|real| real == file) {
            return Ok(());
        }
        let mut rules = files::read(&file)?;
        for line in paths.map(exclusion) {
            if !rules
                .split(|byte| *byte == b'\n')
                .any(|known| *known == line[1..])
            {
                rules.extend(line);
            }
        }
        Ok(fs::write(file, rules)?)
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
