//! A project's set-up for its agents, and the copy of it that the user has trusted.

use std::collections::BTreeMap;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use alp_fs::{UntrustedDir, own};
use alp_model::{Code, Error};
use alp_settings::trust::{Trust, refuse_inside_sandbox};
use alp_workspace::remove_tree;
use anyhow::Result;
use walkdir::WalkDir;

use crate::Engine;

const MOST_FILES: usize = 5000;
const MOST_BYTES: u64 = 64 << 20;

/// Each file's bytes and whether it is executable, by its path from the project's root.
pub type AgentConfig = BTreeMap<PathBuf, (Vec<u8>, bool)>;

impl Engine {
    pub(crate) fn checkout_root(&self) -> &Path {
        self.project.git_root.as_ref().unwrap_or(&self.project.root)
    }

    fn trusted_place(&self) -> PathBuf {
        Trust::open(&self.home, &self.project).agent_config()
    }

    pub(crate) fn trusted_copy(&self) -> Option<PathBuf> {
        Some(self.trusted_place()).filter(|path| path.is_dir())
    }

    /// The set-up for `runtimes` as the checkout has it now, and as the user trusted it.
    pub fn agent_config(&self, runtimes: &[String]) -> Result<(AgentConfig, Option<AgentConfig>)> {
        let paths = runtimes
            .iter()
            .map(|name| self.plugins.project_setup(name))
            .collect::<Result<Vec<_>>>()?
            .concat();
        Ok((
            read(self.checkout_root(), &paths)?,
            self.trusted_copy()
                .map(|copy| read(&copy, &paths))
                .transpose()?,
        ))
    }

    /// Stores `config` as the trusted copy, or removes the copy if it is None. The caller must ask the user first.
    pub fn trust_agent_config(&self, config: Option<&AgentConfig>) -> Result<()> {
        refuse_inside_sandbox()?;
        let place = self.trusted_place();
        place.exists().then(|| remove_tree(&place)).transpose()?;
        let Some(config) = config else { return Ok(()) };
        own::create_dir_all(place.with_file_name(""))?;
        let draft = tempfile::tempdir_in(place.with_file_name(""))?;
        let top = UntrustedDir::open(draft.path())?;
        for (path, (bytes, is_program)) in config {
            top.create_dir_all(path.with_file_name(""))?;
            top.create_new(path, if *is_program { 0o755 } else { 0o644 })?
                .write_all(bytes)?;
        }
        Ok(own::rename(draft.keep(), place)?)
    }
}

/// Reads the files under `paths`. Follows a link only if it stays inside `root`.
fn read(root: &Path, paths: &[String]) -> Result<AgentConfig> {
    let mut config = AgentConfig::new();
    let mut bytes = 0;
    let project = UntrustedDir::open(root)?;
    let is_inside = |entry: &walkdir::DirEntry| {
        entry
            .path()
            .canonicalize()
            .is_ok_and(|real| real.starts_with(root))
    };
    for entry in paths
        .iter()
        .flat_map(|path| {
            WalkDir::new(root.join(path))
                .follow_links(true)
                .into_iter()
                .filter_entry(is_inside)
        })
        .flatten()
    {
        let found = entry.path().metadata()?;
        bytes += found.len();
        if bytes > MOST_BYTES || config.len() > MOST_FILES {
            let message = format!(
                "the agents' set-up in {} is over the limit of {MOST_FILES} files or {} MiB",
                root.display(),
                MOST_BYTES >> 20
            );
            return Err(Error::new(Code::FileTooLarge, message)
                .hint("keep large files out of skills and hooks")
                .into());
        } else if found.is_file() {
            // Resolve the path again: a running agent may have replaced the file with a link since the walk saw it.
            let real = entry.path().canonicalize()?;
            let content = project.read(real.strip_prefix(root)?, MOST_BYTES)?;
            config.insert(
                entry.path().strip_prefix(root)?.to_owned(),
                (content, found.permissions().mode() & 0o100 != 0),
            );
        }
    }
    Ok(config)
}
