//! One task: its goal, what needs a person, its proof, and its changes.

use alp_model::evaluation::NoteKind;
use alp_model::run::{Attempt, Hop};
use maud::{Markup, html};

use super::changes::{Changes, LineBudget, has_patch};
use super::overview::said;
use super::{Page, Subject, history, look_of, plural, proof, prose, sign, text};
use crate::queue::short;
use crate::reasons::hop_notes;
use crate::task::{Standing, Task};

impl Page<'_> {
    /// Renders a task. With no `allowance`, diffs are left empty, and the live page fetches each when it scrolls into view.
    pub(super) fn task(&self, task: &Task, allowance: Option<LineBudget>) -> Vec<Markup> {
        vec![
            self.head(task),
            self.news(Some(task.index)),
            self.concerns(task),
            proof::section(task),
            claim(task),
            changes(task, allowance),
            self.notes(task),
            history::section(task),
        ]
    }

    fn head(&self, task: &Task) -> Markup {
        let goal = task.goal();
        let title = task.title();
        let standing = task.standing();
        let rest = goal.strip_prefix(&title).unwrap_or(goal).trim();
        let worker = task.attempts().iter().rev().find_map(Attempt::worker_name);
        let cost = task.item.map(|item| (item.cost, item.review_cost));
        let cost = cost.or(task.hop.map(|hop| (hop.cost(), hop.review_cost())));
        let next = match (self.subject, task.item) {
            (Subject::Queue(status), Some(item)) if self.review_state.is_none() => {
                status.next_command(item)
            }
            _ => None,
        };
        html! { section.head {
            h1 { (prose(&title)) }
            p.facts {
                span.pill.(self.look(task).0) { (standing) }
                span { code { (text(task.id)) } }
                @if let Some(commit) = task.item.and_then(|item| item.commit.as_ref()) { span { code { (text(short(commit))) } } }
                @if let Some(worker) = worker { span { (text(&worker)) } }
                @if !task.attempts().is_empty() { span { (plural(task.attempts().len(), "attempt")) } }
                @if let Some((all, of_reviews)) = cost.filter(|cost| cost.0 != Default::default()) { span { "cost " (crate::cost(all, of_reviews)) } }
                @if let Some(item) = task.item.filter(|item| !item.needs.is_empty()) { span { "needs " (text(&item.needs.join(", "))) } }
                @if task.run.is_some_and(|run| !run.sandbox) { span { strong { "no sandbox" } } }
            }
            @if !rest.is_empty() { p.goal { (prose(rest)) } }
            @if standing == Standing::Running { p.activity { (sign(("busy", ""))) (prose(&history::activity(task))) } }
            @if let Some(command) = next { p.muted { "Next: " code.quoted { (text(&command)) } } }
        } }
    }

    fn concerns(&self, task: &Task) -> Markup {
        let concerns = Vec::from_iter(self.concerns_of(task));
        html! { @if !concerns.is_empty() { section {
            @for same in concerns.chunk_by(|a, b| a.kind == b.kind) {
                div.concern.(look_of(same[0].kind).0) {
                    h3 { (same[0].kind.name()) }
                    @for concern in same { (said(concern, 200)) }
                }
            }
        } } }
    }

    /// Notes that affect no verdict and are not already shown as concerns.
    fn notes(&self, task: &Task) -> Markup {
        let shown = Vec::from_iter(self.concerns_of(task).map(|it| &it.finding.message));
        let mut notes = task.hop.map(hop_notes).unwrap_or_default();
        notes.retain(|note| !shown.iter().any(|message| note.ends_with(*message)));
        let last = task.attempts().last().into_iter();
        let details = last.flat_map(Attempt::notes);
        let details = details.filter(|it| matches!(it.kind, NoteKind::Summary | NoteKind::Detail));
        notes.extend(details.map(ToString::to_string));
        html! { @if !notes.is_empty() { section {
            h2 { "Notes" }
            ul.notes { @for note in notes { li { (prose(&note)) } } }
        } } }
    }
}

fn claim(task: &Task) -> Markup {
    let worker = task
        .attempts()
        .iter()
        .rev()
        .find_map(|it| it.worker.as_ref());
    let agent_details = worker.map(|worker| &worker.agent_details);
    // Skip closing words that are only the question, which is already shown above.
    let words = agent_details.and_then(|it| {
        it.closing_words
            .as_ref()
            .filter(|words| Some(*words) != it.question.as_ref())
    });
    html! { @if let Some(words) = words { section {
        h2 { "The worker's claim" small { "Its own words, which prove nothing" } }
        blockquote tabindex="0" { (prose(words)) }
    } } }
}

fn changes(task: &Task, mut allowance: Option<LineBudget>) -> Markup {
    let attempts = Vec::from_iter(task.attempts().iter().filter(|it| has_patch(it)));
    let Some(last) = attempts.last() else {
        return html! {};
    };
    // Render the newest attempt first, so that it gets the line budget.
    let mut diff = |attempt: &Attempt| match &mut allowance {
        Some(allowance) => html! { div.diff {
            @if let Some(changes) = Changes::read(task.attempts(), attempt.attempt) { (changes.render(allowance)) }
        } },
        None => {
            html! { div.diff data-attempt=(attempt.attempt) data-tree=[attempt.tree().map(|tree| &tree.0)] {} }
        }
    };
    let diffs = Vec::from_iter(attempts.iter().rev().map(|attempt| diff(attempt)));
    let judged = last.tree().cloned();
    let is_edited = judged.is_some()
        && task
            .hop
            .and_then(Hop::tree)
            .is_some_and(|tree| Some(tree) != judged);
    html! { section.changes {
        h2 { "Changes" }
        label.toggle { input.split type="checkbox"; "Side by side" }
        @if is_edited { p.remark.warn { "A person edited the work after this attempt. Those edits are not shown here." } }
        @for (attempt, diff) in attempts.iter().zip(diffs.iter().rev()) {
            label.tab hidden[attempts.len() == 1] {
                input type="radio" name={ "attempt-" (task.index) } checked[attempt.attempt == last.attempt];
                "Attempt " (attempt.attempt)
            }
            (diff)
        }
    } }
}
