//! The Messages API, which Claude Code, opencode and Grok speak.

use serde_json::{Value, json};

use super::{Protocol, Step, Tokens, items, names, text_of};

pub struct Anthropic;

fn user_contents(body: &Value) -> impl Iterator<Item = &Value> {
    let messages = items(&body["messages"]).iter();
    messages
        .filter(|message| message["role"] == "user")
        .map(|message| &message["content"])
}

impl Anthropic {
    /// The three CLIs are told apart by how they spell their to-do tool.
    fn tool_call(&self, body: &Value, step: &Step) -> (String, Value) {
        let offers = |name: &str| self.tools(body).iter().any(|tool| tool == name);
        let opencode = offers("todowrite");
        let grok = offers("todo_write");
        let (shell, write, path_key) = match (opencode, grok) {
            (true, _) => ("bash", "write", "filePath"),
            (_, true) => ("run_terminal_command", "write", "file_path"),
            _ => ("Bash", "Write", "file_path"),
        };
        match step {
            Step::Shell(command) => (
                shell.into(),
                json!({"command": command, "description": "Run it"}),
            ),
            Step::Write { path, text } => (write.into(), json!({path_key: path, "content": text})),
            Step::Mcp { tool, arguments } if grok => (
                "use_tool".into(),
                json!({"tool_name": format!("alp__{tool}"), "tool_input": arguments}),
            ),
            Step::Mcp { tool, arguments } if opencode => (format!("alp_{tool}"), arguments.clone()),
            Step::Mcp { tool, arguments } => (format!("mcp__alp__{tool}"), arguments.clone()),
            Step::Call { tool, arguments } => (tool.clone(), arguments.clone()),
            _ => unreachable!("not a tool call"),
        }
    }
}

impl Protocol for Anthropic {
    fn user_text(&self, body: &Value) -> String {
        user_contents(body)
            .map(text_of)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn last_tool_result(&self, body: &Value) -> Option<String> {
        let results = user_contents(body)
            .flat_map(items)
            .filter(|block| block["type"] == "tool_result");
        results.last().map(|block| text_of(&block["content"]))
    }

    fn tools(&self, body: &Value) -> Vec<String> {
        names(items(&body["tools"]))
    }

    fn is_aside(&self, body: &Value) -> bool {
        self.tools(body).is_empty() || body["tool_choice"]["type"] == "tool"
    }

    fn events(&self, body: &Value, id: &str, step: &Step, tokens: Tokens) -> Vec<Value> {
        let (block, delta, stop_reason) = if let Step::Say(text) = step {
            let delta = json!({"type": "text_delta", "text": text});
            (json!({"type": "text", "text": ""}), delta, "end_turn")
        } else {
            let (name, input) = self.tool_call(body, step);
            let block =
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}});
            let delta = json!({"type": "input_json_delta", "partial_json": input.to_string()});
            (block, delta, "tool_use")
        };
        let message = json!({
            "id": format!("msg_{id}"),
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": [],
            "usage": {
                "input_tokens": tokens.fresh_input,
                "cache_read_input_tokens": tokens.cache_read,
                "cache_creation_input_tokens": tokens.cache_write,
                "output_tokens": tokens.output().min(1),
            },
        });
        vec![
            json!({"type": "message_start", "message": message}),
            json!({"type": "content_block_start", "index": 0, "content_block": block}),
            json!({"type": "content_block_delta", "index": 0, "delta": delta}),
            json!({"type": "content_block_stop", "index": 0}),
            json!({
                "type": "message_delta",
                "delta": {"stop_reason": stop_reason},
                "usage": {"output_tokens": tokens.output()},
            }),
            json!({"type": "message_stop"}),
        ]
    }
}
