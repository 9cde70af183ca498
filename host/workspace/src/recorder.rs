//! Snapshots around an agent's runs, and the sum of what changed during them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use alp_model::{Code, Error};
use anyhow::{Context, Result};
use git2::{ObjectType, Oid};

use crate::changes::{Change, ChangeKind, Changes};
use crate::git::GitRunner;
use crate::journal::{ByPath, Journal, Span, unite};
use crate::objects::{Edit, Objects};
use crate::repository::parse_id;
use crate::scanner::Scanner;
use crate::tree::{Blob, Id, Mode};
use crate::{Repository, history, status};

/// Charges the agent with what happens between each [`begin`](Self::begin) and
/// [`end`](Self::end), and with nothing that happens outside them.
pub struct Recorder {
    scanner: Scanner,
    /// None until the first `begin` on this store.
    journal: Option<Journal>,
}

impl Recorder {
    /// `store` is a directory that no agent may write, used by one recorder at a time. On a store
    /// that was used before, this one carries on, even if the last was killed in mid-run.
    pub fn new(
        repository: &Repository,
        workspace: &Path,
        store: &Path,
        git: GitRunner,
    ) -> Result<Self> {
        let open = || {
            let journal = Journal::load(store)?;
            let rules = journal.as_ref().map(|journal| &journal.launch_rules);
            let scanner = Scanner::new(repository, workspace, store, git, rules)?;
            Ok(Self { scanner, journal })
        };
        open().map_err(|error| failure(workspace, &error))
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
        Some(self.journal.as_ref()?.launch_tree.0.to_string())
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
        let is_first = !self.scanner.has_scanned();
        let mut edits = self.scanner.scan()?;
        let Some(Journal { open, edited, .. }) = &mut self.journal else {
            return Ok(());
        };
        let tree = |scanner: &Scanner, path: &Path| scanner.tree.blob(path);
        match open {
            Some(span) if is_first => {
                // The process that opened this span is gone, and its snapshot is only on disk.
                let now = self.scanner.store_tree()?;
                edits = self
                    .scanner
                    .objects()?
                    .compare(Some(span.tree.0), Some(now))?;
                edits
                    .iter_mut()
                    .for_each(|edit| edit.after = tree(&self.scanner, &edit.path));
                edited.add(edits);
            }
            Some(_) => edited.add(edits),
            // What someone has put back since is no longer the agent's change.
            None => edited
                .0
                .retain(|path, (before, _)| *before != tree(&self.scanner, path)),
        }
        Ok(())
    }

    fn open_span(&mut self) -> Result<()> {
        self.scan()?;
        let scanner = &mut self.scanner;
        let tree = Id(scanner.store_tree()?);
        let journal = self
            .journal
            .get_or_insert_with(|| Journal::new(tree, scanner.launch_rules()));
        if journal.open.is_none() {
            journal.spans += 1;
            journal.open = Some(Span {
                tree,
                head: head(&scanner.repository),
                nested_heads: nested_heads(scanner),
                build_output: scanner.build_output.iter().cloned().collect(),
            });
            journal.save(&scanner.store.path)?;
        }
        Ok(())
    }

    fn close_span(&mut self) -> Result<Changes> {
        self.scan()?;
        let scanner = &mut self.scanner;
        let journal = self
            .journal
            .as_mut()
            .context("no snapshot was taken before the run")?;
        if let Some(span) = journal.open.clone() {
            if let Some(after) = head(&scanner.repository).filter(|after| Some(*after) != span.head)
            {
                let before = span.head.map(|id| id.0);
                journal.committed.add(history::committed(
                    &scanner.objects()?,
                    before,
                    after.0,
                    &scanner.prefix,
                )?);
                journal.commit = Some(after);
            }
            note_nested(scanner, journal, span.nested_heads.0)?;
            let is_new = |path: &&PathBuf| span.build_output.binary_search(path).is_err();
            unite(
                &mut journal.build_output,
                scanner.build_output.iter().filter(is_new).cloned(),
            );
            journal.open = None;
        }
        let objects = scanner.objects()?;
        let changes = list(scanner, journal, &objects)?;
        keep_content(scanner, &objects, &changes)?;
        journal.save(&scanner.store.path)?;
        Ok(Changes {
            version: crate::changes::VERSION,
            object_directories: scanner.object_directories.clone(),
            prefix: scanner.prefix.clone(),
            before_tree: journal.launch_tree.0,
            after_tree: scanner.tree_id()?.to_string(),
            commit: journal.commit.map(|id| id.0.to_string()),
            changes,
            nested: journal.nested.clone(),
            ignored_directories: journal.build_output.clone(),
            objects: Default::default(),
        })
    }
}

