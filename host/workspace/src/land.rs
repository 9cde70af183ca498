//! Turning the user's checkout from one tree into another, wholly or not at all.
//!
//! Every file is written beside the checkout first, so a full disk or a failing filter changes
//! nothing. What remains is renames, which are taken back if one fails.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use alp_model::ids::TreeId;
use anyhow::{Context, Result, ensure};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;

use crate::files::remove_tree;
use crate::followed;
use crate::objects::Edit;
use crate::snapshots::{Snapshots, oid, tree_id};
use crate::tree::Mode;
use crate::view::check_out;

/// Dropping it changes nothing.
pub struct Landing {
    top: PathBuf,
    staging: PathBuf,
    edits: Vec<Edit>,
    /// When the checkout was seen to be the first tree.
    seen_at: SystemTime,
}

enum Step {
    Moved { from: PathBuf, to: PathBuf },
    Exchanged(PathBuf, PathBuf),
    Made(PathBuf),
}

impl Snapshots {
    /// `from` is the checkout as it was at `seen_at`. One landing at a time may use a checkout.
    pub fn stage(&self, from: &TreeId, to: &TreeId, seen_at: SystemTime) -> Result<Landing> {
        let (objects, top) = (self.objects()?, self.checkout.top());
        let mut edits = objects.compare(Some(oid(from)?), Some(oid(to)?))?;
        edits.retain(|edit| {
            edit.before
                .iter()
                .chain(&edit.after)
                .all(|blob| blob.mode != Mode::Submodule)
        });
        // A rename stays within one file system.
        let staging = top.join(if top.join(".git").is_dir() {
            ".git/alp-landing"
        } else {
            ".alp-landing"
        });
        let _ = remove_tree(&staging);
        let landing = Landing {
            top: top.to_owned(),
            staging,
            edits,
            seen_at,
        };
        let write = || {
            fs::create_dir(&landing.staging)?;
            fs::write(landing.staging.join(".gitignore"), "*\n")?;
            ["new", "old"]
                .iter()
                .try_for_each(|name| fs::create_dir(landing.staging.join(name)))
        };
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
        check_out(self, &files, all, &landing.staging.join("new"))?;
        Ok(landing)
    }

    /// What `now` becomes once a landing from `from` to `to` that was cut off is finished. A file
    /// that the user has changed since stays as it is, and is named.
    pub fn rest_of_landing(
        &self,
        from: &TreeId,
        to: &TreeId,
        now: &TreeId,
    ) -> Result<(TreeId, Vec<PathBuf>)> {
        let (objects, now) = (self.objects()?, oid(now)?);
        let edits = objects.compare(Some(oid(from)?), Some(oid(to)?))?;
        let (mut rest, mut changed) = (Vec::new(), Vec::new());
        for edit in &edits {
            match objects
                .find(now, &edit.path)?
                .filter(|blob| blob.mode != Mode::Directory)
            {
                found if found == edit.after => {}
                found if found.is_none() || found == edit.before => {
                    rest.push((edit.path.as_path(), edit.after))
                }
                _ => changed.push(edit.path.clone()),
            }
        }
        Ok((tree_id(self.edit(now, &rest)?), changed))
    }
}

impl Landing {
    /// Files that no snapshot holds, such as ignored ones, and that stand where a new file goes.
    pub fn obstacles(&self) -> Vec<PathBuf> {
        let known: BTreeSet<_> = self
            .edits
            .iter()
            .filter(|edit| edit.before.is_some())
            .map(|edit| self.top.join(&edit.path))
            .collect();
        let is_obstructed = |path: &Path| {
            let place = self.top.join(path);
            let above = place.ancestors().skip(1).take(path.iter().count() - 1);
            let mut blocking =
                above.filter(|above| above.symlink_metadata().is_ok_and(|found| !found.is_dir()));
            if let Some(file) = blocking.next() {
                return !known.contains(file);
            }
            let is_same = || {
                followed::read(&place).is_ok_and(|there| {
                    followed::read(&self.staging.join("new").join(path))
                        .is_ok_and(|new| new == there)
                })
            };
            !is_same() && holds_others(&place, &known)
        };
        let added = self.edits.iter().filter(|edit| edit.before.is_none());
        added
            .filter(|edit| is_obstructed(&edit.path))
            .map(|edit| edit.path.clone())
            .collect()
    }

