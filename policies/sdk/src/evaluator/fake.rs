//! Facts held in memory, for an evaluator's own tests.

use std::collections::{BTreeMap, BTreeSet};

use super::{Change, ChangeKind, Check, DiffLine, Facts, FileDiff, Side};
use crate::Result;

#[derive(Clone, Debug, Default)]
pub struct FakeFacts {
    pub before: BTreeMap<String, String>,
    pub after: BTreeMap<String, String>,
    pub checks: Vec<Check>,
}

impl FakeFacts {
    /// Adds a file; `None` means that it is absent on that side.
    #[must_use]
    pub fn file(mut self, path: &str, before: Option<&str>, after: Option<&str>) -> Self {
        self.before
            .extend(before.map(|text| (path.to_owned(), text.to_owned())));
        self.after
            .extend(after.map(|text| (path.to_owned(), text.to_owned())));
        self
    }

    fn side(&self, side: Side) -> &BTreeMap<String, String> {
        match side {
            Side::Before => &self.before,
            Side::After => &self.after,
        }
    }
}

/// The lines of `text` that `other` lacks. Unlike the host's diff, it does not report a line that only moved.
fn lines_only_in(text: &str, other: &str) -> Vec<DiffLine> {
    let mut unmatched: Vec<&str> = other.lines().collect();
    let mut lines = Vec::new();
    for (number, line) in (1..).zip(text.lines()) {
        match unmatched.iter().position(|candidate| *candidate == line) {
            Some(index) => drop(unmatched.swap_remove(index)),
            None => lines.push(DiffLine {
                number,
                text: line.to_owned(),
            }),
        }
    }
    lines
}

impl Facts for FakeFacts {
    fn changes(&self) -> Result<Vec<Change>> {
        let paths: BTreeSet<_> = self.before.keys().chain(self.after.keys()).collect();
        let changes = paths.into_iter().filter_map(|path| {
            let kind = match (self.before.get(path), self.after.get(path)) {
                (before, after) if before == after => return None,
                (None, _) => ChangeKind::Added,
                (_, None) => ChangeKind::Deleted,
                _ => ChangeKind::Modified,
            };
            let path = path.clone();
            Some(Change { path, kind })
        });
        Ok(changes.collect())
    }

    fn files(&self, side: Side) -> Result<Vec<String>> {
        Ok(self.side(side).keys().cloned().collect())
    }

    fn read(&self, path: &str, side: Side) -> Result<Option<Vec<u8>>> {
        Ok(self
            .side(side)
            .get(path)
            .map(|text| text.clone().into_bytes()))
    }

    fn diff(&self, path: &str) -> Result<FileDiff> {
        let before = self.text(path, Side::Before)?;
        let after = self.text(path, Side::After)?;
        Ok(FileDiff {
            binary: false,
            added: lines_only_in(&after, &before),
            removed: lines_only_in(&before, &after),
        })
    }

    fn checks(&self) -> Vec<Check> {
        self.checks.clone()
    }
}
