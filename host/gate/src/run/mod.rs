//! A chain, from its first task to its outcome.

mod attempt;
mod bench;
mod criteria;
mod hop;
mod prompt;
mod resume;
mod review;
mod scrutiny;
mod task_files;

use std::fs;
use std::path::PathBuf;

use alp_engine::Stop;
use alp_model::gate::StopReason;
use alp_model::{Code, Error};
use alp_settings::Environment;
use alp_settings::files::{write_atomically, write_json};
use anyhow::Result;

pub(crate) use bench::Bench;
pub use resume::{Resumption, resume};

use self::hop::Hop;
use crate::evidence::*;
use crate::request::Loaded;
use crate::task::{TaskFile, load_failure};
use crate::{Event, Launcher, OnEvent, Request};

/// It shows only when the sandbox's own process ends, which is after the run was announced.
const NO_SANDBOX: Code = Code::SandboxUnavailable;

/// What every step of a run or a check has at hand.
pub(crate) struct Context<'a> {
    pub env: &'a Environment,
    pub request: &'a Request,
    pub launcher: &'a dyn Launcher,
    pub stop: &'a Stop,
    pub on_event: OnEvent<'a>,
    /// Holds the criteria and every earlier worker's trace, so no sandbox sees it.
    pub runs: PathBuf,
    /// The run's directory, until an agent has started. Up to then an error leaves no run behind.
    pub unannounced: Option<PathBuf>,
}

impl Context<'_> {
    pub fn tell(&mut self, event: Event) {
        (self.on_event)(event);
    }

    pub fn warn(&mut self, text: impl ToString) {
        self.tell(Event::Warning(text.to_string()));
    }

    fn announce(&mut self) {
        if let Some(dir) = self.unannounced.take() {
            self.tell(Event::Started(dir));
        }
    }
}

/// Blocks until the chain ends. An error means that no worker started, or that the evidence cannot be written.
pub fn run(
    env: &Environment,
    request: &Request,
    launcher: &dyn Launcher,
    stop: &Stop,
    on_event: OnEvent,
) -> Result<Summary> {
    request.ensure_permitted(launcher)?;
    let first = request.load(env, launcher, request.first()?.clone())?;
    let runs = Runs::open(env)?;
    let record = RunFile {
        version: FORMAT_VERSION,
        started_at: timestamp(env),
        cwd: request.cwd.clone(),
        strict: request.strict,
        sandbox: !request.no_sandbox,
        process: Process::find(std::process::id()).filter(|_| !launcher.in_session()),
        worktree: None,
        tasks: vec![first.file.path.clone()],
    };
    let open = runs.create(&first.task.id, record)?;
    let unannounced = Some(open.run.dir.clone());
    let context = Context {
        env,
        request,
        launcher,
        stop,
        on_event,
        runs: runs.directory,
        unannounced,
    };
    let mut chain = Chain {
        context,
        open,
        passed: Vec::new(),
    };
    let ending = chain.prepare(&first).and_then(|()| chain.follow(first));
    if ending.is_err() && chain.context.unannounced.is_some() {
        // The first error is the one to tell.
        let _ = chain
            .open
            .record
            .worktree
            .as_mut()
            .map(WorktreeRecord::remove);
        let _ = fs::remove_dir_all(&chain.open.run.dir);
    }
    let summary = chain.end(ending?)?;
    match &summary.error {
        Some(error) if error.code == NO_SANDBOX && summary.workers().is_empty() => {
            Err(error.clone().into())
        }
        _ => Ok(summary),
    }
}

struct Chain<'a> {
    context: Context<'a>,
    open: OpenRun,
    /// The task files of the accepted hops, with symlinks resolved.
    passed: Vec<PathBuf>,
}

struct ChainEnding {
    reason: StopReason,
    detail: Option<String>,
    error: Option<Error>,
}

impl ChainEnding {
    fn new(reason: StopReason, detail: impl Into<Option<String>>) -> Self {
        Self {
            reason,
            detail: detail.into(),
            error: None,
        }
    }
}

