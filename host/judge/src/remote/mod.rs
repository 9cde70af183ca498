//! Runs checks and agents as jobs on a pool. The remote machine runs them with the same code as the user's machine.
//!
//! `check.rs` and `agent.rs` each have both machines' parts of one kind of job. Every job has these steps:
//!
//! 1. The user's machine sends [`Job`], the repository's manifest, the job's settings and the [`JobTerms`].
//! 2. The remote machine receives the objects that it lacks, and then the job's own files.
//! 3. The remote machine sends a [`JobEvent`] for each bit of progress until it is done, and then sends files back.

mod agent;
mod check;
mod far;
mod job;
mod workspace;

use std::path::PathBuf;
use std::time::Duration;

use alp_model::action::{Action, Ran};
use alp_model::cost::Dollars;
use alp_model::text::{path, paths};
use alp_model::usage::Usage;
use alp_settings::task::Options;
use alp_workspace::PathRules;
use serde::{Deserialize, Serialize};

pub(crate) use self::check::run_action;
pub use self::far::serve;
use crate::supplies::DependencyRequest;

/// A job's first message.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// Asks the remote machine for the findings of `alp doctor`.
    Doctor,
    /// A check or an agent, which [`serve`] runs.
    Work,
}

/// The job's task, and the settings for its sandbox.
#[derive(Serialize, Deserialize)]
struct JobTerms {
    task: JobKind,
    rules: PathRules,
    options: Options,
    /// Relative to the top of the repository.
    #[serde(with = "paths")]
    hidden: Vec<PathBuf>,
    inherits_variables: bool,
    tail_bytes: usize,
    install_timeout: Option<Duration>,
    order: DependencyRequest,
    /// Where the user's machine will keep planted code. Used only in messages.
    #[serde(with = "path")]
    quarantine: PathBuf,
}

#[derive(Serialize, Deserialize)]
enum JobKind {
    Check(Action),
    Agent(agent::AgentJob),
}

/// A message from the remote machine.
#[derive(Serialize, Deserialize)]
enum JobEvent<T> {
    Installing(String),
    Warning(String),
    /// Holds the step's index in its list.
    StepStarted(usize),
    StepEnded(usize, Box<Ran>),
    AgentStarted,
    Text(String),
    ToolCall(String, String),
    Usage(Usage),
    Cost(Dollars),
    /// The frame's data is the next part of the agent's output. `Transcript` does the same for its transcript.
    Output,
    Transcript,
    Done(T),
}

/// A message to the remote machine while the job runs.
#[derive(Serialize, Deserialize)]
enum JobControl {
    Stop,
    Say(String),
}

/// The directory, among the files that come back, that holds planted code.
const PLANTED: &str = alp_engine::PLANTED;
