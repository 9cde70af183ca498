//! What a recorder has seen so far, kept in its store so that a later process can carry on.

use std::collections::BTreeMap;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_model::text::{self, path_to_text, text_to_path};
use anyhow::{Result, ensure};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::ignores::SavedRules;
use crate::objects::Edit;
use crate::tree::{Blob, Id};

const VERSION: u32 = 1;
const FILE: &str = "journal.json";

#[derive(Serialize, Deserialize)]
pub struct Journal {
    version: u32,
    pub launch_tree: Id,
    pub launch_rules: SavedRules,
    pub spans: usize,
    pub open: Option<Span>,
    pub edited: Sum,
    pub committed: Sum,
    /// Nested repositories whose HEAD moved.
    pub moved: Sum,
    pub commit: Option<Id>,
    #[serde(with = "text::paths")]
    pub nested: Vec<PathBuf>,
    #[serde(with = "text::paths")]
    pub build_output: Vec<PathBuf>,
}

/// How things stood when an agent started.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub tree: Id,
    pub head: Option<Id>,
    pub nested_heads: ByPath<Option<Id>>,
    #[serde(with = "text::paths")]
    pub build_output: Vec<PathBuf>,
}

/// Each path's first and latest content.
pub type Sum = ByPath<(Option<Blob>, Option<Blob>)>;

#[derive(Clone, Default)]
pub struct ByPath<T>(pub BTreeMap<PathBuf, T>);

impl Sum {
    pub fn add(&mut self, edits: impl IntoIterator<Item = Edit>) {
        for edit in edits {
            self.0.entry(edit.path).or_insert((edit.before, None)).1 = edit.after;
        }
    }
}

impl Journal {
    pub fn new(launch_tree: Id, launch_rules: SavedRules) -> Self {
        Self {
            version: VERSION,
            launch_tree,
            launch_rules,
            spans: 0,
            open: None,
            edited: Sum::default(),
            committed: Sum::default(),
            moved: Sum::default(),
            commit: None,
            nested: Vec::new(),
            build_output: Vec::new(),
        }
    }

    pub fn load(store: &Path) -> Result<Option<Self>> {
        let journal: Self = match fs::read(store.join(FILE)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            text => serde_json::from_slice(&text?)?,
        };
        ensure!(
            journal.version <= VERSION,
            "its earlier snapshots are from a newer alp"
        );
        Ok(Some(journal))
    }

    pub fn save(&self, store: &Path) -> Result<()> {
        let draft = store.join("journal.new");
        fs::write(&draft, serde_json::to_vec(self)?)?;
        Ok(fs::rename(draft, store.join(FILE))?)
    }
}

/// Adds `more` to a sorted list that holds each path once.
pub fn unite(paths: &mut Vec<PathBuf>, more: impl IntoIterator<Item = PathBuf>) {
    paths.extend(more);
    paths.sort();
    paths.dedup();
}

impl<T: Serialize> Serialize for ByPath<T> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_map(
            self.0
                .iter()
                .map(|(path, value)| (path_to_text(path), value)),
        )
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for ByPath<T> {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let by_text = BTreeMap::<String, T>::deserialize(input)?.into_iter();
        Ok(Self(
            by_text
                .map(|(text, value)| (text_to_path(&text), value))
                .collect(),
        ))
    }
}
