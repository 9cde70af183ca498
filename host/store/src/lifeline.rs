//! How other processes reach the one that owns an execution or a run, without polling.
//!
//! Each that is live has a named pipe, and its owner is the only reader. The kernel closes that
//! end however the owner dies, so a pipe with no reader means a dead owner, also after a
//! reboot and from another PID namespace. A byte in the pipe tells the owner to read its record.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use alp_model::{Code, Error};
use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{CWD, Mode, OFlags};
use rustix::io::Errno;

use crate::Store;

/// The owner's end. Dropping it wakes everyone who waits for the execution.
pub struct Lifeline {
    pipe: OwnedFd,
    path: PathBuf,
}

impl Lifeline {
    /// Sleeps until someone nudges, or for `timeout`.
    pub fn listen(&self, timeout: Option<Duration>) -> Result<()> {
        sleep(&mut [PollFd::new(&self.pipe, PollFlags::IN)], timeout)?;
        let _ = rustix::io::read(&self.pipe, &mut [0; 256]);
        Ok(())
    }

    pub fn nudge(&self) {
        nudge(&self.pipe);
    }

    /// Calls `react` on another thread at each nudge, until the result is dropped.
    pub fn on_nudge(self, react: impl Fn() + Send + 'static) -> Result<LifelineListener> {
        let shared = Arc::new((self, AtomicBool::new(false)));
        let theirs = shared.clone();
        let thread = std::thread::Builder::new().spawn(move || {
            while theirs.0.listen(None).is_ok() && !theirs.1.load(Ordering::SeqCst) {
                react();
            }
        })?;
        Ok(LifelineListener {
            shared,
            thread: Some(thread),
        })
    }
}

pub struct LifelineListener {
    /// The lifeline, and a flag that tells the thread to end.
    shared: Arc<(Lifeline, AtomicBool)>,
    thread: Option<JoinHandle<()>>,
}

impl Drop for LifelineListener {
    fn drop(&mut self) {
        self.shared.1.store(true, Ordering::SeqCst);
        self.shared.0.nudge();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

impl Drop for Lifeline {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.path);
    }
}

fn nudge(pipe: &OwnedFd) {
    // Ignore a failure: a full pipe already holds nudges, and a closed one has no reader.
    let _ = rustix::io::write(pipe, b".");
}

pub(crate) fn sleep(watched: &mut [PollFd], timeout: Option<Duration>) -> Result<()> {
    let end = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    loop {
        let left = end.map(|end| end.saturating_duration_since(Instant::now()));
        match poll(watched, left.map(Timespec::try_from).transpose()?.as_ref()) {
            Err(Errno::INTR) => {}
            woken => return Ok(woken.map(drop)?),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitOutcome {
    Ended,
    TimedOut,
    /// The other end of `hangup` was closed.
    Abandoned,
}

impl Store {
    /// Creates the lifeline for `id`. Call it before the record is committed, or the owner would look dead.
    pub(crate) fn hold(&self, id: impl AsRef<str>) -> Result<Lifeline> {
        let path = self.lifelines.join(id.as_ref());
        let create = || -> std::io::Result<OwnedFd> {
            std::fs::create_dir_all(&self.lifelines)?;
            rustix::fs::mkfifoat(CWD, &path, Mode::RUSR | Mode::WUSR)?;
            let flags = OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC;
            Ok(rustix::fs::open(&path, flags, Mode::empty())?)
        };
        let pipe = create().map_err(|error| {
            let message = format!(
                "cannot make a pipe in {}: {error}",
                self.lifelines.display()
            );
            Error::new(Code::StateHomeUnusable, message).hint(
                "set ALP_STATE_HOME to a writable directory on a Linux file system with free space",
            )
        })?;
        Ok(Lifeline { pipe, path })
    }

    /// Opens the lifeline of `id` for writing. None if its owner is gone.
    pub(crate) fn reach(&self, id: impl AsRef<str>) -> Result<Option<OwnedFd>> {
        let path = self.lifelines.join(id.as_ref());
        let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
        match rustix::fs::open(&path, flags, Mode::empty()) {
            Err(Errno::NXIO | Errno::NOENT) => Ok(None),
            opened => opened
                .map(Some)
                .with_context(|| format!("cannot open {}", path.display())),
        }
    }

    pub fn nudge(&self, id: impl AsRef<str>) -> Result<()> {
        self.reach(id)?.iter().for_each(nudge);
        Ok(())
    }

    /// Sleeps until the owner drops its lifeline or dies, `timeout` passes, or `hangup` closes.
    pub fn wait(
        &self,
        id: impl AsRef<str>,
        timeout: Option<Duration>,
        hangup: Option<BorrowedFd>,
    ) -> Result<WaitOutcome> {
        let Some(pipe) = self.reach(id)? else {
            return Ok(WaitOutcome::Ended);
        };
        // With no events asked for, only a closed other end wakes the poll.
        let ends = [Some(pipe.as_fd()), hangup].into_iter().flatten();
        let mut watched: Vec<_> = ends
            .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::empty()))
            .collect();
        sleep(&mut watched, timeout)?;
        Ok(
            match watched.iter().position(|end| !end.revents().is_empty()) {
                Some(0) => WaitOutcome::Ended,
                Some(_) => WaitOutcome::Abandoned,
                None => WaitOutcome::TimedOut,
            },
        )
    }
}
