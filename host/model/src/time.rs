//! Timestamps, in the form that records store.

use std::fmt;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize, Serializer};

/// Whole milliseconds, written as `2026-09-11T02:14:05.000Z`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(from = "Timestamp")]
pub struct Time(Timestamp);

impl Time {
    pub fn milliseconds(self) -> i64 {
        self.0.as_millisecond()
    }

    #[must_use]
    pub fn after(self, duration: Duration) -> Self {
        self.0
            .checked_add(duration)
            .unwrap_or(Timestamp::MAX)
            .into()
    }

    /// Zero if `later` has passed.
    pub fn until(self, later: Self) -> Duration {
        Duration::try_from(self.0.duration_until(later.0)).unwrap_or_default()
    }
}

impl From<Timestamp> for Time {
    fn from(exact: Timestamp) -> Self {
        Self(Timestamp::from_millisecond(exact.as_millisecond()).unwrap_or(exact))
    }
}

impl From<Time> for Timestamp {
    fn from(time: Time) -> Self {
        time.0
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.3}", self.0)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(self)
    }
}
