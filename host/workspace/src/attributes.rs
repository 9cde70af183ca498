//! Turning a file into what git would store, by the attributes that held at launch.
//!
//! An agent that could add `ident` or a filter would choose what the evidence shows. So the
//! launch-time attribute files are copied to a directory of their own, and libgit2 reads those.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use alp_fs::UntrustedDir;
use anyhow::Result;
use git2::{AttrCheckFlags, AttrValue, Index, Oid};

use crate::checkout::Checkout;
use crate::followed;
use crate::index::entry;
use crate::objects::Store;
use crate::snapshots::autocrlf;
use crate::tree::Blob;

/// Paths are relative to the working tree.
#[derive(Default)]
pub struct Attributes {
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// From `info/attributes`.
    overrides: Vec<u8>,
    autocrlf: bool,
    /// Some attribute sets a filter or an encoding, which only git itself can apply.
    pub names_filters: bool,
    laid_out: bool,
}

impl Attributes {
    /// Reads the attributes that are in no tree: the user's global ones, and the repository's `info/attributes`.
    pub fn of(checkout: &Checkout) -> Self {
        let file = checkout.repository.common_dir.join("info/attributes");
        let overrides = followed::read(&file).unwrap_or_default();
        let mut attributes = Self {
            names_filters: names_filters(&overrides),
            overrides,
            autocrlf: autocrlf(checkout) != "false",
            ..Self::default()
        };
        attributes.add(
            Path::new(".gitattributes"),
            checkout.user_attributes.clone(),
        );
        attributes
    }

    /// A later text for the same path outranks an earlier one.
    pub fn add(&mut self, path: &Path, text: Vec<u8>) {
        if !text.is_empty() {
            self.names_filters |= names_filters(&text);
            let file = self.files.entry(path.to_owned()).or_default();
            file.extend(text);
            file.push(b'\n');
        }
    }

    /// Whether line ends or `$Id$` could make the stored form differ from `content`.
    pub fn may_convert(&self, content: &[u8]) -> bool {
        (self.autocrlf || !self.files.is_empty() || !self.overrides.is_empty())
            && (content.contains(&b'\r') || content.windows(4).any(|part| part == b"$Id:"))
    }

    /// Whether only git can convert the file: it has a filter, such as LFS, or an encoding.
    pub fn needs_git(&mut self, store: &mut Store, path: &Path) -> Result<bool> {
        if !self.names_filters {
            return Ok(false);
        }
        self.lay_out(store)?;
        for name in ["filter", "working-tree-encoding"] {
            let value =
                store
                    .repository
                    .get_attr_bytes(path, name, AttrCheckFlags::FILE_THEN_INDEX)?;
            if matches!(AttrValue::always_bytes(value), AttrValue::Bytes(_)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Stores the converted content. `previous` matters because git leaves alone the line ends of
    /// a file that it already holds with CRLF.
    pub fn convert(
        &mut self,
        store: &mut Store,
        path: &Path,
        content: &[u8],
        previous: Option<(Blob, Vec<u8>)>,
    ) -> Result<Oid> {
        self.lay_out(store)?;
        let mut index = Index::new_ext(store.format)?;
        store.repository.set_index(&mut index)?;
        if let Some((blob, text)) = previous.filter(|(_, text)| text.contains(&b'\r')) {
            // This fails for a name that git would not track. Such a file has no earlier line ends to keep.
            let _ = index.add_frombuffer(&entry(path, blob, None), &text);
        }
        let mut writer = store.repository.blob_writer(Some(path))?;
        writer.write_all(content)?;
        Ok(writer.commit()?)
    }

    /// Writes these attributes into `store`, so that libgit2 uses them there.
    pub fn lay_out(&mut self, store: &mut Store) -> Result<()> {
        if self.laid_out {
            return Ok(());
        }
        let own = UntrustedDir::open(&store.path)?;
        let _ = own.remove_tree("attributes");
        let root = own.create_dir_all("attributes")?;
        for (path, text) in &self.files {
            root.create_dir_all(path.with_file_name(""))?;
            root.write(path, text)?;
        }
        own.create_dir_all("info")?
            .write("attributes", &self.overrides)?;
        let root = store.path.join("attributes");
        store.repository.set_workdir(&root, false)?;
        self.laid_out = true;
        Ok(())
    }
}

fn names_filters(text: &[u8]) -> bool {
    let text = String::from_utf8_lossy(text);
    text.contains("filter=") || text.contains("working-tree-encoding=")
}
