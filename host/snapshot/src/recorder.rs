//! Snapshots around an agent's runs, and the sum of what changed during them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use alp_model::Error;
use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use crate::changes::{Change, ChangeKind, Changes};
use crate::git::GitRunner;
use crate::objects::{Edit, Objects};
use crate::repository::parse_id;
use crate::scanner::Scanner;
use crate::tree::{Blob, Mode};
use crate::{Repository, history, status};

/// Each path's first and latest content.
type Sum = BTreeMap<PathBuf, (Option<Blob>, Option<Blob>)>;

/// Charges the agent with what happens between each [`begin`](Self::begin) and
/// [`end`](Self::end), and with nothing that happens outside them.
pub struct Recorder {
    scanner: Scanner,
    launch_tree: Option<Oid>,
    span: Option<Span>,
    spans: usize,
    edited: Sum,
    committed: Sum,
    /// Nested repositories whose HEAD moved, from and to.
    moved: Sum,
    commit: Option<Oid>,
    nested: BTreeSet<PathBuf>,
    build_output: BTreeSet<PathBuf>,
}

/// How things stood at `begin`.
struct Span {
    head: Option<Oid>,
    nested_heads: BTreeMap<PathBuf, Option<Oid>>,
    build_output: BTreeSet<PathBuf>,
}

impl Recorder {
    /// `store` is a directory for this recorder alone, which no agent may write.
    pub fn new(
        repository: &Repository,
        workspace: &Path,
        store: &Path,
        git: GitRunner,
    ) -> Result<Self> {
        let scanner = Scanner::new(repository, workspace, store, git);
        Ok(Self {
            scanner: scanner.map_err(|error| failure(workspace, &error))?,
            launch_tree: None,
            span: None,
            spans: 0,
            edited: Sum::new(),
            committed: Sum::new(),
            moved: Sum::new(),
            commit: None,
            nested: BTreeSet::new(),
            build_output: BTreeSet::new(),
        })
    }

    /// Call before the agent starts. If the last span never ended, it goes on.
    pub fn begin(&mut self) -> Result<()> {
        self.open_span()
            .map_err(|error| failure(&self.scanner.workspace, &error))
    }

    /// Call once the agent's processes are dead, and before any check.
    pub fn end(&mut self) -> Result<Changes> {
        self.close_span()
            .map_err(|error| failure(&self.scanner.workspace, &error))
    }

    /// The id of the workspace's tree at the first `begin`.
    pub fn launch_tree(&self) -> Option<String> {
        self.launch_tree.map(|id| id.to_string())
    }

    /// The id of the workspace's tree now, to compare with [`Changes::after_tree`].
    pub fn current_tree(&mut self) -> Result<String> {
        let id = self.scan().and_then(|()| self.scanner.tree_id());
        Ok(id
            .map_err(|error| failure(&self.scanner.workspace, &error))?
            .to_string())
    }

    /// What `git status --porcelain` prints. It believes the repository, so it proves nothing.
    pub fn status_porcelain(&self) -> Result<Vec<u8>> {
        status::porcelain(&self.scanner)
    }

    fn scan(&mut self) -> Result<()> {
        let edits = self.scanner.scan()?;
        if self.span.is_some() {
            add(&mut self.edited, edits);
        }
        Ok(())
    }

    fn open_span(&mut self) -> Result<()> {
        if self.span.is_some() {
            return Ok(());
        }
        self.scan()?;
        if self.launch_tree.is_none() {
            let id = self.scanner.tree_id()?;
            self.scanner.tree.store(
                &self.scanner.objects()?,
                &self.scanner.store.repository.odb()?,
            )?;
            self.launch_tree = Some(id);
        }
        self.spans += 1;
        self.span = Some(Span {
            head: head(&self.scanner.repository),
            nested_heads: self.nested_heads(),
            build_output: self.scanner.build_output.clone(),
        });
        Ok(())
    }

    fn nested_heads(&self) -> BTreeMap<PathBuf, Option<Oid>> {
        let head_of = |path: &PathBuf| head(&Repository::at(&self.scanner.workspace.join(path))?);
        self.scanner
            .nested
            .iter()
            .map(|path| (path.clone(), head_of(path)))
            .collect()
    }

    fn close_span(&mut self) -> Result<Changes> {
        let launch_tree = self
            .launch_tree
            .context("no snapshot was taken before the run")?;
        self.scan()?;
        if let Some(span) = self.span.take() {
            self.note_commits(span.head)?;
            self.note_nested(&span.nested_heads)?;
            self.build_output.extend(
                self.scanner
                    .build_output
                    .difference(&span.build_output)
                    .cloned(),
            );
        }
        let objects = self.scanner.objects()?;
        let changes = self.list(&objects, launch_tree)?;
        self.keep_old_content(&objects, &changes)?;
        Ok(Changes {
            version: crate::changes::VERSION,
            object_directories: self.scanner.object_directories.clone(),
            prefix: self.scanner.prefix.clone(),
            before_tree: launch_tree,
            after_tree: self.scanner.tree_id()?.to_string(),
            commit: self.commit.map(|id| id.to_string()),
            changes,
            nested: self.nested.iter().cloned().collect(),
            ignored_directories: self.build_output.iter().cloned().collect(),
            objects: Default::default(),
        })
    }

