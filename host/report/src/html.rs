//! One self-contained page. Every value goes through maud's escaping, and the page's policy
//! forbids scripts and requests besides.

use alp_model::cost::Cost;
use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::evaluation::{Finding, NoteKind};
use alp_model::gate::{Outcome, StopReason, Verdict};
use alp_model::redact;
use alp_model::text::printable;
use alp_model::usage::Usage;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::diff::Diff;
use crate::directory::PATCH;
use crate::reasons::{duration, notes, reasons, remarks, worker_stop};
use alp_model::run::agent_name;
use alp_model::run::{Attempt, Hop, Run, Worker};

const STYLE: &str = include_str!("style.css");
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

pub fn html(run: &Run) -> String {
    let last_diff = |hop: &Hop| Diff::read(&hop.attempts.last()?.dir.join(PATCH));
    let diffs: Vec<_> = run.hops.iter().map(last_diff).collect();
    let body = html! {
        (banner(run, &diffs))
        @for (hop, diff) in run.hops.iter().zip(&diffs) { (hop_section(hop, diff.as_ref(), run.hops.len())) }
    };
    page(
        &format!("{} · {}", outcome_look(run.outcome).2, run.chain_id),
        body,
    )
}

pub(crate) fn page(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (text(title)) }
                style { (PreEscaped(STYLE)) }
            }
            body { main {
                (body)
                footer { "Made by alp from what it saw for itself. No claim of a worker's is on this page, but for a question that it ended with." }
            } }
        }
    };
    page.into_string()
}

pub(crate) fn text(text: &str) -> String {
    printable(&redact(text)).into_owned()
}

/// A message, with its backquoted parts set as code.
pub(crate) fn prose(message: &str) -> Markup {
    let message = text(message);
    if message.matches('`').count() % 2 == 1 {
        return html! { (message) };
    }
    html! { @for (index, part) in message.split('`').enumerate() { @if index % 2 == 1 { code.quoted { (part) } } @else { (part) } } }
}

/// Its colour, sign and name.
fn outcome_look(outcome: Outcome) -> (&'static str, &'static str, &'static str) {
    match outcome {
        Outcome::Accepted => ("good", "✓", "Accepted"),
        Outcome::Escalated => ("warn", "!", "Escalated"),
        Outcome::HardStop => ("bad", "✕", "Hard stop"),
        Outcome::Cancelled => ("idle", "–", "Cancelled"),
        Outcome::Running => ("idle", "…", "Running"),
        Outcome::Interrupted => ("idle", "–", "Interrupted"),
    }
}

fn plural(count: usize, one: &str, many: &str) -> String {
    format!("{count} {}", if count == 1 { one } else { many })
}

fn thousands(count: Option<u64>) -> String {
    let Some(count) = count else {
        return "–".to_owned();
    };
    match count / 1000 {
        0 => count.to_string(),
        rest => format!("{},{:03}", thousands(Some(rest)), count % 1000),
    }
}

fn counts(usage: &Usage) -> [Option<u64>; 5] {
    [
        usage.input_tokens,
        usage.output_tokens,
        usage.cache_read_tokens,
        usage.cache_write_tokens,
        usage.tool_calls,
    ]
}

