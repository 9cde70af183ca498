//! How a message reaches a live agent: a socket in its execution's directory, which no sandbox sees.

use std::fs::File;
use std::io::{Read, Write};
use std::net::Shutdown;
use std::os::fd::AsRawFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_fs::own;
use alp_model::{Code, Error};
use anyhow::Result;

const MOST_BYTES: usize = 64 << 10;

pub struct Inbox {
    listener: UnixListener,
    directory: File,
}

/// The socket's path, through the directory's descriptor, since a socket's path may have only 107 bytes.
fn address(directory: &File) -> PathBuf {
    format!("/proc/self/fd/{}/inbox", directory.as_raw_fd()).into()
}

impl Inbox {
    pub fn open(directory: &Path) -> Result<Self> {
        let directory = own::open(directory)?;
        let listener = UnixListener::bind(address(&directory))?;
        listener.set_nonblocking(true)?;
        Ok(Self {
            listener,
            directory,
        })
    }

    /// Reads the waiting messages, and acknowledges each one. A sender reports success only after that acknowledgement.
    pub fn take(&self) -> Vec<String> {
        let read = |mut sender: UnixStream| {
            let mut text = String::new();
            sender.set_read_timeout(Some(Duration::from_secs(1)))?;
            (&sender)
                .take(MOST_BYTES as u64)
                .read_to_string(&mut text)?;
            sender.write_all(b"+").map(|()| text)
        };
        self.listener
            .incoming()
            .map_while(Result::ok)
            .flat_map(read)
            .collect()
    }
}

impl Drop for Inbox {
    fn drop(&mut self) {
        let _ = own::remove_file(address(&self.directory));
    }
}

/// Returns once the agent whose directory this is has the message, or is sure to get it.
pub fn say(directory: &Path, text: &str) -> Result<(), Error> {
    if text.trim().is_empty() || text.len() > MOST_BYTES {
        return Err(Error::new(
            Code::InvalidRequest,
            format!(
                "a message is some text, of at most {} KiB",
                MOST_BYTES >> 10
            ),
        ));
    }
    let send = || {
        let mut inbox = UnixStream::connect(address(&own::open(directory)?))?;
        inbox.write_all(text.as_bytes())?;
        inbox.shutdown(Shutdown::Write)?;
        inbox.read_exact(&mut [0])
    };
    send().map_err(|_| {
        Error::new(
            Code::NotListening,
            "no worker is at work there now, so the message was not delivered",
        )
    })
}
