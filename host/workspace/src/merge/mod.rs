//! A three-way merge of trees, which touches no working tree and runs no program.
//!
//! It follows git's `ort` strategy. libgit2's own merge drops files where a directory meets a file,
//! and `git merge-tree` is newer than the oldest git that alp supports.

mod content;
mod renames;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use alp_model::ids::TreeId;
use anyhow::{Result, ensure};
use git2::Oid;

use crate::objects::{MAX_PATHS, Objects};
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::{Blob, Mode};

/// What the markers of a conflict call its two sides.
pub const OURS: &str = "the repository now";
pub const THEIRS: &str = "your work";

pub struct Merged {
    /// A file with a conflict has git's markers where it can. Otherwise it has the content of
    /// `theirs`, or of the side that did not delete it. A file that stands where the other side has
    /// a directory is moved to `NAME~ours` or `NAME~theirs`.
    pub tree: TreeId,
    /// Sorted. Also lists the conflicts that have no markers.
    pub conflicts: Vec<PathBuf>,
}

/// One path's entry in the base, in ours and in theirs. It is never a directory.
type Versions = [Option<Blob>; 3];
const BASE: usize = 0;
const OUR_SIDE: usize = 1;
const THEIR_SIDE: usize = 2;

struct Merge<'a> {
    snapshots: &'a Snapshots,
    objects: Objects,
    trees: [Oid; 3],
    /// Every path that is not the same in all three trees.
    paths: BTreeMap<PathBuf, Versions>,
    conflicts: BTreeSet<PathBuf>,
}

impl Snapshots {
    pub fn merge(&self, base: &TreeId, ours: &TreeId, theirs: &TreeId) -> Result<Merged> {
        if base == ours {
            return Ok(Merged {
                tree: theirs.clone(),
                conflicts: Vec::new(),
            });
        }
        let objects = self.objects()?;
        let trees = [oid(base)?, oid(ours)?, oid(theirs)?];
        let before = differing_paths(&objects, trees)?;
        let mut merge = Merge {
            snapshots: self,
            objects,
            trees,
            paths: before.clone(),
            conflicts: BTreeSet::new(),
        };
        merge.follow_renames()?;
        let mut files = BTreeMap::new();
        for (path, versions) in std::mem::take(&mut merge.paths) {
            files.extend(merge.resolve(&path, versions)?.map(|blob| (path, blob)));
        }
        merge.make_room_for_directories(&mut files, &before)?;

        let our_version = |path: &Path| before.get(path).and_then(|versions| versions[OUR_SIDE]);
        // A file that takes a directory's place removes all that was in it.
        let is_removed = |path: &&PathBuf| {
            our_version(path).is_some() && !path.ancestors().any(|step| files.contains_key(step))
        };
        let removed = before.keys().filter(is_removed).map(|path| (&**path, None));
        let written = files.iter().map(|(path, blob)| (&**path, Some(*blob)));
        let written = written.filter(|(path, blob)| our_version(path) != *blob);
        let edits: Vec<_> = removed.chain(written).collect();
        Ok(Merged {
            tree: tree_id(self.edit(trees[OUR_SIDE], &edits)?),
            conflicts: merge.conflicts.into_iter().collect(),
        })
    }
}

impl Merge<'_> {
    /// The merged entry for `path`. Records a conflict if there is one.
    fn resolve(&mut self, path: &Path, [base, ours, theirs]: Versions) -> Result<Option<Blob>> {
        if let Some(agreed) = one_change(base, ours, theirs) {
            return Ok(agreed);
        }
        let (blob, is_clean) = match (ours, theirs) {
            (Some(ours), Some(theirs)) if is_file(ours) && is_file(theirs) => {
                let (blob, is_clean) = self.merge_files(path, base, ours, theirs)?;
                (Some(blob), is_clean)
            }
            _ => (theirs.or(ours), false),
        };
        if !is_clean {
            self.conflicts.insert(path.to_owned());
        }
        Ok(blob)
    }

    /// Moves aside each file that has the name of a directory with something left in it.
    fn make_room_for_directories(
        &mut self,
        files: &mut BTreeMap<PathBuf, Blob>,
        before: &BTreeMap<PathBuf, Versions>,
    ) -> Result<()> {
        // The keys are sorted, so the paths inside a directory come right after its name.
        let pairs = files.keys().zip(files.keys().skip(1));
        let blocking = pairs.filter(|(path, next)| next.starts_with(path));
        for path in Vec::from_iter(blocking.map(|(path, _)| path.clone())) {
            let is_ours = before
                .get(&path)
                .is_some_and(|versions| versions[OUR_SIDE].is_some());
            let mut aside = path.clone();
            let suffix = if is_ours { "~ours" } else { "~theirs" };
            aside.as_mut_os_string().push(suffix);
            while files.contains_key(&aside) || self.either_side_has(&aside)? {
                aside.as_mut_os_string().push("_");
            }
            let moved = files.remove(&path);
            files.extend(moved.map(|blob| (aside.clone(), blob)));
            self.conflicts.extend([path, aside]);
        }
        Ok(())
    }

    fn either_side_has(&self, path: &Path) -> Result<bool> {
        let find = |side: usize| self.objects.find(self.trees[side], path);
        Ok(find(OUR_SIDE)?.or(find(THEIR_SIDE)?).is_some())
    }
}

/// The merged value, or None if the two sides changed it in different ways.
fn one_change<T: PartialEq>(base: T, ours: T, theirs: T) -> Option<T> {
    if ours == base {
        Some(theirs)
    } else {
        (theirs == base || theirs == ours).then_some(ours)
    }
}

fn is_file(blob: Blob) -> bool {
    matches!(blob.mode, Mode::File | Mode::Executable)
}

fn differing_paths(objects: &Objects, trees: [Oid; 3]) -> Result<BTreeMap<PathBuf, Versions>> {
    let is_directory = |blob: &Blob| blob.mode == Mode::Directory;
    let mut found = BTreeMap::new();
    let mut steps = 0;
    let mut pending = vec![(PathBuf::new(), trees.map(Some))];
    while let Some((directory, trees)) = pending.pop() {
        let mut names = BTreeMap::<_, Versions>::new();
        for (side, tree) in trees.into_iter().enumerate() {
            let entries = tree.map(|tree| objects.entries(tree)).transpose()?;
            for (name, blob) in entries.unwrap_or_default() {
                names.entry(name).or_default()[side] = Some(blob);
            }
        }
        steps += names.len();
        ensure!(
            steps < MAX_PATHS,
            "a git tree holds more than {MAX_PATHS} paths"
        );
        names.retain(|_, [base, ours, theirs]| base != ours || base != theirs);
        for (name, versions) in names {
            let mut inside = versions.map(|blob| blob.filter(is_directory).map(|blob| blob.id));
            // A submodule with changes of its own is stored as a directory.
            if inside[OUR_SIDE].and(inside[THEIR_SIDE]).is_some() {
                inside[BASE] = versions[BASE].and_then(|blob| objects.tree_of(blob));
            }
            if inside != [None; 3] {
                pending.push((directory.join(&name), inside));
            }
            let versions = versions.map(|blob| blob.filter(|blob| !is_directory(blob)));
            if versions != [None; 3] {
                found.insert(directory.join(name), versions);
            }
        }
    }
    Ok(found)
}
