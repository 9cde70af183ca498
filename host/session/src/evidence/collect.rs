//! Turning a run's record into a report: verify commands first, then one evaluator per requirement.

use std::fs::File;

use alp_engine::Engine;
use alp_model::evaluation::{Finding, Judgement, Verdict};
use alp_model::evidence::{
    Boundary, Fact, Item, Judged, Presence, Provenance, Report, Requirement, Source, redact,
};
use alp_model::session::Execution;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_store::now;
use anyhow::{Context, Result};
use serde_json::json;

use super::ensure_ended;
use super::record::RunRecord;
use super::verify::{self, Verified, Verifier};
use crate::{Peer, Service};

const MAX_FINDINGS: usize = 100;
const MAX_FINDING_CHARS: usize = 1000;

/// Which unknown parts are tried again. A known one never is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Everything,
    /// So that `wait` and then `accept` do not sit through the same time-out twice.
    AllButTimeouts,
}

pub(super) fn report(
    service: &Service,
    execution: &Execution,
    retry: Retry,
    peer: &Peer,
) -> Result<Report> {
    ensure_ended(execution)?;
    let (store, id) = (&service.store, &execution.id);
    let _turn = verify::required(execution)
        .next()
        .map(|_| take_turn(service, execution))
        .transpose()?;
    let earlier = store.report(id)?;
    let is_settled = |report: &Report| {
        report
            .requirements
            .iter()
            .all(|judged| judged.status != Presence::Unknown)
    };
    let mut report = match earlier {
        Some(settled) if is_settled(&settled) => settled,
        earlier => match (
            assemble(service, execution, earlier.as_ref(), retry, peer)?,
            earlier,
        ) {
            (fresh, Some(earlier)) if fresh.digest == earlier.digest => earlier,
            (fresh, _) => {
                store.put_report(&fresh)?;
                fresh
            }
        },
    };
    report.acceptance.clone_from(&execution.acceptance);
    Ok(report)
}

/// Held across processes, so that two who ask at once run each command once.
fn take_turn(service: &Service, execution: &Execution) -> Result<File> {
    let directory = service.home.execution(&execution.id);
    let lock = || {
        std::fs::create_dir_all(&directory)?;
        let handle = File::open(&directory)?;
        handle.lock().map(|()| handle)
    };
    lock().with_context(|| format!("cannot lock {}", directory.display()))
}

fn assemble(
    service: &Service,
    execution: &Execution,
    earlier: Option<&Report>,
    retry: Retry,
    peer: &Peer,
) -> Result<Report> {
    let record = RunRecord::load(&service.store, execution)?;
    let mut verified = Vec::new();
    let mut requirements = Vec::new();
    if !execution.required_evidence.is_empty() {
        let engine = open_engine(service, execution);
        for name in verify::required(execution) {
            verified.extend(match &engine {
                Ok(engine) => {
                    let left = record.changes.as_ref().map(|changes| changes.after_tree());
                    Some(
                        Verifier {
                            service,
                            engine,
                            execution,
                            left,
                            retry,
                        }
                        .verify(name, peer)?,
                    )
                }
                Err(_) => verify::kept(&service.store, &execution.id, name)?,
            });
        }
        for requirement in &execution.required_evidence {
            let mut known = earlier.into_iter().flat_map(|report| &report.requirements);
            let known = known
                .find(|judged| judged.name == *requirement && judged.status != Presence::Unknown);
            requirements.push(known.cloned().unwrap_or_else(|| {
                let judgement = match &engine {
                    Ok(engine) => judge(engine, requirement, &record, &verified),
                    Err(error) => Judgement::unknown(Error::of(error.as_ref()).to_string()),
                };
                Judged::new(requirement.clone(), bounded(judgement))
            }));
        }
    }
    let RunRecord {
        mut items,
        completeness,
        ..
    } = record;
    items.extend(verified.into_iter().map(|verified| verified.item));
    items.extend(closing_items(execution, completeness));
    Ok(Report::new(
        execution.id.clone(),
        execution.request_id.clone(),
        requirements,
        items,
        completeness,
        now(),
    ))
}

