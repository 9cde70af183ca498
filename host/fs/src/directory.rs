//! Opening, reading and listing below one directory.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, ResolveFlags, openat2};
use rustix::io::Errno;

use crate::RepoPath;

const HANDLE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);

/// An open directory whose content a sandbox may have written.
///
/// Each method takes a path that must be a [`RepoPath`], and fails if a link is on the way. A link
/// at the end of the path is described, read as a link, replaced or removed, but never followed.
#[derive(Debug)]
pub struct UntrustedDir(OwnedFd);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    File,
    Directory,
    Link,
    /// A pipe, a socket or a device.
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// Relative to the [`UntrustedDir`] that listed it.
    pub path: RepoPath,
    pub kind: Kind,
}

/// Whether the error says that nothing is at the path, or that a file or a link is in its way.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(
        Errno::from_io_error(error),
        Some(Errno::NOENT | Errno::NOTDIR | Errno::LOOP)
    )
}

/// Fails with `FileTooLarge` if the file has more than `limit` bytes, or grows to that meanwhile.
pub fn read_bounded(file: File, limit: u64) -> io::Result<Vec<u8>> {
    let size = file.metadata()?.len();
    if size <= limit {
        let mut content = Vec::with_capacity(size as usize + 1);
        file.take(limit.saturating_add(1))
            .read_to_end(&mut content)?;
        if content.len() as u64 <= limit {
            return Ok(content);
        }
    }
    Err(ErrorKind::FileTooLarge.into())
}

impl UntrustedDir {
    /// Follows links in `path`, so use it only where no sandbox can replace a part of the path.
    pub fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        let handle = rustix::fs::open(path.as_ref(), HANDLE, Mode::empty())?;
        Ok(Self(handle))
    }

    /// For a path whose links were resolved earlier. It fails if a part has become a link since.
    pub fn open_resolved(path: impl AsRef<Path>) -> io::Result<Self> {
        let resolve = ResolveFlags::NO_SYMLINKS;
        let handle = openat2(CWD, path.as_ref(), HANDLE, Mode::empty(), resolve)?;
        Ok(Self(handle))
    }

    pub fn open_dir(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        self.open_with(path.as_ref(), HANDLE, Mode::empty())
            .map(Self)
    }

    /// For reading. Anything but a regular file is an error, and a pipe does not block.
    pub fn open_file(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_regular(path.as_ref(), ResolveFlags::NO_SYMLINKS)
    }

    /// Like [`Self::open_file`], but it follows relative links that stay inside this directory.
    pub fn open_file_through_links(&self, path: impl AsRef<Path>) -> io::Result<File> {
        self.open_regular(path.as_ref(), ResolveFlags::NO_MAGICLINKS)
    }

    /// See [`read_bounded`].
    pub fn read(&self, path: impl AsRef<Path>, limit: u64) -> io::Result<Vec<u8>> {
        read_bounded(self.open_file(path)?, limit)
    }

    pub fn read_link(&self, path: impl AsRef<Path>) -> io::Result<PathBuf> {
        let (parent, name) = self.parent_of(path.as_ref())?;
        let target = rustix::fs::readlinkat(&parent, name, Vec::new())?;
        Ok(OsString::from_vec(target.into_bytes()).into())
    }

    pub fn metadata(&self, path: impl AsRef<Path>) -> io::Result<Metadata> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW;
        File::from(self.open_with(path.as_ref(), flags, Mode::empty())?).metadata()
    }

    /// None if nothing can be reached at `path`.
    pub fn kind(&self, path: impl AsRef<Path>) -> Option<Kind> {
        let found = self.metadata(path).ok()?.file_type();
        Some(match found {
            _ if found.is_file() => Kind::File,
            _ if found.is_dir() => Kind::Directory,
            _ if found.is_symlink() => Kind::Link,
            _ => Kind::Other,
        })
    }

    pub fn is_dir(&self, path: impl AsRef<Path>) -> bool {
        self.kind(path) == Some(Kind::Directory)
    }

    pub fn is_file(&self, path: impl AsRef<Path>) -> bool {
        self.kind(path) == Some(Kind::File)
    }

    /// What the directory at `path` holds, sorted by name.
    pub fn entries(&self, path: impl AsRef<Path>) -> io::Result<Vec<Entry>> {
        let path = RepoPath::new(path)?;
        let handle = self.open_with(&path, OFlags::DIRECTORY, Mode::empty())?;
        let mut entries = Vec::new();
        let mut listing = Dir::new(handle)?;
        while let Some(entry) = listing.read() {
            let entry = entry?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." {
                continue;
            }
            let found = match entry.file_type() {
                // Some file systems give no file type in a listing.
                FileType::Unknown => {
                    match rustix::fs::statat(listing.fd()?, name, AtFlags::SYMLINK_NOFOLLOW) {
                        Err(Errno::NOENT) => continue,
                        status => FileType::from_raw_mode(status?.st_mode),
                    }
                }
                known => known,
            };
            let kind = match found {
                FileType::RegularFile => Kind::File,
                FileType::Directory => Kind::Directory,
                FileType::Symlink => Kind::Link,
                _ => Kind::Other,
            };
            let path = path.child(name);
            entries.push(Entry { path, kind });
        }
        entries.sort_unstable_by(|a, b| a.path.as_os_str().cmp(b.path.as_os_str()));
        Ok(entries)
    }

    /// Whether this directory of an overlay's upper layer hides all that the lower layer has there.
    pub fn is_opaque(&self, path: impl AsRef<Path>) -> bool {
        let mut value = [0];
        self.open_dir(path).is_ok_and(|directory| {
            rustix::fs::getxattr(directory.alias(), "user.overlay.opaque", &mut value[..]).is_ok()
        }) && value == *b"y"
    }

    /// A path that leads to this directory while it is open, for calls that take no handle.
    pub fn alias(&self) -> String {
        format!("/proc/self/fd/{}", self.0.as_raw_fd())
    }

    /// The directory that holds `path`, and the last name, for calls that have no `RESOLVE_BENEATH`.
    pub(crate) fn parent_of(&self, path: &Path) -> io::Result<(Self, OsString)> {
        let path = RepoPath::new(path)?;
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(Errno::INVAL)?;
        Ok((self.open_dir(parent)?, name.to_owned()))
    }

    pub(crate) fn open_with(&self, path: &Path, flags: OFlags, mode: Mode) -> io::Result<OwnedFd> {
        self.resolve(path, flags, mode, ResolveFlags::NO_SYMLINKS)
    }

    fn open_regular(&self, path: &Path, links: ResolveFlags) -> io::Result<File> {
        let flags = OFlags::NONBLOCK | OFlags::NOCTTY;
        let file = File::from(self.resolve(path, flags, Mode::empty(), links)?);
        match file.metadata()?.is_file() {
            true => Ok(file),
            false => Err(io::Error::other("not a regular file")),
        }
    }

    fn resolve(
        &self,
        path: &Path,
        flags: OFlags,
        mode: Mode,
        links: ResolveFlags,
    ) -> io::Result<OwnedFd> {
        /// While following a `..` in a link's target, `openat2` fails with `EAGAIN` if anything on the machine is renamed.
        const TRIES: usize = 100;
        let path = Path::new(".").join(RepoPath::new(path)?);
        let flags = flags | OFlags::CLOEXEC;
        let links = links | ResolveFlags::BENEATH;
        for _ in 0..TRIES {
            match openat2(&self.0, &path, flags, mode, links) {
                Err(Errno::AGAIN) => {}
                opened => return Ok(opened?),
            }
        }
        Err(Errno::AGAIN.into())
    }
}

impl AsFd for UntrustedDir {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
