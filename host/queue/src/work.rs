//! One task of a queue, from its start to a run that is ready to be merged.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use alp_engine::{Stop, react_during};
use alp_gate::{Event, Gate, Request, Resumption};
use alp_model::cost::{Cost, Dollars};
use alp_model::gate::Outcome;
use alp_model::queue::{Item, ItemTask, Queue, Setback, Stage};
use alp_model::run::{Attempt, Queued, Run};
use alp_model::weather::Weather;
use alp_report::directory::{PATCH, SNAPSHOTS};
use anyhow::{Context, Result};

use crate::slots::Slots;
use crate::spending::RunCost;

pub struct Job {
    pub queue: Queue,
    pub item: Item,
    pub item_task: ItemTask,
    pub tip: String,
    /// Why the merge queue sent the task back.
    pub setback: Option<Setback>,
    /// What its workers may spend together.
    pub share: Option<Dollars>,
}

pub enum Step {
    /// The item's runs, as they are now.
    Runs(Vec<PathBuf>),
    /// Its workers have made their first attempt.
    SlotIsFree,
    /// The cost of all the item's runs, including agents that are still running.
    Cost(Cost),
    Warning(String),
}

pub fn request(
    gate: Gate,
    queue: &Queue,
    item_task: ItemTask,
    tip: &str,
    rival: Option<usize>,
) -> Result<Request> {
    let (start, imported) = item_task
        .imported
        .map_or((tip.to_owned(), None), |(start, work)| (start, Some(work)));
    let queued = Queued {
        branch: queue.branch.clone(),
        start,
        checks: queue.checks.clone(),
        checks_in: queue.checks_in.clone(),
        hidden: queue.hidden.clone(),
        rival,
        imported,
        common: queue.common.clone(),
        origin: item_task.origin,
    };
    let mut request = Request::queued(gate.env, item_task.file, item_task.cwd, queued)?;
    request.no_sandbox = queue.no_sandbox;
    request.require_proof = queue.require_proof;
    Ok(request)
}

fn could_not_run(attempt: &Attempt) -> bool {
    attempt
        .worker
        .as_ref()
        .is_none_or(|worker| worker.error.is_some() || worker.stopped)
}

pub fn is_rejected(run: &Run) -> bool {
    run.decision().is_some_and(|decision| !decision.accepts())
}

/// Whether the run's work is accepted, has not been discarded, and still has its snapshots.
pub fn can_land(run: &Run) -> bool {
    let is_kept = run
        .worktree
        .as_ref()
        .is_some_and(|worktree| !worktree.removed || worktree.applied_hops > 0);
    run.is_complete() && is_kept && has_snapshots(run)
}

fn has_snapshots(run: &Run) -> bool {
    run.hops.iter().all(|hop| hop.dir.join(SNAPSHOTS).exists())
}

/// False for work imported from a bundle.
pub fn has_worker(run: &Run) -> bool {
    let queued = run.setup.as_ref().and_then(|setup| setup.queued.as_ref());
    queued.is_none_or(|queued| queued.imported.is_none())
}

/// How many more attempts the task's budget has.
pub fn attempts_left(gate: Gate, item: &Item, run: &Run) -> Result<u32> {
    let allowed = gate
        .outline(gate.request_of(run)?, false)?
        .task
        .loop_budget
        .saturating_add(u32::from(has_worker(run)) + item.lost_races);
    Ok(allowed.saturating_sub(
        run.attempts()
            .filter(|attempt| !could_not_run(attempt))
            .count() as u32,
    ))
}

/// The sort key for rivals, best first: accepted runs, then runs stopped only by weather, then the best grade, the
/// fewest findings, the smallest diff and the lowest cost.
fn rank(run: &Run) -> impl Ord + use<> {
    let last = run.attempts().next_back();
    let verdicts = last.iter().flat_map(|attempt| &attempt.verdict);
    let of_verdict: usize = verdicts
        .map(|verdict| {
            verdict.violations.len()
                + verdict.failed_acs.len()
                + verdict
                    .tamper
                    .as_ref()
                    .map_or(0, |tamper| tamper.findings.len())
        })
        .sum();
    let noted = last
        .iter()
        .flat_map(|attempt| {
            attempt
                .notes_of(alp_model::evaluation::NoteKind::Note)
                .chain(attempt.notes_of(alp_model::evaluation::NoteKind::ChangedExpectation))
        })
        .count();
    let patch = last
        .and_then(|attempt| std::fs::read(attempt.dir.join(PATCH)).ok())
        .unwrap_or_default();
    let lines = patch
        .split(|byte| *byte == b'\n')
        .filter(|line| matches!(line.first(), Some(b'+' | b'-')))
        .count();
    (
        !run.is_complete(),
        run.weather().is_none(),
        std::cmp::Reverse(run.proof().grade),
        last.is_none_or(could_not_run),
        of_verdict + noted,
        lines,
        run.cost().has_unknown,
        run.cost().known,
    )
}

impl Job {
    /// Works on the task, and returns its best run. Work that was already accepted gets no worker: the result is None
    /// if it now needs one.
    pub fn work(
        &self,
        gate: Gate,
        slots: &Slots,
        tell: &(dyn Fn(Step) + Sync),
    ) -> Result<Option<Run>> {
        if self.item.stage != Stage::Accepted {
            return self.with_workers(gate, slots, tell).map(Some);
        }
        let run = self
            .item
            .runs
            .first()
            .and_then(|dir| gate.runs.read(dir).ok())
            .map(|(run, _)| run);
        let has_failed = |run: &Run| {
            let has_ended = matches!(run.outcome, Outcome::Escalated | Outcome::HardStop);
            has_ended && !run.is_complete() && run.weather().is_none()
        };
        Ok(run.filter(|run| can_land(run) || is_rejected(run) || has_failed(run)))
    }

