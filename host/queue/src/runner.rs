//! The loop that starts tasks and records what became of them. Only it changes an item.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::Scope;
use std::time::Duration;

use alp_engine::{PollFlags, react_during};
use alp_gate::{Gate, MergeQueue, Setback};
use alp_model::gate::Outcome;
use alp_model::queue::{Item, Needs, Next, Paused, Queue, Room, State, next};
use alp_model::run::{Move, Run};
use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_store::now;
use alp_workspace::Checkout;
use anyhow::{Context, Result};

use crate::intake::{needs, refuse_checked_out};
use crate::landing::{Lander, Landing};
use crate::queues::checkout_at;
use crate::slots::Slots;
use crate::work::{Job, Step, attempts_left, cost_of};

/// Where the vendor does not say how long. It doubles each time, up to half an hour.
const FIRST_WAIT: Duration = Duration::from_secs(60);
const MOST_WAITS: u32 = 30;
/// A sleep does not count the time that the machine is suspended.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);

pub enum News<'a> {
    /// From here on it ends with a status.
    Begun(&'a Queue),
    Changed(&'a Item),
    Warning(String),
}

enum Message {
    /// Someone has cancelled the queue, or added to it.
    Look,
    Step(usize, Step),
    Worked(usize, Box<Result<Run>>),
    Landing(Landing),
}

struct Runner<'a> {
    gate: Gate<'a>,
    queue: Queue,
    items: Vec<Item>,
    needs: Needs,
    checkout: Checkout,
    paused: BTreeMap<String, Paused>,
    setbacks: HashMap<usize, Setback>,
    /// The items that have a thread, and those of them whose first worker has not ended.
    active: HashSet<usize>,
    working: HashSet<usize>,
    warned: HashSet<String>,
    tell: &'a dyn Fn(News),
}

/// Works on a stored queue until nothing more can be done. `change` gives it new limits.
pub fn run(
    gate: Gate,
    queue: &Queue,
    change: impl FnOnce(&mut Queue),
    tell: &dyn Fn(News),
) -> Result<()> {
    let store = &gate.runs.store;
    let busy = || {
        Error::new(Code::QueueBusy, format!("{} is still running", queue.name))
            .hint("use `alp queue wait` or `alp queue cancel`")
    };
    let (messages, inbox) = mpsc::channel();
    let nudged = messages.clone();
    let _lifeline = store
        .own_run(&queue.dir)?
        .ok_or_else(busy)?
        .on_nudge(move || drop(nudged.send(Message::Look)))?;
    let checkout = checkout_at(gate, &queue.top, queue.no_sandbox)?;
    refuse_checked_out(&checkout, &queue.branch)?;
    store.change_queue(&queue.name, |queue, _| {
        (queue.ended_at, queue.stopped, queue.is_cancelled) = (None, None, false);
        change(queue);
    })?;
    let (queue, items) = store.queue(&queue.name, 0)?;
    let slots = Slots::new(gate.launcher, queue.jobs);
    let gate = Gate {
        launcher: &slots,
        ..gate
    };
    let mut runner = Runner {
        gate,
        needs: needs(&items)?,
        queue,
        items,
        checkout,
        paused: BTreeMap::new(),
        setbacks: HashMap::new(),
        active: HashSet::new(),
        working: HashSet::new(),
        warned: HashSet::new(),
        tell,
    };
    let promises = runner.recover()?;
    tell(News::Begun(&runner.queue));
    let on_landing = |landing| drop(messages.send(Message::Landing(landing)));
    let lander = Lander {
        gate,
        queue: runner.queue.clone(),
        checkout: runner.checkout.clone(),
        promises,
        tell: &on_landing,
    };
    react_during(
        gate.stop,
        PollFlags::IN,
        || drop(messages.send(Message::Look)),
        || {
            std::thread::scope(|scope| {
                let (accepted, to_land) = mpsc::channel();
                scope.spawn(move || lander.serve(scope, to_land));
                // With the inbox gone, no thread waits for an answer.
                runner
                    .work(scope, inbox, &messages, &accepted)
                    .inspect_err(|_| gate.stop.trigger())
            })
        },
    )
}

