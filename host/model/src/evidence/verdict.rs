//! A parent's decision about a child's work.

use serde::{Deserialize, Serialize};

use super::{Disposition, Evaluation};
use crate::ids::{ExecutionId, RequestId};
use crate::session::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Decision {
    Accepted,
    Rejected,
}

/// A verdict as a tree node and a report show it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Acceptance {
    pub decision: Decision,
    pub evidence_digest: String,
    pub decided_at: Time,
}

/// A verdict in full, as `accept` and `reject` answer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ruling {
    pub request_id: RequestId,
    pub execution_id: ExecutionId,
    #[serde(flatten)]
    pub acceptance: Acceptance,
    pub evaluation: Evaluation,
    pub disposition: Disposition,
    pub reasons: Vec<String>,
}
