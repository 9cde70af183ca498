//! Making, moving and removing single entries.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::path::Path;

use rustix::fs::{AtFlags, Mode, OFlags, RenameFlags};
use rustix::io::Errno;

use crate::{RepoPath, UntrustedDir};

impl UntrustedDir {
    /// Fails if anything is there. The umask applies to `mode`.
    pub fn create_new(&self, path: impl AsRef<Path>, mode: u32) -> io::Result<File> {
        let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
        self.open_with(path.as_ref(), flags, Mode::from_raw_mode(mode))
            .map(File::from)
    }

    /// Puts a new file in the place of any file, link or pipe, so nothing is written through those.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> io::Result<()> {
        self.replace(path.as_ref(), 0o666)?
            .write_all(content.as_ref())
    }

    pub(crate) fn replace(&self, path: &Path, mode: u32) -> io::Result<File> {
        match self.create_new(path, mode) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                self.remove_file(path)?;
                self.create_new(path, mode)
            }
            created => created,
        }
    }

    pub fn symlink(&self, target: impl AsRef<Path>, path: impl AsRef<Path>) -> io::Result<()> {
        let (parent, name) = self.parent_of(path.as_ref())?;
        Ok(rustix::fs::symlinkat(target.as_ref(), &parent, name)?)
    }

    pub fn create_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (parent, name) = self.parent_of(path.as_ref())?;
        Ok(rustix::fs::mkdirat(&parent, name, Mode::from(0o777))?)
    }

    /// Makes the directory and any that are missing above it, and opens it.
    pub fn create_dir_all(&self, path: impl AsRef<Path>) -> io::Result<Self> {
        let path = RepoPath::new(path)?;
        if let Ok(existing) = self.open_dir(&path) {
            return Ok(existing);
        }
        let mut directory = self.open_dir("")?;
        for name in path.iter() {
            match rustix::fs::mkdirat(&directory, name, Mode::from(0o777)) {
                Ok(()) | Err(Errno::EXIST) => directory = directory.open_dir(name)?,
                Err(error) => return Err(error.into()),
            }
        }
        Ok(directory)
    }

    /// Removes anything but a directory.
    pub fn remove_file(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (parent, name) = self.parent_of(path.as_ref())?;
        Ok(rustix::fs::unlinkat(&parent, name, AtFlags::empty())?)
    }

    /// Removes an empty directory.
    pub fn remove_dir(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let (parent, name) = self.parent_of(path.as_ref())?;
        Ok(rustix::fs::unlinkat(&parent, name, AtFlags::REMOVEDIR)?)
    }

    /// Gives the file at `from` a second name. Both directories must be on one file system.
    pub fn hard_link(
        &self,
        from: impl AsRef<Path>,
        target: &Self,
        to: impl AsRef<Path>,
    ) -> io::Result<()> {
        let (source, from) = self.parent_of(from.as_ref())?;
        let (target, to) = target.parent_of(to.as_ref())?;
        Ok(rustix::fs::linkat(
            &source,
            from,
            &target,
            to,
            AtFlags::empty(),
        )?)
    }

    /// Moves `from` to `to` in `target`, in the place of any file that is there.
    pub fn rename(
        &self,
        from: impl AsRef<Path>,
        target: &Self,
        to: impl AsRef<Path>,
    ) -> io::Result<()> {
        self.rename_with(from, target, to, RenameFlags::empty())
    }

    /// The same, with the flags of `renameat2`.
    pub fn rename_with(
        &self,
        from: impl AsRef<Path>,
        target: &Self,
        to: impl AsRef<Path>,
        flags: RenameFlags,
    ) -> io::Result<()> {
        let (source, from) = self.parent_of(from.as_ref())?;
        let (target, to) = target.parent_of(to.as_ref())?;
        Ok(rustix::fs::renameat_with(
            &source, from, &target, to, flags,
        )?)
    }
}
