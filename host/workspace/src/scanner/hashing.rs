//! Reading the files that may have changed, and storing those that did.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;

use anyhow::{Result, ensure};
use git2::{ObjectType, Oid};

use super::Scanner;
use crate::Repository;
use crate::files::{MAX_FILE_BYTES, as_bytes};
use crate::git::{GitCall, quoted};
use crate::repository::parse_id;
use crate::tree::{Blob, Mode, OPAQUE_MARK};
use crate::walk::FoundFile;

impl Scanner {
    /// Stores the content of each file. The blob is None for a file that has vanished.
    pub(super) fn hash(&mut self, files: Vec<FoundFile>) -> Result<Vec<(FoundFile, Option<Blob>)>> {
        let mut hashed = Vec::new();
        let mut for_git = BTreeMap::<usize, Vec<FoundFile>>::new();
        let mut objects = None;
        for mut file in files {
            let previous = self.tree.blob(&file.path);
            let is_file = matches!(file.mode, Mode::File | Mode::Executable);
            if is_file && self.checkout.flag("core.filemode") == Some(false) {
                let was_executable = previous.is_some_and(|blob| blob.mode == Mode::Executable);
                file.mode = if was_executable {
                    Mode::Executable
                } else {
                    Mode::File
                };
            }
            let path = file.path.clone();
            if is_file && self.attributes.needs_git(&mut self.store, &path)? {
                let absolute = self.checkout.top().join(&file.path);
                let mut repositories = self.launch_repositories.iter();
                let owner = repositories.rposition(|inner| absolute.starts_with(&inner.work_tree));
                for_git.entry(owner.unwrap_or(0)).or_default().push(file);
                continue;
            }
            let blob = match self.read(&file) {
                Ok(content) if is_file && self.attributes.may_convert(&content) => {
                    let objects = match &mut objects {
                        Some(objects) => objects,
                        None => objects.insert(self.snapshots.objects()?),
                    };
                    let previous =
                        previous.and_then(|blob| Some((blob, objects.read(blob.id).ok()?)));
                    let id = self
                        .attributes
                        .convert(&mut self.store, &path, &content, previous)?;
                    Some(Blob::new(file.mode, id))
                }
                Ok(content) => Some(self.keep(file.mode, &content, previous)?),
                Err(error)
                    if matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                    ) =>
                {
                    None
                }
                Err(error)
                    if self.self_contained && error.kind() == io::ErrorKind::FileTooLarge =>
                {
                    for_git.entry(0).or_default().push(file);
                    continue;
                }
                Err(_) => Some(self.keep_opaque(&file)?),
            };
            hashed.push((file, blob));
        }
        for (owner, files) in for_git {
            let blobs = self.hash_with_git(&self.launch_repositories[owner], &files)?;
            hashed.extend(files.into_iter().zip(blobs));
        }
        Ok(hashed)
    }

    fn read(&self, file: &FoundFile) -> io::Result<Vec<u8>> {
        if file.mode == Mode::Symlink {
            return Ok(self
                .files
                .read_link(&file.path)?
                .into_os_string()
                .into_vec());
        }
        let opened = self.files.open_file(&file.path)?;
        // The file was replaced by a rename since the walk saw it.
        if opened.metadata()?.ino() as u32 != file.stamp.inode {
            return Err(io::Error::other("replaced during the snapshot"));
        }
        alp_fs::read_bounded(opened, MAX_FILE_BYTES)
    }

    fn keep(&self, mode: Mode, content: &[u8], previous: Option<Blob>) -> Result<Blob> {
        if let Some(previous) = previous
            && previous.id == Oid::hash_object_ext(ObjectType::Blob, content, self.store.format)?
        {
            return Ok(Blob::new(mode, previous.id));
        }
        Ok(Blob::new(
            mode,
            self.store
                .repository
                .odb()?
                .write(ObjectType::Blob, content)?,
        ))
    }

    fn keep_opaque(&self, file: &FoundFile) -> Result<Blob> {
        ensure!(
            !self.self_contained,
            "{} cannot be read",
            file.path.display()
        );
        let size = file.size;
        let (seconds, nanoseconds) = file.stamp.changed;
        let description =
            format!("{OPAQUE_MARK}{size} bytes, changed at {seconds}.{nanoseconds:09}\n");
        self.keep(Mode::Opaque, description.as_bytes(), None)
    }

    fn hash_with_git(&self, owner: &Repository, files: &[FoundFile]) -> Result<Vec<Option<Blob>>> {
        let mut call = GitCall::new(
            owner,
            &[
                "-c",
                "core.safecrlf=false",
                "hash-object",
                "-w",
                "--stdin-paths",
            ],
        )
        .variable("GIT_OBJECT_DIRECTORY", self.store.path.join("objects"))
        .writing(&self.store.path);
        for file in files {
            let absolute = self.checkout.top().join(&file.path);
            call.stdin
                .extend(quoted(as_bytes(absolute.strip_prefix(&owner.work_tree)?)).bytes());
            call.stdin.push(b'\n');
        }
        let listing = match (call.run(&self.checkout.git), files) {
            (Ok(listing), _) => listing,
            (Err(error), [only]) => {
                return match self.read(only) {
                    Ok(_) => Err(error.context(format!("cannot filter {}", only.path.display()))),
                    Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(vec![None]),
                    Err(_) => Ok(vec![Some(self.keep_opaque(only)?)]),
                };
            }
            // Git stops at the first file that another worker has removed meanwhile, so split the list and try each half.
            (Err(_), _) => {
                let (left, right) = files.split_at(files.len() / 2);
                return Ok([
                    self.hash_with_git(owner, left)?,
                    self.hash_with_git(owner, right)?,
                ]
                .concat());
            }
        };
        let ids = listing.split(|&byte| byte == b'\n').filter_map(parse_id);
        let ids: Vec<_> = ids
            .filter(|id| id.object_format() == self.store.format)
            .collect();
        ensure!(
            ids.len() == files.len(),
            "git gave no usable id for a filtered file"
        );
        Ok(files
            .iter()
            .zip(ids)
            .map(|(seen, id)| Some(Blob::new(seen.mode, id)))
            .collect())
    }
}
