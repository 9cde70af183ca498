//! The parts that only the live page has: its frame, its buttons, and the pieces that the browser asks for.

use alp_model::queue::State;
use alp_model::text::sha256;
use maud::{Markup, html};
use serde::Serialize;

use super::changes::{Changes, LineBudget};
use super::review_state::{Action, Comment, Job, ReadingState, ReviewState};
use super::{Page, Subject, document, plural, sign, text};
use crate::attention::Kind;
use crate::task::{Standing, Task};

/// What the browser shows. It replaces only the parts that have changed.
#[derive(Serialize)]
pub struct View {
    title: String,
    top: String,
    list: String,
    task: Option<usize>,
    parts: Vec<String>,
    buttons: String,
    /// None where no comment could be sent.
    comments: Option<Vec<Comment>>,
    prompt: &'static str,
}

const KEYS: [(&str, &str); 13] = [
    ("j k", "Next and previous task"),
    ("o", "Overview"),
    ("n p", "Next and previous change"),
    ("↓ ↑", "Next and previous line, from a change"),
    ("c", "Comment on the line"),
    ("r", "Write to the worker"),
    ("Ctrl+Enter", "Send the comments back"),
    ("e", "Mark as read, and go on"),
    ("a x", "Accept, reject"),
    ("t", "Try again"),
    ("m", "Merge"),
    ("s", "Side by side"),
    ("?", "These keys"),
];

/// The page's empty HTML frame. It contains no data, since it is served without authentication.
pub fn shell() -> String {
    let head = html! {
        title { "alp review" }
        link rel="icon" href="data:,";
        link rel="stylesheet" href="/style.css";
        script type="module" src="/page.js" {}
    };
    let body = html! {
        header #top {}
        nav #tasks aria-label="Tasks" {}
        main tabindex="-1" { article {} }
        footer #reply hidden {
            textarea rows="1" aria-label="To the worker" {}
            div #buttons {}
        }
        p #notice role="alert" hidden {}
        dialog #confirm { form method="dialog" {
            h2 {} p {}
            input aria-label="Reason" placeholder="Why?";
            div { button.primary value="yes" {} button value="" formnovalidate { "Cancel" } }
        } }
        dialog #keys { form method="dialog" {
            h2 { "Keys" }
            dl { @for (keys, what) in KEYS { dt { @for key in keys.split(' ') { kbd { (key) } } } dd { (what) } } }
            div { button { "Close" } }
        } }
        noscript { "This page needs JavaScript. `alp queue report` and `alp gate report` write one that does not." }
    };
    document(head, body)
}

impl<'a> Page<'a> {
    #[must_use]
    pub fn with(self, review_state: &'a ReviewState) -> Self {
        Self {
            review_state: Some(review_state),
            ..self
        }
    }

    pub fn view(&self, task: Option<usize>) -> View {
        let task = task.or((!self.has_overview()).then_some(0));
        let task = task.and_then(|index| self.tasks.get(index));
        let parts = task.map_or_else(|| self.overview(), |task| self.task(task, None));
        let comments = |task: &Task| {
            let unsent = self
                .reading(task)
                .into_iter()
                .flat_map(|it| it.unsent(task.attempts().len()));
            unsent.cloned().collect()
        };
        let first = task.and_then(|task| self.concerns_of(task).next());
        View {
            title: self.title(),
            top: self.top().into_string(),
            list: self.list(task.map(|task| task.index)).into_string(),
            task: task.map(|task| task.index),
            parts: parts.into_iter().map(Markup::into_string).collect(),
            buttons: task
                .map(|task| self.buttons(task).into_string())
                .unwrap_or_default(),
            comments: task
                .filter(|task| self.offers(Action::SendBack, Some(task)))
                .map(comments),
            prompt: match first.map(|concern| concern.kind) {
                Some(Kind::Question) => "Answer the worker",
                _ => "Write to the worker, or click a line's number",
            },
        }
    }

