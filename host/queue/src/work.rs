//! One task of a queue, from its start to a run that is ready to be merged.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use alp_engine::{Stop, react_during};
use alp_gate::{Event, Gate, Resumption};
use alp_model::gate::Outcome;
use alp_model::queue::{Brief, Item, Queue, Setback, Stage};
use alp_model::run::{Attempt, Run};
use alp_report::directory::{PATCH, SNAPSHOTS};
use anyhow::{Context, Result};

use crate::intake::request;

pub struct Job {
    pub queue: Queue,
    pub item: Item,
    pub brief: Brief,
    pub tip: String,
    /// Why the merge queue sent it back.
    pub setback: Option<Setback>,
}

pub enum Step {
    /// The item's runs, as they are now.
    Runs(Vec<PathBuf>),
    /// Its workers have made their first attempt.
    SlotIsFree,
    Warning(String),
}

fn could_not_run(attempt: &Attempt) -> bool {
    attempt
        .worker
        .as_ref()
        .is_none_or(|worker| worker.error.is_some() || worker.stopped)
}

fn is_rejected(run: &Run) -> bool {
    run.decision().is_some_and(|decision| !decision.accepts())
}

/// Its work stands, has not been discarded, and is still there to be merged.
pub fn can_land(run: &Run) -> bool {
    let is_kept = run
        .worktree
        .as_ref()
        .is_some_and(|worktree| !worktree.removed || worktree.applied_hops > 0);
    run.is_complete() && is_kept && run.hops.iter().all(|hop| hop.dir.join(SNAPSHOTS).exists())
}

/// How many more attempts the task's budget has.
pub fn attempts_left(gate: Gate, run: &Run) -> Result<u32> {
    let request = gate.request_of(run)?;
    let has_worker = request
        .queued
        .as_ref()
        .is_none_or(|queued| queued.imported.is_none());
    let allowed = gate
        .outline(request, false)?
        .task
        .loop_budget
        .saturating_add(has_worker.into());
    Ok(allowed.saturating_sub(
        run.attempts()
            .filter(|attempt| !could_not_run(attempt))
            .count() as u32,
    ))
}

/// Accepted first, then the best grade, the fewest findings, the smallest diff and the lowest cost.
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
        std::cmp::Reverse(run.proof().grade),
        last.is_none_or(could_not_run),
        of_verdict + noted,
        lines,
        run.cost().has_unknown,
        run.cost().known,
    )
}

/// Gives `item` what its runs have cost, and the proof of the first.
pub fn take_record(gate: Gate, item: &mut Item) {
    let runs = item.runs.iter().flat_map(|dir| gate.runs.read(dir));
    let runs = Vec::from_iter(runs.map(|(run, _)| run));
    item.cost = runs.iter().map(Run::cost).sum();
    item.review_cost = runs.iter().map(Run::review_cost).sum();
    item.proof = runs.first().map(Run::proof).unwrap_or_default();
}

impl Job {
    /// Gives the run that the evidence picks. Work that was accepted gets no worker, and gives None if it now needs one.
    pub fn work(&self, gate: Gate, tell: &(dyn Fn(Step) + Sync)) -> Result<Option<Run>> {
        if self.item.stage != Stage::Accepted {
            return self.with_workers(gate, tell).map(Some);
        }
        let run = self
            .item
            .runs
            .first()
            .and_then(|dir| gate.runs.read(dir).ok())
            .map(|(run, _)| run);
        Ok(run.filter(|run| can_land(run) || is_rejected(run)))
    }

    /// Rivals go on side by side.
    fn with_workers(&self, gate: Gate, tell: &(dyn Fn(Step) + Sync)) -> Result<Run> {
        let count = if self.item.is_picked {
            1
        } else {
            self.item.rivals.max(1)
        };
        let mut known = self.item.runs.clone();
        known.resize(known.len().max(count), PathBuf::new());
        let (runs, first_attempts) = (Mutex::new(known.clone()), Mutex::new(count));
        let rival = |place: usize| {
            let has_worked = AtomicBool::new(false);
            let on_event = |event| match event {
                Event::Created(dir) => {
                    let mut runs = runs.lock().unwrap_or_else(PoisonError::into_inner);
                    runs[place] = dir;
                    tell(Step::Runs(runs.clone()));
                }
                Event::WorkerEnded { .. } if !has_worked.swap(true, Ordering::SeqCst) => {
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
            // `alp gate cancel` ends this run alone.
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

    fn go_on(&self, gate: Gate, dir: &Path, place: usize, on_event: &dyn Fn(Event)) -> Result<Run> {
        let earlier = gate.runs.read(dir).ok().map(|(run, _)| run).filter(|run| {
            dir.is_absolute() && run.kept_worktree().is_some() && !run.hops.is_empty()
        });
        let Some(run) = earlier else {
            return gate.run(
                request(
                    gate,
                    &self.queue,
                    self.brief.clone(),
                    &self.tip,
                    (self.item.rivals > 0).then_some(place),
                )?,
                on_event,
            );
        };
        let has_failed = matches!(run.outcome, Outcome::Escalated | Outcome::HardStop)
            && !run.attempts().next_back().is_some_and(|attempt| {
                attempt
                    .worker
                    .as_ref()
                    .is_some_and(|worker| worker.error.is_some())
            });
        if self.setback.is_none() && (run.is_complete() || has_failed || is_rejected(&run)) {
            return Ok(run);
        }
        let facts = self
            .setback
            .as_ref()
            .and_then(|setback| setback.facts.clone());
        let awaits_verdict = run
            .attempts()
            .next_back()
            .is_some_and(Attempt::awaits_verdict);
        let budget = Some(attempts_left(gate, &run)?.saturating_sub((!awaits_verdict).into()));
        let rebase = self.setback.as_ref().map(|_| Some(self.tip.clone()));
        gate.resume(
            dir,
            Resumption {
                no_sandbox: self.queue.no_sandbox,
                rebase,
                facts,
                budget,
                ..Resumption::default()
            },
            on_event,
        )
    }
}
