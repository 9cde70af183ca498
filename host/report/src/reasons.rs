//! Why a run ended as it did, in sentences that every kind of report shares.

use alp_model::cost::Cost;
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::{NoteKind, Verdict as Judged};
use alp_model::gate::{Outcome, StopReason, Verdict};
use alp_model::review::Review;
use alp_model::run::{Attempt, EscalationReason, Hop, Run};
use alp_model::text::listed;

const MAX_LISTED: usize = 20;

pub fn duration(milliseconds: u64) -> String {
    match milliseconds {
        0..1000 => format!("{milliseconds} ms"),
        1000..60_000 => format!("{:.1} s", milliseconds as f64 / 1000.0),
        _ => format!(
            "{} min {} s",
            milliseconds / 60_000,
            milliseconds / 1000 % 60
        ),
    }
}

/// Formats a cost, with the part of it that was spent on reviews.
pub fn cost(all: Cost, of_reviews: Cost) -> String {
    match of_reviews == Cost::default() {
        true => all.to_string(),
        false => format!("{all}, of which reviews {of_reviews}"),
    }
}

/// Empty for a chain that was accepted to its end. `stop_detail` is not repeated here.
pub fn reasons(run: &Run) -> Vec<String> {
    let Some(hop) = run.hops.last() else {
        return Vec::new();
    };
    let mut reasons = hop_reasons(hop);
    if run.stop_reason == Some(StopReason::Depth) {
        let next = hop.next.as_deref().unwrap_or_default();
        reasons.push(format!(
            "the limit on links (CCS_DISPATCH_CHAIN_MAX_DEPTH) was reached, so {next} did not run"
        ));
    }
    reasons
}

fn hop_reasons(hop: &Hop) -> Vec<String> {
    let refused = hop
        .escalation
        .is_some_and(|escalation| escalation.reason == EscalationReason::Refused);
    if refused || !matches!(hop.outcome, Outcome::Escalated | Outcome::HardStop) {
        return Vec::new();
    }
    let mut reasons = Vec::from_iter(hop.weather.iter().map(ToString::to_string));
    if hop.weather.is_none()
        && hop
            .escalation
            .is_some_and(|escalation| escalation.reason == EscalationReason::Money)
    {
        reasons.push(format!("max_usd allows no further attempt (spent on this task: {}); `alp gate resume --max-usd N` raises it", hop.cost()));
    }
    match &hop.stage2 {
        Some(review) if let Some(detail) = &review.detail => {
            reasons.push(format!("review: {detail}"))
        }
        review => {
            let last = hop.attempts.last().into_iter();
            reasons.extend(last.flat_map(|attempt| attempt_reasons(attempt, hop.outcome)));
            let reviewed = review.iter().flat_map(|review| &review.criteria);
            let unmet = reviewed.filter(|reviewed| reviewed.verdict != CriterionVerdict::Pass);
            reasons.extend(unmet.map(|reviewed| {
                format!(
                    "review: {} {}: {}",
                    reviewed.ac_id, reviewed.verdict, reviewed.reason
                )
            }));
        }
    }
    reasons.extend(
        hop.attempts
            .last()
            .and_then(|attempt| attempt.hosts().refusal()),
    );
    if reasons.len() > MAX_LISTED {
        let more = reasons.drain(MAX_LISTED..).count();
        reasons.push(format!("and {more} more"));
    }
    reasons
}

fn attempt_reasons(attempt: &Attempt, outcome: Outcome) -> Vec<String> {
    let Some(verdict) = &attempt.verdict else {
        return Vec::new();
    };
    let mut reasons: Vec<_> = verdict.violations.iter().map(ToString::to_string).collect();
    reasons.extend(verdict.worker_error.iter().map(|code| {
        let message = attempt
            .worker
            .iter()
            .flat_map(|worker| &worker.error)
            .map(|error| error.message.trim())
            .next();
        format!(
            "the worker could not run ({code}): {}",
            message.unwrap_or("see executor-output.md")
        )
    }));
    reasons.extend(
        verdict
            .snapshot_error
            .iter()
            .map(|error| format!("the changes are unknown: {error}")),
    );
    // List the criteria only if there is no reason yet: after one of the problems above, their failures add nothing.
    if reasons.is_empty() {
        let decisive = |result: &&CriterionResult| {
            outcome != Outcome::HardStop || result.verdict == CriterionVerdict::HardStop
        };
        reasons.extend(
            attempt
                .criteria
                .iter()
                .filter(decisive)
                .flat_map(CriterionResult::reasons),
        );
    }
    if let Some(tamper) = verdict
        .tamper
        .as_ref()
        .filter(|tamper| reasons.is_empty() && tamper.verdict != Judged::Pass)
    {
        reasons.extend(
            tamper
                .findings
                .iter()
                .map(|finding| format!("tamper: {finding}")),
        );
        reasons.push(match tamper.verdict {
            Judged::Fail => "if the task is meant to change those tests, accept it with `alp gate decide`, or give --may-change-tests",
            _ => "so alp cannot tell if tests were weakened; read the diff before you accept it with `alp gate decide`",
        }.to_owned());
    }
    reasons
}