    /// The whole diff of an attempt, or one part of one file with its colours.
    pub fn diff(&self, task: usize, attempt: u32, part: Option<(usize, usize)>) -> Option<String> {
        let changes = Changes::read(self.tasks.get(task)?.attempts(), attempt)?;
        let markup = match part {
            Some((file, part)) => changes.part(file, part)?,
            None => changes.render(&mut { LineBudget::LIVE }),
        };
        Some(markup.into_string())
    }

    /// A digest of one task's work or, with no task, of all the work that a merge would include.
    pub fn stamp(&self, task: Option<&Task>) -> String {
        let done = self.tasks.iter().filter(|task| task.is_done());
        task.map_or_else(
            || sha256(String::from_iter(done.map(Task::stamp))),
            Task::stamp,
        )
    }

    fn job(&self, task: Option<usize>) -> Option<&Job> {
        self.review_state?.jobs.iter().find(|job| job.task == task)
    }

    fn is_busy(&self, task: Option<usize>) -> bool {
        self.job(task).is_some_and(|job| job.ended.is_none())
    }

    /// Whether the page shows that button now. The command behind it may still refuse.
    pub fn offers(&self, action: Action, task: Option<&Task>) -> bool {
        if matches!(self.subject, Subject::Queue(status) if status.queue.is_discarded) {
            return false;
        }
        let Some(task) = task else {
            let is_at_work = |task: &Task| {
                task.standing() == Standing::Running || self.is_busy(Some(task.index))
            };
            let is_calm = !self.is_busy(None) && !self.tasks.iter().any(is_at_work);
            return match (action, self.subject) {
                (Action::Merge, Subject::Queue(status)) => {
                    is_calm
                        && !status.is_live
                        && !status.queue.is_merged
                        && status.count(State::Landed) > 0
                }
                (Action::Merge, Subject::Run(run)) => {
                    is_calm
                        && run
                            .kept_worktree()
                            .is_some_and(|it| run.accepted_hops() > it.applied_hops)
                }
                (Action::Resume, Subject::Queue(status)) => {
                    is_calm && !status.is_live && status.count(State::Pending) > 0
                }
                _ => false,
            };
        };
        let Some(hop) = task.hop.filter(|_| task.is_last()) else {
            return false;
        };
        let has_failed = matches!(task.standing(), Standing::Escalated | Standing::HardStop);
        match (action, task.standing()) {
            (action, Standing::Running) => action == Action::Cancel,
            _ if self.is_busy(Some(task.index)) => false,
            (Action::SendBack, _) => true,
            (Action::Accept, _) => has_failed && hop.tree().is_some(),
            (Action::Reject, _) => has_failed || task.is_done(),
            (Action::Retry, standing) => {
                has_failed || matches!(standing, Standing::Cancelled | Standing::Interrupted)
            }
            _ => false,
        }
    }

    pub(super) fn reading(&self, task: &Task) -> Option<&ReadingState> {
        self.review_state?.readings.get(&task.index)
    }

    pub(super) fn is_read(&self, task: &Task) -> bool {
        let read = self.reading(task).and_then(|it| it.read.as_ref());
        read.is_some_and(|stamp| *stamp == task.stamp())
    }

    pub(super) fn unsent(&self, task: &Task) -> usize {
        let reading = self
            .reading(task)
            .filter(|_| !self.is_busy(Some(task.index)));
        reading.map_or(0, |it| it.unsent(task.attempts().len()).count())
    }

    /// If `ask` is given, the page asks that question for confirmation first.
    fn button(
        &self,
        action: Action,
        task: Option<&Task>,
        label: &str,
        ask: Option<&str>,
    ) -> Markup {
        html! { @if self.offers(action, task) {
            button.primary[action == Action::Merge] data-action=(action) data-task=[task.map(|task| task.index)]
                data-seen=(self.stamp(task)) data-ask=[ask.map(text)] { (text(label)) }
        } }
    }

