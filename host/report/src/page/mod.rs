//! The page on which a person reads a queue or a run: live, or as one file.
//!
//! Every value goes through maud's escaping, and the page's policy forbids foreign scripts besides.

mod changes;
mod colours;
mod history;
pub mod live;
mod overview;
mod proof;
pub mod review_state;
mod task;

use alp_model::evaluation::Finding;
use alp_model::run::Run;
use alp_model::text::printable;
use alp_model::{Time, redact};
use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use sha2::{Digest, Sha256};

use self::changes::LineBudget;
use self::review_state::ReviewState;
use crate::attention::{Concern, Kind, attention};
use crate::queue::Status;
use crate::task::{Standing, Task};

pub const STYLE: &str = include_str!("style.css");

/// The budget for all the diffs of a static report file, divided equally among its tasks.
const IN_ONE_FILE: LineBudget = LineBudget {
    shown: 60_000,
    coloured: 10_000,
};

#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Queue(&'a Status),
    Run(&'a Run),
}

pub struct Page<'a> {
    subject: Subject<'a>,
    pub tasks: Vec<Task<'a>>,
    attention: Vec<Concern>,
    /// For each task, the indices of its concerns in `attention`.
    own: Vec<Vec<usize>>,
    now: Time,
    /// The live page's state. None for a static file, which has no actions.
    review_state: Option<&'a ReviewState>,
}

impl<'a> Page<'a> {
    pub fn new(subject: Subject<'a>, now: Time) -> Self {
        let (tasks, attention) = match subject {
            Subject::Queue(status) => (status.tasks(), status.attention.clone()),
            Subject::Run(run) => (Task::of_run(run), attention(&Task::of_run(run), false)),
        };
        let mut own = vec![Vec::new(); tasks.len()];
        for (place, concern) in attention.iter().enumerate() {
            own[concern.index].push(place);
        }
        Self {
            own,
            subject,
            tasks,
            attention,
            now,
            review_state: None,
        }
    }

    /// Renders the page as one static HTML file, which runs no script and makes no request.
    pub fn file(&self) -> String {
        let digest = BASE64_STANDARD.encode(Sha256::digest(STYLE));
        let policy = format!("default-src 'none'; style-src 'sha256-{digest}'");
        let head = html! {
            meta http-equiv="Content-Security-Policy" content=(policy);
            title { (self.title()) }
            style { (PreEscaped(STYLE)) }
        };
        let share = LineBudget {
            shown: IN_ONE_FILE.shown / self.tasks.len().max(1),
            coloured: IN_ONE_FILE.coloured / self.tasks.len().max(1),
        };
        let body = html! {
            header #top { (self.top()) }
            nav #tasks aria-label="Tasks" { (self.list(None)) }
            main {
                @if self.has_overview() { article #overview { @for part in self.overview() { (part) } } }
                @for task in self.in_order() {
                    article.task id={ "task-" (task.index) } { @for part in self.task(task, Some(share)) { (part) } }
                }
            }
        };
        document(head, body)
    }

    fn title(&self) -> String {
        text(&format!("{} · {}", self.headline(), self.name()))
    }

    fn name(&self) -> &'a str {
        match self.subject {
            Subject::Queue(status) => &status.queue.name,
            Subject::Run(run) => &run.chain_id,
        }
    }

    fn has_overview(&self) -> bool {
        matches!(self.subject, Subject::Queue(_)) || self.tasks.len() > 1
    }

    fn concerns_of(&self, task: &Task) -> impl Iterator<Item = &Concern> {
        self.own[task.index]
            .iter()
            .map(|&place| &self.attention[place])
    }

    /// The tasks in reading order: those with concerns, most urgent first, then unfinished ones, then the rest.
    fn in_order(&self) -> Vec<&Task<'a>> {
        let mut tasks = Vec::from_iter(&self.tasks);
        tasks.sort_by_key(|task| {
            let first = self.own[task.index].first();
            (first.is_none(), first, task.is_done())
        });
        tasks
    }

    fn look(&self, task: &Task) -> Badge {
        match (self.concerns_of(task).next(), task.standing()) {
            (_, Standing::Running) => ("busy", ""),
            (_, Standing::Rejected) => ("idle", "–"),
            (Some(concern), _) => look_of(concern.kind),
            _ if task.is_done() => ("good", "✓"),
            _ => ("idle", "·"),
        }
    }
}

fn document(head: Markup, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                (head)
            }
            body { (body) }
        }
    };
    page.into_string()
}

/// A CSS class for the colour, and a symbol.
type Badge = (&'static str, &'static str);

fn look_of(kind: Kind) -> Badge {
    match kind {
        Kind::Question | Kind::Dispute => ("ask", "?"),
        Kind::Failure => ("bad", "✕"),
        Kind::Unfinished => ("idle", "–"),
        _ => ("warn", "!"),
    }
}

fn sign((tone, sign): Badge) -> Markup {
    html! { span.sign.(tone) aria-hidden="true" { (sign) } }
}

fn text(text: &str) -> String {
    printable(&redact(text)).into_owned()
}

/// A message, with its backquoted parts set as code.
fn prose(message: &str) -> Markup {
    let message = text(message);
    if message.matches('`').count() % 2 == 1 || message.contains("``") {
        return html! { (message) };
    }
    html! { @for (index, part) in message.split('`').enumerate() {
        @if index % 2 == 1 { code.quoted { (part) } } @else { (part) }
    } }
}

fn place(finding: &Finding) -> Markup {
    html! { @if let Some(path) = &finding.path {
        code.place { (text(path)) @if let Some(line) = finding.line { ":" (line) } } " "
    } }
}

fn plural(count: usize, one: &str) -> String {
    format!("{count} {one}{}", if count == 1 { "" } else { "s" })
}
