//! Writing to a CLI while it runs.

use alp_sdk::adapter::LaunchRequest;
use alp_sdk::adapter::host::{self, Report};
use serde_json::{Value, json};

/// Whether to use the CLI's two-way protocol. The version must contain `in_version`, since a wrapper or a mock with the CLI's
/// name may not support the protocol.
pub fn is_two_way(request: &LaunchRequest, in_version: &str) -> bool {
    let config: Value = serde_json::from_str(&request.config).unwrap_or_default();
    let is_the_cli = host::current()
        .cli_version
        .is_some_and(|version| version.contains(in_version));
    is_the_cli && !request.interactive && config["two_way"] != false
}

pub fn write(record: &Value) {
    host::send(&Report::Write(format!("{record}\n")));
}

pub fn close() {
    host::send(&Report::Close);
}

pub fn conversation(id: &Value) {
    if let Some(id) = id.as_str() {
        host::send(&Report::Conversation(id.to_owned()));
    }
}

pub fn keep(glob: &str) {
    host::send(&Report::Keep(glob.to_owned()));
}

/// JSON-RPC calls that await their answers, each with its purpose.
pub struct Calls<T> {
    made: u64,
    open: Vec<(u64, T)>,
}

impl<T> Default for Calls<T> {
    fn default() -> Self {
        Self {
            made: 0,
            open: Vec::new(),
        }
    }
}

impl<T> Calls<T> {
    pub fn make(&mut self, purpose: T, method: &str, parameters: Value) {
        self.made += 1;
        self.open.push((self.made, purpose));
        write(&json!({"jsonrpc": "2.0", "id": self.made, "method": method, "params": parameters}));
    }

    /// If `record` answers an open call, closes that call and returns its purpose.
    pub fn answered(&mut self, record: &Value) -> Option<T> {
        let place = self
            .open
            .iter()
            .position(|(id, _)| record["id"] == *id && record["method"].is_null())?;
        Some(self.open.remove(place).1)
    }

    pub fn are_answered(&self) -> bool {
        self.open.is_empty()
    }
}

/// Answers an unsupported request from the CLI with an error, so that the CLI does not wait for ever.
pub fn decline(call: &Value) {
    write(
        &json!({"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32601, "message": "no one is there to answer"}}),
    );
}
