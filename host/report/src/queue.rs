//! A queue, told to people and to programs.

use alp_model::Time;
use alp_model::cost::Cost;
use alp_model::queue::{Item, Queue, State};
use alp_model::text::{head, path_to_text};
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::duration;
use crate::html::{page, prose, text};

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Status {
    pub queue: Queue,
    pub items: Vec<Item>,
    pub is_live: bool,
}

pub fn line(item: &Item) -> String {
    let detail = item
        .commit
        .as_deref()
        .filter(|_| item.state == State::Landed)
        .map(short)
        .or(item.reasons.first().map(String::as_str));
    let cost = (item.cost != Default::default()).then(|| item.cost.to_string());
    let parts = [
        Some(alp_model::text::excerpt(&item.id, 60)),
        cost,
        detail.map(str::to_owned),
        (item.state == State::Landed).then(|| item.proof.to_string()),
    ];
    format!(
        "{:10} {}",
        item.state,
        Vec::from_iter(parts.into_iter().flatten()).join("  ·  ")
    )
}

/// For a shell.
fn quoted(name: &str) -> String {
    shlex::try_quote(name).unwrap_or_default().into_owned()
}

pub fn short(commit: &str) -> &str {
    head(commit, 10)
}

impl Status {
    pub fn cost(&self) -> Cost {
        self.items.iter().map(|item| item.cost).sum()
    }

    pub fn count(&self, state: State) -> usize {
        self.items.iter().filter(|item| item.state == state).count()
    }

    pub fn has_all_landed(&self) -> bool {
        self.count(State::Landed) == self.items.len()
    }

