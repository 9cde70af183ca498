//! A person's or a parent's decision on finished work. It is stored beside the evidence, and is final.

use serde::{Deserialize, Serialize};

use crate::{Code, Error, Time, redact};

const MAX_REASONS: usize = 20;
const MAX_REASON_BYTES: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Choice {
    Accepted,
    Rejected,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Decision {
    pub decision: Choice,
    /// Identifies what was decided on: a delegation's evidence, or a hop's tree.
    pub evidence_digest: String,
    pub decided_at: Time,
    #[serde(default)]
    pub reasons: Vec<String>,
}

impl Decision {
    /// The caller fills in `evidence_digest`.
    pub fn new(decision: Choice, reasons: &[String], now: Time) -> Result<Self, Error> {
        let problem = if decision == Choice::Rejected && reasons.is_empty() {
            "a rejection needs a reason".to_owned()
        } else if reasons.iter().any(|reason| reason.trim().is_empty()) {
            "a reason is blank".to_owned()
        } else if reasons.len() > MAX_REASONS
            || reasons.iter().any(|reason| reason.len() > MAX_REASON_BYTES)
        {
            format!(
                "a decision takes at most {MAX_REASONS} reasons of {MAX_REASON_BYTES} bytes each"
            )
        } else {
            return Ok(Self {
                decision,
                evidence_digest: String::new(),
                decided_at: now,
                reasons: reasons
                    .iter()
                    .map(|reason| redact(reason.trim()).into_owned())
                    .collect(),
            });
        };
        Err(Error::new(Code::InvalidRequest, problem)
            .hint("say why in a sentence or two, with --reason <text>"))
    }

    pub fn accepts(&self) -> bool {
        self.decision == Choice::Accepted
    }

    /// The error for an attempt to decide on `subject` a second time.
    pub fn stands(&self, code: Code, subject: impl std::fmt::Display) -> Error {
        let message = format!("{subject} was {} at {}", self.decision, self.decided_at);
        Error::new(code, message)
            .hint("the first decision stands; have the work done again to change it")
    }
}
