//! The progress events that a run sends to its caller. Any text in them may come from an agent or a repository.

use std::path::PathBuf;

use alp_model::criterion::CriterionVerdict;
use alp_model::gate::Verdict;
use serde::{Deserialize, Serialize};

pub type OnEvent<'a> = &'a dyn Fn(Event);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The run has a directory, which an error before [`Self::Started`] removes again.
    Created(#[serde(with = "alp_model::text::path")] PathBuf),
    /// Sent once. From here on the run has a directory, and ends with an outcome.
    Started(#[serde(with = "alp_model::text::path")] PathBuf),
    Warning(String),
    /// A whole line of the criterion lint.
    Lint(String),
    /// The criteria with `before: fail` are about to run.
    Before {
        task_id: String,
    },
    Attempt {
        hop: usize,
        task_id: String,
        attempt: u32,
        last_attempt: u32,
        /// None if existing work is judged and no worker runs.
        worker: Option<String>,
    },
    Tool {
        name: String,
        summary: String,
    },
    /// What the running agent has cost so far. Sent only if it has a spending limit.
    Spent(alp_model::cost::Dollars),
    WorkerEnded {
        exit_code: i32,
        duration_ms: u64,
        error: Option<String>,
    },
    Installing {
        command: String,
    },
    /// The work was merged with a branch that has moved, and its criteria are about to run on the result.
    Merged {
        task_id: String,
    },
    Probing,
    CriterionStarted {
        id: String,
    },
    CriterionEnded {
        id: String,
        verdict: CriterionVerdict,
        exit_code: Option<i32>,
        duration_ms: Option<u64>,
    },
    Verdict(Verdict),
    Review {
        reviewer: String,
    },
    Reviewed {
        approved: bool,
    },
}
