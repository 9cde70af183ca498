//! One attempt's worker, from its admission to its record.

use std::path::PathBuf;

use alp_engine::{Admitted, Assignment, Ending, Progress, Role};
use alp_fs::own;
use alp_model::run::{Attempt, Repro, Worker, agent_name};
use alp_model::{Code, Error};
use alp_report::directory::WORKER_OUTPUT;
use alp_settings::files::write_atomically;
use alp_settings::task::Retry;
use anyhow::{Context, Result};

use super::{JudgedAttempt, RunningHop};
use crate::event::Event;
use crate::{conflicts, prompt};

impl RunningHop<'_> {
    /// How many attempts this process has made before the one that is numbered `count`.
    pub(super) fn retries(&self, count: usize) -> u32 {
        (count - 1 - self.earlier_attempts) as u32
    }

    pub(super) fn tell_attempt(&mut self, worker: Option<String>) {
        let task = &self.loaded.task;
        let attempt = self.record().attempts.len() as u32;
        let budget = if self.context.request.against.is_some() {
            0
        } else {
            task.loop_budget
        };
        let last_attempt = budget.saturating_add(self.earlier_attempts as u32 + 1);
        self.context.tell(Event::Attempt {
            hop: self.index + 1,
            task_id: task.id.clone(),
            attempt,
            last_attempt,
            worker,
        });
    }

    /// The worker's scope stays held until the criteria have run too.
    pub(super) fn attempt(&mut self) -> Result<JudgedAttempt> {
        let context = self.context;
        let loaded = self.loaded;
        let rejection = std::mem::take(&mut self.rejection);
        let conflicts = conflicts::notice(self.open_conflicts());
        let hints = self.record().earlier_hints();
        let hints = Vec::from_iter(
            hints.map(|hint| format!("The person who gave you this task has said: {hint}")),
        );
        let said = self
            .record()
            .attempts
            .iter()
            .flat_map(|attempt| &attempt.worker)
            .flat_map(|worker| &worker.agent_details.messages);
        let advice = Vec::from_iter(
            said.map(|message| format!("Whoever gave you this task has added: {}", message.text))
                .chain(hints)
                .chain(conflicts)
                .chain(context.advice.take()),
        );
        let prompt = prompt::for_worker(
            &loaded.task,
            self.record().attempts.last(),
            &rejection,
            &advice,
        );
        let count = self.record().attempts.len() + 1;
        let (candidates, reason) = self.candidates(self.retries(count))?;
        let continues =
            context.continues.take() || loaded.task.options.retry == Some(Retry::Continue);
        let assignment = Assignment {
            role: Role::Worker,
            agent: candidates
                .first()
                .unwrap_or(loaded.task.worker_after(self.retries(count))),
            max_usd: self.money_left(),
            continues: self
                .record()
                .attempts
                .iter()
                .rev()
                .find_map(Attempt::execution)
                .filter(|_| continues)
                .cloned(),
            prompt: &prompt,
            confinement: self.site.confine(&self.judge.confinement),
            holds: self
                .open
                .run
                .worktree
                .as_ref()
                .and_then(|worktree| worktree.in_place_hop)
                .map(|_| {
                    (
                        loaded.directory.clone(),
                        loaded.rules.confine(&loaded.checkout),
                    )
                }),
            timeout: loaded.task.worker_timeout,
            variables: Vec::new(),
            shows_command: loaded.task.is_from_goal()
                && context.request.chain[self.index].written_by.is_none(),
            remote_runner: self.site.remote_runner(&self.judge),
            log: self.record().next_attempt().dir.join(WORKER_OUTPUT),
        };
        let mut judged = None;
        let admission =
            context
                .launcher
                .admit(&loaded.engine, assignment, context.stop, &mut |admitted| {
                    let foreign = self.run_worker(admitted, &prompt, reason.clone())?;
                    judged = Some(self.judge_attempt(foreign)?);
                    Ok(())
                })?;
        admission.inspect_err(|_| context.announce())?;
        judged.context("the worker never ran")
    }

    /// Runs the worker, and returns the paths that others changed meanwhile. The inner error says why no snapshot could be taken.
    fn run_worker(
        &mut self,
        admitted: Admitted,
        prompt: &str,
        reason: Option<String>,
    ) -> Result<Result<Vec<PathBuf>>> {
        let context = self.context;
        let engine = &self.loaded.engine;
        let mut attempt = self.record().next_attempt();
        let sandbox = !context.request.no_sandbox;
        let dir = attempt.dir.clone();
        self.catch_up()?;
        let runs_commands = engine
            .runtime(&admitted.executor)?
            .description
            .runs_commands;
        let mut name = Some(agent_name(&admitted.executor, admitted.model.as_deref()));
        attempt.repro = Some(Repro {
            cli_version: match engine.pool {
                None => engine.version(&engine.runtime(&admitted.executor)?, sandbox),
                Some(_) => None,
            },
            executor: admitted.executor,
            model: admitted.model,
            cwd_head: self.site.repository().repository.head(),
            sandbox,
            execution_id: admitted.execution.clone(),
            reason,
        });
        self.record().set_review(None);
        self.record().attempts.push(attempt);
        let begun = write_atomically(&dir.join("prompt.md"), prompt)
            .and_then(|()| self.open.save())
            .and_then(|()| self.site.begin_work());
        let mut open = |hop: &mut Self| {
            name.take()
                .map(|name| {
                    context.announce();
                    hop.tell_attempt(Some(name));
                })
                .is_some()
        };
        let run = begun.and_then(|()| {
            (admitted.run)(&mut |progress| match progress {
                Progress::Started => drop(open(self)),
                progress => context.relay(progress),
            })
        });
        let run = run.inspect_err(|error| {
            if matches!(
                Error::of(error.as_ref()).code,
                Code::PoolFailed | Code::SandboxUnavailable | Code::ServiceFailed
            ) || !dir.join(WORKER_OUTPUT).exists()
            {
                self.record().attempts.pop();
                let _ = own::remove_dir_all(&dir);
            }
        })?;
        open(self);

        let workspace = self.loaded.rules.workspace_in(self.site.repository());
        let worker = Worker {
            exit_code: run.ending.exit_code(),
            duration_ms: run.duration.as_millis() as u64,
            usage: run.usage,
            error: run.error,
            confined: run.isolated,
            execution_id: admitted.execution,
            stopped: run.ending == Ending::Stopped,
            planted: run
                .violations
                .iter()
                .map(|violation| violation.finding(&workspace))
                .collect(),
            agent_details: run.agent_details,
        };
        self.was_silent = run.is_silent && !runs_commands;
        self.denials = run.denials;
        let error = worker.error.as_ref().map(|error| error.code.to_string());
        let ended = Event::WorkerEnded {
            exit_code: worker.exit_code,
            duration_ms: worker.duration_ms,
            error,
        };
        // Every worker's prompt lists the open conflicts, so a worker that ended normally has dealt with them.
        if let Some(rebase) = self
            .open
            .setup()
            .rebase
            .as_mut()
            .filter(|_| worker.ended_well())
        {
            rebase.is_answered = true;
        }
        self.record()
            .attempts
            .last_mut()
            .context("the attempt is gone")?
            .worker = Some(worker);
        self.open.save()?;
        // Send this only after saving: a queue reads the record when it gets the event.
        context.tell(ended);
        Ok(self.site.end_work(&run.mounts_at_start))
    }
}
