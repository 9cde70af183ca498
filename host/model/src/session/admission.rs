//! Decides whether a session has room for one more execution. It returns the first refusal, and then changes nothing.

use super::limits::{
    MAX_CHILDREN, MAX_DELEGATIONS, MAX_DEPTH, MAX_LIVE_CHILDREN, MAX_LIVE_EXECUTIONS,
};
use super::{Execution, Status, Tree};
use crate::Time;
use crate::ids::ExecutionId;
use crate::scope::WriteScope;
use crate::{Code, Error};

impl Tree {
    /// The caller, if it may still act.
    pub fn active_caller(&self, id: &ExecutionId) -> Result<&Execution, Error> {
        let caller = self.get(id)?;
        if caller.status.is_active() {
            return Ok(caller);
        }
        let message = format!("the caller, {id}, is {}", caller.status);
        Err(Error::new(Code::ParentNotActive, message).hint("stop working: this run is over"))
    }

    /// `others` are live executions, of any session.
    pub fn check_room(
        &self,
        parent: &ExecutionId,
        scope: &WriteScope,
        others: &[Execution],
        now: Time,
    ) -> Result<(), Error> {
        self.check_ceilings(self.active_caller(parent)?, now)?;
        let strangers = others.iter().filter(|node| node.session != self.session.id);
        let is_ancestor = |node: &Execution| self.lineage(parent).any(|up| up.id == node.id);
        check_overlap(
            scope,
            self.live()
                .filter(|node| !is_ancestor(node))
                .chain(strangers),
        )
    }

    /// Takes a slot for `child`, which is admitted at its `created_at`.
    pub fn admit(
        &mut self,
        parent: &ExecutionId,
        mut child: Execution,
        others: &[Execution],
    ) -> Result<Execution, Error> {
        self.check_room(parent, &child.scope, others, child.created_at)?;
        child.session = self.session.id.clone();
        child.parent = Some(parent.clone());
        child.depth = self.get(parent)?.depth + 1;
        child.status = Status::Preparing;
        self.executions.push(child.clone());
        Ok(child)
    }

    fn check_ceilings(&self, parent: &Execution, now: Time) -> Result<(), Error> {
        let refuse = |code, message: String, hint: &str| Err(Error::new(code, message).hint(hint));
        let go_on = match (&parent.parent, &self.session.thread) {
            (None, Some(thread)) => format!(
                "report what is done and what is left; `alp thread continue {thread}` then goes on with fresh limits"
            ),
            _ => "do the rest yourself, or report what is left to your caller".to_owned(),
        };
        let wait_for = |live: Vec<&Execution>| {
            let below = |node: &&Execution| node.parent.as_ref() == Some(&parent.id);
            match live.into_iter().find(below) {
                Some(node) => format!(
                    "run `alp delegation wait {}` or cancel it, then try again",
                    node.id
                ),
                None => "try again when one has ended; `alp delegation list` shows them".to_owned(),
            }
        };
        if let Some(ancestor) = self
            .lineage(&parent.id)
            .find(|up| up.cancellation.is_some())
        {
            let message = format!("{}, above the caller, is cancelled", ancestor.id);
            return refuse(
                Code::ExecutionCancelled,
                message,
                "stop working: this run is over",
            );
        }
        if let Some(deadline) = self.session.deadline.filter(|deadline| now >= *deadline) {
            let message = format!("the session's deadline, {deadline}, has passed");
            return refuse(Code::WallClockExceeded, message, &go_on);
        }
        if parent.depth >= MAX_DEPTH {
            let message = format!("the caller is at depth {MAX_DEPTH}, the deepest there is");
            return refuse(Code::DepthLimitExceeded, message, &go_on);
        }
        if self.children(&parent.id).count() >= MAX_CHILDREN {
            let message = format!("the caller has used all its {MAX_CHILDREN} delegations");
            return refuse(Code::ChildLimitExceeded, message, &go_on);
        }
        let live: Vec<_> = self
            .children(&parent.id)
            .filter(|node| node.is_live())
            .collect();
        if live.len() >= MAX_LIVE_CHILDREN {
            let message = format!("the caller already has {MAX_LIVE_CHILDREN} live children");
            return refuse(Code::ConcurrencyLimitExceeded, message, &wait_for(live));
        }
        if self.live().count() >= MAX_LIVE_EXECUTIONS {
            let message = format!("the session already has {MAX_LIVE_EXECUTIONS} live executions");
            return refuse(
                Code::GraphConcurrencyLimitExceeded,
                message,
                &wait_for(live),
            );
        }
        if self.delegations() >= MAX_DELEGATIONS {
            let message = format!("the session has used all its {MAX_DELEGATIONS} delegations");
            return refuse(Code::DelegationLimitExceeded, message, &go_on);
        }
        Ok(())
    }
}

/// Refuses a scope that shares a writable path with one of `holders`.
pub fn check_overlap<'a>(
    scope: &WriteScope,
    holders: impl IntoIterator<Item = &'a Execution>,
) -> Result<(), Error> {
    for holder in holders {
        let Some(shared) = scope.overlap(&holder.scope) else {
            continue;
        };
        let id = &holder.id;
        let path = shared.strip_prefix(&holder.workspace).ok();
        let path = path
            .filter(|path| !path.as_os_str().is_empty())
            .unwrap_or(shared)
            .display();
        let hint = if scope.roots.iter().any(|root| root == shared) {
            format!("wait for {id} or cancel it, or write somewhere else")
        } else {
            format!("wait for {id}, or add --exclude-scope {path}")
        };
        let message = format!("{id} already owns {path}");
        return Err(Error::new(Code::WriteScopeOverlap, message).hint(hint));
    }
    Ok(())
}
