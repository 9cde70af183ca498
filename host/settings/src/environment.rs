//! The process environment as a value, so that nothing below the CLI reads it globally.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};

use alp_model::{Code, Error};
use anyhow::Result;

/// Git sets these for a hook. They would point every git that alp starts at that hook's repository.
const REPOSITORY_VARIABLES: [&str; 14] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

#[derive(Clone, Debug)]
pub struct Environment {
    pub variables: BTreeMap<OsString, OsString>,
    pub cwd: PathBuf,
}

impl Environment {
    pub fn from_process() -> Result<Self> {
        let cwd = std::env::current_dir().map_err(|error| {
            Error::new(
                Code::WorkspaceNotFound,
                format!("the current directory is gone: {error}"),
            )
            .hint("change to a directory that exists")
        })?;
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        variables.retain(|name, _| !REPOSITORY_VARIABLES.iter().any(|known| name == known));
        Ok(Self { variables, cwd })
    }

    /// An empty variable counts as unset.
    pub fn get_os(&self, name: &str) -> Option<&OsStr> {
        let value = self.variables.get(OsStr::new(name))?;
        Some(value.as_os_str()).filter(|value| !value.is_empty())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_os(name)?.to_str()
    }

    /// A variable that names a path, made absolute.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        Some(self.cwd.join(self.get_os(name)?))
    }

    pub fn home(&self) -> Result<PathBuf> {
        let unset =
            || Error::new(Code::HomeNotSet, "HOME is not set").hint("set it to a directory");
        Ok(self.path("HOME").ok_or_else(unset)?)
    }

    /// Like [`Self::expand`], but returns `path` unchanged if its variable is unset.
    pub fn expand_or_keep(&self, path: &str) -> PathBuf {
        self.expand(path).unwrap_or_else(|| path.into())
    }

    /// Resolves a leading `~` or `$VARIABLE`; `None` if that is unset. Other paths stay as they are.
    pub fn expand(&self, path: &str) -> Option<PathBuf> {
        let (first, rest) = path.split_once('/').unwrap_or((path, ""));
        let base = match first.strip_prefix('$') {
            Some(name) => self.path(name)?,
            None if first == "~" => self.path("HOME")?,
            None => return Some(Path::new(path).to_owned()),
        };
        Some(base.join(rest).components().collect())
    }
}
