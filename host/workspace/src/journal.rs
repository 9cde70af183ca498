//! What a recorder has seen so far, kept in its store so that a later process can carry on.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_fs::own;
use anyhow::{Result, ensure};
use git2::Oid;
use serde::{Deserialize, Serialize};

use crate::files::ByPath;
use crate::ignores::SavedRules;
use crate::snapshots::Snapshots;
use crate::tree::{Blob, Id};

const VERSION: u32 = 2;
const FILE: &str = "journal.json";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Writer {
    Agent,
    Check,
}

/// Each path's first and latest content.
pub type Sum = ByPath<(Option<Blob>, Option<Blob>)>;

#[derive(Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    /// The working tree as it would be if no agent or check had written there.
    pub base: Id,
    /// The working tree as of the last snapshot.
    pub last: Id,
    pub launch_rules: SavedRules,
    /// In seconds since 1970.
    pub launched_at: u32,
    /// The writer that may be at work now, and HEAD when it began.
    pub open: Option<(Writer, Option<Id>)>,
    pub committed: Sum,
    pub commit: Option<Id>,
    /// The forbidden paths that are in no tree, each with its digest in the base and at the last snapshot.
    pub unseen: ByPath<(Option<String>, Option<String>)>,
    /// Paths that checks changed, and that no agent has changed since.
    pub leftovers: ByPath<()>,
    /// Newly ignored directories, and whether a writer made each.
    pub build_output: ByPath<bool>,
}

/// The journal format of alp 0.1: the accumulated edits, with paths relative to the workspace.
#[derive(Deserialize)]
struct FirstFormatJournal {
    open: Option<FirstFormatWrites>,
    edited: Sum,
}

#[derive(Deserialize)]
struct FirstFormatWrites {
    tree: Id,
}

#[derive(Deserialize)]
pub struct Saved {
    version: u32,
    pub launch_rules: SavedRules,
    #[serde(default)]
    pub launched_at: u32,
    #[serde(skip)]
    text: Vec<u8>,
}

impl Saved {
    pub fn read(store: &Path) -> Result<Option<Self>> {
        let text = match own::read(store.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => text?,
        };
        let saved: Self = serde_json::from_slice(&text)?;
        ensure!(
            saved.version <= VERSION,
            "its earlier snapshots are from a newer alp"
        );
        Ok(Some(Self { text, ..saved }))
    }

    /// Parses the journal, converting an old one. `now` is the current working tree, and `prefix` is the workspace's path in it.
    pub fn journal(self, snapshots: &Snapshots, now: Oid, prefix: &Path) -> Result<Journal> {
        if self.version == VERSION {
            return Ok(serde_json::from_slice(&self.text)?);
        }
        let FirstFormatJournal { open, mut edited } = serde_json::from_slice(&self.text)?;
        if let Some(span) = open {
            let objects = snapshots.objects()?;
            let part = objects
                .find(now, prefix)?
                .and_then(|blob| objects.tree_of(blob));
            for edit in objects.compare(Some(span.tree.0), part)? {
                edited
                    .0
                    .entry(edit.path)
                    .or_insert((edit.before, edit.after));
            }
        }
        let undone: Vec<_> = edited
            .0
            .iter()
            .map(|(path, (before, _))| (prefix.join(path), *before))
            .collect();
        let undone: Vec<_> = undone
            .iter()
            .map(|(path, blob)| (path.as_path(), *blob))
            .collect();
        Ok(Journal {
            base: Id(snapshots.edit(now, &undone)?),
            ..Journal::new(now, self.launch_rules, 0)
        })
    }
}

impl Journal {
    pub fn new(tree: Oid, launch_rules: SavedRules, launched_at: u32) -> Self {
        Self {
            version: VERSION,
            base: Id(tree),
            last: Id(tree),
            launch_rules,
            launched_at,
            open: None,
            committed: Sum::default(),
            commit: None,
            unseen: ByPath::default(),
            leftovers: ByPath::default(),
            build_output: ByPath::default(),
        }
    }

    pub fn save(&self, store: &Path) -> Result<()> {
        let draft = store.join("journal.new");
        own::write(&draft, serde_json::to_vec(self)?)?;
        Ok(own::rename(draft, store.join(FILE))?)
    }

    pub fn made_output(&self) -> BTreeSet<&PathBuf> {
        self.build_output
            .0
            .iter()
            .filter(|(_, made)| **made)
            .map(|(path, _)| path)
            .collect()
    }
}
