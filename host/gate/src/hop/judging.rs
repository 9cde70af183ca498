//! From an attempt's work to its verdict.

use std::path::{Path, PathBuf};

use alp_judge::Report;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::{Finding, Judgement};
use alp_model::gate::{AttemptFacts, Verdict};
use alp_model::judgement;
use alp_model::limits::Limit;
use alp_model::review::{Review, ReviewVerdict};
use alp_model::run::{NextExecutor, VerdictRecord, Worker};
use alp_model::text::{listed, path_to_text, text_to_path};
use alp_report::directory::{CHANGES, PATCH};
use alp_settings::files::write_atomically;
use alp_settings::task::Agent;
use alp_store::Subject;
use alp_workspace::Changes;
use anyhow::Result;

use super::{RunningHop, finishing};
use crate::conflicts;
use crate::event::Event;
use crate::runs::timestamp;
use crate::scrub::Scrubber;

/// An attempt whose criteria have run.
pub(super) struct JudgedAttempt {
    record: VerdictRecord,
    report: Report,
}

impl RunningHop<'_> {
    /// Judges the hop's last attempt. `foreign` is what others changed while its worker ran.
    pub(super) fn judge_attempt(&mut self, foreign: Result<Vec<PathBuf>>) -> Result<JudgedAttempt> {
        let context = self.context;
        let task = &self.loaded.task;
        let count = self.record().attempts.len();
        let dir = self.record().attempts[count - 1].dir.clone();
        let worker = self.record().attempts[count - 1].worker.as_ref();
        let has_worked = worker.is_none_or(|worker| worker.error.is_none());
        self.judge.disposition = worker.map(Worker::disposition);
        self.judge.confirms_failures = has_worked && context.request.is_patient();
        let reviews = self.record().attempts.iter().flat_map(|it| &it.review);
        self.judge.reviewer_findings = reviews.flat_map(Review::findings).collect();
        let scrubber = Scrubber::of(&self.loaded.engine)?;
        // The git status is only informative, so a failure to get it does not affect the verdict.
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
            // Skip the commit hook when only judging: the work is the user's own, and the user will commit it.
            let mut hook = match context.request.against {
                None => self.site.run_hook(&self.judge),
                Some(_) => Default::default(),
            };
            record.hooks = hook.note.take();
            let (candidate, left_out) = self.site.candidate()?;
            if let Ok(changes) = &candidate.changes {
                keep(&dir, &changes.by_agents(), &scrubber)?;
                record.base = changes.base().cloned();
                record.tree = Some(changes.tree().clone());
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
            hook.add_to(&mut report);
            for (id, files) in report.artifacts() {
                files.iter().try_for_each(|(path, bytes)| {
                    write_atomically(
                        &dir.join(format!("gate/{id}.artifacts"))
                            .join(text_to_path(path)),
                        scrubber.clean(bytes),
                    )
                })?;
            }
            report
                .results
                .extend((is_idle && was_silent).then(finishing::idle));
            // Evaluators pass an empty change, so a task with no commands must be checked for doing nothing.
            let has_commands = task.criteria.iter().any(|it| it.command().is_some());
            // No change is needed for a bundle, whose work is done already, or for a task whose subtasks may have done everything.
            let may_be_idle =
                context.request.queued.iter().any(|it| {
                    it.imported.is_some() || it.origin.iter().any(|origin| origin.has_parts)
                });
            if is_idle
                && context.request.against.is_none()
                && !may_be_idle
                && (task.is_queued || task.is_from_goal() || !has_commands)
                && !report.results.iter().any(CriterionResult::failed)
            {
                report.results.push(finishing::unchanged());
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
        conflicts::name_files(&mut report.results);
        let attempt = &self.open.run.hops[self.index].attempts[count - 1];
        let worker = attempt.worker.as_ref();
        let must_finish = |worker: &&Worker| {
            let limit = worker.agent_details.stopped_by;
            task.needs_clean_exit == Some(true) || limit.is_some_and(Limit::is_of_the_machine)
        };
        let stopped = worker
            .filter(must_finish)
            .and_then(finishing::stopped_early);
        // If checks failed and the worker asked a question, hand it to a person: another attempt would only ask again.
        let has_failed = report.results.iter().any(CriterionResult::failed);
        let asked = worker.filter(|_| has_failed).and_then(finishing::asked);
        report.results.extend(stopped.into_iter().chain(asked));
        let planted = worker.iter().flat_map(|worker| worker.planted.clone());
        report.violations.splice(
            ..0,
            std::mem::take(&mut self.planted).into_iter().chain(planted),
        );
        record.worker_error =
            worker.and_then(|worker| Some(worker.error.as_ref()?.code.to_string()));
        Ok(JudgedAttempt { record, report })
    }

    /// Has work that passes reviewed, and gives the attempt its verdict. The worker's scope is free by now.
    pub(super) fn conclude(&mut self, judged: JudgedAttempt) -> Result<Verdict> {
        let context = self.context;
        let task = &self.loaded.task;
        let JudgedAttempt {
            mut record,
            mut report,
        } = judged;
        let count = self.record().attempts.len();
        let retries = self.retries(count);
        let last = &self.open.run.hops[self.index].attempts[count - 1];
        let dir = last.dir.clone();
        let was_stopped = last.worker.iter().any(|it| it.stopped);
        let is_cancelled = || was_stopped || context.stop.is_triggered();
        let judgement_of = |report: &Report, record: &VerdictRecord| judgement::Judgement {
            base: record.base.clone(),
            tree: record.tree.clone(),
            ..report.judgement(task.options.on_tamper(), is_cancelled())
        };
        let mut review = None;
        if judgement_of(&report, &record).is_pass()
            && record.worker_error.is_none()
            && !is_cancelled()
        {
            match self.prove(&record, &report) {
                Ok(found) => {
                    for result in found.results {
                        match report
                            .results
                            .iter_mut()
                            .find(|it| it.ac_id == result.ac_id)
                        {
                            Some(earlier) => *earlier = result,
                            None => report.results.push(result),
                        }
                    }
                    review = found.review;
                    record.proof = found.proof;
                }
                Err(error) => report.trouble = Some(alp_model::Error::of(error.as_ref())),
            }
            // If the pool failed, the reviewer's scripts may not have run, so their results prove nothing.
            report.trouble = self.loaded.engine.pool_trouble().or(report.trouble);
        }
        let weather = self.weather_behind(&report, review.as_ref());
        let mut judgement = judgement_of(&report, &record);
        let cancelled = is_cancelled();
        let budget = if context.request.against.is_some() {
            0
        } else {
            task.loop_budget
        };
        let verdict = AttemptFacts {
            judgement: &judgement,
            worker_error: record.worker_error.is_some(),
            cancelled,
            may_retry: retries < budget && weather.is_none(),
        }
        .verdict();
        // Add the review only now: the reviewer's opinion alone does not change the attempt's verdict, but it can block acceptance.
        if let Some(review) = &review {
            judgement.take_review(review);
            judgement.add_passes(&review.promised(&self.loaded.environment));
            review.annotate(&mut report.results);
        }
        context
            .runs
            .store
            .put_judgement(Subject::Attempt(&dir), &judgement)?;
        let climbs = verdict == Verdict::Retry && !task.ladder.is_empty();
        record.notes.extend(report.notes);
        // Report denied writes if the attempt did not pass. Always report denied writes to `.git`, such as a commit.
        let denials = std::mem::take(&mut self.denials)
            .into_iter()
            .filter(|denial| verdict != Verdict::Pass || denial.path.contains("/.git/"));
        record.notes.extend(
            denials
                .take(3)
                .map(|denial| Finding::new(format!("worker: {denial}"))),
        );
        // Remove secrets from the findings too, since they quote file names that the worker chose.
        let scrubber = Scrubber::of(&self.loaded.engine)?;
        let findings = record
            .notes
            .iter_mut()
            .chain(&mut report.violations)
            .chain(record.hooks.iter_mut().map(|note| &mut note.finding));
        findings
            .flat_map(|finding| finding.path.iter_mut().chain([&mut finding.message]))
            .chain(&mut record.left_out)
            .for_each(|text| scrubber.clean_text(text));
        let hop = self.record();
        hop.set_review(review.clone());
        let attempt = &mut hop.attempts[count - 1];
        attempt.review = review;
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
        let has_no_review = hop
            .stage2
            .iter()
            .any(|it| it.verdict == ReviewVerdict::Unreadable);
        hop.weather = weather.filter(|_| {
            verdict == Verdict::Escalate || (verdict == Verdict::Pass && has_no_review)
        });
        self.open.save()?;
        context.tell(Event::Verdict(verdict));
        Ok(verdict)
    }
}

/// Writes the patch and the changes now, because the user's `git gc` may later prune the objects that they are made from.
fn keep(dir: &Path, changes: &Changes, scrubber: &Scrubber) -> Result<()> {
    write_atomically(&dir.join(PATCH), scrubber.clean(&changes.patch()?))?;
    write_atomically(
        &dir.join(CHANGES),
        scrubber.clean(&serde_json::to_vec_pretty(changes)?),
    )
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
