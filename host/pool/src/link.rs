//! Messages over a pair of byte streams, with a heartbeat each way.
//!
//! Each side first sends the line `alp-job VERSION`. A frame is then the line `JSON_BYTES DATA_BYTES`,
//! that many bytes of each, and a line break, since Slurm holds back a line that has not ended.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender, TrySendError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use alp_model::text::excerpt;
use alp_sandbox::Stop;
use anyhow::{Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const GREETING: &str = "alp-job ";
/// A login script or a container engine may print this much before alp starts.
const MOST_BANNER_BYTES: u64 = 64 << 10;
/// The largest message is a step's result, with 32 MiB of artifacts as JSON.
const MOST_FRAME_BYTES: u64 = 256 << 20;
const FRAMES_IN_FLIGHT: usize = 8;
const HEARTBEAT: Duration = Duration::from_secs(5);
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(100);

/// The job broke off. This error does not mean that the work is good or bad.
#[derive(Debug)]
pub struct Lost(pub String);

impl std::fmt::Display for Lost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Lost {}

enum Outgoing {
    Bytes(Vec<u8>),
    /// The writer thread signals this channel once it has written all earlier messages.
    Flush(Sender<()>),
}

/// JSON, and the data that goes with it.
type Frame = (Vec<u8>, Vec<u8>);

struct Timeouts {
    heard_at: Instant,
    /// How long the other side may now be silent.
    silence: Duration,
    stopped_at: Option<Instant>,
    /// How long to keep waiting for the other side after `stop` is triggered.
    grace: Duration,
}

pub struct Link {
    outgoing: SyncSender<Outgoing>,
    incoming: Mutex<Receiver<io::Result<Frame>>>,
    timeouts: Arc<Mutex<Timeouts>>,
    stop: Stop,
    is_hung_up: AtomicBool,
}

fn locked<T>(value: &Mutex<T>) -> MutexGuard<'_, T> {
    value.lock().unwrap_or_else(PoisonError::into_inner)
}

fn malformed() -> io::Error {
    io::Error::other("what came is not alp's, so something on the way changes the bytes")
}

/// Skips any banner, and returns the version from the other side's greeting.
fn read_greeting(input: &mut impl BufRead) -> io::Result<Frame> {
    for line in input.take(MOST_BANNER_BYTES).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).into_owned();
        if let Some((_, version)) = line.split_once(GREETING) {
            return match version.ends_with('\r') {
                true => Err(io::Error::other("the command gives the job a terminal")),
                false => Ok((version.into(), Vec::new())),
            };
        }
    }
    Err(io::Error::other("alp did not start there"))
}

fn read_frame(input: &mut impl BufRead) -> io::Result<Frame> {
    let broke_off = || io::Error::other("it broke off");
    let mut header = Vec::new();
    if input.take(32).read_until(b'\n', &mut header)? == 0 {
        return Err(broke_off());
    }
    let sizes = str::from_utf8(&header).ok();
    let sizes = sizes.and_then(|line| line.strip_suffix('\n')?.split_once(' '));
    let (json, data) = sizes.ok_or_else(malformed)?;
    let mut read = |size: &str| {
        let size = size.parse().ok().filter(|size| *size <= MOST_FRAME_BYTES);
        let size = size.ok_or_else(malformed)?;
        let mut bytes = Vec::new();
        let is_whole = input.take(size).read_to_end(&mut bytes)? as u64 == size;
        is_whole.then_some(bytes).ok_or_else(broke_off)
    };
    let frame = (read(json)?, read(data)?);
    (read("1")? == b"\n").then_some(frame).ok_or_else(malformed)
}

fn frame(json: &[u8], data: &[u8]) -> Vec<u8> {
    let header = format!("{} {}\n", json.len(), data.len());
    [header.as_bytes(), json, data, b"\n"].concat()
}

fn write_all(mut output: impl Write, waiting: &Receiver<Outgoing>) -> io::Result<()> {
    let mut next = waiting.recv().map_err(RecvTimeoutError::from);
    loop {
        match next {
            Ok(Outgoing::Bytes(bytes)) => output.write_all(&bytes)?,
            Ok(Outgoing::Flush(done)) => drop(done.send(())),
            Err(RecvTimeoutError::Timeout) => output.write_all(&frame(b"", b""))?,
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        }
        output.flush()?;
        next = waiting.recv_timeout(HEARTBEAT);
    }
}