    /// After the inner error the checkout is as it was, and after the outer one it is not.
    pub fn carry_out(self) -> Result<Result<()>> {
        let mut done = Vec::new();
        let (gone, kept): (Vec<_>, Vec<_>) =
            self.edits.iter().partition(|edit| edit.after.is_none());
        for edit in gone.iter().chain(&kept) {
            if let Err(error) = self.replace(edit, &mut done) {
                done.iter()
                    .rev()
                    .try_for_each(Step::take_back)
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
            let mut above = edit
                .path
                .ancestors()
                .skip(1)
                .filter(|above| *above != Path::new(""));
            let _ = above.try_for_each(|above| fs::remove_dir(self.top.join(above)));
        }
        Ok(Ok(()))
    }

    fn replace(&self, edit: &Edit, done: &mut Vec<Step>) -> io::Result<()> {
        let (place, new) = (
            self.top.join(&edit.path),
            self.staging.join("new").join(&edit.path),
        );
        let old = self.staging.join("old").join(done.len().to_string());
        let rename = |from: &Path, to: &Path, done: &mut Vec<Step>| {
            fs::rename(from, to).map(|()| {
                done.push(Step::Moved {
                    from: from.into(),
                    to: to.into(),
                })
            })
        };
        if let Ok(found) = place.symlink_metadata() {
            let changed_at =
                UNIX_EPOCH + Duration::new(found.ctime() as u64, found.ctime_nsec() as u32);
            if !found.is_dir()
                && (self.seen_at..SystemTime::now()).contains(&changed_at)
                && found.nlink() == 1
            {
                return Err(io::Error::other("it was saved just now"));
            }
            if edit.after.is_some() && !found.is_dir() {
                if found.is_file()
                    && edit.before.map(|blob| blob.mode) == edit.after.map(|blob| blob.mode)
                {
                    fs::set_permissions(&new, found.permissions())?;
                }
                match renameat_with(CWD, &new, CWD, &place, RenameFlags::EXCHANGE) {
                    // Network file systems have no exchange.
                    Err(Errno::INVAL) => {}
                    exchanged => {
                        return Ok(exchanged.map(|()| done.push(Step::Exchanged(new, place)))?);
                    }
                }
            }
            rename(&place, &old, done)?;
        }
        if edit.after.is_none() {
            return Ok(());
        }
        let above: Vec<_> = place
            .ancestors()
            .skip(1)
            .take_while(|above| !above.is_dir())
            .collect();
        for directory in above.into_iter().rev() {
            fs::create_dir(directory).map(|()| done.push(Step::Made(directory.into())))?;
        }
        rename(&new, &place, done)
    }
}

fn holds_others(place: &Path, known: &BTreeSet<PathBuf>) -> bool {
    match place.symlink_metadata() {
        Ok(found) if found.is_dir() => {
            followed::children(place).any(|inner| holds_others(&inner, known))
        }
        Ok(_) => !known.contains(place),
        Err(error) => error.kind() != ErrorKind::NotFound,
    }
}

impl Step {
    fn take_back(&self) -> io::Result<()> {
        match self {
            Self::Moved { from, to } => fs::rename(to, from),
            Self::Exchanged(one, other) => {
                Ok(renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE)?)
            }
            Self::Made(directory) => fs::remove_dir(directory),
        }
    }
}

impl Drop for Landing {
    fn drop(&mut self) {
        let _ = remove_tree(&self.staging);
    }
}
