//! Checks and agents as jobs on a pool. The far side runs them with the same code as this side.
//!
//! A job is these steps. Each kind of job has a file with both of its sides.
//!
//! 1. This side sends [`Job`], the repository's manifest, the settings that travel and the [`JobTerms`].
//! 2. The far side gets the objects that it lacks, and then the job's own files.
//! 3. It tells its [`JobEvent`] until it is done, and sends files back.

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
use crate::supplies::DependencyOrder;

/// A job's first message.
#[derive(Serialize, Deserialize)]
pub enum Job {
    /// The far side says what `alp doctor` finds there.
    Doctor,
    /// For [`serve`].
    Work,
}

/// All that decides a sandbox, with no path of this machine's.
#[derive(Serialize, Deserialize)]
struct JobTerms {
    task: Task,
    rules: PathRules,
    options: Options,
    /// From the top of the repository.
    #[serde(with = "paths")]
    hidden: Vec<PathBuf>,
    inherits_variables: bool,
    tail_bytes: usize,
    install_timeout: Option<Duration>,
    order: DependencyOrder,
    /// Where planted code will lie, for the messages about it.
    #[serde(with = "path")]
    quarantine: PathBuf,
}

#[derive(Serialize, Deserialize)]
enum Task {
    Check(Action),
    Agent(agent::AgentJob),
}

/// From the far side.
#[derive(Serialize, Deserialize)]
enum JobEvent<T> {
    Installing(String),
    Warning(String),
    /// With the step's place in its list.
    StepStarted(usize),
    StepEnded(usize, Box<Ran>),
    AgentStarted,
    Text(String),
    ToolCall(String, String),
    Usage(Usage),
    Cost(Dollars),
    /// Its data continues the agent's output, or its transcript.
    Output,
    Transcript,
    Done(T),
}

/// To the far side, while it works.
#[derive(Serialize, Deserialize)]
enum JobControl {
    Stop,
    Say(String),
}

/// Among the files that come back.
const PLANTED: &str = alp_engine::PLANTED;
