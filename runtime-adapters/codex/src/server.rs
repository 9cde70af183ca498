//! `codex app-server`, which unlike `codex exec` takes a message during a turn.

use alp_adapter_common::failure::stopped_for;
use alp_adapter_common::json::Fields;
use alp_adapter_common::talk::{self, Calls};
use alp_adapter_common::usage::{Counts, less, sum};
use alp_sdk::adapter::host::{self, Report};
use alp_sdk::adapter::{Event, LaunchRequest};
use serde_json::{Value, json};

use crate::stream::Stream;

enum Call {
    Initialize,
    Thread,
    Turn,
    Steer(Vec<String>),
}

#[derive(Default)]
pub struct Server {
    calls: Calls<Call>,
    settings: Value,
    thread: Value,
    /// The turn that is under way.
    turn: Option<Value>,
    unsent: Vec<String>,
    /// The thread's token counts from before this launch.
    earlier: Option<Counts>,
    is_over: bool,
}

fn counts(usage: &Value) -> Counts {
    let [input, output, read, written] = [
        "inputTokens",
        "outputTokens",
        "cachedInputTokens",
        "cacheWriteInputTokens",
    ]
    .map(|key| usage[key].as_u64());
    [less(input, sum([read, written])), output, read, written]
}

impl Server {
    pub fn start(request: &LaunchRequest) -> Self {
        let settings = json!({"model": request.model, "cwd": request.workspace, "approvalPolicy": "never", "sandbox": "danger-full-access"});
        let mut server = Self {
            settings,
            unsent: vec![request.prompt.clone()],
            ..Self::default()
        };
        server.calls.make(
            Call::Initialize,
            "initialize",
            json!({"clientInfo": {"name": "alp", "version": env!("CARGO_PKG_VERSION")}}),
        );
        server
    }

    pub fn tell(&mut self, message: &str) -> bool {
        if !self.is_over {
            self.unsent.push(message.to_owned());
            self.go_on();
        }
        !self.is_over
    }

    /// Sends the queued messages once no call is open, or ends the run if there are none and no turn is running.
    fn go_on(&mut self) -> Option<Event> {
        if self.is_over || !self.calls.are_answered() {
            return None;
        }
        let messages = std::mem::take(&mut self.unsent);
        let input = Vec::from_iter(
            messages
                .iter()
                .map(|text| json!({"type": "text", "text": text})),
        );
        match (&self.turn, messages.is_empty()) {
            (Some(_), true) => {}
            (Some(turn), false) => self.calls.make(
                Call::Steer(messages),
                "turn/steer",
                json!({"threadId": self.thread, "expectedTurnId": turn, "input": input}),
            ),
            (None, false) => self.calls.make(
                Call::Turn,
                "turn/start",
                json!({"threadId": self.thread, "input": input}),
            ),
            (None, true) => return Some(self.end()),
        }
        None
    }

    fn end(&mut self) -> Event {
        self.is_over = true;
        talk::close();
        Event::Done
    }

    pub fn read(&mut self, record: &Value, stream: &mut Stream) -> Vec<Event> {
        let result = &record["result"];
        let mut events = Vec::new();
        match (self.calls.answered(record), record.get("error")) {
            // The turn ended before the messages arrived, so queue them again for a new turn.
            (Some(Call::Steer(messages)), Some(_)) => {
                (self.turn, self.unsent) =
                    (None, [messages, std::mem::take(&mut self.unsent)].concat())
            }
            (Some(_), Some(error)) => {
                events.extend(stream.failed(error).into_iter().chain([self.end()]))
            }
            (Some(Call::Initialize), None) => {
                talk::write(&json!({"method": "initialized"}));
                let mut settings = self.settings.clone();
                let earlier = host::current().conversation;
                // The app server ignores `--dangerously-bypass-hook-trust`, so set it here. Hooks are off unless alp loaded
                // trusted ones.
                settings["config"]["bypass_hook_trust"] = json!(true);
                if let Some(id) = &earlier {
                    settings["threadId"] = json!(id);
                    settings["excludeTurns"] = json!(true);
                }
                self.calls.make(
                    Call::Thread,
                    if earlier.is_some() {
                        "thread/resume"
                    } else {
                        "thread/start"
                    },
                    settings,
                );
            }
            (Some(Call::Thread), None) => {
                self.thread = result["thread"]["id"].clone();
                talk::conversation(&self.thread);
                stream.ledger.model(result["model"].as_str());
            }
            (Some(Call::Turn), None) => {
                (self.turn, stream.is_open) = (Some(result["turn"]["id"].clone()), true)
            }
            (Some(Call::Steer(_)), None) => {}
            (None, _) if record.get("id").is_some() => talk::decline(record),
            (None, _) => {
                events = self.notification(record["method"].text(), &record["params"], stream)
            }
        }
        events.extend(self.go_on());
        events
    }

    fn notification(&mut self, method: &str, about: &Value, stream: &mut Stream) -> Vec<Event> {
        match method {
            "item/started" | "item/completed" => {
                return stream.item(&about["item"], method == "item/completed");
            }
            "thread/tokenUsage/updated" if self.turn.as_ref() == Some(&about["turnId"]) => {
                let [total, last] = ["total", "last"].map(|key| counts(&about["tokenUsage"][key]));
                let earlier = *self
                    .earlier
                    .get_or_insert(std::array::from_fn(|kind| less(total[kind], last[kind])));
                return Vec::from_iter(
                    stream
                        .ledger
                        .total(std::array::from_fn(|kind| less(total[kind], earlier[kind]))),
                );
            }
            "account/rateLimits/updated" => {
                let windows = ["primary", "secondary"]
                    .map(|key| &about["rateLimits"][key])
                    .into_iter();
                let spent = windows.filter(|window| window["usedPercent"].as_f64() >= Some(100.0));
                if let Some(time) = spent.filter_map(|window| window["resetsAt"].as_u64()).max() {
                    host::send(&Report::LimitEndsAt(time));
                }
            }
            "turn/completed" => {
                self.turn = None;
                stream.is_open = false;
                stopped_for(about["turn"]["status"].text());
                if about["turn"]["status"] == "failed" {
                    return stream
                        .failed(&about["turn"]["error"])
                        .into_iter()
                        .chain([self.end()])
                        .collect();
                }
            }
            _ => {}
        }
        Vec::new()
    }
}
