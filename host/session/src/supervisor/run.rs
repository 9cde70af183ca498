//! One execution, from its slot to its final record.

use std::os::unix::fs::DirBuilderExt;
use std::sync::{Arc, PoisonError};

use alp_engine::{
    AgentRun, AgentSpec, Confinement, Engine, PLANTED, Progress, RunAgent, SANDBOX_BIN, Stop,
};
use alp_model::agent_details::AgentDetails;
use alp_model::ids::ExecutionId;
use alp_model::redact;
use alp_model::run::{WorkerErrorCode, agent_name};
use alp_model::session::{Ending, Execution, Session};
use alp_model::text::{excerpt, head};
use alp_model::{Code, Error};
use alp_plugins::contract::{McpServer, RouteRequest};
use alp_store::{Lifeline, now, random};
use anyhow::{Context, Result};

use super::monitor::Monitor;
use super::socket::Socket;
use super::{Identity, Supervisor};
use crate::ROUTE_REQUEST;
use crate::TASK;
use crate::answers::OUTPUT;
use crate::evidence::{self, Recording};
use crate::policy::{self, Choice, DelegationPlan};
use alp_model::evidence::Requirement;

/// How long a rate limit is assumed to last if the vendor does not say.
const USUAL_RATE_LIMIT: std::time::Duration = std::time::Duration::from_secs(60);

/// An admitted execution. If it is dropped without being run, it is later marked `interrupted`.
pub struct Job {
    pub engine: Arc<Engine>,
    pub execution: Execution,
    pub spec: AgentSpec,
    may_call: Vec<String>,
    route_request: RouteRequest,
    lifeline: Lifeline,
}

/// The record of an execution that has no place in a tree yet.
pub fn draft(plan: &DelegationPlan, choice: &Choice) -> Result<Execution> {
    let id = ExecutionId::from_random(random()?);
    let confinement = &plan.confinement;
    Ok(Execution {
        scope: if plan.is_isolated {
            Default::default()
        } else {
            confinement.scope.clone()
        },
        runtime: choice.runtime.name.clone(),
        model: choice.model.clone(),
        excerpt: excerpt(
            &redact(head(plan.route_request.task.trim_start(), 8 << 10)),
            200,
        ),
        required_evidence: plan.requirements.clone(),
        ..Execution::new(
            id,
            &plan.grant.role.name,
            confinement.workspace.clone(),
            now(),
        )
    })
}

impl Job {
    pub fn new(
        engine: Arc<Engine>,
        plan: DelegationPlan,
        choice: Choice,
        session: &Session,
        execution: Execution,
        lifeline: Lifeline,
    ) -> Self {
        let instructions = policy::instructions(&engine, &plan, session, &execution);
        let role = plan.grant.role;
        let alp = McpServer {
            name: "alp".into(),
            command: format!("{SANDBOX_BIN}/alp"),
            arguments: vec!["mcp".into()],
        };
        let directory = engine.home.execution(&execution.id);
        let confinement = Confinement {
            quarantine: directory.join(PLANTED),
            ..plan.confinement
        };
        let max_usd = confinement
            .options
            .max_usd
            .as_ref()
            .filter(|_| execution.parent.is_some())
            .map(|limit| limit.0);
        let spec = AgentSpec {
            max_usd,
            instructions,
            model: choice.model,
            effort: choice.effort,
            tools: role.tools,
            mcp_servers: (!role.may_call.is_empty())
                .then_some(alp)
                .into_iter()
                .collect(),
            ..AgentSpec::new(choice.runtime, confinement, directory, plan.prompt)
        };
        Self {
            engine,
            execution,
            spec,
            may_call: role.may_call,
            route_request: plan.route_request,
            lifeline,
        }
    }
}

impl Supervisor {
    /// Blocks until the agent is dead and its end is recorded. The agent dies with this thread.
    pub fn run(self: &Arc<Self>, job: Job, on_progress: &mut dyn FnMut(Progress)) -> Result<()> {
        self.attend(job, |_, run_agent| run_agent(on_progress).map(drop))
    }

    /// Keeps the execution live, and its write scope reserved, while `work` runs.
    /// `work` gets the execution's stop, and a function that runs its agent.
    pub fn attend(
        self: &Arc<Self>,
        job: Job,
        work: impl FnOnce(&Stop, RunAgent) -> Result<()>,
    ) -> Result<()> {
        let Job {
            engine,
            execution,
            mut spec,
            may_call,
            route_request,
            lifeline,
        } = job;
        let store = &self.service.store;
        let id = &execution.id;
        let mut ending = None;
        let identity = Identity {
            id: id.clone(),
            may_call,
            sees_workspace: !spec.confinement.hide_workspace,
        };
        let worked = Monitor::watch(store, id, &lifeline, |monitor| {
            let run_agent = |on_progress: &mut dyn FnMut(Progress)| {
                let directory = &spec.directory;
                let created = std::fs::DirBuilder::new()
                    .recursive(true)
                    .mode(0o700)
                    .create(directory);
                created.with_context(|| format!("cannot create {}", directory.display()))?;
                alp_settings::files::write_json(&directory.join(ROUTE_REQUEST), &route_request)?;
                let supervisor = self.clone();
                let socket = Socket::serve(directory, move |request, peer| {
                    supervisor.answer(&identity, request, peer)
                })?;
                spec.socket = Some(socket.path.clone());
                store.update(id, |tree| Ok(tree.queue(id)?))?;
                if execution.required_evidence.iter().any(|required| {
                    matches!(required, Requirement::Plugin(_) | Requirement::Review)
                }) {
                    store.put_document(id, TASK, &redact(&route_request.task))?;
                }
                let unmountable: Vec<_> = execution
                    .scope
                    .exclusions
                    .iter()
                    .filter(|path| !path.exists())
                    .collect();
                let recording = Recording::begin(&engine, &execution)?;
                let run = engine.run_agent(spec, &monitor.stop, &mut |progress| {
                    monitor.note(progress);
                    on_progress(progress);
                })?;
                let ending = ending.insert(self.ending(&engine, &execution, &run, recording));
                if let Some(path) = unmountable
                    .iter()
                    .find(|path| path.symlink_metadata().is_ok())
                {
                    ending.error = Some(violation(format!(
                        "{}: it is excluded, and was created",
                        path.display()
                    )));
                }
                Ok(run)
            };
            work(&monitor.stop, Box::new(run_agent))
        });
        let ending = ending.unwrap_or_else(|| Ending {
            error: worked
                .as_ref()
                .err()
                .map(|error| execution.start_failed(&Error::of(error.as_ref()))),
            ..Ending::default()
        });
        store.update(id, |tree| Ok(tree.finish(id, ending, now())?))?;
        worked
    }

