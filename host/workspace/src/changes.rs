//! The difference between two snapshots.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, OnceLock};

use alp_model::ids::TreeId;
use alp_model::text;
use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Oid};
use serde::{Deserialize, Serialize};

use crate::objects::{Edit, Objects};
use crate::patch::{self, FileDiff};
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::{Blob, Mode, OPAQUE_MARK, hex_id};

/// The version of the serialized form of [`Changes`].
pub(crate) const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    /// Part of a commit made during the run, but with the content it had at launch.
    Committed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    Before,
    After,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// Relative to the workspace; it starts with `..` if it lies outside.
    #[serde(with = "text::path")]
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub(crate) before: Option<Blob>,
    pub(crate) after: Option<Blob>,
    pub(crate) committed: bool,
}

impl Change {
    fn side(&self, side: Side) -> Option<Blob> {
        let blob = match side {
            Side::Before => self.before,
            Side::After => self.after,
        };
        blob.filter(|blob| blob.mode != Mode::Submodule)
    }
}

/// The changes between two trees. A later process can use a serialized copy as long as the recorder's store exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    pub(crate) version: u32,
    #[serde(with = "text::paths")]
    pub(crate) object_directories: Vec<PathBuf>,
    #[serde(with = "text::path")]
    pub(crate) prefix: PathBuf,
    #[serde(with = "hex_id")]
    pub(crate) before_tree: Oid,
    pub(crate) after_tree: TreeId,
    /// The whole repository's tree before the changes. `before_tree` is the workspace's part of it.
    #[serde(default)]
    pub(crate) base: Option<TreeId>,
    pub(crate) commit: Option<String>,
    /// Sorted by path.
    pub(crate) changes: Vec<Change>,
    #[serde(with = "text::paths")]
    pub(crate) nested: Vec<PathBuf>,
    #[serde(with = "text::paths")]
    pub(crate) ignored_directories: Vec<PathBuf>,
    /// Paths that checks changed, and that no agent has changed since.
    #[serde(default, with = "text::paths")]
    pub(crate) leftovers: Vec<PathBuf>,
    #[serde(skip)]
    pub(crate) objects: OpenedOnce,
}

#[derive(Clone, Default)]
pub(crate) struct OpenedOnce(Arc<OnceLock<Objects>>);

impl fmt::Debug for OpenedOnce {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

/// Converts `path` from relative to the top of the repository to relative to the workspace at `prefix`.
pub fn from_workspace(prefix: &Path, path: &Path) -> PathBuf {
    let shared = prefix.iter().zip(path).take_while(|(a, b)| a == b).count();
    let up = prefix.iter().skip(shared).map(|_| "..".as_ref());
    up.chain(path.iter().skip(shared)).collect()
}

pub fn from_top(prefix: &Path, path: &Path) -> PathBuf {
    let up = path
        .components()
        .take_while(|step| *step == Component::ParentDir)
        .count();
    let kept = prefix.iter().count().saturating_sub(up);
    prefix
        .iter()
        .take(kept)
        .chain(path.iter().skip(up))
        .collect()
}

impl Snapshots {
    /// The changes from `base` to `tree`, with paths relative to the workspace at `prefix`.
    pub fn changes(&self, base: &TreeId, tree: &TreeId, prefix: &Path) -> Result<Changes> {
        let objects = self.objects()?;
        let store = self.store()?;
        let odb = store.repository.odb()?;
        let mut changes = Vec::new();
        for Edit {
            path,
            before,
            after,
        } in objects.compare(Some(oid(base)?), Some(oid(tree)?))?
        {
            // Copy borrowed blobs into the store, since the user's `git gc` may prune them. A blob that is already lost gives an
            // error only when someone reads it.
            for blob in [before, after].into_iter().flatten() {
                if blob.mode != Mode::Submodule
                    && !odb.exists(blob.id)
                    && let Ok(content) = objects.read(blob.id)
                {
                    odb.write(ObjectType::Blob, &content)?;
                }
            }
            let kind = match (before, after) {
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            changes.push(Change {
                path: from_workspace(prefix, &path),
                kind,
                before,
                after,
                committed: false,
            });
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        let part = objects
            .find(oid(base)?, prefix)?
            .and_then(|blob| objects.tree_of(blob));
        Ok(Changes {
            version: VERSION,
            object_directories: self.object_directories.clone(),
            prefix: prefix.to_owned(),
            before_tree: part.unwrap_or(Oid::hash_object_ext(ObjectType::Tree, b"", store.format)?),
            after_tree: tree.clone(),
            base: Some(base.clone()),
            commit: None,
            changes,
            nested: Vec::new(),
            ignored_directories: Vec::new(),
            leftovers: Vec::new(),
            objects: OpenedOnce::default(),
        })
    }

    /// Applies `changes` to `tree`, and returns the new tree.
    pub fn with_changes(&self, tree: &TreeId, changes: &Changes) -> Result<TreeId> {
        let edited = changes
            .changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Committed);
        let edits: Vec<_> = edited
            .map(|change| (from_top(&changes.prefix, &change.path), change.after))
            .collect();
        let edits: Vec<_> = edits
            .iter()
            .map(|(path, blob)| (path.as_path(), *blob))
            .collect();
        Ok(tree_id(self.edit(oid(tree)?, &edits)?))
    }
}

impl Changes {
    /// Every changed file, including those inside submodules and nested repositories, and each such repository whose HEAD moved.
    pub fn list(&self) -> &[Change] {
        &self.changes
    }

