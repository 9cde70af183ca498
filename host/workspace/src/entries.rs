//! Changes as git would list them: with modes and renames, from the top of the repository.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::changes::{Change, from_top};
use crate::tree::Mode;
use crate::{ChangeKind, Changes, Side};

/// Limits the search for renames with edits, which compares every deleted file with every added one.
const MOST_PAIRS: usize = 400;

pub struct Entry {
    pub path: PathBuf,
    pub before: Option<Mode>,
    pub after: Option<Mode>,
    pub renamed_from: Option<PathBuf>,
}

impl Changes {
    pub fn entries(&self) -> Vec<Entry> {
        let of_kind =
            |kind| Vec::from_iter(self.changes.iter().filter(|change| change.kind == kind));
        let mut deleted = of_kind(ChangeKind::Deleted);
        let may_compare = deleted.len() * of_kind(ChangeKind::Added).len() <= MOST_PAIRS;
        let entries = self
            .changes
            .iter()
            .filter(|change| change.kind != ChangeKind::Committed)
            .map(|change| {
                let same = || {
                    deleted.iter().position(|gone| {
                        gone.before.map(|blob| blob.id) == change.after.map(|blob| blob.id)
                    })
                };
                let alike = || {
                    deleted
                        .iter()
                        .position(|gone| may_compare && self.are_alike(gone, change))
                };
                let source = (change.kind == ChangeKind::Added)
                    .then(|| same().or_else(alike))
                    .flatten();
                Entry {
                    path: from_top(&self.prefix, &change.path),
                    before: change.before.map(|blob| blob.mode),
                    after: change.after.map(|blob| blob.mode),
                    renamed_from: source
                        .map(|place| from_top(&self.prefix, &deleted.remove(place).path)),
                }
            });
        entries.collect()
    }

    /// More than half of the lines are the same.
    fn are_alike(&self, gone: &Change, new: &Change) -> bool {
        let texts = [(gone, Side::Before), (new, Side::After)].map(|(change, side)| {
            self.read(&change.path, side)
                .ok()
                .flatten()
                .unwrap_or_default()
        });
        let [before, after] = texts.each_ref().map(|text| {
            HashSet::<&[u8]>::from_iter(
                text.split(|byte| *byte == b'\n')
                    .filter(|line| !line.is_empty()),
            )
        });
        2 * before.intersection(&after).count() > before.len().max(after.len())
    }
}
