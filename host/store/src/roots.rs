//! A writer outside any session, such as a gate attempt from a plain terminal. It has no ceilings,
//! but it holds its scope against other writers, is listed, and can be cancelled.

use std::path::PathBuf;

use alp_model::ids::ExecutionId;
use alp_model::scope::WriteScope;
use alp_model::session::{Ending, Execution, Status, Tree, WORKER};
use alp_model::text::excerpt;
use anyhow::Result;

use crate::{LifelineListener, Store, now, random};

#[derive(Clone, Debug)]
pub struct RootSpec {
    pub workspace: PathBuf,
    pub scope: WriteScope,
    pub runtime: String,
    pub model: Option<String>,
    pub task: String,
}

/// A running writer outside any session. If it is dropped without [`Self::finish`], it is later marked `interrupted`.
pub struct RootExecution {
    store: Store,
    id: ExecutionId,
    _listening: LifelineListener,
}

impl Store {
    /// Fails with `WRITE_SCOPE_OVERLAP`, leaving nothing, if a live writer holds part of the scope.
    /// `on_cancel` runs on another thread when someone cancels the execution.
    pub fn admit_root(
        &self,
        spec: RootSpec,
        on_cancel: impl Fn() + Send + 'static,
    ) -> Result<RootExecution> {
        let id = ExecutionId::from_random(random()?);
        let mut tree = Tree::open(Execution {
            scope: spec.scope,
            runtime: spec.runtime,
            model: spec.model,
            excerpt: excerpt(&spec.task, 200),
            ..Execution::new(id.clone(), WORKER, spec.workspace, now())
        });
        tree.session.deadline = None;
        tree.start(&id, now())?;
        let store = self.clone();
        let watched = id.clone();
        let listening = self.open_session(&tree)?.on_nudge(move || {
            // A nudge is only sent to cancel, so cancel even if the record cannot be read.
            let status = store.update(&watched, |tree| Ok(tree.root().status));
            if status.unwrap_or(Status::Cancelling) == Status::Cancelling {
                on_cancel();
            }
        })?;
        Ok(RootExecution {
            store: self.clone(),
            id,
            _listening: listening,
        })
    }
}

impl RootExecution {
    pub fn id(&self) -> &ExecutionId {
        &self.id
    }

    /// Records a cancellation that came another way, such as Ctrl-C.
    pub fn mark_cancelled(&self) -> Result<()> {
        use alp_model::session::{CancelReason, PRINCIPAL};
        self.store.update(&self.id, |tree| {
            Ok(tree.cancel(&self.id, CancelReason::UserRequest, PRINCIPAL, now())?)
        })
    }

    /// Frees the scope, and gives the final status.
    pub fn finish(self, ending: Ending) -> Result<Status> {
        self.store.update(&self.id, |tree| {
            tree.finish(&self.id, ending, now())?;
            Ok(tree.root().status)
        })
    }
}
