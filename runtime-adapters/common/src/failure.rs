//! Telling a runtime that could not work from work that went badly.

use std::collections::VecDeque;

use alp_sdk::adapter::{Event, Failure, FailureKind};

use crate::events::clip;

/// Lower-case text that gives a failure away.
pub type Markers = [(&'static str, FailureKind)];

/// Retries of a failing API call, where a CLI's own default would take minutes.
pub const RETRIES: u32 = 4;

const TAIL_LINES: usize = 50;
const MESSAGE_BYTES: usize = 2000;
/// What `timeout` exits with.
const TIMED_OUT: i32 = 124;

/// For a message that is already known to report an error. They are too loose for other text.
const ERROR_WORDS: &Markers = &[
    ("status 401", FailureKind::Auth),
    ("status 403", FailureKind::Auth),
    ("unauthorized", FailureKind::Auth),
    ("authenticat", FailureKind::Auth),
    ("api key", FailureKind::Auth),
    ("api_key", FailureKind::Auth),
    ("refresh token", FailureKind::Auth),
    ("sign in", FailureKind::Auth),
    ("logged in", FailureKind::Auth),
    ("too many requests", FailureKind::RateLimit),
    ("rate limit", FailureKind::RateLimit),
    ("rate_limit", FailureKind::RateLimit),
    ("usage limit", FailureKind::RateLimit),
    ("quota", FailureKind::RateLimit),
    ("credit", FailureKind::RateLimit),
    ("status 404", FailureKind::ModelNotFound),
    ("model not found", FailureKind::ModelNotFound),
    ("model_not_found", FailureKind::ModelNotFound),
    ("modelnotfound", FailureKind::ModelNotFound),
    ("model is not supported", FailureKind::ModelNotFound),
];

pub fn kind_of_status(status: u64) -> Option<FailureKind> {
    match status {
        401 | 403 => Some(FailureKind::Auth),
        402 | 429 => Some(FailureKind::RateLimit),
        404 => Some(FailureKind::ModelNotFound),
        _ => None,
    }
}

fn marked(markers: &Markers, text: &str) -> Option<FailureKind> {
    let text = text.to_ascii_lowercase();
    let found = markers.iter().find(|(marker, _)| text.contains(marker));
    found.map(|&(_, kind)| kind)
}

/// Reports at most one failure for a run.
#[derive(Default)]
pub struct Trouble {
    plain_tail: VecDeque<String>,
    reported: bool,
}

impl Trouble {
    /// A line that is not part of the event stream. Tool output is, so it can quote any marker.
    pub fn plain_line(&mut self, line: &str) {
        if self.plain_tail.len() == TAIL_LINES {
            self.plain_tail.pop_front();
        }
        self.plain_tail
            .push_back(clip(line, MESSAGE_BYTES).to_owned());
    }

    pub fn report(&mut self, kind: FailureKind, message: &str) -> Option<Event> {
        let message = clip(message.trim(), MESSAGE_BYTES).to_owned();
        let first = !std::mem::replace(&mut self.reported, true);
        first.then_some(Event::Failure(Failure { kind, message }))
    }

    /// An error in the CLI's own stream, with the HTTP status if it gave one.
    pub fn error(
        &mut self,
        markers: &Markers,
        status: Option<u64>,
        message: &str,
    ) -> Option<Event> {
        let head = clip(message, MESSAGE_BYTES);
        let kind = status
            .and_then(kind_of_status)
            .or_else(|| marked(markers, head))
            .or_else(|| marked(ERROR_WORDS, head));
        self.report(kind.unwrap_or(FailureKind::Api), message)
    }

    /// The first of `markers` in the last plain lines of a process that failed by itself.
    pub fn at_exit(&mut self, markers: &Markers, exit_code: Option<i32>) -> Option<Event> {
        if matches!(exit_code, None | Some(0 | TIMED_OUT)) {
            return None;
        }
        let (kind, line) = markers.chunks(1).find_map(|marker| {
            let mut lines = self.plain_tail.iter();
            lines.find_map(|line| Some((marked(marker, line)?, line.clone())))
        })?;
        self.report(kind, &line)
    }
}
