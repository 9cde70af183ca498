//! What a queue's runs have cost, including those that are still running.

use std::path::Path;
use std::time::Duration;

use alp_gate::Gate;
use alp_model::cost::{Cost, Dollars};
use alp_model::queue::{Item, Queue};
use alp_model::run::{Attempt, Run};
use alp_report::directory::WORKER_OUTPUT;
use alp_store::now;

const USUAL_MAX_USD: Dollars = Dollars::whole(100);
const USUAL_LENGTH: Duration = Duration::from_hours(12);
/// Added to a killed worker's running time, since it may have been in the middle of a long answer.
const AFTER_THE_LAST_OUTPUT: Duration = Duration::from_mins(1);

/// Gives the queue default limits on money and time, where it has none.
pub fn set_usual_limits(queue: &mut Queue) {
    queue.max_usd.get_or_insert(USUAL_MAX_USD);
    queue.until.get_or_insert(now().after(USUAL_LENGTH));
}

/// Sets the item's cost from all its runs, and its proof from the first run.
pub fn take_record(gate: Gate, item: &mut Item) {
    let runs = Vec::from_iter(item.runs.iter().filter_map(|dir| read(gate, dir)));
    item.cost = runs.iter().map(cost_of).sum();
    item.review_cost = runs.iter().map(Run::review_cost).sum();
    item.proof = runs.first().map(Run::proof).unwrap_or_default();
}

/// A rival that has not begun has no directory.
fn read(gate: Gate, dir: &Path) -> Option<Run> {
    let (run, _) = dir.is_absolute().then(|| gate.runs.read(dir))?.ok()?;
    Some(run)
}

fn cost_of(run: &Run) -> Cost {
    let killed = run.attempts();
    let killed = killed.filter(|attempt| attempt.repro.is_some() && attempt.worker.is_none());
    let guesses = killed.map(|attempt| Cost {
        guessed: Dollars::guess_for(
            time_at_work(attempt).unwrap_or_default() + AFTER_THE_LAST_OUTPUT,
        ),
        ..Cost::default()
    });
    guesses.chain([run.cost()]).sum()
}

/// The time from writing the worker's prompt to its last output.
fn time_at_work(attempt: &Attempt) -> Option<Duration> {
    let written = |name| attempt.dir.join(name).metadata().ok()?.modified().ok();
    written(WORKER_OUTPUT)?
        .duration_since(written("prompt.md")?)
        .ok()
}

/// The running cost of one rival's run.
#[derive(Clone, Copy)]
pub struct RunCost {
    /// The cost in the run's record when its last worker ended.
    pub recorded: Cost,
    pub at_work: Dollars,
}

impl RunCost {
    pub fn read(gate: Gate, dir: &Path) -> Self {
        Self {
            recorded: read(gate, dir).iter().map(cost_of).sum(),
            at_work: Dollars::ZERO,
        }
    }

    pub fn total(&self) -> Cost {
        Cost {
            known: self.recorded.known.plus(self.at_work),
            ..self.recorded
        }
    }
}
