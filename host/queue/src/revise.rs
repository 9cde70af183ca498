//! Bringing a queue's branch in line with what a person has decided, and with its base.

use std::path::{Path, PathBuf};
use std::time::Duration;

use alp_gate::{BranchContents, Event, Gate, Runs};
use alp_model::queue::{Item, MAX_TASKS, Queue, State};
use alp_model::run::Move;
use alp_model::{Code, Error};
use alp_store::Store;
use anyhow::{Result, ensure};

use crate::moved;
use crate::queues::{busy, checkout_at, read, remove_empty_branch};
use crate::runner::{News, RunMode, run_as};
use crate::work::can_land;

/// How often a wait checks whether it has been interrupted.
const PAUSE: Duration = Duration::from_millis(500);

/// One task of a queue.
pub struct Task {
    pub queue: Queue,
    pub index: usize,
    /// The run that was picked.
    pub dir: PathBuf,
}

pub struct Merge {
    /// The move of the base branch, or None if the base already had all the work. The error says why nothing may be merged.
    pub step: Result<Option<Move>, Vec<String>>,
    /// The tasks that had landed or were accepted, but were not merged.
    pub left_out: Vec<Item>,
}

impl Task {
    /// The task that the run in `dir` is for, be it the picked run or a rival.
    pub fn of_run(runs: &Runs, dir: &Path) -> Result<Option<Self>> {
        let setup = runs.read(dir)?.0.setup;
        let Some(queued) = setup.and_then(|setup| setup.queued) else {
            return Ok(None);
        };
        let queues = runs.store.queues()?.into_iter();
        for queue in queues.filter(|queue| queue.branch == queued.branch && !queue.is_discarded) {
            let (_, items) = runs.store.queue(&queue.name, 0)?;
            let has_it = |item: &Item| item.runs.iter().any(|run| run == dir);
            if let Some(index) = items.iter().position(has_it) {
                let dir = items[index].runs[0].clone();
                return Ok(Some(Self { queue, index, dir }));
            }
        }
        Ok(None)
    }

    /// Takes rejected work off the branch, and gives whether it is off.
    pub fn take_out(&self, gate: Gate, tell: &dyn Fn(News)) -> Result<bool> {
        let changes = gate.runs.store.changes()?;
        while !revise(gate, &self.queue, &[self.index], RunMode::Decision, tell)? {
            while is_at_work(&gate.runs.store, &self.queue)? {
                if !self.is_on_branch(gate)? {
                    return Ok(true);
                }
                ensure!(!gate.stop.is_triggered(), "it was cancelled");
                changes.wait(PAUSE, None)?;
            }
        }
        Ok(!self.is_on_branch(gate)?)
    }

    /// Whether the branch that the queue started from has this task's work.
    pub fn is_merged(&self, gate: Gate) -> Result<bool> {
        let queue = &self.queue;
        let run = self.dir.file_name().unwrap_or_default().to_string_lossy();
        let checkout = checkout_at(gate, &moved::follow(gate, queue)?, queue.no_sandbox)?;
        let base = BranchContents::of(
            &gate.runs.store,
            &checkout,
            &queue.base_ref(),
            Some(&queue.start),
        )?;
        Ok(base.landed.contains_key(&*run))
    }

    fn is_on_branch(&self, gate: Gate) -> Result<bool> {
        let run = self.dir.file_name().unwrap_or_default().to_string_lossy();
        Ok(branch_contents(gate, &self.queue)?
            .landed
            .contains_key(&*run))
    }
}

fn branch_contents(gate: Gate, queue: &Queue) -> Result<BranchContents> {
    let checkout = checkout_at(gate, &moved::follow(gate, queue)?, queue.no_sandbox)?;
    BranchContents::of(
        &gate.runs.store,
        &checkout,
        &queue.branch,
        Some(&queue.start),
    )
}

/// One reason for each task whose work on the branch has since been rejected or sent back.
pub fn outdated(gate: Gate, queue: &Queue, items: &[Item]) -> Result<Vec<String>> {
    Ok(branch_contents(gate, queue)?.outdated(gate.runs, items))
}

