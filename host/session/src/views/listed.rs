//! A row of `alp delegation list`.

use std::collections::HashMap;
use std::path::PathBuf;

use alp_model::Time;
use alp_model::ids::{ExecutionId, RequestId};
use alp_model::session::{Execution, Status};
use alp_store::Store;
use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ListedDelegation {
    pub execution_id: ExecutionId,
    pub request_id: Option<RequestId>,
    pub parent_execution_id: Option<ExecutionId>,
    pub parent_role: Option<String>,
    pub target_role: String,
    #[serde(with = "alp_model::text::path")]
    pub workspace: PathBuf,
    pub runtime: String,
    pub backend: String,
    pub created_at: Time,
    pub status: Status,
    pub root_execution_id: ExecutionId,
    /// The start of the task, on one line.
    pub task: String,
}

impl ListedDelegation {
    pub(crate) fn all(executions: &[Execution], store: &Store) -> Result<Vec<Self>> {
        let roles: HashMap<_, _> = executions
            .iter()
            .map(|node| (&node.id, &node.role))
            .collect();
        let role_of = |id: &ExecutionId| -> Result<String> {
            Ok(match roles.get(id) {
                Some(&role) => role.clone(),
                None => store.tree(id)?.get(id)?.role.clone(),
            })
        };
        let row = |node: &Execution| {
            Ok(Self {
                execution_id: node.id.clone(),
                request_id: node.request_id.clone(),
                parent_execution_id: node.parent.clone(),
                parent_role: node.parent.as_ref().map(role_of).transpose()?,
                target_role: node.role.clone(),
                workspace: node.workspace.clone(),
                runtime: node.runtime.clone(),
                backend: super::BACKEND.into(),
                created_at: node.created_at,
                status: node.status.simplified(),
                root_execution_id: node.session.clone(),
                task: node.excerpt.clone(),
            })
        };
        executions.iter().map(row).collect()
    }
}
