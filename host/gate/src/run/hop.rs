//! One task: attempts until a verdict ends them, then Stage 2.

use std::fs;
use std::path::{Path, PathBuf};

use alp_model::gate::{CriterionVerdict, Outcome};
use alp_model::{Code, Error};
use alp_settings::files::{write_atomically, write_json};
use alp_workspace::{Recorder, Repository};
use anyhow::{Context as _, Result};

use super::task_files::TaskFiles;
use super::{Bench, Context, prompt};
use crate::Event;
use crate::evidence::*;
use crate::lint::Lint;
use crate::request::Loaded;

pub struct Hop<'a> {
    pub bench: Bench<'a>,
    pub number: usize,
    pub dir: PathBuf,
    pub repository: Repository,
    pub recorder: Recorder,
    /// Made before this process resumed the hop. The budget and the ladder start afresh after them.
    pub earlier_attempts: u32,
    pub task_files: TaskFiles,
}

impl<'a> Hop<'a> {
    /// Once the run is announced, trouble escalates the hop and is returned beside its outcome.
    pub fn run(
        context: &mut Context,
        loaded: &'a Loaded,
        workspace: PathBuf,
        number: usize,
        dir: PathBuf,
    ) -> Result<(Outcome, Option<Error>)> {
        let earlier_attempts = attempt_directories(&dir)
            .last()
            .map_or(0, |attempt| attempt.0);
        let rejection = reopen(&dir, loaded, earlier_attempts)?;
        let mut ending = FinalFile {
            outcome: Outcome::Escalated,
            attempts: earlier_attempts,
            stage2: None,
            worker_rc: None,
            escalation: None,
            decision: None,
        };
        let worked = Self::open(
            context,
            loaded,
            workspace,
            number,
            dir.clone(),
            earlier_attempts,
        )
        .and_then(|mut hop| {
            hop.work(context, rejection, &mut ending)
                .and_then(|()| hop.task_files.release(context.env))
        });
        let error = match worked {
            Err(_) if context.stop.is_triggered() => {
                ending.outcome = Outcome::Cancelled;
                None
            }
            Err(error) if context.unannounced.is_some() => return Err(error),
            Err(error) => {
                ending.escalate(EscalationReason::Refused);
                Some(Error::of(error.as_ref()))
            }
            Ok(()) => None,
        };
        write_json(&dir.join(FINAL), &ending)?;
        Ok((ending.outcome, error))
    }

    fn open(
        context: &mut Context,
        loaded: &'a Loaded,
        workspace: PathBuf,
        number: usize,
        dir: PathBuf,
        earlier_attempts: u32,
    ) -> Result<Self> {
        let bench = Bench::new(context, loaded, workspace)?;
        let repository = Repository::discover(&bench.workspace)?
            .context("the workspace is no longer in a git repository")?;
        let lint = Lint::of(context.env, bench.task);
        if !lint.hits.is_empty() {
            lint.lines()
                .for_each(|line| context.tell(Event::Lint(line)));
            write_json(&dir.join("ac-lint.json"), &lint)?;
        }
        if earlier_attempts == 0 {
            write_atomically(
                &dir.join("base-commit"),
                repository
                    .head()
                    .map(|head| head + "\n")
                    .unwrap_or_default(),
            )?;
            require_failure_first(context, &bench, &dir)?;
        }
        let git = bench
            .engine
            .git_runner(&repository, !context.request.no_sandbox);
        let recorder = Recorder::new(&repository, &bench.workspace, &dir.join(SNAPSHOTS), git)?;
        let task_files = TaskFiles::watch(context, &loaded.file.path, &bench.workspace, &dir)?;
        Ok(Self {
            bench,
            number,
            dir,
            repository,
            recorder,
            earlier_attempts,
            task_files,
        })
    }

