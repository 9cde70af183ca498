//! Calls the git program. It runs any program that the repository's config names, so most calls are confined.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Output;
use std::sync::Arc;

use alp_model::text::excerpt;
use anyhow::{Result, ensure};

use crate::Repository;
use crate::files::as_bytes;

/// One run of `git`.
#[derive(Clone, Debug)]
pub struct GitCall {
    /// The arguments after `git`.
    pub arguments: Vec<OsString>,
    pub variables: Vec<(OsString, OsString)>,
    pub cwd: PathBuf,
    pub stdin: Vec<u8>,
    /// False only for a command that runs nothing but what the user set up, such as a signer.
    pub confined: bool,
    /// Paths that git must be able to read in its sandbox.
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
}

#[derive(Clone)]
pub struct Git {
    pub runner: Arc<dyn Fn(GitCall) -> Result<Output> + Send + Sync>,
    /// Where the user's `ignore` and `attributes` files are, unless a setting says otherwise.
    pub user_directory: PathBuf,
    /// The names of directories that hold no work if git ignores them, such as `target`.
    pub output_directories: Arc<[String]>,
}

impl GitCall {
    /// A call that is pinned to `repository`'s directories, even if `.git` has since been pointed elsewhere.
    pub(crate) fn new(repository: &Repository, arguments: &[&str]) -> Self {
        let quiet = [
            "-c",
            "core.fsmonitor=false",
            "-c",
            "core.hooksPath=/dev/null",
        ];
        let own = [
            &repository.work_tree,
            &repository.common_dir,
            &repository.git_dir,
        ];
        let objects = repository.object_directories();
        let lenders = objects.iter().filter_map(|objects| objects.parent());
        let call = Self {
            arguments: quiet.iter().chain(arguments).map(OsString::from).collect(),
            variables: Vec::new(),
            cwd: repository.work_tree.clone(),
            stdin: Vec::new(),
            confined: true,
            readable: own
                .map(PathBuf::as_path)
                .into_iter()
                .chain(lenders)
                .map(Into::into)
                .collect(),
            writable: Vec::new(),
        };
        call.variable("GIT_DIR", &repository.git_dir)
            .variable("GIT_COMMON_DIR", &repository.common_dir)
            .variable("GIT_WORK_TREE", &repository.work_tree)
            .variable("GIT_OPTIONAL_LOCKS", "0")
            .variable("GIT_NO_LAZY_FETCH", "1")
    }

    pub(crate) fn variable(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.push((name.into(), value.into()));
        self
    }

    /// Lets git write in `store`, and makes Git LFS keep its copies there.
    pub(crate) fn writing(mut self, store: &Path) -> Self {
        let mut storage = OsString::from("lfs.storage=");
        storage.push(store.join("lfs"));
        self.arguments.splice(..0, ["-c".into(), storage]);
        self.writable.push(store.to_owned());
        self
    }

    pub(crate) fn run(self, git: &Git) -> Result<Vec<u8>> {
        let output = (git.runner)(self)?;
        let complaint = excerpt(&String::from_utf8_lossy(&output.stderr), 400);
        ensure!(output.status.success(), "git failed: {complaint}");
        Ok(output.stdout)
    }
}

/// A path as git writes it in a patch and reads it from a list.
pub(crate) fn quoted(path: &[u8]) -> String {
    let plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    if path.iter().all(plain) {
        return String::from_utf8_lossy(path).into_owned();
    }
    let spell = |byte: &u8| match plain(byte) {
        true => char::from(*byte).to_string(),
        false => format!("\\{byte:03o}"),
    };
    format!("\"{}\"", path.iter().map(spell).collect::<String>())
}

/// The text of `objects/info/alternates`. libgit2 does not understand quotes, so only a path with a line break is quoted.
pub(crate) fn alternates_text(lenders: &[PathBuf]) -> Vec<u8> {
    let line = |lender: &PathBuf| match as_bytes(lender) {
        name if name.contains(&b'\n') => (quoted(name) + "\n").into_bytes(),
        name => [name, b"\n"].concat(),
    };
    lenders.iter().flat_map(line).collect()
}
