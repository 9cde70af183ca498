//! Included files that the worker has rebuilt.
//!
//! The user's copy of such a file was built from other sources, and the worker's copy cannot be trusted. Leaving the file out
//! would let a worker drop an included test. So a view gets an invalid placeholder, which any build replaces.

use std::collections::BTreeSet;
use std::fs::Metadata;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use alp_fs::{Kind, UntrustedDir, own};
use alp_globs::Pattern;
use alp_model::text::{path_to_text, text_to_path};
use alp_settings::files::write_json;
use anyhow::Result;

use super::{SuppliedPath, layers_of};

/// Settings, data and caches. They are built from no source, so the user's copy stays right.
const NOT_BUILT: [&str; 9] = [
    "*.db",
    "*.db-*",
    "*.env",
    "*.log",
    "*.pyc",
    "*.sqlite*",
    ".env*",
    "*.cache",
    "*.pid",
];
/// A larger file counts as changed once it has been written.
const MAX_COMPARED_BYTES: u64 = 64 << 20;

/// The file, in a workspace's layers directory, that lists the included files that were rebuilt on a pool.
const NOTED: &str = "outdated.json";
const NOTICE: &str = ")]} The worker changed this included file, so alp withholds the old one. Build it in the check.\n";

/// The files of `supply` that the worker has rebuilt, relative to the top of the repository.
pub fn outdated_files(supply: &SuppliedPath, workspace: &Path) -> Result<Vec<PathBuf>> {
    let copies = UntrustedDir::open(workspace)?;
    let (users, name) = supply.open_source()?;
    let layer = UntrustedDir::open(supply.layer(&layers_of(workspace)).join("upper")).ok();
    // No worker can write this file, so it tells when the workspace was made.
    let made = copies
        .metadata(".git/config")
        .map_or((0, 0), |status| changed_at(&status));
    let is_copied = copies
        .entries(&supply.at)
        .is_ok_and(|inside| !inside.is_empty());
    let not_built = NOT_BUILT.map(Pattern::new);

    let mut changed = Vec::new();
    let mut removed = Vec::new();
    let of_pool = noted(workspace);
    for entry in users.walk(name, |_| true).flatten() {
        let inside = entry.path.strip_prefix(name)?;
        let path: PathBuf = supply.at.join(inside).components().collect();
        if entry.kind != Kind::File || not_built.iter().any(|pattern| pattern.covers(&path)) {
            continue;
        }
        let Ok(original) = users.metadata(&entry.path) else {
            continue;
        };
        let differs = |directory: &UntrustedDir, path: &Path| {
            let [ours, theirs] = [(&users, &*entry.path), (directory, path)]
                .map(|(directory, path)| directory.read(path, MAX_COMPARED_BYTES).ok());
            ours.is_none() || ours != theirs
        };
        // If the user's file changed after the workspace was made, a difference from the worker's copy may be the user's doing.
        let is_as_copied = changed_at(&original) <= made;
        if of_pool.contains(&path) {
            changed.push(path);
        } else if let Some(layer) = &layer
            && layer.is_file(inside)
        {
            changed.extend(differs(layer, inside).then_some(path));
        } else if let Ok(copy) = copies.metadata(&path) {
            let is_written = (copy.len(), copy.modified()?)
                != (original.len(), original.modified()?)
                && (is_as_copied || (copy.mtime(), copy.mtime_nsec()) >= made);
            changed.extend((is_written && differs(&copies, &path)).then_some(path));
        } else if (is_copied && is_as_copied)
            || layer.as_ref().is_some_and(|layer| hides(layer, inside))
        {
            removed.push(path);
        }
    }
    // Removed files count only if others were rebuilt. A worker that only cleaned up has built nothing.
    if !changed.is_empty() {
        changed.extend(removed);
    }
    Ok(changed)
}

/// The included files that workers on a pool have rebuilt. The rebuilt copies stayed on the pool.
fn noted(workspace: &Path) -> BTreeSet<PathBuf> {
    let listed = own::read(layers_of(workspace).join(NOTED)).unwrap_or_default();
    let texts: Vec<String> = serde_json::from_slice(&listed).unwrap_or_default();
    texts.iter().map(|text| text_to_path(text)).collect()
}

pub fn note_outdated(workspace: &Path, paths: &[PathBuf]) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let mut all = noted(workspace);
    all.extend(paths.iter().cloned());
    let texts = Vec::from_iter(all.iter().map(|path| path_to_text(path)));
    write_json(&layers_of(workspace).join(NOTED), &texts)
}

fn changed_at(status: &Metadata) -> (i64, i64) {
    (status.ctime(), status.ctime_nsec())
}

/// Whether an overlay's layer says that `path` was removed.
fn hides(layer: &UntrustedDir, path: &Path) -> bool {
    path.ancestors().any(|step| match layer.kind(step) {
        Some(Kind::Directory) => layer.is_opaque(step),
        found => found.is_some(),
    })
}

/// Replaces the file with an invalid placeholder. It keeps the mode, and is dated 1970 so that any build replaces it.
pub fn spoil(view: &UntrustedDir, path: &Path) -> io::Result<()> {
    let mode = view.metadata(path)?.mode();
    view.remove_file(path)?;
    let mut file = view.create_new(path, mode & 0o777)?;
    file.write_all(NOTICE.as_bytes())?;
    file.set_modified(UNIX_EPOCH)
}
