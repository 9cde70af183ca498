//! A task's attempts: why each happened, what came of it, and what it cost.

use alp_model::gate::Verdict;
use alp_model::run::{Attempt, agent_name};
use alp_model::usage::Usage;
use maud::{Markup, html};

use super::{place, proof, prose, text};
use crate::reasons::{duration, remarks, why};
use crate::task::{Standing, Task};

/// A sentence that says what an unfinished task is doing now.
pub fn activity(task: &Task) -> String {
    let reason = task.item.and_then(|item| item.reasons.first());
    let last = task
        .attempts()
        .last()
        .filter(|_| task.standing() == Standing::Running);
    let Some(attempt) = last else {
        let plain = match task.standing() {
            Standing::Running => "It is starting.",
            _ => "It waits for its turn.",
        };
        return reason.map_or(plain.to_owned(), String::clone);
    };
    let doing = match (&attempt.worker, &attempt.verdict, attempt.worker_name()) {
        (None, None, Some(worker)) => format!("{worker} is working"),
        (_, None, _) => "alp is checking and reviewing the work".to_owned(),
        (_, Some(record), _) if record.verdict == Verdict::Pass => "it has passed".to_owned(),
        _ => "it has ended".to_owned(),
    };
    format!("Attempt {}: {doing}.", attempt.attempt)
}

pub fn section(task: &Task) -> Markup {
    let attempts = task.attempts();
    html! { @if !attempts.is_empty() { section {
        h2 { "Attempts" }
        div.card { @for (index, attempt) in attempts.iter().enumerate() {
            @let (tone, word) = match attempt.verdict.as_ref().map(|record| record.verdict) {
                Some(Verdict::Pass) => ("good", "passed"),
                Some(Verdict::Retry) => ("bad", "sent back"),
                Some(Verdict::Escalate) => ("warn", "escalated"),
                Some(Verdict::HardStop) => ("bad", "hard stop"),
                Some(Verdict::Cancelled) => ("idle", "cancelled"),
                None => ("idle", "no verdict"),
            };
            details.attempt {
                summary {
                    strong { (attempt.attempt) }
                    span.what {
                        @if let Some(hop) = task.hop { span.said { (prose(&why(hop, index))) } }
                        small {
                            (text(&attempt.worker_name().unwrap_or("no worker".to_owned())))
                            @if let Some(worker) = &attempt.worker { " · " (duration(worker.duration_ms)) " · cost " (attempt.cost()) }
                        }
                    }
                    span.pill.(tone) { (word) }
                }
                (agent_details(attempt, index + 1 == attempts.len()))
            }
        } }
    } } }
}

/// An attempt's details. The last attempt's results and closing words are left out, since the page shows them further up.
fn agent_details(attempt: &Attempt, is_last: bool) -> Markup {
    let verdict = attempt.verdict.iter();
    let weakenings = verdict
        .clone()
        .flat_map(|it| &it.tamper)
        .flat_map(|it| &it.findings);
    let words = attempt
        .worker
        .iter()
        .flat_map(|it| &it.agent_details.closing_words);
    html! { div.more {
        @if !is_last { (proof::results(&attempt.criteria, attempt.review.as_ref())) }
        @for finding in verdict.flat_map(|it| &it.violations).chain(weakenings) { p.said { (place(finding)) (prose(&finding.message)) } }
        @for words in words.filter(|_| !is_last) { h4 { "The worker's claim" } blockquote tabindex="0" { (prose(words)) } }
        @for remark in remarks(attempt) { p.muted { (prose(&remark)) } }
        @if let Some(worker) = &attempt.worker { p.muted { "Worker: exit " (worker.exit_code) (usage(&worker.usage)) } }
        @if let Some(review) = &attempt.review { p.muted {
            "Reviewer: " (text(&agent_name(&review.executor, review.model.as_deref()))) " · cost " (review.agent_details.cost()) (usage(&review.usage))
        } }
        @if let Some(tree) = attempt.tree() { p.muted { "Tree: " code { (text(&tree.0)) } } }
    } }
}

fn usage(usage: &Usage) -> String {
    let counts = [
        (usage.input_tokens, "tokens in"),
        (usage.output_tokens, "out"),
        (usage.cache_read_tokens, "from the cache"),
        (usage.cache_write_tokens, "to the cache"),
        (usage.tool_calls, "tool calls"),
    ];
    let said =
        |(count, what): (Option<u64>, &str)| Some(format!(" · {} {what}", thousands(count?)));
    counts.into_iter().filter_map(said).collect()
}

fn thousands(count: u64) -> String {
    match count / 1000 {
        0 => count.to_string(),
        rest => format!("{},{:03}", thousands(rest), count % 1000),
    }
}
