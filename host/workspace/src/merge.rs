//! A three-way merge of trees, which touches no file.

use std::path::PathBuf;

use alp_model::ids::TreeId;
use anyhow::Result;
use git2::{Delta, IndexEntry, MergeFileOptions, ObjectType};

use crate::files::as_path;
use crate::index::entry;
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::{Blob, Mode};

/// What the markers of a conflict call its two sides.
pub const OURS: &str = "the repository now";
pub const THEIRS: &str = "your work";

pub struct Merged {
    /// A file with a conflict has git's markers where it can, and else the content of `theirs`.
    pub tree: TreeId,
    pub conflicts: Vec<PathBuf>,
}

impl Snapshots {
    pub fn merge(&self, base: &TreeId, ours: &TreeId, theirs: &TreeId) -> Result<Merged> {
        if base == ours {
            return Ok(Merged {
                tree: theirs.clone(),
                conflicts: Vec::new(),
            });
        }
        let (objects, store, merger) = (self.objects()?, self.store()?, self.store()?.repository);
        let _in_memory = objects.odb.add_new_mempack_backend(1000)?;
        merger.set_odb(&objects.odb)?;
        let [base, ours, theirs] =
            [base, ours, theirs].map(|tree| anyhow::Ok(merger.find_tree(oid(tree)?)?));
        let ours = ours?;
        let index = merger.merge_trees(&base?, &ours, &theirs?, None)?;
        let odb = store.repository.odb()?;

        let (mut edits, mut conflicts) = (Vec::new(), Vec::new());
        for delta in merger
            .diff_tree_to_index(Some(&ours), Some(&index), None)?
            .deltas()
        {
            let file = delta.new_file();
            let blob = Blob::new(Mode::of(file.mode().into()), file.id());
            let path = as_path(file.path_bytes().unwrap_or_default()).to_owned();
            match delta.status() {
                Delta::Conflicted => {}
                // A change of type is a deletion and an addition, in either order.
                Delta::Deleted => edits.insert(0, (path, None)),
                _ if blob.mode == Mode::Submodule || objects.is_too_large(blob.id) => {
                    edits.push((path, Some(blob)))
                }
                _ => edits.push((
                    path,
                    Some(Blob::new(
                        blob.mode,
                        odb.write(ObjectType::Blob, &objects.read(blob.id)?)?,
                    )),
                )),
            }
        }
        for conflict in index.conflicts()? {
            let conflict = conflict?;
            let Some(kept) = conflict.their.as_ref().or(conflict.our.as_ref()) else {
                continue;
            };
            let (path, mut blob) = (
                as_path(&kept.path).to_owned(),
                Blob::new(Mode::of(kept.mode), kept.id),
            );
            if let (Some(our), Some(their)) = (&conflict.our, &conflict.their) {
                let nothing = entry(
                    &path,
                    Blob::new(Mode::File, objects.odb.write(ObjectType::Blob, b"")?),
                    None,
                );
                let ancestor: &IndexEntry = conflict.ancestor.as_ref().unwrap_or(&nothing);
                let mut labels = MergeFileOptions::new();
                labels.our_label(OURS)?.their_label(THEIRS)?;
                let marked = merger.merge_file_from_index(ancestor, our, their, Some(&mut labels));
                if let Some(marked) = marked
                    .ok()
                    .filter(|marked| blob.mode != Mode::Symlink && !marked.content().is_empty())
                {
                    blob.id = odb.write(ObjectType::Blob, marked.content())?;
                }
            }
            conflicts.push(path.clone());
            edits.push((path, Some(blob)));
        }
        let edits: Vec<_> = edits
            .iter()
            .map(|(path, blob)| (path.as_path(), *blob))
            .collect();
        Ok(Merged {
            tree: tree_id(self.edit(ours.id(), &edits)?),
            conflicts,
        })
    }
}
