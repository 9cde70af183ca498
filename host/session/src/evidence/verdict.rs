//! A parent accepts or rejects a child's work, once.

use alp_model::evidence::{Acceptance, Decision, Ruling, redact};
use alp_model::ids::RequestId;
use alp_model::{Code, Error};
use alp_store::evidence::ensure_undecided;
use anyhow::Result;

use super::collect;
use crate::{Peer, Service};

const MAX_REASONS: usize = 20;
const MAX_REASON_BYTES: usize = 4000;

fn check_reasons(decision: Decision, reasons: &[String]) -> Result<(), Error> {
    let problem = if decision == Decision::Rejected && reasons.is_empty() {
        "a rejection needs a reason".to_owned()
    } else if reasons.iter().any(|reason| reason.trim().is_empty()) {
        "a reason is blank".to_owned()
    } else if reasons.len() > MAX_REASONS
        || reasons.iter().any(|reason| reason.len() > MAX_REASON_BYTES)
    {
        format!("a verdict takes at most {MAX_REASONS} reasons of {MAX_REASON_BYTES} bytes each")
    } else {
        return Ok(());
    };
    Err(Error::new(Code::InvalidRequest, problem)
        .hint("say why in a sentence or two, with --reason <text>"))
}

pub(super) fn decide(
    service: &Service,
    request: &RequestId,
    decision: Decision,
    reasons: &[String],
    peer: &Peer,
) -> Result<Ruling> {
    check_reasons(decision, reasons)?;
    let caller = service
        .caller
        .as_ref()
        .ok_or_else(Service::parent_required)?;
    let tree = service.tree_of(caller)?;
    if !tree.get(caller)?.status.is_active() {
        let error = Error::new(
            Code::ParentNotActive,
            format!("{caller} has ended or is being cancelled"),
        );
        return Err(error.hint("only a running parent gives a verdict").into());
    }
    let child = tree.by_request(request).map_err(|error| {
        error.hint("give the requestId (req_…) of a delegation in this session; `alp delegation list` shows them")
    })?;
    let id = &child.id;
    if child.parent.as_ref() != Some(caller) {
        let error = Error::new(
            Code::AcceptanceNotParent,
            format!("{caller} did not delegate {request}"),
        );
        return Err(error
            .hint("only the execution that delegated it may decide it")
            .into());
    }
    if child.is_live() {
        let error = Error::new(
            Code::AcceptanceSubjectRunning,
            format!("{id} has not ended"),
        );
        return Err(error
            .hint(format!("run `alp delegation wait {id}` first"))
            .into());
    }
    ensure_undecided(id, child.acceptance.as_ref())?;
    let report = collect(service, child, peer)?;
    let ruling = Ruling {
        request_id: request.clone(),
        execution_id: id.clone(),
        acceptance: Acceptance {
            decision,
            evidence_digest: report.digest,
            decided_at: alp_store::now(),
        },
        evaluation: report.evaluation,
        disposition: child.outcome.clone().unwrap_or_default().disposition,
        reasons: reasons
            .iter()
            .map(|reason| redact(reason.trim()).into_owned())
            .collect(),
    };
    service.store.put_ruling(&ruling)?;
    Ok(ruling)
}