impl Link {
    /// The other side must send its greeting within `start`. Triggering `stop` ends any wait.
    pub(crate) fn open(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        start: Duration,
        stop: &Stop,
    ) -> Result<Self> {
        let (outgoing, waiting) = mpsc::sync_channel(FRAMES_IN_FLIGHT);
        let (arrived, incoming) = mpsc::sync_channel(FRAMES_IN_FLIGHT);
        let timeouts = Arc::new(Mutex::new(Timeouts {
            heard_at: Instant::now(),
            silence: start,
            stopped_at: None,
            grace: Duration::ZERO,
        }));
        std::thread::Builder::new().spawn(move || write_all(output, &waiting))?;
        let shared = timeouts.clone();
        std::thread::Builder::new().spawn(move || {
            let mut input = BufReader::new(input);
            let mut next = read_greeting(&mut input);
            loop {
                let is_last = next.is_err();
                let is_heartbeat = next.as_ref().is_ok_and(|(json, _)| json.is_empty());
                if (!is_heartbeat && arrived.send(next).is_err()) || is_last {
                    return;
                }
                let mut timeouts = locked(&shared);
                timeouts.heard_at = Instant::now();
                timeouts.silence = LONGEST_SILENCE;
                drop(timeouts);
                next = read_frame(&mut ActivityReader(&mut input, &shared));
            }
        })?;
        Ok(Self {
            outgoing,
            incoming: Mutex::new(incoming),
            timeouts,
            stop: stop.clone(),
            is_hung_up: AtomicBool::new(false),
        })
    }

    /// Opens the remote machine's end of the link. It greets second, because `kubectl` drops output until it has attached.
    pub fn to_caller() -> Result<Self> {
        let link = Self::open(io::stdin(), io::stdout(), Duration::MAX, &Stop::new()?)?;
        let version = link.hear_version()?;
        link.say_version()?;
        link.flush()?;
        ensure!(
            version == VERSION,
            "alp {version} cannot give alp {VERSION} a job"
        );
        Ok(link)
    }

    pub(crate) fn say_version(&self) -> Result<()> {
        self.enqueue(Outgoing::Bytes(format!("{GREETING}{VERSION}\n").into()))
    }

    pub(crate) fn hear_version(&self) -> Result<String> {
        loop {
            if let Some((version, _)) = self.next_frame()? {
                return Ok(excerpt(&String::from_utf8_lossy(&version), 40));
            }
        }
    }

    /// From now on, keep waiting for `grace` after a stop, so that the other side can send its results.
    pub fn allow_after_stop(&self, grace: Duration) {
        locked(&self.timeouts).grace = grace;
    }

    /// Makes every later send fail.
    pub fn hang_up(&self) {
        self.is_hung_up.store(true, Ordering::SeqCst);
    }

    fn may_wait(&self) -> Result<()> {
        let mut timeouts = locked(&self.timeouts);
        if self.stop.is_triggered() {
            let since = timeouts.stopped_at.get_or_insert_with(Instant::now);
            ensure!(since.elapsed() < timeouts.grace, "it was cancelled");
        }
        let seconds = timeouts.silence.as_secs();
        ensure!(
            timeouts.heard_at.elapsed() < timeouts.silence,
            Lost(format!("nothing came from it for {seconds} s"))
        );
        Ok(())
    }

