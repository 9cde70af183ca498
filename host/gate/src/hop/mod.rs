//! One task: attempts until a verdict ends them.

mod attempt;
mod choice;
mod finishing;
mod judging;
mod opening;
mod proving;
mod site;
mod weather;

use std::path::PathBuf;

use alp_engine::{Denial, PLANTED, PlantedCodeWatch};
use alp_fs::own;
use alp_judge::{Candidate, Judge, Origin};
use alp_model::cost::Dollars;
use alp_model::criterion::CriterionVerdict;
use alp_model::evaluation::Finding;
use alp_model::gate::Outcome;
use alp_model::review::ReviewVerdict;
use alp_model::run::{Attempt, EscalationReason, Hop, Rebase};
use alp_model::session::Ending;
use alp_model::{Code, Error};
use alp_report::directory::{BASE_COMMIT, FINAL};
use alp_settings::files::{write_atomically, write_json};
use alp_store::{RootSpec, Subject};
use alp_workspace::GitState;
use anyhow::{Context as _, Result};
use walkdir::WalkDir;

pub use self::choice::routed;
use self::judging::JudgedAttempt;
pub use self::site::WorkSite;
use crate::context::Context;
use crate::event::Event;
use crate::lint::Lint;
use crate::load::LoadedTask;
use crate::runs::OpenRun;

struct RunningHop<'a> {
    context: &'a Context<'a>,
    open: &'a mut OpenRun,
    index: usize,
    loaded: &'a LoadedTask,
    judge: Judge<'a>,
    site: WorkSite,
    /// The number of attempts that do not count against the budget or the ladder, such as those made before a resume.
    earlier_attempts: usize,
    /// A person's reasons for rejecting the last attempt.
    rejection: Vec<String>,
    /// Files that a worker or check planted before alp was killed, and that no verdict has reported yet.
    planted: Vec<Finding>,
    /// The agents that have hit a rate limit or an outage, as `executor/model`.
    rate_limited: Vec<String>,
    /// About the last worker: `was_silent` if its CLI printed nothing, and `denials` for the writes that it was denied.
    was_silent: bool,
    denials: Vec<Denial>,
}

/// Works on the hop at `index` until it has an outcome, which is left to the caller to save.
pub fn run<'a>(
    context: &'a Context<'a>,
    open: &mut OpenRun,
    index: usize,
    loaded: &LoadedTask,
) -> Result<()> {
    let task = &loaded.task;
    if open.run.hops.len() == index {
        let dir = open
            .run
            .dir
            .join(format!("hop-{:02}-{}", index + 1, task.id));
        open.run
            .hops
            .push(Hop::new(index + 1, task.id.clone(), dir));
    }
    let hop = &mut open.run.hops[index];
    let _ = own::rename(
        hop.dir.join(FINAL),
        hop.dir.join(format!(
            "final.until-attempt-{:02}.json",
            hop.attempts.len()
        )),
    );
    let rejection: Vec<_> = hop
        .decision
        .take()
        .map(|decision| decision.reasons)
        .unwrap_or_default();
    let advice = context.advice.take();
    // If only the review failed, judge the same work again instead of paying for another worker.
    let mut reviews = hop.stage2.iter();
    if reviews.any(|review| review.verdict == ReviewVerdict::Unreadable)
        && advice.is_empty()
        && rejection.is_empty()
    {
        hop.await_verdict();
    }
    context.advice.set(advice);
    hop.set_review(None);
    hop.outcome = Outcome::Running;
    hop.escalation = None;
    hop.failed_on_merge.clear();
    hop.weather = None;
    hop.goal = task.goal.trim_end().to_owned();
    hop.next = task.next.clone();
    hop.written_by = context.request.chain[index].written_by;
    let dir = hop.dir.clone();
    let is_unjudged = hop.attempts.last().is_some_and(Attempt::awaits_verdict);
    let earlier_attempts = hop.attempts.len() - usize::from(is_unjudged);
    open.save()?;

    task.warnings
        .iter()
        .for_each(|warning| context.warn(warning));
    let lint = Lint::of(context.env, task);
    if !lint.hits.is_empty() {
        lint.lines()
            .for_each(|line| context.tell(Event::Lint(line)));
        write_json(&dir.join("ac-lint.json"), &lint)?;
    }
    let on_step = |step: alp_judge::Step| context.on_step(step);
    let mut judge = context.judge(loaded, &dir.join(PLANTED), &on_step);
    let site = opening::open_site(context, open, index, loaded, &mut judge)?;
    RunningHop {
        context,
        open,
        index,
        loaded,
        judge,
        site,
        earlier_attempts,
        rejection,
        planted: Vec::new(),
        rate_limited: Vec::new(),
        was_silent: false,
        denials: Vec::new(),
    }
    .work()
}

