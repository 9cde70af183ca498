//! One attempt: the worker, the evidence of what it changed, every criterion, and a verdict.

use std::fs;
use std::path::Path;

use alp_engine::Progress;
use alp_model::gate::{AttemptFacts, CriterionVerdict, Verdict};
use alp_model::session::Ending;
use alp_model::{Code, Error};
use alp_settings::files::{write_atomically, write_json};
use alp_workspace::Changes;
use anyhow::Result;

use super::criteria::milliseconds;
use super::hop::Hop;
use super::{Context, NO_SANDBOX};
use crate::evidence::*;
use crate::task::Agent;
use crate::{Assignment, Event, Launched, Role};

impl Hop<'_> {
    pub fn attempt(
        &mut self,
        context: &mut Context,
        number: u32,
        prompt: &str,
    ) -> Result<(AttemptSummary, Verdict)> {
        let (task, engine) = (self.bench.task, self.bench.engine);
        let retries = number - 1 - self.earlier_attempts;
        let dir = self.dir.join(format!("attempt-{number:02}"));
        let launch = self.bench.rules.confine();
        let confinement = self.bench.confinement(context, launch.scope.clone());
        let mut assignment = Assignment {
            role: Role::Worker,
            agent: task.worker_after(retries),
            prompt,
            confinement: &confinement,
            timeout: task.worker_timeout,
            log: dir.join(WORKER_OUTPUT),
            execution: None,
        };
        let reservation = context
            .launcher
            .reserve(engine, &assignment, context.stop)?;
        assignment.execution = reservation.as_ref().map(|reservation| reservation.id());
        let (launched, repro) = self.launch(context, &assignment, number, &dir)?;
        // Before the round, which may lend its sandboxes a directory in the workspace.
        let forbidden = self.bench.rules.forbidden_changes(&launch);
        let all: Vec<_> = task.criteria.iter().collect();
        let round = self.bench.round(context, &all, launch.scope);
        let worker = record_worker(context, &dir, &launched)?;
        let changes = launched.run.changes.and_then(|changes| {
            match self.record_changes(context, &dir, &changes) {
                Ok(()) => Ok(changes),
                Err(error) => Err(format!("{error:#}")),
            }
        });
        let violations =
            self.violations(forbidden, changes.as_ref().ok(), &launched.run.violations);

        let (criteria, _) = self.bench.judge(context, round, changes.as_ref().ok());
        for result in &criteria {
            write_json(
                &dir.join(CRITERIA).join(format!("{}.json", result.ac_id)),
                result,
            )?;
        }
        let tamper = self.tampering(context, changes.as_ref().ok());
        tamper
            .findings
            .iter()
            .for_each(|finding| context.warn(format!("tamper: {finding}")));

        let mut verdicts: Vec<_> = criteria.iter().map(|result| result.verdict).collect();
        verdicts.extend(changes.is_err().then_some(CriterionVerdict::Error));
        let facts = AttemptFacts {
            criteria: &verdicts,
            worker_error: worker.error.is_some(),
            overstepped: !violations.is_empty(),
            tamper: tamper.verdict,
            on_tamper: task.on_tamper,
            cancelled: context.stop.is_triggered()
                || launched.run.ending == alp_engine::Ending::Stopped,
            may_retry: retries < task.loop_budget,
        };
        let verdict = facts.verdict();
        let failed = criteria.iter().filter(|result| {
            matches!(
                result.verdict,
                CriterionVerdict::Fail | CriterionVerdict::HardStop
            )
        });
        let climbs = verdict == Verdict::Retry && !task.ladder.is_empty();
        let file = VerdictFile {
            verdict,
            attempt: number,
            failed_acs: failed.map(|result| result.ac_id.clone()).collect(),
            loop_budget_remaining: task.loop_budget.saturating_sub(retries + 1),
            next_executor: next_executor(climbs.then(|| task.worker_after(retries + 1))),
            timestamp: timestamp(context.env),
            worker_error: worker.error.as_ref().map(|error| error.code.clone()),
            violations,
            tamper: Some(tamper),
            snapshot_error: changes.err(),
        };
        write_json(&dir.join(CRITERIA).join(VERDICT), &file)?;
        context.tell(Event::Verdict(verdict));

        if let Some(reservation) = reservation {
            if facts.cancelled {
                reservation.mark_cancelled()?;
            }
            let error = worker.error.as_ref().map(|error| {
                Error::new(
                    Code::ExecutionFailed,
                    format!("{}: {}", error.code, error.message),
                )
            });
            reservation.finish(Ending {
                exit_code: Some(worker.exit_code),
                error,
                usage: Some(worker.usage),
                ..Ending::default()
            })?;
        }
        Ok((
            AttemptSummary {
                attempt: number,
                dir,
                repro: Some(repro),
                worker: Some(worker),
                criteria,
                verdict: Some(file),
            },
            verdict,
        ))
    }

    fn launch(
        &mut self,
        context: &mut Context,
        assignment: &Assignment,
        number: u32,
        dir: &Path,
    ) -> Result<(Launched, ReproFile)> {
        let (engine, launcher, stop) = (self.bench.engine, context.launcher, context.stop);
        let (cwd_head, sandbox) = (self.repository.head(), assignment.confinement.sandboxed);
        let record = |executor: &str, model: &Option<String>| -> Result<ReproFile> {
            let cli_version = engine.version(&engine.runtime(executor)?, sandbox);
            let repro = ReproFile {
                executor: executor.to_owned(),
                model: model.clone(),
                cli_version,
                cwd_head: cwd_head.clone(),
                sandbox,
            };
            write_json(&dir.join("repro.json"), &repro)?;
            Ok(repro)
        };
        write_atomically(&dir.join("prompt.md"), assignment.prompt)?;
        // Inside a session only the router knows who will work, and a refusal is an outcome.
        let known = (!launcher.in_session())
            .then(|| record(&assignment.agent.executor, &assignment.agent.model))
            .transpose()?;
        if launcher.in_session() {
            context.announce();
        }
        let mut opening = Some(Event::Attempt {
            hop: self.number,
            task_id: self.bench.task.id.clone(),
            attempt: number,
            last_attempt: self
                .earlier_attempts
                .saturating_add(self.bench.task.loop_budget)
                .saturating_add(1),
            worker: known
                .as_ref()
                .map_or("worker".to_owned(), |_| assignment.agent.to_string()),
        });
        let mut on_progress = |progress: Progress| {
            if let Progress::Started = progress
                && let Some(opening) = opening.take()
            {
                context.announce();
                context.tell(opening);
            }
            relay(context, progress);
        };
        let launched = launcher.run_agent(
            engine,
            assignment,
            Some(&mut self.recorder),
            stop,
            &mut on_progress,
        );
        let launched = match launched {
            Ok(launched) => launched,
            Err(error) => {
                if opening.is_some() || Error::of(error.as_ref()).code == NO_SANDBOX {
                    fs::remove_dir_all(dir)?;
                }
                return Err(error);
            }
        };
        context.announce();
        opening
            .into_iter()
            .for_each(|opening| context.tell(opening));
        let repro = known.map_or_else(|| record(&launched.executor, &launched.model), Ok)?;
        Ok((launched, repro))
    }

    fn record_changes(&self, context: &mut Context, dir: &Path, changes: &Changes) -> Result<()> {
        write_atomically(&dir.join(PATCH), changes.patch()?)?;
        write_json(&dir.join(CHANGES), changes)?;
        // The status proves nothing, so a worker that breaks it loses nothing by that.
        let status = self.recorder.status_porcelain().unwrap_or_else(|error| {
            context.warn(format!("git-status.txt is empty: {error:#}"));
            Vec::new()
        });
        write_atomically(&dir.join("git-status.txt"), status)
    }
}

