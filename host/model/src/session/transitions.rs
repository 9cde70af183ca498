//! How an execution moves from one state to the next. A final state never changes.

use super::limits::MAX_QUEUED;
use super::{CancelReason, Cancellation, Ending, Execution, Status, Tree};
use crate::Time;
use crate::ids::ExecutionId;
use crate::usage::Usage;
use crate::{Code, Error};

impl Execution {
    /// The error for a launch that failed.
    pub fn start_failed(&self, cause: &Error) -> Error {
        let code = if self.parent.is_some() {
            Code::ChildStartFailed
        } else {
            Code::RootStartFailed
        };
        Error {
            code,
            message: cause.to_string(),
            hint: cause.hint.clone(),
        }
    }

    fn request_cancel(&mut self, reason: CancelReason, by: &str, now: Time) {
        if self.status.is_active() {
            self.status = Status::Cancelling;
            let requested_by = by.to_owned();
            self.cancellation = Some(Cancellation {
                reason,
                requested_by,
                requested_at: now,
            });
        }
    }

    /// When the host gives up on a launch.
    pub fn start_deadline(&self) -> Option<Time> {
        let waiting = matches!(self.status, Status::Preparing | Status::Queued);
        waiting.then(|| self.created_at.after(MAX_QUEUED))
    }
}

impl Tree {
    pub fn queue(&mut self, id: &ExecutionId) -> Result<(), Error> {
        let node = self.get_mut(id)?;
        if node.status == Status::Preparing {
            node.status = Status::Queued;
        }
        Ok(())
    }

    pub fn start(&mut self, id: &ExecutionId, now: Time) -> Result<(), Error> {
        let node = self.get_mut(id)?;
        if node.is_live() {
            node.started_at.get_or_insert(now);
        }
        if node.status.is_active() {
            node.status = Status::Running;
        }
        Ok(())
    }

    /// Records the usage so far, and cancels the execution if it exceeds an enforced budget.
    pub fn count(&mut self, id: &ExecutionId, usage: Usage, now: Time) -> Result<(), Error> {
        let node = self.get_mut(id)?;
        if !node.is_live() {
            return Ok(());
        }
        node.usage = Some(usage);
        if node.enforce_budget && node.budget.overrun(&usage).is_some() {
            self.cancel(id, CancelReason::BudgetExceeded, "budget", now)?;
        }
        Ok(())
    }

    /// Marks the execution and its descendants as cancelling, including descendants whose parent has completed.
    pub fn cancel(
        &mut self,
        id: &ExecutionId,
        reason: CancelReason,
        by: &str,
        now: Time,
    ) -> Result<(), Error> {
        self.get_mut(id)?.request_cancel(reason, by, now);
        self.cancel_below(id, CancelReason::ParentCancelled, now)
    }

    fn cancel_below(
        &mut self,
        id: &ExecutionId,
        reason: CancelReason,
        now: Time,
    ) -> Result<(), Error> {
        let children: Vec<_> = self.children(id).map(|child| child.id.clone()).collect();
        children
            .iter()
            .try_for_each(|child| self.cancel(child, reason, id.as_str(), now))
    }

    /// The children of an execution that completed go on; those of one that failed do not.
    pub fn finish(&mut self, id: &ExecutionId, ending: Ending, now: Time) -> Result<(), Error> {
        let node = self.get_mut(id)?;
        if !node.is_live() {
            return Ok(());
        }
        node.ended_at = Some(now);
        node.exit_code = ending.exit_code;
        node.signal = ending.signal;
        node.error = node.error.take().or(ending.error);
        node.usage = ending.usage.or(node.usage);
        node.outcome = ending.outcome;
        node.agent_details = ending.agent_details;
        node.status = match (&node.cancellation, &node.error, node.exit_code) {
            (Some(_), _, _) => Status::Cancelled,
            (None, None, Some(0)) => Status::Completed,
            (None, _, _) => Status::Failed,
        };
        if node.status == Status::Failed {
            self.cancel_below(id, CancelReason::ParentFailed, now)?;
        }
        Ok(())
    }

    /// Starts cancelling executions that are past the session's deadline, or that took too long to launch.
    pub fn expire(&mut self, now: Time) {
        let past = |moment: Option<Time>| moment.is_some_and(|moment| now >= moment);
        for node in &mut self.executions {
            if past(self.session.deadline) {
                node.request_cancel(CancelReason::WallClockExceeded, "deadline", now);
            } else if past(node.start_deadline()) {
                // It keeps its slot and scope until its owner has stopped the launch.
                node.status = Status::Cancelling;
                let message = format!("it had no process after {} s", MAX_QUEUED.as_secs());
                let error = Error::new(Code::ExecutionNeverStarted, message);
                node.error = Some(error.hint("`alp doctor` checks the sandbox and each CLI"));
            }
        }
    }

    /// Ends an execution whose owning process died, which also killed the execution's processes.
    pub fn interrupt(&mut self, id: &ExecutionId, now: Time) -> Result<(), Error> {
        let node = self.get_mut(id)?;
        if !node.is_live() {
            return Ok(());
        }
        node.status = Status::Interrupted;
        node.ended_at = Some(now);
        let message = "the process that ran it was killed, or the machine restarted";
        let error = Error::new(Code::ExecutionInterrupted, message);
        node.error =
            Some(error.hint("what it wrote is still in the workspace: look, then run it again"));
        self.cancel_below(id, CancelReason::ParentFailed, now)
    }
}
