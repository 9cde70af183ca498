//! Passing descriptors to one child and no other.
//!
//! Doing that in `pre_exec` would need a fork, which copies the page tables of the whole host.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::fd::BorrowedFd;
use std::process::{Child, Command};
use std::sync::{Mutex, PoisonError};

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The soft limit to ask for. The hard limit can be a billion, and some children close every descriptor number up to their limit.
const MOST_DESCRIPTORS: u64 = 65_536;

/// Each sandbox, and each connection through its proxy, takes descriptors of this process. The usual 1,024 do not last a queue.
pub fn allow_many_descriptors() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit
        .maximum
        .map_or(MOST_DESCRIPTORS, |hard| hard.min(MOST_DESCRIPTORS));
    let current = limit.current.map(|soft| soft.max(wanted));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

/// Every process of a run starts here, so that none inherits what was meant for another run.
pub fn spawn(command: &mut Command, passed: &[BorrowedFd]) -> io::Result<Child> {
    static TURN: Mutex<()> = Mutex::new(());
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let mark = |flags| passed.iter().try_for_each(|fd| fcntl_setfd(fd, flags));
    let child = mark(FdFlags::empty())
        .map_err(io::Error::from)
        .and_then(|()| command.spawn());
    mark(FdFlags::CLOEXEC)?;
    child
}

pub(crate) fn in_memory(bytes: &[u8]) -> io::Result<File> {
    let mut file = File::from(memfd_create("alp", MemfdFlags::CLOEXEC)?);
    file.write_all(bytes)?;
    file.rewind()?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use std::fs::File;
    use std::os::fd::AsFd;
    use std::process::Stdio;

    use super::*;

    #[test]
    fn a_descriptor_reaches_its_own_child_and_none_that_starts_beside_or_after_it() {
        let copies_held = |passed: &[BorrowedFd]| {
            let mut list = Command::new("/bin/ls");
            list.args(["-l", "/proc/self/fd"]).stdout(Stdio::piped());
            let output = spawn(&mut list, passed)
                .unwrap()
                .wait_with_output()
                .unwrap();
            String::from_utf8(output.stdout)
                .unwrap()
                .matches("/dev/zero")
                .count()
        };
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let file = File::open("/dev/zero").unwrap();
                    for _ in 0..25 {
                        assert_eq!(copies_held(&[file.as_fd()]), 1);
                        assert_eq!(copies_held(&[]), 0);
                    }
                });
            }
        });
    }
}
