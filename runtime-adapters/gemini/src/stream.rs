//! Gemini CLI's `stream-json`, and its session file.

use std::collections::VecDeque;

use alp_adapter_common::events::{clip, said, tool_call, tool_result};
use alp_adapter_common::failure::{Markers, Trouble, is_outage_status, kind_of_status};
use alp_adapter_common::json::{Fields, record};
use alp_adapter_common::talk;
use alp_adapter_common::usage::{ById, Counts, Ledger, less};
use alp_sdk::adapter::host::{self, Interruption};
use alp_sdk::adapter::{Event, FailureKind, LaunchRequest, Source};
use serde_json::Value;

const MARKERS: &Markers = &[
    ("please set an auth method", FailureKind::Auth),
    ("fatalauthenticationerror", FailureKind::Auth),
    // Google refuses personal accounts in this CLI.
    ("supported for gemini code assist", FailureKind::Auth),
    ("ineligibletiererror: ", FailureKind::Auth),
    ("modelnotfounderror: ", FailureKind::ModelNotFound),
    ("terminalquotaerror", FailureKind::RateLimit),
    ("retryablequotaerror", FailureKind::RateLimit),
];

/// Errors that stop the agent's work although the CLI and its API are healthy.
const WORK_ERRORS: [(&str, Interruption); 3] = [
    ("FatalTurnLimitedError", Interruption::OutOfTurns),
    ("FatalToolExecutionError", Interruption::Other),
    ("FatalCancellationError", Interruption::Other),
];

/// Warnings after which the CLI stops, though it may still report success.
const LAST_WARNINGS: [(&str, Interruption); 3] = [
    ("Maximum session turns exceeded", Interruption::OutOfTurns),
    ("Context window will overflow", Interruption::OutOfTokens),
    ("Loop detected", Interruption::Other),
];

const NO_LOGIN_EXIT: i32 = 41;
const NO_LOGIN: &str = "Gemini CLI has no usable login or key. A sandbox cannot reach the system \
    keyring: log in with `gemini`, or put GEMINI_API_KEY in ~/.gemini/.env";
const MESSAGE_BYTES: usize = 1 << 20;
const UNCONFIRMED_RESULTS: usize = 8;

#[derive(Default)]
pub struct Stream {
    /// An interactive run prints no event stream, so its events are read from the session file.
    pub interactive: bool,
    trouble: Trouble,
    ledger: Ledger,
    calls: ById<bool>,
    results: ById<bool>,
    messages: ById<bool>,
    /// The agent's current message, joined from the chunks so far.
    message: String,
    /// Tool results that wait for the session file to confirm them, since the stream calls every command a success.
    unconfirmed: VecDeque<(String, String)>,
    /// The result's error message, kept until the exit code gives its HTTP status.
    error: Option<String>,
    /// The message of the last `error` event, for a failed result that has no message of its own.
    last_complaint: Option<String>,
    /// Whether the CLI has started a turn and not yet printed its result.
    is_open: bool,
    is_resumed: bool,
}

impl Stream {
    pub fn begin(&mut self, request: &LaunchRequest) {
        self.is_resumed = host::current().conversation.is_some();
        self.ledger.model(request.model.as_deref());
    }

