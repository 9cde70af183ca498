//! The stream of Anthropic Messages that Claude Code and Grok print, and Claude Code's session file.

use alp_sdk::adapter::host::{self, Interruption, Report};
use alp_sdk::adapter::{Event, FailureKind, Source};
use serde_json::Value;

use crate::events::{said, tool_call, tool_result};
use crate::failure::{Markers, Trouble, interruption_of, kind_of_status, stopped_for};
use crate::json::{Fields, record};
use crate::talk;
use crate::usage::{Counts, Ledger, sum};

const MESSAGE_USAGE: [&str; 4] = [
    "input_tokens",
    "output_tokens",
    "cache_read_input_tokens",
    "cache_creation_input_tokens",
];
const MODEL_USAGE: [&str; 4] = [
    "inputTokens",
    "outputTokens",
    "cacheReadInputTokens",
    "cacheCreationInputTokens",
];

#[derive(Default)]
pub struct MessageStream {
    /// An interactive run prints no event stream, so its events are read from the session file.
    pub interactive: bool,
    /// Whether the CLI's totals include earlier launches of the conversation.
    pub is_cumulative: bool,
    /// Whether the CLI has started a turn and not yet printed its result.
    is_open: bool,
    trouble: Trouble,
    ledger: Ledger,
}

impl MessageStream {
    pub fn read(&mut self, markers: &Markers, source: Source, line: &str) -> Vec<Event> {
        match (source, record(line)) {
            (Source::Transcript, Some(record)) => self.message(&record, self.interactive),
            (Source::Transcript, None) => Vec::new(),
            (Source::Stdout, Some(record)) => match record["type"].text() {
                "result" => self.result(markers, &record),
                "system" if record["subtype"] == "init" => {
                    self.is_open = true;
                    talk::conversation(&record["session_id"]);
                    Vec::new()
                }
                "rate_limit_event" => {
                    let limit = &record["rate_limit_info"];
                    if let Some(time) = limit["resetsAt"]
                        .as_u64()
                        .filter(|_| limit["status"] == "rejected")
                    {
                        host::send(&Report::LimitEndsAt(time));
                    }
                    Vec::new()
                }
                "system" => self.retry(&record).into_iter().collect(),
                _ => self.message(&record, true),
            },
            _ => {
                self.trouble.plain_line(line);
                Vec::new()
            }
        }
    }

    pub fn finish(&mut self, markers: &Markers, exit_code: Option<i32>) -> Vec<Event> {
        let done = self
            .ledger
            .done_at_exit(exit_code)
            .filter(|_| self.interactive);
        Vec::from_iter(
            done.or_else(|| self.trouble.at_exit(markers, exit_code))
                .or_else(|| self.trouble.without_result(self.is_open, exit_code)),
        )
    }

    fn message(&mut self, record: &Value, with_content: bool) -> Vec<Event> {
        let message = &record["message"];
        let from_model = record["type"] == "assistant";
        // Skip the model `<synthetic>`: the CLI uses that name for its own error messages.
        if !(from_model || record["type"] == "user") || message["model"] == "<synthetic>" {
            return Vec::new();
        }
        if self.interactive {
            talk::conversation(&record["sessionId"]);
        }
        self.ledger.model(message["model"].as_str());
        let mut events = Vec::new();
        for block in message["content"].items().iter().filter(|_| with_content) {
            match block["type"].text() {
                "text" if from_model => events.extend(said(block["text"].text())),
                "tool_use" | "server_tool_use" => {
                    let id = block["id"].text();
                    let name = block["name"].text();
                    events.push(tool_call(id, name, &block["input"]));
                }
                "tool_result" => events.push(tool_result(
                    block["tool_use_id"].text(),
                    block["is_error"] == true,
                    block["content"].content(),
                )),
                _ => {}
            }
        }
        // The stream repeats the usage for each block, with a stale output count. The session file has the final count, and the
        // ledger keeps the highest for each message.
        let counts = MESSAGE_USAGE.map(|key| message["usage"][key].as_u64());
        events.extend(self.ledger.part(message["id"].text(), counts));
        events
    }

    /// Reports a login failure from the second refused attempt on. The first may only be a token that is about to be refreshed.
    fn retry(&mut self, record: &Value) -> Option<Event> {
        let status = record["error_status"].as_u64()?;
        let refused_again = record["subtype"] == "api_retry"
            && kind_of_status(status) == Some(FailureKind::Auth)
            && record["attempt"].as_u64() >= Some(2);
        let message = format!("the API refused the login or key (status {status})");
        refused_again.then(|| self.trouble.report(FailureKind::Auth, &message))?
    }

    fn result(&mut self, markers: &Markers, record: &Value) -> Vec<Event> {
        let models = || {
            record["modelUsage"]
                .as_object()
                .filter(|_| !self.is_cumulative)
                .into_iter()
                .flatten()
        };
        let of_models: Counts =
            MODEL_USAGE.map(|key| sum(models().map(|(_, usage)| usage[key].as_u64())));
        // Take the larger count: `usage` covers only the last turn, so `modelUsage` wins where both are given.
        let total = std::array::from_fn(|kind| {
            of_models[kind].max(record["usage"][MESSAGE_USAGE[kind]].as_u64())
        });
        let mut events: Vec<_> = self.ledger.total(total).into_iter().collect();
        for (model, usage) in models() {
            self.ledger
                .model_total(model, MODEL_USAGE.map(|key| usage[key].as_u64()));
        }
        if let Some(cost) = record["total_cost_usd"].as_f64() {
            host::send(&if self.is_cumulative {
                Report::ConversationCost(cost)
            } else {
                Report::Cost(cost)
            });
        }
        self.is_open = false;
        let text = record["result"].as_str();
        stopped_for(record["stop_reason"].text());
        if let Some(limit) = record["subtype"].text().strip_prefix("error_max_") {
            host::interrupted(match limit {
                "turns" => Interruption::OutOfTurns,
                _ => Interruption::Other,
            });
        } else if record["is_error"] != true {
            events.extend(text.map(|text| Event::Answer(text.to_owned())));
        } else if interruption_of(record["stop_reason"].text()).is_none() {
            let message = text.or(record["errors"][0].as_str());
            let message = message.unwrap_or("the CLI reported an error");
            let status = record["api_error_status"].as_u64();
            events.extend(self.trouble.error(markers, status, message));
        }
        events.push(Event::Done);
        events
    }
}
