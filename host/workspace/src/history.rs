//! Which paths the commits of a run touched.

use std::path::Path;

use anyhow::Result;
use git2::Oid;

use crate::objects::{Edit, Objects};
use crate::tree::Mode;

/// Past this many commits, the two ends are compared instead.
const MAX_COMMITS: usize = 200;

/// What the commits that lead to `after`, and not to `before`, changed under `prefix`; oldest first.
pub fn committed(
    objects: &Objects,
    before: Option<Oid>,
    after: Oid,
    prefix: &Path,
) -> Result<Vec<Edit>> {
    let tree = |commit: Option<Oid>| -> Result<Option<Oid>> {
        let Some(commit) = commit else {
            return Ok(None);
        };
        let found = objects.find(objects.commit(commit)?.tree, prefix)?;
        Ok(found
            .filter(|found| found.mode == Mode::Directory)
            .map(|found| found.id))
    };
    // A shallow clone's line ends at a commit that cannot be read.
    let line = |tip| {
        std::iter::successors(tip, |id| objects.commit(*id).ok()?.first_parent).take(MAX_COMMITS)
    };
    let old: Vec<Oid> = match objects.commit(after)?.first_parent == before {
        true => before.into_iter().collect(),
        false => line(before).collect(),
    };
    let new: Vec<Oid> = line(Some(after))
        .take_while(|id| !old.contains(id))
        .collect();
    let each_commit = || {
        let mut edits = Vec::new();
        for &id in new.iter().rev() {
            edits
                .extend(objects.compare(tree(objects.commit(id)?.first_parent)?, tree(Some(id))?)?);
        }
        anyhow::Ok(edits)
    };
    match (new.len() < MAX_COMMITS).then(each_commit) {
        Some(Ok(edits)) => Ok(edits),
        _ => objects.compare(tree(before)?, tree(Some(after))?),
    }
}
