//! The evidence directory: a run's record, written out as files, and read back where no database has it.

mod export;
mod import;

use std::path::PathBuf;

use alp_model::Error;
use alp_model::decision::Decision;
use alp_model::gate::{Outcome, StopReason};
use alp_model::review::Review;
use alp_model::run::{Escalation, Setup, Worktree, as_in_final_json};
use serde::{Deserialize, Serialize};

pub use export::Export;
pub use import::import;

pub const RUN: &str = "run.json";
pub const CHAIN: &str = "chain.json";
pub const BACKGROUND_LOG: &str = "gate.log";
pub const BASE_COMMIT: &str = "base-commit";
pub const TASK: &str = "task.yaml";
pub const FINAL: &str = "final.json";
pub const SNAPSHOTS: &str = "snapshots";
pub const REVIEW: &str = "stage2";
pub const WORKER_OUTPUT: &str = "executor-output.md";
pub const CHANGES: &str = "changes.json";
pub const PATCH: &str = "diff.patch";
const BEFORE: &str = "before";
const REVIEW_RECORD: &str = "review.json";
const REPRO: &str = "repro.json";
const WORKER: &str = "worker.json";
const CRITERIA: &str = "gate";
const VERDICT: &str = "verdict.json";

const FORMAT_VERSION: u32 = 2;

#[derive(Serialize, Deserialize)]
struct RunFile {
    version: u32,
    started_at: Option<String>,
    sandbox: bool,
    worktree: Option<Worktree>,
    /// The task file of each hop that was started.
    #[serde(with = "alp_model::text::paths")]
    tasks: Vec<PathBuf>,
    #[serde(flatten)]
    setup: Setup,
}

#[derive(Serialize, Deserialize)]
struct ChainFile {
    chain_id: String,
    hops: Vec<serde_json::Value>,
    stopped_at_hop: usize,
    stop_reason: StopReason,
    outcome: Outcome,
    depth: usize,
    stop_detail: Option<String>,
    #[serde(default)]
    error: Option<Error>,
    #[serde(default)]
    cost_usd: Option<alp_model::cost::Dollars>,
}

#[derive(Serialize, Deserialize)]
struct FinalFile {
    outcome: Outcome,
    attempts: usize,
    stage2: Option<Review>,
    worker_rc: Option<i32>,
    escalation: Option<Escalation>,
    #[serde(default, with = "as_in_final_json")]
    decision: Option<Decision>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    written_by: Option<usize>,
}