impl Chain<'_> {
    fn prepare(&mut self, first: &Loaded) -> Result<()> {
        // As in CI, where the evidence is kept in the checkout: it is no change of the worker's.
        let data = data_directory(self.context.env)?;
        if data
            .canonicalize()?
            .starts_with(&first.repository.work_tree)
            && !data.join(".gitignore").exists()
        {
            write_atomically(&data.join(".gitignore"), "*\n")?;
        }
        if first.task.isolated.value {
            let sandboxed = self.open.record.sandbox;
            self.open.record.worktree = Some(WorktreeRecord::create(
                self.context.env,
                first,
                &self.open.run.id(),
                sandboxed,
            )?);
            self.open.save()?;
        }
        Ok(())
    }

    fn follow(&mut self, mut loaded: Loaded) -> Result<ChainEnding> {
        loop {
            let number = self.passed.len() + 1;
            let workspace = WorktreeRecord::workspace(self.open.record.worktree.as_ref(), &loaded)?;
            if self.open.record.tasks.len() < number {
                self.open.record.tasks.push(loaded.file.path.clone());
                self.open.save()?;
            }
            let dir = self
                .open
                .run
                .dir
                .join(format!("hop-{number:02}-{}", loaded.task.id));
            let (outcome, error) = Hop::run(&mut self.context, &loaded, workspace, number, dir)?;
            if let Some(reason) = outcome.stop_reason() {
                return Ok(ChainEnding {
                    reason,
                    detail: error.as_ref().map(Error::to_string),
                    error,
                });
            }
            self.passed.push(loaded.file.real_path.clone());
            loaded = match self.after(&loaded.file) {
                Ok(next) => next,
                Err(ending) => return Ok(*ending),
            };
        }
    }

    /// The task that follows an accepted one, or why the chain ends there.
    fn after(&self, accepted: &TaskFile) -> Result<Loaded, Box<ChainEnding>> {
        let Context {
            env,
            request,
            launcher,
            stop,
            ..
        } = self.context;
        let Some(path) = accepted.next() else {
            return Err(ChainEnding::new(StopReason::EmptyNext, None).into());
        };
        if self.passed.len() > request.defaults.max_depth as usize {
            return Err(ChainEnding::new(StopReason::Depth, None).into());
        }
        let file = request.file(env, launcher, &path);
        if self.passed.contains(&file.real_path) {
            return Err(ChainEnding::new(
                StopReason::Cycle,
                format!("{} already ran", file.real_path.display()),
            )
            .into());
        }
        if stop.is_triggered() {
            return Err(ChainEnding::new(StopReason::Cancelled, None).into());
        }
        let placed = |loaded: Loaded| {
            Ok(
                WorktreeRecord::workspace(self.open.record.worktree.as_ref(), &loaded)
                    .map(|_| loaded)?,
            )
        };
        request
            .load(env, launcher, file)
            .and_then(placed)
            .map_err(|error| {
                let error = Error::of(error.as_ref());
                let detail = load_failure(&error, &path).map_or(error.to_string(), |line| {
                    format!("{line} ({})", error.message)
                });
                ChainEnding {
                    reason: StopReason::Failed,
                    detail: Some(detail),
                    error: Some(error),
                }
                .into()
            })
    }

    fn end(mut self, ending: ChainEnding) -> Result<Summary> {
        self.context.announce();
        let summary = self.open.run.summary()?;
        let outcome = ending.reason.outcome(self.context.request.strict);
        let file = ChainFile {
            chain_id: summary.chain_id.clone(),
            hops: summary.hops.iter().map(chain_hop).collect(),
            stopped_at_hop: summary.hops.len(),
            stop_reason: ending.reason,
            outcome,
            depth: summary.hops.len().saturating_sub(1),
            stop_detail: ending.detail,
            error: ending.error,
        };
        write_json(&summary.dir.join(CHAIN), &file)?;
        Ok(Summary {
            outcome,
            stop_reason: Some(file.stop_reason),
            stop_detail: file.stop_detail,
            error: file.error,
            ..summary
        })
    }
}

fn chain_hop(hop: &HopSummary) -> ChainHop {
    let worker = hop
        .attempts
        .iter()
        .rev()
        .find_map(|attempt| attempt.repro.clone());
    let (executor, model) = worker
        .map(|repro| (repro.executor, repro.model))
        .unwrap_or_default();
    ChainHop {
        hop: hop.hop,
        task_id: hop.task_id.clone(),
        outcome: hop.outcome,
        attempts: hop.attempts.len() as u32,
        dir: hop.dir.clone(),
        executor,
        model: model.unwrap_or_default(),
    }
}
