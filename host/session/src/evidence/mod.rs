//! What alp saw of a delegation, and the verdict on it.
//!
//! The facts are recorded when the child ends. Verify commands and evaluators run later, in
//! whichever process first asks, and their answers are kept.

mod collect;
mod files;
mod judging;
mod record;
mod review;
mod verdict;
mod verify;

use alp_engine::RecordedFacts;
use alp_model::evidence::Report;
use alp_model::ids::ExecutionId;
use alp_model::session::Execution;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;
use serde_json::{Value, to_value};

pub(crate) use record::{Recording, record_end};

use self::judging::Retry;
use self::record::RunRecord;
use crate::{EvidenceRequest, Peer, Service, threads};

/// This and `SNAPSHOTS` are names in an execution's directory.
pub(crate) const PATCH: &str = "changes.patch";
pub(crate) const SNAPSHOTS: &str = "snapshots";

pub(crate) fn answer(service: &Service, request: EvidenceRequest, peer: &Peer) -> Result<Value> {
    Ok(match request {
        EvidenceRequest::Show(id) => to_value(collect::report(
            service,
            &visible(service, &id)?,
            Retry::Everything,
            peer,
        )?)?,
        EvidenceRequest::Decide {
            request,
            decision,
            reasons,
        } => to_value(verdict::decide(
            service, &request, decision, &reasons, peer,
        )?)?,
        EvidenceRequest::Diff(id) => {
            to_value(files::diff(service, &visible(service, &id)?, peer)?)?
        }
        EvidenceRequest::Logs {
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
        EvidenceRequest::Threads { all, directory } => {
            to_value(threads::list(service, (!all).then_some(&directory))?)?
        }
        EvidenceRequest::Thread { id, directory } => {
            to_value(threads::show(service, id, &directory)?)?
        }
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
        work: alp_plugins::contract::Work {
            disposition: execution.disposition().map(Into::into),
            ..Default::default()
        },
        changes: RunRecord::load(&service.store, &execution)?.changes,
        checks,
    })
}
