//! A parent, or the user, accepts or rejects a child's work, once.

use alp_model::decision::{Choice, Decision};
use alp_model::evidence::DelegationDecision;
use alp_model::ids::RequestId;
use alp_model::{Code, Error};
use anyhow::Result;

use super::collect;
use crate::{Peer, Service};

pub(super) fn decide(
    service: &Service,
    request: &RequestId,
    choice: Choice,
    reasons: &[String],
    peer: &Peer,
) -> Result<DelegationDecision> {
    let decision = Decision::new(choice, reasons, alp_store::now())?;
    let delegation = || {
        service.store.execution_of(request)?.ok_or_else(|| {
            anyhow::Error::from(
                Error::new(
                    Code::ExecutionNotFound,
                    format!("there is no delegation {request}"),
                )
                .hint("give a requestId (req_…); `alp delegation list` shows them"),
            )
        })
    };
    let tree = service.tree_of(&service.caller.clone().map_or_else(delegation, Ok)?)?;
    if let Some(caller) = &service.caller
        && !tree.get(caller)?.status.is_active()
    {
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
    if let Some(caller) = &service.caller
        && child.parent.as_ref() != Some(caller)
    {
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
    if let Some(earlier) = &child.acceptance {
        return Err(earlier.stands(Code::AcceptanceAlreadyDecided, id).into());
    }
    let report = collect(service, child, peer)?;
    let ruling = DelegationDecision {
        request_id: request.clone(),
        execution_id: id.clone(),
        acceptance: Decision {
            evidence_digest: report.digest,
            decided_at: alp_store::now(),
            ..decision
        },
        evaluation: report.evaluation,
        disposition: child.outcome.clone().unwrap_or_default().disposition,
    };
    service.store.put_ruling(&ruling)?;
    Ok(ruling)
}
