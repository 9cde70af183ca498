//! The layout of what alp keeps between runs. No sandbox sees it.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use alp_model::ids::ExecutionId;
use alp_model::{Code, Error};
use anyhow::Result;

use crate::Environment;

#[derive(Clone, Debug)]
pub struct StateHome {
    root: PathBuf,
    memory: PathBuf,
    /// `~/.alp`. It never counts as a project's `.alp`, even when `ALP_STATE_HOME` points elsewhere.
    usual: Option<PathBuf>,
}

impl StateHome {
    /// Creates the directory if it is missing.
    pub fn open(env: &Environment) -> Result<Self> {
        let named = match env.path("ALP_STATE_HOME") {
            Some(path) => path,
            None => env.home()?.join(".alp"),
        };
        let created = std::fs::DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&named);
        let root = created
            .and_then(|()| named.canonicalize())
            .map_err(|error| {
                Error::new(
                    Code::StateHomeUnusable,
                    format!("cannot use {}: {error}", named.display()),
                )
                .hint("set ALP_STATE_HOME to a writable directory")
            })?;
        let memory = env
            .path("ALP_MEMORY_ROOT")
            .unwrap_or_else(|| root.join("memory"));
        let usual = env
            .expand("~/.alp")
            .and_then(|path| path.canonicalize().ok());
        Ok(Self {
            root,
            memory,
            usual,
        })
    }

    /// Whether `path` is this state home or the usual one.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        path.canonicalize()
            .is_ok_and(|path| path == self.root || Some(path) == self.usual)
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn memory(&self) -> &Path {
        &self.memory
    }

    pub fn settings_file(&self) -> PathBuf {
        self.root.join("settings.json")
    }

    pub fn mode_file(&self) -> PathBuf {
        self.root.join("mode.json")
    }

    pub fn database(&self) -> PathBuf {
        self.root.join("alp.db")
    }

    pub fn trust(&self) -> PathBuf {
        self.root.join("trust")
    }

    pub fn plugins(&self) -> PathBuf {
        self.root.join("plugins")
    }

    /// Anything here can be deleted, and is made again.
    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    pub fn executions(&self) -> PathBuf {
        self.root.join("executions")
    }

    /// One execution's log, patch, snapshots and scratch directories.
    pub fn execution(&self, id: &ExecutionId) -> PathBuf {
        self.executions().join(id.as_str())
    }
}