    fn note_commits(&mut self, before: Option<Oid>) -> Result<()> {
        let after = head(&self.scanner.repository);
        if let Some(after) = after.filter(|after| Some(*after) != before) {
            let edits = history::committed(
                &self.scanner.objects()?,
                before,
                after,
                &self.scanner.prefix,
            )?;
            add(&mut self.committed, edits);
            self.commit = Some(after);
        }
        Ok(())
    }

    fn note_nested(&mut self, before: &BTreeMap<PathBuf, Option<Oid>>) -> Result<()> {
        self.nested
            .extend(before.keys().chain(&self.scanner.nested).cloned());
        for (path, after) in self.nested_heads() {
            let recorded = self.scanner.submodules.get(&path).copied();
            let before = match (before.get(&path), recorded) {
                (Some(before), _) => *before,
                (None, Some(commit)) => {
                    self.discount_checkout(&path, commit)?;
                    recorded
                }
                (None, None) => continue,
            };
            let [before, after] =
                [before, after].map(|id| id.map(|id| Blob::new(Mode::Submodule, id)));
            add(
                &mut self.moved,
                [Edit {
                    path,
                    before,
                    after,
                }],
            );
        }
        Ok(())
    }

    /// Checking out a submodule at its recorded commit changes nothing, to git or to us.
    fn discount_checkout(&mut self, path: &Path, commit: Oid) -> Result<()> {
        let Some(submodule) = Repository::at(&self.scanner.workspace.join(path)) else {
            return Ok(());
        };
        self.scanner
            .object_directories
            .push(submodule.common_dir.join("objects"));
        let objects = self.scanner.objects()?;
        let files = objects
            .commit(commit)
            .and_then(|commit| objects.compare(None, Some(commit.tree)));
        for file in files.unwrap_or_default() {
            match file.after {
                Some(blob) if blob.mode == Mode::Submodule => {
                    self.scanner
                        .submodules
                        .insert(path.join(file.path), blob.id);
                }
                blob => self.edited.entry(path.join(file.path)).or_default().0 = blob,
            }
        }
        Ok(())
    }

    fn list(&self, objects: &Objects, launch_tree: Oid) -> Result<Vec<Change>> {
        let mut changes = BTreeMap::new();
        for (path, &(before, after)) in &self.committed {
            // An ignored file is in no snapshot, so the commit is all that shows its content.
            let (before, after) = match self.scanner.tree.blob(path) {
                None if after.is_some() => (before, after),
                blob => (blob, blob),
            };
            let (path, kind) = (path.clone(), ChangeKind::Committed);
            changes.insert(
                path.clone(),
                Change {
                    path,
                    kind,
                    before,
                    after,
                    committed: true,
                },
            );
        }
        for (path, &(before, after)) in self.moved.iter().chain(&self.edited) {
            let kind = match (before, after) {
                _ if before == after => continue,
                // Undoing what a check did between two attempts is no change either.
                _ if self.spans > 1
                    && objects
                        .find(launch_tree, path)?
                        .filter(|blob| blob.mode != Mode::Directory)
                        == after =>
                {
                    continue;
                }
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let committed = self.committed.contains_key(path);
            changes.insert(
                path.clone(),
                Change {
                    path: path.clone(),
                    kind,
                    before,
                    after,
                    committed,
                },
            );
        }
        Ok(changes.into_values().collect())
    }

    /// The user's `git gc` may prune what we only borrowed.
    fn keep_old_content(&self, objects: &Objects, changes: &[Change]) -> Result<()> {
        let store = self.scanner.store.repository.odb()?;
        let sides = changes
            .iter()
            .filter(|change| change.before != change.after);
        for blob in sides
            .flat_map(|change| [change.before, change.after])
            .flatten()
        {
            // What is already lost is reported by whoever asks for it.
            if blob.mode != Mode::Submodule
                && !store.exists(blob.id)
                && let Ok(content) = objects.read(blob.id)
            {
                store.write(ObjectType::Blob, &content)?;
            }
        }
        Ok(())
    }
}

fn head(repository: &Repository) -> Option<Oid> {
    parse_id(repository.head()?.as_bytes())
}

fn add(sum: &mut Sum, edits: impl IntoIterator<Item = Edit>) {
    for edit in edits {
        sum.entry(edit.path).or_insert((edit.before, None)).1 = edit.after;
    }
}

fn failure(workspace: &Path, cause: &anyhow::Error) -> anyhow::Error {
    let message = format!(
        "cannot take a snapshot of {}: {cause:#}",
        workspace.display()
    );
    let hint = "check that `git status` works there, and that alp's state directory has room";
    Error::new("SNAPSHOT_FAILED", message).hint(hint).into()
}