    pub fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        match (source, record(line)) {
            (Source::Stdout, Some(record)) => self.stream_event(&record),
            (Source::Transcript, Some(record)) if record["type"] == "gemini" => {
                self.response(&record)
            }
            (Source::Transcript, record) => {
                record
                    .iter()
                    .filter(|_| !self.is_resumed)
                    .for_each(|record| talk::conversation(&record["sessionId"]));
                Vec::new()
            }
            _ => {
                self.trouble.plain_line(line);
                Vec::new()
            }
        }
    }

    pub fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        let mut events = said(&std::mem::take(&mut self.message));
        for (id, output) in std::mem::take(&mut self.unconfirmed) {
            events.extend(self.result(&id, false, output));
        }
        events.extend(
            self.ledger
                .done_at_exit(exit_code)
                .filter(|_| self.interactive),
        );
        if exit_code == Some(NO_LOGIN_EXIT) {
            events.extend(self.trouble.report(FailureKind::Auth, NO_LOGIN));
        }
        // The CLI's exit code is the HTTP status modulo 256.
        let status = exit_code.map(|code| u64::from(code.unsigned_abs()) + 256);
        // The CLI prints an overload as a quota error, so skip the markers if the status shows an outage.
        if self.error.is_none() || !status.is_some_and(is_outage_status) {
            events.extend(self.trouble.at_exit(MARKERS, exit_code));
        }
        if let Some(message) = self.error.take() {
            let status = status
                .filter(|&status| kind_of_status(status).is_some() || is_outage_status(status));
            events.extend(self.trouble.error(MARKERS, status, &message));
        }
        events.extend(self.trouble.without_result(self.is_open, exit_code));
        events
    }

    fn stream_event(&mut self, record: &Value) -> Vec<Event> {
        let kind = record["type"].text();
        match kind {
            "init" => {
                self.is_open = true;
                talk::conversation(&record["session_id"]);
            }
            "error" => {
                let message = record["message"].text();
                if let Some(&(_, why)) = LAST_WARNINGS
                    .iter()
                    .find(|(start, _)| message.starts_with(start))
                {
                    host::interrupted(why);
                }
                self.last_complaint = record["message"].as_str().map(str::to_owned);
            }
            "result" => self.is_open = false,
            _ => {}
        }
        if kind == "message" && record["role"] == "assistant" {
            let room = MESSAGE_BYTES - self.message.len();
            self.message += clip(record["content"].text(), room);
        }
        if !matches!(kind, "tool_use" | "tool_result" | "result") {
            return Vec::new();
        }
        let mut events = said(&std::mem::take(&mut self.message));
        let id = record["tool_id"].text();
        let failed = record["status"] == "error";
        let error = record["error"]["message"].as_str();
        match kind {
            "tool_use" => events.extend(self.call(id, &record["tool_name"], &record["parameters"])),
            "tool_result" if failed => {
                let output = error.unwrap_or(record["output"].text());
                events.extend(self.result(id, true, output.to_owned()));
            }
            "tool_result" => {
                let output = clip(record["output"].text(), MESSAGE_BYTES);
                self.unconfirmed
                    .push_back((id.to_owned(), output.to_owned()));
                if self.unconfirmed.len() > UNCONFIRMED_RESULTS {
                    let oldest = self.unconfirmed.pop_front();
                    events.extend(oldest.and_then(|(id, output)| self.result(&id, false, output)));
                }
            }
            _ => {
                let stats = &record["stats"];
                // Take the model from the stats: the session file may come later, and the requested name may be an alias with no
                // price.
                let models = stats["models"].as_object().into_iter().flatten();
                let busiest = models.max_by_key(|(_, used)| used["total_tokens"].as_u64());
                self.ledger.model(busiest.map(|(name, _)| name.as_str()));
                let total = counts(
                    &stats["total_tokens"],
                    &stats["input_tokens"],
                    &stats["cached"],
                );
                events.extend(self.ledger.total(total));
                if let Some(&(_, why)) = WORK_ERRORS
                    .iter()
                    .find(|(name, _)| record["error"]["type"] == *name)
                {
                    host::interrupted(why);
                } else if failed {
                    self.error = Some(
                        error
                            .or(self.last_complaint.as_deref())
                            .unwrap_or("the CLI reported an error")
                            .to_owned(),
                    );
                }
                events.push(Event::Done);
            }
        }
        events
    }

    /// Reads a response from the session file, which writes it again on every update.
    fn response(&mut self, record: &Value) -> Vec<Event> {
        let id = record["id"].text();
        let tokens = &record["tokens"];
        self.ledger.model(record["model"].as_str());
        let used = counts(&tokens["total"], &tokens["input"], &tokens["cached"]);
        let mut events = Vec::from_iter(self.ledger.part(id, used));
        let text = record["content"].content();
        if self.interactive && !text.is_empty() && self.messages.is_new(id) {
            events.extend(said(&text));
        }
        for call in record["toolCalls"].items() {
            let id = call["id"].text();
            events.extend(self.call(id, &call["name"], &call["args"]));
            let response = &call["result"][0]["functionResponse"]["response"];
            let output = response["output"].as_str().or(response["error"].as_str());
            if let Some(output) = output.map(unwrapped) {
                let failed = call["status"] != "success"
                    || (call["name"] == "run_shell_command" && command_failed(output));
                events.extend(self.result(id, failed, output.to_owned()));
            }
        }
        events
    }

    fn call(&mut self, id: &str, name: &Value, input: &Value) -> Option<Event> {
        self.calls
            .is_new(id)
            .then(|| tool_call(id, name.text(), input))
    }

    fn result(&mut self, id: &str, failed: bool, output: String) -> Option<Event> {
        self.results
            .is_new(id)
            .then(|| tool_result(id, failed, output))
    }
}

/// The CLI's own output count leaves out thinking, and it has no count of cache writes.
fn counts(total: &Value, input: &Value, cached: &Value) -> Counts {
    let input = input.as_u64();
    let cached = cached.as_u64();
    let output = less(total.as_u64(), input);
    [less(input, cached), output, cached, input.map(|_| 0)]
}

fn unwrapped(output: &str) -> &str {
    let output = output.trim_start_matches("<untrusted_context>\n");
    output.trim_end_matches("\n</untrusted_context>")
}

/// Whether a shell command failed, going by the lines that the CLI appends. It prints an exit code only on failure.
fn command_failed(output: &str) -> bool {
    let mut closing = output.lines().rev().take(4);
    output.starts_with("Command was automatically cancelled")
        || closing.any(|line| line.starts_with("Exit Code: ") || line.starts_with("Signal: "))
}
