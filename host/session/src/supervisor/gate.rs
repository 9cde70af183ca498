//! The gate inside a session: each attempt is a delegation by whoever called it.

use std::path::Path;
use std::sync::Arc;

use alp_engine::{Admitted, Assignment, CheckAccess, Engine, Launcher, Role, Stop, react_during};
use alp_model::network::Network;
use alp_model::scope::WriteScope;
use alp_model::session::{CancelReason, WORKER, check_workspace};
use alp_model::{Code, Error};
use alp_plugins::contract::Tool;
use alp_settings::task::{Agent, Task};
use alp_store::now;
use alp_workspace::Repository;
use anyhow::Result;
use rustix::event::PollFlags;
use serde_json::Value;

use super::run::Job;
use super::{Identity, Supervisor};
use crate::{Delegation, Event, Peer, policy};

/// The role that examines work.
const REVIEWER: &str = "review";

pub(super) struct Delegating {
    pub supervisor: Arc<Supervisor>,
    pub caller: Identity,
}

impl Supervisor {
    /// Answers a call to the gate. The work stops when the client disconnects, or shuts down its end of the socket to cancel.
    pub fn gate(self: &Arc<Self>, caller: &Identity, call: Value, peer: &Peer) -> Result<Value> {
        let launcher = Delegating {
            supervisor: self.clone(),
            caller: caller.clone(),
        };
        let service = &self.service;
        peer.until_gone(|stop| {
            (self.gate)(
                &service.env,
                &service.store,
                call,
                &launcher,
                stop,
                &|event| peer.send(Event::Gate(event)),
            )
        })
    }
}

