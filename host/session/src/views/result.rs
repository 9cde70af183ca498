//! The answer of `delegate`, `status`, `wait`, `cancel` and `cleanup`.

use alp_model::evidence::{BudgetStatus, Outcome, Summary};
use alp_model::ids::{ExecutionId, RequestId};
use alp_model::session::{Allowance, CancelReason, Cancellation, Execution, Status};
use alp_model::text::path_to_text;
use alp_model::usage::Usage;
use alp_model::{Code, Error};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ResultView {
    pub execution_id: ExecutionId,
    pub request_id: Option<RequestId>,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub signal: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Error>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cancellation: Option<Cancellation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub write_scope: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub exclude_scope: Vec<String>,
    pub metadata: Metadata,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub usage: Option<Usage>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub budget_status: Option<BudgetStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Summary>,
    /// Set once the agent has ended. Includes `cost_usd`.
    #[serde(flatten)]
    pub agent_details: Option<alp_model::agent_details::AgentDetails>,
    /// What the caller may still delegate. Set only inside a session.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub allowance: Option<Allowance>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Metadata {
    pub backend: String,
    pub runtime: String,
    pub model: Option<String>,
    pub role: String,
}

impl ResultView {
    pub(crate) fn new(node: &Execution, output: Option<String>) -> Self {
        let texts =
            |paths: &[std::path::PathBuf]| paths.iter().map(|path| path_to_text(path)).collect();
        Self {
            execution_id: node.id.clone(),
            request_id: node.request_id.clone(),
            status: node.status.simplified(),
            output,
            exit_code: node.exit_code,
            signal: node.signal.map(signal_name),
            error: node.error.clone().or_else(|| implied_error(node)),
            cancellation: node.cancellation.clone(),
            write_scope: texts(&node.scope.roots),
            exclude_scope: texts(&node.scope.exclusions),
            metadata: Metadata {
                backend: super::BACKEND.into(),
                runtime: node.runtime.clone(),
                model: node.model.clone(),
                role: node.role.clone(),
            },
            outcome: (!node.is_live()).then(|| node.outcome.clone().unwrap_or_default()),
            warnings: Vec::new(),
            usage: None,
            budget_status: None,
            evidence: None,
            allowance: None,
            agent_details: node.agent_details.clone(),
        }
    }

    pub(crate) fn with_evidence(self, node: &Execution, evidence: Summary) -> Self {
        let usage = node.usage.unwrap_or_default();
        Self {
            usage: Some(usage),
            budget_status: Some(node.budget.status(&usage)),
            evidence: Some(evidence),
            ..self
        }
    }
}

fn signal_name(signal: i32) -> String {
    signal_hook::low_level::signal_name(signal).map_or_else(|| signal.to_string(), str::to_owned)
}

/// An error for an execution that recorded none, built from its exit status or its cancellation.
fn implied_error(node: &Execution) -> Option<Error> {
    if node.status == Status::Failed {
        let how = match (node.exit_code, node.signal) {
            (_, Some(signal)) => format!("was killed by {}", signal_name(signal)),
            (Some(code), None) => format!("exited with {code}"),
            (None, None) => "ended with no exit code".to_owned(),
        };
        let error = Error::new(Code::ExecutionFailed, format!("{} {how}", node.runtime));
        return Some(error.hint(format!(
            "`alp delegation logs {}` shows what it printed",
            node.id
        )));
    }
    match node.cancellation.as_ref()?.reason {
        CancelReason::BudgetExceeded => {
            let error = Error::new(Code::BudgetExceeded, node.budget.overrun(&node.usage?)?);
            Some(error.hint("give a smaller task, or a larger budget"))
        }
        CancelReason::WallClockExceeded => {
            let error = Error::new(Code::WallClockExceeded, "the session reached its deadline");
            Some(error.hint("`alp thread continue` goes on in a new session"))
        }
        CancelReason::UserRequest | CancelReason::ParentCancelled | CancelReason::ParentFailed => {
            None
        }
    }
}
