//! The loop around a queue's [`Board`]: it starts the threads, and stores what the board has changed.

mod outcome;
mod start;

use std::collections::HashSet;
use std::sync::mpsc::{Receiver, Sender};
use std::thread::Scope;
use std::time::Duration;

use alp_gate::Gate;
use alp_model::criterion::CriterionResult;
use alp_model::queue::{Board, Item, MergeNews, Queue, State, Todo, WorkOutcome};
use alp_model::run::Run;
use alp_store::now;
use alp_workspace::Checkout;
use anyhow::{Context, Result};

pub use self::start::{run, run_as};
use crate::landing::{FromLander, ToLander};
use crate::slots::Slots;
use crate::spending::take_record;
use crate::work::{Job, Step, attempts_left, has_worker, request};

/// Wake at least this often, since a sleep does not count the time that the machine is suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub enum News<'a> {
    /// The queue has started, and from now on ends with a status.
    Begun(&'a Queue),
    Changed(&'a Item),
    Warning(String),
}

/// What a process is to do with a queue.
#[derive(Clone, Copy, PartialEq)]
pub enum RunMode {
    Everything,
    /// Land what is accepted, and take out what is not. Only a task that a merge sends back gets a worker.
    Rework,
    /// Like `Rework`, but no worker runs.
    Decision,
    /// Like `Decision`, and the branch is also rebuilt on the current tip of its base.
    Merge,
}

enum Message {
    /// Someone has cancelled the queue, added to it, or changed a task.
    Look,
    Step(usize, Step),
    /// None if work that had been accepted needs a worker after all.
    Worked(usize, Box<Result<Option<Run>>>),
    Lander(FromLander),
    /// The failure's text, if the branch's tip fails in the same way as the last tasks did.
    TipTested(Option<String>),
}

struct Runner<'s, 'a> {
    gate: Gate<'a>,
    slots: &'a Slots<'a>,
    checkout: &'a Checkout,
    mode: RunMode,
    board: Board,
    /// Why the branch could not be rebuilt.
    stuck: Option<String>,
    /// Each item's state, as it was last reported through `tell`.
    told: Vec<State>,
    warned: HashSet<String>,
    scope: &'s Scope<'s, 'a>,
    messages: Sender<Message>,
    lander: Sender<ToLander>,
    tell: &'a dyn Fn(News),
}

impl Runner<'_, '_> {
    fn work(mut self, inbox: &Receiver<Message>) -> Result<()> {
        loop {
            match inbox.recv()? {
                Message::Lander(FromLander::Opened(opened)) => break opened?,
                message => self.hear(message)?,
            }
        }
        (self.tell)(News::Begun(&self.board.queue));
        // Clean up after landed tasks: an earlier process may have been killed before it removed their workspaces.
        let landed = (0..self.board.items.len())
            .filter(|index| self.board.items[*index].state == State::Landed);
        self.close(landed.collect());
        loop {
            self.board.queue.is_cancelled |= self.gate.stop.is_triggered();
            let is_out = self.board.queue.is_out_of_money(&self.board.items);
            self.slots.set_out_of_money(is_out);
            if self.mode != RunMode::Everything {
                self.board.hold_unstarted();
            }
            let todo = self.board.next(now());
            self.save()?;
            match todo {
                Todo::Start {
                    index,
                    tip,
                    setback,
                    share,
                } => {
                    let queue = self.board.queue.clone();
                    let item = self.board.items[index].clone();
                    let item_task = self.gate.runs.store.item_task(&queue.name, index)?;
                    self.start(
                        index,
                        Job {
                            queue,
                            item,
                            item_task,
                            tip,
                            setback,
                            share,
                        },
                    );
                }
                Todo::TestTip { index, tip, words } => self.test_tip(index, &tip, words)?,
                Todo::Settle => self.lander.send(ToLander::Settle)?,
                Todo::Wait(until) => {
                    let wake =
                        until.map_or(LONGEST_SLEEP, |until| now().until(until).min(LONGEST_SLEEP));
                    inbox
                        .recv_timeout(wake)
                        .into_iter()
                        .try_for_each(|message| self.hear(message))?;
                }
                Todo::End(why) if self.end(&why)? => return Ok(()),
                Todo::End(_) => self.look()?,
            }
        }
    }

    fn start(&self, index: usize, job: Job) {
        let gate = self.gate;
        let slots = self.slots;
        let messages = self.messages.clone();
        self.scope.spawn(move || {
            let run = job.work(gate, slots, &|step| {
                drop(messages.send(Message::Step(index, step)))
            });
            messages.send(Message::Worked(index, run.into())).is_ok()
        });
    }

    fn test_tip(&self, index: usize, tip: &str, words: String) -> Result<()> {
        let gate = self.gate;
        let slots = self.slots;
        let messages = self.messages.clone();
        let item_task = gate.runs.store.item_task(&self.board.queue.name, index)?;
        let request = request(gate, &self.board.queue, item_task, tip, None)?;
        self.scope.spawn(move || {
            let _turn = slots.take_turn();
            let hops = gate
                .check(request, &drop)
                .into_iter()
                .flat_map(|it| it.hops);
            let mut failures = hops
                .flat_map(|hop| hop.criteria)
                .filter(CriterionResult::failed);
            let same = failures.find(|failure| failure.words().as_ref() == Some(&words));
            drop(messages.send(Message::TipTested(same.map(|it| it.gist()))));
        });
        Ok(())
    }

    /// Records that the queue has ended. Returns false instead if tasks were added or changed meanwhile.
    fn end(&self, why: &Option<String>) -> Result<bool> {
        let items = &self.board.items;
        let mut has_ended = false;
        let end = |queue: &mut Queue, count| {
            if self.mode != RunMode::Everything {
                let limit = self.board.queue.limit_reached(items, now());
                let rest = limit.or(queue.stopped.take());
                let rest = rest.unwrap_or("tasks are left to do".to_owned());
                queue.stopped = self.stuck.clone().or(why.as_ref().map(|_| rest));
                has_ended = true;
            } else if count == items.len() && queue.revised.is_empty() {
                queue.ended_at = Some(now());
                queue.stopped = self.stuck.clone().or(why.clone());
                has_ended = true;
            }
        };
        let store = &self.gate.runs.store;
        store.change_queue(&self.board.queue.name, end)?;
        if has_ended && items.iter().all(|item| item.state == State::Landed) {
            self.lander.send(ToLander::Finish)?;
        }
        Ok(has_ended)
    }

    fn save(&mut self) -> Result<()> {
        let changed = self.board.take_changed();
        let items = &self.board.items;
        if !changed.is_empty() {
            self.gate.runs.store.put_items(
                &self.board.queue.name,
                changed.iter().map(|index| (*index, &items[*index])),
            )?;
        }
        self.told.resize(items.len(), State::Pending);
        for index in changed {
            if std::mem::replace(&mut self.told[index], items[index].state) != items[index].state {
                (self.tell)(News::Changed(&items[index]));
            }
        }
        Ok(())
    }

    fn hear(&mut self, message: Message) -> Result<()> {
        match message {
            Message::Look => self.look()?,
            Message::Step(index, Step::Runs(runs)) => self.board.item_mut(index).runs = runs,
            Message::Step(index, Step::Cost(cost)) => self.board.item_mut(index).cost = cost,
            Message::Step(index, Step::SlotIsFree) => {
                self.board.free_slot(index);
                // Look for weather now, not after the task's checks, which may be slow: no other task should run into it meanwhile.
                let runs = self.board.items[index].runs.iter();
                let runs = runs.flat_map(|dir| self.gate.runs.read(dir));
                let met = runs.filter_map(|(run, _)| run.attempts().next_back()?.weather());
                for weather in Vec::from_iter(met) {
                    let why = self.board.heed(index, &weather, now());
                    self.warn(why.clone(), why);
                }
            }
            Message::Step(index, Step::Warning(text)) => {
                self.warn(format!("{}: {text}", self.board.items[index].id), text)
            }
            Message::Worked(index, run) => {
                let worked = self.worked(index, *run)?;
                let has_met_weather = matches!(worked, WorkOutcome::Weather(_));
                self.board.worked(index, worked, now());
                let why = self.board.items[index].reasons.first().cloned();
                why.into_iter()
                    .filter(|_| has_met_weather)
                    .for_each(|why| self.warn(why.clone(), why));
            }
            Message::TipTested(failure) => self.board.tip_tested(failure, now()),
            Message::Lander(FromLander::News(news)) => {
                match &news {
                    MergeNews::Landed(index, _) => self.close(vec![*index]),
                    MergeNews::Reopened(index) => self.read_again(*index),
                    MergeNews::Returned(index, setback) if !setback.is_unknown => {
                        // Ignore a failure: if another process holds the run, that process is about to give it a new verdict.
                        let dir = self.board.items[*index].runs.first();
                        let _ = dir.map(|dir| self.gate.note_return(dir, &setback.reasons));
                    }
                    MergeNews::Held(held, why)
                        if held.is_empty() || self.mode == RunMode::Merge =>
                    {
                        self.stuck = Some(why.clone())
                    }
                    _ => {}
                }
                self.board.hear(news, now());
            }
            Message::Lander(FromLander::Warning(text)) => self.warn(text.clone(), text),
            Message::Lander(FromLander::Opened(opened)) => opened?,
        }
        Ok(())
    }

    /// Removes the workspaces of landed tasks on another thread. Only the end of the queue waits for that thread.
    fn close(&self, landed: Vec<usize>) {
        let runs = Vec::from_iter(
            landed
                .into_iter()
                .filter_map(|index| Some((index, self.board.items[index].runs.first()?.clone()))),
        );
        let gate = self.gate;
        let checkout = self.checkout;
        let messages = self.messages.clone();
        self.scope.spawn(move || {
            let has_workspace = |dir: &std::path::Path| {
                gate.runs
                    .read(dir)
                    .is_ok_and(|(run, _)| run.kept_worktree().is_some())
            };
            for (index, dir) in runs.into_iter().filter(|(_, dir)| has_workspace(dir)) {
                if let Err(error) = alp_gate::close_landed(gate, checkout, &dir) {
                    let warning = format!("a task has landed, but left its workspace: {error:#}");
                    drop(messages.send(Message::Step(index, Step::Warning(warning))));
                }
            }
        });
    }

    fn warn(&mut self, text: String, gist: String) {
        if self.warned.insert(gist) {
            (self.tell)(News::Warning(text));
        }
    }

    /// Updates an item from its run's record, which another process may have changed.
    fn read_again(&mut self, index: usize) {
        let gate = self.gate;
        let item = self.board.item_mut(index);
        take_record(gate, item);
        if let Some(Ok((run, _))) = item.runs.first().map(|dir| gate.runs.read(dir)) {
            self.board.allow_retry(index, self.may_retry(index, &run));
        }
    }

    fn may_retry(&self, index: usize, run: &Run) -> Option<bool> {
        let has_workers = matches!(self.mode, RunMode::Everything | RunMode::Rework);
        let left = || attempts_left(self.gate, &self.board.items[index], run).unwrap_or(0);
        (has_workers && has_worker(run)).then(|| left() > 0)
    }

    fn look(&mut self) -> Result<()> {
        let (queue, added) = self
            .gate
            .runs
            .store
            .queue(&self.board.queue.name, self.board.items.len())?;
        if queue.is_cancelled {
            self.gate.stop.trigger();
        }
        self.board.queue.hidden = queue.hidden;
        let added = self.board.add(added).ok();
        added.context("the added tasks are out of order")?;
        // With any other aim, leave the revised tasks to the command that is waiting for this process to end.
        if self.mode == RunMode::Everything && !queue.revised.is_empty() {
            let mut revised = Vec::new();
            let take = |queue: &mut Queue, _| revised = std::mem::take(&mut queue.revised);
            self.gate.runs.store.change_queue(&queue.name, take)?;
            for index in revised {
                self.read_again(index);
                self.board.revise(index, now());
            }
            self.lander.send(ToLander::Revise)?;
        }
        Ok(())
    }
}
