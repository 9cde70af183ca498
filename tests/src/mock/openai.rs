//! The Responses API, which Codex speaks. Its models call tools by writing JavaScript.

use serde_json::{Value, json};

use super::{Protocol, Step, Tokens, items, names, text_of};

pub struct OpenAi;

/// Codex returns from a command after seconds. This polls it to its end, as a model is told to.
fn program(step: &Step) -> String {
    let body = match step {
        Step::Shell(command) => format!(
            "let run = await tools.exec_command({{cmd: {}}}), output = run.output;
             while (run.session_id !== undefined) {{
               run = await tools.write_stdin({{session_id: run.session_id, yield_time_ms: 600000}});
               output += run.output;
             }}
             text(output);",
            json!(command)
        ),
        Step::Write { path, text } => {
            let lines: String = text.lines().map(|line| format!("+{line}\n")).collect();
            let patch = format!("*** Begin Patch\n*** Add File: {path}\n{lines}*** End Patch");
            format!("text(await tools.apply_patch({}));", json!(patch))
        }
        Step::Mcp { tool, arguments } => {
            format!("text((await tools.mcp__alp__{tool}({arguments})).content[0].text);")
        }
        Step::Call { tool, arguments } => {
            format!("text(JSON.stringify(await tools.{tool}({arguments})));")
        }
        _ => unreachable!("not a tool call"),
    };
    format!("// @exec: {{\"yield_time_ms\": 3600000}}\n{body}")
}

impl Protocol for OpenAi {
    fn user_text(&self, body: &Value) -> String {
        let messages = items(&body["input"])
            .iter()
            .filter(|item| item["role"] == "user");
        messages
            .map(|message| text_of(&message["content"]))
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn last_tool_result(&self, body: &Value) -> Option<String> {
        items(&body["input"])
            .iter()
            .rev()
            .find_map(|item| item.get("output"))
            .map(text_of)
    }

    /// The tools that JavaScript can call are headings in the description of `exec`.
    fn tools(&self, body: &Value) -> Vec<String> {
        let lists = items(&body["input"]).iter().chain([body]);
        let groups = lists.flat_map(|list| items(&list["tools"]));
        let tools = groups.flat_map(|group| items(&group["tools"]).iter().chain([group]));
        let tools: Vec<_> = tools.cloned().collect();
        let descriptions = tools.iter().filter_map(|tool| tool["description"].as_str());
        let headings = descriptions
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("### `"));
        let nested = headings.filter_map(|heading| heading.split('`').next());
        nested.map(str::to_owned).chain(names(&tools)).collect()
    }

    fn is_aside(&self, body: &Value) -> bool {
        body["text"].get("format").is_some()
            || body["tool_choice"].is_object()
            || self.tools(body).is_empty()
    }

    fn events(&self, body: &Value, id: &str, step: &Step, tokens: Tokens) -> Vec<Value> {
        let mut response =
            json!({"id": format!("resp_{id}"), "created_at": 1, "model": body["model"]});
        let mut events = vec![json!({"type": "response.created", "response": response})];
        let item = if let Step::Say(text) = step {
            let mut item = json!({"type": "message", "id": format!("msg_{id}"), "role": "assistant", "content": []});
            events.push(
                json!({"type": "response.output_item.added", "output_index": 0, "item": item}),
            );
            events.push(
                json!({"type": "response.output_text.delta", "item_id": item["id"], "delta": text}),
            );
            item["content"] = json!([{"type": "output_text", "text": text}]);
            item
        } else {
            json!({"type": "custom_tool_call", "call_id": id, "name": "exec", "input": program(step)})
        };
        events.push(json!({"type": "response.output_item.done", "output_index": 0, "item": item}));
        response["usage"] = json!({
            "input_tokens": tokens.input(),
            "input_tokens_details": {"cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write},
            "output_tokens": tokens.output(),
            "output_tokens_details": {"reasoning_tokens": tokens.thinking},
            "total_tokens": tokens.input() + tokens.output(),
        });
        events.push(json!({"type": "response.completed", "response": response}));
        events
    }
}
