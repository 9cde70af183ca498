//! The parts that are about all tasks: the top, the list, and what needs a person.

use alp_model::Time;
use alp_model::gate::{Outcome, StopReason};
use alp_model::queue::State;
use alp_model::text::tail;
use maud::{Markup, html};

use super::{Badge, Page, Subject, look_of, place, plural, prose, sign, text};
use crate::attention::{Concern, tally};
use crate::duration;
use crate::queue::Status;
use crate::task::{Standing, Task};

/// How many lines of a failure's output the overview shows. The task's own page shows all that was kept.
const OUTPUT_LINES: usize = 6;

impl Page<'_> {
    pub(super) fn headline(&self) -> String {
        match self.subject {
            Subject::Queue(status) => {
                let so_far = if status.is_live { " so far" } else { "" };
                let landed = status.count(State::Landed);
                let all = status.items.len();
                format!("{landed} of {all} landed{so_far}")
            }
            Subject::Run(run) => match run.outcome {
                Outcome::Accepted if run.stop_reason != Some(StopReason::EmptyNext) => {
                    "Accepted, but the chain stopped early"
                }
                Outcome::Accepted => "Accepted",
                Outcome::Escalated => "Escalated",
                Outcome::HardStop => "Hard stop",
                Outcome::Cancelled => "Cancelled",
                Outcome::Running => "Running",
                Outcome::Interrupted => "Interrupted",
            }
            .to_owned(),
        }
    }

    /// The badge of the whole queue or run. It is a tick only if every task is done and nothing needs a person.
    fn whole_look(&self) -> Badge {
        match self.attention.is_empty() {
            false => ("warn", "!"),
            true if self.tasks.iter().all(Task::is_done) => ("good", "✓"),
            true => ("busy", ""),
        }
    }

    pub(super) fn top(&self) -> Markup {
        html! {
            a.home href="#overview" { span.brand { "alp" } strong { (text(self.name())) } }
            span.state { (sign(self.whole_look())) (self.headline()) }
            (self.controls())
        }
    }

    pub(super) fn list(&self, open: Option<usize>) -> Markup {
        if !self.has_overview() {
            return html! {};
        }
        let group = |task: &Task| match (self.concerns_of(task).next(), task.is_done()) {
            (Some(_), _) => "Needs you",
            (None, false) => "At work",
            (None, true) => "Ready",
        };
        html! {
            a.row href="#overview" aria-current=[(self.review_state.is_some() && open.is_none()).then_some("page")] {
                span.sign.plain aria-hidden="true" { "≡" } span.name { "Overview" }
            }
            @for tasks in self.in_order().chunk_by(|a, b| group(a) == group(b)) {
                h2 { (group(tasks[0])) span.count { (tasks.len()) } }
                @for task in tasks {
                    a.row.read[self.is_read(task)] href={ "#task-" (task.index) } aria-current=[(open == Some(task.index)).then_some("page")] {
                        (sign(self.look(task)))
                        span.name { (prose(&task.title())) }
                        small {
                            (self.label(task))
                            @if self.is_read(task) { " · read" }
                            @if self.unsent(task) > 0 { " · " b { (self.unsent(task)) " unsent" } }
                        }
                    }
                }
            }
        }
    }

    /// A short label for the task: its most urgent concern, its grade or its state.
    fn label(&self, task: &Task) -> String {
        match (self.concerns_of(task).next(), task.standing()) {
            (_, standing @ (Standing::Running | Standing::Rejected | Standing::Blocked)) => {
                standing.to_string().to_lowercase()
            }
            (Some(concern), _) => concern.kind.name().to_owned(),
            _ if task.is_done() => task.proof().grade.to_string(),
            (_, standing) => standing.to_string().to_lowercase(),
        }
    }

    pub(super) fn overview(&self) -> Vec<Markup> {
        let calm = self.in_order().into_iter();
        let calm = calm.filter(|task| self.concerns_of(task).next().is_none());
        let (done, at_work): (Vec<&Task>, _) = calm.partition(|task| task.is_done());
        let same = |a: &Concern, b: &Concern| (a.kind, a.index) == (b.kind, b.index);
        vec![
            self.summary(),
            self.news(None),
            html! { @if !self.attention.is_empty() { section {
                h2 { "Needs you" }
                div.card { @for concerns in self.attention.chunk_by(same) {
                    @let task = &self.tasks[concerns[0].index];
                    div.entry {
                        (self.link(task, look_of(concerns[0].kind), concerns[0].kind.name()))
                        @for concern in concerns.iter().take(3) { (said(concern, OUTPUT_LINES)) }
                        @if concerns.len() > 3 { p.muted { "and " (concerns.len() - 3) " more" } }
                    }
                } }
            } } },
            html! { @for (title, tasks) in [("At work", at_work), ("Ready", done)] { @if !tasks.is_empty() { section {
                h2 { (title) }
                div.card { @for task in tasks { div.entry {
                    (self.link(task, self.look(task), &self.label(task)))
                    p.muted { @if task.is_done() { (prose(&task.proof().reason)) } @else { (prose(&super::history::activity(task))) } }
                } } }
            } } } },
            match self.subject {
                Subject::Queue(status) => timeline(self, status),
                Subject::Run(_) => html! {},
            },
        ]
    }

    fn link(&self, task: &Task, look: Badge, label: &str) -> Markup {
        html! { a href={ "#task-" (task.index) } {
            (sign(look)) span.name { (prose(&task.title())) } span.pill.(look.0) { (label) }
        } }
    }

    fn summary(&self) -> Markup {
        html! { section.summary {
            h1 { (self.headline()) }
            p.lead {
                @match self.whole_look().0 {
                    "warn" => { "Needs you: " (tally(&self.attention)) "." },
                    "good" => "Nothing needs you.",
                    _ => "Nothing needs you so far.",
                }
            }
            p.facts { @match self.subject {
                Subject::Queue(status) => {
                    @let queue = &status.queue;
                    span { "on " code { (text(queue.branch_name())) } }
                    span { (duration(queue.started_at.until(self.end_of(status)).as_millis() as u64)) }
                    span { "cost " (crate::cost(status.cost(), status.review_cost())) }
                },
                Subject::Run(run) => {
                    span { (plural(run.hops.len(), "task")) }
                    span { "cost " (crate::cost(run.cost(), run.review_cost())) }
                },
            } }
            @if let Subject::Queue(status) = self.subject {
                @if let Some(why) = &status.queue.stopped { p.remark.warn { "It stopped early: " (prose(why)) } }
                @if let Some(standing) = status.queue.standing() { p.remark.busy { (prose(&standing)) } }
                @if self.review_state.is_none() { p.muted { "Next: " code.quoted { (text(&status.next())) } } }
            }
        } }
    }

    fn end_of(&self, status: &Status) -> Time {
        let last = status.items.iter().filter_map(|item| item.ended_at).max();
        match status.is_live {
            true => self.now,
            false => status
                .queue
                .ended_at
                .max(last)
                .unwrap_or(status.queue.started_at),
        }
    }
}

