//! Answers every request that launches nothing, for one caller.

use std::time::{Duration, Instant};

use alp_model::ids::ExecutionId;
use alp_model::session::{CancelReason, Execution, PRINCIPAL, Status, Tree};
use alp_model::{Code, Error};
use alp_settings::roles;
use alp_store::{WaitOutcome, now};
use anyhow::{Context, Result};
use serde_json::{Value, to_value};

use crate::views::{ListedDelegation, ResultView, TreeView};
use crate::{Event, Peer, Request, Service, evidence};

const FIRST_HEARTBEAT: Duration = Duration::from_secs(5);
const HEARTBEAT: Duration = Duration::from_secs(30);
/// The files that `cleanup` leaves in an execution's directory, since the evidence needs them.
const KEPT_FILES: [&str; 3] = [evidence::PATCH, evidence::SNAPSHOTS, alp_engine::PLANTED];
/// The names of the documents that hold an execution's answer and what its launch warned of.
pub(crate) const OUTPUT: &str = "output";
pub(crate) const WARNINGS: &str = "warnings";

impl Service {
    pub(crate) fn answer(&self, request: Request, peer: &Peer) -> Result<Value> {
        Ok(match request {
            Request::Delegate(delegation) => {
                // Report bad settings or an untrusted role before the missing parent.
                let engine = self.engine(&self.env.cwd)?;
                roles::require_trust(&self.home, &engine.project, &delegation.role)?;
                return Err(Self::parent_required().into());
            }
            Request::Gate(_) => {
                return Err(Self::parent_required().into());
            }
            Request::List { limit } => to_value(self.list(limit)?)?,
            Request::Status(id) => to_value(self.status(&id)?)?,
            Request::Wait { id, timeout_ms } => to_value(self.wait(&id, timeout_ms, peer)?)?,
            Request::Tree(id) => to_value(self.tree(id)?)?,
            Request::Cancel(id) => to_value(self.cancel(&id)?)?,
            Request::Say { id, text } => to_value(self.say(&id, &text)?)?,
            Request::Cleanup(id) => to_value(self.cleanup(&id)?)?,
            Request::Evidence(request) => evidence::answer(self, request, peer)?,
        })
    }

    fn list(&self, limit: Option<u32>) -> Result<Vec<ListedDelegation>> {
        let Some(caller) = &self.caller else {
            return ListedDelegation::all(&self.store.all(limit)?, &self.store);
        };
        let executions = self.store.tree(caller)?.executions;
        let older = limit.map_or(0, |limit| executions.len().saturating_sub(limit as usize));
        ListedDelegation::all(&executions[older..], &self.store)
    }

    fn tree(&self, id: Option<ExecutionId>) -> Result<TreeView> {
        let id = match id.or_else(|| self.caller.clone()) {
            Some(id) => id,
            None => {
                let none = || {
                    Error::new(Code::ExecutionNotFound, "nothing has run yet")
                        .hint("open a session with `alp`")
                };
                self.store.all(Some(1))?.pop().ok_or_else(none)?.session
            }
        };
        Ok(TreeView::new(&self.tree_of(&id)?, id))
    }

    pub(crate) fn status(&self, id: &ExecutionId) -> Result<ResultView> {
        self.result(&self.tree_of(id)?, id)
    }

    fn result(&self, tree: &Tree, id: &ExecutionId) -> Result<ResultView> {
        let mut view = ResultView::new(tree.get(id)?, self.store.document(id, OUTPUT)?);
        view.warnings = self.store.document(id, WARNINGS)?.unwrap_or_default();
        if let Some(caller) = &self.caller {
            view.allowance = Some(tree.allowance(tree.get(caller)?));
        }
        Ok(view)
    }

    pub(crate) fn wait(
        &self,
        id: &ExecutionId,
        timeout_ms: Option<u64>,
        peer: &Peer,
    ) -> Result<ResultView> {
        let tree = self.tree_of(id)?;
        let awaited = tree.get(id)?;
        let caller_is_below = |caller| tree.lineage(caller).any(|up| up.id == *id);
        if awaited.is_live() && self.caller.as_ref().is_some_and(caller_is_below) {
            let error = Error::new(
                Code::InvalidRequest,
                format!("{id} is the caller, or above it"),
            );
            return Err(error.hint("wait only for work that you delegated").into());
        }
        let attached = || -> Result<bool> {
            let is_parent = self.caller.is_some() && awaited.parent == self.caller;
            Ok(is_parent && !self.store.tree(id)?.get(id)?.background)
        };
        match self.sleep_until_end(awaited, timeout_ms.map(Duration::from_millis), peer)? {
            WaitOutcome::Ended => self.final_result(id, peer),
            WaitOutcome::TimedOut => {
                let hint = if attached()? {
                    self.cancel(id)?;
                    "it is cancelled; with --background a child outlasts a wait".to_owned()
                } else {
                    format!("it goes on; `alp delegation wait {id}` waits again")
                };
                let message = format!(
                    "{id} did not end within {} ms",
                    timeout_ms.unwrap_or_default()
                );
                Err(Error::new(Code::ExecutionTimeout, message)
                    .hint(hint)
                    .into())
            }
            WaitOutcome::Abandoned => {
                // If the caller is the interactive agent, the user pressed Esc, so cancel.
                // Otherwise the caller timed out, so keep the work running.
                if attached()? && self.caller == self.on_screen {
                    self.cancel(id)?;
                } else if attached()? {
                    self.store.update(id, |tree| {
                        tree.get_mut(id)?.background = true;
                        Ok(())
                    })?;
                }
                anyhow::bail!("the caller is gone")
            }
        }
    }

