//! Waiting for a process: its output, its end, its time limit and a request to stop.

use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::time::{Duration, Instant};

use alp_model::limits::Limit;
use anyhow::Result;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::meter::Meter;
use crate::process::{Launch, Process};
use crate::{Stop, bubblewrap, doors, services};

/// Between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_secs(1);
/// How often to try the set-up if a path vanishes during it. Retrying is safe, since the command has not run yet.
const SET_UP_TRIES: u32 = 4;
const KILLED: i32 = 128 + 9;
const CHUNK_BYTES: usize = 64 << 10;
/// After the kill, read at most what a pipe can hold. Without a sandbox, a surviving process could write for ever.
const DRAIN_CHUNKS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// As a shell reports it: 128 and up for a signal, 127 for a missing program.
    Exited(i32),
    TimedOut,
    /// By the [`Stop`].
    Stopped,
    /// By the listener.
    Dismissed,
    OverLimit(Limit),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stream {
    Stdout,
    Stderr,
}

pub enum Next {
    Wait,
    /// Call `next` again at this time, even if nothing happens.
    WakeAt(Instant),
    Dismiss,
}

pub trait Listener {
    /// Called when the command is about to start, after any services are ready.
    fn launched(&mut self) {}

    /// The sockets for the plan's doors, anew if the set-up is tried again. An error ends the run.
    fn opened(&mut self, _doors: Vec<OwnedFd>) -> Result<()> {
        Ok(())
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]);

    /// Takes what the plan's services print.
    fn service_output(&mut self, _bytes: &[u8]) {}

    /// The end of the services' output, with secrets redacted.
    fn service_log(&self) -> String {
        String::new()
    }

    /// Asked before each wait.
    fn next(&mut self) -> Next {
        Next::Wait
    }
}

/// How the command ended, or what bubblewrap said when it gave up before it.
type Attempt = std::result::Result<Ending, String>;

struct Pipes<'a> {
    /// The pipes that are still open. The stream is None for the services' log.
    open: Vec<(Option<Stream>, OwnedFd)>,
    listener: &'a mut dyn Listener,
    buffer: Vec<u8>,
    /// The start of stderr, which holds bubblewrap's message if the set-up fails.
    first_stderr: Vec<u8>,
    /// The services' report, until they are ready.
    awaited: Option<File>,
}

impl Pipes<'_> {
    /// Reads what is there, once from each pipe, and says whether there was anything.
    fn read(&mut self) -> bool {
        if self
            .awaited
            .take_if(|report| services::are_ready(report))
            .is_some()
        {
            self.listener.launched();
        }
        let mut any = false;
        self.open.retain(
            |(stream, pipe)| match rustix::io::read(pipe, &mut self.buffer[..]) {
                Ok(0) => false,
                Ok(count) => {
                    any = true;
                    if *stream == Some(Stream::Stderr) && self.first_stderr.len() < 1024 {
                        self.first_stderr.extend(&self.buffer[..count]);
                    }
                    match stream {
                        Some(stream) => self.listener.output(*stream, &self.buffer[..count]),
                        None => self.listener.service_output(&self.buffer[..count]),
                    }
                    true
                }
                Err(error) => matches!(error, Errno::AGAIN | Errno::INTR),
            },
        );
        any
    }
}

impl Launch<'_> {
    /// Returns when the command and all its descendants are dead. They also die with this thread.
    pub fn run(self, stop: &Stop, listener: &mut dyn Listener) -> Result<Ending> {
        if stop.is_triggered() {
            return Ok(Ending::Stopped);
        }
        let timeout = self.timeout;
        let argv = &self.argv;
        let cwd = self.cwd;
        tracing::debug!(?argv, ?cwd, ?timeout, sandbox = ?self.sandbox, "launching");
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let mut tries = 1;
        let mut has_launched = false;
        loop {
            let process = self.set_up(listener)?;
            if process.has_started()
                && process.service_report.is_none()
                && !std::mem::replace(&mut has_launched, true)
            {
                listener.launched();
            }
            match pump(process, deadline, stop, listener)? {
                Ok(ending) => {
                    tracing::debug!(?ending, "ended");
                    return Ok(ending);
                }
                Err(complaint) if tries < SET_UP_TRIES && bubblewrap::lost_a_path(&complaint) => {
                    tries += 1;
                }
                Err(complaint) => return Err(bubblewrap::failure(&complaint).into()),
            }
        }
    }

    fn set_up(&self, listener: &mut dyn Listener) -> Result<Process> {
        let mut process = Process::start(self)?;
        process.release(self.sandbox)?;
        if let Some(channel) = process
            .door_channel
            .take()
            .filter(|_| process.has_started())
        {
            listener.opened(doors::receive(channel)?)?;
        }
        Ok(process)
    }
}

