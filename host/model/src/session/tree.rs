//! A session and its executions, and the questions that can be asked of them.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Execution;
use super::limits::{MAX_CHILDREN, MAX_DELEGATIONS, MAX_DEPTH, WALL_CLOCK};
use crate::Time;
use crate::ids::{ExecutionId, RequestId, ThreadId};
use crate::text::excerpt;
use crate::{Code, Error};

/// Stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    /// The id of the root.
    pub id: ExecutionId,
    pub thread: Option<ThreadId>,
    pub title: Option<String>,
    pub mode: Option<String>,
    #[serde(with = "crate::text::path")]
    pub workspace: PathBuf,
    pub created_at: Time,
    pub updated_at: Time,
    /// None for a gate attempt from a plain terminal, which has its own time-outs.
    pub deadline: Option<Time>,
    /// Rises with every change.
    pub revision: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tree {
    pub session: Session,
    /// In order of admission, so the root is first and a parent precedes its children.
    pub executions: Vec<Execution>,
}

/// How many more delegations an execution may make, and until when.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Allowance {
    /// The lower of the next two fields.
    pub remaining: usize,
    pub remaining_for_caller: usize,
    pub remaining_in_session: usize,
    pub deadline_at: Option<Time>,
}

impl Tree {
    pub fn open(root: Execution) -> Self {
        let session = Session {
            id: root.id.clone(),
            thread: None,
            title: None,
            mode: None,
            workspace: root.workspace.clone(),
            created_at: root.created_at,
            updated_at: root.created_at,
            deadline: Some(root.created_at.after(WALL_CLOCK)),
            revision: 1,
        };
        Self {
            session,
            executions: vec![root],
        }
    }

    /// The same error for an unknown id and for an id that the caller may not see.
    pub fn not_found(id: &str) -> Error {
        Error::new(
            Code::ExecutionNotFound,
            format!("there is no {}", excerpt(id, 60)),
        )
        .hint("`alp delegation list` shows the ids")
    }

    pub fn root(&self) -> &Execution {
        &self.executions[0]
    }

    pub fn get(&self, id: &ExecutionId) -> Result<&Execution, Error> {
        let found = self.executions.iter().find(|node| node.id == *id);
        found.ok_or_else(|| Self::not_found(id.as_str()))
    }

    pub fn get_mut(&mut self, id: &ExecutionId) -> Result<&mut Execution, Error> {
        let found = self.executions.iter_mut().find(|node| node.id == *id);
        found.ok_or_else(|| Self::not_found(id.as_str()))
    }

    pub fn by_request(&self, id: &RequestId) -> Result<&Execution, Error> {
        let found = self
            .executions
            .iter()
            .find(|node| node.request_id.as_ref() == Some(id));
        found.ok_or_else(|| Self::not_found(id.as_str()))
    }

    pub fn live(&self) -> impl Iterator<Item = &Execution> {
        self.executions.iter().filter(|node| node.is_live())
    }

    pub fn children<'a>(&'a self, id: &'a ExecutionId) -> impl Iterator<Item = &'a Execution> {
        self.executions
            .iter()
            .filter(move |node| node.parent.as_ref() == Some(id))
    }

    /// The execution itself, then its parent, up to the root.
    pub fn lineage(&self, id: &ExecutionId) -> impl Iterator<Item = &Execution> {
        std::iter::successors(self.get(id).ok(), |node| {
            self.get(node.parent.as_ref()?).ok()
        })
    }

    /// The executions below `id`, not including `id` itself.
    pub fn descendants<'a>(&'a self, id: &'a ExecutionId) -> impl Iterator<Item = &'a Execution> {
        let below = move |node: &&Execution| self.lineage(&node.id).skip(1).any(|up| up.id == *id);
        self.executions.iter().filter(below)
    }

    pub fn delegations(&self) -> usize {
        self.executions.len() - 1
    }

    pub fn allowance(&self, caller: &Execution) -> Allowance {
        let limit = if caller.depth < MAX_DEPTH {
            MAX_CHILDREN
        } else {
            0
        };
        let remaining_for_caller = limit.saturating_sub(self.children(&caller.id).count());
        let remaining_in_session = MAX_DELEGATIONS.saturating_sub(self.delegations());
        Allowance {
            remaining: remaining_for_caller.min(remaining_in_session),
            remaining_for_caller,
            remaining_in_session,
            deadline_at: self.session.deadline,
        }
    }
}