    fn enqueue(&self, mut outgoing: Outgoing) -> Result<()> {
        ensure!(
            !self.is_hung_up.load(Ordering::SeqCst),
            Lost("the other side is gone".to_owned())
        );
        loop {
            match self.outgoing.try_send(outgoing) {
                Ok(()) => return Ok(()),
                Err(TrySendError::Full(back)) => outgoing = back,
                // Ignore the failed write: the next read gets the other side's last message, which explains more.
                Err(TrySendError::Disconnected(_)) => return Ok(()),
            }
            self.may_wait()?;
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    pub fn send(&self, message: &impl Serialize) -> Result<()> {
        self.send_with(message, &[])
    }

    pub fn send_with(&self, message: &impl Serialize, data: &[u8]) -> Result<()> {
        self.enqueue(Outgoing::Bytes(frame(&serde_json::to_vec(message)?, data)))
    }

    /// Returns once every queued message is written, or writing has failed.
    pub fn flush(&self) -> Result<()> {
        let (done, flushed) = mpsc::channel();
        self.enqueue(Outgoing::Flush(done))?;
        while flushed.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            self.may_wait()?;
        }
        Ok(())
    }

    fn next_frame(&self) -> Result<Option<Frame>> {
        match locked(&self.incoming).recv_timeout(TICK) {
            Ok(frame) => Ok(Some(frame.map_err(|error| Lost(error.to_string()))?)),
            Err(RecvTimeoutError::Timeout) => self.may_wait().map(|()| None),
            Err(RecvTimeoutError::Disconnected) => bail!(Lost("it broke off".to_owned())),
        }
    }

    /// Returns None if no message arrives within a moment, and `Err` if the other side sent an error.
    pub fn try_receive<T: DeserializeOwned>(&self) -> Result<Option<(T, Vec<u8>)>> {
        let Some((json, data)) = self.next_frame()? else {
            return Ok(None);
        };
        if let Ok(Failure::Failed(error)) = serde_json::from_slice(&json) {
            bail!(error);
        }
        let message = serde_json::from_slice(&json).map_err(|_| Lost(malformed().to_string()))?;
        Ok(Some((message, data)))
    }

    pub fn receive_with<T: DeserializeOwned>(&self) -> Result<(T, Vec<u8>)> {
        loop {
            if let Some(message) = self.try_receive()? {
                return Ok(message);
            }
        }
    }

    pub fn receive<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(self.receive_with()?.0)
    }

    /// Sends an error. The other side's `receive` returns it in place of the message that it expects.
    pub fn fail(&self, error: alp_model::Error) -> Result<()> {
        self.send(&Failure::Failed(error))
    }
}

#[derive(Serialize, serde::Deserialize)]
enum Failure {
    Failed(alp_model::Error),
}

/// Notes the time of every read, so that a large frame on a slow connection does not count as silence.
struct ActivityReader<'a, R>(&'a mut R, &'a Mutex<Timeouts>);

impl<R: Read> Read for ActivityReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        locked(self.1).heard_at = Instant::now();
        Ok(count)
    }
}

impl<R: BufRead> BufRead for ActivityReader<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.0.fill_buf()
    }

    fn consume(&mut self, count: usize) {
        self.0.consume(count);
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    pub fn pair() -> (Link, Link) {
        let (from_one, to_other) = io::pipe().unwrap();
        let (from_other, to_one) = io::pipe().unwrap();
        let stop = Stop::new().unwrap();
        let links = (
            Link::open(from_other, to_other, LONGEST_SILENCE, &stop).unwrap(),
            Link::open(from_one, to_one, LONGEST_SILENCE, &stop).unwrap(),
        );
        for link in [&links.0, &links.1] {
            link.say_version().unwrap();
        }
        for link in [&links.0, &links.1] {
            assert_eq!(link.hear_version().unwrap(), VERSION);
        }
        links
    }

    fn heard(bytes: &[u8]) -> Result<(u32, Vec<u8>)> {
        let input = io::Cursor::new(bytes.to_vec());
        let link = Link::open(input, io::sink(), LONGEST_SILENCE, &Stop::new()?)?;
        link.hear_version()?;
        link.receive_with()
    }

    #[test]
    fn a_banner_and_heartbeats_are_passed_over() {
        let bytes = b"Welcome\n\xff$ alp-job 1\n0 0\n\n1 3\n7a\n\0\n";
        assert_eq!(heard(bytes).unwrap(), (7, b"a\n\0".to_vec()));
    }

    #[test]
    fn a_stream_that_is_cut_changed_or_too_large_is_a_lost_job() {
        for (bytes, said) in [
            (&b"sh: alp: not found\n"[..], "did not start"),
            (b"alp-job 1\r\n", "terminal"),
            (b"alp-job 1\n", "broke off"),
            (b"alp-job 1\n1 3\n7a", "broke off"),
            (b"alp-job 1\n1 0\n7\r\n", "changes the bytes"),
            (b"alp-job 1\n1 0\nx\n", "changes the bytes"),
            (b"alp-job 1\n1 99999999999\n7", "changes the bytes"),
        ] {
            let error = heard(bytes).unwrap_err();
            assert!(
                error.is::<Lost>() && error.to_string().contains(said),
                "{error}"
            );
        }
    }

    #[test]
    fn an_error_from_the_other_side_keeps_its_code() {
        let (one, other) = pair();
        let error = alp_model::Error::new(alp_model::Code::SandboxUnavailable, "none");
        one.fail(error.clone()).unwrap();
        assert_eq!(
            other.receive::<u32>().unwrap_err().downcast_ref(),
            Some(&error)
        );
    }
}
