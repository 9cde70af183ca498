//! From an attempt's work to its verdict.

use std::path::{Path, PathBuf};

use alp_judge::Report;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::{Finding, Judgement};
use alp_model::gate::{AttemptFacts, Verdict};
use alp_model::judgement;
use alp_model::limits::Limit;
use alp_model::run::{NextExecutor, VerdictRecord, Worker};
use alp_model::text::{listed, path_to_text, text_to_path};
use alp_report::directory::{CHANGES, PATCH};
use alp_settings::files::write_atomically;
use alp_settings::task::Agent;
use alp_store::Subject;
use alp_workspace::Changes;
use anyhow::{Context, Result};

use super::RunningHop;
use crate::conflicts;
use crate::event::Event;
use crate::runs::timestamp;
use crate::scrub::Scrubber;

impl RunningHop<'_> {
    /// Judges the hop's last attempt. `foreign` is what others changed while its worker ran.
    pub(super) fn judge_attempt(&mut self, foreign: Result<Vec<PathBuf>>) -> Result<Verdict> {
        let (context, task) = (self.context, &self.loaded.task);
        let count = self.record().attempts.len();
        let (retries, dir) = (
            self.retries(count),
            self.record().attempts[count - 1].dir.clone(),
        );
        let scrubber = Scrubber::of(&self.loaded.engine)?;
        // The status proves nothing, so a worker that breaks it loses nothing by that.
        let status = self.site.repository().status(&self.site.snapshots.path);
        write_atomically(
            &dir.join("git-status.txt"),
            scrubber.clean(
                &status
                    .inspect_err(|error| {
                        context.warn(format!("git-status.txt is empty: {error:#}"))
                    })
                    .unwrap_or_default(),
            ),
        )?;

        let mut record = VerdictRecord {
            attempt: count as u32,
            head: self.site.repository().repository.head(),
            ..VerdictRecord::default()
        };
        let own_output = self.open.setup().own_output.clone();
        let may_land = self.open.run.worktree.is_some();
        let was_silent = std::mem::take(&mut self.was_silent);
        let judged = foreign.and_then(|mut foreign| {
            foreign.retain(|path| !own_output.contains(&self.loaded.directory.join(path)));
            if !foreign.is_empty() {
                record.notes.push(Finding::new(format!(
                    "changed meanwhile, where the worker could not write: {}",
                    listed(&foreign, 10)
                )));
            }
            let (candidate, left_out) = self.site.candidate()?;
            if let Ok(changes) = &candidate.changes {
                keep(&dir, &changes.by_agents(), &scrubber)?;
                (record.base, record.tree) =
                    (changes.base().cloned(), Some(changes.tree().clone()));
            }
            record.left_out = left_out.iter().map(|path| path_to_text(path)).collect();
            let is_idle = candidate
                .changes
                .as_ref()
                .is_ok_and(|changes| changes.by_agents().list().is_empty());
            let to_land = candidate
                .changes
                .as_ref()
                .ok()
                .filter(|_| may_land && !is_idle);
            let leaks = to_land.and_then(|changes| self.judge.leaks(changes, &task.criteria));
            let mut report = self.judge.judge(candidate, &task.criteria);
            report.results.extend(leaks);
            for (id, files) in report.artifacts() {
                files.iter().try_for_each(|(path, bytes)| {
                    write_atomically(
                        &dir.join(format!("gate/{id}.artifacts"))
                            .join(text_to_path(path)),
                        scrubber.clean(bytes),
                    )
                })?;
            }
            if is_idle && was_silent {
                report.results.push(CriterionResult::unmet(
                    "alp-idle",
                    "The worker worked",
                    "its CLI printed nothing and changed nothing".to_owned(),
                ));
            }
            // An evaluator finds no fault with a change that is not there.
            if is_idle
                && context.request.against.is_none()
                && task
                    .criteria
                    .iter()
                    .all(|criterion| criterion.command().is_none())
                && !report.results.iter().any(CriterionResult::failed)
            {
                report.results.push(CriterionResult::unmet(
                    "alp-change",
                    "Something changed",
                    "nothing was changed".to_owned(),
                ));
            }
            Ok(report)
        });
        let mut report = judged.unwrap_or_else(|error| {
            let mut results: Vec<_> = task.criteria.iter().map(CriterionResult::pending).collect();
            for result in results
                .iter_mut()
                .filter(|result| result.guidance.is_none())
            {
                result.take(Judgement::unknown("there is no tree to judge"));
            }
            Report {
                results,
                trouble: Some(alp_model::Error::of(error.as_ref())),
                ..Report::default()
            }
        });
        for finding in report.tamper.iter().flat_map(|tamper| &tamper.findings) {
            context.warn(format!("tamper: {finding}"));
        }

        report
            .results
            .extend(conflicts::unanswered(self.open_conflicts()));
        let attempt = self.open.run.hops[self.index]
            .attempts
            .last_mut()
            .context("the attempt is gone")?;
        let worker = attempt.worker.as_ref();
        report.results.extend(
            worker
                .filter(|worker| {
                    (task.needs_clean_exit && worker.exit_code != 0 && !worker.stopped)
                        || worker
                            .particulars
                            .stopped_by
                            .is_some_and(Limit::is_of_the_machine)
                })
                .map(unfinished),
        );
        let planted = worker.iter().flat_map(|worker| worker.planted.clone());
        report.violations.splice(
            ..0,
            std::mem::take(&mut self.planted).into_iter().chain(planted),
        );
        record.worker_error =
            worker.and_then(|worker| Some(worker.error.as_ref()?.code.to_string()));
        let cancelled = context.stop.is_triggered() || worker.is_some_and(|worker| worker.stopped);
        let judgement = judgement::Judgement {
            base: record.base.clone(),
            tree: record.tree.clone(),
            ..report.judgement(task.options.on_tamper(), cancelled)
        };
        context
            .runs
            .store
            .put_judgement(Subject::Attempt(&dir), &judgement)?;
        let budget = if context.request.against.is_some() {
            0
        } else {
            task.loop_budget
        };
        let verdict = AttemptFacts {
            judgement: &judgement,
            worker_error: record.worker_error.is_some(),
            cancelled,
            may_retry: retries < budget,
        }
        .verdict();
        let climbs = verdict == Verdict::Retry && !task.ladder.is_empty();
        record.notes.extend(report.notes);
        // What was denied matters to a run that failed, and a commit that was denied to any.
        let denials = std::mem::take(&mut self.denials)
            .into_iter()
            .filter(|denial| verdict != Verdict::Pass || denial.path.contains("/.git/"));
        record.notes.extend(
            denials
                .take(3)
                .map(|denial| Finding::new(format!("worker: {denial}"))),
        );
        // They quote the names of the worker's files.
        let findings = record.notes.iter_mut().chain(&mut report.violations);
        findings
            .flat_map(|finding| finding.path.iter_mut().chain([&mut finding.message]))
            .chain(&mut record.left_out)
            .for_each(|text| scrubber.clean_text(text));
        attempt.verdict = Some(VerdictRecord {
            verdict,
            failed_acs: report
                .results
                .iter()
                .filter(|result| result.failed())
                .map(|result| result.ac_id.clone())
                .collect(),
            loop_budget_remaining: budget.saturating_sub(retries + 1),
            next_executor: next_executor(climbs.then(|| task.worker_after(retries + 1))),
            timestamp: timestamp(),
            violations: report.violations,
            tamper: report.tamper,
            snapshot_error: report.trouble.map(|error| error.to_string()),
            ..record
        });
        attempt.criteria = report.results;
        self.open.save()?;
        context.tell(Event::Verdict(verdict));
        Ok(verdict)
    }
}

/// Now, because the user's `git gc` may prune the objects that the patch is made from.
fn keep(dir: &Path, changes: &Changes, scrubber: &Scrubber) -> Result<()> {
    write_atomically(&dir.join(PATCH), scrubber.clean(&changes.patch()?))?;
    write_atomically(
        &dir.join(CHANGES),
        scrubber.clean(&serde_json::to_vec_pretty(changes)?),
    )
}

fn unfinished(worker: &Worker) -> CriterionResult {
    let message = match worker.particulars.stopped_by {
        Some(Limit::Time) => "the worker ran out of time".to_owned(),
        Some(limit) => format!("the worker {}", limit.reached()),
        None => format!("the worker exited with {}", worker.exit_code),
    };
    CriterionResult::unmet("alp-worker", "The worker finished", message)
}

fn next_executor(step: Option<&Agent>) -> NextExecutor {
    NextExecutor {
        cli: step.map(|agent| agent.executor.clone()).unwrap_or_default(),
        reason: if step.is_some() {
            "ladder"
        } else {
            "same_executor_no_tier_ladder"
        }
        .to_owned(),
        model: step.and_then(|agent| agent.model.clone()),
    }
}
