//! Passing a running agent's output to its log and its adapter.

use std::time::{Duration, Instant};

use alp_model::agent_details::Message;
use alp_model::cost::Dollars;
use alp_model::evidence::Completeness;
use alp_model::run::WorkerErrorCode;
use alp_model::usage::Usage;
use alp_plugins::Adapter;
use alp_plugins::contract::{Event, Source};
use alp_sandbox::{Listener, Next, Stream};
use anyhow::{Context, Result};

use super::events::{ANSWER_BYTES, EventRecord};
use super::inbox::Inbox;
use super::launch::PreparedLaunch;
use super::lines::Lines;
use super::session_files::SessionFiles;
use super::talk::{AdapterReports, now};
use super::{AgentSpec, Ending, Progress, ToolUse, WorkerError};
use crate::Engine;
use crate::denials::DenialScanner;
use crate::logs::{CappedLog, Tail};
use crate::secrets::Secrets;

/// Output beyond either limit is logged but not passed to the adapter, so that a flood costs little.
const READ_BYTES: usize = 256 << 20;
const READ_LINES: usize = 2_000_000;
/// How long a CLI may take to exit after it has reported its end, or a failure.
const LINGER_AFTER_DONE: Duration = Duration::from_secs(10);
const LINGER_AFTER_FAILURE: Duration = Duration::from_secs(3);
/// How long after the CLI's output its session files are read. A CLI writes them at about the time that it prints.
const SESSION_FILE_DELAY: Duration = Duration::from_millis(200);
/// How often the inbox is looked at.
const INBOX_INTERVAL: Duration = Duration::from_millis(200);
/// If the model's host asks for a longer wait, the run fails as rate-limited.
/// The CLI would otherwise use up its time limit waiting.
const LONGEST_RETRY_AFTER: Duration = Duration::from_secs(60);

pub struct AgentOutput {
    pub ending: Ending,
    pub error: Option<WorkerError>,
    pub cut_short: Option<&'static str>,
    pub answer: String,
    pub usage: Usage,
    pub tool_calls: Vec<ToolUse>,
    pub completeness: Completeness,
    pub stderr_tail: String,
    pub reported: AdapterReports,
    pub denials: DenialScanner,
    pub is_silent: bool,
    pub is_over_budget: bool,
    pub fell_silent: bool,
}

/// The logs and messages that all launches of one agent run share.
pub struct Logs {
    output: CappedLog,
    transcript: CappedLog,
    pub messages: Vec<Message>,
    /// Messages that the running CLI could not accept. The next launch gets them in its prompt.
    pub undelivered: Vec<String>,
}

fn note(text: &str, transcript: &mut CappedLog, messages: &mut Vec<Message>) -> String {
    transcript.push(format!("[message] {text}\n").as_bytes());
    messages.push(Message {
        at: now(),
        text: alp_model::redact(text).into_owned(),
    });
    format!("A message from whoever gave you the task: {text}")
}

impl Logs {
    pub fn create(spec: &AgentSpec, secrets: Secrets) -> Result<Self> {
        let transcript =
            CappedLog::create(&spec.directory.join(AgentSpec::TRANSCRIPT), secrets.clone())?;
        Ok(Self {
            output: CappedLog::create(&spec.log, secrets)?,
            transcript,
            messages: Vec::new(),
            undelivered: Vec::new(),
        })
    }

    pub fn receive(&mut self, text: String) {
        self.undelivered
            .push(note(&text, &mut self.transcript, &mut self.messages));
    }

    pub fn finish(self) -> Result<()> {
        self.output.finish().and(self.transcript.finish())
    }
}

struct Interpreter<'a> {
    /// None once a call to the adapter has failed.
    adapter: Option<Adapter>,
    record: EventRecord<'a>,
    reported: AdapterReports,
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
            Some(Ok(events)) => {
                self.reported.add(
                    self.adapter
                        .as_mut()
                        .map(Adapter::reports)
                        .unwrap_or_default(),
                );
                self.record.interruption = self.adapter.as_ref().and_then(Adapter::interruption);
                events.into_iter().for_each(|event| self.record.add(event));
            }
            Some(Err(error)) => {
                self.adapter = None;
                self.record
                    .fail(WorkerErrorCode::Adapter, &format!("{error:#}"));
            }
            None => {}
        }
    }
}

pub struct AgentOutputReader<'a> {
    interpreter: Interpreter<'a>,
    engine: &'a Engine,
    spec: &'a AgentSpec,
    proxy: Option<&'a alp_proxy::Proxy>,
    log: &'a mut CappedLog,
    inbox: Option<&'a Inbox>,
    messages: &'a mut Vec<Message>,
    undelivered: &'a mut Vec<String>,
    denials: DenialScanner,
    is_over_budget: bool,
    spent: Dollars,
    heard_at: Instant,
    fell_silent: bool,
    stdout: (Lines, Tail),
    stderr: (Lines, Tail),
    session_files: Option<SessionFiles>,
    read_session_files_at: Option<Instant>,
    ended_at: Option<Instant>,
}

