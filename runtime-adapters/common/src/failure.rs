//! Classifies errors, to tell a failure of the CLI or its API from work that merely went badly.

use std::collections::VecDeque;

use alp_sdk::adapter::host::{self, Interruption, Report};
use alp_sdk::adapter::{Event, Failure, FailureKind};

use crate::events::clip;

/// Lowercase phrases, each with the kind of failure that it indicates.
pub type Markers = [(&'static str, FailureKind)];

/// How often a CLI may retry a failing API call. The CLIs' own defaults would take minutes.
pub const RETRIES: u32 = 4;

const TAIL_LINES: usize = 50;
const MESSAGE_BYTES: usize = 2000;
/// The exit code of the `timeout` command.
const TIMED_OUT: i32 = 124;

/// Phrases that classify a message already known to be an error. They are too general to look for in other text. Here and in the
/// next two lists, a space also matches an underscore.
const ERROR_WORDS: &Markers = &[
    ("status 401", FailureKind::Auth),
    ("status 403", FailureKind::Auth),
    ("unauthorized", FailureKind::Auth),
    ("authenticat", FailureKind::Auth),
    ("api key", FailureKind::Auth),
    ("refresh token", FailureKind::Auth),
    ("sign in", FailureKind::Auth),
    ("logged in", FailureKind::Auth),
    ("too many requests", FailureKind::RateLimit),
    ("rate limit", FailureKind::RateLimit),
    ("usage limit", FailureKind::RateLimit),
    ("quota", FailureKind::RateLimit),
    ("spend cap", FailureKind::RateLimit),
    ("credit", FailureKind::RateLimit),
    ("status 404", FailureKind::ModelNotFound),
    ("model not found", FailureKind::ModelNotFound),
    ("modelnotfound", FailureKind::ModelNotFound),
    ("model is not supported", FailureKind::ModelNotFound),
];

/// Errors that stop the agent's work although the CLI and its API are healthy.
const UNFINISHED_WORDS: &[(&str, Interruption)] = &[
    ("prompt is too long", Interruption::OutOfTokens),
    ("context window", Interruption::OutOfTokens),
    ("context length", Interruption::OutOfTokens),
    ("contextoverflowerror", Interruption::OutOfTokens),
    ("output token maximum", Interruption::OutOfTokens),
    ("reason: max output tokens", Interruption::OutOfTokens),
    ("messageoutputlengtherror", Interruption::OutOfTokens),
    ("response was truncated", Interruption::OutOfTokens),
    ("reason: content filter", Interruption::Refused),
    ("contentfiltererror", Interruption::Refused),
    ("response was blocked", Interruption::Refused),
    ("violate our usage polic", Interruption::Refused),
    ("violating our usage polic", Interruption::Refused),
];

const OUTAGE_WORDS: &[&str] = &[
    "overload",
    "at capacity",
    "capacity unavailable",
    "capacity is unavailable",
    "high demand",
    "server error",
    "server had an error",
    "bad gateway",
    "service unavailable",
    "temporarily unavailable",
    "gateway timeout",
    "timed out",
    "connection error",
    "connection closed",
    "connection was closed",
    "connection failed",
    "connection lost",
    "connection refused",
    "connection reset",
    "stream disconnected",
    "socket hang up",
    "unable to connect",
    "cannot connect",
    "can't reach",
    "error sending request",
    "fetch failed",
    "network error",
    "econnreset",
    "econnrefused",
    "etimedout",
    "enotfound ",
    "eai again",
];

fn as_words(message: &str) -> String {
    clip(message, MESSAGE_BYTES)
        .to_ascii_lowercase()
        .replace('_', " ")
}

pub fn is_outage_status(status: u64) -> bool {
    matches!(status, 408 | 500..=599)
}

fn tells_of_outage(words: &str) -> bool {
    let names_status = ["status", "status code", "api error", "http", "\"code\""]
        .iter()
        .any(|label| {
            words.split(label).skip(1).any(|after| {
                let mut numbers = after
                    .trim_start_matches([' ', ':', '"'])
                    .split(|c: char| !c.is_ascii_digit());
                numbers
                    .next()
                    .and_then(|number| number.parse().ok())
                    .is_some_and(is_outage_status)
            })
        });
    // An untrusted certificate is no outage: waiting will not fix it.
    !words.contains("certificate")
        && (names_status || OUTAGE_WORDS.iter().any(|word| words.contains(word)))
}

/// `reason` says why a model stopped, in the words of ACP or of a vendor's API.
pub fn interruption_of(reason: &str) -> Option<Interruption> {
    Some(match reason {
        "max_tokens" | "length" | "model_context_window_exceeded" => Interruption::OutOfTokens,
        "max_turn_requests" => Interruption::OutOfTurns,
        "refusal" | "content-filter" => Interruption::Refused,
        "cancelled" | "interrupted" => Interruption::Other,
        _ => return None,
    })
}

/// Reports an interruption to the host if the stop `reason` is one.
pub fn stopped_for(reason: &str) {
    interruption_of(reason)
        .into_iter()
        .for_each(host::interrupted);
}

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

/// The wait in seconds that a message names, as in "try again in 2 hours 5 minutes" or "reset after 1h2m3.5s".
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
    /// Keeps a line from outside the event stream for [`Self::at_exit`]. Tool output is inside the stream, so a marker that it
    /// quotes is never taken for a failure.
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

    fn outage(&mut self, message: &str) -> Option<Event> {
        let failure = self.report(FailureKind::Api, message)?;
        host::interrupted(Interruption::Outage);
        Some(failure)
    }

    /// An error in the CLI's own stream, with the HTTP status if it gave one.
    pub fn error(
        &mut self,
        markers: &Markers,
        status: Option<u64>,
        message: &str,
    ) -> Option<Event> {
        if let Some(kind) = status.and_then(kind_of_status) {
            return self.report(kind, message);
        }
        if status.is_some_and(is_outage_status) {
            return self.outage(message);
        }
        let words = as_words(message);
        if let Some(&(_, why)) = UNFINISHED_WORDS
            .iter()
            .find(|(word, _)| words.contains(word))
        {
            host::interrupted(why);
            return None;
        }
        match marked(markers, clip(message, MESSAGE_BYTES)).or_else(|| marked(ERROR_WORDS, &words))
        {
            // A 4xx status shows that the server is up, whatever the message says.
            None | Some(FailureKind::Api)
                if !matches!(status, Some(400..=499)) && tells_of_outage(&words) =>
            {
                self.outage(message)
            }
            kind => self.report(kind.unwrap_or(FailureKind::Api), message),
        }
    }

    /// Reports a failure if the CLI began its work and exited with 0, but gave no result.
    pub fn without_result(&mut self, has_begun: bool, exit_code: Option<i32>) -> Option<Event> {
        (has_begun && exit_code == Some(0)).then(|| {
            self.report(
                FailureKind::Api,
                "the CLI began its work, and exited with no result",
            )
        })?
    }

    /// If the process exited with an error, reports the first of `markers` that appears in its last plain lines.
    pub fn at_exit(&mut self, markers: &Markers, exit_code: Option<i32>) -> Option<Event> {
        if matches!(exit_code, None | Some(0 | TIMED_OUT)) {
            return None;
        }
        let (kind, line) = markers.chunks(1).find_map(|marker| {
            let mut lines = self.plain_tail.iter();
            lines.find_map(|line| Some((marked(marker, line)?, line.clone())))
        })?;
        if kind == FailureKind::Api && tells_of_outage(&as_words(&line)) {
            return self.outage(&line);
        }
        self.report(kind, &line)
    }
}

#[cfg(test)]
mod tests {
    use super::FailureKind::{Api, Auth, RateLimit};
    use super::Interruption::{OutOfTokens, Outage, Refused};
    use super::{Event, Trouble, host};

    #[test]
    fn errors_that_waiting_may_cure_are_told_from_the_rest() {
        for (status, message, kind, interruption) in [
            (Some(529), "no", Some(Api), Some(Outage)),
            (
                Some(503),
                "the quota service is down",
                Some(Api),
                Some(Outage),
            ),
            (
                None,
                "exceeded retry limit, last status: 502",
                Some(Api),
                Some(Outage),
            ),
            (None, r#"{"error":{"code":500}}"#, Some(Api), Some(Outage)),
            (
                None,
                "Selected model is at capacity.",
                Some(Api),
                Some(Outage),
            ),
            (
                None,
                "API Error: Unable to connect to API (ECONNRESET)",
                Some(Api),
                Some(Outage),
            ),
            (
                None,
                "Unable to connect to API: SSL certificate has expired",
                Some(Api),
                None,
            ),
            (
                None,
                "unexpected status 400: 512 tools are too many",
                Some(Api),
                None,
            ),
            (None, "status 5000", Some(Api), None),
            (Some(400), "the image's download timed out", Some(Api), None),
            (
                None,
                "stream disconnected: rate_limit_exceeded",
                Some(RateLimit),
                None,
            ),
            (Some(401), "connection closed", Some(Auth), None),
            (Some(400), "Prompt is too long", None, Some(OutOfTokens)),
            (
                None,
                "stream disconnected: Incomplete response returned, reason: content_filter",
                None,
                Some(Refused),
            ),
        ] {
            let failure = Trouble::default()
                .error(&[], status, message)
                .map(|event| match event {
                    Event::Failure(failure) => failure.kind,
                    other => panic!("{other:?}"),
                });
            assert_eq!(
                (failure, host::FAKE.take().interruption),
                (kind, interruption),
                "{message}"
            );
        }
    }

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