fn pump(
    mut process: Process,
    deadline: Option<Instant>,
    stop: &Stop,
    listener: &mut dyn Listener,
) -> Result<Attempt> {
    let stdout = process
        .child
        .stdout
        .take()
        .map(|pipe| (Some(Stream::Stdout), pipe.into()));
    let stderr = process
        .child
        .stderr
        .take()
        .map(|pipe| (Some(Stream::Stderr), pipe.into()));
    let log = process.service_log.take().map(|pipe| (None, pipe.into()));
    let open: Vec<(_, OwnedFd)> = [stdout, stderr, log].into_iter().flatten().collect();
    for (_, pipe) in &open {
        rustix::io::ioctl_fionbio(pipe, true)?;
    }
    let mut pipes = Pipes {
        open,
        listener,
        buffer: vec![0; CHUNK_BYTES],
        first_stderr: Vec::new(),
        awaited: process
            .service_report
            .as_ref()
            .map(File::try_clone)
            .transpose()?,
    };
    let forced = run_until_end(&mut process, &mut pipes, deadline, stop)?;
    if forced.is_some() {
        process.ask_to_end();
        let kill_at = Instant::now() + GRACE;
        while Instant::now() < kill_at && !wait(&process, &mut pipes, None, Some(kill_at))? {}
    }
    process.kill();
    for _ in 0..DRAIN_CHUNKS {
        if !pipes.read() {
            break;
        }
    }
    if let Some(report) = &process.service_report
        && forced != Some(Ending::Stopped)
        && let Some(error) = services::failure(report, &pipes.listener.service_log())
    {
        return Err(error.into());
    }
    if let Some(ending) = forced.or_else(|| process.meter.as_mut()?.at_end().map(Ending::OverLimit))
    {
        return Ok(Ok(ending));
    }
    let complaint = String::from_utf8_lossy(&pipes.first_stderr);
    Ok(match process.exit_code()? {
        // The watchdog killed the command at its time limit, while alp was suspended.
        Some(KILLED) if deadline.is_some_and(|deadline| deadline <= Instant::now()) => {
            Ok(Ending::TimedOut)
        }
        Some(code) => Ok(Ending::Exited(code)),
        None if !complaint.starts_with("bwrap: execv") => Err(complaint.into_owned()),
        None if complaint.contains("No such file") => Ok(Ending::Exited(127)),
        None => Ok(Ending::Exited(126)),
    })
}

/// Gives the reason to end the process, or `None` if it has ended by itself.
fn run_until_end(
    process: &mut Process,
    pipes: &mut Pipes,
    deadline: Option<Instant>,
    stop: &Stop,
) -> Result<Option<Ending>> {
    loop {
        let wake = match pipes.listener.next() {
            Next::Dismiss => return Ok(Some(Ending::Dismissed)),
            Next::WakeAt(time) => Some(deadline.map_or(time, |deadline| deadline.min(time))),
            Next::Wait => deadline,
        };
        let wake = wake
            .into_iter()
            .chain(process.meter.as_ref().map(|meter| meter.next_look))
            .chain(
                pipes
                    .awaited
                    .is_some()
                    .then(|| Instant::now() + services::PAUSE),
            )
            .min();
        if wait(process, pipes, Some(stop), wake)? {
            return Ok(None);
        }
        if let Some(limit) = process.meter.as_mut().and_then(Meter::look) {
            return Ok(Some(Ending::OverLimit(limit)));
        }
        if stop.is_triggered() {
            return Ok(Some(Ending::Stopped));
        }
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            return Ok(Some(Ending::TimedOut));
        }
    }
}

/// Sleeps until something happens, passes on any output, and says whether the process has exited.
fn wait(
    process: &Process,
    pipes: &mut Pipes,
    stop: Option<&Stop>,
    until: Option<Instant>,
) -> Result<bool> {
    let sources = std::iter::once(process.exited.as_fd())
        .chain(stop.map(Stop::as_fd))
        .chain(pipes.open.iter().map(|(_, pipe)| pipe.as_fd()));
    let mut watched: Vec<_> = sources
        .map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN))
        .collect();
    let left = until.map(|time| time.saturating_duration_since(Instant::now()));
    match poll(
        &mut watched,
        left.map(Timespec::try_from).transpose()?.as_ref(),
    ) {
        Ok(_) | Err(Errno::INTR) => {}
        Err(error) => return Err(error.into()),
    }
    let exited = !watched[0].revents().is_empty();
    pipes.read();
    Ok(exited)
}
