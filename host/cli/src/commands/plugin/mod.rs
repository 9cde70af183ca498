//! `alp plugin …` and `alp policy …`.

mod build;
mod explain;
mod explain_source;
mod inspect;
mod install;
mod list;
mod new;
mod push;
mod record;
mod remove;
mod sync;
mod test;
pub mod trust;
mod update;

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_plugins::Plugins;
use alp_settings::{Environment, Project, Settings, StateHome};
use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write, test and install routers, toolchain presets, evaluators, runtime adapters and backlogs
    #[command(subcommand)]
    Plugin(PluginCommand),
    /// See what the routers, the sandbox and the backlog plugins would do
    #[command(subcommand)]
    Policy(PolicyCommand),
}

#[derive(clap::Subcommand)]
pub enum PolicyCommand {
    Explain(Box<explain::Args>),
}

#[derive(clap::Subcommand)]
pub enum PluginCommand {
    New(new::Args),
    Build(build::Args),
    Test(test::Args),
    Inspect(inspect::Args),
    Install(install::Args),
    Sync(sync::Args),
    Update(update::Args),
    Push(push::Args),
    List(list::Args),
    Remove(remove::Args),
}

impl Command {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        match self {
            Self::Plugin(PluginCommand::New(args)) => new::run(args, env),
            Self::Plugin(PluginCommand::Build(args)) => build::run(args, env),
            Self::Plugin(PluginCommand::Test(args)) => test::run(args, env),
            Self::Plugin(PluginCommand::Inspect(args)) => inspect::run(args, env),
            Self::Plugin(PluginCommand::Install(args)) => install::run(args, env),
            Self::Plugin(PluginCommand::Sync(args)) => sync::run(args, env),
            Self::Plugin(PluginCommand::Update(args)) => update::run(args, env),
            Self::Plugin(PluginCommand::Push(args)) => push::run(args, env),
            Self::Plugin(PluginCommand::List(args)) => list::run(args, env),
            Self::Plugin(PluginCommand::Remove(args)) => remove::run(args, env),
            Self::Policy(PolicyCommand::Explain(args)) => explain::run(*args, env),
        }
    }
}

/// The plugins of the machine and of the current directory's project.
fn open(env: &Environment) -> Result<Plugins> {
    let home = StateHome::open(env)?;
    let project = Project::discover(&env.cwd, &home);
    Plugins::open(&home, &project, &Settings::load(env, &home, &project)?)
}

fn absolute(path: &Path, env: &Environment) -> PathBuf {
    env.cwd.join(path).components().collect()
}