impl<'a> AgentOutputReader<'a> {
    pub fn new(
        engine: &'a Engine,
        spec: &'a AgentSpec,
        (adapter, reported): (Adapter, AdapterReports),
        prepared: &'a PreparedLaunch,
        (logs, inbox): (&'a mut Logs, Option<&'a Inbox>),
        on_progress: &'a mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let Logs {
            output: log,
            transcript,
            messages,
            undelivered,
        } = logs;
        let glob = prepared.transcript_glob.as_deref();
        let session_files = glob.map(|glob| SessionFiles::new(&prepared.state, glob));
        let named = || format!("the transcript glob of plugin `{}`", spec.runtime.name);
        let record = EventRecord::new(transcript, engine.secrets(), on_progress);
        Ok(Self {
            interpreter: Interpreter {
                adapter: Some(adapter),
                record,
                reported,
                bytes: 0,
                lines: 0,
            },
            engine,
            spec,
            proxy: prepared.setup.proxy.as_ref(),
            log,
            inbox,
            messages,
            undelivered,
            denials: DenialScanner::default(),
            is_over_budget: false,
            spent: Dollars::ZERO,
            heard_at: Instant::now(),
            fell_silent: false,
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

    fn deliver_messages(&mut self) {
        for text in self.inbox.into_iter().flat_map(Inbox::take) {
            let text = note(&text, self.interpreter.record.transcript, self.messages);
            let mut is_told = false;
            self.interpreter.ask(|adapter| {
                adapter
                    .tell(&text)
                    .map(|told| is_told = told)
                    .map(|()| Vec::new())
            });
            self.undelivered.extend((!is_told).then_some(text));
        }
    }

    /// Reports the cost so far, and returns whether it is over the budget. Also records a rate limit that the proxy saw.
    fn look_at_cost(&mut self) -> bool {
        let Interpreter {
            record, reported, ..
        } = &mut self.interpreter;
        if let Some(wait) = self.proxy.and_then(alp_proxy::Proxy::retry_after) {
            reported.limit_ends = reported.limit_ends.max(Some(now().after(wait)));
            if wait > LONGEST_RETRY_AFTER && record.error.is_none() {
                record.fail(
                    WorkerErrorCode::RateLimit,
                    &format!("the model's host asks to wait {} s", wait.as_secs()),
                );
            }
        }
        let Some(limit) = self.spec.max_usd else {
            return false;
        };
        let model = self.spec.model.as_deref();
        let prices = &self.engine.settings.prices;
        let spent = reported.cost(record.usage, model, prices);
        if let Some((spent, _)) = spent.filter(|(spent, _)| *spent != self.spent) {
            self.spent = spent;
            (record.on_progress)(Progress::Cost(spent));
        }
        self.is_over_budget = !record.done && self.spent > limit;
        self.is_over_budget
    }

    /// Whether the agent has been silent for too long. Never true on a terminal, where it may be waiting for its user.
    fn look_at_silence(&mut self) -> bool {
        let limit = self.spec.confinement.options.silence_timeout_sec;
        let limit = limit.and_then(|limit| limit.limit());
        self.fell_silent = self.inbox.is_some()
            && self.ended_at.is_none()
            && limit.is_some_and(|limit| self.heard_at.elapsed() >= limit);
        self.fell_silent
    }

    pub fn finish(mut self, ending: alp_sandbox::Ending) -> AgentOutput {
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
        let printed = self
            .interpreter
            .adapter
            .map(|adapter| adapter.printed())
            .filter(|printed| !printed.trim().is_empty());
        printed.into_iter().for_each(|printed| {
            self.log
                .push(format!("\n[alp: the adapter printed]\n{printed}\n").as_bytes())
        });
        AgentOutput {
            reported: self.interpreter.reported,
            denials: self.denials,
            is_silent: self.interpreter.bytes == 0,
            is_over_budget: self.is_over_budget,
            fell_silent: self.fell_silent,
            ending: match ending {
                alp_sandbox::Ending::Dismissed if self.fell_silent => Ending::TimedOut,
                alp_sandbox::Ending::Dismissed => {
                    Ending::Exited((record.error.is_some() || self.is_over_budget).into())
                }
                other => other.into(),
            },
            cut_short: record.cut_short(),
            error: record.error,
            answer: record
                .secrets
                .redact_values(answer.unwrap_or_default().trim_end()),
            usage: record.usage,
            tool_calls: record.tool_calls,
            completeness,
            stderr_tail: record.secrets.redact_values(&self.stderr.1.text()),
        }
    }
}

impl Listener for AgentOutputReader<'_> {
    fn launched(&mut self) {
        (self.interpreter.record.on_progress)(Progress::Started);
    }

    fn output(&mut self, stream: Stream, bytes: &[u8]) {
        self.heard_at = Instant::now();
        self.log.push(bytes);
        let (source, (lines, tail)) = match stream {
            Stream::Stdout => (Source::Stdout, &mut self.stdout),
            Stream::Stderr => (Source::Stderr, &mut self.stderr),
        };
        tail.push(bytes);
        self.denials.push(bytes);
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
        self.deliver_messages();
        if self.look_at_cost() || self.look_at_silence() {
            return Next::Dismiss;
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
            .chain(self.inbox.map(|_| now + INBOX_INTERVAL))
            .min()
            .map_or(Next::Wait, Next::WakeAt)
    }
}
