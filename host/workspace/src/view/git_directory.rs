//! A git directory that looks like another repository's, borrows its objects and shares nothing else.

use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir};
use alp_model::ids::TreeId;
use anyhow::Result;
use git2::{Index, IndexEntry, IndexEntryExtendedFlag, ObjectFormat};

use super::WrittenEntries;
use super::config::shared_settings;
use super::references::References;
use crate::checkout::Checkout;
use crate::config_file::setting;
use crate::files::{MAX_FILE_BYTES, as_path};
use crate::followed;
use crate::git::alternates_text;
use crate::index::{Tracked, entry};
use crate::objects::Objects;
use crate::repository::Repository;
use crate::snapshots::{Snapshots, oid};
use crate::tree::{Blob, Mode};

const ALTERNATES: &str = ".git/objects/info/alternates";

#[derive(Clone, Copy)]
pub enum GitState<'a> {
    /// The user's refs, with HEAD at this commit and nothing staged.
    CleanAt(&'a str),
    /// The refs, HEAD and index of this repository.
    AsIn(&'a Repository),
}

/// Each git directory under `workspace`, with the object directories that it borrows.
pub fn alternates_of(
    workspace: &Path,
    user: &Repository,
    origin: Option<&Repository>,
) -> Vec<(PathBuf, Vec<PathBuf>)> {
    let mut own = user.object_directories();
    own.extend(
        origin
            .filter(|origin| origin.common_dir != user.common_dir)
            .map(|origin| origin.common_dir.join("objects")),
    );
    let inner = user
        .submodules()
        .into_iter()
        .map(|(at, inner)| (at, inner.object_directories()));
    let top = UntrustedDir::open_resolved(workspace);
    inner
        .chain([(PathBuf::new(), own)])
        .map(|(at, lenders)| (at.join(ALTERNATES), lenders))
        // A writer may have put a link on the way.
        .filter(|(file, _)| top.as_ref().is_ok_and(|top| top.is_file(file)))
        .map(|(file, lenders)| (workspace.join(file), lenders))
        .collect()
}

/// Adds a git directory to a directory that already has its files.
pub fn give_git_directory(snapshots: &Snapshots, directory: &Path, state: GitState) -> Result<()> {
    create(snapshots, directory, state, &WrittenEntries::new())
}

pub(super) fn create(
    snapshots: &Snapshots,
    directory: &Path,
    state: GitState,
    files: &WrittenEntries,
) -> Result<()> {
    let user = &snapshots.checkout;
    let submodules = user.repository.submodules();
    let (origin, head) = match state {
        GitState::CleanAt(commit) => (&user.repository, Some(commit.to_owned())),
        GitState::AsIn(origin) => (origin, origin.head()),
    };
    let owner = |path: &Path| {
        let above = submodules
            .iter()
            .map(|(at, _)| at.as_path())
            .filter(|at| path.starts_with(at) && path != *at);
        above.max().unwrap_or(Path::new(""))
    };
    let clean = |at: &Path| -> Vec<_> {
        let own = files.iter().filter(|(path, _)| owner(path) == at);
        own.map(|(path, (blob, status))| {
            let mut entry = entry(
                path.strip_prefix(at).unwrap_or(path),
                *blob,
                status.as_ref(),
            );
            if status.is_none() && blob.mode != Mode::Submodule {
                entry.flags_extended = IndexEntryExtendedFlag::SKIP_WORKTREE.bits();
            }
            entry
        })
        .collect()
    };

    let entries = match state {
        GitState::CleanAt(_) => clean(Path::new("")),
        GitState::AsIn(origin) => {
            let index = Tracked::open_any(origin, &snapshots.path, &user.git)?.index;
            index.iter().map(|left| restamp(&left, files)).collect()
        }
    };
    let references = References::of(user, origin, head.as_deref())?;
    let top = UntrustedDir::open(directory)?;
    if top.is_file(".git") {
        top.remove_file(".git")?;
    }
    let git_dir = lay_out(
        &top,
        directory,
        origin,
        &references
            .branch
            .clone()
            .or(head)
            .unwrap_or("ref: refs/heads/main".into()),
        &entries,
    )?;
    references.write(&git_dir)?;
    git_dir.write("config", basic_config(origin) + &shared_settings(user))?;
    for name in ["info/exclude", "info/attributes"] {
        pass_on(&user.repository, name, &git_dir)?;
    }

    for (at, inner) in &submodules {
        let linked = files.get(at).map(|(blob, _)| blob.id.to_string());
        let has_files = files.keys().any(|path| path.starts_with(at));
        // The work may have put a file or a link there.
        if let Ok(place) = top.open_dir(at)
            && let Some(commit) = linked.or_else(|| inner.head()).filter(|_| has_files)
        {
            lay_out(&place, &directory.join(at), inner, &commit, &clean(at))?;
        }
    }
    user.lend_objects_to(directory, Some(origin))
}

impl Checkout {
    /// Points the git directories in `workspace` at this repository's objects, and at `origin`'s.
    pub fn lend_objects_to(&self, workspace: &Path, origin: Option<&Repository>) -> Result<()> {
        for (file, lenders) in alternates_of(workspace, &self.repository, origin) {
            let top = UntrustedDir::open(workspace)?;
            let file = file.strip_prefix(workspace)?;
            let text = alternates_text(&lenders);
            // Write only if the text differs: replacing the file would unmount it from a sandbox that has it mounted.
            if top.read(file, MAX_FILE_BYTES).ok().as_ref() != Some(&text) {
                top.write(file, text)?;
            }
        }
        Ok(())
    }

    pub fn has(&self, tree: &TreeId) -> bool {
        let objects = Objects::open(
            self.repository.format(),
            &self.repository.object_directories(),
        );
        oid(tree).is_ok_and(|id| objects.is_ok_and(|objects| objects.has(id)))
    }
}

/// Copies an index entry, with the status of the view's file if that file has the entry's content.
fn restamp(left: &IndexEntry, files: &WrittenEntries) -> IndexEntry {
    let path = as_path(&left.path);
    let blob = Blob::new(Mode::of(left.mode), left.id);
    let status = files
        .get(path)
        .filter(|(written, _)| *written == blob)
        .and_then(|(_, status)| status.as_ref());
    IndexEntry {
        flags: left.flags,
        flags_extended: left.flags_extended,
        ..entry(path, blob, status)
    }
}

/// Copies a file between git directories. A link is copied as a link, so that a sandbox cannot read more than it may.
fn pass_on(from: &Repository, name: &str, git_dir: &UntrustedDir) -> Result<()> {
    let source = UntrustedDir::open(&from.common_dir)?;
    if source.kind(name).is_some_and(|kind| kind != Kind::Link) {
        git_dir.write(name, source.read(name, MAX_FILE_BYTES).unwrap_or_default())?;
    } else if let Ok(real) = followed::resolve(&from.common_dir.join(name)) {
        let _ = git_dir.remove_file(name);
        git_dir.symlink(real, name)?;
    }
    Ok(())
}

pub(crate) fn basic_config(like: &Repository) -> String {
    match like.format() {
        ObjectFormat::Sha256 => {
            setting("core.repositoryformatversion", "1")
                + &setting("extensions.objectformat", "sha256")
        }
        _ => setting("core.repositoryformatversion", "0"),
    }
}

/// Creates the git directory of the working tree `top`, whose path is `place`.
pub(super) fn lay_out(
    top: &UntrustedDir,
    place: &Path,
    like: &Repository,
    head: &str,
    entries: &[IndexEntry],
) -> Result<UntrustedDir> {
    let git_dir = top.create_dir_all(".git")?;
    for directory in [
        "objects/info",
        "objects/pack",
        "refs/heads",
        "hooks",
        "info",
    ] {
        git_dir.create_dir_all(directory)?;
    }
    top.write(ALTERNATES, "")?;
    git_dir.write("HEAD", format!("{head}\n"))?;
    git_dir.write("config", basic_config(like))?;
    git_dir.write("info/exclude", "")?;
    pass_on(like, "shallow", &git_dir)?;
    let mut index = Index::open_ext(&place.join(".git/index"), like.format())?;
    entries.iter().try_for_each(|entry| index.add(entry))?;
    index.write()?;
    Ok(git_dir)
}