fn banner(run: &Run, diffs: &[Option<Diff>]) -> Markup {
    let (colour, sign, name) = outcome_look(run.outcome);
    let attempts: Vec<_> = run.hops.iter().flat_map(|hop| &hop.attempts).collect();
    let last: Vec<_> = run
        .hops
        .iter()
        .filter_map(|hop| hop.attempts.last())
        .collect();
    let judged: Vec<_> = last
        .iter()
        .flat_map(|attempt| &attempt.criteria)
        .filter(|result| result.guidance.is_none() && result.verdict != CriterionVerdict::Guidance)
        .collect();
    let passed = judged
        .iter()
        .filter(|result| result.verdict == CriterionVerdict::Pass)
        .count();
    let open_findings: usize = last.iter().map(|attempt| findings_of(attempt).len()).sum();
    let files: Vec<_> = diffs
        .iter()
        .flatten()
        .flat_map(|diff| &diff.files)
        .collect();
    let workers: Vec<_> = attempts
        .iter()
        .flat_map(|attempt| &attempt.worker)
        .collect();
    let checking = attempts
        .iter()
        .flat_map(|attempt| &attempt.criteria)
        .filter_map(|result| result.duration_ms);
    let time = workers
        .iter()
        .map(|worker| worker.duration_ms)
        .chain(checking)
        .sum();
    let reviews = run
        .hops
        .iter()
        .flat_map(|hop| &hop.stage2)
        .map(|review| &review.usage);
    let usages = workers.iter().map(|worker| &worker.usage).chain(reviews);
    let tokens = usages
        .flat_map(|usage| counts(usage).into_iter().take(4).flatten())
        .reduce(u64::saturating_add);
    let stopped_early =
        run.outcome == Outcome::Accepted && run.stop_reason != Some(StopReason::EmptyNext);
    html! {
        header.banner.(colour) {
            div.headline {
                span.sign aria-hidden="true" { (sign) }
                div {
                    h1 { (name) @if stopped_early { ", but the chain stopped early" } }
                    p.muted {
                        code { (text(&run.chain_id)) }
                        @for worker in run.workers() { " · " (text(&worker)) }
                        @if let Some(started) = &run.started_at { " · " (text(&started.replacen('T', " ", 1))) }
                        @if let Some(tree) = run.tree() { " · tree " code { (text(&tree.0)) } }
                        @if !run.sandbox { " · " strong { "no sandbox" } }
                    }
                }
            }
            ul.reasons {
                @for reason in reasons(run).iter().chain(&run.stop_detail) { li { (prose(reason)) } }
                @if run.outcome == Outcome::Accepted && open_findings > 0 {
                    li { "The criteria passed, but the checks may have been weakened: read the findings." }
                }
                @for note in worker_stop(run).into_iter().chain(notes(run)) { li.muted { (prose(&note)) } }
                @if let Some(decision) = run.decision() {
                    li { strong { @if decision.accepts() { "Accepted" } @else { "Rejected" } " by a person" }
                        @for reason in &decision.reasons { ": " (text(reason)) } }
                }
            }
            dl.figures {
                div { dt { "Criteria passed" } dd { (passed) small { " of " (judged.len()) } } }
                div { dt { "Attempts" } dd { (attempts.len()) @if run.hops.len() > 1 { small { " in " (run.hops.len()) " hops" } } } }
                div { dt { "Open findings" } dd.alert[open_findings > 0] { (open_findings) } }
                div { dt { (plural(files.len(), "file", "files")) " changed" } dd {
                    ins { "+" (files.iter().map(|file| file.added).sum::<usize>()) }
                    del { "−" (files.iter().map(|file| file.removed).sum::<usize>()) }
                } }
                div { dt { "Time" } dd { (duration(time)) } }
                div { dt { "Tokens" } dd { (thousands(tokens)) } }
                div { dt { "Cost" } dd { (run.cost()) } }
            }
        }
    }
}

