//! Reading people's files within a limit, and writing ours whole or not at all.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use alp_model::{Code, Error};
use anyhow::{Context, Result};
use serde::Serialize;

/// UTF-8 text without its byte order mark. The error for a missing file is an `io::Error`.
pub fn read_text(path: &Path, max_bytes: u64) -> Result<String> {
    let name = path.display();
    let unreadable = || format!("cannot read {name}");
    // Opening a named pipe would wait for ever.
    if !path.metadata().with_context(unreadable)?.is_file() {
        let message = format!("{name} is not a regular file");
        let error = Error::new(Code::FileNotRegular, message).hint("put a plain text file there");
        return Err(error.into());
    }
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(max_bytes + 1).read_to_end(&mut bytes))
        .with_context(unreadable)?;
    if bytes.len() as u64 > max_bytes {
        let message = format!("{name} is larger than the limit of {max_bytes} bytes");
        return Err(Error::new(Code::FileTooLarge, message)
            .hint("shorten it")
            .into());
    }
    let text = str::from_utf8(&bytes).map_err(|error| {
        let line = bytes[..error.valid_up_to()]
            .split(|&byte| byte == b'\n')
            .count();
        Error::new(
            Code::FileNotUtf8,
            format!("{name}:{line}: this is not UTF-8 text"),
        )
        .hint("save the file with the UTF-8 encoding")
    })?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(text).to_owned())
}

/// Like [`read_text`], with `None` for a file that does not exist.
pub fn read_optional_text(path: &Path, max_bytes: u64) -> Result<Option<String>> {
    match path.try_exists() {
        Ok(false) => Ok(None),
        _ => read_text(path, max_bytes).map(Some),
    }
}

/// Replaces `path` by rename, making its directory first. A reader sees the old or the new content.
pub fn write_atomically(path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
    let write = || -> std::io::Result<()> {
        let directory = path.parent().unwrap_or(Path::new("."));
        std::fs::create_dir_all(directory)?;
        let mut draft = tempfile::Builder::new()
            .permissions(std::fs::Permissions::from_mode(0o666))
            .tempfile_in(directory)?;
        draft.write_all(bytes.as_ref())?;
        draft.persist(path)?;
        Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

pub fn write_json(path: &Path, value: &impl Serialize) -> Result<()> {
    write_atomically(path, serde_json::to_string_pretty(value)? + "\n")
}