    pub(super) fn controls(&self) -> Markup {
        if self.review_state.is_none() {
            return html! {};
        }
        let done = Vec::from_iter(self.tasks.iter().filter(|task| task.is_done()));
        let unread = done.iter().filter(|task| !self.is_read(task)).count();
        let unsent: usize = self.tasks.iter().map(|task| self.unsent(task)).sum();
        let (label, mut ask) = match self.subject {
            Subject::Queue(status) => {
                let base = status.queue.base_branch.as_deref().unwrap_or("your checkout");
                (
                    format!("Merge {} into {base}", status.count(State::Landed)),
                    format!("alp judges the work on {base} as it is now, and merges what still passes. Your uncommitted changes stay."),
                )
            }
            Subject::Run(_) => (
                "Apply".to_owned(),
                "alp merges the work into your checkout. It runs no check there, and makes no commit.".to_owned(),
            ),
        };
        if unread > 0 && self.has_overview() {
            ask += &format!("\nYou have not read {unread} of them.");
        }
        if unsent > 0 {
            ask += &format!("\nYou have not sent {}.", plural(unsent, "comment"));
        }
        let read = self.tasks.iter().filter(|task| self.is_read(task)).count();
        html! { span.controls {
            @if self.has_overview() { small { progress value=(read) max=(self.tasks.len()) aria-hidden="true" {} (read) " of " (self.tasks.len()) " read" } }
            button.quiet data-keys aria-label="Keys" { "?" }
            (self.button(Action::Resume, None, "Resume", Some("The queue goes on with the tasks that it has not finished.")))
            (self.button(Action::Merge, None, &label, Some(&ask)))
        } }
    }

    fn buttons(&self, task: &Task) -> Markup {
        let button = |action, label, ask| self.button(action, Some(task), label, ask);
        let reject = match task.standing() {
            Standing::Landed => "This takes the task off the branch, with the tasks that need it.",
            _ => "The work will not be delivered.",
        };
        html! {
            (button(Action::SendBack, "Send back", None))
            (button(Action::Retry, "Try again", Some("The worker goes on from where it stopped, with new retries.")))
            (button(Action::Accept, "Accept", Some("You overrule what failed. The work counts as unproven, and its record says that you accepted it.")))
            (button(Action::Reject, "Reject", Some(reject)))
            (button(Action::Cancel, "Stop", Some("This stops the worker. Its work so far is kept.")))
            @if task.hop.is_some() && task.standing() != Standing::Running {
                button data-read=(!self.is_read(task)) data-seen=(task.stamp()) { @if self.is_read(task) { "Mark as unread" } @else { "Mark as read" } }
            }
        }
    }

    /// Shows how the last command went, where the record does not show it already.
    pub(super) fn news(&self, task: Option<usize>) -> Markup {
        let of_whole = self
            .job(None)
            .filter(|_| task.is_some() && !self.has_overview());
        let of_tasks = self
            .review_state
            .iter()
            .flat_map(|review_state| &review_state.jobs);
        let of_tasks =
            of_tasks.filter(|job| task.is_none() && job.task.is_some() && job.has_erred());
        let told = |job: &Job| {
            let about = job.task.and_then(|index| self.tasks.get(index));
            let is_told = about.is_some_and(|task| task.standing() == Standing::Running);
            html! { @match &job.ended {
                None if is_told => {},
                None => p.activity { (sign(("busy", ""))) (job.doing()) "…" },
                Some((code, output)) if job.has_erred() || job.action == Action::Merge => {
                    div.concern.(if *code == 0 { "good" } else { "bad" }) {
                        h3 { (job.doing()) @if let Some(task) = about { " " (text(task.id)) } @if *code == 0 { ": done" } @else { ": exit " (code) } }
                        pre { (text(output.trim())) }
                    }
                },
                Some(_) => {},
            } }
        };
        html! { @for job in self.job(task).into_iter().chain(of_whole).chain(of_tasks) { (told(job)) } }
    }
}