    fn ending(
        &self,
        engine: &Engine,
        execution: &Execution,
        run: &AgentRun,
        recording: Recording,
    ) -> Ending {
        let store = &self.service.store;
        if run
            .error
            .as_ref()
            .is_some_and(|error| error.code == WorkerErrorCode::Auth)
        {
            let mut logged_out = self
                .logged_out
                .lock()
                .unwrap_or_else(PoisonError::into_inner);
            logged_out.push(execution.runtime.clone());
        }
        if run.error.as_ref().is_some_and(|error| {
            matches!(
                error.code,
                WorkerErrorCode::RateLimit | WorkerErrorCode::Outage
            )
        }) {
            let until = run
                .agent_details
                .rate_limit_ends
                .unwrap_or(now().after(USUAL_RATE_LIMIT));
            self.rate_limited
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .push((
                    agent_name(&execution.runtime, execution.model.as_deref()),
                    until,
                ));
        }
        let recorded = store
            .put_document(&execution.id, OUTPUT, &redact(&run.answer))
            .and_then(|()| evidence::record_end(store, engine, execution, run, recording));
        let unrecorded = recorded
            .as_ref()
            .err()
            .map(|error| Error::of(error.as_ref()));
        let exit_code = match run.ending {
            alp_engine::Ending::Exited(code) => Some(code),
            alp_engine::Ending::TimedOut | alp_engine::Ending::Stopped => None,
        };
        Ending {
            exit_code,
            // A sandbox reports a signal as a shell does.
            signal: exit_code.map_or(Some(signal_hook::consts::SIGKILL), |code| {
                (129..160).contains(&code).then_some(code - 128)
            }),
            error: failure(execution, run).or(unrecorded),
            usage: Some(run.usage).filter(|usage| *usage != alp_model::usage::Usage::default()),
            outcome: recorded.ok(),
            // Leave out the closing words, since the whole answer is stored as the execution's output.
            agent_details: Some(AgentDetails {
                closing_words: None,
                ..run.agent_details.clone()
            }),
        }
    }
}

fn violation(message: String) -> Error {
    Error::new(Code::SandboxViolation, message)
        .hint("look at that path before you run git or alp there")
}

fn failure(execution: &Execution, run: &AgentRun) -> Option<Error> {
    if !run.violations.is_empty() {
        let all: Vec<_> = run.violations.iter().map(ToString::to_string).collect();
        return Some(violation(head(&all.join("; "), 4000).to_owned()));
    }
    let runtime = &execution.runtime;
    if run.ending == alp_engine::Ending::TimedOut {
        return Some(Error::new(
            Code::ExecutionTimeout,
            format!("{runtime} passed its time limit"),
        ));
    }
    if let Some(limit) = run.agent_details.stopped_by {
        return Some(
            Error::new(
                Code::BudgetExceeded,
                format!("{runtime} {}", limit.reached()),
            )
            .hint("the user can raise it in taskDefaults"),
        );
    }
    if let (Some(why), None) = (&run.agent_details.cut_short, &run.error) {
        return Some(
            Error::new(Code::ExecutionFailed, format!("{runtime} {why}")).hint(
                "its work is unfinished: give it a smaller task, or word the task another way",
            ),
        );
    }
    let error = run.error.as_ref()?;
    let hint = match error.code {
        WorkerErrorCode::Auth if execution.parent.is_none() => {
            format!("log in to {runtime}, or put another CLI first in the `runtimes` setting")
        }
        WorkerErrorCode::Auth => format!(
            "the session now skips {runtime}: delegate again to use another CLI, or ask the user to log in"
        ),
        WorkerErrorCode::RateLimit | WorkerErrorCode::Outage => "try again later".to_owned(),
        WorkerErrorCode::ModelNotFound => {
            "choose another model under `modes` in the settings; `alp mode show` lists them"
                .to_owned()
        }
        _ => format!(
            "`alp delegation logs {}` shows what it printed, and `alp doctor` checks the CLI",
            execution.id
        ),
    };
    let failure = Error::new(
        Code::RuntimeFailed,
        format!("{runtime}: {}: {}", error.code, redact(&error.message)),
    )
    .hint(hint);
    Some(if error.code.never_started() {
        execution.start_failed(&failure)
    } else {
        failure
    })
}
