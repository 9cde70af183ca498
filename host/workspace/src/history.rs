//! Which paths the commits of a run touched.

use anyhow::Result;
use git2::Oid;

use crate::objects::{Edit, Objects};

/// Past this many commits, the two ends are compared instead.
const MAX_COMMITS: usize = 200;

/// The edits made by the commits that `after` has and `before` does not, oldest first.
pub fn committed(objects: &Objects, before: Option<Oid>, after: Oid) -> Result<Vec<Edit>> {
    let tree = |commit: Option<Oid>| {
        commit
            .map(|id| anyhow::Ok(objects.commit(id)?.tree))
            .transpose()
    };
    // A shallow clone's history ends at a commit that cannot be read.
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
