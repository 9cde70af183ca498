//! Keeping a run's files in step with its record.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use alp_model::criterion::CriterionResult;
use alp_model::gate::Outcome;
use alp_model::run::{Attempt, Hop, Run};
use alp_model::text::path_to_text;
use alp_settings::files::write_atomically;
use anyhow::Result;
use serde::Serialize;
use serde_json::json;

use super::*;

/// Writes a run's files, and remembers their content so that unchanged files are skipped.
#[derive(Default)]
pub struct Export(BTreeMap<PathBuf, String>);

impl Export {
    /// The first call also mends any file that was damaged.
    pub fn write(&mut self, run: &Run) -> Result<()> {
        let mut files = Files::default();
        files.run(run)?;
        let current: BTreeMap<_, _> = files.0.iter().cloned().collect();
        for gone in self.0.keys().filter(|path| !current.contains_key(*path)) {
            let _ = fs::remove_file(gone);
        }
        for (path, text) in &files.0 {
            let is_current = self.0.get(path).map_or_else(
                || fs::read(path).is_ok_and(|there| there == text.as_bytes()),
                |last| last == text,
            );
            if !is_current {
                write_atomically(path, text)?;
            }
        }
        self.0 = current;
        Ok(())
    }
}

/// The files in the order of writing: each outcome comes after the results that it depends on.
#[derive(Default)]
struct Files(Vec<(PathBuf, String)>);

impl Files {
    fn json(&mut self, path: PathBuf, value: Option<impl Serialize>) -> Result<()> {
        if let Some(value) = value {
            self.0
                .push((path, serde_json::to_string_pretty(&value)? + "\n"));
        }
        Ok(())
    }

    fn criteria(&mut self, directory: PathBuf, results: &[CriterionResult]) -> Result<()> {
        results.iter().try_for_each(|result| {
            self.json(
                directory.join(format!("{}.json", result.ac_id)),
                Some(result),
            )
        })
    }

    fn run(&mut self, run: &Run) -> Result<()> {
        let chain = run.setup.as_ref().map_or(&[][..], |setup| &setup.chain);
        let record = run.setup.clone().map(|setup| RunFile {
            version: FORMAT_VERSION,
            started_at: run.started_at.clone(),
            sandbox: run.sandbox,
            worktree: run.worktree.clone(),
            tasks: chain
                .iter()
                .take(run.hops.len().max(1))
                .map(|file| file.path.clone())
                .collect(),
            setup,
        });
        self.json(run.dir.join(RUN), record)?;
        for (index, hop) in run.hops.iter().enumerate() {
            self.0.extend(
                chain
                    .get(index)
                    .and_then(|file| Some((hop.dir.join(TASK), file.content.clone().ok()?))),
            );
            self.hop(hop)?;
        }
        let ending = run.stop_reason.map(|stop_reason| ChainFile {
            chain_id: run.chain_id.clone(),
            hops: run.hops.iter().map(chain_hop).collect(),
            stopped_at_hop: run.hops.len(),
            stop_reason,
            outcome: run.outcome,
            depth: run.hops.len().saturating_sub(1),
            stop_detail: run.stop_detail.clone(),
            error: run.error.clone(),
            cost_usd: run.cost().total(),
        });
        self.json(run.dir.join(CHAIN), ending)
    }

    fn hop(&mut self, hop: &Hop) -> Result<()> {
        self.criteria(hop.dir.join(BEFORE), &hop.before)?;
        self.criteria(hop.dir.join("merged"), &hop.merged)?;
        hop.attempts
            .iter()
            .try_for_each(|attempt| self.attempt(attempt))?;
        let has_ended = !matches!(hop.outcome, Outcome::Running | Outcome::Interrupted);
        let ending = has_ended.then(|| FinalFile {
            outcome: hop.outcome,
            attempts: hop.attempts.len(),
            stage2: hop.stage2.clone(),
            worker_rc: hop
                .attempts
                .last()
                .and_then(|attempt| Some(attempt.worker.as_ref()?.exit_code)),
            escalation: hop.escalation,
            decision: hop.decision.clone(),
            written_by: hop.written_by,
        });
        self.json(hop.dir.join(FINAL), ending)
    }

    fn attempt(&mut self, attempt: &Attempt) -> Result<()> {
        let dir = &attempt.dir;
        self.json(dir.join(REPRO), attempt.repro.as_ref())?;
        if let Some(worker) = &attempt.worker {
            self.0.push((
                dir.join("executor-exit-code"),
                format!("{}\n", worker.exit_code),
            ));
            self.0.extend(
                worker
                    .error
                    .iter()
                    .map(|error| (dir.join("worker-error"), format!("{}\n", error.code))),
            );
        }
        self.json(dir.join(WORKER), attempt.worker.as_ref())?;
        self.json(
            dir.join(REVIEW).join(REVIEW_RECORD),
            attempt.review.as_ref(),
        )?;
        self.criteria(dir.join(CRITERIA), &attempt.criteria)?;
        self.json(dir.join(CRITERIA).join(VERDICT), attempt.verdict.as_ref())
    }
}

fn chain_hop(hop: &Hop) -> serde_json::Value {
    let worker = hop
        .attempts
        .iter()
        .rev()
        .find_map(|attempt| attempt.repro.clone());
    let (executor, model) = worker
        .map(|repro| (repro.executor, repro.model))
        .unwrap_or_default();
    json!({
        "hop": hop.hop,
        "task_id": hop.task_id,
        "outcome": hop.outcome,
        "attempts": hop.attempts.len(),
        "dir": path_to_text(&hop.dir),
        "executor": executor,
        "model": model.unwrap_or_default(),
        "cost_usd": hop.cost().total(),
    })
}