fn head(repository: &Repository) -> Option<Id> {
    parse_id(repository.head()?.as_bytes()).map(Id)
}

fn nested_heads(scanner: &Scanner) -> ByPath<Option<Id>> {
    let head_of = |path| head(&Repository::at(&scanner.workspace.join(path))?);
    ByPath(
        scanner
            .nested
            .iter()
            .map(|path| (path.clone(), head_of(path)))
            .collect(),
    )
}

fn note_nested(
    scanner: &mut Scanner,
    journal: &mut Journal,
    before: BTreeMap<PathBuf, Option<Id>>,
) -> Result<()> {
    unite(
        &mut journal.nested,
        before.keys().chain(&scanner.nested).cloned(),
    );
    for (path, after) in nested_heads(scanner).0 {
        let before = match (before.get(&path), scanner.submodules.get(&path).copied()) {
            (Some(before), _) => *before,
            (None, Some(recorded)) => {
                discount_checkout(scanner, journal, &path, recorded)?;
                Some(Id(recorded))
            }
            (None, None) => continue,
        };
        let [before, after] =
            [before, after].map(|id| id.map(|id| Blob::new(Mode::Submodule, id.0)));
        journal.moved.add([Edit {
            path,
            before,
            after,
        }]);
    }
    Ok(())
}

/// Checking out a submodule at its recorded commit changes nothing, to git or to us.
fn discount_checkout(
    scanner: &mut Scanner,
    journal: &mut Journal,
    path: &Path,
    commit: Oid,
) -> Result<()> {
    let Some(submodule) = Repository::at(&scanner.workspace.join(path)) else {
        return Ok(());
    };
    scanner
        .object_directories
        .push(submodule.common_dir.join("objects"));
    let objects = scanner.objects()?;
    let files = objects
        .commit(commit)
        .and_then(|commit| objects.compare(None, Some(commit.tree)));
    for file in files.unwrap_or_default() {
        let path = path.join(file.path);
        match file.after {
            Some(blob) if blob.mode == Mode::Submodule => {
                scanner.submodules.insert(path, blob.id);
            }
            blob => journal.edited.0.entry(path).or_default().0 = blob,
        }
    }
    Ok(())
}

fn list(scanner: &Scanner, journal: &Journal, objects: &Objects) -> Result<Vec<Change>> {
    let mut changes = BTreeMap::new();
    for (path, &(before, after)) in &journal.committed.0 {
        // An ignored file is in no snapshot, so the commit is all that shows its content.
        let sides = match scanner.tree.blob(path) {
            None if after.is_some() && !journal.edited.0.contains_key(path) => (before, after),
            blob => (blob, blob),
        };
        changes.insert(path, Change::new(path, ChangeKind::Committed, sides, true));
    }
    let at_launch = |path| {
        let found = objects.find(journal.launch_tree.0, path)?;
        anyhow::Ok(found.filter(|blob| blob.mode != Mode::Directory))
    };
    for (path, &(before, after)) in journal.moved.0.iter().chain(&journal.edited.0) {
        // Undoing what a check did between two attempts is no change either.
        if before != after && (journal.spans == 1 || at_launch(path)? != after) {
            let committed = journal.committed.0.contains_key(path);
            changes.insert(
                path,
                Change::new(
                    path,
                    ChangeKind::of(before, after),
                    (before, after),
                    committed,
                ),
            );
        }
    }
    Ok(changes.into_values().collect())
}

/// The user's `git gc` may prune what we only borrowed.
fn keep_content(scanner: &Scanner, objects: &Objects, changes: &[Change]) -> Result<()> {
    let store = scanner.store.repository.odb()?;
    let differing = changes
        .iter()
        .filter(|change| change.before != change.after);
    for blob in differing
        .flat_map(|change| [change.before, change.after])
        .flatten()
    {
        // What is already lost is reported to whoever asks for it.
        if blob.mode != Mode::Submodule
            && !store.exists(blob.id)
            && let Ok(content) = objects.read(blob.id)
        {
            store.write(ObjectType::Blob, &content)?;
        }
    }
    Ok(())
}

fn failure(workspace: &Path, cause: &anyhow::Error) -> anyhow::Error {
    let message = format!(
        "cannot take a snapshot of {}: {cause:#}",
        workspace.display()
    );
    let hint = "check that `git status` works there, and that alp's state directory has room";
    Error::new(Code::SnapshotFailed, message).hint(hint).into()
}
