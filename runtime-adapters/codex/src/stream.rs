//! The events of `codex exec --json`, and the session file that Codex calls a rollout.

use alp_adapter_common::events::{said, tool_call, tool_result};
use alp_adapter_common::failure::{Markers, Trouble};
use alp_adapter_common::json::{Fields, record};
use alp_adapter_common::talk;
use alp_adapter_common::usage::{ById, Counts, Ledger, less, sum};
use alp_sdk::adapter::{Event, FailureKind, LaunchRequest, Source, host};
use serde_json::Value;

const MARKERS: &Markers = &[
    ("401 unauthorized", FailureKind::Auth),
    ("error: missing environment variable", FailureKind::Auth),
    ("please log out and sign in again", FailureKind::Auth),
    ("you've hit your usage limit", FailureKind::RateLimit),
    ("429 too many requests", FailureKind::RateLimit),
    ("you hit your spend cap", FailureKind::RateLimit),
    ("model_not_found", FailureKind::ModelNotFound),
];

/// Markers to look for in the message of a failed turn.
const TURN_MARKERS: &Markers = &[
    ("missing environment variable", FailureKind::Auth),
    ("access token", FailureKind::Auth),
];

#[derive(Default)]
pub struct Stream {
    /// An interactive run prints no event stream, so its events are read from the rollout.
    interactive: bool,
    /// In a resumed conversation, the CLI's token totals include the earlier launches.
    is_resumed: bool,
    /// A turn has begun, and not ended.
    pub is_open: bool,
    trouble: Trouble,
    pub ledger: Ledger,
    calls: ById<bool>,
}

impl Stream {
    pub fn new(request: &LaunchRequest) -> Self {
        let mut stream = Self {
            interactive: request.interactive,
            is_resumed: host::current().conversation.is_some(),
            ..Self::default()
        };
        stream.ledger.model(request.model.as_deref());
        stream
    }

    pub fn failed(&mut self, error: &Value) -> Option<Event> {
        let mut details = error["codexErrorInfo"].as_object().into_iter().flatten();
        let status = details.find_map(|(_, detail)| detail["httpStatusCode"].as_u64());
        self.trouble
            .error(TURN_MARKERS, status, error["message"].text())
    }

    pub fn read(&mut self, source: Source, line: &str) -> Vec<Event> {
        match (source, record(line)) {
            (Source::Stdout, Some(record)) => self.stream_event(&record),
            (Source::Transcript, Some(record)) => self.rollout_record(&record),
            (Source::Transcript, None) => Vec::new(),
            _ => {
                self.trouble.plain_line(line);
                Vec::new()
            }
        }
    }

    pub fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        let done = self
            .ledger
            .done_at_exit(exit_code)
            .filter(|_| self.interactive);
        Vec::from_iter(
            done.or_else(|| self.trouble.at_exit(MARKERS, exit_code))
                .or_else(|| self.trouble.without_result(self.is_open, exit_code)),
        )
    }

    /// `error` events are left out: they are often mere warnings.
    fn stream_event(&mut self, record: &Value) -> Vec<Event> {
        let last = match record["type"].text() {
            "item.started" => return self.item(&record["item"], false),
            "item.completed" => return self.item(&record["item"], true),
            "thread.started" => {
                self.is_open = true;
                talk::conversation(&record["thread_id"]);
                return Vec::new();
            }
            "turn.completed" if self.is_resumed => None,
            "turn.completed" => self.ledger.total(counts(&record["usage"])),
            "turn.failed" => self.failed(&record["error"]),
            _ => return Vec::new(),
        };
        self.is_open = false;
        last.into_iter().chain([Event::Done]).collect()
    }

    fn rollout_record(&mut self, record: &Value) -> Vec<Event> {
        let payload = &record["payload"];
        let usage = match (record["type"].text(), payload["type"].text()) {
            // Codex writes this as each response ends, so it also counts a response whose tool calls were cut short.
            ("token_usage_record", _) => {
                let id = payload["response_id"].text();
                self.ledger.part(id, counts(&payload["usage"]))
            }
            ("session_meta", _) => {
                talk::conversation(&payload["id"]);
                None
            }
            ("turn_context", _) => {
                self.ledger.model(payload["model"].as_str());
                None
            }
            ("event_msg", "token_count") if !self.is_resumed => {
                let total = &payload["info"]["total_token_usage"];
                self.ledger.total(counts(total))
            }
            ("event_msg", "item_completed") if self.interactive => {
                return self.item(&payload["item"], true);
            }
            _ => None,
        };
        Vec::from_iter(usage)
    }

    /// Turns an item into events. The stream, the app server and the rollout each spell its type differently.
    pub fn item(&mut self, item: &Value, completed: bool) -> Vec<Event> {
        let (name, input, output) = match item["type"].text() {
            "agent_message" | "agentMessage" if completed => return said(item["text"].text()),
            "AgentMessage" => return said(&item["content"].content()),
            "command_execution" | "commandExecution" | "CommandExecution" => {
                let command = item["command"].items().last().unwrap_or(&item["command"]);
                let output = item["aggregated_output"].content() + item["aggregatedOutput"].text();
                ("exec_command".to_owned(), command.clone(), output)
            }
            "file_change" | "fileChange" | "FileChange" => {
                let listed = item["changes"].items().iter().map(|c| c["path"].text());
                let keyed = item["changes"].as_object().into_iter().flatten();
                let paths: Vec<_> = listed.chain(keyed.map(|(path, _)| &**path)).collect();
                let paths = paths.join(" ");
                let output = format!("{}: {paths}", item["status"].text());
                ("apply_patch".to_owned(), paths.into(), output)
            }
            "mcp_tool_call" | "mcpToolCall" | "McpToolCall" => {
                let name = format!("mcp__{}__{}", item["server"].text(), item["tool"].text());
                let output = item["result"]["content"].content() + item["error"]["message"].text();
                (name, item["arguments"].clone(), output)
            }
            "web_search" | "webSearch" | "WebSearch" => (
                "web_search".to_owned(),
                item["query"].clone(),
                String::new(),
            ),
            _ => return Vec::new(),
        };
        let id = item["id"].text();
        let mut events = Vec::new();
        if self.calls.is_new(id) {
            events.push(tool_call(id, &name, &input));
        }
        if completed {
            let failed = matches!(item["status"].text(), "failed" | "declined");
            events.push(tool_result(id, failed, output));
        }
        events
    }
}

/// Codex's input count includes what was read from the cache and what was written to it.
fn counts(usage: &Value) -> Counts {
    let read = usage["cached_input_tokens"].as_u64();
    let written = usage["cache_write_input_tokens"].as_u64();
    let input = less(usage["input_tokens"].as_u64(), sum([read, written]));
    [input, usage["output_tokens"].as_u64(), read, written]
}
