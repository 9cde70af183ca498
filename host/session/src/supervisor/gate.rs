//! The gate inside a session: each attempt is a delegation by whoever called it.

use std::path::Path;
use std::sync::Arc;

use alp_engine::{Engine, Progress, Stop, react_during};
use alp_gate::{Assignment, Launched, Launcher, Role};
use alp_model::session::{CancelReason, WORKER, check_workspace};
use alp_model::{Code, Error};
use alp_store::now;
use alp_workspace::Recorder;
use anyhow::Result;
use rustix::event::PollFlags;
use serde::Serialize;
use serde_json::Value;

use super::{Identity, Supervisor};
use crate::{Delegation, Event, Peer, policy};

/// The role that judges a gate's guidance criteria.
const REVIEWER: &str = "review";

/// `alp_gate::run` or `alp_gate::check`.
type Work<T> = fn(
    &alp_settings::Environment,
    &alp_gate::Request,
    &dyn Launcher,
    &Stop,
    alp_gate::OnEvent,
) -> Result<T>;

struct Delegating<'a> {
    supervisor: &'a Arc<Supervisor>,
    caller: &'a Identity,
}

impl Supervisor {
    /// The chain stops when its client leaves, or closes its end to ask for that.
    pub fn gate<T: Serialize>(
        self: &Arc<Self>,
        work: Work<T>,
        caller: &Identity,
        request: &alp_gate::Request,
        peer: &Peer,
    ) -> Result<Value> {
        let (launcher, stop) = (
            Delegating {
                supervisor: self,
                caller,
            },
            Stop::new()?,
        );
        let work = || {
            work(&self.service.env, request, &launcher, &stop, &mut |event| {
                peer.send(Event::Gate(event))
            })
        };
        let answer = match peer.hangup() {
            Some(client) => react_during(client, PollFlags::RDHUP, || stop.trigger(), work)?,
            None => work()?,
        };
        Ok(serde_json::to_value(answer)?)
    }
}

fn delegation(assignment: &Assignment) -> Result<Delegation, Error> {
    let (workspace, scope) = (
        &assignment.confinement.workspace,
        &assignment.confinement.scope,
    );
    let task = Delegation {
        task: assignment.prompt.to_owned(),
        workspace: workspace.clone(),
        ..Delegation::default()
    };
    if assignment.role == Role::Reviewer {
        return Ok(Delegation {
            role: REVIEWER.into(),
            ..task
        });
    }
    // A delegation with no write scope would get the whole workspace.
    if !scope.is_writer() {
        let error = Error::new(
            Code::WriteScopeNotFound,
            "the task leaves the worker nothing to write",
        );
        return Err(error.hint("widen scope.allowed_paths"));
    }
    let inside = |path: &&std::path::PathBuf| scope.roots.iter().any(|root| path.starts_with(root));
    let exclude_scope = scope.exclusions.iter().filter(inside).cloned().collect();
    Ok(Delegation {
        role: WORKER.into(),
        write_scope: scope.roots.clone(),
        exclude_scope,
        ..task
    })
}

impl Launcher for Delegating<'_> {
    fn in_session(&self) -> bool {
        true
    }

    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>> {
        let (service, id) = (&self.supervisor.service, &self.caller.id);
        check_workspace(workspace, service.store.tree(id)?.active_caller(id)?)?;
        if !self.caller.sees_workspace {
            let error = Error::new(
                Code::WorkspaceNotGranted,
                "the caller's role has no workspace, so it cannot run criteria there",
            );
            return Err(error.hint("report what you need to your caller").into());
        }
        let engine = service.engine(workspace)?;
        policy::check_granted(&engine, workspace)?;
        Ok(engine)
    }

    fn run_agent(
        &self,
        _: &Engine,
        assignment: &Assignment,
        recorder: Option<&mut Recorder>,
        stop: &Stop,
        on_progress: &mut dyn FnMut(Progress),
    ) -> Result<Launched> {
        let Self { supervisor, caller } = *self;
        let delegation = delegation(assignment)?;
        let plan = supervisor.plan(caller, &delegation)?;
        let mut job = supervisor.admit(caller, plan, &delegation)?;
        let spec = &mut job.spec;
        spec.prompt = delegation.task;
        spec.log.clone_from(&assignment.log);
        spec.timeout = assignment.timeout;
        spec.confinement
            .hidden
            .extend_from_slice(&assignment.confinement.hidden);
        spec.confinement.hide_workspace |= assignment.confinement.hide_workspace;
        if assignment.role == Role::Reviewer {
            // It judges from its prompt alone, and answers in the gate's form.
            spec.instructions.clear();
            spec.tools.clear();
            spec.confinement.memory.clear();
        }
        let execution = job.execution.clone();
        let cancel = || {
            let (id, by) = (&execution.id, caller.id.as_str());
            let marked = supervisor.service.store.update(id, |tree| {
                Ok(tree.cancel(id, CancelReason::UserRequest, by, now())?)
            });
            if let Err(error) = marked {
                tracing::error!("cannot cancel {id}: {error:#}");
            }
        };
        let run = react_during(stop, PollFlags::IN, cancel, || {
            supervisor.run(job, recorder, on_progress)
        })?;
        Ok(Launched {
            executor: execution.runtime,
            model: execution.model,
            execution: Some(execution.id),
            run,
        })
    }
}
