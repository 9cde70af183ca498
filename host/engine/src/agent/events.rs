//! Collects an adapter's events into the run's answer, usage, tool calls and error.

use std::collections::HashMap;
use std::hash::BuildHasher;

use alp_model::redact;
use alp_model::run::WorkerErrorCode;
use alp_model::text::{excerpt, head, sha256, tail};
use alp_model::usage::Usage;
use alp_plugins::contract::{Event, FailureKind, Interruption, ToolCall, ToolResult};

use super::{Progress, ToolUse, WorkerError};
use crate::logs::CappedLog;
use crate::secrets::Secrets;

/// A longer answer is cut from the front, since the agent's closing report is at the end.
pub const ANSWER_BYTES: usize = 256 << 10;
const KEPT_TOOL_CALLS: usize = 1000;
const COUNTED_TOOL_CALLS: usize = 500_000;
const RESULT_TAIL_BYTES: usize = 2048;

pub struct EventRecord<'a> {
    pub on_progress: &'a mut dyn FnMut(Progress),
    pub transcript: &'a mut CappedLog,
    pub secrets: Secrets,
    pub answer: Option<String>,
    pub usage: Usage,
    pub tool_calls: Vec<ToolUse>,
    pub error: Option<WorkerError>,
    pub interruption: Option<Interruption>,
    pub any_event: bool,
    /// The CLI has said that it ended, and has done nothing since.
    pub done: bool,
    last_text: Option<String>,
    /// From the hash of a call's id to its place in `tool_calls`.
    calls: HashMap<u64, usize>,
}

impl<'a> EventRecord<'a> {
    pub fn new(
        transcript: &'a mut CappedLog,
        secrets: Secrets,
        on_progress: &'a mut dyn FnMut(Progress),
    ) -> Self {
        Self {
            secrets,
            on_progress,
            transcript,
            answer: None,
            usage: Usage::default(),
            tool_calls: Vec::new(),
            error: None,
            interruption: None,
            any_event: false,
            done: false,
            last_text: None,
            calls: HashMap::new(),
        }
    }

    pub fn write(&mut self, text: &str) {
        self.transcript
            .push(format!("{}\n", text.trim_end()).as_bytes());
    }

    pub fn fail(&mut self, code: WorkerErrorCode, message: &str) {
        let error = WorkerError {
            code,
            message: excerpt(message, 400),
        };
        self.write(&format!("[{}] {}", error.code, error.message));
        self.error.get_or_insert(error);
    }

    /// Removes the user's known secrets before anything cuts, shows or stores the event's text.
    fn redact(&self, event: &mut Event) {
        let text = match event {
            Event::Text(text) | Event::Answer(text) => text,
            Event::ToolCall(call) => &mut call.summary,
            Event::ToolResult(result) => &mut result.output,
            Event::Failure(failure) => &mut failure.message,
            Event::Usage(_) | Event::Done => return,
        };
        *text = self.secrets.redact_values(text);
    }

    pub fn add(&mut self, mut event: Event) {
        self.redact(&mut event);
        self.any_event |= !matches!(event, Event::Failure(_));
        match event {
            Event::Text(text) => {
                self.done = false;
                self.write(&text);
                (self.on_progress)(Progress::Text(&text));
                self.last_text = Some(text);
            }
            Event::ToolCall(call) => self.add_call(&call),
            Event::ToolResult(result) => self.add_result(&result),
            Event::Usage(totals) => {
                self.usage = Usage {
                    tool_calls: Some(self.calls.len() as u64),
                    ..super::talk::usage(&totals)
                };
                (self.on_progress)(Progress::Usage(self.usage));
            }
            Event::Answer(answer) => {
                if self
                    .last_text
                    .as_ref()
                    .is_none_or(|said| said.trim() != answer.trim())
                {
                    self.write(&answer);
                }
                self.answer = Some(tail(&answer, ANSWER_BYTES).to_owned());
                self.last_text = Some(answer);
            }
            Event::Done => {
                self.done = true;
                self.usage.tool_calls = Some(self.calls.len() as u64);
            }
            Event::Failure(failure) => {
                let code = match failure.kind {
                    FailureKind::Auth => WorkerErrorCode::Auth,
                    FailureKind::RateLimit => WorkerErrorCode::RateLimit,
                    FailureKind::ModelNotFound => WorkerErrorCode::ModelNotFound,
                    FailureKind::Api if self.interruption == Some(Interruption::Outage) => {
                        WorkerErrorCode::Outage
                    }
                    FailureKind::Api => WorkerErrorCode::Api,
                };
                self.fail(code, &failure.message);
            }
        }
    }

    fn add_call(&mut self, call: &ToolCall) {
        let key = self.calls.hasher().hash_one(&call.id);
        let place = self.calls.len();
        if self.calls.contains_key(&key) || place >= COUNTED_TOOL_CALLS {
            return;
        }
        self.calls.insert(key, place);
        self.done = false;
        self.usage.tool_calls = Some(self.calls.len() as u64);
        let name = excerpt(&call.name, 100);
        let summary = excerpt(&call.summary, 300);
        self.write(&format!(
            "> {name}: {}",
            head(&call.summary, RESULT_TAIL_BYTES)
        ));
        (self.on_progress)(Progress::ToolCall {
            name: &name,
            summary: &summary,
        });
        (self.on_progress)(Progress::Usage(self.usage));
        if place < KEPT_TOOL_CALLS {
            self.tool_calls.push(ToolUse {
                name,
                summary,
                is_error: false,
                result_digest: None,
                result_bytes: 0,
                result_tail: String::new(),
            });
        }
    }

    fn add_result(&mut self, result: &ToolResult) {
        // Redact before cutting to size: the cut could leave half a secret, which no pattern would recognise.
        let redacted = redact(tail(&result.output, 2 * RESULT_TAIL_BYTES));
        let end = tail(&redacted, RESULT_TAIL_BYTES);
        let margin = if result.is_error { "  ! " } else { "  | " };
        let shown: Vec<_> = end
            .lines()
            .map(|line| format!("{margin}{line}\n"))
            .collect();
        self.transcript.push(shown.concat().as_bytes());
        let place = self.calls.get(&self.calls.hasher().hash_one(&result.id));
        if let Some(call) = place.and_then(|place| self.tool_calls.get_mut(*place)) {
            call.is_error = result.is_error;
            call.result_digest = Some(sha256(&result.output));
            call.result_bytes = result.output.len() as u64;
            end.clone_into(&mut call.result_tail);
        }
    }

    /// Why the agent left its work unfinished, in words that follow "the worker".
    pub fn cut_short(&self) -> Option<&'static str> {
        Some(match self.interruption? {
            Interruption::Outage if self.error.is_some() => return None,
            Interruption::OutOfTokens => "ran out of tokens",
            Interruption::OutOfTurns => "ran out of turns",
            Interruption::Refused => "refused to go on",
            Interruption::Outage | Interruption::Other => "stopped before it had finished",
        })
    }

    pub fn kept_every_call(&self) -> bool {
        self.calls.len() == self.tool_calls.len()
    }

    /// The agent's answer or, if the run ended without one, its last text.
    pub fn take_answer(&mut self) -> Option<String> {
        let last_text = self
            .last_text
            .as_deref()
            .map(|text| tail(text, ANSWER_BYTES).to_owned());
        self.answer.take().or(last_text)
    }
}
