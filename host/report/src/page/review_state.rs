//! What a person has done on the live page: comments, read marks, and the commands that the buttons started.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    SendBack,
    Accept,
    Reject,
    Retry,
    Cancel,
    /// `Merge` and `Resume` apply to the whole queue or run.
    Merge,
    Resume,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommentPlace {
    pub attempt: u32,
    pub path: String,
    /// True for a line that the work removed. `line` is then its number in the base.
    pub is_old: bool,
    pub line: u64,
    pub quote: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Comment {
    /// None for a comment on the whole task.
    pub at: Option<CommentPlace>,
    pub text: String,
    /// How many attempts there were when it was handed to a command.
    #[serde(default)]
    pub sent_after: Option<usize>,
}

impl Comment {
    /// A comment counts as sent only once an attempt has followed it, so no comment is lost if the command fails.
    pub fn is_unsent(&self, attempts: usize) -> bool {
        self.sent_after.is_none_or(|then| attempts <= then)
    }
}

impl fmt::Display for Comment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(CommentPlace {
            path,
            is_old,
            line,
            quote,
            ..
        }) = &self.at
        {
            let side = if *is_old {
                " (a line that you removed)"
            } else {
                ""
            };
            writeln!(f, "{path}:{line}{side}\n> {}", quote.trim())?;
        }
        f.write_str(self.text.trim())
    }
}

/// A person's read mark and comments for one task.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct ReadingState {
    /// The task's stamp, when it was marked as read.
    pub read: Option<String>,
    pub comments: Vec<Comment>,
}

impl ReadingState {
    pub fn unsent(&self, attempts: usize) -> impl Iterator<Item = &Comment> {
        self.comments
            .iter()
            .filter(move |it| it.is_unsent(attempts))
    }
}

/// A command that a button has started.
#[derive(Clone, Debug)]
pub struct Job {
    pub action: Action,
    pub task: Option<usize>,
    /// Its exit code and the end of what it printed, once it has ended.
    pub ended: Option<(i32, String)>,
}

#[derive(Default)]
pub struct ReviewState {
    /// Keyed by the task's index.
    pub readings: BTreeMap<usize, ReadingState>,
    /// The newest job of each task, and the newest for the whole queue or run.
    pub jobs: Vec<Job>,
}

impl Job {
    /// Whether the command ended with an error instead of an outcome.
    pub fn has_erred(&self) -> bool {
        self.ended
            .as_ref()
            .is_some_and(|(code, _)| !matches!(code, 0 | 10 | 11 | 130))
    }

    pub(super) fn doing(&self) -> &'static str {
        match self.action {
            Action::SendBack => "Sending back",
            Action::Accept => "Accepting",
            Action::Reject => "Rejecting",
            Action::Retry | Action::Resume => "Resuming",
            Action::Cancel => "Stopping",
            Action::Merge => "Merging",
        }
    }
}
