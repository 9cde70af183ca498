//! `alp gate`. `run` and `plan` also answer to `ccs-dispatch-run` and `ccs-dispatch-plan`.

mod apply;
mod background;
mod cancel;
mod check;
mod decide;
mod discard;
mod ending;
mod interrupt;
mod list;
mod new;
mod plan;
mod progress;
mod report;
mod resume;
mod run;
mod show;
mod wait;

use std::path::PathBuf;
use std::process::ExitCode;

use alp_gate::{Run, Runs};
use alp_settings::Environment;
use anyhow::Result;

use crate::output;

#[derive(clap::Subcommand)]
pub enum Command {
    New(new::Args),
    Check(check::Args),
    Run(run::Args),
    Plan(plan::Args),
    List(list::Args),
    Show(show::Args),
    Wait(wait::Args),
    Cancel(cancel::Args),
    Resume(resume::Args),
    Report(report::Args),
    Decide(decide::Args),
    Apply(apply::Args),
    Discard(discard::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::New(args) => new::run(args, env),
            Self::Check(args) => check::run(args, env),
            Self::Run(args) => run::run(args, env),
            Self::Plan(args) => plan::run(args, env),
            Self::List(args) => list::run(args, env),
            Self::Show(args) => show::run(args, env),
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
    /// A run's name or directory; a task's id for its newest run; or `last`
    run: PathBuf,
}

impl RunName {
    fn find(&self, env: &Environment) -> Result<Run> {
        Runs::open(env)?.find(&self.run)
    }

    /// For commands that change a run, which no agent may do.
    fn find_as_user(&self, env: &Environment) -> Result<Run> {
        alp_settings::trust::refuse_inside_sandbox()?;
        self.find(env)
    }
}

/// With no argument, the original commands print their usage on stdout and exit 1.
fn usage<A: clap::Args>(name: &'static str) -> Result<ExitCode> {
    output::line(
        A::augment_args(clap::Command::new(name))
            .render_help()
            .to_string()
            .trim_end(),
    )?;
    Ok(ExitCode::FAILURE)
}
