//! Sends files over a link. The receiver writes them into one directory, and no path can lead out of it.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use alp_fs::{Kind, UntrustedDir};
use alp_model::text::path;
use alp_model::{Code, Error};
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::Link;

const CHUNK_BYTES: u64 = 1 << 20;
/// The least size that an entry counts for against the limit, so that the number of empty files is bounded too.
const ENTRY_BYTES: u64 = 4096;

#[derive(Serialize, Deserialize)]
enum FilePiece {
    Directory(#[serde(with = "path")] PathBuf),
    /// Starts a file. The flag says whether it is executable.
    File(#[serde(with = "path")] PathBuf, bool),
    /// The frame's data is the next chunk of the file that was started last.
    Content,
    Link(
        #[serde(with = "path")] PathBuf,
        #[serde(with = "path")] PathBuf,
    ),
    End,
}

impl Link {
    pub fn send_file(&self, file: File, name: impl Into<PathBuf>) -> Result<()> {
        let status = file.metadata()?;
        self.send(&FilePiece::File(name.into(), status.mode() & 0o100 != 0))?;
        let mut file = file.take(status.len());
        let mut chunk = Vec::new();
        while (&mut file).take(CHUNK_BYTES).read_to_end(&mut chunk)? > 0 {
            self.send_with(&FilePiece::Content, &chunk)?;
            chunk.clear();
        }
        Ok(())
    }

    /// Sends everything at or below `path` under the name `name`. Pipes and sockets are left out, and `path` may be missing.
    pub fn send_tree(&self, from: &UntrustedDir, path: &Path, name: &Path) -> Result<()> {
        for entry in from.walk(path, |_| true) {
            let entry = entry?;
            let name = name.join(entry.path.strip_prefix(path)?);
            let name = name.components().collect();
            match entry.kind {
                Kind::Directory => self.send(&FilePiece::Directory(name))?,
                Kind::File => self.send_file(from.open_file(&entry.path)?, name)?,
                Kind::Link => self.send(&FilePiece::Link(name, from.read_link(&entry.path)?))?,
                Kind::Other => {}
            }
        }
        Ok(())
    }

    pub fn end_files(&self) -> Result<()> {
        self.send(&FilePiece::End)
    }

    /// Receives files until the sender calls [`Self::end_files`]. None of the files may exist in `into` yet.
    pub fn receive_files(&self, into: &UntrustedDir, most_bytes: u64) -> Result<()> {
        let mut room = most_bytes;
        let mut last = None;
        loop {
            let (piece, data) = self.receive_with()?;
            room = room
                .checked_sub(ENTRY_BYTES.max(data.len() as u64))
                .ok_or_else(|| {
                    let message = format!(
                        "a job's files are over the limit of {} MiB",
                        most_bytes >> 20
                    );
                    Error::new(Code::FileTooLarge, message).hint("keep large files out of the work")
                })?;
            let make_room = |path: &Path| into.create_dir_all(path.parent().unwrap_or(path));
            match piece {
                FilePiece::Directory(path) => drop(into.create_dir_all(path)?),
                FilePiece::File(path, is_executable) => {
                    make_room(&path)?;
                    last = Some(into.create_new(path, if is_executable { 0o777 } else { 0o666 })?);
                }
                FilePiece::Content => last
                    .as_ref()
                    .context("content came with no name")?
                    .write_all(&data)?,
                FilePiece::Link(path, target) => {
                    make_room(&path).and_then(|_| into.symlink(target, path))?
                }
                FilePiece::End => return Ok(()),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::link::tests::pair;

    /// Gives a directory with `inside`, in which the files arrived.
    fn deliver(most_bytes: u64, send: impl FnOnce(&Link)) -> (tempfile::TempDir, Result<()>) {
        let (one, other) = pair();
        let top = tempfile::tempdir().unwrap();
        let inside = UntrustedDir::open(&top)
            .unwrap()
            .create_dir_all("inside")
            .unwrap();
        let received = std::thread::scope(|scope| {
            let receiver = scope.spawn(move || other.receive_files(&inside, most_bytes));
            send(&one);
            one.end_files().unwrap();
            receiver.join().unwrap()
        });
        (top, received)
    }

    #[test]
    fn a_tree_arrives_whole_if_it_is_within_the_limit() {
        let source = tempfile::tempdir().unwrap();
        let from = UntrustedDir::open(&source).unwrap();
        from.create_dir_all("a/empty").unwrap();
        from.create_new("a/run", 0o755)
            .unwrap()
            .write_all(&vec![7; 3 << 20])
            .unwrap();
        from.symlink("/nowhere", "a/link").unwrap();
        let send = |link: &Link| link.send_tree(&from, "a".as_ref(), "b/c".as_ref()).unwrap();

        let (top, received) = deliver(4 << 20, send);
        received.unwrap();
        let place = top.path().join("inside/b/c");
        assert_eq!(fs::read(place.join("run")).unwrap(), vec![7; 3 << 20]);
        assert_ne!(place.join("run").metadata().unwrap().mode() & 0o100, 0);
        assert_eq!(
            place.join("link").read_link().unwrap(),
            Path::new("/nowhere")
        );
        assert!(place.join("empty").is_dir());
        let error = deliver(2 << 20, send).1.unwrap_err();
        assert_eq!(Error::of(error.as_ref()).code, Code::FileTooLarge);
    }

    #[test]
    fn no_name_leaves_the_directory() {
        for (name, arrives) in [("out", true), ("../out", false), ("up/out", false)] {
            let (top, received) = deliver(1 << 20, |link| {
                link.send(&FilePiece::Link("up".into(), "..".into()))
                    .unwrap();
                link.send(&FilePiece::File(name.into(), false)).unwrap();
            });
            assert_eq!(received.is_ok(), arrives, "{name}");
            assert_eq!(top.path().join("inside/out").exists(), arrives);
            assert!(!top.path().join("out").exists());
        }
    }
}
