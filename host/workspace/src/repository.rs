//! Where a repository keeps its parts. Resolved once, before an agent can redirect them.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use git2::{Config, ObjectFormat, Oid};

use crate::files::{self, as_path};
use crate::ignores::Ignores;
use crate::index::Tracked;

/// All three paths are absolute, with symlinks resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Repository {
    pub work_tree: PathBuf,
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    pub common_dir: PathBuf,
}

/// Git follows this many symbolic refs.
const MAX_REF_DEPTH: usize = 5;

impl Repository {
    /// The repository whose working tree holds `directory`.
    pub fn discover(directory: &Path) -> Result<Option<Self>> {
        let resolved = directory.canonicalize();
        let resolved = resolved.with_context(|| format!("cannot open {}", directory.display()))?;
        Ok(resolved.ancestors().find_map(Self::at))
    }

    /// The repository whose working tree starts exactly at `work_tree`.
    pub(crate) fn at(work_tree: &Path) -> Option<Self> {
        let git_dir = git_dir_of(work_tree)?;
        let common_dir = common_dir_of(&git_dir);
        let whole = has_valid_head(&git_dir)
            && common_dir.join("objects").is_dir()
            && common_dir.join("refs").is_dir();
        whole.then(|| Self {
            work_tree: work_tree.to_owned(),
            git_dir,
            common_dir,
        })
    }

    /// The commit that is checked out; none on an unborn branch.
    pub fn head(&self) -> Option<String> {
        if self.common_dir.join("reftable").is_dir() {
            let repository = git2::Repository::open(&self.git_dir).ok()?;
            return Some(repository.refname_to_id("HEAD").ok()?.to_string());
        }
        // Not through libgit2, which refuses repositories for reasons that do not matter here:
        // another owner, or an extension that it does not know.
        let mut target = files::read(&self.git_dir.join("HEAD")).ok()?;
        for _ in 0..MAX_REF_DEPTH {
            let Some(name) = target.strip_prefix(b"ref:") else {
                return Some(parse_id(&target)?.to_string());
            };
            target = self.reference(name.trim_ascii())?;
        }
        None
    }

    fn reference(&self, name: &[u8]) -> Option<Vec<u8>> {
        if let Ok(loose) = files::read(&self.common_dir.join(as_path(name))) {
            return Some(loose);
        }
        let packed = files::read(&self.common_dir.join("packed-refs")).ok()?;
        let mut lines = packed.split(|&byte| byte == b'\n');
        let id = lines.find_map(|line| line.strip_suffix(name)?.strip_suffix(b" "))?;
        Some(id.to_vec())
    }

    /// What must be read-only for a writer, whether or not it exists.
    pub fn protected_paths(&self) -> Vec<PathBuf> {
        let mut paths = vec![self.work_tree.join(".alp")];
        if !self.work_tree.join(".git").is_dir() {
            paths.push(self.work_tree.join(".git"));
        }
        for directory in git_dirs_under(&self.common_dir) {
            let parts = ["config", "config.worktree", "commondir", "hooks"];
            paths.extend(parts.map(|part| directory.join(part)));
        }
        // A hooks directory that holds the whole working tree is left to the guard.
        let hooks = self.hooks_path();
        paths.extend(hooks.filter(|hooks| !self.work_tree.starts_with(hooks)));
        paths.sort();
        paths.dedup();
        paths
    }

    /// Whether git ignores all of `directory`, which is absolute and need not exist.
    pub fn ignores_directory(&self, directory: &Path) -> bool {
        let (Ok(relative), Ok(config)) = (directory.strip_prefix(&self.work_tree), self.config())
        else {
            return false;
        };
        let ignores = Ignores::of(self, &config);
        ignores.learn_upwards(directory);
        let mut steps = directory.ancestors().take(relative.iter().count());
        if !steps.any(|step| ignores.ignores(step, true)) {
            return false;
        }
        // With an index that only git can read, the rules alone decide.
        let mut holds_tracked = false;
        if let Ok(tracked) = Tracked::open(self, object_format(&config)) {
            tracked.for_each(|path, _| holds_tracked |= path.starts_with(relative));
        }
        !holds_tracked
    }