fn delegation(assignment: &Assignment) -> Result<Delegation, Error> {
    let workspace = &assignment.confinement.workspace;
    let scope = &assignment.confinement.scope;
    let mut task = Delegation {
        task: assignment.prompt.to_owned(),
        workspace: workspace.clone(),
        ..Delegation::default()
    };
    if let Some(mounted_copy) = &assignment.confinement.mounted_copy {
        // Policy checks the delegation against the matching directory in the checkout, not in the copy.
        task.workspace = mounted_copy.at.join(
            workspace
                .strip_prefix(&mounted_copy.directory)
                .unwrap_or(Path::new("")),
        );
    }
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
    if assignment.confinement.mounted_copy.is_some() {
        return Ok(Delegation {
            role: WORKER.into(),
            ..task
        });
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

impl Delegating {
    fn job(&self, assignment: Assignment) -> Result<Job> {
        let delegation = delegation(&assignment)?;
        let mut plan = self.supervisor.plan(&self.caller, &delegation)?;
        let is_isolated = assignment.confinement.mounted_copy.is_some();
        plan.is_isolated = is_isolated;
        let mut job = self.supervisor.admit(&self.caller, plan, &delegation)?;
        let spec = &mut job.spec;
        let asked = assignment.confinement;
        spec.prompt = delegation.task;
        spec.log = assignment.log;
        spec.timeout = assignment.timeout;
        spec.max_usd = assignment.max_usd;
        spec.continues = assignment
            .continues
            .map(|id| job.engine.home.execution(&id));
        if is_isolated {
            spec.confinement.workspace = asked.workspace;
            spec.confinement.scope = asked.scope;
            spec.confinement.mounted_copy = asked.mounted_copy;
        }
        spec.confinement.pushes = None;
        spec.confinement.options.silence_timeout_sec = asked.options.silence_timeout_sec;
        spec.confinement.options.network = asked
            .options
            .network
            .filter(|mode| mode.0 == Network::Closed)
            .or(spec.confinement.options.network.take());
        spec.confinement.hidden.extend(asked.hidden);
        spec.confinement.hide_workspace |= asked.hide_workspace;
        spec.confinement.rules = asked.rules;
        spec.confinement.quarantine = asked.quarantine;
        spec.variables.extend(assignment.variables);
        if assignment.role == Role::Reviewer {
            // The reviewer gets only its prompt, with no role instructions or memory.
            // It needs `Edit` to write its answer and scripts.
            spec.instructions.clear();
            spec.tools
                .extend((!spec.tools.contains(&Tool::Edit)).then_some(Tool::Edit));
            spec.confinement.memory.clear();
        }
        Ok(job)
    }
}

impl Delegating {
    /// Checks a queued task.
    /// Its work lands on a branch, so the caller must be allowed to have a worker write the whole workspace.
    fn fit_queued(&self, task: &mut Task, workspace: &Path) -> Result<()> {
        if !task.rivals.is_empty() {
            let error = task
                .source
                .fault("execution_policy.best_of", "is refused inside a session");
            return Err(error
                .hint("remove it, or run the queue from a plain terminal")
                .into());
        }
        Repository::discover(workspace)?
            .iter()
            .try_for_each(|repository| self.may_commit_in(repository))?;
        let whole = Delegation {
            role: WORKER.into(),
            task: task.goal.clone(),
            workspace: workspace.to_owned(),
            ..Delegation::default()
        };
        for excluded in self
            .supervisor
            .plan(&self.caller, &whole)?
            .confinement
            .scope
            .exclusions
        {
            task.forbidden_paths
                .push(format!("./{}", excluded.strip_prefix(workspace)?.display()));
        }
        Ok(())
    }
}

impl Launcher for Delegating {
    fn engine(&self, workspace: &Path) -> Result<Arc<Engine>> {
        let service = &self.supervisor.service;
        let id = &self.caller.id;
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

    fn delegates(&self) -> bool {
        true
    }

    fn has_room_for(&self, agents: usize) -> Result<()> {
        let tree = self.supervisor.service.store.tree(&self.caller.id)?;
        let remaining = tree.allowance(tree.get(&self.caller.id)?).remaining;
        // Let a single task through even with none left: the refusal of its delegation gives a better error.
        if agents <= remaining.max(1) {
            return Ok(());
        }
        let message =
            format!("the work needs {agents} delegations, and the caller has {remaining} left");
        Err(Error::new(Code::ChainInvalid, message)
            .hint("run fewer tasks, or run them from a plain terminal")
            .into())
    }

    fn may_read(&self, path: &Path) -> Result<()> {
        self.engine(path.parent().unwrap_or(path))
            .and_then(|engine| Ok(policy::check_granted(&engine, path)?))
    }

    fn may_commit_in(&self, repository: &Repository) -> Result<()> {
        if self.supervisor.is_users(repository) {
            return Ok(());
        }
        let message = format!(
            "{} is not the repository that the session was opened in",
            repository.work_tree.display()
        );
        Err(Error::new(Code::WorkspaceNotGranted, message)
            .hint("the user can run the queue from a plain terminal")
            .into())
    }

    fn fit(
        &self,
        task: &mut Task,
        engine: &Engine,
        workspace: &Path,
        sandboxed: bool,
    ) -> Result<CheckAccess> {
        if !sandboxed {
            let error = Error::new(
                Code::GateNotInSession,
                "--no-sandbox is not available inside a session",
            );
            return Err(error
                .hint("drop it, or run the gate from a plain terminal")
                .into());
        }
        let runs_commands = |agent: &&Agent| {
            engine
                .plugins
                .describe(&agent.executor)
                .is_ok_and(|found| found.runs_commands)
        };
        if let Some(agent) = task.agents().find(runs_commands) {
            let error = task.source.fault(
                &agent.key,
                format!("`{}` is refused inside a session", agent.executor),
            );
            return Err(error
                .hint("remove `executor`: the router picks the runtime")
                .into());
        }
        if task.is_queued {
            self.fit_queued(task, workspace)?;
        } else if task.isolated {
            let error = task.source.fault(
                "scope.isolation",
                "a worktree would lie outside the session's workspace",
            );
            return Err(error
                .hint("remove it, or run the gate from a plain terminal")
                .into());
        }
        if task.names_agents() {
            let ignored = "executor, model, ladder and reviewer are ignored inside a session, where the router chooses";
            task.warnings
                .push(format!("{}: {ignored}", task.source.file.display()));
        }
        task.leave_agents_to_router();
        if task.options.clone().unwidened() != task.options {
            let error = task.source.fault("scope", "inside a session a task cannot set hosts, ports, env or limits, or open the network");
            return Err(error.hint("the user can set them in taskDefaults").into());
        }
        // The checks get no write scope: they are the caller's own commands, and the caller may not write.
        Ok(CheckAccess {
            scope: Some(WriteScope::default()),
            inherits_variables: false,
            toolchain: engine.toolchain(workspace)?,
        })
    }

    fn admit(
        &self,
        _: &Engine,
        assignment: Assignment,
        stop: &Stop,
        work: &mut dyn FnMut(Admitted) -> Result<()>,
    ) -> Result<Result<(), Error>> {
        let job = match self.job(assignment) {
            Ok(job) => job,
            Err(refusal) => return Ok(Err(Error::of(refusal.as_ref()))),
        };
        let execution = job.execution.clone();
        let cancel = || {
            let id = &execution.id;
            let by = self.caller.id.as_str();
            let marked = self.supervisor.service.store.update(id, |tree| {
                Ok(tree.cancel(id, CancelReason::UserRequest, by, now())?)
            });
            if let Err(error) = marked {
                tracing::error!("cannot cancel {id}: {error:#}");
            }
        };
        // Cancelling the gate cancels the delegation, and the other way round.
        let attended = self.supervisor.attend(job, |own_stop, run| {
            let admitted = Admitted {
                executor: execution.runtime.clone(),
                model: execution.model.clone(),
                execution: Some(execution.id.clone()),
                run,
            };
            react_during(stop, PollFlags::IN, cancel, || {
                react_during(
                    own_stop,
                    PollFlags::IN,
                    || stop.trigger(),
                    || work(admitted),
                )
            })
        });
        attended.map(Ok)
    }
}