/// Opened anew each time: the user may have mended the settings since the session began.
fn open_engine(service: &Service, execution: &Execution) -> Result<Engine> {
    let workspace = &execution.workspace;
    // Discovery would otherwise settle on whatever project lies above it.
    if !workspace.is_dir() {
        return Err(Error::new(
            Code::WorkspaceNotFound,
            format!("{} is gone", workspace.display()),
        )
        .into());
    }
    Engine::open(&service.env, workspace)
}

fn closing_items(
    execution: &Execution,
    completeness: alp_model::evidence::Completeness,
) -> [Item; 2] {
    let (usage, budget) = (execution.usage.unwrap_or_default(), execution.budget);
    let counted = if usage == Default::default() {
        Provenance::Unknown
    } else {
        completeness.provenance()
    };
    let boundary = Boundary {
        outcome: execution.status.to_string(),
        history_completeness: completeness,
    };
    [
        Fact::Usage {
            usage,
            budget,
            status: budget.status(&usage),
        }
        .seen(Source::Transcript, counted),
        Fact::Boundary { boundary }.seen(Source::RuntimeEvent, Provenance::Observed),
    ]
}

fn finding(message: String) -> Finding {
    Finding {
        path: None,
        line: None,
        message,
    }
}

fn judge(
    engine: &Engine,
    requirement: &Requirement,
    record: &RunRecord,
    verified: &[Verified],
) -> Judgement {
    let (evaluator, config) = match requirement {
        Requirement::Change => ("change", json!({})),
        Requirement::Verify(id) => ("check", json!({ "id": id })),
        Requirement::NoTamper => {
            let commands: Vec<_> = engine
                .settings
                .verify
                .iter()
                .map(|command| &command.run)
                .collect();
            ("tamper", json!({ "commands": commands }))
        }
        Requirement::Plugin(name) => (name.as_str(), json!({})),
    };
    let own = verified.iter().find(
        |verified| matches!(requirement, Requirement::Verify(id) if *id == verified.check.id),
    );
    match own {
        Some(Verified { violations, .. }) if !violations.is_empty() => {
            return Judgement {
                verdict: Verdict::HardStop,
                findings: violations.iter().cloned().map(finding).collect(),
            };
        }
        Some(Verified {
            item:
                Item {
                    fact: Fact::VerifySkipped(skipped),
                    ..
                },
            ..
        }) => {
            return Judgement::unknown(&skipped.detail);
        }
        _ => {}
    }
    let checks: Vec<_> = verified
        .iter()
        .map(|verified| verified.check.clone())
        .collect();
    let mut judgement = engine.evaluate(evaluator, &config, record.changes.as_ref(), &checks);
    match (judgement.verdict, own.map(|verified| &verified.item.fact)) {
        (Verdict::Fail, Some(Fact::Verify(verify))) if !verify.tail.trim().is_empty() => {
            let end = alp_model::text::tail(&verify.tail, MAX_FINDING_CHARS / 2);
            judgement
                .findings
                .push(finding(format!("its output ends: {end}")));
        }
        (Verdict::Unknown, None) if record.changes.is_none() => {
            let notes = record.items.iter().filter_map(|item| match &item.fact {
                Fact::Change(change) => change.note.clone(),
                _ => None,
            });
            judgement.findings.splice(..0, notes.map(finding));
        }
        _ => {}
    }
    judgement
}

/// Findings quote the repository, and go on to another agent.
fn bounded(mut judgement: Judgement) -> Judgement {
    let more = judgement.findings.len().saturating_sub(MAX_FINDINGS);
    judgement.findings.truncate(MAX_FINDINGS);
    for finding in &mut judgement.findings {
        finding.message = excerpt(&redact(&finding.message), MAX_FINDING_CHARS);
    }
    judgement
        .findings
        .extend((more > 0).then(|| finding(format!("and {more} more"))));
    judgement
}
