//! `scope.isolation: worktree`: a checkout of HEAD that belongs to one run.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;

use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_workspace::Repository;
use anyhow::{Context, Result};

use crate::evidence::{WorktreeRecord, data_directory};
use crate::git::Git;
use crate::request::Loaded;

impl WorktreeRecord {
    pub(crate) fn create(
        env: &Environment,
        loaded: &Loaded,
        name: &str,
        sandboxed: bool,
    ) -> Result<Self> {
        let Loaded {
            task, repository, ..
        } = loaded;
        let Some(head) = repository.head() else {
            let error = task.fault(
                task.isolated.line,
                "scope.isolation",
                "a worktree starts from HEAD, and there is no commit yet",
            );
            return Err(error.hint("make a first commit").into());
        };
        let parent = data_directory(env)?.join("worktrees");
        let create = || -> Result<Self> {
            fs::create_dir_all(&parent)?;
            // A run's number can come round again, while its worktree must never be reused.
            let path = tempfile::Builder::new()
                .prefix(&format!("{name}-"))
                .tempdir_in(parent.canonicalize()?)?;
            // Git trips over another worktree that is only half made.
            let turn = File::open(&parent)?;
            turn.lock()?;
            let mut arguments = ["worktree", "add", "--quiet", "--detach"]
                .map(AsRef::as_ref)
                .to_vec();
            arguments.extend([path.path().as_os_str(), head.as_ref()]);
            Git::new(&loaded.engine, repository, sandboxed).run(
                &arguments,
                Vec::new(),
                &[&repository.common_dir, path.path()],
            )?;
            let git_dir = Repository::discover(path.path())?
                .context("git made no worktree")?
                .git_dir
                .canonicalize()?;
            Ok(Self {
                path: path.keep(),
                checkout: repository.work_tree.clone(),
                git_dir,
                applied_hops: 0,
                removed: false,
            })
        };
        create().map_err(|error| match error.downcast::<Error>() {
            Ok(coded) => coded.into(),
            Err(error) => Error::new(
                Code::WorktreeFailed,
                format!("cannot make a worktree in {}: {error:#}", parent.display()),
            )
            .hint("check that `git worktree add` works in this repository")
            .into(),
        })
    }

    /// Where `loaded` works in a chain that has `worktree`, or none.
    pub(crate) fn workspace(worktree: Option<&Self>, loaded: &Loaded) -> Result<PathBuf, Error> {
        let Loaded {
            task, directory, ..
        } = loaded;
        let Some(worktree) = worktree else {
            if task.isolated.value {
                let error = task.fault(
                    task.isolated.line,
                    "scope.isolation",
                    "a new worktree would lack the work of the earlier hops",
                );
                return Err(error.hint("set it in the chain's first task, for the whole chain"));
            }
            return Ok(directory.clone());
        };
        let inside = directory
            .strip_prefix(&worktree.checkout)
            .ok()
            .filter(|_| loaded.repository.work_tree == worktree.checkout);
        let mapped =
            inside.map(|inside| worktree.path.join(inside).components().collect::<PathBuf>());
        // A worker may have put a symlink there, to be given its target.
        mapped
            .filter(|path| path.is_dir() && path.canonicalize().is_ok_and(|real| real == *path))
            .ok_or_else(|| {
                let error = task.fault(
                    task.cwd.line,
                    "scope.cwd",
                    format!("{} is not in the chain's worktree", directory.display()),
                );
                error.hint(
                    "an isolated chain stays in one repository, and sees only what is committed",
                )
            })
    }

    /// Without git, which would first look at what the worker left there.
    pub(crate) fn remove(&mut self) -> Result<()> {
        for path in [&self.path, &self.git_dir] {
            let unmoved = path.canonicalize().is_ok_and(|real| real == *path);
            match unmoved.then(|| fs::remove_dir_all(path)) {
                Some(Err(error)) if error.kind() != ErrorKind::NotFound => {
                    return Err(error).with_context(|| format!("cannot remove {}", path.display()));
                }
                _ => {}
            }
        }
        self.removed = true;
        Ok(())
    }
}
