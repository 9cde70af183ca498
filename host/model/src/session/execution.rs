//! One run of a role. These records are stored as JSON, so a new field needs a default.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::Error;
use crate::Time;
use crate::agent_details::{AgentDetails, Disposition};
use crate::decision::Decision;
use crate::evidence::{Budget, EvidenceMark, Outcome, Requirement};
use crate::ids::{ExecutionId, RequestId};
use crate::scope::WriteScope;
use crate::usage::Usage;

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    /// Holds a slot, and has no process yet.
    Preparing,
    Queued,
    Running,
    Cancelling,
    Completed,
    Failed,
    Cancelled,
    /// Its supervisor vanished.
    Interrupted,
}

impl Status {
    pub fn is_live(self) -> bool {
        matches!(
            self,
            Self::Preparing | Self::Queued | Self::Running | Self::Cancelling
        )
    }

    /// Live, and not on its way out.
    pub fn is_active(self) -> bool {
        self.is_live() && self != Self::Cancelling
    }

    /// The status as every command except `tree` shows it.
    #[must_use]
    pub fn simplified(self) -> Self {
        match self {
            Self::Preparing => Self::Queued,
            Self::Cancelling => Self::Running,
            Self::Interrupted => Self::Failed,
            Self::Queued | Self::Running | Self::Completed | Self::Failed | Self::Cancelled => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum CancelReason {
    UserRequest,
    ParentCancelled,
    ParentFailed,
    WallClockExceeded,
    BudgetExceeded,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Cancellation {
    pub reason: CancelReason,
    /// `principal`, `deadline`, `budget` or an execution's id.
    pub requested_by: String,
    pub requested_at: Time,
}

/// How a process ended. It completed if it exited 0 with no error.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ending {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub error: Option<Error>,
    pub usage: Option<Usage>,
    pub outcome: Option<Outcome>,
    pub agent_details: Option<AgentDetails>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub id: ExecutionId,
    /// The id of the root.
    pub session: ExecutionId,
    pub parent: Option<ExecutionId>,
    pub request_id: Option<RequestId>,
    pub role: String,
    pub depth: usize,
    pub status: Status,
    #[serde(with = "crate::text::path")]
    pub workspace: PathBuf,
    pub scope: WriteScope,
    pub runtime: String,
    pub model: Option<String>,
    /// The start of the task, on one line.
    pub excerpt: String,
    pub required_evidence: Vec<Requirement>,
    pub budget: Budget,
    pub enforce_budget: bool,
    pub background: bool,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub cancellation: Option<Cancellation>,
    pub error: Option<Error>,
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub usage: Option<Usage>,
    pub outcome: Option<Outcome>,
    pub evidence: Option<EvidenceMark>,
    pub acceptance: Option<Decision>,
    /// None until an agent has run and ended.
    #[serde(default, rename = "particulars")]
    pub agent_details: Option<AgentDetails>,
}

impl Execution {
    /// None until it has ended.
    pub fn disposition(&self) -> Option<Disposition> {
        use CancelReason::{BudgetExceeded, WallClockExceeded};
        let reason = self.cancellation.as_ref().map(|it| it.reason);
        Some(match (self.status, reason) {
            (status, _) if status.is_live() => return None,
            (Status::Cancelled, Some(WallClockExceeded | BudgetExceeded)) => Disposition::RanOut,
            (Status::Cancelled, _) => Disposition::Cancelled,
            (status, _) => {
                let agent_details = self.agent_details.clone().unwrap_or_default();
                agent_details.disposition(status != Status::Completed)
            }
        })
    }

    /// Creates a read-only root execution. [`super::Tree::admit`] turns it into a child.
    pub fn new(id: ExecutionId, role: &str, workspace: PathBuf, now: Time) -> Self {
        Self {
            session: id.clone(),
            id,
            parent: None,
            request_id: None,
            role: role.to_owned(),
            depth: 0,
            status: Status::Preparing,
            workspace,
            scope: WriteScope::default(),
            runtime: String::new(),
            model: None,
            excerpt: String::new(),
            required_evidence: Vec::new(),
            budget: Budget::default(),
            enforce_budget: false,
            background: false,
            created_at: now,
            started_at: None,
            ended_at: None,
            cancellation: None,
            error: None,
            exit_code: None,
            signal: None,
            usage: None,
            outcome: None,
            evidence: None,
            acceptance: None,
            agent_details: None,
        }
    }

    pub fn is_live(&self) -> bool {
        self.status.is_live()
    }
}
