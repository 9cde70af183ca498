//! One execution's socket. Any client that connects acts as that execution, and its input is not trusted.

use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use alp_fs::own;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use anyhow::{Context, Result};
use serde_json::Value;

use crate::wire::{self, Reply};
use crate::{Peer, Request};

const NAME: &str = "socket";
const MAX_CONNECTIONS: usize = 64;
/// Longer requests are read one at a time, so that a flood of them costs the memory of one.
const SHORT_REQUEST_BYTES: usize = 64 << 10;
/// How long a client may stall in the middle of a message.
const PATIENCE: Duration = Duration::from_secs(30);

/// Dropping it stops new connections; those being answered end when their clients do.
pub struct Socket {
    pub path: PathBuf,
    listener: UnixListener,
}

struct Handler<F> {
    answer: F,
    long_request: Mutex<()>,
}

impl Socket {
    pub fn serve<F>(directory: &Path, answer: F) -> Result<Self>
    where
        F: Fn(Request, &Peer) -> Result<Value> + Send + Sync + 'static,
    {
        let path = directory.join(NAME);
        // Bind through the descriptor, since a socket's address holds only 108 bytes and the directory's path may be longer.
        let opened = own::open(directory)?;
        let listener = UnixListener::bind(format!("/proc/self/fd/{}/{NAME}", opened.as_raw_fd()))
            .with_context(|| format!("cannot listen at {}", path.display()))?;
        let handler = Arc::new(Handler {
            answer,
            long_request: Mutex::new(()),
        });
        let incoming = listener.try_clone()?;
        std::thread::Builder::new().spawn(move || accept(&incoming, &handler))?;
        Ok(Self { path, listener })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
        let _ = own::remove_file(&self.path);
    }
}

fn accept<F>(listener: &UnixListener, handler: &Arc<Handler<F>>)
where
    F: Fn(Request, &Peer) -> Result<Value> + Send + Sync + 'static,
{
    for stream in listener.incoming() {
        let stream = match stream {
            Ok(stream) => stream,
            Err(error) if error.kind() == std::io::ErrorKind::InvalidInput => return,
            Err(error) => {
                tracing::warn!("cannot accept a connection: {error}");
                std::thread::sleep(Duration::from_millis(100));
                continue;
            }
        };
        // Each connection's thread holds one reference, and this thread one more.
        if Arc::strong_count(handler) > MAX_CONNECTIONS {
            let message = format!("the caller has {MAX_CONNECTIONS} requests open");
            let error =
                Error::new(Code::TooManyRequests, message).hint("let some of them end first");
            let _ = wire::send(&stream, &Reply::Refusal(error));
            continue;
        }
        let handler = handler.clone();
        // If no thread can be started, the stream is closed and the client reports an error.
        let _ = std::thread::Builder::new().spawn(move || {
            let _ = wire::send(&stream, &Reply::from(handler.serve(&stream)));
        });
    }
}

impl<F: Fn(Request, &Peer) -> Result<Value>> Handler<F> {
    fn serve(&self, stream: &UnixStream) -> Result<Value> {
        stream.set_read_timeout(Some(PATIENCE))?;
        stream.set_write_timeout(Some(PATIENCE))?;
        let request = self.read(stream)?;
        let mut on_event = |event| {
            // Disconnect a client that stops reading, or it could block the run that sends it events.
            if wire::send(stream, &Reply::Event(event)).is_err() {
                let _ = stream.shutdown(std::net::Shutdown::Both);
            }
        };
        (self.answer)(request, &Peer::new(&mut on_event, Some(stream.as_fd())))
    }

    fn read(&self, stream: &UnixStream) -> Result<Request, Error> {
        let unreadable = |error: std::io::Error| {
            let message = format!(
                "the request cannot be read: {}",
                excerpt(&error.to_string(), 200)
            );
            Error::new(Code::InvalidRequest, message).hint("use the `alp` that is first on PATH")
        };
        let length = wire::read_length(stream).map_err(unreadable)?;
        wire::check_size(length)?;
        let _turn = (length > SHORT_REQUEST_BYTES).then(|| {
            self.long_request
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        });
        wire::read_body(stream, length).map_err(unreadable)
    }
}
