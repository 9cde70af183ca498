//! One try at a task: who worked, and what the judge found.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::agent_details::{AgentDetails, Disposition};
use crate::cost::{Cost, Dollars};
use crate::criterion::CriterionResult;
use crate::evaluation::{Finding, Judgement, Note, NoteKind};
use crate::gate::Verdict;
use crate::ids::{ExecutionId, TreeId};
use crate::network::Hosts;
use crate::proof::Proof;
use crate::review::Review;
use crate::usage::Usage;
use crate::weather::{Obstacle, Weather};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub attempt: u32,
    #[serde(with = "crate::text::path")]
    pub dir: PathBuf,
    /// None if the attempt had no worker, and judged existing work.
    pub repro: Option<Repro>,
    /// None until the worker has ended.
    pub worker: Option<Worker>,
    /// In the task's order.
    pub criteria: Vec<CriterionResult>,
    pub verdict: Option<VerdictRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub review: Option<Review>,
}

impl Attempt {
    pub fn worker_name(&self) -> Option<String> {
        let repro = self.repro.as_ref()?;
        Some(agent_name(&repro.executor, repro.model.as_deref()))
    }

    pub fn execution(&self) -> Option<&ExecutionId> {
        let at_start = self
            .repro
            .as_ref()
            .and_then(|repro| repro.execution_id.as_ref());
        at_start.or_else(|| self.worker.as_ref()?.execution_id.as_ref())
    }

    /// What its evaluators and probes had to say besides their verdicts.
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        let of_probes = self
            .verdict
            .iter()
            .flat_map(|verdict| &verdict.tamper)
            .flat_map(|tamper| &tamper.notes);
        self.criteria
            .iter()
            .flat_map(|result| &result.notes)
            .chain(of_probes)
            .chain(self.verdict.iter().flat_map(|verdict| &verdict.hooks))
    }

    pub fn notes_of(&self, kind: NoteKind) -> impl Iterator<Item = &Finding> {
        self.notes()
            .filter(move |note| note.kind == kind)
            .map(|note| &note.finding)
    }

    /// The worker's cost. It is unknown if the worker never ended.
    pub fn cost(&self) -> Cost {
        let unended = Cost {
            has_unknown: self.repro.is_some(),
            ..Cost::default()
        };
        self.worker.as_ref().map_or(unended, |worker| {
            let mut cost = worker.agent_details.cost();
            if cost.has_unknown {
                cost.guessed = Dollars::guess_for(Duration::from_millis(worker.duration_ms));
            }
            cost
        })
    }

    /// What kept its worker from working, if the task is not the cause.
    pub fn weather(&self) -> Option<Weather> {
        let (worker, repro) = self.worker.as_ref().zip(self.repro.as_ref())?;
        let error = worker.error.as_ref()?;
        error.weather(&repro.executor, &worker.agent_details)
    }

    /// The hosts that the worker and the checks reached or were refused.
    pub fn hosts(&self) -> Hosts {
        let mut hosts = self
            .worker
            .as_ref()
            .map(|worker| worker.agent_details.hosts.clone())
            .unwrap_or_default();
        self.criteria
            .iter()
            .for_each(|result| hosts.add(&result.hosts));
        hosts
    }

    pub fn tree(&self) -> Option<&TreeId> {
        self.verdict.as_ref()?.tree.as_ref()
    }

    /// Whether the work is done but has no verdict, because judging has not run or was cancelled.
    pub fn awaits_verdict(&self) -> bool {
        let worked = self
            .worker
            .as_ref()
            .map_or(self.repro.is_none(), |worker| !worker.stopped);
        worked
            && self
                .verdict
                .as_ref()
                .is_none_or(|record| record.verdict == Verdict::Cancelled)
    }
}

pub fn agent_name(executor: &str, model: Option<&str>) -> String {
    match model {
        None | Some("") => executor.to_owned(),
        Some(model) => format!("{executor}/{model}"),
    }
}

