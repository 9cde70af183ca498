//! Ending a run from another thread.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

/// Once triggered it stays so, and ends every run that was or will be given a clone of it.
#[derive(Clone, Debug)]
pub struct Stop(Arc<OwnedFd>);

impl Stop {
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(eventfd(0, EventfdFlags::CLOEXEC)?)))
    }

    pub fn trigger(&self) {
        // It fails only when the counter is full, and then it is triggered already.
        let _ = rustix::io::write(self, &1u64.to_ne_bytes());
    }

    pub fn is_triggered(&self) -> bool {
        self.is_triggered_within(Duration::ZERO)
    }

    /// Waits up to `time` for the trigger, and returns whether it came.
    pub fn is_triggered_within(&self, time: Duration) -> bool {
        let mut watched = [PollFd::new(self, PollFlags::IN)];
        poll(&mut watched, Timespec::try_from(time).ok().as_ref()) == Ok(1)
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