    fn hooks_path(&self) -> Option<PathBuf> {
        let hooks = self
            .work_tree
            .join(self.config().ok()?.get_path("core.hooksPath").ok()?);
        Some(hooks.canonicalize().unwrap_or(hooks))
    }

    /// The user's settings with the repository's own on top.
    pub(crate) fn config(&self) -> Result<Config> {
        // Only an opened repository resolves `includeIf`.
        if let Ok(repository) = git2::Repository::open(&self.git_dir) {
            return Ok(repository.config()?.snapshot()?);
        }
        let mut config = Config::open_default()?;
        config.add_file(
            &self.common_dir.join("config"),
            git2::ConfigLevel::Local,
            true,
        )?;
        Ok(config.snapshot()?)
    }
}

pub(crate) fn object_format(config: &Config) -> ObjectFormat {
    match config.get_str("extensions.objectFormat") {
        Ok("sha256") => ObjectFormat::Sha256,
        _ => ObjectFormat::Sha1,
    }
}

/// The file that `key` names, or else the one called `name` in git's own config directory.
pub(crate) fn user_file(config: &Config, key: &str, name: &str) -> Vec<u8> {
    let default = || {
        let lookup = format!("[alp]\nfile = ~/.config/git/{name}\n");
        let beside_config = Config::find_xdg().map(|file| file.with_file_name(name));
        beside_config.or_else(|_| Config::create_from_str(&lookup)?.get_path("alp.file"))
    };
    let path = config.get_path(key).or_else(|_| default());
    path.ok()
        .and_then(|path| files::read(&path).ok())
        .unwrap_or_default()
}

/// A full object id, of either length.
pub(crate) fn parse_id(hex: &[u8]) -> Option<Oid> {
    let hex = str::from_utf8(hex.trim_ascii()).ok()?;
    let format = match hex.len() {
        40 => ObjectFormat::Sha1,
        64 => ObjectFormat::Sha256,
        _ => return None,
    };
    Oid::from_str_ext(hex, format).ok()
}

/// Where `work_tree/.git` leads, be it a directory, a link or a `gitdir:` file.
pub(crate) fn git_dir_of(work_tree: &Path) -> Option<PathBuf> {
    let mut path = work_tree.join(".git");
    if !path.is_dir() {
        let pointer = files::read(&path).ok()?;
        path = work_tree.join(as_path(pointer.strip_prefix(b"gitdir:")?.trim_ascii()));
    }
    path.canonicalize().ok()
}

pub(crate) fn common_dir_of(git_dir: &Path) -> PathBuf {
    let pointer = files::read(&git_dir.join("commondir")).ok();
    let target = pointer.map(|pointer| git_dir.join(as_path(pointer.trim_ascii_end())));
    let resolved = target.and_then(|target| target.canonicalize().ok());
    resolved.unwrap_or_else(|| git_dir.to_owned())
}

fn has_valid_head(git_dir: &Path) -> bool {
    let head = git_dir.join("HEAD");
    if let Ok(target) = head.read_link() {
        return target.starts_with("refs");
    }
    files::read(&head).is_ok_and(|head| match head.strip_prefix(b"ref:") {
        Some(name) => name.trim_ascii_start().starts_with(b"refs/"),
        None => !head.starts_with(b" ") && parse_id(&head).is_some(),
    })
}

/// `git_dir`, and the git directories of its linked worktrees and submodules.
pub(crate) fn git_dirs_under(git_dir: &Path) -> Vec<PathBuf> {
    let mut found = Vec::new();
    let mut seen = std::collections::BTreeSet::new();
    let mut pending = vec![git_dir.to_owned()];
    while let Some(directory) = pending.pop() {
        let Ok(directory) = directory.canonicalize() else {
            continue;
        };
        if !seen.insert(directory.clone()) {
            continue;
        }
        if found.is_empty() || directory.join("HEAD").symlink_metadata().is_ok() {
            pending.extend(files::children(&directory.join("worktrees")));
            pending.extend(files::children(&directory.join("modules")));
            found.push(directory);
        } else if directory.starts_with(git_dir) {
            // A submodule's name may hold slashes.
            pending.extend(files::children(&directory));
        }
    }
    found
}