impl RunningHop<'_> {
    fn record(&mut self) -> &mut Hop {
        &mut self.open.run.hops[self.index]
    }

    fn open_conflicts(&self) -> &[PathBuf] {
        let rebase = self
            .open
            .run
            .setup
            .as_ref()
            .and_then(|setup| setup.rebase.as_ref());
        rebase
            .filter(|rebase| rebase.hop == self.index)
            .map_or(&[], Rebase::open_conflicts)
    }

    fn work(&mut self) -> Result<()> {
        if self.record().attempts.is_empty() {
            let against = self.open.setup().judged_against.clone();
            let commit = against.or(self.site.repository().repository.head());
            write_atomically(
                &self.record().dir.join(BASE_COMMIT),
                commit.map(|commit| commit + "\n").unwrap_or_default(),
            )?;
            self.look_before_spending()?;
            self.require_failure_first()?;
        }
        let is_imported = self
            .context
            .request
            .queued
            .as_ref()
            .is_some_and(|queued| queued.imported.is_some());
        if is_imported {
            self.record().await_verdict();
        }
        loop {
            let is_unjudged = self
                .record()
                .attempts
                .last()
                .is_some_and(Attempt::awaits_verdict);
            let judged = match is_unjudged || self.context.request.against.is_some() {
                true => self.judge_what_is_there(is_unjudged)?,
                false if self.money_left() == Some(Dollars::ZERO) => {
                    self.end_for_money();
                    return Ok(());
                }
                false => self.attempt()?,
            };
            match self.conclude(judged)?.outcome() {
                Some(Outcome::Escalated) if self.moves_down()? || self.waits_out()? => {}
                Some(outcome) => return self.end(outcome),
                None => {}
            }
        }
    }

    fn end(&mut self, outcome: Outcome) -> Result<()> {
        let context = self.context;
        let hop = &mut self.open.run.hops[self.index];
        let Some(attempt) = hop.attempts.last() else {
            return Ok(());
        };
        let could_not_work = attempt
            .worker
            .as_ref()
            .is_some_and(|worker| worker.error.is_some());
        let judgement = context
            .runs
            .store
            .judgement(Subject::Attempt(&attempt.dir))?
            .context("the attempt has no judgement")?;
        match (outcome, judgement.is_pass()) {
            (Outcome::Accepted, true) => hop.outcome = outcome,
            (Outcome::Accepted, _) if context.stop.is_triggered() => {
                hop.outcome = Outcome::Cancelled
            }
            (Outcome::Accepted, _) => hop.escalate(EscalationReason::Stage2),
            (Outcome::Escalated, _) if could_not_work => {
                hop.escalate(EscalationReason::WorkerError)
            }
            (Outcome::Escalated, _) => hop.escalate(EscalationReason::Gate),
            _ => hop.outcome = outcome,
        }
        Ok(())
    }

    /// Cleans up after a killed process, and takes in changes made since. Call once the write scope is held, and before alp writes.
    fn catch_up(&mut self) -> Result<()> {
        let mut left =
            PlantedCodeWatch::recover(&self.loaded.engine.home, &self.judge.confinement.quarantine);
        let workspace = self.loaded.rules.workspace_in(self.site.repository());
        if let Some(watch) = &mut left {
            self.planted.extend(
                watch
                    .clear()
                    .iter()
                    .map(|violation| violation.finding(&workspace)),
            );
        }
        self.site.catch_up(
            &left
                .as_ref()
                .map(|watch| watch.mounts_at_start.clone())
                .unwrap_or_default(),
        )?;
        left.iter()
            .for_each(|watch| watch.forget(&self.loaded.engine.home));
        Ok(())
    }

    /// Runs `work` while holding the write scope. This keeps other writers out when checks run with no worker before them.
    fn holding<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let confinement = self.site.confine(&self.judge.confinement);
        let scope = self.judge.access.scope.clone().unwrap_or(confinement.scope);
        let task = format!("the criteria of {}", self.open.run.chain_id);
        let spec = RootSpec {
            workspace: confinement.workspace,
            scope,
            runtime: "alp".to_owned(),
            model: None,
            task,
        };
        let stop = self.context.stop.clone();
        let held = spec
            .scope
            .is_writer()
            .then(|| {
                self.context
                    .runs
                    .store
                    .admit_root(spec, move || stop.trigger())
            })
            .transpose()?;
        let done = self.catch_up().and_then(|()| work(self));
        held.map(|held| {
            held.finish(Ending {
                exit_code: Some(done.is_err().into()),
                ..Ending::default()
            })
        })
        .transpose()?;
        done
    }

    fn judge_what_is_there(&mut self, has_attempt: bool) -> Result<JudgedAttempt> {
        self.holding(|hop| {
            if let Some(commit) = hop.open.setup().judged_against.clone() {
                let base = hop.site.snapshots.tree_of_commit(&commit)?;
                let mut not_work: Vec<PathBuf> = hop.context.task_files(&hop.loaded.checkout).0;
                not_work.extend(
                    hop.context
                        .held_out_sources()
                        .into_iter()
                        .flat_map(WalkDir::new)
                        .flatten()
                        .map(|entry| entry.into_path())
                        .filter(|path| !path.is_dir()),
                );
                not_work.extend(
                    hop.open
                        .setup()
                        .own_output
                        .iter()
                        .filter(|path| !hop.loaded.checkout.tracks(path))
                        .cloned(),
                );
                hop.site
                    .recorder()
                    .map(|recorder| recorder.rebase(&base, &not_work))
                    .transpose()?;
            }
            if !has_attempt {
                hop.record().await_verdict();
            }
            hop.context.announce();
            hop.tell_attempt(None);
            hop.judge_attempt(Ok(Vec::new()))
        })
    }

    /// A criterion with `before: fail` that passes already would accept a worker that does nothing.
    fn require_failure_first(&mut self) -> Result<()> {
        let task = &self.loaded.task;
        let criteria: Vec<_> = task
            .criteria
            .iter()
            .filter(|criterion| criterion.fails_before())
            .cloned()
            .collect();
        if criteria.is_empty() {
            return Ok(());
        }
        self.context.tell(Event::Before {
            task_id: task.id.clone(),
        });
        let judge = Judge {
            seeks_tampering: false,
            ..self.judge.clone()
        };
        let report = match self.open.setup().judged_against.clone() {
            Some(commit) => {
                let origin = Origin::Tree(
                    &self.site.snapshots,
                    self.site.snapshots.tree_of_commit(&commit)?,
                    GitState::CleanAt(&commit),
                );
                judge.judge(Candidate::base(origin), &criteria)
            }
            None => self.holding(|hop| {
                let report = judge.judge(Candidate::base(hop.site.base()), &criteria);
                if let Some(recorder) = hop.site.recorder().filter(|_| report.violations.is_empty())
                {
                    recorder.rebase(&recorder.tree(), &[])?;
                }
                Ok(report)
            })?,
        };
        self.record().before.clone_from(&report.results);
        report.ensure_ran()?;
        let unfailed = report.results.iter().find(|result| {
            result.verdict != CriterionVerdict::Fail
                || self.loaded.missing_program(result).is_some()
        });
        let (result, problem) = match (unfailed, report.violations.first()) {
            (None, None) => return Ok(()),
            (Some(result), _) if let Some(why) = self.loaded.missing_program(result) => {
                (result, why)
            }
            (Some(result), _) if result.verdict == CriterionVerdict::Pass => (
                result,
                "passes before any work, so it proves nothing".to_owned(),
            ),
            (Some(result), _) => (
                result,
                format!(
                    "could not be seen to fail: {}",
                    result
                        .findings
                        .first()
                        .map(ToString::to_string)
                        .unwrap_or_default()
                ),
            ),
            (None, Some(violation)) => (
                &report.results[0],
                format!("breaks a path rule: {violation}"),
            ),
        };
        let index = task
            .criteria
            .iter()
            .position(|criterion| criterion.id == result.ac_id)
            .unwrap_or_default();
        let place = task.source.fault(
            &format!("acceptance_criteria[{index}].verify"),
            format!("{} has `before: fail`, but {problem}", result.ac_id),
        );
        Err(Error::new(Code::CriterionAlreadyPasses, place.message)
            .hint("make it test the change itself; `alp gate check` runs it")
            .into())
    }
}
