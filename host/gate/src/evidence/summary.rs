//! A whole run, read back from its directory: ended, live, or cut off at any moment.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use alp_model::gate::{Outcome, StopReason};
use alp_model::text::path;
use alp_model::{Code, Error};
use alp_settings::yaml::{self, Node};
use anyhow::Result;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::*;
use crate::task::agent_name;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub chain_id: String,
    #[serde(with = "path")]
    pub dir: PathBuf,
    pub outcome: Outcome,
    pub stop_reason: Option<StopReason>,
    pub stop_detail: Option<String>,
    pub error: Option<Error>,
    pub started_at: Option<String>,
    pub sandbox: bool,
    pub worktree: Option<WorktreeRecord>,
    pub hops: Vec<HopSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HopSummary {
    pub hop: usize,
    pub task_id: String,
    #[serde(with = "path")]
    pub dir: PathBuf,
    pub goal: String,
    /// The task's `next`, as it was typed.
    pub next: Option<String>,
    pub outcome: Outcome,
    pub escalation: Option<Escalation>,
    pub stage2: Option<Review>,
    pub decision: Option<Decision>,
    pub attempts: Vec<AttemptSummary>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttemptSummary {
    pub attempt: u32,
    #[serde(with = "path")]
    pub dir: PathBuf,
    pub repro: Option<ReproFile>,
    pub worker: Option<WorkerFile>,
    /// In the task's order.
    pub criteria: Vec<CriterionFile>,
    pub verdict: Option<VerdictFile>,
}

/// `None` if the file is not there.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let damaged = |cause: &dyn std::fmt::Display| {
        Error::new(
            Code::RunDamaged,
            format!("cannot read {}: {cause}", path.display()),
        )
        .hint("restore the file, or start a new run")
    };
    match fs::read(path) {
        Ok(bytes) => Ok(Some(
            serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?,
        )),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(damaged(&error).into()),
    }
}

/// The directories named `<prefix>NN` or `<prefix>NN-<rest>`, by number.
fn numbered(parent: &Path, prefix: &str) -> Vec<(u32, String, PathBuf)> {
    let parse = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let name = name.strip_prefix(prefix)?;
        let (number, rest) = name.split_once('-').unwrap_or((name, ""));
        Some((number.parse().ok()?, rest.to_owned(), entry.path()))
    };
    let mut found: Vec<_> = fs::read_dir(parent)
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(parse)
        .collect();
    found.sort();
    found
}

pub fn attempt_directories(hop: &Path) -> Vec<(u32, PathBuf)> {
    numbered(hop, "attempt-")
        .into_iter()
        .map(|(number, _, dir)| (number, dir))
        .collect()
}

impl Run {
    pub fn summary(&self) -> Result<Summary> {
        // Asked first, so that a run which ends meanwhile is not taken for one that was cut off.
        let unfinished = if self.is_live() {
            Outcome::Running
        } else {
            Outcome::Interrupted
        };
        let record = self.record()?;
        let chain: Option<ChainFile> = read_json(&self.dir.join(CHAIN))?;
        let hops = numbered(&self.dir, "hop-").into_iter();
        let hops = hops.map(|(number, task_id, dir)| {
            HopSummary::read(number as usize, task_id, dir, unfinished)
        });
        Ok(Summary {
            chain_id: self.id(),
            dir: self.dir.clone(),
            outcome: chain.as_ref().map_or(unfinished, |chain| chain.outcome),
            stop_reason: chain.as_ref().map(|chain| chain.stop_reason),
            stop_detail: chain.as_ref().and_then(|chain| chain.stop_detail.clone()),
            error: chain.and_then(|chain| chain.error),
            started_at: record.as_ref().map(|record| record.started_at.clone()),
            sandbox: record.as_ref().is_some_and(|record| record.sandbox),
            worktree: record.and_then(|record| record.worktree),
            hops: hops.collect::<Result<_>>()?,
        })
    }
}

