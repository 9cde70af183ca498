//! Reading the commits that a worker made in its workspace.
//!
//! The worker wrote those object files, so libgit2 never opens them in alp's process. They are
//! copied out as plain files, and confined git checks them and writes them anew into the store.

use std::io::{self, Read};
use std::path::Path;

use alp_fs::{Kind, UntrustedDir};
use alp_model::ids::TreeId;
use anyhow::{Result, ensure};
use git2::Oid;

use crate::repository::parse_id;
use crate::snapshots::{Snapshots, tree_id};

/// If a worker made more commits than this, they are squashed.
const MAX_COMMITS: usize = 200;
/// The commits are also squashed if the workspace's object files are larger than this in total.
const MAX_OBJECT_BYTES: u64 = 1 << 30;

pub struct Commit {
    pub message: String,
    pub parent_tree: TreeId,
    pub tree: TreeId,
}

impl Snapshots {
    /// A copy that also looks in `workspace` for commits and LFS content.
    #[must_use]
    pub fn borrowing(&self, workspace: &Path) -> Self {
        let mut wider = self.clone();
        wider.workspaces.push(workspace.to_owned());
        wider
    }

    /// The commits after `start` up to `end`, oldest first. None unless they are all valid and none is a merge.
    pub fn commits_between(&self, start: &str, end: &str) -> Option<Vec<Commit>> {
        let start = parse_id(start.as_bytes())?;
        let mut id = parse_id(end.as_bytes())?;
        if id != start && !self.objects().ok()?.has(id) {
            let mut workspaces = self.workspaces.iter();
            workspaces.find(|workspace| self.import(workspace, id).is_ok())?;
        }
        let objects = self.objects().ok()?;
        let mut commits = Vec::new();
        while id != start {
            let commit = objects.commit(id).ok()?;
            let text = objects.read(id).ok()?;
            let text = String::from_utf8_lossy(&text);
            let (header, message) = text.split_once("\n\n")?;
            id = commit.first_parent.filter(|_| {
                header.matches("\nparent ").count() == 1 && commits.len() < MAX_COMMITS
            })?;
            commits.push(Commit {
                message: message.to_owned(),
                parent_tree: tree_id(objects.commit(id).ok()?.tree),
                tree: tree_id(commit.tree),
            });
        }
        commits.reverse();
        Some(commits)
    }

    /// Brings `commit` into the store, with all that it needs and that only `workspace` has.
    fn import(&self, workspace: &Path, commit: Oid) -> Result<()> {
        let copy = tempfile::TempDir::with_prefix_in("incoming-", &self.path)?;
        let source = UntrustedDir::open(workspace)?.open_dir(".git/objects")?;
        copy_object_files(&source, &UntrustedDir::open(&copy)?)?;

        let head = self.checkout.repository.head();
        let known = head.map(|head| format!("^{head}\n")).unwrap_or_default();
        let arguments = ["pack-objects", "-q", "--revs", "--local", "--stdout"];
        let mut pack = self.git_on(copy.path(), &arguments);
        pack.stdin = format!("{commit}\n{known}").into();
        let arguments = ["unpack-objects", "-q", "--strict"];
        let mut unpack = self.git_on(&self.object_directories[0], &arguments);
        unpack.stdin = pack.run(&self.checkout.git)?;
        unpack.run(&self.checkout.git)?;
        ensure!(self.objects()?.has(commit), "{commit} is not what it says");
        Ok(())
    }
}

/// Copies an object directory, but not links, pipes or `info`, whose files could lead git to other repositories.
pub(crate) fn copy_object_files(source: &UntrustedDir, target: &UntrustedDir) -> Result<()> {
    let mut room = MAX_OBJECT_BYTES;
    for directory in source.entries("")? {
        if directory.kind != Kind::Directory || directory.path.ends_with("info") {
            continue;
        }
        target.create_dir(&directory.path)?;
        for entry in source.entries(&directory.path)? {
            if entry.kind == Kind::File {
                let file = source.open_file(&entry.path)?;
                let size = file.metadata()?.len();
                ensure!(size <= room, "the workspace's objects are too large");
                room -= size;
                io::copy(
                    &mut file.take(size),
                    &mut target.create_new(&entry.path, 0o444)?,
                )?;
            }
        }
    }
    Ok(())
}
