//! A queue's status, as text for people and as JSON for programs.

use std::collections::BTreeMap;
use std::path::Path;

use alp_model::cost::Cost;
use alp_model::queue::{Item, Queue, State};
use alp_model::redact;
use alp_model::run::Run;
use alp_model::text::{excerpt, head, path_to_text};
use serde_json::{Value, json};

use crate::attention::{Concern, Kind, attention, tally};
use crate::task::Task;

/// The most concerns that are printed in a terminal for one task.
const MAX_CONCERNS: usize = 5;

#[derive(serde::Serialize, serde::Deserialize)]
pub struct Status {
    pub queue: Queue,
    pub items: Vec<Item>,
    pub is_live: bool,
    #[serde(default)]
    pub attention: Vec<Concern>,
    /// Each item's run. Runs contain criteria, so they are not sent to other processes.
    #[serde(skip)]
    runs: Vec<Option<Run>>,
}

pub fn line(item: &Item) -> String {
    let detail = item
        .commit
        .as_deref()
        .filter(|_| item.state == State::Landed)
        .map(short)
        .or(item.reasons.first().map(String::as_str));
    let cost = (item.cost != Default::default()).then(|| format!("cost {}", item.cost));
    let parts = [
        Some(excerpt(&item.id, 60)),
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

/// Quotes `name` for a shell.
pub(crate) fn quoted(name: &str) -> String {
    shlex::try_quote(name).unwrap_or_default().into_owned()
}

pub fn short(commit: &str) -> &str {
    head(commit, 10)
}

impl Status {
    pub fn new(
        queue: Queue,
        items: Vec<Item>,
        is_live: bool,
        read_run: impl Fn(&Path) -> Option<Run>,
    ) -> Self {
        let run = |item: &Item| read_run(item.runs.first().filter(|dir| dir.is_absolute())?);
        let mut status = Self {
            runs: items.iter().map(run).collect(),
            queue,
            items,
            is_live,
            attention: Vec::new(),
        };
        status.attention = attention(&status.tasks(), is_live);
        status
    }

    pub fn tasks(&self) -> Vec<Task<'_>> {
        let run = |index: usize| self.runs.get(index)?.as_ref();
        let items = self.items.iter().enumerate();
        items
            .map(|(index, item)| Task::of_item(index, item, run(index)))
            .collect()
    }

    /// For a terminal: each task, and then what the top of the page says.
    pub fn lines(&self) -> Vec<String> {
        let mut more = BTreeMap::<&str, Vec<String>>::new();
        // Skip the more urgent kinds: the task's own line and reasons already cover them.
        for concern in self.attention.iter().filter(|it| it.kind > Kind::Unproven) {
            let said = excerpt(&redact(&concern.finding.to_string()), 200);
            let own = more.entry(&concern.task).or_default();
            own.extend(
                (own.len() < MAX_CONCERNS).then(|| format!("{}: {said}", concern.kind.name())),
            );
        }
        let mut lines = Vec::new();
        for item in &self.items {
            let more = item
                .reasons
                .iter()
                .skip(1)
                .chain(more.get(&*item.id).into_iter().flatten());
            lines.push(line(item));
            lines.extend(more.map(|more| format!("{:11}{more}", "")));
        }
        let name = &self.queue.name;
        let stopped = self.queue.stopped.iter();
        lines.extend(
            stopped.map(|why| format!("stopped: {why}; `alp queue resume {name}` goes on")),
        );
        lines.push(format!("{name}: {}", self.summary()));
        lines.extend(self.queue.standing());
        if !self.attention.is_empty() {
            lines.push(format!("needs you: {}", tally(&self.attention)));
        }
        lines
    }

    /// The command that the user should run next.
    pub fn next(&self) -> String {
        let only_waits = self.attention.iter().all(|it| it.kind == Kind::Unfinished);
        match !self.is_live && only_waits && !self.has_all_landed() {
            true => format!("alp queue resume {}", quoted(&self.queue.name)),
            false => format!("alp review {}", quoted(&self.queue.name)),
        }
    }

    pub fn cost(&self) -> Cost {
        self.items.iter().map(|item| item.cost).sum()
    }

    pub fn review_cost(&self) -> Cost {
        self.items.iter().map(|item| item.review_cost).sum()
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
            crate::cost(self.cost(), self.review_cost())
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
                Some(format!("alp gate resume {run} --rebase"))
            }
            (State::Escalated, Some(run)) => Some(format!("alp gate resume {run} --hint '…'")),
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
            "behind": self.queue.behind, "merged": self.queue.is_merged,
            "attention": self.attention, "next": self.next(),
            "tasks": Vec::from_iter(self.items.iter().map(task)),
        })
    }
}