    fn work(
        &mut self,
        context: &mut Context,
        rejection: Option<String>,
        ending: &mut FinalFile,
    ) -> Result<()> {
        let task = self.bench.task;
        let mut previous = attempt_directories(&self.dir)
            .pop()
            .map(|(number, dir)| AttemptSummary::read(number, dir, &[]))
            .transpose()?;
        let mut rejection = rejection;
        loop {
            let prompt = prompt::for_worker(task, previous.as_ref(), rejection.take().as_deref());
            let (attempt, verdict) = self.attempt(context, ending.attempts + 1, &prompt)?;
            ending.attempts = attempt.attempt;
            ending.worker_rc = attempt.worker.as_ref().map(|worker| worker.exit_code);
            let worker_error = attempt
                .worker
                .as_ref()
                .is_some_and(|worker| worker.error.is_some());
            match verdict.outcome() {
                None => {
                    previous = Some(attempt);
                    continue;
                }
                Some(Outcome::Accepted) => {
                    ending.stage2 = self.review(context, attempt)?;
                    match &ending.stage2 {
                        Some(review) if review.verdict == ReviewVerdict::Approved => {
                            ending.outcome = Outcome::Accepted
                        }
                        Some(_) if context.stop.is_triggered() => {
                            ending.outcome = Outcome::Cancelled
                        }
                        Some(_) => ending.escalate(EscalationReason::Stage2),
                        None => ending.outcome = Outcome::Accepted,
                    }
                }
                Some(Outcome::Escalated) if worker_error => {
                    ending.escalate(EscalationReason::WorkerError)
                }
                Some(Outcome::Escalated) => ending.escalate(EscalationReason::Gate),
                Some(outcome) => ending.outcome = outcome,
            }
            return Ok(());
        }
    }
}

impl FinalFile {
    fn escalate(&mut self, reason: EscalationReason) {
        (self.outcome, self.escalation) = (Outcome::Escalated, Some(Escalation { reason }));
    }
}

/// Freezes the task. What a resumed hop replaces is kept; a person's reason for rejecting it is returned.
fn reopen(dir: &Path, loaded: &Loaded, earlier_attempts: u32) -> Result<Option<String>> {
    let set_aside = |name: &str| {
        let (stem, extension) = name.split_once('.').unwrap_or((name, ""));
        fs::rename(
            dir.join(name),
            dir.join(format!(
                "{stem}.until-attempt-{earlier_attempts:02}.{extension}"
            )),
        )
    };
    let ending: Option<FinalFile> = read_json(&dir.join(FINAL))?;
    if ending.is_some() {
        set_aside(FINAL)?;
    }
    let content = loaded.file.content.clone()?;
    if fs::read(dir.join(TASK)).is_ok_and(|frozen| frozen != content.as_bytes()) {
        set_aside(TASK)?;
    }
    write_atomically(&dir.join(TASK), content)?;
    Ok(ending.and_then(|ending| ending.decision?.reason))
}

/// A criterion with `before: fail` that passes already would accept a worker that does nothing.
fn require_failure_first(context: &mut Context, bench: &Bench, dir: &Path) -> Result<()> {
    let criteria: Vec<_> = bench
        .task
        .criteria
        .iter()
        .filter(|criterion| criterion.fails_before())
        .collect();
    if criteria.is_empty() {
        return Ok(());
    }
    context.tell(Event::Before {
        task_id: bench.task.id.clone(),
    });
    let results = bench.try_criteria(context, &criteria)?;
    for result in &results {
        write_json(
            &dir.join("before").join(format!("{}.json", result.ac_id)),
            result,
        )?;
    }
    let Some((criterion, result)) = criteria
        .iter()
        .zip(&results)
        .find(|(_, result)| result.verdict != CriterionVerdict::Fail)
    else {
        return Ok(());
    };
    let problem = match result.findings.first() {
        Some(finding) if result.verdict != CriterionVerdict::Pass => {
            format!("could not be seen to fail: {finding}")
        }
        _ => "passes before any work, so it proves nothing".to_owned(),
    };
    let place = bench.task.fault(
        criterion.line,
        &criterion.id,
        format!("has `before: fail`, but {problem}"),
    );
    Err(Error::new(Code::CriterionAlreadyPasses, place.message)
        .hint("make it test the change itself; `alp gate check` runs it")
        .into())
}
