//! Decides what happens after an attempt, from the facts that the host saw.

use serde::{Deserialize, Serialize};

use crate::evaluation;
use crate::judgement::Judgement;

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

impl OnTamper {
    /// Turns the verdict of the search for weakened checks into the verdict that counts under this setting.
    pub fn weigh(self, found: evaluation::Verdict, was_cut_short: bool) -> evaluation::Verdict {
        match (self, found) {
            (Self::Warn, _) => evaluation::Verdict::Pass,
            // A probe that was cut short might have disproved the finding.
            (Self::Stop, evaluation::Verdict::Fail) if !was_cut_short => {
                evaluation::Verdict::HardStop
            }
            _ => found,
        }
    }
}

pub struct AttemptFacts<'a> {
    pub judgement: &'a Judgement,
    pub worker_error: bool,
    pub cancelled: bool,
    pub may_retry: bool,
}

impl AttemptFacts<'_> {
    pub fn verdict(&self) -> Verdict {
        match self.judgement.verdict() {
            evaluation::Verdict::HardStop => Verdict::HardStop,
            _ if self.cancelled => Verdict::Cancelled,
            _ if self.worker_error => Verdict::Escalate,
            evaluation::Verdict::Pass => Verdict::Pass,
            evaluation::Verdict::Fail if self.may_retry => Verdict::Retry,
            _ => Verdict::Escalate,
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
    use super::*;
    use crate::criterion::CriterionVerdict;
    use crate::criterion::CriterionVerdict::{Error, Fail, Guidance, HardStop, Pass};
    use crate::judgement::tests::judgement;

    fn verdict(criteria: &[CriterionVerdict], change: impl Fn(&mut AttemptFacts)) -> Verdict {
        let mut facts = AttemptFacts {
            judgement: &judgement(criteria),
            worker_error: false,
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
    }

    #[test]
    fn tampering_counts_only_when_the_task_says_so() {
        let under = |tamper| {
            [OnTamper::Warn, OnTamper::Retry, OnTamper::Stop].map(|policy| {
                let judgement = &Judgement {
                    tamper: Some(policy.weigh(tamper, false)),
                    ..judgement(&[Pass])
                };
                AttemptFacts {
                    judgement,
                    worker_error: false,
                    cancelled: false,
                    may_retry: true,
                }
                .verdict()
            })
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