impl Summary {
    /// How many hops, from the first, stand as accepted.
    pub fn accepted_hops(&self) -> usize {
        self.hops.iter().take_while(|hop| hop.stands()).count()
    }

    /// Every task of the chain has run, and stands as accepted.
    pub fn is_complete(&self) -> bool {
        self.accepted_hops() == self.hops.len()
            && self.hops.last().is_some_and(|hop| hop.next.is_none())
    }

    /// Every executor and model that worked, sorted.
    pub fn workers(&self) -> std::collections::BTreeSet<String> {
        self.hops
            .iter()
            .flat_map(|hop| &hop.attempts)
            .filter_map(AttemptSummary::worker_name)
            .collect()
    }

    /// The person's judgment of the hop where the run stopped.
    pub fn decision(&self) -> Option<&Decision> {
        self.hops.last()?.decision.as_ref()
    }
}

impl HopSummary {
    fn read(hop: usize, task_id: String, dir: PathBuf, unfinished: Outcome) -> Result<Self> {
        let ending: Option<FinalFile> = read_json(&dir.join(FINAL))?;
        let frozen = dir.join(TASK);
        let task = fs::read(&frozen)
            .ok()
            .and_then(|bytes| yaml::parse(&frozen, &bytes).ok());
        let field = |key: &str| task.as_ref()?.get(key);
        let criteria = field("acceptance_criteria")
            .and_then(Node::as_list)
            .unwrap_or_default();
        let order: Vec<_> = criteria
            .iter()
            .filter_map(|criterion| criterion.get("id")?.as_text())
            .collect();
        let attempts = attempt_directories(&dir)
            .into_iter()
            .map(|(number, dir)| AttemptSummary::read(number, dir, &order));
        Ok(Self {
            hop,
            task_id,
            goal: field("goal")
                .and_then(Node::as_text)
                .unwrap_or_default()
                .trim_end()
                .to_owned(),
            next: field("next").and_then(Node::as_text).map(str::to_owned),
            outcome: ending.as_ref().map_or(unfinished, |ending| ending.outcome),
            escalation: ending.as_ref().and_then(|ending| ending.escalation),
            stage2: ending.as_ref().and_then(|ending| ending.stage2.clone()),
            decision: ending.and_then(|ending| ending.decision),
            attempts: attempts.collect::<Result<_>>()?,
            dir,
        })
    }

    /// Accepted by a person, or by the gate with no person saying otherwise.
    pub fn stands(&self) -> bool {
        self.decision
            .as_ref()
            .map_or(self.outcome == Outcome::Accepted, |decision| {
                decision.accepted
            })
    }
}

impl AttemptSummary {
    pub(crate) fn read(attempt: u32, dir: PathBuf, order: &[&str]) -> Result<Self> {
        let verdict = read_json(&dir.join(CRITERIA).join(VERDICT))?;
        let mut criteria: Vec<CriterionFile> = Vec::new();
        for entry in fs::read_dir(dir.join(CRITERIA))
            .into_iter()
            .flatten()
            .flatten()
        {
            if entry.file_name() != VERDICT
                && entry.file_name().as_encoded_bytes().ends_with(b".json")
            {
                criteria.extend(read_json(&entry.path())?);
            }
        }
        criteria.sort_by_cached_key(|found| {
            (
                order
                    .iter()
                    .position(|id| *id == found.ac_id)
                    .unwrap_or(usize::MAX),
                found.ac_id.clone(),
            )
        });
        Ok(Self {
            attempt,
            repro: read_json(&dir.join("repro.json"))?,
            worker: read_json(&dir.join(WORKER))?,
            criteria,
            verdict,
            dir,
        })
    }

    pub fn worker_name(&self) -> Option<String> {
        self.repro
            .as_ref()
            .map(|repro| agent_name(&repro.executor, repro.model.as_deref()))
    }
}