/// What a reader should know of each hop's last verdict, whatever it was.
pub fn notes(run: &Run) -> Vec<String> {
    run.hops.iter().flat_map(hop_notes).collect()
}

pub(crate) fn hop_notes(hop: &Hop) -> Vec<String> {
    let mut notes = Vec::new();
    notes.extend(hop.written_by.map(|by| {
        format!(
            "task {} appeared during task {by}, and is held to that task's rules",
            hop.hop
        )
    }));
    let Some(verdict) = hop
        .attempts
        .last()
        .and_then(|attempt| attempt.verdict.as_ref())
    else {
        return notes;
    };
    notes.extend(
        verdict
            .notes
            .iter()
            .take(MAX_LISTED)
            .map(ToString::to_string),
    );
    let last = hop.attempts.last().into_iter();
    // Note the question only for accepted work. Otherwise it is already listed as a reason.
    notes.extend(question(hop).filter(|_| hop.outcome == Outcome::Accepted));
    let unshown = hop.stage2.iter().flat_map(Review::unshown);
    notes.extend(unshown.map(|finding| finding.to_string()));
    let workers = hop.attempts.iter().flat_map(|attempt| &attempt.worker);
    notes.extend(
        workers
            .flat_map(|worker| &worker.agent_details.rescued)
            .map(ToString::to_string),
    );
    notes.extend(
        last.flat_map(Attempt::notes)
            .chain(
                hop.merged
                    .iter()
                    .flat_map(|result| &result.notes)
                    .filter(|note| note.kind == NoteKind::ChangedExpectation),
            )
            .filter(|note| {
                !matches!(
                    note.kind,
                    NoteKind::Detail | NoteKind::Summary | NoteKind::Tested
                )
            })
            .map(ToString::to_string),
    );
    if !verdict.left_out.is_empty() {
        notes.push(format!(
            "git ignores these, so they were not judged and are not delivered: {}",
            listed(&verdict.left_out, MAX_LISTED)
        ));
    }
    notes
}

/// The question that the hop's last worker ended with, if any.
fn question(hop: &Hop) -> Option<String> {
    let question = hop
        .attempts
        .last()?
        .worker
        .as_ref()?
        .agent_details
        .question
        .as_ref()?;
    Some(format!("the worker ended with a question: {question}"))
}

/// How the last worker was cut short, if it was.
pub fn worker_stop(run: &Run) -> Option<String> {
    let worker = run.attempts().next_back()?.worker.as_ref()?;
    Some(format!(
        "the worker {}",
        worker.agent_details.stopped_by?.reached()
    ))
}

/// One line for each hop whose probes ran.
pub fn summaries(run: &Run) -> impl Iterator<Item = String> {
    let last = run.hops.iter().filter_map(|hop| hop.attempts.last());
    last.flat_map(|attempt| attempt.notes_of(NoteKind::Summary))
        .map(ToString::to_string)
}

/// Other facts that alp recorded about an attempt, such as its routing, messages and hosts.
pub fn remarks(attempt: &Attempt) -> Vec<String> {
    let mut remarks = Vec::new();
    let hosts = attempt.hosts();
    remarks.extend(
        attempt
            .repro
            .iter()
            .flat_map(|repro| &repro.reason)
            .map(|reason| format!("routed: {reason}")),
    );
    for agent_details in attempt.worker.iter().map(|worker| &worker.agent_details) {
        remarks.extend(
            agent_details
                .stopped_by
                .map(|limit| format!("the worker {}", limit.reached())),
        );
        remarks.extend(
            agent_details
                .messages
                .iter()
                .map(|message| format!("message at {}: {}", message.at, message.text)),
        );
        remarks.extend(
            agent_details
                .held_login
                .then(|| "the worker's sandbox held a real login or key".to_owned()),
        );
    }
    if !hosts.reached.is_empty() {
        remarks.push(format!(
            "hosts reached: {}",
            listed(&Vec::from_iter(&hosts.reached), 50)
        ));
    }
    remarks.extend(hosts.refusal());
    remarks
}

/// Why the attempt at `index` took place.
pub(crate) fn why(hop: &Hop, index: usize) -> String {
    let attempts = &hop.attempts;
    let Some(before) = index.checked_sub(1).map(|index| &attempts[index]) else {
        return "The first attempt.".to_owned();
    };
    let number = before.attempt;
    let sent = hop.sent_back_after(number);
    let sent = Vec::from_iter(sent.map(|it| format!("Sent back by {}: {}", it.by, it.reason)));
    let failures = listed(&attempt_reasons(before, Outcome::Escalated), 3);
    match before.verdict.as_ref().map(|record| record.verdict) {
        _ if !sent.is_empty() => sent.join("\n"),
        _ if attempts[index].repro.is_none() => "The work was judged again.".to_owned(),
        Some(Verdict::Retry) => format!("Attempt {number} failed: {failures}"),
        Some(Verdict::Pass) => format!("Attempt {number} had passed, and was sent back."),
        Some(Verdict::Escalate | Verdict::HardStop) => format!("It was resumed after: {failures}"),
        Some(Verdict::Cancelled) | None => format!("Attempt {number} was cut short."),
    }
}
