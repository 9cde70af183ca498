//! The client's side of the protocol: one session, and a prompt for each message.

use std::collections::VecDeque;

use alp_adapter_common::events::{clip, said, tool_call, tool_result};
use alp_adapter_common::failure::{Trouble, interruption_of};
use alp_adapter_common::json::Fields;
use alp_adapter_common::request::Request;
use alp_adapter_common::talk::{self, Calls};
use alp_adapter_common::usage::{ById, Ledger, less, sum};
use alp_sdk::Tool;
use alp_sdk::adapter::host::{self, Interruption, Report};
use alp_sdk::adapter::{Event, FailureKind, LaunchRequest};
use serde_json::{Value, json};

const MESSAGE_BYTES: usize = 1 << 20;
const PROTOCOL_VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;

#[derive(PartialEq)]
enum Call {
    Initialize,
    Authenticate,
    Load,
    New,
    Model,
    Prompt,
}

/// The error's message followed by its `data`. Many agents say only "Internal error" and put the cause in `data`.
fn in_full(error: &Value) -> String {
    let message = error["message"].text();
    let data = &error["data"];
    match data {
        Value::Null => message.to_owned(),
        Value::String(cause) => format!("{message}: {cause}"),
        _ => format!("{message}: {data}"),
    }
}

fn http_status(error: &Value) -> Option<u64> {
    let data = &error["data"];
    [
        &error["code"],
        &data["status"],
        &data["statusCode"],
        &data["code"],
    ]
    .into_iter()
    .filter_map(Value::as_u64)
    .find(|status| (400..600).contains(status))
}

/// The login methods that need no person: those that take a key, or the agent's only non-terminal method.
fn unattended(methods: &Value) -> VecDeque<String> {
    let methods = methods.items().iter();
    let methods = Vec::from_iter(methods.filter(|method| method["type"] != "terminal"));
    let takes_key = |method: &Value| {
        let id = method["id"].text().to_ascii_lowercase();
        method["type"] == "env_var" || id.contains("key") || id.contains("token")
    };
    let usable = methods
        .iter()
        .filter(|method| methods.len() == 1 || takes_key(method));
    usable
        .map(|method| method["id"].text().to_owned())
        .collect()
}

#[derive(Default)]
pub struct Client {
    request: LaunchRequest,
    /// Whether the agent accepts a new prompt while it works on another.
    steers: bool,
    calls: Calls<Call>,
    /// The ways to log in that are still to be tried.
    logins: VecDeque<String>,
    /// The id of the session to resume. Cleared if the agent cannot load it.
    earlier: Option<String>,
    session: Value,
    /// Whether the first prompt has been sent. Earlier updates only replay the session's history, and are ignored.
    has_prompted: bool,
    unsent: Vec<String>,
    is_over: bool,
    message: String,
    tool_calls: ById<bool>,
    /// Each tool call's kind, by id. An agent may give the kind only in its first message about a call.
    tool_kinds: ById<String>,
    ledger: Ledger,
    trouble: Trouble,
}

