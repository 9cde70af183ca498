//! Sending an execution's patch and transcript, which no sandbox can read for itself.

use std::fs::File;
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::Path;

use alp_engine::{AgentSpec, Stop};
use alp_fs::own;
use alp_model::evidence::{Fact, Provenance};
use alp_model::redact;
use alp_model::session::Execution;
use alp_model::{Code, Error};
use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::inotify;

use super::record::RunRecord;
use super::{PATCH, ensure_ended};
use crate::{Event, Peer, Service};

const CHUNK_BYTES: usize = 256 << 10;

fn open(path: &Path) -> Result<Option<File>> {
    match own::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened
            .map(Some)
            .with_context(|| format!("cannot read {}", path.display())),
    }
}

/// Sends the patch byte for byte, and so without redaction.
pub(super) fn diff(service: &Service, execution: &Execution, peer: &Peer) -> Result<()> {
    ensure_ended(execution)?;
    let id = &execution.id;
    let unavailable = |why: &str| {
        let error = Error::new(Code::DiffUnavailable, format!("{id} has no patch: {why}"));
        error.hint(format!(
            "`alp delegation evidence {id}` shows what is known"
        ))
    };
    for item in RunRecord::load(&service.store, execution)?.items {
        let Fact::Change(change) = item.fact else {
            continue;
        };
        match (item.provenance, change.note) {
            (Provenance::Unknown, note) => {
                return Err(unavailable(&note.unwrap_or_default()).into());
            }
            _ if change.paths.is_empty() => return Ok(()),
            (_, note) => note
                .into_iter()
                .for_each(|note| peer.send(Event::Warning(note))),
        }
    }
    let patch = open(&service.home.execution(id).join(PATCH))?;
    let mut patch = patch.ok_or_else(|| unavailable("it was removed, or could not be saved"))?;
    loop {
        let mut chunk = Vec::new();
        if patch
            .by_ref()
            .take(CHUNK_BYTES as u64)
            .read_to_end(&mut chunk)?
            == 0
        {
            return Ok(());
        }
        peer.send(Event::Stdout(chunk));
    }
}

/// Sends whole lines, so that no secret or character is split between two pieces.
struct LineReader<'a> {
    path: &'a Path,
    file: Option<File>,
    pending: Vec<u8>,
    last_bytes: Option<u64>,
}

impl LineReader<'_> {
    fn send_new(&mut self, to_the_end: bool, peer: &Peer) -> Result<()> {
        if self.file.is_none() {
            self.file = open(self.path)?;
        }
        let Some(file) = &mut self.file else {
            return Ok(());
        };
        let mut skipped = 0;
        if let Some(last) = self.last_bytes.take() {
            skipped = file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(last)))?;
        }
        file.read_to_end(&mut self.pending)?;
        let line_end = |byte: &u8| *byte == b'\n';
        if skipped > 0 {
            self.pending.drain(
                ..self
                    .pending
                    .iter()
                    .position(line_end)
                    .map_or(0, |at| at + 1),
            );
        }
        let whole = self
            .pending
            .iter()
            .rposition(line_end)
            .map_or(0, |at| at + 1);
        let ready: Vec<_> = self
            .pending
            .drain(
                ..if to_the_end {
                    self.pending.len()
                } else {
                    whole
                },
            )
            .collect();
        let text = String::from_utf8_lossy(&ready);
        let mut rest = &*redact(&text);
        while !rest.is_empty() {
            let (chunk, later) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
            peer.send(Event::Stdout(chunk.into()));
            rest = later;
        }
        Ok(())
    }
}

pub(super) fn logs(
    service: &Service,
    execution: &Execution,
    follow: bool,
    last_bytes: Option<u64>,
    peer: &Peer,
) -> Result<()> {
    let directory = service.home.execution(&execution.id);
    let path = directory.join(AgentSpec::TRANSCRIPT);
    let mut reader = LineReader {
        path: &path,
        file: None,
        pending: Vec::new(),
        last_bytes,
    };
    if follow && execution.is_live() {
        own::create_dir_all(&directory)?;
        let writes = inotify::init(inotify::CreateFlags::CLOEXEC | inotify::CreateFlags::NONBLOCK)?;
        inotify::add_watch(&writes, &directory, inotify::WatchFlags::MODIFY)?;
        let over = when_over(service, execution, peer)?;
        while !over.is_triggered() {
            reader.send_new(false, peer)?;
            let _ = poll(
                &mut [
                    PollFd::new(&writes, PollFlags::IN),
                    PollFd::new(&over, PollFlags::IN),
                ],
                None,
            );
            let _ = rustix::io::read(&writes, &mut [0; 4096]);
        }
    }
    reader.send_new(true, peer)?;
    if reader.file.is_none() && !execution.is_live() {
        let message = format!("{} has no transcript", execution.id);
        let hint = "cleanup and gc remove it, a run that never started has none, and `alp gate show` has a gate's";
        return Err(Error::new(Code::LogNotFound, message).hint(hint).into());
    }
    Ok(())
}

/// Triggered when the execution ends or the peer leaves.
fn when_over(service: &Service, execution: &Execution, peer: &Peer) -> Result<Stop> {
    let over = Stop::new()?;
    let hangup = peer
        .hangup()
        .map(|fd| fd.try_clone_to_owned())
        .transpose()?;
    let store = service.store.clone();
    let id = execution.id.clone();
    let trigger = over.clone();
    std::thread::Builder::new().spawn(move || {
        let _ = store.wait(&id, None, hangup.as_ref().map(std::os::fd::AsFd::as_fd));
        trigger.trigger();
    })?;
    Ok(over)
}
