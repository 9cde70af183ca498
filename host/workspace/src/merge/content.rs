//! Merging the lines of one file, as its `merge` attribute says.

use std::path::Path;

use anyhow::Result;
use git2::{AttrCheckFlags, AttrValue, FileFavor, MergeFileInput, MergeFileOptions, ObjectType};

use super::{Merge, OUR_SIDE, OURS, THEIRS, is_file, one_change};
use crate::attributes::Attributes;
use crate::objects::Store;
use crate::tree::Blob;

#[derive(PartialEq)]
enum MergeDriver {
    Text,
    Union,
    Binary,
    /// The user's settings name a merge program. alp does not run it, so it cannot know what git's result would be.
    Program,
}

/// Like git, looks for a zero byte in the first 8000 bytes.
pub(super) fn is_binary(content: &[u8]) -> bool {
    content.iter().take(8000).any(|byte| *byte == 0)
}

impl Merge<'_> {
    /// Returns the merged file, and whether it merged without a conflict.
    pub(super) fn merge_files(
        &self,
        path: &Path,
        base: Option<Blob>,
        ours: Blob,
        theirs: Blob,
    ) -> Result<(Blob, bool)> {
        let base_mode = base.map(|blob| blob.mode);
        let mode = one_change(base_mode, Some(ours.mode), Some(theirs.mode)).flatten();
        let file = |id| Blob::new(mode.unwrap_or(theirs.mode), id);
        let base_id = base.map(|blob| blob.id);
        if let Some(id) = one_change(base_id, Some(ours.id), Some(theirs.id)).flatten() {
            return Ok((file(id), mode.is_some()));
        }

        let versions = [base.filter(|blob| is_file(*blob)), Some(ours), Some(theirs)];
        let driver = self.driver(path)?;
        let is_too_large = |blob: &Blob| self.objects.is_too_large(blob.id);
        if driver == MergeDriver::Binary || versions.iter().flatten().any(is_too_large) {
            return Ok((file(theirs.id), false));
        }
        let read =
            |blob: Option<Blob>| blob.map_or(Ok(Vec::new()), |blob| self.objects.read(blob.id));
        let texts = [read(versions[0])?, read(versions[1])?, read(versions[2])?];
        if texts.iter().any(|text| is_binary(text)) {
            return Ok((file(theirs.id), false));
        }

        let inputs = texts.each_ref().map(|text| {
            let mut input = MergeFileInput::new();
            input.content(text);
            input
        });
        let mut options = MergeFileOptions::new();
        options.our_label(OURS)?.their_label(THEIRS)?;
        if driver == MergeDriver::Union {
            options.favor(FileFavor::Union);
        }
        let merged = git2::merge_file(&inputs[0], &inputs[1], &inputs[2], Some(&mut options))?;
        let store = self.snapshots.store()?;
        let id = store
            .repository
            .odb()?
            .write(ObjectType::Blob, merged.content())?;
        let is_clean =
            merged.is_automergeable() && mode.is_some() && driver != MergeDriver::Program;
        Ok((file(id), is_clean))
    }

    /// The file's merge driver. Like git, it reads our side's attributes, so the work cannot choose its own driver.
    fn driver(&self, path: &Path) -> Result<MergeDriver> {
        let checkout = &self.snapshots.checkout;
        let mut attributes = Attributes::of(checkout);
        for directory in path.ancestors().skip(1) {
            let file = directory.join(".gitattributes");
            let found = self.objects.find(self.trees[OUR_SIDE], &file)?;
            if let Some(blob) = found.filter(|blob| is_file(*blob)) {
                attributes.add(&file, self.objects.read(blob.id)?);
            }
        }
        // Use a temporary store, because the run's own store must keep the attributes from its launch.
        let scratch = tempfile::TempDir::with_prefix_in("merge-", &self.snapshots.path)?;
        let mut store = Store::create(scratch.path(), checkout.repository.format(), "false")?;
        attributes.lay_out(&mut store)?;
        let flags = AttrCheckFlags::FILE_THEN_INDEX;
        let value = store.repository.get_attr_bytes(path, "merge", flags)?;
        let name = match AttrValue::from_bytes(value) {
            AttrValue::False => return Ok(MergeDriver::Binary),
            AttrValue::True | AttrValue::Bytes(_) => return Ok(MergeDriver::Text),
            AttrValue::String(name) => name,
            AttrValue::Unspecified => checkout.setting("merge.default").unwrap_or("text"),
        };
        Ok(match name {
            _ if checkout.setting(&format!("merge.{name}.driver")).is_some() => {
                MergeDriver::Program
            }
            "union" => MergeDriver::Union,
            "binary" => MergeDriver::Binary,
            _ => MergeDriver::Text,
        })
    }
}
