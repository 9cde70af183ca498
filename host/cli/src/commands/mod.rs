//! The command tree.

mod agent;
mod completions;
mod doctor;
mod gate;
mod gc;
mod generate;
pub mod help;
mod init;
mod job;
mod mcp;
mod mode;
mod plugin;
mod queue;
mod review;
mod schema;
mod session;
mod skill;
mod stats;
mod trust;
mod watch;

use std::process::ExitCode;

use alp_settings::Environment;
use anyhow::Result;
use clap::{Parser, Subcommand};

/// Hands work to coding agents, confines what they write, and accepts it on evidence alone.
///
/// With no command, opens a session with `main` in the current directory.
#[derive(Parser)]
#[command(name = "alp", version, args_conflicts_with_subcommands = true)]
pub struct Cli {
    #[command(flatten)]
    open: session::OpenArgs,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Do(gate::do_goal::Args),
    /// Work through a backlog, and land each accepted task on a branch
    #[command(subcommand)]
    Queue(queue::Command),
    Review(review::Args),
    #[command(flatten)]
    Session(session::Command),
    /// Run a task until its acceptance criteria pass, and keep the evidence
    #[command(subcommand)]
    Gate(gate::Command),
    #[command(flatten)]
    Plugin(plugin::Command),
    Init(init::Args),
    Doctor(doctor::Args),
    /// Show or save the mode, which decides the model for each role
    #[command(subcommand)]
    Mode(mode::Command),
    /// Manage the project's custom roles
    #[command(subcommand)]
    Agent(agent::Command),
    /// Teach the agent that you already use to work with alp
    #[command(subcommand)]
    Skill(skill::Command),
    /// Approve code that a repository asks alp to run
    #[command(subcommand)]
    Trust(trust::Command),
    Dispatch(gate::dispatch::Args),
    Stats(stats::Args),
    Watch(watch::Args),
    Mcp(mcp::Args),
    Gc(gc::Args),
    Schema(schema::Args),
    Completions(completions::Args),
    #[command(hide = true)]
    Generate(generate::Args),
    #[command(hide = true)]
    Job,
}

impl Cli {
    pub fn run(self, env: &Environment) -> Result<ExitCode> {
        let Some(command) = self.command else {
            return session::open(self.open, env);
        };
        match command {
            Command::Do(args) => gate::do_goal::run(args, env),
            Command::Dispatch(args) => gate::dispatch::run(args, env),
            Command::Review(args) => review::run(args, env),
            Command::Stats(args) => stats::run(args, env),
            Command::Init(args) => init::run(args, env),
            Command::Doctor(args) => doctor::run(args, env),
            Command::Watch(args) => watch::run(args, env),
            Command::Mcp(args) => mcp::run(args, env),
            Command::Gc(args) => gc::run(args, env),
            Command::Generate(args) => generate::run(args, env),
            Command::Job => job::run(env),
            Command::Session(command) => command.run(env),
            Command::Queue(command) => command.run(env),
            Command::Gate(command) => command.run(env),
            Command::Plugin(command) => command.run(env),
            Command::Mode(command) => command.run(env),
            Command::Agent(command) => command.run(env),
            Command::Trust(command) => command.run(env),
            Command::Skill(command) => command.run(),
            Command::Schema(args) => schema::run(args),
            Command::Completions(args) => completions::run(args),
        }
    }
}
