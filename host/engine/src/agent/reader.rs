//! Passing a running agent's output to its log and its adapter.

use std::time::{Duration, Instant};

use alp_model::evidence::Completeness;
use alp_model::usage::Usage;
use alp_plugins::Adapter;
use alp_plugins::contract::{Event, Source};
use alp_sandbox::{Listener, Next, Stream};
use anyhow::{Context, Result};

use super::events::{ANSWER_BYTES, EventRecord};
use super::launch::Prepared;
use super::lines::Lines;
use super::session_files::SessionFiles;
use super::{AgentSpec, Ending, Progress, ToolUse, WorkerError};
use crate::logs::{CappedLog, Tail};

/// Past either, the rest is logged but not interpreted, so a flood costs little.
const READ_BYTES: usize = 256 << 20;
const READ_LINES: usize = 2_000_000;
/// How long a CLI may take to exit after it has reported its end, or a failure.
const LINGER_AFTER_DONE: Duration = Duration::from_secs(10);
const LINGER_AFTER_FAILURE: Duration = Duration::from_secs(3);
/// A CLI writes its session file about when it prints, so that is when it is read.
const SESSION_FILE_DELAY: Duration = Duration::from_millis(200);

/// What the agent's output output.
pub struct AgentOutput {
    pub ending: Ending,
    pub error: Option<WorkerError>,
    pub answer: String,
    pub usage: Usage,
    pub tool_calls: Vec<ToolUse>,
    pub completeness: Completeness,
    pub stderr_tail: String,
}

struct Interpreter<'a> {
    /// Gone once it has failed.
    adapter: Option<Adapter>,
    record: EventRecord<'a>,
    bytes: usize,
    lines: usize,
}

impl Interpreter<'_> {
    fn has_room(&self) -> bool {
        self.bytes <= READ_BYTES && self.lines <= READ_LINES
    }

    fn read(&mut self, source: Source, bytes: usize, lines: &[String]) {
        self.bytes += bytes;
        self.lines += lines.len();
        if !lines.is_empty() {
            self.ask(|adapter| adapter.read(source, lines));
        }
    }

    fn ask(&mut self, call: impl FnOnce(&mut Adapter) -> Result<Vec<Event>>) {
        match self.adapter.as_mut().map(call) {
            Some(Ok(events)) => events.into_iter().for_each(|event| self.record.add(event)),
            Some(Err(error)) => {
                self.adapter = None;
                self.record.fail("adapter", &format!("{error:#}"));
            }
            None => {}
        }
    }
}

pub struct Reader<'a> {
    interpreter: Interpreter<'a>,
    log: CappedLog,
    stdout: (Lines, Tail),
    stderr: (Lines, Tail),
    session_files: Option<SessionFiles>,
    read_session_files_at: Option<Instant>,
    ended_at: Option<Instant>,
}

impl<'a> Reader<'a> {
    pub fn new(
        spec: &AgentSpec,
        adapter: Adapter,
        prepared: &Prepared,
        on_progress: &'a mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let transcript = CappedLog::create(&spec.directory.join(AgentSpec::TRANSCRIPT))?;
        let glob = prepared.transcript_glob.as_deref();
        let session_files = glob.map(|glob| SessionFiles::new(&prepared.state_directory, glob));
        let named = || format!("the transcript glob of plugin `{}`", spec.runtime.name);
        let record = EventRecord::new(transcript, on_progress);
        Ok(Self {
            interpreter: Interpreter {
                adapter: Some(adapter),
                record,
                bytes: 0,
                lines: 0,
            },
            log: CappedLog::create(&spec.log)?,
            stdout: (Lines::default(), Tail::new(ANSWER_BYTES)),
            stderr: (Lines::default(), Tail::new(400)),
            session_files: session_files.transpose().with_context(named)?,
            read_session_files_at: None,
            ended_at: None,
        })
    }

    fn read_session_files(&mut self) {
        let interpreter = &mut self.interpreter;
        if let Some(files) = self
            .session_files
            .as_mut()
            .filter(|_| interpreter.has_room())
        {
            files.read(|bytes, lines| {
                interpreter.read(Source::Transcript, bytes, &lines);
                interpreter.has_room()
            });
        }
    }

    pub fn finish(mut self, ending: alp_sandbox::Ending) -> Result<AgentOutput> {
        self.interpreter
            .read(Source::Stdout, 0, &self.stdout.0.finish());
        self.interpreter
            .read(Source::Stderr, 0, &self.stderr.0.finish());
        self.read_session_files();
        let exit_code = match ending {
            alp_sandbox::Ending::Exited(code) => Some(code),
            _ => None,
        };
        self.interpreter.ask(|adapter| adapter.finish(exit_code));

        let read_all = self.interpreter.has_room() && !self.stdout.0.dropped;
        let mut record = self.interpreter.record;
        let plain_text = self.stdout.1.text();
        let completeness = match (record.any_event, plain_text.is_empty()) {
            (true, _) if record.done && read_all && record.kept_every_call() => {
                Completeness::Complete
            }
            (true, _) => Completeness::Partial,
            (false, false) => Completeness::FinalOnly,
            (false, true) => Completeness::Unsupported,
        };
        let answer = record
            .take_answer()
            .or((!record.any_event).then_some(plain_text));
        if completeness == Completeness::FinalOnly {
            record.write(answer.as_deref().unwrap_or_default());
        }
        self.log.finish()?;
        record.transcript.finish()?;
        Ok(AgentOutput {
            ending: match ending {
                alp_sandbox::Ending::Dismissed => Ending::Exited(record.error.is_some().into()),
                other => other.into(),
            },
            error: record.error,
            answer: answer.unwrap_or_default().trim_end().to_owned(),
            usage: record.usage,
            tool_calls: record.tool_calls,
            completeness,
            stderr_tail: self.stderr.1.text(),
        })
    }
}

impl Listener for Reader<'_> {
    fn launched(&mut self) {
        (self.interpreter.record.on_progress)(Progress::Started);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.log.push(bytes);
        let (source, (lines, tail)) = match stream {
            Stream::Stdout => (Source::Stdout, &mut self.stdout),
            Stream::Stderr => (Source::Stderr, &mut self.stderr),
        };
        tail.push(bytes);
        if self.interpreter.has_room() {
            self.interpreter
                .read(source, bytes.len(), &lines.push(bytes));
        }
        if self.session_files.is_some() {
            self.read_session_files_at
                .get_or_insert_with(|| Instant::now() + SESSION_FILE_DELAY);
        }
    }

    fn next(&mut self) -> Next {
        let now = Instant::now();
        if self
            .read_session_files_at
            .take_if(|time| *time <= now)
            .is_some()
        {
            self.read_session_files();
        }
        let record = &self.interpreter.record;
        let linger = match (&record.error, record.done) {
            (Some(_), _) => Some(LINGER_AFTER_FAILURE),
            (None, true) => Some(LINGER_AFTER_DONE),
            (None, false) => None,
        };
        self.ended_at = linger.and(self.ended_at.or(Some(now)));
        let dismiss_at = self
            .ended_at
            .zip(linger)
            .map(|(ended, linger)| ended + linger);
        if dismiss_at.is_some_and(|time| time <= now) {
            return Next::Dismiss;
        }
        dismiss_at
            .into_iter()
            .chain(self.read_session_files_at)
            .min()
            .map_or(Next::Wait, Next::WakeAt)
    }
}
