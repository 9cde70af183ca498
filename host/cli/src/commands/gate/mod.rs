//! `alp gate`. `run` and `plan` also answer to `ccs-dispatch-run` and `ccs-dispatch-plan`.

mod apply;
mod ask;
mod cancel;
mod check;
mod decide;
mod diff;
mod discard;
pub mod dispatch;
pub mod do_goal;
mod ending;
mod export;
mod judge;
mod list;
mod logs;
mod new;
mod plan;
mod pr;
mod progress;
mod report;
mod resume;
mod run;
mod say;
mod shell;
mod show;
mod undo;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;

use alp_gate::{Call, RunSearch, Runs};
use alp_model::run::Run;
use alp_settings::Environment;
use anyhow::Result;

pub use self::ask::open_runs;
use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    New(new::Args),
    Check(check::Args),
    Run(run::Args),
    Judge(judge::Args),
    Plan(plan::Args),
    List(list::Args),
    Show(show::Args),
    Diff(diff::Args),
    Logs(logs::Args),
    Say(say::Args),
    Attach(say::Attach),
    Shell(shell::Args),
    Wait(wait::Args),
    Cancel(cancel::Args),
    Resume(resume::Args),
    Report(report::Args),
    Decide(decide::Args),
    Apply(apply::Args),
    Pr(pr::Args),
    Export(export::Args),
    Undo(undo::Args),
    Discard(discard::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::New(args) => new::run(args, env),
            Self::Check(args) => check::run(args, env),
            Self::Run(args) => run::run(args, env),
            Self::Judge(args) => judge::run(args, env),
            Self::Plan(args) => plan::run(args, env),
            Self::List(args) => list::run(args, env),
            Self::Show(args) => show::run(args, env),
            Self::Diff(args) => diff::run(args, env),
            Self::Logs(args) => logs::run(args, env),
            Self::Say(args) => say::run(args, env),
            Self::Attach(args) => say::attach(args, env),
            Self::Shell(args) => shell::run(args, env),
            Self::Pr(args) => pr::run(args, env),
            Self::Export(args) => export::run(args, env),
            Self::Undo(args) => undo::run(args, env),
            Self::Wait(args) => wait::run(args, env),
            Self::Cancel(args) => cancel::run(args, env),
            Self::Resume(args) => resume::run(args, env),
            Self::Report(args) => report::run(args, env),
            Self::Decide(args) => decide::run(args, env),
            Self::Apply(args) => apply::run(args, env),
            Self::Discard(args) => discard::run(args, env),
        }
    }
}

#[derive(clap::Args)]
struct RunName {
    /// A run's name or directory; or a task's id, or `last`, for the newest such run of this repository
    run: PathBuf,
}

impl RunName {
    /// The run as it is once it has ended, or `wait_ms` have passed.
    fn read(&self, env: &Environment, wait_ms: Option<u64>) -> Result<Run> {
        ask::look_up(
            env,
            Call::Show {
                name: self.run.clone(),
                cwd: env.cwd.clone(),
                wait_ms,
            },
        )
    }

    /// Finds the run for a command that changes it. Refuses inside a sandbox, since no agent may change a run.
    fn find_as_user(&self, env: &Environment, reach: RunSearch) -> Result<(Runs, PathBuf)> {
        alp_settings::trust::refuse_inside_sandbox()?;
        let runs = open_runs(env)?;
        let dir = runs.find(&self.run, &env.cwd, reach)?;
        Ok((runs, dir))
    }
}

/// Prints the usage on stdout and exits 1, as the original `ccs-dispatch` commands do when given no argument.
fn usage<A: clap::Args>(name: &'static str) -> Result<ExitCode> {
    output::page(
        A::augment_args(clap::Command::new(name))
            .render_help()
            .to_string()
            .trim_end(),
    )?;
    Ok(ExitCode::FAILURE)
}
