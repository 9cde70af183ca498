//! Writes commits to a git bundle, and reads them from one.

use std::path::Path;

use anyhow::{Context, Result};

use crate::checkout::Checkout;

impl Checkout {
    /// Creates a bundle of `start..tip`, using a temporary ref.
    pub fn bundle(&self, start: &str, tip: &str) -> Result<Vec<u8>> {
        let name = format!("refs/alp/{tip}");
        self.ask(&["update-ref", &name, tip])?;
        let bundle = self.as_user(
            &["bundle", "create", "-q", "-", &format!("{start}..{name}")],
            Vec::new(),
        );
        self.ask(&["update-ref", "-d", &name]).and(bundle)
    }

    /// Fetches a bundle's objects, and returns its tip commit. No ref changes.
    pub fn unbundle(&self, file: &Path) -> Result<String> {
        let file = file.to_str().context("its path is not UTF-8")?;
        let heads = self.ask(&["bundle", "list-heads", file])?;
        let (commit, name) = heads
            .split_once(' ')
            .filter(|(_, name)| name.starts_with("refs/alp/") && !name.contains('\n'))
            .context("alp did not write it")?;
        self.ask(&[
            "-c",
            "fetch.fsckObjects=true",
            "fetch",
            "-q",
            "--no-tags",
            "--no-write-fetch-head",
            "--no-auto-gc",
            "--no-recurse-submodules",
            file,
            name,
        ])?;
        Ok(commit.to_owned())
    }

    pub fn file_in(&self, commit: &str, path: &str) -> Result<Vec<u8>> {
        let name = format!("{commit}:{path}");
        self.as_user(&["cat-file", "blob", &name], Vec::new())
    }
}
