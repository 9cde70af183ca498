//! The difference between two snapshots.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use alp_model::text;
use anyhow::{Context, Result, ensure};
use git2::{ObjectType, Oid};
use serde::{Deserialize, Serialize};

use crate::journal::unite;
use crate::objects::Objects;
use crate::patch::{self, FileDiff};
use crate::tree::{Blob, Mode, OPAQUE_MARK, hex_id};

/// Of the serialized form.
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
    /// Relative to the workspace.
    #[serde(with = "text::path")]
    pub path: PathBuf,
    pub kind: ChangeKind,
    pub(crate) before: Option<Blob>,
    pub(crate) after: Option<Blob>,
    pub(crate) committed: bool,
}

impl ChangeKind {
    pub(crate) fn of(before: Option<Blob>, after: Option<Blob>) -> Self {
        match (before, after) {
            _ if before == after => Self::Committed,
            (None, _) => Self::Added,
            (_, None) => Self::Deleted,
            _ => Self::Modified,
        }
    }
}

impl Change {
    pub(crate) fn new(
        path: &Path,
        kind: ChangeKind,
        (before, after): (Option<Blob>, Option<Blob>),
        committed: bool,
    ) -> Self {
        Self {
            path: path.to_owned(),
            kind,
            before,
            after,
            committed,
        }
    }

    fn side(&self, side: Side) -> Option<Blob> {
        let blob = match side {
            Side::Before => self.before,
            Side::After => self.after,
        };
        blob.filter(|blob| blob.mode != Mode::Submodule)
    }
}

/// A later process can use it for as long as the recorder's store exists.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Changes {
    pub(crate) version: u32,
    #[serde(with = "text::paths")]
    pub(crate) object_directories: Vec<PathBuf>,
    #[serde(with = "text::path")]
    pub(crate) prefix: PathBuf,
    #[serde(with = "hex_id")]
    pub(crate) before_tree: Oid,
    pub(crate) after_tree: String,
    pub(crate) commit: Option<String>,
    /// Sorted by path.
    pub(crate) changes: Vec<Change>,
    #[serde(with = "text::paths")]
    pub(crate) nested: Vec<PathBuf>,
    #[serde(with = "text::paths")]
    pub(crate) ignored_directories: Vec<PathBuf>,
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

impl Changes {
    /// Each changed file, also inside submodules and nested repositories, and each of those
    /// whose HEAD moved.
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

    /// The id of the whole workspace's tree when the run ended.
    pub fn after_tree(&self) -> &str {
        &self.after_tree
    }

    /// Build output that the run both made and ignored. Its files are not in [`Self::list`].
    pub fn ignored_directories(&self) -> &[PathBuf] {
        &self.ignored_directories
    }

    /// Only the changes whose workspace-relative path `keep` accepts.
    pub fn restricted_to(&self, keep: impl Fn(&Path) -> bool) -> Result<Self> {
        let mut kept = self.clone();
        kept.changes.retain(|change| keep(&change.path));
        kept.ignored_directories.retain(|path| keep(path));
        let commits = |changes: &Self| changes.changes.iter().any(|change| change.committed);
        if commits(self) && !commits(&kept) {
            kept.commit = None;
        }
        Ok(kept)
    }

    /// The sum of this run and a later one in the same working tree. If their workspaces differ,
    /// its paths start at the top of the repository, and it knows only the files that changed.
    pub fn followed_by(&self, later: &Self) -> Result<Self> {
        if self.prefix != later.prefix {
            return self.seen_from_top()?.followed_by(&later.seen_from_top()?);
        }
        let mut sum = self.clone();
        sum.changes
            .retain(|change| later.change(&change.path).is_none());
        for last in &later.changes {
            sum.changes.push(match self.change(&last.path) {
                Some(first) if last.kind == ChangeKind::Committed => Change {
                    committed: true,
                    ..first.clone()
                },
                Some(first) if first.kind != ChangeKind::Committed => {
                    let kind = ChangeKind::of(first.before, last.after);
                    Change::new(
                        &last.path,
                        kind,
                        (first.before, last.after),
                        first.committed || last.committed,
                    )
                }
                first => Change {
                    committed: first.is_some() || last.committed,
                    ..last.clone()
                },
            });
        }
        sum.changes
            .retain(|change| change.committed || change.kind != ChangeKind::Committed);
        sum.changes.sort_by(|a, b| a.path.cmp(&b.path));
        unite(
            &mut sum.object_directories,
            later.object_directories.clone(),
        );
        unite(&mut sum.nested, later.nested.clone());
        unite(
            &mut sum.ignored_directories,
            later.ignored_directories.clone(),
        );
        sum.after_tree.clone_from(&later.after_tree);
        sum.commit = later.commit.clone().or(sum.commit);
        sum.objects = OpenedOnce::default();
        Ok(sum)
    }

    fn seen_from_top(&self) -> Result<Self> {
        let mut moved = self.clone();
        let prefix = std::mem::take(&mut moved.prefix);
        let changed = moved.changes.iter_mut().map(|change| &mut change.path);
        for path in changed
            .chain(&mut moved.nested)
            .chain(&mut moved.ignored_directories)
        {
            *path = prefix.join(&path);
        }
        moved.before_tree =
            Oid::hash_object_ext(ObjectType::Tree, b"", self.before_tree.object_format())?;
        Ok(moved)
    }

    /// Every file on one side, changed or not.
    pub fn files(&self, side: Side) -> Result<Vec<PathBuf>> {
        let at_launch = self.objects()?.compare(None, Some(self.before_tree))?;
        let mut paths: BTreeSet<_> = at_launch.into_iter().map(|file| file.path).collect();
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
            None => self.objects()?.find(self.before_tree, path)?,
        };
        let Some(blob) = blob.filter(|blob| blob.mode != Mode::Directory) else {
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
        let (mut notes, mut patch) = (Vec::new(), Vec::new());
        for change in self
            .changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Committed)
        {
            let path = self.prefix.join(&change.path);
            let objects = self.objects()?;
            let lacks_content = |blob: &Blob| {
                matches!(blob.mode, Mode::Opaque | Mode::Submodule) || objects.is_too_large(blob.id)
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
