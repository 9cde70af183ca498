//! Taking a stored queue over, and setting up its board and its threads.

use std::collections::HashSet;
use std::sync::mpsc;

use alp_engine::{PollFlags, react_during};
use alp_gate::Gate;
use alp_model::queue::{Board, Item, Queue, Stage, State};
use alp_model::{Code, Error};
use alp_store::now;
use anyhow::{Context, Result, ensure};

use super::{Message, News, RunMode, Runner};
use crate::intake::{needs, refuse_checked_out};
use crate::queues::{busy, checkout_at, remove_empty_branch};
use crate::slots::Slots;
use crate::spending::{set_usual_limits, take_record};
use crate::work::{Step, can_land};
use crate::{landing, moved};

/// Works on a stored queue until nothing more can be done. `change` gives it new limits.
pub fn run(
    gate: Gate,
    queue: &Queue,
    change: impl FnOnce(&mut Queue),
    tell: &dyn Fn(News),
) -> Result<()> {
    run_as(gate, queue, RunMode::Everything, change, tell)
}

pub fn run_as(
    gate: Gate,
    queue: &Queue,
    mode: RunMode,
    change: impl FnOnce(&mut Queue),
    tell: &dyn Fn(News),
) -> Result<()> {
    let store = &gate.runs.store;
    ensure!(
        !queue.is_discarded,
        Error::new(Code::QueueNotFound, format!("{} was discarded", queue.name))
            .hint("`alp queue run` starts a new one")
    );
    let (messages, inbox) = mpsc::channel();
    let nudged = messages.clone();
    let _lifeline = store
        .own_run(&queue.dir)?
        .ok_or_else(|| busy(queue))?
        .on_nudge(move || drop(nudged.send(Message::Look)))?;
    let checkout = &checkout_at(gate, &moved::follow(gate, queue)?, queue.no_sandbox)?;
    refuse_checked_out(checkout, &queue.branch)?;
    let mut revised = Vec::new();
    store.change_queue(&queue.name, |queue, _| {
        revised = std::mem::take(&mut queue.revised);
        queue.is_cancelled = false;
        if mode == RunMode::Everything {
            queue.ended_at = None;
            queue.stopped = None;
            change(queue);
            set_usual_limits(queue);
        } else if queue.ended_at.is_none() {
            queue.ended_at = Some(now());
            queue.stopped = Some("it was interrupted".to_owned());
        }
    })?;
    let (mut queue, items) = store.queue(&queue.name, 0)?;
    if mode != RunMode::Everything {
        queue.stopped = None;
        queue.until = None;
    }
    queue.follows_base |= mode == RunMode::Merge;
    let slots = &Slots::new(gate.launcher, queue.jobs);
    let gate = Gate {
        launcher: slots,
        ..gate
    };
    let queue = &queue;
    let mut board = recover(gate, queue, items, mode)?;
    if mode != RunMode::Everything {
        revised
            .into_iter()
            .for_each(|index| board.revise(index, now()));
    }
    let look = || drop(messages.send(Message::Look));
    let ended = react_during(gate.stop, PollFlags::IN, look, || {
        std::thread::scope(|scope| {
            let (lander, requests) = mpsc::channel();
            let from_lander = messages.clone();
            let runs = board.items.iter().filter_map(Item::run_name).collect();
            scope.spawn(move || {
                let tell = |news| drop(from_lander.send(Message::Lander(news)));
                landing::serve(gate, slots, checkout, queue, runs, &requests, &tell);
            });
            let told = board.items.iter().map(|item| item.state).collect();
            let runner = Runner {
                gate,
                slots,
                checkout,
                mode,
                board,
                stuck: None,
                told,
                warned: HashSet::new(),
                scope,
                messages: messages.clone(),
                lander,
                tell,
            };
            runner.work(&inbox).inspect_err(|_| gate.stop.trigger())
        })
    });
    // Report the remaining warnings: the last workspaces are removed after the runner has stopped reading messages.
    for message in inbox.try_iter() {
        if let Message::Step(_, Step::Warning(text)) = message {
            tell(News::Warning(text));
        }
    }
    ended.and_then(|()| remove_empty_branch(store, checkout, &queue.name))
}

/// Builds the board from the stored items, including what a person has fixed since the queue last ran.
fn recover(gate: Gate, queue: &Queue, mut items: Vec<Item>, mode: RunMode) -> Result<Board> {
    needs(&items)?;
    let run_of = |item: &Item| {
        Some(
            gate.runs
                .read(item.runs.first().filter(|dir| dir.is_absolute())?)
                .ok()?
                .0,
        )
    };
    for item in &mut items {
        take_record(gate, item);
        if item.state != State::Landed && run_of(item).is_some_and(|run| can_land(&run)) {
            item.stage = Stage::Accepted;
        }
    }
    let is_mended = |item: &Item| {
        mode == RunMode::Everything
            && run_of(item).is_none_or(|run| run.is_complete() || run.attempts().next().is_none())
    };
    let board = Board::new(queue.clone(), items, is_mended);
    let mut board = board.ok().context("its tasks are out of order")?;
    board.clock = alp_gate::clock;
    Ok(board)
}
