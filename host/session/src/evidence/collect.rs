//! Turning a run's record into a report: verify commands first, then one evaluator per requirement.

use std::fs::File;

use alp_engine::Engine;
use alp_fs::own;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::{Finding, Judgement, NoteKind, Verdict};
use alp_model::evidence::{
    Boundary, EvidenceSource, Fact, Item, Judged, Presence, Provenance, Report, Requirement,
};
use alp_model::session::Execution;
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_model::{judgement, redact};
use alp_store::{Subject, now};
use alp_workspace::Changes;
use anyhow::{Context, Result};

use super::ensure_ended;
use super::judging::{DelegationCheck, Retry};
use super::record::RunRecord;
use super::verify::{self, Verified};
use crate::{Peer, Service};

const MAX_FINDINGS: usize = 100;
const MAX_FINDING_CHARS: usize = 1000;

pub(super) fn report(
    service: &Service,
    execution: &Execution,
    retry: Retry,
    peer: &Peer,
) -> Result<Report> {
    ensure_ended(execution)?;
    let store = &service.store;
    let id = &execution.id;
    let runs_something =
        |it: &Requirement| matches!(it, Requirement::Verify(_) | Requirement::Review);
    let _turn = execution
        .required_evidence
        .iter()
        .any(runs_something)
        .then(|| take_turn(service, execution))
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

/// Locks the execution's directory, so that each command runs only once when two processes ask for evidence together.
fn take_turn(service: &Service, execution: &Execution) -> Result<File> {
    let directory = service.home.execution(&execution.id);
    let lock = || {
        own::create_dir_all(&directory)?;
        let handle = own::open(&directory)?;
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
    let settled = |requirement: &Requirement| {
        let mut known = earlier.into_iter().flat_map(|report| &report.requirements);
        known.find(|judged| judged.name == *requirement && judged.status != Presence::Unknown)
    };
    // Keep the verify commands even when they are settled, since evaluators read the results of all of them.
    let open = execution.required_evidence.iter().filter(|requirement| {
        matches!(requirement, Requirement::Verify(_)) || settled(requirement).is_none()
    });
    let open: Vec<_> = open.collect();
    let (judgements, verified) = judge(service, execution, &record, &open, retry, peer)?;
    let fresh = |name: &Requirement| {
        let mut result = CriterionResult {
            ac_id: name.to_string(),
            ..CriterionResult::default()
        };
        let found = open
            .iter()
            .zip(&judgements)
            .find(|(open, _)| **open == name);
        found
            .into_iter()
            .for_each(|(_, found)| result.take(bounded(found.clone())));
        result
    };
    let required = &execution.required_evidence;
    let results = required
        .iter()
        .map(|name| settled(name).map_or_else(|| fresh(name), Judged::result));
    let judgement = judgement::Judgement {
        base: record.changes.as_ref().and_then(Changes::base).cloned(),
        tree: record.changes.as_ref().map(Changes::tree).cloned(),
        ..judgement::Judgement::of(&Vec::from_iter(results), &[])
    };
    service
        .store
        .put_judgement(Subject::Delegation(&execution.id), &judgement)?;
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
        required,
        &judgement,
        items,
        completeness,
        now(),
    ))
}

/// Opens a new engine each time, since the user may have fixed the settings after the session began.
fn open_engine(service: &Service, execution: &Execution) -> Result<Engine> {
    let workspace = &execution.workspace;
    // Fail if the workspace is gone, or `Engine::open` would pick whatever project lies above it.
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
    let usage = execution.usage.unwrap_or_default();
    let budget = execution.budget;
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
        .seen(EvidenceSource::Transcript, counted),
        Fact::Boundary { boundary }.seen(EvidenceSource::RuntimeEvent, Provenance::Observed),
    ]
}

