//! The answer of `alp delegation tree`. Its `Display` is the text form.

use std::collections::BTreeMap;

use alp_model::Error;
use alp_model::Time;
use alp_model::decision::Decision;
use alp_model::evidence::{Budget, EvidenceMark, Outcome, Requirement, total_usage};
use alp_model::ids::{ExecutionId, RequestId, ThreadId};
use alp_model::session::{CancelReason, Cancellation, Execution, Status, Tree, limits};
use alp_model::usage::Usage;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TreeView {
    pub graph_id: ExecutionId,
    pub root_execution_id: ExecutionId,
    /// The execution that was asked about.
    pub execution_id: ExecutionId,
    pub revision: u64,
    pub created_at: Time,
    pub updated_at: Time,
    pub deadline_at: Option<Time>,
    pub thread: Option<ThreadId>,
    pub title: Option<String>,
    pub mode: Option<String>,
    pub limits: Limits,
    pub delegation: DelegationCount,
    pub summary: TreeSummary,
    pub usage: TreeUsage,
    pub root: NodeView,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_depth: usize,
    pub max_children_per_execution: usize,
    pub max_concurrent_children_per_execution: usize,
    pub max_concurrent_executions: usize,
    pub delegation_limit: usize,
    pub wall_clock_ms: u64,
    pub reservation_ttl_ms: u64,
}

const LIMITS: Limits = Limits {
    max_depth: limits::MAX_DEPTH,
    max_children_per_execution: limits::MAX_CHILDREN,
    max_concurrent_children_per_execution: limits::MAX_LIVE_CHILDREN,
    max_concurrent_executions: limits::MAX_LIVE_EXECUTIONS,
    delegation_limit: limits::MAX_DELEGATIONS,
    wall_clock_ms: limits::WALL_CLOCK.as_millis() as u64,
    reservation_ttl_ms: limits::RESERVATION_TTL.as_millis() as u64,
};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct DelegationCount {
    pub used: usize,
    pub limit: usize,
    pub remaining: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TreeSummary {
    pub total: usize,
    pub active: usize,
    pub by_status: BTreeMap<Status, usize>,
    /// Slots that are held and have no process yet.
    pub pending: usize,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct TreeUsage {
    pub total: Usage,
    pub partial: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct NodeView {
    pub execution_id: ExecutionId,
    pub parent_execution_id: Option<ExecutionId>,
    pub agent_id: String,
    pub depth: usize,
    pub status: Status,
    pub request_id: Option<RequestId>,
    pub created_at: Time,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub cancellation: Option<Cancellation>,
    pub error: Option<Error>,
    pub termination_reason: Option<String>,
    pub required_evidence: Vec<Requirement>,
    pub evidence: Option<EvidenceMark>,
    pub acceptance: Option<Decision>,
    pub budget: Option<Budget>,
    pub usage: Option<Usage>,
    pub outcome: Option<Outcome>,
    pub runtime: String,
    pub model: Option<String>,
    /// The start of the task, on one line.
    pub task: String,
    pub children: Vec<NodeView>,
}

impl TreeView {
    /// Whether a cancellation of the whole session, or its deadline, stopped any of its work.
    pub fn was_cut_short(&self) -> bool {
        let mut cancellations = self
            .rows()
            .into_iter()
            .filter_map(|(_, node)| node.cancellation.as_ref());
        cancellations.any(|cancellation| match cancellation.reason {
            CancelReason::WallClockExceeded => true,
            CancelReason::ParentCancelled => {
                cancellation.requested_by == self.root_execution_id.as_str()
            }
            CancelReason::UserRequest
            | CancelReason::ParentFailed
            | CancelReason::BudgetExceeded => false,
        })
    }

    pub fn new(tree: &Tree, asked: ExecutionId) -> Self {
        let session = tree.session.clone();
        let mut by_status = BTreeMap::new();
        for node in &tree.executions {
            *by_status.entry(node.status).or_default() += 1;
        }
        let (total, partial) = total_usage(tree.executions.iter().map(|node| node.usage));
        Self {
            graph_id: session.id.clone(),
            root_execution_id: session.id,
            execution_id: asked,
            revision: session.revision,
            created_at: session.created_at,
            updated_at: session.updated_at,
            deadline_at: session.deadline,
            thread: session.thread,
            title: session.title,
            mode: session.mode,
            limits: LIMITS,
            delegation: DelegationCount {
                used: tree.delegations(),
                limit: limits::MAX_DELEGATIONS,
                remaining: tree.allowance(tree.root()).remaining,
            },
            summary: TreeSummary {
                total: tree.executions.len(),
                active: tree.live().count(),
                by_status,
                pending: tree.live().filter(|node| node.started_at.is_none()).count(),
            },
            usage: TreeUsage { total, partial },
            root: NodeView::new(tree, tree.root()),
        }
    }
}

impl NodeView {
    fn new(tree: &Tree, node: &Execution) -> Self {
        let mut children: Vec<_> = tree.children(&node.id).collect();
        children.sort_by_key(|child| (child.created_at, &child.id));
        let by_host = |cancellation: &&Cancellation| {
            matches!(
                cancellation.reason,
                CancelReason::WallClockExceeded | CancelReason::BudgetExceeded
            )
        };
        let termination = node.cancellation.as_ref().filter(by_host);
        let termination_reason = termination.map(|cancellation| cancellation.requested_by.clone());
        let node = node.clone();
        Self {
            execution_id: node.id,
            parent_execution_id: node.parent,
            agent_id: node.role,
            depth: node.depth,
            status: node.status,
            request_id: node.request_id,
            created_at: node.created_at,
            started_at: node.started_at,
            ended_at: node.ended_at,
            cancellation: node.cancellation,
            error: node.error,
            termination_reason,
            required_evidence: node.required_evidence,
            evidence: node.evidence,
            acceptance: node.acceptance,
            budget: Some(node.budget).filter(Budget::is_set),
            usage: node.usage,
            outcome: node.outcome,
            runtime: node.runtime,
            model: node.model,
            task: node.excerpt,
            children: children
                .into_iter()
                .map(|child| Self::new(tree, child))
                .collect(),
        }
    }
}