impl<'a> Runner<'a> {
    fn save(&self, index: usize) -> Result<()> {
        self.gate
            .runs
            .store
            .put_items(&self.queue.name, [(index, &self.items[index])])
    }

    /// Brings the record in line with the branch, and with what a person has mended since.
    fn recover(&mut self) -> Result<MergeQueue> {
        let (branch, mut promises) = (&self.queue.branch, MergeQueue::default());
        if self.checkout.tip(branch).is_none()
            && self.items.iter().all(|item| item.state != State::Landed)
        {
            self.checkout.move_branch(
                &Move {
                    branch: branch.clone(),
                    from: None,
                    to: Some(self.queue.start.clone()),
                },
                &format!("alp queue {}", self.queue.name),
            )?;
        }
        let mut landed = Vec::new();
        for item in &mut self.items {
            let run = item
                .runs
                .first()
                .filter(|dir| dir.is_absolute())
                .and_then(|dir| self.gate.runs.read(dir).ok())
                .map(|(run, _)| run);
            item.cost = cost_of(self.gate, &item.runs);
            if item.state == State::Landed
                || item
                    .commit
                    .as_ref()
                    .is_some_and(|commit| self.checkout.contains(branch, commit))
            {
                (item.state, item.ended_at) = (State::Landed, item.ended_at.or(Some(now())));
                landed.push((
                    item.ended_at,
                    run.with_context(|| {
                        format!(
                            "the run of {}, which has landed, is gone, and with it its criteria",
                            item.id
                        )
                    })?,
                ));
            } else if !matches!(item.state, State::Escalated | State::HardStop)
                || run.is_none_or(|run| run.is_complete() || run.attempts().next().is_none())
            {
                (item.state, item.reasons, item.ended_at) = (State::Pending, Vec::new(), None);
            }
        }
        landed.sort_by_key(|(time, _)| *time);
        for (_, run) in landed {
            promises.promise(self.gate, &run)?;
            run.kept_worktree()
                .map(|_| MergeQueue::close(self.gate, &run.dir, None))
                .transpose()?;
        }
        self.needs.block(&mut self.items);
        self.gate
            .runs
            .store
            .put_items(&self.queue.name, self.items.iter().enumerate())
            .map(|()| promises)
    }

