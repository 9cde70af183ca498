//! The gate, as a queue uses it.

use std::path::{Path, PathBuf};

use alp_model::action::CheckList;
use alp_model::backlog::digest;
use alp_model::run::{Run, Sender};
use alp_settings::task::Task;
use alp_settings::yaml;
use anyhow::Result;

use crate::load::LoadedTask;
use crate::{Baseline, Gate, OnEvent, Request, Resumption, chain, check, isolation, prompt};

/// What a queue needs to know about a task that has loaded.
pub struct TaskOutline {
    pub task: Task,
    /// `top` is the top of the task's checkout, and `prefix` its `scope.cwd` relative to that.
    pub top: PathBuf,
    pub prefix: PathBuf,
    pub held_out: Vec<PathBuf>,
    pub lists: Vec<CheckList>,
    /// The digest for the `Alp-Task` trailer of the task's last commit, if the task is from a task file.
    pub digest: String,
}

impl TaskOutline {
    /// What its first worker is told.
    pub fn prompt(&self) -> String {
        prompt::for_worker(&self.task, None, &[], &[])
    }
}

impl LoadedTask {
    /// Identifies the task. An id can be reused for other work, so the digest also covers the goal, directory and criteria.
    pub(crate) fn digest(&self) -> String {
        let typed = |key| self.task.source.root.get(key).map(yaml::to_text);
        digest(&[
            &self.task.id,
            &self.task.goal,
            &self.rules.prefix.to_string_lossy(),
            &typed("command").unwrap_or_default(),
            &typed("acceptance_criteria").unwrap_or_default(),
        ])
    }
}

impl Gate<'_> {
    /// Loads the request's first task. With `is_new`, it also does the validation that applies only before any work.
    pub fn outline(self, request: Request, is_new: bool) -> Result<TaskOutline> {
        let context = self.context(
            Request {
                has_begun: !is_new,
                ..request
            },
            &drop,
        );
        let loaded = context.load(0)?;
        Ok(TaskOutline {
            lists: loaded.lists(),
            digest: loaded.digest(),
            top: loaded.checkout.top().to_owned(),
            prefix: loaded.rules.prefix,
            held_out: context.held_out_sources(),
            task: loaded.task,
        })
    }

    pub fn check(self, request: Request, on_event: OnEvent) -> Result<Baseline> {
        check::check(&self.context(request, on_event))
    }

    pub fn run(self, request: Request, on_event: OnEvent) -> Result<Run> {
        chain::run(self.context(request, on_event))
    }

    pub fn resume(self, dir: &Path, how: Resumption, on_event: OnEvent) -> Result<Run> {
        crate::resume(
            self.env,
            self.runs,
            self.launcher,
            dir,
            how,
            self.stop,
            on_event,
        )
    }

    /// Puts on a run's record why the merge queue did not take its work.
    pub fn note_return(self, dir: &Path, reasons: &[String]) -> Result<()> {
        let mut open = self.runs.own(dir, &alp_engine::Stop::new()?)?;
        if let Some(hop) = open.run.hops.last_mut() {
            hop.send_back(Sender::Merge, &reasons.join("; "));
        }
        open.save()
    }

    /// Mends the record of a run whose repository has moved to `top`.
    pub fn follow_move(self, dir: &Path, top: &Path) -> Result<()> {
        let mut open = self.runs.own(dir, self.stop)?;
        if open.run.kept_worktree().is_some() {
            isolation::home_checkout(&mut open.run, &*self.launcher.engine(top)?, top)?;
        }
        let setup = open.setup();
        if let Ok(inside) = setup.cwd.strip_prefix(&setup.top) {
            setup.cwd = top.join(inside);
        }
        setup.top = top.to_owned();
        open.save()
    }

    /// Rebuilds the request of `run` from its record.
    pub fn request_of(self, run: &Run) -> Result<Request> {
        Ok(Request {
            no_sandbox: !run.sandbox,
            ..Request::of_run(self.env, run.setup.clone().unwrap_or_default())?
        })
    }
}
