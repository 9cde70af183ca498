//! Seeing which files are opened while a sandbox runs.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::io::{self, PipeReader};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, retry_on_intr};

use crate::UntrustedDir;

struct Watch<'a> {
    events: OwnedFd,
    directories: HashMap<i32, &'a Path>,
}

impl UntrustedDir {
    /// Runs `work`, and returns the files directly in `directories` that any process opened or moved away meanwhile.
    /// If the kernel dropped events, the result is an error instead of an incomplete list.
    pub fn files_opened<'a, T>(
        &self,
        directories: impl IntoIterator<Item = &'a Path>,
        work: impl FnOnce() -> T,
    ) -> (T, io::Result<BTreeSet<PathBuf>>) {
        let started = self
            .watch(directories)
            .and_then(|watch| Ok((watch, io::pipe()?)));
        let (watch, (ended, running)) = match started {
            Ok(started) => started,
            Err(error) => return (work(), Err(error)),
        };
        // Read events while the work runs, since the kernel's queue is short.
        std::thread::scope(|scope| {
            let reader = scope.spawn(|| watch.collect_until(&ended));
            let outcome = {
                let _running = running;
                work()
            };
            let opened = reader.join();
            (
                outcome,
                opened.unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            )
        })
    }

    fn watch<'a>(&self, paths: impl IntoIterator<Item = &'a Path>) -> io::Result<Watch<'a>> {
        let events = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?;
        let mut directories = HashMap::new();
        for path in paths {
            let directory = self.open_dir(path)?;
            let flags = WatchFlags::OPEN | WatchFlags::MOVED_FROM;
            directories.insert(inotify::add_watch(&events, directory.alias(), flags)?, path);
        }
        Ok(Watch {
            events,
            directories,
        })
    }
}

impl Watch<'_> {
    fn collect_until(&self, ended: &PipeReader) -> io::Result<BTreeSet<PathBuf>> {
        let mut buffer = [MaybeUninit::uninit(); 1 << 14];
        let mut reader = inotify::Reader::new(&self.events, &mut buffer);
        let mut opened = BTreeSet::new();
        let mut is_over = false;
        loop {
            match reader.next() {
                Ok(event) if event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    return Err(io::Error::other("too many files were opened at once"));
                }
                Ok(event) if event.events().contains(ReadFlags::ISDIR) => {}
                Ok(event) => {
                    let place = self.directories.get(&event.wd()).zip(event.file_name());
                    opened.extend(
                        place.map(|(at, name)| at.join(OsStr::from_bytes(name.to_bytes()))),
                    );
                }
                Err(Errno::AGAIN) if is_over => return Ok(opened),
                Err(Errno::AGAIN) => {
                    let mut waiting = [
                        PollFd::new(ended, PollFlags::IN),
                        PollFd::new(&self.events, PollFlags::IN),
                    ];
                    retry_on_intr(|| poll(&mut waiting, None))?;
                    is_over = !waiting[0].revents().is_empty();
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}