    pub fn summary(&self) -> String {
        let others = [
            State::Escalated,
            State::HardStop,
            State::Blocked,
            State::Running,
            State::Pending,
        ]
        .map(|state| (self.count(state), state));
        let others: String = others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, state)| format!(", {count} {state}"))
            .collect();
        format!(
            "{} of {} landed on {}{others}; cost {}",
            self.count(State::Landed),
            self.items.len(),
            self.queue.branch_name(),
            crate::cost(
                self.cost(),
                self.items.iter().map(|item| item.review_cost).sum()
            )
        )
    }

    /// What a person can do about `item`.
    pub fn next_command(&self, item: &Item) -> Option<String> {
        let resume = format!("alp queue resume {}", quoted(&self.queue.name));
        match (item.state, item.run_name().as_deref().map(quoted)) {
            (State::Landed | State::Running, _) => None,
            (State::Pending, _) => (!self.is_live).then_some(resume),
            (State::Blocked, _) | (_, None) => Some(resume),
            (State::HardStop, Some(run)) => Some(format!("alp gate show {run}")),
            (State::Escalated, Some(run)) if item.was_returned => {
                Some(format!("alp gate resume {run} --rebase && {resume}"))
            }
            (State::Escalated, Some(run)) => {
                Some(format!("alp gate resume {run} --hint '…' && {resume}"))
            }
        }
    }

    pub fn json(&self) -> Value {
        let task = |item: &Item| {
            json!({
                "id": item.id, "state": item.state, "commit": item.commit, "cost_usd": item.cost.total(), "needs": item.needs,
                "proof": item.proof.grade, "proof_reason": item.proof.reason, "review_cost_usd": item.review_cost.total(),
                "run": item.run_name(), "runs": Vec::from_iter(item.runs.iter().filter(|dir| dir.is_absolute()).map(|dir| path_to_text(dir))),
                "reasons": item.reasons, "flaky": Vec::from_iter(item.flaky.iter().map(ToString::to_string)),
                "next": self.next_command(item), "started_at": item.started_at, "ended_at": item.ended_at,
            })
        };
        json!({
            "queue": self.queue.name, "dir": path_to_text(&self.queue.dir), "branch": self.queue.branch_name(), "running": self.is_live,
            "stopped": self.queue.stopped, "max_usd": self.queue.max_usd, "until": self.queue.until,
            "cost_usd": self.cost().total(), "started_at": self.queue.started_at, "ended_at": self.queue.ended_at,
            "tasks": Vec::from_iter(self.items.iter().map(task)),
        })
    }

    pub fn html(&self, now: Time) -> String {
        let (queue, landed) = (&self.queue, self.count(State::Landed));
        let (open, end) = (
            Vec::from_iter(
                self.items
                    .iter()
                    .filter(|item| !matches!(item.state, State::Landed | State::Running)),
            ),
            queue.ended_at.unwrap_or(now),
        );
        let (colour, sign) = if self.has_all_landed() {
            ("good", "✓")
        } else {
            ("warn", "!")
        };
        let body = html! {
            header.banner.(colour) {
                div.headline {
                    span.sign aria-hidden="true" { (sign) }
                    div {
                        h1 { (landed) " of " (self.items.len()) " landed" @if self.is_live { " so far" } }
                        p.muted { code { (text(&queue.name)) } " · on " code { (text(queue.branch_name())) } " · " (queue.started_at) }
                    }
                }
                ul.reasons { @if let Some(why) = &queue.stopped { li { "It stopped early: " (prose(why)) } } }
                dl.figures {
                    div { dt { "Landed" } dd { (landed) } }
                    div { dt { "Need a person" } dd.alert[!open.is_empty()] { (self.items.iter().filter(|item| item.state.has_failed()).count()) } }
                    div { dt { "Time" } dd { (duration(queue.started_at.until(end).as_millis() as u64)) } }
                    div { dt { "Cost" } dd { (self.cost()) } }
                }
            }
            @if !open.is_empty() {
                h3 { "Not landed" }
                div.card { table.queue { @for item in open { tr {
                    th { (task_name(item)) }
                    td.word { (item.state) }
                    td {
                        @for reason in &item.reasons { p { (prose(reason)) } }
                        @if let Some(command) = self.next_command(item) { p { code { (text(&command)) } } }
                    }
                    td.word { (item.cost) }
                } } } }
            }
            @if landed > 0 {
                h3 { "Landed" }
                div.card { table.queue { @for item in self.items.iter().filter(|item| item.state == State::Landed) { tr {
                    th { (task_name(item)) }
                    td { code { (short(item.commit.as_deref().unwrap_or_default())) } }
                    td { (text(&item.proof.to_string())) }
                    td { code { "alp gate show " (text(&quoted(&item.run_name().unwrap_or_default()))) } }
                    td.word { (item.cost) }
                } } } }
            }
            @if self.items.iter().any(|item| !item.flaky.is_empty()) {
                h3 { "Flaky checks" }
                div.card { table.queue { @for item in &self.items { @for flake in &item.flaky { tr {
                    th { (task_name(item)) }
                    td { (prose(&flake.message)) }
                } } } } }
            }
            h3 { "Timeline" }
            div.card { table.queue { @for item in &self.items { (self.span(item, end)) } } }
        };
        page(
            &format!("{landed} of {} landed · {}", self.items.len(), queue.name),
            body,
        )
    }

    fn span(&self, item: &Item, end: Time) -> Markup {
        let Some(start) = item.started_at else {
            return html! {};
        };
        let (whole, length) = (
            self.queue.started_at.until(end).as_secs_f64().max(0.001),
            start.until(item.ended_at.unwrap_or(end)),
        );
        let [left, width] = [self.queue.started_at.until(start), length]
            .map(|time| 100.0 * time.as_secs_f64() / whole);
        html! { tr {
            th { (text(&item.id)) }
            td.track { div.span.(item.state) style={ "margin-left:" (format!("{left:.1}")) "%;width:" (format!("{width:.1}")) "%" } {} }
            td.muted.word { (duration(length.as_millis() as u64)) }
        } }
    }
}

fn task_name(item: &Item) -> Markup {
    html! { (text(&item.id)) br; small.muted { (text(&item.title)) } }
}
