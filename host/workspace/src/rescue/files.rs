//! Backs up files that are ignored, untracked or changed. Dependencies and build output are left out.

use std::fs::Metadata;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_fs::{Entry, Kind, UntrustedDir};
use alp_model::scope::WriteScope;
use anyhow::Result;

use crate::Checkout;
use crate::files::as_path;
use crate::git::GitCall;
use crate::made_by_tools::can_be_remade;

/// The smallest files are copied, up to this total. The rest get a hard link, which survives a deletion but not a write.
const MOST_COPIED_BYTES: u64 = 1 << 30;
/// The directory that first gets every backup. It is deleted at the end, with the backups of files that the writer left alone.
const ALL: &str = "all";
const DESTROYED: &str = "files";

pub struct KeptFiles {
    workspace: PathBuf,
    files: Vec<KeptFile>,
}

struct KeptFile {
    path: PathBuf,
    status: Metadata,
    is_copy: bool,
}

/// The paths to back up, relative to the workspace, each with whether git ignores it.
fn places(
    workspace: &Path,
    checkout: Option<&Checkout>,
    store: &Path,
) -> Result<Vec<(PathBuf, bool)>> {
    let Some(checkout) = checkout else {
        return Ok(vec![(PathBuf::new(), false)]);
    };
    let arguments = [
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--ignored=matching",
        "--untracked-files=all",
    ];
    let listing = GitCall::new(&checkout.repository, &arguments)
        .writing(store)
        .run(&checkout.git)?;
    let prefix = workspace.strip_prefix(checkout.top())?;
    let place = |line: &[u8]| {
        let path = as_path(line.get(3..)?);
        let inside = path
            .strip_prefix(prefix)
            .ok()
            .or(prefix.starts_with(path).then_some(Path::new("")))?;
        Some((inside.to_owned(), line.starts_with(b"!!")))
    };
    Ok(listing.split(|byte| *byte == 0).filter_map(place).collect())
}

impl KeptFiles {
    pub fn keep(
        workspace: &Path,
        checkout: Option<&Checkout>,
        scope: &WriteScope,
        place: &UntrustedDir,
        store: &Path,
    ) -> Result<Self> {
        let top = UntrustedDir::open(workspace)?;
        let mut found = Vec::new();
        for (start, is_ignored) in places(workspace, checkout, store)? {
            let is_made = |entry: &Entry| {
                let of_presets = checkout.filter(|_| is_ignored).into_iter();
                let mut names = of_presets.flat_map(|checkout| &*checkout.git.output_directories);
                entry.kind == Kind::Directory
                    && (names.any(|name| entry.path.ends_with(name))
                        || can_be_remade(&top, &entry.path))
            };
            let is_within_reach = |entry: &Entry| {
                let path = workspace.join(&entry.path);
                scope
                    .roots
                    .iter()
                    .any(|root| path.starts_with(root) || root.starts_with(&path))
                    && !scope
                        .exclusions
                        .iter()
                        .any(|excluded| path.starts_with(excluded))
            };
            let entries = top
                .walk(&start, |entry| is_within_reach(entry) && !is_made(entry))
                .flatten();
            let files = entries.filter(|entry| matches!(entry.kind, Kind::File | Kind::Link));
            found.extend(files.filter_map(|entry| {
                Some((top.metadata(&entry.path).ok()?, PathBuf::from(entry.path)))
            }));
        }
        found.sort_by_key(|(status, _)| status.len());
        let copies = place.create_dir_all(ALL)?;
        let mut bytes = 0;
        let keep = |(status, path): (Metadata, PathBuf)| {
            bytes += status.len();
            let is_copy =
                bytes <= MOST_COPIED_BYTES && top.copy_tree(&path, &copies, &path).is_ok();
            if !is_copy {
                let _ = copies.remove_file(&path);
                let _ = copies
                    .create_dir_all(path.with_file_name(""))
                    .and_then(|_| top.hard_link(&path, &copies, &path));
            }
            KeptFile {
                path,
                status,
                is_copy,
            }
        };
        Ok(Self {
            workspace: workspace.to_owned(),
            files: found.into_iter().map(keep).collect(),
        })
    }

    /// Finds the files that the writer changed or deleted. Returns those that have a backup, and those that do not.
    pub fn sift(self, place: &UntrustedDir) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
        let top = UntrustedDir::open(&self.workspace).ok();
        let copies = place.open_dir(ALL)?;
        let mut kept = Vec::new();
        let mut lost = Vec::new();
        for KeptFile {
            path,
            status,
            is_copy,
        } in self.files
        {
            let now = top.as_ref().and_then(|top| top.metadata(&path).ok());
            let is_same_file = now.as_ref().is_some_and(|now| now.ino() == status.ino());
            let stamp = |status: &Metadata| {
                (
                    status.len(),
                    status.modified().ok(),
                    is_copy.then(|| (status.ctime(), status.ctime_nsec())),
                )
            };
            let content = |directory: &UntrustedDir| directory.read(&path, status.len()).ok();
            let has_same_content = || {
                is_copy
                    && content(&copies)
                        .is_some_and(|then| Some(then) == top.as_ref().and_then(content))
            };
            if (is_same_file && now.as_ref().map(stamp) == Some(stamp(&status)))
                || has_same_content()
            {
                continue;
            } else if copies.kind(&path).is_none() || (is_same_file && !is_copy) {
                lost.push(path);
                continue;
            }
            let destination = Path::new(DESTROYED).join(&path);
            place.create_dir_all(destination.with_file_name(""))?;
            copies.rename(&path, place, destination)?;
            kept.push(path);
        }
        place.remove_tree(ALL)?;
        kept.sort();
        lost.sort();
        Ok((kept, lost))
    }
}
