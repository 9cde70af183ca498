//! `alp queue`.

mod add;
mod check;
mod discard;
pub mod in_session;
mod list;
mod merge;
mod planning;
mod pr;
mod report;
pub mod revise;
mod run;
mod running;
mod sources;
mod status;
mod until;

use std::path::Path;
use std::process::ExitCode;

use alp_gate::{Gate, Runs, Standalone};
use alp_model::queue::Queue;
use alp_report::queue::Status;
use alp_settings::Environment;
use anyhow::Result;

use crate::shared::interrupt::Interrupt;

#[derive(clap::Subcommand)]
pub enum Command {
    Run(run::Args),
    Check(check::Args),
    Add(add::Args),
    /// Show each task's state, and for one that has not landed why, and what to do
    ///
    /// Exits 0 if all have landed, else 10.
    Status(status::Args),
    /// Print each change as it happens, until the queue ends
    Watch(status::Args),
    /// Wait for a queue to end, and show its status
    Wait(status::Wait),
    /// Stop a queue's workers; `resume` goes on with them
    Cancel(status::Args),
    Resume(run::Resume),
    Report(report::Args),
    Merge(merge::Args),
    Pr(pr::Args),
    List(list::Args),
    Discard(discard::Args),
    Land(run::Land),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match &self {
            Self::Run(args) if alp_session::inside_session() => return run::in_session(args, env),
            Self::Status(args) if alp_session::inside_session() => {
                return status::in_session(args, env);
            }
            _ => alp_settings::trust::refuse_inside_sandbox()?,
        }
        let runs = super::gate::open_runs(env)?;
        match self {
            Self::Run(args) => with_gate(env, &runs, |gate| run::run(args, gate)),
            Self::Resume(args) => with_gate(env, &runs, |gate| run::resume(args, gate)),
            Self::Land(args) => with_gate(env, &runs, |gate| run::land(args, gate)),
            Self::Check(args) => with_gate(env, &runs, |gate| check::run(args, gate)),
            Self::Add(args) => with_gate(env, &runs, |gate| add::run(args, gate)),
            Self::Status(args) => status::status(&args, env, &runs),
            Self::Watch(args) => status::watch(&args, env, &runs),
            Self::Wait(args) => status::wait(&args, env, &runs),
            Self::Cancel(args) => status::cancel(&args, env, &runs),
            Self::Report(args) => report::run(args, env, &runs),
            Self::Pr(args) => with_gate(env, &runs, |gate| pr::run(args, gate)),
            Self::Merge(args) => with_gate(env, &runs, |gate| merge::run(args, gate)),
            Self::List(args) => list::run(&args, env, &runs),
            Self::Discard(args) => with_gate(env, &runs, |gate| discard::run(&args, gate)),
        }
    }
}

pub fn with_gate(
    env: &Environment,
    runs: &Runs,
    work: impl FnOnce(Gate) -> Result<ExitCode>,
) -> Result<ExitCode> {
    work(Gate {
        env,
        runs,
        launcher: &Standalone::new(env, &runs.store),
        stop: &Interrupt::catch()?.stop,
    })
}

#[derive(clap::Args)]
struct QueueName {
    /// By default this repository's newest
    queue: Option<String>,
}

impl QueueName {
    fn find(&self, env: &Environment, runs: &Runs) -> Result<Queue> {
        alp_queue::find_here(env, &runs.store, self.queue.as_deref())
    }
}

pub fn read(env: &Environment, runs: &Runs, queue: &Queue) -> Result<Status> {
    let (queue, items, is_live) = alp_queue::read(env, &runs.store, queue)?;
    let run = |dir: &Path| runs.read(dir).ok().map(|(run, _)| run);
    Ok(Status::new(queue, items, is_live, run))
}
