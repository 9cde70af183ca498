//! Writes a tree's files into a directory.
//!
//! A file that is the same in the user's checkout is copied with its modification time, and any other file gets a new time. So a
//! build that borrows the user's output rebuilds exactly what differs.

use std::collections::{BTreeSet, HashMap};
use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_fs::{UntrustedDir, own};
use anyhow::{Context, Result};
use git2::{Index, ObjectType, Oid};
use rayon::prelude::*;

use super::WrittenEntries;
use crate::files::{MAX_FILE_BYTES, as_bytes};
use crate::index::{Tracked, entry};
use crate::snapshots::Snapshots;
use crate::tree::{self, Blob, Mode, Stamp};

pub(super) fn write(snapshots: &Snapshots, tree: Oid, directory: &Path) -> Result<WrittenEntries> {
    let user = &snapshots.checkout;
    let objects = snapshots.objects()?;
    let users = user.files()?;
    let view = UntrustedDir::open(directory)?;
    let submodules = user.repository.submodules();
    let mut tracked = HashMap::new();
    for (at, repository) in submodules
        .iter()
        .chain([&(PathBuf::new(), user.repository.clone())])
    {
        Tracked::open_any(repository, &snapshots.path, &user.git)?.for_each(|path, file| {
            tracked.insert(at.join(path), file);
        });
    }

    let mut written = WrittenEntries::new();
    let mut wanted = Vec::new();
    let mut directories = BTreeSet::new();
    let mut empty_submodule = None::<PathBuf>;
    for edit in objects.compare(None, Some(tree))? {
        let (path, Some(blob)) = (edit.path, edit.after) else {
            continue;
        };
        let is_inside_git = path.iter().any(|step| step.eq_ignore_ascii_case(".git"));
        if is_inside_git
            || empty_submodule
                .as_ref()
                .is_some_and(|empty| path.starts_with(empty))
        {
            continue;
        }
        let is_sparse = matches!(tracked.get(&path), Some(tree::File::Sparse(known)) if *known == blob)
            && users.kind(&path).is_none();
        if blob.mode == Mode::Submodule {
            if submodules.iter().any(|(at, _)| *at == path) {
                objects.tree_of(blob).with_context(|| {
                    format!(
                        "the submodule {} lacks commit {}: run `git submodule update`",
                        path.display(),
                        blob.id
                    )
                })?;
            } else {
                empty_submodule = Some(path.clone());
            }
            directories.insert(path.clone());
        } else if !is_sparse {
            directories.extend(path.parent().map(Path::to_owned));
            wanted.push((path.clone(), blob));
        }
        written.insert(path, (blob, None));
    }
    for path in directories {
        view.create_dir_all(path)?;
    }

    let copy = |(path, blob): &(PathBuf, Blob)| {
        // Copy nothing from a pool's mirror, which has no index. Git has not converted its files, so one may be an LFS pointer.
        if tracked.is_empty() {
            return Ok(None);
        }
        copy_if_same(&users, &view, path, *blob, tracked.get(path))
    };
    let copies = wanted
        .par_iter()
        .map(copy)
        .collect::<io::Result<Vec<_>>>()?;
    let mut missing = Vec::new();
    for ((path, blob), _) in wanted
        .iter()
        .zip(&copies)
        .filter(|(_, copy)| copy.is_none())
    {
        match objects.is_opaque(*blob) {
            true => users.copy_tree(path, &view, path)?,
            false => missing.push((path.as_path(), *blob)),
        }
    }
    let all = written
        .iter()
        .map(|(path, (blob, _))| (path.as_path(), *blob));
    check_out(snapshots, &missing, all, directory)?;
    for ((path, blob), copy) in wanted.into_iter().zip(copies) {
        let status = copy.map_or_else(|| set_apart(&view, &users, &path), Ok)?;
        written.insert(path, (blob, Some(status)));
    }
    Ok(written)
}

fn copy_if_same(
    users: &UntrustedDir,
    view: &UntrustedDir,
    path: &Path,
    blob: Blob,
    tracked: Option<&tree::File>,
) -> io::Result<Option<Metadata>> {
    let source = users
        .open_file(path)
        .ok()
        .filter(|_| blob.mode != Mode::Symlink);
    let Some(mut source) = source else {
        return Ok(None);
    };
    let status = source.metadata()?;
    let is_same = match tracked {
        Some(tree::File::Present(known, Some(stamp))) if *stamp == Stamp::of(&status) => {
            known.id == blob.id
        }
        _ => users.read(path, MAX_FILE_BYTES).is_ok_and(|content| {
            Oid::hash_object_ext(ObjectType::Blob, &content, blob.id.object_format()) == Ok(blob.id)
        }),
    };
    if !is_same {
        return Ok(None);
    }
    let mode = if blob.mode == Mode::Executable {
        0o777
    } else {
        0o666
    };
    let mut copy = view.create_new(path, mode)?;
    io::copy(&mut source, &mut copy)?;
    // Discard the copy if the user saved the file while it was being copied.
    if Stamp::of(&source.metadata()?) != Stamp::of(&status) {
        return view.remove_file(path).map(|()| None);
    }
    copy.set_modified(status.modified()?)?;
    copy.metadata().map(Some)
}

/// Makes sure that a file's time differs from that of the user's version. Python's cache compares only sizes and whole seconds.
fn set_apart(view: &UntrustedDir, users: &UntrustedDir, path: &Path) -> io::Result<Metadata> {
    let status = view.metadata(path)?;
    if !status.is_file()
        || !users
            .metadata(path)
            .is_ok_and(|theirs| theirs.mtime() == status.mtime())
    {
        return Ok(status);
    }
    view.open_file(path)?
        .set_modified(status.modified()? + Duration::from_secs(1))?;
    view.metadata(path)
}

/// Has git write `files` under `directory`, converted as the attributes among `all` say.
pub(crate) fn check_out<'a>(
    snapshots: &Snapshots,
    files: &[(&'a Path, Blob)],
    all: impl Iterator<Item = (&'a Path, Blob)>,
    directory: &Path,
) -> Result<()> {
    if files.is_empty() {
        return Ok(());
    }
    let repository = &snapshots.checkout.repository;
    let listing = snapshots.path.join("checkout-index");
    let _ = own::remove_file(&listing);
    let mut index = Index::open_ext(&listing, repository.format())?;
    for (path, blob) in all
        .filter(|(path, _)| path.ends_with(".gitattributes"))
        .chain(files.iter().copied())
    {
        index
            .add(&entry(path, blob, None))
            .with_context(|| format!("git does not take the name {}", path.display()))?;
    }
    index.write()?;
    let arguments = [
        "-c",
        "core.sparseCheckout=false",
        "checkout-index",
        "-z",
        "--stdin",
    ];
    let mut call = snapshots
        .git_on(&snapshots.object_directories[0], &arguments)
        .variable("GIT_WORK_TREE", directory)
        .variable("GIT_INDEX_FILE", &listing);
    call.writable.push(directory.to_owned());
    call.cwd = directory.to_owned();
    call.stdin = files
        .iter()
        .flat_map(|(path, _)| [as_bytes(path), b"\0"].concat())
        .collect();
    call.run(&snapshots.checkout.git)?;
    Ok(own::remove_file(listing)?)
}
