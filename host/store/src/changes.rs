//! Waiting for any process to write to the database.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags};
use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

use crate::Store;
use crate::lifeline::sleep;

/// The wait after a write is seen, since it shows before its commit and more writes usually follow.
const SETTLE: Duration = Duration::from_millis(50);

pub struct Changes(OwnedFd);

impl Store {
    pub fn changes(&self) -> Result<Changes> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        inotify::add_watch(&events, self.file.with_file_name(""), WatchFlags::MODIFY)?;
        Ok(Changes(events))
    }
}

impl Changes {
    /// Also watches writes to files in `directory`. Does nothing if that does not exist yet.
    pub fn include(&self, directory: &Path) {
        let _ = inotify::add_watch(&self.0, directory, WatchFlags::MODIFY);
    }

    /// Sleeps until there has been a write since the last call, `other` can be read, or for `timeout`.
    /// Gives whether there was a write.
    pub fn wait(&self, timeout: Duration, other: Option<BorrowedFd>) -> Result<bool> {
        let mut watched = Vec::from_iter(
            [Some(self.0.as_fd()), other]
                .into_iter()
                .flatten()
                .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)),
        );
        sleep(&mut watched, Some(timeout))?;
        let has_changed = !watched[0].revents().is_empty();
        while rustix::io::read(&self.0, &mut [0; 4096]).is_ok() {}
        if has_changed {
            std::thread::sleep(SETTLE)
        };
        Ok(has_changed)
    }
}
