//! Telling a runtime that could not work from work that went badly.

use std::collections::VecDeque;

use alp_sdk::adapter::host::{self, Report};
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
    ("spend cap", FailureKind::RateLimit),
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

/// In seconds, from such words as "try again in 2 hours 5 minutes" or "reset after 1h2m3.5s".
fn wait_named_in(message: &str) -> Option<u64> {
    let message = message.to_ascii_lowercase();
    let mut rest = ["again in ", "retry in ", "reset after ", "retry after "]
        .iter()
        .find_map(|words| message.split_once(words))?
        .1;
    let mut seconds = 0.0;
    while let Some((number, after)) = rest
        .find(|c: char| !c.is_ascii_digit() && c != '.')
        .map(|end| rest.split_at(end))
        && let Ok(number) = number.parse::<f64>()
    {
        let unit = after.trim_start();
        let units = [
            ("ms", 0.001),
            ("s", 1.0),
            ("m", 60.0),
            ("h", 3600.0),
            ("d", 86_400.0),
        ];
        seconds += number * units.iter().find(|(name, _)| unit.starts_with(name))?.1;
        rest = unit.trim_start_matches(char::is_alphabetic).trim_start();
    }
    (seconds > 0.0).then_some(seconds.ceil() as u64)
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
        if let Some(seconds) = wait_named_in(&message).filter(|_| kind == FailureKind::RateLimit) {
            host::send(&Report::LimitEndsIn(seconds));
        }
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

    /// For a CLI that exited well, but whose stream has no result.
    pub fn cut_short(&mut self, has_begun: bool, exit_code: Option<i32>) -> Option<Event> {
        (has_begun && exit_code == Some(0)).then(|| {
            self.report(
                FailureKind::Api,
                "the CLI began its work, and exited with no result",
            )
        })?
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

#[cfg(test)]
mod tests {
    #[test]
    fn a_wait_is_read_as_each_vendor_words_it() {
        for (message, seconds) in [
            ("Try again in 2 hours 5 minutes.", Some(7500)),
            ("Your quota will reset after 1h2m3.5s.", Some(3724)),
            ("Please retry in 250ms.", Some(1)),
            ("Try again in a while", None),
        ] {
            assert_eq!(super::wait_named_in(message), seconds, "{message}");
        }
    }
}