/// One judgement for each of `required`, and what is known of each verify command.
fn judge(
    service: &Service,
    execution: &Execution,
    record: &RunRecord,
    required: &[&Requirement],
    retry: Retry,
    peer: &Peer,
) -> Result<(Vec<Judgement>, Vec<Verified>)> {
    if required.is_empty() {
        return Ok(Default::default());
    }
    let store = &service.store;
    let engine = match open_engine(service, execution) {
        Ok(engine) => engine,
        Err(error) => {
            let kept = verify::required(execution)
                .filter_map(|name| verify::kept(store, &execution.id, name).transpose());
            return Ok((
                vec![Judgement::unknown(Error::of(error.as_ref()).to_string()); required.len()],
                kept.collect::<Result<_>>()?,
            ));
        }
    };
    let trial = DelegationCheck {
        store,
        engine: &engine,
        execution,
        changes: record.changes.as_ref(),
        peer,
    };
    let (report, verified) = trial.run(required, retry)?;
    let judgements = report.results.iter().cloned().map(|result| {
        let own = verified
            .iter()
            .find(|verified| verified.check.id == result.ac_id);
        explained(result, own, record)
    });
    let mut judgements = Vec::from_iter(judgements);
    if let Some(place) = required.iter().position(|it| **it == Requirement::Review) {
        judgements.remove(place);
        let has_passed = judgements.iter().all(|it| it.verdict == Verdict::Pass);
        let review = match (has_passed, &service.launcher) {
            (false, _) => {
                Judgement::unknown("only work that meets its other requirements is reviewed")
            }
            (true, None) => Judgement::unknown(
                "only the session's own agent can start a review, with `alp delegation evidence`",
            ),
            (true, Some(launcher)) => trial.review(&**launcher, &report)?,
        };
        judgements.insert(place, review);
    }
    Ok((judgements, verified))
}

/// A criterion's result, with what its caller needs in order to act on it.
fn explained(result: CriterionResult, own: Option<&Verified>, record: &RunRecord) -> Judgement {
    let mut judgement = result.judgement();
    match own.map(|own| (&own.violations[..], &own.item.fact)) {
        Some((violations @ [_, ..], _)) => {
            judgement = Judgement::new(
                Verdict::HardStop,
                violations.iter().map(Finding::new).collect(),
            )
        }
        Some((_, Fact::VerifySkipped(skipped))) => judgement = Judgement::unknown(&skipped.detail),
        Some((_, Fact::Verify(verify))) if judgement.verdict == Verdict::Fail => {
            let end = alp_model::text::tail(&verify.tail, MAX_FINDING_CHARS / 2);
            judgement.findings = vec![Finding::new(format!(
                "{} exited with {}",
                verify.command_id, verify.exit_code
            ))];
            judgement.findings.extend(
                (!end.trim().is_empty()).then(|| Finding::new(format!("its output ends: {end}"))),
            );
        }
        Some(_)
            if let Some(tamper) = own
                .and_then(|own| own.tamper.clone())
                .filter(|_| judgement.verdict == Verdict::Pass) =>
        {
            let notes = tamper
                .notes
                .iter()
                .filter(|note| note.kind != NoteKind::Detail)
                .map(|note| Finding::new(note.to_string()));
            judgement = Judgement::new(
                tamper.verdict,
                tamper.findings.iter().cloned().chain(notes).collect(),
            );
        }
        None if judgement.verdict == Verdict::Unknown && record.changes.is_none() => {
            let notes = record.items.iter().filter_map(|item| match &item.fact {
                Fact::Change(change) => change.note.clone(),
                _ => None,
            });
            judgement.findings.splice(..0, notes.map(Finding::new));
        }
        _ => {}
    }
    judgement
}

/// Redacts and shortens the findings, since they quote the repository and are passed to another agent.
fn bounded(mut judgement: Judgement) -> Judgement {
    let more = judgement.findings.len().saturating_sub(MAX_FINDINGS);
    judgement.findings.truncate(MAX_FINDINGS);
    for finding in &mut judgement.findings {
        finding.message = excerpt(&redact(&finding.message), MAX_FINDING_CHARS);
    }
    judgement
        .findings
        .extend((more > 0).then(|| Finding::new(format!("and {more} more"))));
    judgement
}