pub fn relay(context: &mut Context, progress: Progress) {
    match progress {
        Progress::Warning(text) => context.warn(text),
        Progress::ToolCall { name, summary } => context.tell(Event::Tool {
            name: name.to_owned(),
            summary: summary.to_owned(),
        }),
        Progress::Started | Progress::Text(_) | Progress::Usage(_) => {}
    }
}

fn record_worker(context: &mut Context, dir: &Path, launched: &Launched) -> Result<WorkerFile> {
    let run = &launched.run;
    let worker = WorkerFile {
        exit_code: run.ending.exit_code(),
        duration_ms: milliseconds(run.duration),
        usage: run.usage,
        error: run.error.clone(),
        confined: run.isolated,
        execution_id: launched.execution.clone(),
    };
    write_atomically(
        &dir.join("executor-exit-code"),
        format!("{}\n", worker.exit_code),
    )?;
    let error = worker.error.as_ref().map(|error| error.code.clone());
    if let Some(code) = &error {
        write_atomically(&dir.join("worker-error"), format!("{code}\n"))?;
    }
    write_json(&dir.join(WORKER), &worker)?;
    context.tell(Event::WorkerEnded {
        exit_code: worker.exit_code,
        duration_ms: worker.duration_ms,
        error,
    });
    Ok(worker)
}

fn next_executor(step: Option<&Agent>) -> NextExecutor {
    match step {
        Some(agent) => NextExecutor {
            cli: agent.executor.clone(),
            reason: "ladder".to_owned(),
            model: agent.model.clone(),
        },
        None => NextExecutor {
            cli: String::new(),
            reason: "same_executor_no_tier_ladder".to_owned(),
            model: None,
        },
    }
}
