//! Changes the user's checkout from one tree to another, completely or not at all.
//!
//! Every file is first written to a staging directory, so a full disk or a failing filter changes nothing. The files are then
//! renamed into place, and the renames are undone if one fails. Only files of the first tree are ever replaced, and only empty
//! directories are ever removed.

use std::collections::BTreeSet;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use alp_fs::{Kind, UntrustedDir, is_absent};
use alp_model::ids::TreeId;
use anyhow::{Context, Result, ensure};
use rustix::fs::RenameFlags;

use crate::files::MAX_FILE_BYTES;
use crate::objects::{Edit, Objects};
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::Mode;
use crate::view::check_out;

/// Edits that are ready to apply. Dropping them leaves the checkout unchanged. Paths start at the top of the checkout.
pub struct StagedEdits {
    top: UntrustedDir,
    staging: &'static Path,
    edits: Vec<Edit>,
    /// When the snapshot of the first tree was taken.
    seen_at: SystemTime,
}

enum FileStep {
    Moved { from: PathBuf, to: PathBuf },
    Exchanged(PathBuf, PathBuf),
    MadeDirectory(PathBuf),
    RemovedDirectory(PathBuf),
}

/// The edits to files only. A landing updates a submodule's files, but does not move its HEAD.
fn file_edits(objects: &Objects, from: &TreeId, to: &TreeId) -> Result<Vec<Edit>> {
    let mut edits = objects.compare(Some(oid(from)?), Some(oid(to)?))?;
    edits.retain(|edit| {
        let mut sides = edit.before.iter().chain(&edit.after);
        sides.all(|blob| blob.mode != Mode::Submodule)
    });
    Ok(edits)
}

/// Whether something is in the way of a new file at `path`. Empty directories and the `leaving` files do not count.
fn is_obstructed(top: &UntrustedDir, path: &Path, leaving: &BTreeSet<&Path>) -> bool {
    let is_file = |above: &&Path| top.kind(above).is_some_and(|kind| kind != Kind::Directory);
    match path.ancestors().skip(1).find(is_file) {
        Some(file) => !leaving.contains(file),
        None => !top.walk(path, |_| true).all(|entry| {
            entry.is_ok_and(|entry| entry.kind == Kind::Directory || leaving.contains(&*entry.path))
        }),
    }
}

/// What git would record of the file or link at `path`, before any filter.
fn content(top: &UntrustedDir, path: &Path) -> Option<(Mode, Vec<u8>)> {
    let mode = Mode::of(top.metadata(path).ok()?.mode());
    let content = match mode {
        Mode::Symlink => top
            .read_link(path)
            .ok()?
            .into_os_string()
            .into_encoded_bytes(),
        _ => top.read(path, MAX_FILE_BYTES).ok()?,
    };
    Some((mode, content))
}

impl Snapshots {
    /// Stages the edits from `from`, the checkout's tree at `seen_at`, to `to`. Only one landing at a time may use a checkout.
    pub fn stage(&self, from: &TreeId, to: &TreeId, seen_at: SystemTime) -> Result<StagedEdits> {
        let objects = self.objects()?;
        let top = self.checkout.files()?;
        // Stage inside the checkout, because a rename cannot cross file systems.
        let staging = Path::new(match top.is_dir(".git") {
            true => ".git/alp-landing",
            false => ".alp-landing",
        });
        let _ = top.remove_tree(staging);
        let landing = StagedEdits {
            top,
            staging,
            edits: file_edits(&objects, from, to)?,
            seen_at,
        };
        let write = || {
            landing.top.create_dir(staging)?;
            let staging = landing.top.open_dir(staging)?;
            staging.write(".gitignore", "*\n")?;
            staging.create_dir("new")?;
            staging.create_dir("old")
        };
        let top = self.checkout.top();
        write().with_context(|| format!("cannot write in {}", top.display()))?;
        let files: Vec<_> = landing
            .edits
            .iter()
            .filter_map(|edit| Some((edit.path.as_path(), edit.after?)))
            .collect();
        for (path, blob) in &files {
            ensure!(
                !objects.is_opaque(*blob),
                "{} was too large or unreadable, so its content was not kept",
                path.display()
            );
        }
        let all = objects.compare(None, Some(oid(to)?))?;
        let all = all
            .iter()
            .filter_map(|edit| Some((edit.path.as_path(), edit.after?)));
        check_out(self, &files, all, &top.join(staging).join("new"))?;
        Ok(landing)
    }

