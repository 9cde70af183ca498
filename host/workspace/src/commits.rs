//! Reading a worker's commits, and making commits in the user's repository.

use std::fs;
use std::path::Path;

use alp_model::ids::TreeId;
use alp_model::text::{listed, sha256};
use alp_model::{Code, Error};
use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Oid};

use crate::objects::Objects;
use crate::repository::parse_id;
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::Mode;

/// More than this many are squashed.
const MAX_COMMITS: usize = 200;

pub struct Commit {
    pub message: String,
    pub parent_tree: TreeId,
    pub tree: TreeId,
}

impl Snapshots {
    /// Also reads the objects that were made in `workspace`.
    #[must_use]
    pub fn borrowing(&self, workspace: &Path) -> Self {
        let mut wider = self.clone();
        wider
            .object_directories
            .push(workspace.join(".git/objects"));
        wider
    }

    /// Oldest first. None unless a straight line leads from `start` to `end`.
    pub fn commits_between(&self, start: &str, end: &str) -> Option<Vec<Commit>> {
        let (objects, start) = (self.objects().ok()?, parse_id(start.as_bytes())?);
        let (mut id, mut commits) = (parse_id(end.as_bytes())?, Vec::new());
        while id != start {
            let (commit, text) = (objects.commit(id).ok()?, objects.read(id).ok()?);
            let text = String::from_utf8_lossy(&text);
            let (header, message) = text.split_once("\n\n")?;
            id = commit.first_parent.filter(|_| {
                header.matches("\nparent ").count() == 1 && commits.len() < MAX_COMMITS
            })?;
            commits.insert(
                0,
                Commit {
                    message: message.to_owned(),
                    parent_tree: tree_id(objects.commit(id).ok()?.tree),
                    tree: tree_id(commit.tree),
                },
            );
        }
        Some(commits)
    }

    /// Made as the user, and signed if that is what the user does. No branch moves.
    pub fn commit(&self, tree: &TreeId, parent: &str, message: &str) -> Result<String> {
        let (checkout, objects) = (&self.checkout, self.objects()?);
        let edits = objects.compare(Some(oid(&self.tree_of_commit(parent)?)?), Some(oid(tree)?))?;
        let is_submodule = |edit: &&crate::objects::Edit| {
            edit.after
                .or(edit.before)
                .is_some_and(|blob| blob.mode == Mode::Submodule)
        };
        let inner: Vec<_> = edits
            .iter()
            .filter(is_submodule)
            .map(|edit| &edit.path)
            .collect();
        if !inner.is_empty() {
            let message = format!(
                "the work changes a repository inside this one, which a commit cannot carry: {}",
                listed(&inner, 10)
            );
            return Err(Error::new(Code::ApplyIncomplete, message)
                .hint("plain `alp gate apply` brings the files")
                .into());
        }
        let make = || {
            let theirs = Objects::open(
                checkout.repository.format(),
                &checkout.repository.object_directories(),
            )?;
            let mut missing = Vec::new();
            collect_missing(&objects, &theirs, oid(tree)?, &mut missing)?;
            self.hand_over(&objects, &missing)?;
            let mut arguments = vec!["commit-tree", "-p", parent, &tree.0];
            arguments.extend(
                checkout
                    .flag("commit.gpgsign")
                    .unwrap_or(false)
                    .then_some("-S"),
            );
            anyhow::Ok(
                String::from_utf8(checkout.as_user(&arguments, message.into())?)?
                    .trim()
                    .to_owned(),
            )
        };
        make().map_err(|error| {
            Error::new(
                Code::CommitFailed,
                format!("cannot make a commit: {error:#}"),
            )
            .hint("nothing was changed; check that `git commit` works here")
            .into()
        })
    }

    /// Copies objects into the user's repository, with the LFS content that they point at.
    fn hand_over(&self, objects: &Objects, ids: &[Oid]) -> Result<()> {
        let (store, common) = (self.store()?, &self.checkout.repository.common_dir);
        let own = store.repository.odb()?;
        for &id in ids {
            let object = objects.odb.read(id)?;
            own.write(object.kind(), object.data())?;
            if let Some(digest) =
                lfs_digest(object.data()).filter(|_| object.kind() == ObjectType::Blob)
            {
                self.hand_over_lfs(digest, common)?;
            }
        }
        let list: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let mut pack = crate::GitCall::new(
            &self.checkout.repository,
            &["pack-objects", "-q", "--stdout"],
        )
        .variable("GIT_OBJECT_DIRECTORY", &self.object_directories[0]);
        (pack.confined, pack.stdin) = (false, list.into());
        self.checkout
            .as_user(
                &["unpack-objects", "-q", "--strict"],
                pack.run(&self.checkout.git)?,
            )
            .map(drop)
    }

    fn hand_over_lfs(&self, digest: &str, git_dir: &Path) -> Result<()> {
        let name = format!("lfs/objects/{}/{}/{digest}", &digest[..2], &digest[2..4]);
        let (place, mut stores) = (
            git_dir.join(&name),
            self.object_directories
                .iter()
                .map(|objects| objects.with_file_name(&name)),
        );
        let Some(source) = stores
            .find(|source| source.is_file())
            .filter(|_| !place.exists())
        else {
            return Ok(());
        };
        let (content, partial) = (fs::read(source)?, place.with_extension("partial"));
        ensure!(
            sha256(&content) == digest,
            "the LFS object {digest} is damaged"
        );
        fs::create_dir_all(place.with_file_name(""))?;
        fs::write(&partial, content)?;
        Ok(fs::rename(partial, place)?)
    }
}

fn lfs_digest(content: &[u8]) -> Option<&str> {
    let pointer = str::from_utf8(content)
        .ok()
        .filter(|text| text.len() < 1024 && text.starts_with("version https://git-lfs"))?;
    let digest = pointer
        .lines()
        .find_map(|line| line.strip_prefix("oid sha256:"))?;
    (digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(digest)
}

/// What `tree` holds and `theirs` lacks.
fn collect_missing(
    objects: &Objects,
    theirs: &Objects,
    tree: Oid,
    missing: &mut Vec<Oid>,
) -> Result<()> {
    if theirs.has(tree) {
        return Ok(());
    }
    for (name, blob) in objects.entries(tree)? {
        match blob.mode {
            Mode::Directory => collect_missing(objects, theirs, blob.id, missing)?,
            Mode::Submodule => {}
            _ if theirs.has(blob.id) => {}
            _ => missing.push((!objects.is_opaque(blob)).then_some(blob.id).with_context(
                || {
                    format!(
                        "{} was too large or unreadable, so its content was not kept",
                        name.display()
                    )
                },
            )?),
        }
    }
    missing.push(tree);
    Ok(())
}
