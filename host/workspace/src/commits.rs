//! Making commits in the user's repository.

use alp_model::ids::TreeId;
use alp_model::text::listed;
use alp_model::{Code, Error};
use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use crate::lfs::LfsPointer;
use crate::objects::Objects;
use crate::snapshots::{Snapshots, oid};
use crate::tree::Mode;

impl Snapshots {
    /// Makes a commit as the user, signed if the user's settings ask for that. No branch moves.
    pub fn commit(&self, tree: &TreeId, parent: &str, message: &str) -> Result<String> {
        self.commit_on(tree, &[parent], message)
    }

    pub fn commit_on(&self, tree: &TreeId, parents: &[&str], message: &str) -> Result<String> {
        let parent = parents.first().context("the commit has no parent")?;
        let checkout = &self.checkout;
        let objects = self.objects()?;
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
        // A merge may change a submodule, because that change is already in one of its parents.
        if !inner.is_empty() && parents.len() == 1 {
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
            let mut arguments = vec!["commit-tree", &tree.0];
            arguments.extend(parents.iter().flat_map(|parent| ["-p", *parent]));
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
        let store = self.store()?;
        let own = store.repository.odb()?;
        for &id in ids {
            let object = objects.odb.read(id)?;
            own.write(object.kind(), object.data())?;
            if let Some(pointer) =
                LfsPointer::parse(object.data()).filter(|_| object.kind() == ObjectType::Blob)
            {
                self.hand_over_lfs(&pointer)?;
            }
        }
        let list: String = ids.iter().map(|id| format!("{id}\n")).collect();
        let mut pack = crate::GitCall::new(
            &self.checkout.repository,
            &["pack-objects", "-q", "--stdout"],
        )
        .variable("GIT_OBJECT_DIRECTORY", &self.object_directories[0]);
        pack.confined = false;
        pack.stdin = list.into();
        self.checkout
            .as_user(
                &["unpack-objects", "-q", "--strict"],
                pack.run(&self.checkout.git)?,
            )
            .map(drop)
    }
}

/// Collects the objects of `tree` that `theirs` lacks.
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