/// Whether a process is running the queue's tasks. One that only revises the branch leaves `ended_at` set, and does not count.
fn is_at_work(store: &Store, queue: &Queue) -> Result<bool> {
    let (queue, _) = store.queue(&queue.name, MAX_TASKS)?;
    Ok(queue.ended_at.is_none() && store.run_is_live(&queue.dir)?)
}

fn await_end(gate: Gate, dir: &Path) -> Result<()> {
    while gate.runs.store.run_is_live(dir)? {
        ensure!(!gate.stop.is_triggered(), "it was cancelled");
        gate.runs.wait(dir, Some(PAUSE))?;
    }
    Ok(())
}

/// Lands, replaces or takes out the work of the `changed` tasks, and starts no other task. Returns false if the queue
/// is running: its own process then does this later.
pub fn revise(
    gate: Gate,
    queue: &Queue,
    changed: &[usize],
    mode: RunMode,
    tell: &dyn Fn(News),
) -> Result<bool> {
    let store = &gate.runs.store;
    // Wait for reworks first. Otherwise a task's old work, and all that builds on it, would be removed before its new work exists.
    for item in store.queue(&queue.name, 0)?.1 {
        if let (State::Landed, Some(dir)) = (item.state, item.runs.first())
            && store.run_is_live(dir)?
        {
            tell(News::Warning(format!(
                "waiting for the rework of {}",
                item.id
            )));
            await_end(gate, dir)?;
        }
    }
    store.change_queue(&queue.name, |queue, _| queue.revised.extend(changed))?;
    loop {
        if is_at_work(store, queue)? {
            return store.nudge(Store::run_lifeline(&queue.dir)).map(|_| false);
        }
        await_end(gate, &queue.dir)?;
        match run_as(gate, queue, mode, |_| {}, tell) {
            Err(error) if Error::of(error.as_ref()).code == Code::QueueBusy => {}
            ended => return ended.map(|()| true),
        }
    }
}

/// Rebuilds the branch on the current tip of its base, and moves the base to the result.
pub fn merge(gate: Gate, queue: &Queue, tell: &dyn Fn(News)) -> Result<Merge> {
    let store = &gate.runs.store;
    ensure!(!is_at_work(store, queue)?, busy(queue));
    let (_, before, _) = read(gate.env, store, queue)?;
    let is_meant = |index: &usize| {
        let run = || gate.runs.read(before[*index].runs.first()?).ok();
        match before[*index].state {
            State::Landed => true,
            // What an earlier merge sent back may pass on the base as that is now.
            State::Escalated if !before[*index].was_returned => false,
            State::Pending | State::Escalated => run().is_some_and(|(run, _)| can_land(&run)),
            _ => false,
        }
    };
    let meant = Vec::from_iter((0..before.len()).filter(is_meant));
    ensure!(
        revise(gate, queue, &meant, RunMode::Merge, tell)?,
        busy(queue)
    );
    let (queue, items, _) = read(gate.env, store, queue)?;
    let _lifeline = store.own_run(&queue.dir)?.ok_or_else(|| busy(&queue))?;
    let checkout = checkout_at(gate, &queue.top, queue.no_sandbox)?;
    let on_event = |event| {
        if let Event::Warning(text) = event {
            tell(News::Warning(text));
        }
    };
    let step = alp_gate::merge_branch(gate, &checkout, &queue, &items, &on_event)?;
    remove_empty_branch(store, &checkout, &queue.name)?;
    let left_out = meant.iter().map(|index| items[*index].clone());
    Ok(Merge {
        step,
        left_out: left_out.filter(|it| it.state != State::Landed).collect(),
    })
}

pub fn undo_merge(gate: Gate, queue: &Queue) -> Result<Move> {
    let store = &gate.runs.store;
    let _lifeline = store.own_run(&queue.dir)?.ok_or_else(|| busy(queue))?;
    let checkout = checkout_at(gate, &moved::follow(gate, queue)?, queue.no_sandbox)?;
    alp_gate::undo_merge(gate, &checkout, &store.queue(&queue.name, 0)?.0)
}
