//! Output of any size, kept in bounded space.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

const LOG_HEAD_BYTES: usize = 8 << 20;
const LOG_TAIL_BYTES: usize = 256 << 10;

/// The last bytes of a stream.
pub struct Tail {
    limit: usize,
    bytes: Vec<u8>,
}

impl Tail {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            bytes: Vec::new(),
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.bytes
            .extend(&bytes[bytes.len().saturating_sub(self.limit)..]);
        if self.bytes.len() / 2 > self.limit {
            self.bytes.drain(..self.bytes.len() - self.limit);
        }
    }

    fn bytes(&self) -> &[u8] {
        &self.bytes[self.bytes.len().saturating_sub(self.limit)..]
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(self.bytes()).into_owned()
    }
}

/// A file that keeps the start and the end of what it is given, and says what it left out.
pub struct CappedLog {
    path: PathBuf,
    file: File,
    given: usize,
    end: Tail,
    written: std::io::Result<()>,
}

impl CappedLog {
    pub fn create(path: &Path) -> Result<Self> {
        let file =
            File::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            given: 0,
            end: Tail::new(LOG_TAIL_BYTES),
            written: Ok(()),
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = LOG_HEAD_BYTES.saturating_sub(self.given);
        let (head, rest) = bytes.split_at(room.min(bytes.len()));
        if self.written.is_ok() {
            self.written = self.file.write_all(head);
        }
        self.end.push(rest);
        self.given += bytes.len();
    }

    pub fn finish(mut self) -> Result<()> {
        let left_out = self.given.saturating_sub(LOG_HEAD_BYTES + LOG_TAIL_BYTES);
        let written = self.written.and_then(|()| {
            if left_out > 0 {
                writeln!(
                    self.file,
                    "\n[alp: this log is capped; {left_out} bytes are left out here]"
                )?;
            }
            self.file.write_all(self.end.bytes())
        });
        written.with_context(|| format!("cannot write {}", self.path.display()))
    }
}
