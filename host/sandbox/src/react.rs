//! Watching for one event while other work blocks.

use std::os::fd::AsFd;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::io::Errno;

use crate::Stop;

/// Ends the watching thread, also when the work panics.
struct StopOnDrop<'a>(&'a Stop);

impl Drop for StopOnDrop<'_> {
    fn drop(&mut self) {
        self.0.trigger();
    }
}

/// Runs `work`. If `source` has one of `events` or closes meanwhile, `react` runs on another thread.
pub fn react_during<T>(
    source: impl AsFd,
    events: PollFlags,
    react: impl FnOnce() + Send,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let source = source.as_fd();
    let over = Stop::new()?;
    std::thread::scope(|scope| {
        let _over = StopOnDrop(&over);
        std::thread::Builder::new().spawn_scoped(scope, || {
            let mut watched = [
                PollFd::new(&source, events),
                PollFd::new(&over, PollFlags::IN),
            ];
            while poll(&mut watched, None) == Err(Errno::INTR) {}
            if !over.is_triggered() {
                react();
            }
        })?;
        work()
    })
}
