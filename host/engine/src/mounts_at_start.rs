//! Which paths the kernel kept a sandbox from writing, from its start to its end.

use std::collections::HashMap;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use alp_model::text::path_to_text;
use alp_sandbox::{Mount, SandboxPlan};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use serde::{Deserialize, Serialize};

/// A sandbox's mounts, as they were at its start. The default has none, so `kept_out` is false for every path.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct MountsAtStart {
    mounts: HashMap<String, RecordedMount>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct RecordedMount {
    writable: bool,
    /// The inode and creation time of the mount point. The mount is lost if a process outside replaces that file.
    identity: Identity,
}

type Identity = Option<(u64, Option<SystemTime>)>;

fn identity(path: &Path) -> Identity {
    let found = path.symlink_metadata().ok()?;
    Some((found.ino(), found.created().ok()))
}

impl MountsAtStart {
    /// Call before the sandbox is set up.
    pub fn of(plan: &SandboxPlan) -> Self {
        let mount = |(path, mount): (&Path, &Mount)| {
            (
                path_to_text(path),
                RecordedMount {
                    writable: *mount == Mount::Writable,
                    identity: identity(path),
                },
            )
        };
        Self {
            mounts: plan.mounts().map(mount).collect(),
        }
    }

    /// Whether a mount at `path`, if there was one, is still in place.
    pub fn held(&self, path: &Path) -> bool {
        self.mounts
            .get(&path_to_text(path))
            .is_none_or(|mount| mount.identity == identity(path))
    }

    pub fn kept_out(&self, path: &Path) -> bool {
        let has_other_names = path
            .symlink_metadata()
            .is_ok_and(|found| found.is_file() && found.nlink() > 1);
        let mut above = path
            .ancestors()
            .filter_map(|place| Some((place, self.mounts.get(&path_to_text(place))?)));
        let decisive = above.find(|(place, mount)| mount.writable || self.held(place));
        !has_other_names && decisive.is_some_and(|(_, mount)| !mount.writable)
    }
}

/// Detects when the user's editor saves a read-only file in a writable directory. The save replaces the file and
/// so removes its mount, which no sandbox can do. Until the next write, the content is therefore the user's.
pub struct EditorSaves {
    /// The inotify descriptor. None only during `drop`.
    events: Option<OwnedFd>,
    directories: HashMap<i32, PathBuf>,
    files: HashMap<PathBuf, Save>,
}

#[derive(Clone, Copy, PartialEq)]
enum Save {
    NotYet,
    Writing,
    Done,
    Unknown,
}

impl EditorSaves {
    pub fn follow(plan: &SandboxPlan) -> Option<Self> {
        let exposed = |(path, mount): &(&Path, &Mount)| {
            **mount != Mount::Writable
                && path.is_file()
                && path.parent().is_some_and(|parent| plan.is_writable(parent))
        };
        let files: HashMap<_, _> = plan
            .mounts()
            .filter(exposed)
            .map(|(path, _)| (path.to_owned(), Save::NotYet))
            .collect();
        files.keys().next()?;
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok()?;
        let kinds = WatchFlags::CREATE
            | WatchFlags::MOVED_TO
            | WatchFlags::CLOSE_WRITE
            | WatchFlags::MODIFY;
        let parents = files.keys().filter_map(|path| path.parent());
        let directories = parents
            .filter_map(|parent| {
                Some((
                    inotify::add_watch(&events, parent, kinds).ok()?,
                    parent.to_owned(),
                ))
            })
            .collect();
        Some(Self {
            events: Some(events),
            directories,
            files,
        })
    }

    /// Updates `mounts_at_start`, so that a file that was saved once and not written since still counts as protected.
    pub fn mend(&mut self, mounts_at_start: &mut MountsAtStart) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let Some(events) = &self.events else { return };
        let mut reader = inotify::Reader::new(events, &mut buffer);
        while let Ok(event) = reader.next() {
            let kind = event.events();
            if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
                self.files.clear();
            }
            let name = event
                .file_name()
                .map(|name| std::ffi::OsStr::from_bytes(name.to_bytes()));
            let path = self
                .directories
                .get(&event.wd())
                .zip(name)
                .map(|(directory, name)| directory.join(name));
            if let Some(save) = path.and_then(|path| self.files.get_mut(&path)) {
                *save = match *save {
                    Save::NotYet if kind.contains(ReadFlags::MOVED_TO) => Save::Done,
                    Save::NotYet if kind.contains(ReadFlags::CREATE) => Save::Writing,
                    Save::NotYet => Save::NotYet,
                    Save::Writing if kind.contains(ReadFlags::MODIFY) => Save::Writing,
                    Save::Writing if kind.contains(ReadFlags::CLOSE_WRITE) => Save::Done,
                    _ => Save::Unknown,
                };
            }
        }
        for (path, save) in &self.files {
            if let Some(mount) = mounts_at_start
                .mounts
                .get_mut(&path_to_text(path))
                .filter(|_| *save != Save::NotYet)
            {
                mount.identity = identity(path).filter(|_| *save == Save::Done);
            }
        }
    }
}

impl Drop for EditorSaves {
    /// Closes the inotify descriptor on another thread, since that takes longer than starting a sandbox.
    fn drop(&mut self) {
        let events = self.events.take();
        let _ = std::thread::Builder::new().spawn(move || drop(events));
    }
}