    /// The tree that `now` becomes when an interrupted landing from `from` to `to` is finished. Paths that the user has changed
    /// or created since are left alone, and are returned too.
    pub fn rest_of_landing(
        &self,
        from: &TreeId,
        to: &TreeId,
        now: &TreeId,
    ) -> Result<(TreeId, Vec<PathBuf>)> {
        let objects = self.objects()?;
        let top = self.checkout.files()?;
        let now = oid(now)?;
        let edits = file_edits(&objects, from, to)?;
        let mut rest = Vec::new();
        let mut missing = Vec::new();
        let mut changed = Vec::new();
        for edit in &edits {
            let found = objects.find(now, &edit.path)?;
            match found.filter(|blob| blob.mode != Mode::Directory) {
                found if found == edit.after => {}
                None => missing.extend(edit.after.map(|blob| (edit.path.as_path(), blob))),
                found if found == edit.before => rest.push((edit.path.as_path(), edit.after)),
                _ => changed.push(edit.path.clone()),
            }
        }
        let leaving = rest.iter().map(|(path, _)| *path).collect();
        for (path, blob) in missing {
            // A file that git ignores is in no snapshot, even once it has landed.
            let has_landed = || {
                let wanted = objects.read(blob.id).map(|bytes| (blob.mode, bytes));
                wanted.is_ok_and(|wanted| content(&top, path) == Some(wanted))
            };
            if !is_obstructed(&top, path, &leaving) {
                rest.push((path, Some(blob)));
            } else if !has_landed() {
                changed.push(path.to_owned());
            }
        }
        changed.sort();
        Ok((tree_id(self.edit(now, &rest)?), changed))
    }
}

impl StagedEdits {
    /// The new files whose place is taken by something that no snapshot holds, such as an ignored file.
    pub fn obstacles(&self) -> Vec<PathBuf> {
        let (added, known): (Vec<_>, Vec<_>) =
            self.edits.iter().partition(|edit| edit.before.is_none());
        let leaving = known.iter().map(|edit| edit.path.as_path()).collect();
        let paths = added.into_iter().map(|edit| &edit.path);
        paths
            .filter(|path| is_obstructed(&self.top, path, &leaving) && !self.is_there(path))
            .cloned()
            .collect()
    }

    /// Applies the edits. An inner error leaves the checkout unchanged. An outer error means that it could not be restored.
    pub fn carry_out(self) -> Result<Result<()>> {
        let mut done = Vec::new();
        let (gone, kept): (Vec<_>, Vec<_>) =
            self.edits.iter().partition(|edit| edit.after.is_none());
        for edit in gone.iter().chain(&kept) {
            if let Err(error) = self.replace(edit, &mut done) {
                done.iter()
                    .rev()
                    .try_for_each(|step| self.take_back(step))
                    .context("cannot put the checkout back as it was")?;
                return Ok(Err(error).with_context(|| {
                    format!(
                        "cannot write {}, so nothing was changed",
                        edit.path.display()
                    )
                }));
            }
        }
        for edit in gone {
            let mut above = edit.path.ancestors().skip(1);
            let _ = above.try_for_each(|above| self.top.remove_dir(above));
        }
        Ok(Ok(()))
    }

    fn staged(&self, path: &Path) -> PathBuf {
        self.staging.join("new").join(path)
    }

