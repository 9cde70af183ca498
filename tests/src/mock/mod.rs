//! A scripted model API on loopback. It speaks the Anthropic, OpenAI and Google wire protocols.

mod account;
mod anthropic;
mod google;
mod openai;
mod script;
mod server;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

pub use account::Account;
pub use script::{Conversation, Step, Turn};

/// The answer to a request with no tools, which is how the CLIs ask for a session's title.
pub const TITLE: &str = r#"{"title": "A title"}"#;

#[derive(Default)]
struct State {
    conversations: Vec<Conversation>,
    /// Once there is one, only its current access token is accepted.
    account: Option<Account>,
    /// One line for each request.
    log: Vec<String>,
    /// Never answered.
    held: Vec<tiny_http::Request>,
}

pub struct Mock {
    pub url: String,
    server: Arc<tiny_http::Server>,
    state: Arc<Mutex<State>>,
}

impl Mock {
    pub fn start() -> Self {
        let server = Arc::new(tiny_http::Server::http("127.0.0.1:0").unwrap());
        let mock = Self {
            url: format!("http://{}", server.server_addr()),
            server: server.clone(),
            state: Arc::default(),
        };
        let state = mock.state.clone();
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let mut state = state.lock().unwrap();
                // A script's own panic becomes a 500. Without this the agent would wait for ever.
                let _ = catch_unwind(AssertUnwindSafe(|| server::serve(&mut state, request)));
            }
        });
        mock
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state
            .lock()
            .unwrap_or_else(|poison| poison.into_inner())
    }

    /// What the model does, step by step, for whichever agent has `cue` in its task.
    pub fn script(&self, cue: &str, steps: impl IntoIterator<Item = Step>) {
        self.state()
            .conversations
            .push(Conversation::new(cue, steps));
    }

    /// The conversation so far.
    #[track_caller]
    pub fn conversation(&self, cue: &str) -> Conversation {
        let state = self.state();
        let found = state.conversations.iter().find(|c| c.cue == cue);
        found.expect("a script with this cue").clone()
    }

    /// Demands an account's login from now on. Its first access token has already expired.
    pub fn require_account(&self, account: Account) {
        self.state().account = Some(account);
    }

    pub fn account(&self) -> Account {
        self.state().account.clone().expect("an account")
    }
}

impl Drop for Mock {
    fn drop(&mut self) {
        self.server.unblock();
        if std::thread::panicking() {
            eprintln!("--- the mock's requests\n{}", self.state().log.join("\n"));
        }
    }
}

/// What one response counts as. All differ, so that no mix-up adds up.
#[derive(Clone, Copy, Default)]
struct Tokens {
    fresh_input: u64,
    cache_read: u64,
    cache_write: u64,
    visible_output: u64,
    thinking: u64,
}

impl Tokens {
    fn input(self) -> u64 {
        self.fresh_input + self.cache_read + self.cache_write
    }

    fn output(self) -> u64 {
        self.visible_output + self.thinking
    }
}

/// One wire protocol.
trait Protocol {
    /// What the user and the CLI said, without tool results.
    fn user_text(&self, body: &Value) -> String;
    fn last_tool_result(&self, body: &Value) -> Option<String>;
    fn tools(&self, body: &Value) -> Vec<String>;
    /// A request of the CLI's own, such as for a title, which takes no step of a script.
    fn is_aside(&self, body: &Value) -> bool;
    fn counts_cache_writes(&self) -> bool {
        true
    }
    /// The events of a response that says something or calls a tool.
    fn events(&self, body: &Value, id: &str, step: &Step, tokens: Tokens) -> Vec<Value>;
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string, or the `text` of each item in a list.
fn text_of(content: &Value) -> String {
    let texts = items(content)
        .iter()
        .filter_map(|item| item["text"].as_str());
    let texts: Vec<_> = content.as_str().into_iter().chain(texts).collect();
    texts.join("\n")
}

fn names(tools: &[Value]) -> Vec<String> {
    let names = tools
        .iter()
        .filter_map(|tool| tool["name"].as_str().or(tool["type"].as_str()));
    names.map(str::to_owned).collect()
}
