//! What the end of a run means for its task: accepted, failed, or no worker's fault.

use alp_model::Error;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::NoteKind;
use alp_model::gate::Outcome;
use alp_model::queue::{State, WorkOutcome};
use alp_model::run::Run;
use anyhow::Result;

use super::Runner;
use crate::landing::ToLander;
use crate::spending::take_record;
use crate::work::is_rejected;

impl Runner<'_, '_> {
    pub(super) fn worked(&mut self, index: usize, run: Result<Option<Run>>) -> Result<WorkOutcome> {
        let gate = self.gate;
        let item = self.board.item_mut(index);
        take_record(gate, item);
        let run = match run {
            Ok(Some(run)) if !gate.stop.is_triggered() => run,
            Err(error) if !gate.stop.is_triggered() => {
                let error = Error::of(error.as_ref());
                item.runs.retain(|dir| dir.exists());
                let weather = gate.runs.weather(&self.board.queue.top, [&error]);
                return Ok(weather.map_or_else(
                    || WorkOutcome::Failed {
                        state: State::Escalated,
                        reasons: [error.to_string()].into_iter().chain(error.hint).collect(),
                        words: None,
                    },
                    WorkOutcome::Weather,
                ));
            }
            _ => return Ok(WorkOutcome::Unfinished),
        };
        let flakes = run.attempts().flat_map(|it| it.notes_of(NoteKind::Flaky));
        flakes.for_each(|flake| item.note_flake(flake.clone()));
        if let Some(weather) = run.weather() {
            return Ok(WorkOutcome::Weather(weather));
        }
        let runs = &mut self.board.item_mut(index).runs;
        let place = runs
            .iter()
            .position(|dir| *dir == run.dir)
            .unwrap_or_default();
        runs.swap(0, place);
        self.board.item_mut(index).proof = run.proof();
        self.board.item_mut(index).is_picked = true;
        if !run.is_complete() {
            let state = if run.outcome == Outcome::HardStop {
                State::HardStop
            } else {
                State::Escalated
            };
            let last = run.attempts().next_back().filter(|_| !is_rejected(&run));
            let failure = last.and_then(|last| last.criteria.iter().find(|it| it.failed()));
            return Ok(WorkOutcome::Failed {
                state,
                reasons: reasons(&run),
                words: failure.and_then(CriterionResult::words),
            });
        }
        // Save first, so that the queue's record names the run before any commit does.
        self.save()?;
        let may_retry = self.may_retry(index, &run);
        self.lander.send(ToLander::Land(
            index,
            run.into(),
            self.board.needed_runs(index),
        ))?;
        Ok(WorkOutcome::Accepted { may_retry })
    }
}

/// Why a run that has ended is not accepted.
fn reasons(run: &Run) -> Vec<String> {
    let rejection = run
        .decision()
        .map(|decision| format!("a person rejected it: {}", decision.reasons.join("; ")));
    let cancelled = (run.outcome == Outcome::Cancelled).then(|| "its run was cancelled".to_owned());
    rejection
        .into_iter()
        .chain(alp_report::reasons(run))
        .chain(run.stop_detail.clone())
        .chain(cancelled)
        .chain(alp_report::worker_stop(run))
        .collect()
}