    /// Runs the task's rivals in parallel, and returns the best run.
    fn with_workers(&self, gate: Gate, slots: &Slots, tell: &(dyn Fn(Step) + Sync)) -> Result<Run> {
        let count = if self.item.is_picked {
            1
        } else {
            self.item.rivals.max(1)
        };
        let mut known = self.item.runs.clone();
        known.resize(known.len().max(count), PathBuf::new());
        let runs = Mutex::new(known.clone());
        let first_attempts = Mutex::new(count);
        let meters = Mutex::new(Vec::from_iter(
            known.iter().map(|dir| RunCost::read(gate, dir)),
        ));
        let share = self.share.map(|share| share.part(count));
        let rival = |place: usize| {
            let has_worked = AtomicBool::new(false);
            let _turn = slots.take_turn();
            let measure = |change: &dyn Fn(&mut RunCost)| {
                let mut meters = meters.lock().unwrap_or_else(PoisonError::into_inner);
                change(&mut meters[place]);
                tell(Step::Cost(meters.iter().map(RunCost::total).sum()));
            };
            let on_event = |event| match event {
                Event::Created(dir) => {
                    let mut runs = runs.lock().unwrap_or_else(PoisonError::into_inner);
                    runs[place] = dir;
                    tell(Step::Runs(runs.clone()));
                }
                Event::Spent(so_far) => measure(&|meter| meter.at_work = so_far),
                Event::WorkerEnded { .. } => {
                    let dir = runs.lock().unwrap_or_else(PoisonError::into_inner)[place].clone();
                    measure(&|meter| *meter = RunCost::read(gate, &dir));
                    if has_worked.swap(true, Ordering::SeqCst) {
                        return;
                    }
                    let mut left = first_attempts
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner);
                    *left -= 1;
                    if *left == 0 {
                        tell(Step::SlotIsFree)
                    };
                }
                Event::Warning(text) => tell(Step::Warning(text)),
                _ => {}
            };
            // Give each run its own stop, so that `alp gate cancel` ends only that run.
            let stop = Stop::new()?;
            react_during(
                gate.stop,
                alp_engine::PollFlags::IN,
                || stop.trigger(),
                || {
                    self.go_on(
                        Gate {
                            stop: &stop,
                            ..gate
                        },
                        &known[place],
                        place,
                        share,
                        &on_event,
                    )
                },
            )
        };
        let ended: Vec<Result<Run>> = std::thread::scope(|scope| {
            let threads = Vec::from_iter((0..count).map(|place| scope.spawn(move || rival(place))));
            threads
                .into_iter()
                .map(|thread| {
                    thread
                        .join()
                        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect()
        });
        let (runs, errors): (Vec<_>, Vec<_>) = ended.into_iter().partition(Result::is_ok);
        runs.into_iter()
            .flatten()
            .min_by_key(rank)
            .map(Ok)
            .or(errors.into_iter().next())
            .context("no worker ran")?
    }

    fn go_on(
        &self,
        gate: Gate,
        dir: &Path,
        place: usize,
        share: Option<Dollars>,
        on_event: &dyn Fn(Event),
    ) -> Result<Run> {
        let earlier = gate.runs.read(dir).ok().map(|(run, _)| run).filter(|run| {
            let can_go_on =
                run.kept_worktree().is_some() || (run.was_landed() && has_snapshots(run));
            dir.is_absolute() && can_go_on && !run.hops.is_empty()
        });
        let Some(mut run) = earlier else {
            let rival = (self.item.rivals > 0).then_some(place);
            let mut request = request(gate, &self.queue, self.item_task.clone(), &self.tip, rival)?;
            request.share = share;
            return gate.run(request, on_event);
        };
        let weather = run.weather();
        let forgives = self.item.is_spared;
        let last = run.attempts().next_back();
        let could_not_work = last.and_then(|attempt| attempt.worker.as_ref()?.error.as_ref());
        let has_failed = matches!(run.outcome, Outcome::Escalated | Outcome::HardStop)
            && could_not_work.is_none()
            && weather.is_none()
            && !forgives;
        if self.setback.is_none() && (run.is_complete() || has_failed || is_rejected(&run)) {
            return Ok(run);
        }
        // Forgive the attempt here as `gate.resume` will, so that the budget below does not count it.
        let forgiven = run.hops.last_mut();
        if let Some(hop) = forgiven.filter(|hop| hop.weather.is_some() || forgives) {
            hop.forgive_last_attempt();
        }
        let last = run.attempts().next_back();
        let awaits_verdict = last.is_some_and(Attempt::awaits_verdict);
        let left = attempts_left(gate, &self.item, &run)?;
        let budget = Some(left.saturating_sub((!awaits_verdict).into()));
        // Rebase if the base was broken and the tip has moved: the user may have committed a fix.
        let start = run.worktree.as_ref().and_then(|it| it.commit.as_ref());
        let has_new_base = (forgives || matches!(weather, Some(Weather::BrokenBase { .. })))
            && start != Some(&self.tip);
        let rebase = (self.setback.is_some() || has_new_base).then(|| Some(self.tip.clone()));
        let facts = self.setback.as_ref().and_then(|it| it.facts.clone());
        gate.resume(
            dir,
            Resumption {
                no_sandbox: self.queue.no_sandbox,
                rebase,
                facts,
                budget,
                share,
                forgives,
                ..Resumption::default()
            },
            on_event,
        )
    }
}