/// A concern, with the last `lines` of its output.
pub(super) fn said(concern: &Concern, lines: usize) -> Markup {
    let output = text(&concern.output);
    let start = output
        .rmatch_indices('\n')
        .nth(lines - 1)
        .map_or(0, |(at, _)| at + 1);
    html! {
        p.said { (place(&concern.finding)) (prose(&concern.finding.message)) }
        @if !output.is_empty() { pre { (tail(&output[start..], lines.saturating_mul(400))) } }
    }
}

fn timeline(page: &Page, status: &Status) -> Markup {
    let start = status.queue.started_at;
    let end = page.end_of(status);
    let whole = start.until(end).as_secs_f64().max(0.001);
    let percent = |time: std::time::Duration| {
        format!("{:.1}%", (100.0 * time.as_secs_f64() / whole).max(0.4))
    };
    html! { section { details {
        summary { h2 { "Timeline" } }
        div.card.timeline { @for task in &page.tasks {
            @if let Some((item, began)) = task.item.and_then(|item| Some((item, item.started_at?))) {
                @let length = began.until(item.ended_at.unwrap_or(end));
                span.name { (text(task.id)) }
                svg class=(page.look(task).0) aria-hidden="true" { rect x=(percent(start.until(began))) width=(percent(length)) height="100%" rx="3" {} }
                small { (duration(length.as_millis() as u64)) }
            }
        } }
    } } }
}
