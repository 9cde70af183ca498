//! Which project a directory belongs to.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use alp_model::text::{head, sha256};

use crate::StateHome;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Project {
    /// The nearest directory upward with `.alp/`, else the git root, else where the search began.
    pub root: PathBuf,
    pub git_root: Option<PathBuf>,
}

impl Project {
    /// The search stops at the git root, and passes over the state home.
    pub fn discover(directory: &Path, home: &StateHome) -> Self {
        let start = directory
            .canonicalize()
            .unwrap_or_else(|_| directory.to_owned());
        let git_root = start.ancestors().find(|path| path.join(".git").exists());
        let marked = start
            .ancestors()
            .take_while(|path| git_root.is_none_or(|root| path.starts_with(root)))
            .find(|path| path.join(".alp").is_dir() && !home.is_at(&path.join(".alp")));
        Self {
            root: marked.or(git_root).unwrap_or(&start).to_owned(),
            git_root: git_root.map(Path::to_owned),
        }
    }

    /// Names the project's memory directory: readable, and different for each root.
    pub fn id(&self) -> String {
        let name = self.root.file_name().unwrap_or_default().to_string_lossy();
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = head(name.trim_matches('-'), 40).to_lowercase();
        let id = format!("{name}-{}", head(&self.digest(), 12));
        id.trim_start_matches('-').to_owned()
    }

    /// The project's `.alp`, existing or not. `None` where that is the state home, as in `~`.
    pub fn directory(&self, home: &StateHome) -> Option<PathBuf> {
        Some(self.root.join(".alp")).filter(|path| !home.is_at(path))
    }

    pub(crate) fn digest(&self) -> String {
        sha256(self.root.as_os_str().as_bytes())
    }
}