    /// Whether the checkout already has exactly the new file.
    fn is_there(&self, path: &Path) -> bool {
        content(&self.top, path)
            .is_some_and(|there| Some(there) == content(&self.top, &self.staged(path)))
    }

    fn replace(&self, edit: &Edit, done: &mut Vec<FileStep>) -> io::Result<()> {
        let top = &self.top;
        let path = &edit.path;
        let new = self.staged(&edit.path);
        match top.metadata(path) {
            Err(error) if is_absent(&error) => {}
            Err(error) => return Err(error),
            Ok(found) if found.is_dir() => self.remove_empty_directories(path, done)?,
            Ok(_) if edit.before.is_none() && self.is_there(path) => return Ok(()),
            Ok(_) if edit.before.is_none() => {
                return Err(io::Error::other("a file of yours is there"));
            }
            Ok(found) => {
                let changed_at =
                    UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
                if (self.seen_at..SystemTime::now()).contains(&changed_at) && found.nlink() == 1 {
                    return Err(io::Error::other("it was saved just now"));
                }
                if let Some(after) = edit.after {
                    let is_same_kind = edit.before.is_some_and(|blob| blob.mode == after.mode);
                    if found.is_file() && is_same_kind && top.is_file(&new) {
                        top.open_file(&new)?.set_permissions(found.permissions())?;
                    }
                    match top.rename_with(&new, top, path, RenameFlags::EXCHANGE) {
                        // Network file systems do not support `RENAME_EXCHANGE`.
                        Err(error) if error.kind() == io::ErrorKind::InvalidInput => {}
                        exchanged => {
                            return exchanged
                                .map(|()| done.push(FileStep::Exchanged(new, path.clone())));
                        }
                    }
                }
                let old = self.staging.join("old").join(done.len().to_string());
                done.push(self.move_to_free_place(path, &old)?);
            }
        }
        if edit.after.is_none() {
            return Ok(());
        }
        let above = path.ancestors().skip(1);
        let missing: Vec<_> = above.take_while(|above| !top.is_dir(above)).collect();
        for directory in missing.into_iter().rev() {
            top.create_dir(directory)?;
            done.push(FileStep::MadeDirectory(directory.into()));
        }
        done.push(self.move_to_free_place(&new, path)?);
        Ok(())
    }

    /// Removes `path` and the directories in it. The kernel refuses if any of them holds a file, even one that was just created.
    fn remove_empty_directories(&self, path: &Path, done: &mut Vec<FileStep>) -> io::Result<()> {
        let directories = self.top.walk(path, |entry| entry.kind == Kind::Directory);
        for entry in directories
            .collect::<io::Result<Vec<_>>>()?
            .into_iter()
            .rev()
        {
            self.top.remove_dir(&entry.path)?;
            done.push(FileStep::RemovedDirectory(entry.path.into()));
        }
        Ok(())
    }

    fn move_to_free_place(&self, from: &Path, to: &Path) -> io::Result<FileStep> {
        let top = &self.top;
        match top.rename_with(from, top, to, RenameFlags::NOREPLACE) {
            // Network file systems do not support `RENAME_NOREPLACE` either.
            Err(error) if error.kind() == io::ErrorKind::InvalidInput && top.kind(to).is_none() => {
                top.rename(from, top, to)?;
            }
            moved => moved?,
        }
        Ok(FileStep::Moved {
            from: from.into(),
            to: to.into(),
        })
    }

    fn take_back(&self, step: &FileStep) -> io::Result<()> {
        let top = &self.top;
        match step {
            FileStep::Moved { from, to } => self.move_to_free_place(to, from).map(drop),
            FileStep::Exchanged(one, other) => {
                top.rename_with(one, top, other, RenameFlags::EXCHANGE)
            }
            FileStep::MadeDirectory(directory) => top.remove_dir(directory),
            FileStep::RemovedDirectory(directory) => top.create_dir(directory),
        }
    }
}

impl Drop for StagedEdits {
    fn drop(&mut self) {
        let _ = self.top.remove_tree(self.staging);
    }
}
