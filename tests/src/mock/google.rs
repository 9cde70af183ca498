//! The Gemini API, and the Code Assist service that wraps it for a Google account.

use serde_json::{Value, json};

use super::{Protocol, Step, Tokens, items, names, text_of};

pub struct Google;

/// What Gemini CLI asks about an account before its first request.
pub fn account_service(method: &str) -> Option<Value> {
    match method {
        "tokeninfo" => Some(json!({"expires_in": 3600, "scope": "all"})),
        "userinfo" => Some(json!({"email": "user@example.com"})),
        "loadCodeAssist" => Some(json!({
            "currentTier": {"id": "standard-tier"},
            "cloudaicompanionProject": "project",
        })),
        _ => None,
    }
}

fn request(body: &Value) -> &Value {
    body.get("request").unwrap_or(body)
}

fn user_parts(body: &Value) -> impl Iterator<Item = &Value> {
    let contents = items(&request(body)["contents"]).iter();
    contents
        .filter(|content| content["role"] == "user")
        .map(|content| &content["parts"])
}

impl Protocol for Google {
    fn user_text(&self, body: &Value) -> String {
        user_parts(body).map(text_of).collect::<Vec<_>>().join("\n")
    }

    fn last_tool_result(&self, body: &Value) -> Option<String> {
        let results = user_parts(body)
            .flat_map(items)
            .filter_map(|part| part.get("functionResponse"));
        let response = &results.last()?["response"];
        Some(text_of(&response["output"]) + &text_of(&response["error"]))
    }

    fn tools(&self, body: &Value) -> Vec<String> {
        let groups = items(&request(body)["tools"]).iter();
        groups
            .flat_map(|group| names(items(&group["functionDeclarations"])))
            .collect()
    }

    fn is_aside(&self, body: &Value) -> bool {
        self.tools(body).is_empty()
    }

    fn counts_cache_writes(&self) -> bool {
        false
    }

    fn events(&self, body: &Value, _id: &str, step: &Step, tokens: Tokens) -> Vec<Value> {
        let call = |name: &str, args| json!({"functionCall": {"name": name, "args": args}});
        let part = match step {
            Step::Say(text) => json!({"text": text}),
            Step::Shell(command) => call("run_shell_command", json!({"command": command})),
            Step::Write { path, text } => {
                call("write_file", json!({"file_path": path, "content": text}))
            }
            Step::Mcp { tool, arguments } => call(&format!("mcp_alp_{tool}"), arguments.clone()),
            Step::Call { tool, arguments } => call(tool, arguments.clone()),
            _ => unreachable!("not a response"),
        };
        let response = json!({
            "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
            "usageMetadata": {
                "promptTokenCount": tokens.input(),
                "cachedContentTokenCount": tokens.cache_read,
                "candidatesTokenCount": tokens.visible_output,
                "thoughtsTokenCount": tokens.thinking,
                "totalTokenCount": tokens.input() + tokens.output(),
            },
        });
        match body.get("request") {
            Some(_) => vec![json!({"response": response})],
            None => vec![response],
        }
    }
}
