//! Messages on a socket: a length of four bytes, then that much JSON. A connection carries one
//! request, then any number of events, then one answer.

use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

use alp_model::{Code, Error};
use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Event;

/// Room for the longest task, however JSON has to escape it.
pub const MAX_REQUEST_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
pub enum Reply {
    Event(Event),
    Answer(serde_json::Value),
    Refusal(Error),
}

impl From<Result<serde_json::Value>> for Reply {
    fn from(result: Result<serde_json::Value>) -> Self {
        result.map_or_else(
            |error| Self::Refusal(Error::of(error.as_ref())),
            Self::Answer,
        )
    }
}

pub fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; 4];
    serde_json::to_writer(&mut bytes, message)?;
    let length = u32::try_from(bytes.len() - 4)?;
    bytes[..4].copy_from_slice(&length.to_be_bytes());
    Ok(bytes)
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize) -> Result<()> {
    Ok(stream.write_all(&encode(message)?)?)
}

pub fn read_length(mut stream: &UnixStream) -> std::io::Result<usize> {
    let mut length = [0; 4];
    stream.read_exact(&mut length)?;
    Ok(u32::from_be_bytes(length) as usize)
}

pub fn read_body<T: DeserializeOwned>(
    mut stream: &UnixStream,
    length: usize,
) -> std::io::Result<T> {
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok(serde_json::from_slice(&body)?)
}

pub fn receive<T: DeserializeOwned>(stream: &UnixStream) -> std::io::Result<T> {
    read_body(stream, read_length(stream)?)
}

pub fn check_size(length: usize) -> Result<(), Error> {
    if length <= MAX_REQUEST_BYTES {
        return Ok(());
    }
    let message = format!("the request has {length} bytes, and the limit is {MAX_REQUEST_BYTES}");
    Err(Error::new(Code::MessageTooLarge, message)
        .hint("put the details in a file, and name it in the task"))
}

pub fn supervisor_gone(cause: impl std::fmt::Display) -> Error {
    Error::new(
        Code::SupervisorGone,
        format!("the session's supervisor did not answer: {cause}"),
    )
    .hint("`alp delegation list`, on a plain terminal, shows what became of the session")
}

/// Sends one request, and relays events until its answer comes.
pub fn exchange(
    mut stream: &UnixStream,
    request: &impl Serialize,
    on_event: &mut dyn FnMut(Event),
) -> Result<serde_json::Value> {
    let bytes = encode(request)?;
    check_size(bytes.len() - 4)?;
    // Ignore a write error: a supervisor that stopped reading has sent its reason, or else the read below fails too.
    let _ = stream.write_all(&bytes);
    loop {
        match receive(stream).map_err(supervisor_gone)? {
            Reply::Event(event) => on_event(event),
            Reply::Answer(value) => return Ok(value),
            Reply::Refusal(error) => return Err(error.into()),
        }
    }
}
