//! Walking, copying and removing all that lies below a path.

use std::fs::Permissions;
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::fs::Mode;

use crate::{Entry, Kind, RepoPath, UntrustedDir, is_absent};

impl UntrustedDir {
    /// Lists `path` and everything below it in order, each directory before its content. Skips entries that vanish, and those
    /// that `keep` refuses, with all below them. A directory that cannot be listed gives an error, and the walk goes on.
    pub fn walk<F: FnMut(&Entry) -> bool>(
        &self,
        path: &Path,
        mut keep: F,
    ) -> impl Iterator<Item = io::Result<Entry>> + use<'_, F> {
        let start = RepoPath::new(path).and_then(|path| {
            self.metadata(&path)?;
            let kind = self.kind(&path).unwrap_or(Kind::Other);
            Ok(Entry { path, kind })
        });
        let mut pending = vec![start];
        std::iter::from_fn(move || {
            loop {
                match pending.pop()? {
                    Err(error) if is_absent(&error) => {}
                    Ok(entry) if !keep(&entry) => {}
                    Ok(entry) if entry.kind == Kind::Directory => {
                        match self.entries(&entry.path) {
                            Ok(inside) => pending.extend(inside.into_iter().rev().map(Ok)),
                            Err(error) => pending.push(Err(error)),
                        }
                        return Some(Ok(entry));
                    }
                    other => return Some(other),
                }
            }
        })
    }

    /// Copies a file, a link or a directory to `to` in `target`. Files keep their modes and times.
    /// Pipes and sockets are left out, and so is whatever has a link in its place in `target`.
    pub fn copy_tree(
        &self,
        from: impl AsRef<Path>,
        target: &Self,
        to: impl AsRef<Path>,
    ) -> io::Result<()> {
        let from = RepoPath::new(from)?;
        let to = RepoPath::new(to)?;
        self.metadata(&from)?;
        target.create_dir_all(to.parent().unwrap_or(&to))?;
        let place = |entry: &Entry| to.join(entry.path.strip_prefix(&from).unwrap_or(&entry.path));
        for entry in self.walk(&from, |entry| target.kind(place(entry)) != Some(Kind::Link)) {
            let entry = entry?;
            match entry.kind {
                Kind::Directory => drop(target.create_dir_all(place(&entry))?),
                Kind::Link => target.symlink(self.read_link(&entry.path)?, place(&entry))?,
                Kind::File => {
                    let mut source = self.open_file(&entry.path)?;
                    let status = source.metadata()?;
                    let mut copy = target.replace(&place(&entry), 0o600)?;
                    io::copy(&mut source, &mut copy)?;
                    let mode = status.permissions().mode() & 0o777;
                    copy.set_permissions(Permissions::from_mode(mode))?;
                    copy.set_modified(status.modified()?)?;
                }
                Kind::Other => {}
            }
        }
        Ok(())
    }

    /// Removes a file, or a directory with all in it, even what a tool such as Go left read-only.
    pub fn remove_tree(&self, path: impl AsRef<Path>) -> io::Result<()> {
        let path = RepoPath::new(path)?;
        if !self.metadata(&path)?.is_dir() {
            return self.remove_file(path);
        }
        let (parent, name) = self.parent_of(&path)?;
        // Each directory is opened from the one above, since a whole path can be too long to use.
        let mut levels = vec![(parent, vec![RepoPath::new(name)?])];
        while let Some((directory, waiting)) = levels.last_mut() {
            let Some(name) = waiting.last() else {
                levels.pop();
                continue;
            };
            match directory.remove_dir(name) {
                Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
                    let inner = directory.open_dir(name)?;
                    let directories = inner.remove_files()?;
                    levels.push((inner, directories));
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                _ => drop(waiting.pop()),
            }
        }
        Ok(())
    }

    /// Removes every entry but the directories, and returns those.
    fn remove_files(&self) -> io::Result<Vec<RepoPath>> {
        if self
            .metadata("")
            .map_or(true, |status| status.permissions().mode() & 0o700 != 0o700)
        {
            // Use the alias, since `fchmod` refuses an `O_PATH` descriptor.
            rustix::fs::chmod(self.alias(), Mode::RWXU)?;
        }
        let mut directories = Vec::new();
        for entry in self.entries("")? {
            if entry.kind == Kind::Directory {
                directories.push(entry.path);
            } else if let Err(error) = self.remove_file(entry.path)
                && error.kind() != ErrorKind::NotFound
            {
                return Err(error);
            }
        }
        Ok(directories)
    }
}
