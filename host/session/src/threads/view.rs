//! The answer of `alp thread list` and `alp thread show`.

use std::path::PathBuf;

use alp_model::Time;
use alp_model::evidence::{Evaluation, Fact};
use alp_model::ids::{ExecutionId, RequestId, ThreadId};
use alp_model::session::{Execution, Status, Tree};
use alp_store::Store;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ThreadView {
    pub thread_id: ThreadId,
    pub title: Option<String>,
    #[serde(with = "alp_model::text::path")]
    pub workspace: PathBuf,
    pub updated_at: Time,
    /// One of its sessions is running.
    pub live: bool,
    /// Oldest first.
    pub runs: Vec<SessionView>,
}

/// One session of a thread.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    /// `E-1` for the first.
    pub name: String,
    pub execution_id: ExecutionId,
    pub status: Status,
    pub mode: Option<String>,
    pub created_at: Time,
    /// Empty for an interactive session.
    pub task: String,
    /// Only the delegations that `main` made directly.
    pub delegations: Vec<DelegationView>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DelegationView {
    pub request_id: RequestId,
    pub execution_id: ExecutionId,
    pub role: String,
    pub status: Status,
    /// `accepted`, `rejected`, `cancelled` or `undecided`.
    pub decision: String,
    pub reasons: Vec<String>,
    /// This and `evidence_digest` are as they were at the decision, if there was one.
    pub evaluation: Option<Evaluation>,
    pub evidence_digest: Option<String>,
    pub commit: Option<String>,
    pub task: String,
}

impl ThreadView {
    pub(super) fn new(store: &Store, id: &ThreadId, sessions: &[Tree]) -> Result<Self> {
        let latest = &sessions.last().context("a thread has no session")?.session;
        let run = |(index, tree): (usize, &Tree)| {
            let main = tree.root();
            let delegations = tree
                .children(&main.id)
                .map(|child| DelegationView::new(store, child));
            Ok(SessionView {
                name: format!("E-{}", index + 1),
                execution_id: main.id.clone(),
                status: main.status,
                mode: tree.session.mode.clone(),
                created_at: main.created_at,
                task: main.excerpt.clone(),
                delegations: delegations.collect::<Result<_>>()?,
            })
        };
        Ok(Self {
            thread_id: id.clone(),
            title: sessions
                .iter()
                .rev()
                .find_map(|tree| tree.session.title.clone()),
            workspace: latest.workspace.clone(),
            updated_at: latest.updated_at,
            live: sessions.iter().any(|tree| tree.live().next().is_some()),
            runs: sessions
                .iter()
                .enumerate()
                .map(run)
                .collect::<Result<_>>()?,
        })
    }
}

impl DelegationView {
    fn new(store: &Store, child: &Execution) -> Result<Self> {
        let ruling = store.ruling(&child.id)?;
        let decision = match (&ruling, child.status) {
            (Some(ruling), _) => ruling.acceptance.decision.to_string(),
            (None, Status::Cancelled) => "cancelled".to_owned(),
            (None, _) => "undecided".to_owned(),
        };
        let judged = ruling
            .as_ref()
            .map(|ruling| (ruling.evaluation, ruling.acceptance.evidence_digest.clone()));
        let collected = child
            .evidence
            .clone()
            .map(|mark| (mark.evaluation, mark.digest));
        let (evaluation, evidence_digest) = judged.or(collected).unzip();
        let mut items = store
            .report(&child.id)?
            .into_iter()
            .flat_map(|report| report.items);
        Ok(Self {
            request_id: child.request_id.clone().context("a child has no request")?,
            execution_id: child.id.clone(),
            role: child.role.clone(),
            status: child.status,
            decision,
            reasons: ruling
                .map(|ruling| ruling.acceptance.reasons)
                .unwrap_or_default(),
            evaluation,
            evidence_digest,
            commit: items.find_map(|item| match item.fact {
                Fact::Change(change) => change.commit,
                _ => None,
            }),
            task: child.excerpt.clone(),
        })
    }
}
