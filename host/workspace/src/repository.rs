//! Where a repository keeps its parts. Resolved once, before an agent can redirect them.

use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use alp_model::text::{path, text_to_path};
use anyhow::{Context, Result};
use git2::{ObjectFormat, Oid};
use serde::{Deserialize, Serialize};

use crate::config_file;
use crate::files::as_path;
use crate::followed;

/// All three paths are absolute, with symlinks resolved.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repository {
    #[serde(with = "path")]
    pub work_tree: PathBuf,
    #[serde(with = "path")]
    pub git_dir: PathBuf,
    /// Differs from `git_dir` in a linked worktree.
    #[serde(with = "path")]
    pub common_dir: PathBuf,
}

/// Git follows this many symbolic refs.
const MAX_REF_DEPTH: usize = 5;

impl Repository {
    /// The repository whose working tree holds `directory`.
    pub fn discover(directory: &Path) -> Result<Option<Self>> {
        let resolved = followed::resolve(directory);
        let resolved = resolved.with_context(|| format!("cannot open {}", directory.display()))?;
        Ok(resolved.ancestors().find_map(Self::at))
    }

    /// The repository whose working tree starts exactly at `work_tree`.
    pub fn at(work_tree: &Path) -> Option<Self> {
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
        let mut target = followed::read(&self.git_dir.join("HEAD")).ok()?;
        for _ in 0..MAX_REF_DEPTH {
            let Some(name) = target.strip_prefix(b"ref:") else {
                return Some(parse_id(&target)?.to_string());
            };
            target = self.reference(name.trim_ascii())?;
        }
        None
    }

    fn reference(&self, name: &[u8]) -> Option<Vec<u8>> {
        if let Ok(loose) = followed::read(&self.common_dir.join(as_path(name))) {
            return Some(loose);
        }
        let packed = followed::read(&self.common_dir.join("packed-refs")).ok()?;
        let mut lines = packed.split(|&byte| byte == b'\n');
        let id = lines.find_map(|line| line.strip_suffix(name)?.strip_suffix(b" "))?;
        Some(id.to_vec())
    }

    pub(crate) fn format(&self) -> ObjectFormat {
        let text = followed::read(&self.common_dir.join("config")).unwrap_or_default();
        let sha256 = ("extensions.objectformat".to_owned(), "sha256".to_owned());
        match config_file::entries(&text).is_ok_and(|entries| entries.contains(&sha256)) {
            true => ObjectFormat::Sha256,
            false => ObjectFormat::Sha1,
        }
    }

    /// The repository's own object directory, followed by all of its alternates.
    pub fn object_directories(&self) -> Vec<PathBuf> {
        let mut found = vec![self.common_dir.join("objects")];
        let mut next = 0;
        while let Some(objects) = found.get(next).cloned() {
            let listed = followed::read(&objects.join("info/alternates")).unwrap_or_default();
            for line in listed
                .split(|&byte| byte == b'\n')
                .filter(|line| !line.is_empty())
            {
                let named = str::from_utf8(line).map_or(as_path(line).to_owned(), text_to_path);
                let lender = followed::resolve(&objects.join(named)).ok();
                found.extend(lender.filter(|lender| !found.contains(lender)));
            }
            next += 1;
        }
        found
    }

    /// Whether the git directory is inside the working tree or points back to it. Anyone can plant a `.git` that leads elsewhere.
    pub fn owns_its_git_directory(&self) -> bool {
        let leads_to = |text: &[u8], place: &Path| {
            let named = self.git_dir.join(as_path(text.trim_ascii_end()));
            followed::resolve(&named).ok().as_deref() == Some(place)
        };
        let read = |name: &str| followed::read(&self.git_dir.join(name)).unwrap_or_default();
        if self.git_dir != self.common_dir {
            return self.git_dir.parent() == Some(&self.common_dir.join("worktrees"))
                && leads_to(&read("gitdir"), &self.work_tree.join(".git"));
        }
        let is_named = |(key, value): &(String, String)| {
            key == "core.worktree" && leads_to(value.as_bytes(), &self.work_tree)
        };
        self.git_dir.starts_with(&self.work_tree)
            || config_file::entries(&read("config")).is_ok_and(|all| all.iter().any(is_named))
    }

    pub fn lies_in_another(&self) -> bool {
        let mut above = self.work_tree.ancestors().skip(1);
        above.any(|directory| Self::at(directory).is_some())
    }

    /// The git directories of the repository, its linked worktrees and its submodules.
    pub fn git_directories(&self) -> Vec<PathBuf> {
        git_dirs_under(&self.common_dir)
    }

    /// The submodules that are checked out, at any depth, with their paths from this working tree.
    pub fn submodules(&self) -> Vec<(PathBuf, Self)> {
        let text = followed::read(&self.work_tree.join(".gitmodules")).unwrap_or_default();
        let mut found = Vec::new();
        for (key, path) in config_file::entries(&text).unwrap_or_default() {
            let place = self.work_tree.join(&path);
            let is_below = place != self.work_tree
                && UntrustedDir::open(&self.work_tree).is_ok_and(|top| top.is_dir(&path));
            if key.ends_with(".path")
                && is_below
                && let Some(inner) = Self::at(&place)
            {
                let deeper = inner.submodules().into_iter();
                found.push((PathBuf::from(&path), inner));
                found.extend(
                    deeper.map(|(below, repository)| (Path::new(&path).join(below), repository)),
                );
            }
        }
        found
    }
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
        let pointer = followed::read(&path).ok()?;
        path = work_tree.join(as_path(pointer.strip_prefix(b"gitdir:")?.trim_ascii()));
    }
    followed::resolve(&path).ok()
}

pub(crate) fn common_dir_of(git_dir: &Path) -> PathBuf {
    let pointer = followed::read(&git_dir.join("commondir")).ok();
    let target = pointer.map(|pointer| git_dir.join(as_path(pointer.trim_ascii_end())));
    let resolved = target.and_then(|target| followed::resolve(&target).ok());
    resolved.unwrap_or_else(|| git_dir.to_owned())
}

fn has_valid_head(git_dir: &Path) -> bool {
    let head = git_dir.join("HEAD");
    if let Ok(target) = followed::link_target(&head) {
        return target.starts_with("refs");
    }
    followed::read(&head).is_ok_and(|head| match head.strip_prefix(b"ref:") {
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
        let Ok(directory) = followed::resolve(&directory) else {
            continue;
        };
        if !seen.insert(directory.clone()) {
            continue;
        }
        if found.is_empty() || directory.join("HEAD").symlink_metadata().is_ok() {
            pending.extend(followed::children(&directory.join("worktrees")));
            pending.extend(followed::children(&directory.join("modules")));
            found.push(directory);
        } else if directory.starts_with(git_dir) {
            // A submodule's name may hold slashes.
            pending.extend(followed::children(&directory));
        }
    }
    found
}
