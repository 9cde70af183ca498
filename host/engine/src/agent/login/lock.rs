//! The right to refresh one login. A refresh token works once, so only one process may hold it.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use alp_fs::own;

/// A refresh that takes longer has failed, and another sandbox may try.
const LONGEST_HOLD: Duration = Duration::from_secs(30);
/// A CLI touches its lock directory every few seconds, and takes over one that is this old.
const ABANDONED: Duration = Duration::from_secs(60);

pub struct RefreshLock {
    since: Instant,
    files: Vec<File>,
    directories: Vec<PathBuf>,
}

impl RefreshLock {
    /// Locks `directory` against other sandboxes, and takes the CLI's own locks in it against the
    /// user's own CLI. None if someone else holds any of them.
    pub fn take(directory: &Path, names: &[String]) -> io::Result<Option<Self>> {
        let mut lock = Self {
            since: Instant::now(),
            files: Vec::new(),
            directories: Vec::new(),
        };
        let mut is_held = lock.add_file(own::open(directory)?)?;
        for name in names {
            is_held = is_held
                && match name.strip_suffix('/') {
                    Some(name) => lock.add_directory(directory.join(name))?,
                    None => {
                        let path = directory.join(name);
                        lock.add_file(own::open_with(
                            File::options().append(true).create(true),
                            path,
                        )?)?
                    }
                };
        }
        Ok(is_held.then_some(lock))
    }

    pub fn is_overdue(&self) -> bool {
        self.since.elapsed() > LONGEST_HOLD
    }

    fn add_file(&mut self, file: File) -> io::Result<bool> {
        match file.try_lock() {
            Ok(()) => self.files.push(file),
            Err(TryLockError::WouldBlock) => return Ok(false),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        Ok(true)
    }

    fn add_directory(&mut self, path: PathBuf) -> io::Result<bool> {
        let touched = path.metadata().and_then(|found| found.modified());
        if touched.is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED)) {
            own::remove_dir(&path)?;
        }
        match own::create_dir(&path) {
            Ok(()) => self.directories.push(path),
            Err(error) if error.kind() == ErrorKind::AlreadyExists => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }
}

impl Drop for RefreshLock {
    fn drop(&mut self) {
        for directory in &self.directories {
            let _ = own::remove_dir(directory);
        }
        // A child that another thread has just forked shares the descriptors, so closing is not enough.
        for file in &self.files {
            let _ = file.unlock();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use std::time::SystemTime;

    use super::*;

    #[test]
    fn it_waits_for_another_sandbox_and_for_the_users_own_cli() {
        let home = tempfile::tempdir().unwrap();
        let made = home.path().join("a.lock");
        let flocked = home.path().join("b.lock");
        let names = ["a.lock/", "b.lock"].map(String::from);
        let take = |names| RefreshLock::take(home.path(), names).unwrap();

        let first = take(&names).unwrap();
        assert!(made.is_dir() && take(&[]).is_none());
        drop(first);
        assert!(!made.exists() && take(&[]).is_some());

        let users = File::open(flocked).unwrap();
        users.lock().unwrap();
        assert!(take(&names).is_none() && !made.exists());
        users.unlock().unwrap();

        fs::create_dir(&made).unwrap();
        assert!(take(&names).is_none() && made.is_dir());
        let long_ago = SystemTime::now() - 2 * ABANDONED;
        File::open(&made).unwrap().set_modified(long_ago).unwrap();
        assert!(take(&names).is_some());
    }
}
