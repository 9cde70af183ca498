//! What alp saw of a delegation, and the verdict on it.
//!
//! The facts are recorded when the child ends. Verify commands and evaluators run later, in
//! whichever process first asks, and their answers are kept.

mod collect;
mod files;
mod record;
mod verdict;
mod verify;

use std::path::PathBuf;

use alp_engine::{Engine, RecordedFacts};
use alp_model::evidence::{Decision, Report, Requirement};
use alp_model::ids::{ExecutionId, RequestId, ThreadId};
use alp_model::session::Execution;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, to_value};

pub use record::{record_end, recorder};

use self::collect::Retry;
use self::record::RunRecord;
use crate::{Peer, Service, threads};

/// In an execution's directory.
pub(crate) const PATCH: &str = "changes.patch";
pub(crate) const SNAPSHOTS: &str = "snapshots";

const MAX_REQUIREMENTS: usize = 32;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Request {
    /// Gives a [`Report`].
    Show(ExecutionId),
    /// Gives an [`alp_model::evidence::Ruling`].
    Decide {
        request: RequestId,
        decision: Decision,
        reasons: Vec<String>,
    },
    /// The patch comes as events.
    Diff(ExecutionId),
    /// The transcript comes as events.
    Logs {
        id: ExecutionId,
        follow: bool,
        last_bytes: Option<u64>,
    },
    /// Gives a list of [`threads::ThreadView`]: every one, or those of the project at `directory`.
    Threads {
        all: bool,
        #[serde(with = "alp_model::text::path")]
        directory: PathBuf,
    },
    /// Gives a [`threads::ThreadView`]; with no id, the newest of the project at `directory`.
    Thread {
        id: Option<ThreadId>,
        #[serde(with = "alp_model::text::path")]
        directory: PathBuf,
    },
}

pub(crate) fn answer(service: &Service, request: Request, peer: &Peer) -> Result<Value> {
    Ok(match request {
        Request::Show(id) => to_value(collect::report(
            service,
            &visible(service, &id)?,
            Retry::Everything,
            peer,
        )?)?,
        Request::Decide {
            request,
            decision,
            reasons,
        } => to_value(verdict::decide(
            service, &request, decision, &reasons, peer,
        )?)?,
        Request::Diff(id) => to_value(files::diff(service, &visible(service, &id)?, peer)?)?,
        Request::Logs {
            id,
            follow,
            last_bytes,
        } => to_value(files::logs(
            service,
            &visible(service, &id)?,
            follow,
            last_bytes,
            peer,
        )?)?,
        Request::Threads { all, directory } => {
            to_value(threads::list(service, (!all).then_some(&directory))?)?
        }
        Request::Thread { id, directory } => to_value(threads::show(service, id, &directory)?)?,
    })
}

fn visible(service: &Service, id: &ExecutionId) -> Result<Execution> {
    Ok(service.tree_of(id)?.get(id)?.clone())
}

fn ensure_ended(execution: &Execution) -> Result<(), Error> {
    if !execution.is_live() {
        return Ok(());
    }
    let id = &execution.id;
    Err(
        Error::new(Code::InvalidRequest, format!("{id} is still live"))
            .hint(format!("run `alp delegation wait {id}` first")),
    )
}

pub(crate) fn collect(service: &Service, execution: &Execution, peer: &Peer) -> Result<Report> {
    collect::report(service, execution, Retry::AllButTimeouts, peer)
}

/// Parses them, drops repeats, and refuses an evaluator that could never answer.
pub fn check_requirements(engine: &Engine, given: &[String]) -> Result<Vec<Requirement>> {
    if given.len() > MAX_REQUIREMENTS {
        let message =
            format!("a delegation takes at most {MAX_REQUIREMENTS} evidence requirements");
        return Err(Error::new(Code::InvalidRequest, message)
            .hint("join several checks in one verify command")
            .into());
    }
    let mut required = Vec::new();
    for text in given {
        let requirement = text.parse()?;
        if let Requirement::Plugin(name) = &requirement {
            engine.plugins.has_evaluator(name)?;
        }
        if !required.contains(&requirement) {
            required.push(requirement);
        }
    }
    Ok(required)
}

/// What an evaluator is shown of an ended execution. Nothing runs. For a plain terminal.
pub fn facts(env: &Environment, id: &ExecutionId) -> Result<RecordedFacts> {
    let service = Service::open(env)?;
    let execution = visible(&service, id)?;
    ensure_ended(&execution)?;
    let mut checks = Vec::new();
    for name in verify::required(&execution) {
        checks.extend(verify::kept(&service.store, id, name)?.map(|verified| verified.check));
    }
    Ok(RecordedFacts {
        changes: RunRecord::load(&service.store, &execution)?.changes,
        checks,
    })
}