impl Client {
    pub fn start(request: &LaunchRequest, steers: bool) -> Self {
        let first = format!("{}\n\n{}", request.instructions, request.task())
            .trim_start()
            .to_owned();
        let mut client = Self {
            request: request.clone(),
            steers,
            unsent: vec![first],
            ..Self::default()
        };
        client.ledger.model(request.model.as_deref());
        client.calls.make(
            Call::Initialize,
            "initialize",
            json!({"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}),
        );
        client
    }

    pub fn tell(&mut self, message: &str) -> bool {
        if !self.is_over {
            self.unsent.push(message.to_owned());
            if self.steers && self.has_prompted {
                self.prompt();
            }
        }
        !self.is_over
    }

    fn prompt(&mut self) {
        let prompt = Vec::from_iter(
            self.unsent
                .drain(..)
                .map(|text| json!({"type": "text", "text": text})),
        );
        self.has_prompted = true;
        self.calls.make(
            Call::Prompt,
            "session/prompt",
            json!({"sessionId": self.session, "prompt": prompt}),
        );
    }

    fn open_session(&mut self) {
        let servers = self.request.mcp_servers.iter().map(|server| json!({"name": server.name, "command": server.command, "args": server.arguments, "env": []}));
        let mut settings =
            json!({"cwd": self.request.workspace, "mcpServers": Vec::from_iter(servers)});
        let Some(id) = &self.earlier else {
            return self.calls.make(Call::New, "session/new", settings);
        };
        self.session = json!(id);
        settings["sessionId"] = json!(id);
        self.calls.make(Call::Load, "session/load", settings);
    }

    fn choose_model(&mut self, offered: &Value) {
        let option = offered["configOptions"]
            .items()
            .iter()
            .find(|option| option["category"] == "model");
        let current = option.map_or(
            &offered["models"]["currentModelId"],
            |option| &option["currentValue"],
        );
        match (
            self.request.model.clone().filter(|model| current != model),
            option,
        ) {
            (None, _) => self.ledger.model(current.as_str()),
            (Some(model), Some(option)) => self.calls.make(
                Call::Model,
                "session/set_config_option",
                json!({"sessionId": self.session, "configId": option["id"], "value": model}),
            ),
            (Some(model), None) => self.calls.make(
                Call::Model,
                "session/set_model",
                json!({"sessionId": self.session, "modelId": model}),
            ),
        }
    }

    pub fn read(&mut self, record: &Value) -> Vec<Event> {
        let Some(call) = self.calls.answered(record) else {
            match record["method"].text() {
                "session/update" if self.has_prompted => {
                    return self.update(&record["params"]["update"]);
                }
                "session/request_permission" => self.answer_ask(record),
                _ if record.get("id").is_some() => talk::decline(record),
                _ => {}
            }
            return Vec::new();
        };
        let result = &record["result"];
        let mut events = said(&std::mem::take(&mut self.message));
        match (call, record.get("error")) {
            (call @ (Call::New | Call::Load | Call::Authenticate), Some(error))
                if !self.logins.is_empty()
                    && (call == Call::Authenticate || error["code"] == AUTHENTICATION_REQUIRED) =>
            {
                let method = json!({"methodId": self.logins.pop_front()});
                self.calls.make(Call::Authenticate, "authenticate", method);
            }
            (Call::Authenticate, None) => self.open_session(),
            (Call::Load, Some(_)) => {
                self.earlier = None;
                self.open_session();
            }
            (call, Some(error)) => {
                let code = error["code"].as_i64();
                let message = &in_full(error);
                events.extend(match code {
                    Some(AUTHENTICATION_REQUIRED) => {
                        self.trouble.report(FailureKind::Auth, message)
                    }
                    _ if call == Call::Authenticate => {
                        self.trouble.report(FailureKind::Auth, message)
                    }
                    _ if call == Call::Model => {
                        self.trouble.report(FailureKind::ModelNotFound, message)
                    }
                    _ => self.trouble.error(&[], http_status(error), message),
                });
                self.unsent.clear();
            }
            (Call::Initialize, None) if result["protocolVersion"] != PROTOCOL_VERSION => {
                let message = format!(
                    "the agent speaks version {} of the Agent Client Protocol, and alp speaks version {PROTOCOL_VERSION}",
                    result["protocolVersion"]
                );
                events.extend(self.trouble.report(FailureKind::Api, &message));
                self.unsent.clear();
            }
            (Call::Initialize, None) => {
                self.logins = unattended(&result["authMethods"]);
                self.earlier = host::current()
                    .conversation
                    .filter(|_| result["agentCapabilities"]["loadSession"] == true);
                self.open_session();
            }
            (call @ (Call::New | Call::Load), None) => {
                if call == Call::New {
                    self.session = result["sessionId"].clone();
                }
                talk::conversation(&self.session);
                self.choose_model(result);
            }
            (Call::Model, None) => {}
            // Count tokens only at the last answer: prompts that shared a turn each report the whole turn's usage.
            (Call::Prompt, None) if self.calls.are_answered() => {
                let reason = result["stopReason"]
                    .as_str()
                    .filter(|reason| *reason != "end_turn");
                if let Some(reason) = reason {
                    host::interrupted(interruption_of(reason).unwrap_or(Interruption::Other));
                }
                events.extend(self.count(&result["usage"]))
            }
            (Call::Prompt, None) => {}
        }
        if self.calls.are_answered() && self.unsent.is_empty() {
            self.is_over = true;
            talk::close();
            events.push(Event::Done);
        } else if self.calls.are_answered() {
            self.prompt();
        }
        events
    }

    fn count(&mut self, usage: &Value) -> Option<Event> {
        let [input, output, thought, read, written, total] = [
            "inputTokens",
            "outputTokens",
            "thoughtTokens",
            "cachedReadTokens",
            "cachedWriteTokens",
            "totalTokens",
        ]
        .map(|key| usage[key].as_u64());
        // Some agents include cached tokens in the input count. If the parts add up to more than the total, this one does.
        let cached = sum([read, written]).filter(|_| total < sum([input, output, read, written]));
        self.ledger.part(
            "",
            [less(input, cached), sum([output, thought]), read, written],
        )
    }

    /// The kind that was last given for this call.
    fn kind_of(&mut self, tool_call: &Value) -> &str {
        let known = self.tool_kinds.entry(tool_call["toolCallId"].text());
        if let Some(kind) = tool_call["kind"].as_str() {
            clip(kind, 32).clone_into(known);
        }
        known
    }

    fn answer_ask(&mut self, call: &Value) {
        let tool = match self.kind_of(&call["params"]["toolCall"]) {
            "read" | "search" | "think" => Tool::Read,
            "edit" | "delete" | "move" => Tool::Edit,
            "fetch" => Tool::Web,
            // Treat any other kind of call as a shell command, since it could do as much.
            _ => Tool::Shell,
        };
        let kind = if host::current().allows_asks && self.request.allows(tool) {
            "allow_once"
        } else {
            "reject_once"
        };
        let outcome = match call["params"]["options"]
            .items()
            .iter()
            .find(|option| option["kind"] == kind)
        {
            Some(option) => json!({"outcome": "selected", "optionId": option["optionId"]}),
            None => json!({"outcome": "cancelled"}),
        };
        talk::write(&json!({"jsonrpc": "2.0", "id": call["id"], "result": {"outcome": outcome}}));
    }

    fn update(&mut self, update: &Value) -> Vec<Event> {
        match update["sessionUpdate"].text() {
            "agent_message_chunk" => {
                self.message += clip(
                    update["content"]["text"].text(),
                    MESSAGE_BYTES - self.message.len(),
                )
            }
            "usage_update" if update["cost"]["currency"] == "USD" => host::send(
                &Report::ConversationCost(update["cost"]["amount"].as_f64().unwrap_or_default()),
            ),
            "tool_call" | "tool_call_update" => {
                let kind = self.kind_of(update).to_owned();
                // A pending call may not have its arguments yet.
                if update["status"] == "pending" {
                    return Vec::new();
                }
                let id = update["toolCallId"].text();
                let mut events = said(&std::mem::take(&mut self.message));
                if self.tool_calls.is_new(id) {
                    events.push(tool_call(
                        id,
                        if kind.is_empty() { "tool" } else { &kind },
                        update.get("rawInput").unwrap_or(&update["title"]),
                    ));
                }
                if matches!(update["status"].text(), "completed" | "failed") {
                    let output = Vec::from_iter(
                        update["content"]
                            .items()
                            .iter()
                            .filter_map(|block| block["content"]["text"].as_str()),
                    );
                    events.push(tool_result(
                        id,
                        update["status"] == "failed",
                        output.join("\n"),
                    ));
                }
                return events;
            }
            _ => {}
        }
        Vec::new()
    }

    pub fn finish(&mut self, exit_code: Option<i32>) -> Vec<Event> {
        let mut events = said(&std::mem::take(&mut self.message));
        if let Some(code) = exit_code.filter(|_| !self.is_over) {
            events.extend(self.trouble.report(
                FailureKind::Api,
                &format!("the agent exited with {code} before it had answered"),
            ));
        }
        events
    }
}
