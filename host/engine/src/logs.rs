//! Output of any size, kept in bounded space.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use alp_fs::own;
use anyhow::{Context, Result};

use crate::secrets::Secrets;

/// Lines are buffered whole, so that a secret is never split before redaction. A line longer than this is written anyway.
const LINE_BYTES: usize = 1 << 20;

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

/// The end of what a sandbox's services print. Secrets are redacted when it is read.
pub struct ServiceLog {
    end: Mutex<Tail>,
    secrets: Secrets,
}

impl ServiceLog {
    pub fn new(secrets: Secrets) -> Self {
        Self {
            end: Tail::new(LOG_TAIL_BYTES).into(),
            secrets,
        }
    }

    fn end(&self) -> MutexGuard<'_, Tail> {
        self.end.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn push(&self, bytes: &[u8]) {
        self.end().push(bytes);
    }

    pub fn text(&self) -> String {
        self.secrets.redact(&self.end().text())
    }

    pub fn clear(&self) {
        self.end().bytes.clear();
    }
}

/// A log file that keeps the start and the end of the output, and notes how much it left out. Secrets are redacted.
pub struct CappedLog {
    path: PathBuf,
    file: File,
    given: usize,
    end: Tail,
    written: std::io::Result<()>,
    secrets: Secrets,
    unfinished: Vec<u8>,
}

impl CappedLog {
    pub fn create(path: &Path, secrets: Secrets) -> Result<Self> {
        let file = own::create(path).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(Self {
            path: path.to_owned(),
            file,
            given: 0,
            end: Tail::new(LOG_TAIL_BYTES),
            written: Ok(()),
            secrets,
            unfinished: Vec::new(),
        })
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let room = LOG_HEAD_BYTES.saturating_sub(self.given);
        let (head, rest) = bytes.split_at(room.min(bytes.len()));
        let whole = memchr::memrchr(b'\n', head).map(|end| self.unfinished.len() + end + 1);
        self.unfinished.extend(head);
        let whole = if self.unfinished.len() > LINE_BYTES {
            self.unfinished.len()
        } else {
            whole.unwrap_or(0)
        };
        self.write(whole);
        self.end.push(rest);
        self.given += bytes.len();
    }

    /// Redacts and writes the first `length` buffered bytes.
    fn write(&mut self, length: usize) {
        let bytes = Vec::from_iter(self.unfinished.drain(..length));
        let text = String::from_utf8_lossy(&bytes);
        let clean = self.secrets.redact(&text);
        if self.written.is_ok() && length > 0 {
            self.written = self.file.write_all(if clean == text {
                &bytes
            } else {
                clean.as_bytes()
            });
        }
    }

    pub fn finish(mut self) -> Result<()> {
        let left_out = self.given.saturating_sub(LOG_HEAD_BYTES + LOG_TAIL_BYTES);
        if left_out > 0 {
            self.unfinished.extend(
                format!("\n[alp: this log is capped; {left_out} bytes are left out here]\n")
                    .bytes(),
            );
        }
        self.unfinished.extend(self.end.bytes());
        self.write(self.unfinished.len());
        self.written
            .with_context(|| format!("cannot write {}", self.path.display()))
    }
}
