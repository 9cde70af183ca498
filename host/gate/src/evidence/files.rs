//! The JSON files of a run. Fields keep their order; new ones go last, with a default, so that
//! every earlier run still opens.

use std::path::PathBuf;

use alp_model::Error;
use alp_model::evaluation::{Finding, Judgement};
use alp_model::gate::{CriterionVerdict, Outcome, StopReason, Verdict};
use alp_model::ids::ExecutionId;
use alp_model::text::path;
use alp_model::usage::Usage;
use alp_settings::Environment;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

pub const RUN: &str = "run.json";
pub const CHAIN: &str = "chain.json";
pub const BACKGROUND_LOG: &str = "gate.log";
pub const TASK: &str = "task.yaml";
pub const WATCHED_TASKS: &str = "watched-tasks.json";
pub const FINAL: &str = "final.json";
pub const SNAPSHOTS: &str = "snapshots";
pub const REVIEW: &str = "stage2";
pub const WORKER: &str = "worker.json";
pub const WORKER_OUTPUT: &str = "executor-output.md";
pub const CHANGES: &str = "changes.json";
pub const PATCH: &str = "diff.patch";
pub const CRITERIA: &str = "gate";
pub const VERDICT: &str = "verdict.json";

pub const FORMAT_VERSION: u32 = 1;

/// Local time, to the second.
pub fn timestamp(env: &Environment) -> String {
    // Asked for the system's zone, jiff first lists every zone there is.
    let local = env
        .get_os("TZ")
        .is_none()
        .then(|| TimeZone::tzif("local", &std::fs::read("/etc/localtime").ok()?).ok());
    let zone = local.flatten().unwrap_or_else(TimeZone::system);
    jiff::ZonedDateTime::new(jiff::Timestamp::now(), zone)
        .strftime("%Y-%m-%dT%H:%M:%S%:z")
        .to_string()
}

/// `run.json`: what later commands need to know about how the run was started.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunFile {
    pub version: u32,
    pub started_at: String,
    #[serde(with = "path")]
    pub cwd: PathBuf,
    pub strict: bool,
    /// False if any part of the run had no sandbox.
    pub sandbox: bool,
    /// None inside a session, where the process is the supervisor.
    pub process: Option<Process>,
    pub worktree: Option<WorktreeRecord>,
    /// The task file of each hop that was started.
    #[serde(with = "alp_model::text::paths")]
    pub tasks: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Process {
    pub pid: u32,
    /// In clock ticks since boot; a reused pid has another.
    pub started: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WorktreeRecord {
    #[serde(with = "path")]
    pub path: PathBuf,
    /// The top of the user's own checkout.
    #[serde(with = "path")]
    pub checkout: PathBuf,
    /// Where git keeps the worktree's HEAD and index.
    #[serde(with = "path")]
    pub git_dir: PathBuf,
    pub applied_hops: usize,
    pub removed: bool,
}

/// `chain.json`, written when the run ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainFile {
    pub chain_id: String,
    pub hops: Vec<ChainHop>,
    pub stopped_at_hop: usize,
    pub stop_reason: StopReason,
    pub outcome: Outcome,
    pub depth: usize,
    pub stop_detail: Option<String>,
    /// The error behind `stop_detail`, with its hint.
    #[serde(default)]
    pub error: Option<Error>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChainHop {
    pub hop: usize,
    pub task_id: String,
    pub outcome: Outcome,
    pub attempts: u32,
    #[serde(with = "path")]
    pub dir: PathBuf,
    pub executor: String,
    pub model: String,
}

/// `final.json`, written when a hop ends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FinalFile {
    pub outcome: Outcome,
    pub attempts: u32,
    pub stage2: Option<Review>,
    pub worker_rc: Option<i32>,
    pub escalation: Option<Escalation>,
    #[serde(default)]
    pub decision: Option<Decision>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Escalation {
    pub reason: EscalationReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EscalationReason {
    Gate,
    WorkerError,
    Stage2,
    /// The hop could not go on; `stop_detail` says why.
    Refused,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub verdict: ReviewVerdict,
    pub executor: String,
    pub model: Option<String>,
    pub criteria: Vec<ReviewedCriterion>,
    /// Why there is no readable answer.
    pub detail: Option<String>,
    pub usage: Usage,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approved,
    Rejected,
    Unreadable,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewedCriterion {
    pub ac_id: String,
    pub verdict: CriterionVerdict,
    pub reason: String,
}

/// A person's judgment of a hop.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Decision {
    pub accepted: bool,
    pub reason: Option<String>,
    pub timestamp: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Track {
    Cmd,
    Guidance,
    Plugin,
}

/// `gate/<id>.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CriterionFile {
    pub ac_id: String,
    pub track: Track,
    pub cmd: Option<String>,
    pub verdict: CriterionVerdict,
    pub exit_code: Option<i32>,
    pub stdout_tail: String,
    pub stderr_tail: String,
    pub duration_ms: Option<u64>,
    pub na_reason: Option<String>,
    pub stage2_note: Option<String>,
    #[serde(default)]
    pub text: String,
    #[serde(default)]
    pub guidance: Option<String>,
    #[serde(default)]
    pub plugin: Option<String>,
    #[serde(default)]
    pub timed_out: bool,
    #[serde(default)]
    pub findings: Vec<Finding>,
}

/// `gate/verdict.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct VerdictFile {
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
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct NextExecutor {
    pub cli: String,
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
}

/// `repro.json`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReproFile {
    pub executor: String,
    pub model: Option<String>,
    pub cli_version: Option<String>,
    pub cwd_head: Option<String>,
    #[serde(default)]
    pub sandbox: bool,
}

/// `worker.json`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorkerFile {
    pub exit_code: i32,
    pub duration_ms: u64,
    pub usage: Usage,
    pub error: Option<alp_engine::WorkerError>,
    /// The kernel held the write scope from start to end.
    pub confined: bool,
    pub execution_id: Option<ExecutionId>,
}
