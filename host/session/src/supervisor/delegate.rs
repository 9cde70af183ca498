//! From a caller's request to a running child.

use std::sync::{Arc, PoisonError};

use alp_engine::Progress;
use alp_model::ids::RequestId;
use alp_model::run::agent_name;
use alp_model::session::Execution;
use alp_model::text::excerpt;
use alp_store::{now, random};
use anyhow::Result;

use super::run::{Job, draft};
use super::{Identity, Supervisor};
use crate::answers::WARNINGS;
use crate::policy::{self, Caller, DelegationPlan};
use crate::views::ResultView;
use crate::{Delegation, Event, Peer};

impl Supervisor {
    pub fn delegate(
        self: &Arc<Self>,
        caller: &Identity,
        delegation: &Delegation,
        peer: &Peer,
    ) -> Result<ResultView> {
        let plan = self.plan(caller, delegation)?;
        let job = self.admit(caller, plan, delegation)?;
        let Execution {
            id,
            request_id,
            role,
            ..
        } = job.execution.clone();
        let supervisor = self.clone();
        // Run the child on its own thread: it dies with the thread that launched it, and may have to outlive this request.
        std::thread::Builder::new().spawn(move || {
            let id = job.execution.id.clone();
            let mut warnings = Vec::new();
            // Ignore the error: the caller learns of a failure from the execution's record.
            let _ = supervisor.run(job, &mut |progress| {
                if let Progress::Warning(text) = progress {
                    warnings.push(excerpt(text, 1000));
                    let _ = supervisor
                        .service
                        .store
                        .put_document(&id, WARNINGS, &warnings);
                }
            });
        })?;
        let service = self.service_for(caller);
        match request_id {
            Some(request) if !delegation.background => {
                peer.send(Event::Admitted {
                    id: id.clone(),
                    request,
                    role,
                });
                service.wait(&id, delegation.timeout_ms, peer)
            }
            _ => {
                let ignored =
                    "--timeout-ms is ignored with --background; give it to `alp delegation wait`";
                delegation
                    .timeout_ms
                    .iter()
                    .for_each(|_| peer.send(Event::Warning(ignored.to_owned())));
                service.status(&id)
            }
        }
    }

    pub fn plan(&self, caller: &Identity, delegation: &Delegation) -> Result<DelegationPlan> {
        let engine = self.engine()?;
        let tree = self.service.store.tree(&caller.id)?;
        let caller = Caller {
            execution: tree.active_caller(&caller.id)?,
            may_call: &caller.may_call,
        };
        let mut plan = policy::plan(&engine, Some(caller), Some(&self.mode), delegation)?;
        plan.confinement
            .pushes
            .take_if(|found| !self.is_users(found));
        Ok(plan)
    }

    pub fn admit(
        &self,
        caller: &Identity,
        plan: DelegationPlan,
        delegation: &Delegation,
    ) -> Result<Job> {
        let store = &self.service.store;
        let engine = self.service.engine(&plan.confinement.workspace)?;
        let tree = store.tree(&caller.id)?;
        let logged_out = self
            .logged_out
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let limited = self
            .rate_limited
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .clone();
        let mut rested = plan.grant.clone();
        rested.candidates.retain(|one| {
            one.pinned
                || !limited.iter().any(|(name, until)| {
                    *name == agent_name(&one.runtime, one.model.as_deref()) && now() < *until
                })
        });
        let choice = policy::choose_runtime(&engine, &rested, &logged_out)
            .or_else(|_| policy::choose_runtime(&engine, &plan.grant, &logged_out))
            .or_else(|unavailable| {
                // If the delegation also exceeds a ceiling or overlaps another writer, report that instead.
                tree.check_room(&caller.id, &plan.confinement.scope, &store.live()?, now())?;
                Err(unavailable)
            })?;
        let child = Execution {
            request_id: Some(RequestId::from_random(random()?)),
            budget: delegation.budget,
            enforce_budget: delegation.enforce_budget,
            background: delegation.background,
            ..draft(&plan, &choice)?
        };
        let (child, lifeline) = store.admit(&caller.id, child)?;
        Ok(Job::new(
            engine,
            plan,
            choice,
            &tree.session,
            child,
            lifeline,
        ))
    }
}