    fn sleep_until_end(
        &self,
        awaited: &Execution,
        timeout: Option<Duration>,
        peer: &Peer,
    ) -> Result<WaitOutcome> {
        let id = &awaited.id;
        let began = Instant::now();
        let mut pause = FIRST_HEARTBEAT;
        loop {
            let left = timeout.map_or(Duration::MAX, |timeout| {
                timeout.saturating_sub(began.elapsed())
            });
            let waited = self.store.wait(id, Some(pause.min(left)), peer.hangup())?;
            if waited != WaitOutcome::TimedOut || left <= pause {
                return Ok(waited);
            }
            let usage = self.store.tree(id)?.get(id)?.usage;
            peer.send(Event::Heartbeat {
                id: id.clone(),
                elapsed_ms: awaited.created_at.until(now()).as_millis().try_into()?,
                tool_calls: usage.and_then(|usage| usage.tool_calls),
            });
            pause = HEARTBEAT;
        }
    }

    fn final_result(&self, id: &ExecutionId, peer: &Peer) -> Result<ResultView> {
        let tree = self.tree_of(id)?;
        let ended = tree.get(id)?;
        let evidence = evidence::collect(self, ended, peer)?.summary();
        Ok(self.result(&tree, id)?.with_evidence(ended, evidence))
    }

    /// The tree that holds `id`. Fails if the caller is in a session and did not start `id`, directly or not.
    fn tree_to_change(&self, id: &ExecutionId, verb: &str) -> Result<Tree> {
        let tree = self.tree_of(id)?;
        match &self.caller {
            Some(caller) if !tree.descendants(caller).any(|node| node.id == *id) => {
                let message = format!("{caller} cannot {verb} {id}, which is not below it");
                let hint = format!("the user can {verb} any execution from a plain terminal");
                Err(Error::new(Code::ExecutionNotOwned, message)
                    .hint(hint)
                    .into())
            }
            _ => Ok(tree),
        }
    }

    pub(crate) fn cancel(&self, id: &ExecutionId) -> Result<ResultView> {
        self.tree_to_change(id, "cancel")?;
        let by = self.caller.as_ref().map_or(PRINCIPAL, ExecutionId::as_str);
        let tree = self.store.update(id, |tree| {
            tree.cancel(id, CancelReason::UserRequest, by, now())?;
            Ok(tree.clone())
        })?;
        for node in tree.descendants(id).chain([tree.get(id)?]) {
            self.store.wait(&node.id, None, None)?;
        }
        self.status(id)
    }

    fn say(&self, id: &ExecutionId, text: &str) -> Result<ResultView> {
        self.tree_to_change(id, "speak to")?;
        let directory = self.home.execution(id);
        let is_starting = || {
            Ok::<_, anyhow::Error>(matches!(
                self.store.tree(id)?.get(id)?.status,
                Status::Preparing | Status::Queued
            ))
        };
        while is_starting()? {
            self.store.wait(id, Some(Duration::from_millis(50)), None)?;
        }
        alp_engine::say(&directory, text)?;
        self.status(id)
    }

    fn cleanup(&self, id: &ExecutionId) -> Result<ResultView> {
        let tree = self.tree_to_change(id, "clean up")?;
        if tree.get(id)?.is_live() {
            let error = Error::new(Code::InvalidRequest, format!("{id} is still live"));
            return Err(error.hint("wait for it or cancel it first").into());
        }
        let entries = self
            .home
            .execution(id)
            .read_dir()
            .into_iter()
            .flatten()
            .flatten();
        for entry in
            entries.filter(|entry| !KEPT_FILES.iter().any(|kept| entry.file_name() == *kept))
        {
            let path = entry.path();
            let removed = alp_workspace::remove_tree(&path);
            // Another cleanup may have been quicker.
            if path.symlink_metadata().is_ok() {
                removed.with_context(|| format!("cannot remove {}", path.display()))?;
            }
        }
        self.result(&tree, id)
    }
}
