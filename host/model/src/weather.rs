//! The failures that no worker could mend, and what follows from each. None of them spends an attempt.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::excerpt;
use crate::{Code, Error, Time};

/// The first wait if the vendor does not say when the limit ends. Each further wait is twice as long.
const FIRST_WAIT_FOR_A_LIMIT: Duration = Duration::from_mins(1);
const FIRST_WAIT_FOR_AN_OUTAGE: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_mins(30);
/// How often one task waits before it is left to a person.
pub const MOST_WAITS: u32 = 30;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Weather {
    RateLimit {
        runtime: String,
        ends: Option<Time>,
    },
    Outage {
        runtime: String,
    },
    Login {
        runtime: String,
    },
    /// The run has spent its share of its queue's money.
    Money,
    /// Something that this task needs is missing, such as its dependencies, a service or its model.
    Setup {
        why: String,
    },
    /// The disk is full, the repository is gone, no sandbox starts, or a pool keeps failing.
    Machine {
        why: String,
    },
    /// A check that tasks share fails without the work too.
    BrokenBase {
        why: String,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Policy<'a> {
    /// Give this runtime no work until this time.
    Wait(&'a str, Time),
    /// That runtime gets no work until the user resumes.
    PauseRuntime(&'a str),
    /// This task waits until the user resumes. Other tasks go on, since they may not need what is missing.
    HoldTask,
    /// Nothing starts until the user resumes.
    PauseQueue,
    /// Nothing pauses, and the task goes back into the queue.
    GoOn,
}

/// A problem that keeps a runtime from working until the problem passes or the user acts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Obstacle {
    Login,
    RateLimit {
        ends: Option<Time>,
    },
    /// An overload, a server's error or a lost connection.
    Outage,
}

impl Weather {
    pub fn of_obstacle(runtime: &str, obstacle: Obstacle) -> Self {
        let runtime = runtime.to_owned();
        match obstacle {
            Obstacle::Login => Self::Login { runtime },
            Obstacle::RateLimit { ends } => Self::RateLimit { runtime, ends },
            Obstacle::Outage => Self::Outage { runtime },
        }
    }

    /// None for an error that the task or its work may have caused.
    pub fn of_error(error: &Error) -> Option<Self> {
        let hint = error.hint.iter().map(|hint| format!("; {hint}"));
        let why = excerpt(&error.to_string(), 400) + &String::from_iter(hint);
        match error.code {
            Code::DependenciesUnavailable
            | Code::RuntimeUnavailable
            | Code::ServiceFailed
            | Code::SetupFailed => Some(Self::Setup { why }),
            Code::ExecutionGraphLockTimeout
            | Code::PoolFailed
            | Code::PoolUnfit
            | Code::RunsUnwritable
            | Code::SandboxUnavailable
            | Code::StateHomeFull
            | Code::StateHomeUnusable => Some(Self::Machine { why }),
            _ => None,
        }
    }

    pub fn runtime(&self) -> Option<&str> {
        match self {
            Self::RateLimit { runtime, .. }
            | Self::Outage { runtime }
            | Self::Login { runtime } => Some(runtime),
            _ => None,
        }
    }

    /// `waits` is how often its runtime has been waited for since it last worked.
    pub fn policy(&self, waits: u32, now: Time) -> Policy<'_> {
        let after =
            |first: Duration| now.after((first * 2u32.pow(waits.min(16))).min(LONGEST_WAIT));
        match self {
            Self::RateLimit { runtime, ends } => {
                Policy::Wait(runtime, ends.unwrap_or(after(FIRST_WAIT_FOR_A_LIMIT)))
            }
            Self::Outage { runtime } => Policy::Wait(runtime, after(FIRST_WAIT_FOR_AN_OUTAGE)),
            Self::Login { runtime } => Policy::PauseRuntime(runtime),
            Self::Money => Policy::GoOn,
            Self::Setup { .. } => Policy::HoldTask,
            Self::Machine { .. } | Self::BrokenBase { .. } => Policy::PauseQueue,
        }
    }
}

impl std::fmt::Display for Weather {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::RateLimit { runtime, .. } => write!(f, "{runtime} is rate-limited"),
            Self::Outage { runtime } => write!(f, "{runtime} is overloaded or out of reach"),
            Self::Login { runtime } => write!(f, "{runtime} is not logged in"),
            Self::Money => f.write_str("it has spent its share of the queue's money"),
            Self::Setup { why } | Self::Machine { why } | Self::BrokenBase { why } => {
                f.write_str(why)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_half_an_hour_unless_the_vendor_names_a_time() {
        let now = Time::from(jiff::Timestamp::UNIX_EPOCH);
        let seconds = |obstacle, waits| match Weather::of_obstacle("", obstacle).policy(waits, now)
        {
            Policy::Wait(_, until) => Some(now.until(until).as_secs()),
            _ => None,
        };
        assert_eq!(
            [0, 1, 2, 9, u32::MAX].map(|waits| seconds(Obstacle::Outage, waits)),
            [5, 10, 20, 1800, 1800].map(Some)
        );
        let ends = Some(now.after(Duration::from_hours(5)));
        assert_eq!(seconds(Obstacle::RateLimit { ends }, 3), Some(18_000));
        assert_eq!(seconds(Obstacle::Login, 0), None);
    }
}