    fn work<'s>(
        &mut self,
        scope: &'s Scope<'s, '_>,
        inbox: Receiver<Message>,
        messages: &'s Sender<Message>,
        accepted: &Sender<(usize, Run)>,
    ) -> Result<()>
    where
        'a: 's,
    {
        loop {
            self.queue.is_cancelled |= self.gate.stop.is_triggered();
            let workers: usize = self
                .working
                .iter()
                .map(|index| self.items[*index].rivals.max(1))
                .sum();
            // Work that waits to land grows stale, and holds a workspace.
            let unlanded = self
                .items
                .iter()
                .filter(|item| item.state == State::Running)
                .count();
            let jobs = self.queue.jobs;
            let has_slot = workers < jobs && self.active.len() < 2 * jobs && unlanded < 3 * jobs;
            let wake = match next(
                &self.queue,
                &self.items,
                &self.needs,
                &Room {
                    has_slot,
                    paused: &self.paused,
                    now: now(),
                },
            ) {
                Next::Start(index) => {
                    let (job, gate) = (self.start(index)?, self.gate);
                    scope.spawn(move || {
                        messages
                            .send(Message::Worked(
                                index,
                                job.work(gate, &|step| {
                                    drop(messages.send(Message::Step(index, step)))
                                })
                                .into(),
                            ))
                            .is_ok()
                    });
                    continue;
                }
                Next::Wait(until) => {
                    until.map_or(LONGEST_SLEEP, |until| now().until(until).min(LONGEST_SLEEP))
                }
                Next::End(why) => {
                    let end = |queue: &mut Queue, count| {
                        (queue.ended_at, queue.stopped) = if count == self.items.len() {
                            (Some(now()), why)
                        } else {
                            (None, None)
                        }
                    };
                    if self
                        .gate
                        .runs
                        .store
                        .change_queue(&self.queue.name, end)?
                        .ended_at
                        .is_some()
                    {
                        return Ok(());
                    }
                    self.look()?;
                    continue;
                }
            };
            match inbox.recv_timeout(wake) {
                Ok(Message::Look) => self.look()?,
                Ok(Message::Step(index, Step::Runs(runs))) => {
                    self.items[index].runs = runs;
                    self.save(index)?;
                }
                Ok(Message::Step(index, Step::SlotIsFree)) => {
                    // Its cost and its trouble are known now, and bear on what may start.
                    self.working.remove(&index);
                    self.take_in(index);
                }
                Ok(Message::Step(index, Step::Warning(text))) => {
                    self.warn(format!("{}: {text}", self.items[index].id), text)
                }
                Ok(Message::Worked(index, run)) => self.worked(index, *run, accepted)?,
                Ok(Message::Landing(landing)) => self.landing(landing)?,
                Err(RecvTimeoutError::Timeout | RecvTimeoutError::Disconnected) => {}
            }
        }
    }

    fn warn(&mut self, text: String, gist: String) {
        if self.warned.insert(gist) {
            (self.tell)(News::Warning(text));
        }
    }

    fn look(&mut self) -> Result<()> {
        let (queue, added) = self
            .gate
            .runs
            .store
            .queue(&self.queue.name, self.items.len())?;
        if queue.is_cancelled {
            self.gate.stop.trigger()
        };
        self.queue.hidden = queue.hidden;
        self.items.extend(added);
        self.needs = needs(&self.items)?;
        self.block()
    }

    fn block(&mut self) -> Result<()> {
        let blocked = self.needs.block(&mut self.items);
        self.gate.runs.store.put_items(
            &self.queue.name,
            blocked.iter().map(|index| (*index, &self.items[*index])),
        )?;
        blocked
            .into_iter()
            .for_each(|index| (self.tell)(News::Changed(&self.items[index])));
        Ok(())
    }

    fn set(&mut self, index: usize, state: State, reasons: Vec<String>) -> Result<()> {
        let item = &mut self.items[index];
        (item.state, item.reasons) = (
            state,
            reasons.iter().map(|reason| excerpt(reason, 600)).collect(),
        );
        item.started_at = item.started_at.or(Some(now()));
        item.ended_at = (!matches!(state, State::Pending | State::Running)).then(now);
        self.save(index)?;
        (self.tell)(News::Changed(&self.items[index]));
        state
            .has_failed()
            .then(|| self.block())
            .transpose()
            .map(drop)
    }

    fn start(&mut self, index: usize) -> Result<Job> {
        self.set(index, State::Running, Vec::new())?;
        self.active.insert(index);
        self.working.insert(index);
        let tip = self
            .checkout
            .tip(&self.queue.branch)
            .with_context(|| format!("the branch {} is gone", self.queue.branch_name()))?;
        Ok(Job {
            queue: self.queue.clone(),
            item: self.items[index].clone(),
            brief: self.gate.runs.store.brief(&self.queue.name, index)?,
            tip,
            setback: self.setbacks.remove(&index),
        })
    }

    /// Notes what the item has cost, and pauses a runtime that could not work. Gives why.
    fn take_in(&mut self, index: usize) -> Option<String> {
        let item = &mut self.items[index];
        item.cost = cost_of(self.gate, &item.runs);
        let (run, _) = self.gate.runs.read(item.runs.first()?).ok()?;
        let attempt = run.attempts().next_back()?;
        let (worker, runtime) = (
            attempt.worker.as_ref()?,
            attempt.repro.as_ref()?.executor.clone(),
        );
        let (pause, why) = match &*worker.error.as_ref()?.code {
            "auth" => (
                Paused::LoggedOut,
                format!(
                    "{runtime} is not logged in: log in, then `alp queue resume {}`",
                    self.queue.name
                ),
            ),
            "rate-limit" if item.waits < MOST_WAITS => {
                let until = worker
                    .particulars
                    .rate_limit_ends
                    .unwrap_or(now().after(FIRST_WAIT * 2u32.pow(item.waits.min(5)).min(30)));
                (
                    Paused::Until(until),
                    format!("{runtime} is rate-limited until {until}"),
                )
            }
            _ => return None,
        };
        self.paused.insert(runtime.clone(), pause);
        item.runtime = runtime;
        self.warn(why.clone(), why.clone());
        Some(why)
    }

    fn worked(
        &mut self,
        index: usize,
        run: Result<Run>,
        accepted: &Sender<(usize, Run)>,
    ) -> Result<()> {
        self.active.remove(&index);
        self.working.remove(&index);
        let run = match run {
            _ if self.gate.stop.is_triggered() => {
                return self.set(index, State::Pending, Vec::new());
            }
            Err(error) => {
                let error = Error::of(error.as_ref());
                self.items[index].runs.retain(|dir| dir.exists());
                return self.set(
                    index,
                    State::Escalated,
                    [error.to_string()].into_iter().chain(error.hint).collect(),
                );
            }
            Ok(run) => run,
        };
        let runs = &mut self.items[index].runs;
        let place = runs
            .iter()
            .position(|dir| *dir == run.dir)
            .unwrap_or_default();
        runs.swap(0, place);
        if let Some(why) = self.take_in(index).filter(|_| !run.is_complete()) {
            self.items[index].waits += 1;
            self.items[index].runs.swap(0, place);
            return self.set(index, State::Pending, vec![why]);
        }
        self.items[index].is_picked = true;
        if run.is_complete() {
            self.save(index)?;
            return Ok(accepted.send((index, run))?);
        }
        let cancelled =
            (run.outcome == Outcome::Cancelled).then(|| "its run was cancelled".to_owned());
        let question = alp_report::notes(&run)
            .into_iter()
            .filter(|note| note.contains("ended with a question"));
        let reasons = alp_report::reasons(&run)
            .into_iter()
            .chain(run.stop_detail.clone())
            .chain(cancelled)
            .chain(alp_report::worker_stop(&run))
            .chain(question);
        self.set(
            index,
            if run.outcome == Outcome::HardStop {
                State::HardStop
            } else {
                State::Escalated
            },
            reasons.collect(),
        )
    }

    fn landing(&mut self, landing: Landing) -> Result<()> {
        match landing {
            Landing::Intended(commits, recorded) => {
                commits
                    .iter()
                    .for_each(|(index, commit)| self.items[*index].commit = Some(commit.clone()));
                self.gate.runs.store.put_items(
                    &self.queue.name,
                    commits
                        .iter()
                        .map(|(index, _)| (*index, &self.items[*index])),
                )?;
                self.gate.runs.store.flush()?;
                Ok(recorded.send(())?)
            }
            Landing::Landed(index) => self.set(index, State::Landed, Vec::new()),
            Landing::Returned(index, run, setback)
                if !setback.is_unknown && attempts_left(self.gate, &run).unwrap_or(0) > 0 =>
            {
                self.set(index, State::Pending, setback.reasons.clone())?;
                self.setbacks.insert(index, setback);
                Ok(())
            }
            Landing::Returned(index, _, setback) => {
                self.set(index, State::Escalated, setback.reasons)
            }
            Landing::Held(index, why) => {
                self.queue.stopped = Some(why);
                self.set(
                    index,
                    State::Pending,
                    vec!["it is accepted, and has not landed".to_owned()],
                )
            }
            Landing::Warning(text) => {
                self.warn(text.clone(), text);
                Ok(())
            }
        }
    }
}