/// `gate/verdict.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct VerdictRecord {
    pub verdict: Verdict,
    pub attempt: u32,
    pub failed_acs: Vec<String>,
    pub loop_budget_remaining: u32,
    pub next_executor: NextExecutor,
    pub timestamp: String,
    pub worker_error: Option<String>,
    /// Changes that the scope forbids, and new ways to run code.
    #[serde(default)]
    pub violations: Vec<Finding>,
    #[serde(default)]
    pub tamper: Option<Judgement>,
    /// Why the changes are not known.
    #[serde(default)]
    pub snapshot_error: Option<String>,
    /// The git tree that this verdict is about. `base` is the tree that the changes start from.
    #[serde(default)]
    pub tree: Option<TreeId>,
    #[serde(default)]
    pub base: Option<TreeId>,
    /// What a reader should know, though it changes no verdict.
    #[serde(default)]
    pub notes: Vec<Finding>,
    /// Ignored files that the worker made, and that the checks of an isolated run did not get.
    #[serde(default)]
    pub left_out: Vec<String>,
    /// Why the repository's pre-commit hook did not run, or what it rewrote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<Note>,
    /// The commit at which the worker left HEAD.
    #[serde(default)]
    pub head: Option<String>,
    #[serde(flatten)]
    pub proof: Proof,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextExecutor {
    pub cli: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// `repro.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Repro {
    pub executor: String,
    pub model: Option<String>,
    pub cli_version: Option<String>,
    pub cwd_head: Option<String>,
    #[serde(default)]
    pub sandbox: bool,
    #[serde(default)]
    pub execution_id: Option<ExecutionId>,
    /// Why a router chose this executor and model.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// `worker.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Worker {
    pub exit_code: i32,
    pub duration_ms: u64,
    pub usage: Usage,
    pub error: Option<WorkerError>,
    /// The kernel enforced the write scope from start to end.
    pub confined: bool,
    pub execution_id: Option<ExecutionId>,
    /// A cancellation ended it.
    #[serde(default)]
    pub stopped: bool,
    /// Files or settings that the worker left behind and that could run code later.
    #[serde(default)]
    pub planted: Vec<Finding>,
    #[serde(flatten)]
    pub agent_details: AgentDetails,
}

impl Worker {
    /// Whether the worker exited 0 by itself, with no error and without reaching a limit.
    pub fn ended_well(&self) -> bool {
        self.exit_code == 0
            && !self.stopped
            && self.error.is_none()
            && self.agent_details.stopped_by.is_none()
            && self.agent_details.cut_short.is_none()
    }

    pub fn disposition(&self) -> Disposition {
        match self.stopped && self.agent_details.stopped_by.is_none() {
            true => Disposition::Cancelled,
            false => self
                .agent_details
                .disposition(self.exit_code != 0 || self.error.is_some()),
        }
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.error.as_ref()?.obstacle(&self.agent_details)
    }
}

impl WorkerError {
    /// The weather behind this error. None if the task may be the cause, as when its own shell command does not start.
    pub fn weather(&self, runtime: &str, agent_details: &AgentDetails) -> Option<Weather> {
        let Self { code, message } = self;
        if *code == WorkerErrorCode::ModelNotFound || (code.never_started() && runtime != "command")
        {
            let why = format!("{runtime} could not run ({code}): {}", message.trim());
            return Some(Weather::Setup { why });
        }
        Some(Weather::of_obstacle(runtime, self.obstacle(agent_details)?))
    }

    /// `agent_details` are those of the agent that had the error.
    pub fn obstacle(&self, agent_details: &AgentDetails) -> Option<Obstacle> {
        match self.code {
            WorkerErrorCode::Auth => Some(Obstacle::Login),
            WorkerErrorCode::RateLimit => Some(Obstacle::RateLimit {
                ends: agent_details.rate_limit_ends,
            }),
            WorkerErrorCode::Outage => Some(Obstacle::Outage),
            _ => None,
        }
    }
}

/// The runtime could not work, which says nothing about the work.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorkerError {
    pub code: WorkerErrorCode,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WorkerErrorCode {
    Auth,
    RateLimit,
    Outage,
    ModelNotFound,
    /// Any other error that ended the CLI's turn.
    Api,
    Adapter,
    #[serde(rename = "exit-125")]
    LauncherFailed,
    #[serde(rename = "exit-126")]
    NotExecutable,
    #[serde(rename = "exit-127")]
    NotInstalled,
}

impl WorkerErrorCode {
    /// The error for an exit code by which a shell reports that the program never ran.
    pub fn of_exit(code: i32) -> Option<Self> {
        match code {
            125 => Some(Self::LauncherFailed),
            126 => Some(Self::NotExecutable),
            127 => Some(Self::NotInstalled),
            _ => None,
        }
    }

    pub fn never_started(self) -> bool {
        matches!(
            self,
            Self::LauncherFailed | Self::NotExecutable | Self::NotInstalled
        )
    }
}

impl std::fmt::Display for WorkerErrorCode {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
