//! What the model is to do, and what it was sent.

use std::collections::VecDeque;
use std::sync::Arc;

use serde_json::{Value, json};

use super::Tokens;

/// One response. Each protocol puts it in the terms of the CLI that asks.
#[derive(Clone)]
pub enum Step {
    Say(String),
    /// Runs a command, and waits for its end.
    Shell(String),
    /// Creates a file with the CLI's own edit tool.
    Write {
        path: String,
        text: String,
    },
    /// Calls a tool of the MCP server named `alp`.
    Mcp {
        tool: String,
        arguments: Value,
    },
    /// Calls a tool by the name that this CLI gives it.
    Call {
        tool: String,
        arguments: Value,
    },
    /// Chooses the step from the last tool result.
    Given(Arc<dyn Fn(&str) -> Step + Send + Sync>),
    /// Answers this request and every later one with an HTTP error.
    Refuse(u16),
    /// Breaks off this answer and every later one, for want of tokens.
    RunOut,
    /// Never answers.
    Hang,
}

impl Step {
    pub fn say(text: impl Into<String>) -> Self {
        Self::Say(text.into())
    }

    pub fn shell(command: impl Into<String>) -> Self {
        Self::Shell(command.into())
    }

    pub fn write(path: impl AsRef<std::path::Path>, text: &str) -> Self {
        Self::Write {
            path: path.as_ref().to_str().unwrap().to_owned(),
            text: text.to_owned(),
        }
    }

    pub fn mcp(tool: &str, arguments: Value) -> Self {
        let tool = tool.to_owned();
        Self::Mcp { tool, arguments }
    }

    pub fn given(choose: impl Fn(&str) -> Step + Send + Sync + 'static) -> Self {
        Self::Given(Arc::new(choose))
    }
}

/// One request.
#[derive(Clone)]
pub struct Turn {
    pub path: String,
    pub headers: String,
    pub body: Value,
    pub user_text: String,
    /// The names of the tools on offer.
    pub tools: Vec<String>,
    pub last_tool_result: String,
    pub received: jiff::Timestamp,
}

impl Turn {
    /// Whether `text` reached the model in any way.
    pub fn mentions(&self, text: &str) -> bool {
        self.body.to_string().contains(text)
    }
}

#[derive(Clone)]
pub struct Conversation {
    pub cue: String,
    pub turns: Vec<Turn>,
    steps: VecDeque<Step>,
    /// For each response: its tokens, and whether it called a tool.
    sent: Vec<(Tokens, bool)>,
}

impl Conversation {
    pub(super) fn new(cue: &str, steps: impl IntoIterator<Item = Step>) -> Self {
        Self {
            cue: cue.to_owned(),
            turns: Vec::new(),
            steps: steps.into_iter().collect(),
            sent: Vec::new(),
        }
    }

    /// An agent that asks for more than its script holds gets an error.
    pub(super) fn next_step(&mut self, turn: Turn) -> Step {
        let step = match self.steps.front() {
            Some(lasting @ (Step::Refuse(_) | Step::RunOut | Step::Hang)) => lasting.clone(),
            _ => self.steps.pop_front().unwrap_or(Step::Refuse(400)),
        };
        let step = match step {
            Step::Given(choose) => choose(&turn.last_tool_result),
            step => step,
        };
        self.turns.push(turn);
        step
    }

    pub(super) fn charge(&mut self, step: &Step, with_cache_writes: bool) -> Tokens {
        let number = self.sent.len() as u64 + 1;
        let tokens = Tokens {
            fresh_input: 500 + number,
            cache_read: 300 * number,
            cache_write: if with_cache_writes { 70 + number } else { 0 },
            visible_output: 40 + number,
            thinking: 11,
        };
        self.sent.push((tokens, !matches!(step, Step::Say(_))));
        tokens
    }

    /// The total of every response, as alp reports usage.
    pub fn usage(&self) -> Value {
        self.usage_of(0..self.sent.len())
    }

    pub fn usage_of(&self, responses: std::ops::Range<usize>) -> Value {
        let sent = &self.sent[responses];
        let total = |count: fn(Tokens) -> u64| sent.iter().map(|s| count(s.0)).sum::<u64>();
        json!({
            "inputTokens": total(|tokens| tokens.fresh_input),
            "outputTokens": total(Tokens::output),
            "cacheReadTokens": total(|tokens| tokens.cache_read),
            "cacheWriteTokens": total(|tokens| tokens.cache_write),
            "toolCalls": sent.iter().filter(|(_, called)| *called).count(),
        })
    }

    /// What the tool of step `index` gave back.
    #[track_caller]
    pub fn result_of(&self, index: usize) -> &str {
        &self.turns[index + 1].last_tool_result
    }
}