fn hop_section(hop: &Hop, diff: Option<&Diff>, hops: usize) -> Markup {
    let (colour, _, name) = outcome_look(hop.outcome);
    let findings: Vec<_> = hop
        .attempts
        .iter()
        .rev()
        .flat_map(|attempt| {
            findings_of(attempt)
                .into_iter()
                .map(|found| (attempt.attempt, found))
        })
        .collect();
    let open = hop
        .attempts
        .iter()
        .rfind(|attempt| attempt.verdict.is_some())
        .map(findings_of)
        .unwrap_or_default();
    let is_open = |finding: &Finding| {
        open.iter()
            .any(|(_, _, still)| (&still.path, &still.message) == (&finding.path, &finding.message))
    };
    html! {
        section.hop {
            h2 { @if hops > 1 { span.muted { "Hop " (hop.hop) " " } } (text(&hop.task_id)) @if hops > 1 { span.pill.(colour) { (name) } } }
            p.goal { (text(&hop.goal)) }
            @if !hop.attempts.is_empty() {
                h3 { "Criteria" }
                (criteria_table(hop))
            }
            @if !findings.is_empty() {
                h3 { "Findings" }
                ul.card.findings { @for (attempt, (colour, source, finding)) in &findings { li {
                    span.pill.(colour) { (text(source)) }
                    span.message {
                        @if let Some(path) = &finding.path { code { (text(path)) @if let Some(line) = finding.line { ":" (line) } } " " }
                        (prose(&finding.message))
                    }
                    span.muted { "attempt " (attempt) @if !is_open(finding) { " · since undone" } }
                } } }
            }
            @if let Some(diff) = diff {
                h3 { "Diff" }
                (diff.render())
            }
            @if hop.attempts.iter().any(|attempt| attempt.worker.is_some()) {
                h3 { "Usage" }
                (usage_table(hop))
            }
            @for attempt in &hop.attempts { @for line in remarks(attempt) {
                p.muted { "Attempt " (attempt.attempt) ": " (text(&line)) }
            } }
        }
    }
}

/// Each with its colour and who found it.
fn findings_of(attempt: &Attempt) -> Vec<(&'static str, &str, &Finding)> {
    let mut found = Vec::new();
    if let Some(verdict) = &attempt.verdict {
        found.extend(
            verdict
                .violations
                .iter()
                .map(|finding| ("bad", "scope", finding)),
        );
        found.extend(
            verdict
                .tamper
                .iter()
                .flat_map(|tamper| &tamper.findings)
                .map(|finding| ("warn", "tamper", finding)),
        );
    }
    for result in &attempt.criteria {
        found.extend(
            result
                .findings
                .iter()
                .map(|finding| (criterion_look(result.verdict).0, &*result.ac_id, finding)),
        );
    }
    found.extend(attempt.notes().map(|note| match note.kind {
        NoteKind::ChangedExpectation => ("warn", "changed expectation", &note.finding),
        NoteKind::HooksNotRun => ("warn", "hooks", &note.finding),
        NoteKind::Flaky => ("warn", "flaky", &note.finding),
        NoteKind::Summary => ("idle", "probes", &note.finding),
        NoteKind::Tested => ("idle", "tested", &note.finding),
        NoteKind::Note | NoteKind::Detail => ("idle", "note", &note.finding),
    }));
    found
}

fn criterion_look(verdict: CriterionVerdict) -> (&'static str, &'static str) {
    match verdict {
        CriterionVerdict::Pass => ("good", "✓ pass"),
        CriterionVerdict::Fail => ("bad", "✕ fail"),
        CriterionVerdict::HardStop => ("bad", "✕ hard stop"),
        CriterionVerdict::Error => ("warn", "? unknown"),
        CriterionVerdict::NeedsPerson => ("warn", "! needs a person"),
        CriterionVerdict::Guidance => ("idle", "not judged"),
    }
}

fn criteria_table(hop: &Hop) -> Markup {
    let mut rows: Vec<&CriterionResult> = Vec::new();
    for result in hop
        .attempts
        .iter()
        .rev()
        .flat_map(|attempt| &attempt.criteria)
    {
        if rows.iter().all(|row| row.ac_id != result.ac_id) {
            rows.push(result);
        }
    }
    html! {
        div.card { table.criteria {
            thead { tr {
                th { "Criterion" }
                @for attempt in &hop.attempts { th { "Attempt " (attempt.attempt) small { (text(&attempt.worker_name().unwrap_or_default())) } } }
            } }
            tbody { @for row in rows { (criterion_row(hop, row)) } }
            tfoot { tr {
                th { "Verdict" }
                @for attempt in &hop.attempts { td { @match attempt.verdict.as_ref().map(|file| file.verdict) {
                    Some(verdict @ Verdict::Pass) => strong.verdict.good { (verdict) },
                    Some(verdict @ Verdict::HardStop) => strong.verdict.bad { (verdict) },
                    Some(verdict) => strong.verdict.warn { (verdict) },
                    None => span.muted { "none" },
                } } }
            } }
        } }
    }
}