    /// The changed paths as git names them: a submodule or nested repository is one path.
    pub fn paths(&self) -> Vec<PathBuf> {
        let outermost = |change: &Change| {
            let nested = self
                .nested
                .iter()
                .find(|nested| change.path.starts_with(nested));
            nested.unwrap_or(&change.path).clone()
        };
        let paths: BTreeSet<_> = self.changes.iter().map(outermost).collect();
        paths.into_iter().collect()
    }

    /// The new HEAD, if the run moved it.
    pub fn commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// The repository's tree with the changes.
    pub fn tree(&self) -> &TreeId {
        &self.after_tree
    }

    /// The repository's tree without the changes.
    pub fn base(&self) -> Option<&TreeId> {
        self.base.as_ref()
    }

    /// The changes without the files that checks left behind.
    #[must_use]
    pub fn by_agents(&self) -> Self {
        self.restricted_to(|path| {
            self.leftovers
                .binary_search_by(|left| left.as_path().cmp(path))
                .is_err()
        })
    }

    /// Build output that the run both made and ignored. Its files are not in [`Self::list`].
    pub fn ignored_directories(&self) -> &[PathBuf] {
        &self.ignored_directories
    }

    /// Only the changes whose workspace-relative path `keep` accepts.
    #[must_use]
    pub fn restricted_to(&self, keep: impl Fn(&Path) -> bool) -> Self {
        let mut kept = self.clone();
        kept.changes.retain(|change| keep(&change.path));
        kept.ignored_directories.retain(|path| keep(path));
        let commits = |changes: &Self| changes.changes.iter().any(|change| change.committed);
        if commits(self) && !commits(&kept) {
            kept.commit = None;
        }
        kept
    }

    /// Every file on one side, changed or not.
    pub fn files(&self, side: Side) -> Result<Vec<PathBuf>> {
        let at_launch = self.objects()?.compare(None, Some(self.before_tree))?;
        let files = at_launch
            .into_iter()
            .filter(|file| file.after.is_some_and(|blob| blob.mode != Mode::Submodule));
        let mut paths: BTreeSet<_> = files.map(|file| file.path).collect();
        for change in &self.changes {
            match change.side(side) {
                Some(_) => paths.insert(change.path.clone()),
                None => paths.remove(&change.path),
            };
        }
        Ok(paths.into_iter().collect())
    }

    /// The content as git would store it; none if there is no such file on that side.
    pub fn read(&self, path: &Path, side: Side) -> Result<Option<Vec<u8>>> {
        let blob = match self.change(path) {
            Some(change) => change.side(side),
            None => match self.base.as_ref().filter(|_| path.starts_with("..")) {
                Some(base) => self
                    .objects()?
                    .find(oid(base)?, &from_top(&self.prefix, path))?,
                None => self.objects()?.find(self.before_tree, path)?,
            },
        };
        let Some(blob) =
            blob.filter(|blob| !matches!(blob.mode, Mode::Directory | Mode::Submodule))
        else {
            return Ok(None);
        };
        let content = self.objects()?.read(blob.id);
        let content = content.with_context(|| format!("cannot read {}", path.display()))?;
        let opaque = content.starts_with(OPAQUE_MARK.as_bytes());
        ensure!(
            !opaque,
            "{} was too large or unreadable, so its content was not kept",
            path.display()
        );
        Ok(Some(content))
    }

    /// Empty for a path that did not change.
    pub fn diff(&self, path: &Path) -> Result<FileDiff> {
        if self
            .change(path)
            .is_none_or(|change| change.before == change.after)
        {
            return Ok(FileDiff::default());
        }
        let before = self.read(path, Side::Before)?.unwrap_or_default();
        patch::lines(&before, &self.read(path, Side::After)?.unwrap_or_default())
    }

    /// A patch that `git apply -R` undoes. Its paths start at the top of the repository.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let mut notes = Vec::new();
        let mut patch = Vec::new();
        for change in self
            .changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Committed)
        {
            let path = from_top(&self.prefix, &change.path);
            let objects = self.objects()?;
            let lacks_content = |blob: &Blob| {
                blob.mode == Mode::Submodule
                    || objects.is_opaque(*blob)
                    || objects.is_too_large(blob.id)
            };
            match change.before.iter().chain(&change.after).any(lacks_content) {
                true => patch::write_omission(&mut notes, &path, change.after)?,
                false => patch::write(&mut patch, objects, &path, change.before, change.after)
                    .with_context(|| format!("cannot show the change to {}", path.display()))?,
            }
        }
        notes.append(&mut patch);
        Ok(notes)
    }

    fn change(&self, path: &Path) -> Option<&Change> {
        let index = self
            .changes
            .binary_search_by(|change| change.path.as_path().cmp(path));
        self.changes.get(index.ok()?)
    }

    fn objects(&self) -> Result<&Objects> {
        if let Some(objects) = self.objects.0.get() {
            return Ok(objects);
        }
        ensure!(
            self.version <= VERSION,
            "these changes were recorded by a newer alp"
        );
        let objects = Objects::open(self.before_tree.object_format(), &self.object_directories)?;
        Ok(self.objects.0.get_or_init(|| objects))
    }
}
