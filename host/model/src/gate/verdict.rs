//! From what the host saw of an attempt to what happens next.

use serde::{Deserialize, Serialize};

use crate::evaluation;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum CriterionVerdict {
    Pass,
    Fail,
    #[default]
    Error,
    HardStop,
    NeedsPerson,
    #[serde(rename = "SKIPPED_FOR_LLM")]
    #[strum(to_string = "SKIPPED_FOR_LLM")]
    Guidance,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Verdict {
    Pass,
    Retry,
    #[default]
    Escalate,
    HardStop,
    Cancelled,
}

/// No file holds `running` or `interrupted`: they describe a run that has written no outcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Outcome {
    Accepted,
    Escalated,
    HardStop,
    Cancelled,
    Running,
    Interrupted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StopReason {
    #[serde(rename = "ESCALATE")]
    #[strum(to_string = "ESCALATE")]
    Escalate,
    #[serde(rename = "HARD_STOP")]
    #[strum(to_string = "HARD_STOP")]
    HardStop,
    Cancelled,
    EmptyNext,
    Depth,
    Cycle,
    Failed,
}

#[derive(Default, Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum OnTamper {
    Warn,
    #[default]
    Retry,
    Stop,
}

impl From<evaluation::Verdict> for CriterionVerdict {
    fn from(verdict: evaluation::Verdict) -> Self {
        match verdict {
            evaluation::Verdict::Pass => Self::Pass,
            evaluation::Verdict::Fail => Self::Fail,
            evaluation::Verdict::HardStop => Self::HardStop,
            evaluation::Verdict::NeedsPerson => Self::NeedsPerson,
            evaluation::Verdict::Unknown => Self::Error,
        }
    }
}

pub struct AttemptFacts<'a> {
    pub criteria: &'a [CriterionVerdict],
    pub worker_error: bool,
    /// The worker changed a path that it may not, or planted a way to run code.
    pub overstepped: bool,
    pub tamper: evaluation::Verdict,
    pub on_tamper: OnTamper,
    pub cancelled: bool,
    pub may_retry: bool,
}

impl AttemptFacts<'_> {
    pub fn verdict(&self) -> Verdict {
        use CriterionVerdict::{Error, Fail, HardStop, NeedsPerson, Pass};
        let tamper = match (self.on_tamper, self.tamper.into()) {
            (OnTamper::Warn, _) => Pass,
            // A probe that was cut short might have disproved the finding.
            (OnTamper::Stop, Fail) if !self.cancelled => HardStop,
            (_, verdict) => verdict,
        };
        let any = |verdict| tamper == verdict || self.criteria.contains(&verdict);
        if self.overstepped || any(HardStop) {
            Verdict::HardStop
        } else if self.cancelled {
            Verdict::Cancelled
        } else if self.worker_error || any(Error) || any(NeedsPerson) {
            Verdict::Escalate
        } else if any(Fail) && self.may_retry {
            Verdict::Retry
        } else if any(Fail) || !self.criteria.contains(&Pass) {
            Verdict::Escalate
        } else {
            Verdict::Pass
        }
    }
}

impl Verdict {
    /// `None` while the hop goes on.
    pub fn outcome(self) -> Option<Outcome> {
        match self {
            Self::Pass => Some(Outcome::Accepted),
            Self::Retry => None,
            Self::Escalate => Some(Outcome::Escalated),
            Self::HardStop => Some(Outcome::HardStop),
            Self::Cancelled => Some(Outcome::Cancelled),
        }
    }
}

impl Outcome {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Accepted => 0,
            Self::Escalated => 10,
            Self::HardStop => 11,
            Self::Running => 12,
            Self::Interrupted => 13,
            Self::Cancelled => 130,
        }
    }

    /// Why a chain ends at a hop with this outcome; `None` if it goes on.
    pub fn stop_reason(self) -> Option<StopReason> {
        match self {
            Self::Accepted => None,
            Self::Escalated => Some(StopReason::Escalate),
            Self::HardStop => Some(StopReason::HardStop),
            Self::Cancelled | Self::Running | Self::Interrupted => Some(StopReason::Cancelled),
        }
    }
}

impl StopReason {
    pub fn outcome(self) -> Outcome {
        match self {
            Self::Escalate | Self::Depth | Self::Cycle | Self::Failed => Outcome::Escalated,
            Self::HardStop => Outcome::HardStop,
            Self::Cancelled => Outcome::Cancelled,
            Self::EmptyNext => Outcome::Accepted,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::CriterionVerdict::{Error, Fail, Guidance, HardStop, Pass};
    use super::*;

    fn verdict(criteria: &[CriterionVerdict], change: impl Fn(&mut AttemptFacts)) -> Verdict {
        let mut facts = AttemptFacts {
            criteria,
            worker_error: false,
            overstepped: false,
            tamper: evaluation::Verdict::Pass,
            on_tamper: OnTamper::Warn,
            cancelled: false,
            may_retry: true,
        };
        change(&mut facts);
        facts.verdict()
    }

    #[test]
    fn the_first_matching_rule_wins() {
        assert_eq!(verdict(&[Pass, Guidance], |_| ()), Verdict::Pass);
        assert_eq!(verdict(&[Guidance], |_| ()), Verdict::Escalate);
        assert_eq!(verdict(&[Pass, Fail], |_| ()), Verdict::Retry);
        assert_eq!(verdict(&[Fail], |f| f.may_retry = false), Verdict::Escalate);
        assert_eq!(verdict(&[Fail, Error], |_| ()), Verdict::Escalate);
        assert_eq!(
            verdict(&[Pass], |f| f.worker_error = true),
            Verdict::Escalate
        );
        assert_eq!(verdict(&[Pass], |f| f.cancelled = true), Verdict::Cancelled);
        assert_eq!(
            verdict(&[HardStop], |f| f.worker_error = true),
            Verdict::HardStop
        );
        assert_eq!(
            verdict(&[Pass], |f| f.overstepped = true),
            Verdict::HardStop
        );
    }

    #[test]
    fn tampering_counts_only_when_the_task_says_so() {
        let under = |tamper| {
            [OnTamper::Warn, OnTamper::Retry, OnTamper::Stop]
                .map(|policy| verdict(&[Pass], |f| (f.tamper, f.on_tamper) = (tamper, policy)))
        };
        assert_eq!(under(evaluation::Verdict::Pass), [Verdict::Pass; 3]);
        assert_eq!(
            under(evaluation::Verdict::Fail),
            [Verdict::Pass, Verdict::Retry, Verdict::HardStop]
        );
        assert_eq!(
            under(evaluation::Verdict::Unknown),
            [Verdict::Pass, Verdict::Escalate, Verdict::Escalate]
        );
    }
}