fn criterion_row(hop: &Hop, row: &CriterionResult) -> Markup {
    let results: Vec<_> = hop
        .attempts
        .iter()
        .map(|attempt| {
            (
                attempt.attempt,
                attempt
                    .criteria
                    .iter()
                    .find(|result| result.ac_id == row.ac_id),
            )
        })
        .collect();
    let reviewed = hop
        .stage2
        .iter()
        .flat_map(|review| &review.criteria)
        .find(|reviewed| reviewed.ac_id == row.ac_id);
    let last = hop.attempts.last().map(|attempt| attempt.attempt);
    html! {
        tr {
            th {
                (text(&row.ac_id)) span.about { (text(&row.text)) }
                @if let Some(command) = &row.cmd { code.command { (text(command.trim_end())) } }
                @if let Some(plugin) = &row.plugin { code.command { "plugin: " (text(plugin)) } }
                @if let Some(guidance) = &row.guidance { span.guidance { (text(guidance)) } }
                @if let Some(reviewed) = reviewed { span.guidance { strong { "Reviewer: " } (text(&reviewed.reason)) } }
                @for (attempt, result) in &results {
                    @if let Some(result) = result.filter(|result| !(result.stdout_tail.is_empty() && result.stderr_tail.is_empty())) {
                        details.output open[Some(*attempt) == last && result.verdict != CriterionVerdict::Pass] {
                            summary { "Output of attempt " (attempt) }
                            @for stream in [&result.stdout_tail, &result.stderr_tail] { @if !stream.is_empty() { pre { (text(stream)) } } }
                        }
                    }
                }
            }
            @for (attempt, result) in &results { td { @if let Some(result) = result {
                @let reviewed = reviewed.filter(|_| Some(*attempt) == last);
                @let (colour, label) = criterion_look(reviewed.map_or(result.verdict, |reviewed| reviewed.verdict));
                span.pill.(colour) { (label) }
                small {
                    @if reviewed.is_some() { "stage 2" }
                    @if result.timed_out { "timed out · " } @else if let Some(code) = result.exit_code.filter(|code| *code != 0) { "exit " (code) " · " }
                    @if let Some(time) = result.duration_ms { (duration(time)) }
                }
            } } }
        }
    }
}

fn usage_table(hop: &Hop) -> Markup {
    let row = |step: String, agent: &str, worker: Option<&Worker>, usage: &Usage, cost: Cost| {
        html! { tr {
            th { (step) }
            td.agent { (text(agent)) }
            td { @if let Some(worker) = worker { (worker.exit_code) } }
            td { @if let Some(worker) = worker { (duration(worker.duration_ms)) } }
            @for count in counts(usage) { td { (thousands(count)) } }
            td { (cost) }
        } }
    };
    html! {
        div.card { table.usage {
            thead { tr { th {} th.agent { "Agent" } @for title in ["Exit", "Time", "Input", "Output", "Cache read", "Cache write", "Tool calls", "Cost"] { th { (title) } } } }
            tbody {
                @for attempt in &hop.attempts { @if let Some(worker) = &attempt.worker {
                    (row(format!("Attempt {}", attempt.attempt), &attempt.worker_name().unwrap_or_default(), Some(worker), &worker.usage, attempt.cost()))
                } }
                @if let Some(review) = &hop.stage2 {
                    (row("Stage 2".to_owned(), &agent_name(&review.executor, review.model.as_deref()), None, &review.usage, review.particulars.cost()))
                }
            }
        } }
    }
}
