//! Building the contract's events.

use alp_sdk::adapter::{Event, ToolCall, ToolResult};
use serde_json::Value;

const SUMMARY_BYTES: usize = 200;

/// The names that the CLIs give to the argument which best summarises a tool call, in order of preference.
const TELLING_ARGUMENTS: [&str; 10] = [
    "command",
    "pattern",
    "file_path",
    "filePath",
    "target_file",
    "notebook_path",
    "dir_path",
    "path",
    "url",
    "query",
];

pub fn clip(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// `input` is the call's arguments, or a string that stands for them.
pub fn tool_call(id: &str, name: &str, input: &Value) -> Event {
    let mut telling = TELLING_ARGUMENTS.iter().map(|&key| &input[key]);
    let summary = match input.as_str().or_else(|| telling.find_map(Value::as_str)) {
        Some(text) => clip(text, SUMMARY_BYTES).to_owned(),
        None if input.is_null() => String::new(),
        None => clip(&input.to_string(), SUMMARY_BYTES).to_owned(),
    };
    Event::ToolCall(ToolCall {
        id: id.to_owned(),
        name: name.to_owned(),
        summary,
    })
}

pub fn tool_result(id: &str, is_error: bool, output: impl Into<String>) -> Event {
    Event::ToolResult(ToolResult {
        id: id.to_owned(),
        is_error,
        output: output.into(),
    })
}

/// The events for a message from the agent. Each message also replaces the answer, in case the run is cut short.
pub fn said(text: &str) -> Vec<Event> {
    if text.trim().is_empty() {
        return Vec::new();
    }
    vec![Event::Text(text.to_owned()), Event::Answer(text.to_owned())]
}
