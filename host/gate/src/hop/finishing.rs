//! Results for work that passes its checks but is not finished.

use alp_model::criterion::{CriterionResult, CriterionVerdict};
use alp_model::limits::Limit;
use alp_model::run::Worker;

const CHANGE: &str = "alp-change";
const WORKER: &str = "alp-worker";

/// A failing result if the worker stopped before it had finished. None if it ended normally, was cancelled or could not run.
pub fn stopped_early(worker: &Worker) -> Option<CriterionResult> {
    if worker.ended_well() || worker.stopped || worker.error.is_some() {
        return None;
    }
    let agent_details = &worker.agent_details;
    let message = match (agent_details.stopped_by, &agent_details.cut_short) {
        (Some(Limit::Time), _) => "the worker ran out of time".to_owned(),
        (Some(limit), _) => format!("the worker {}", limit.reached()),
        (None, Some(why)) => format!("the worker {why}"),
        (None, None) => format!("the worker exited with {}", worker.exit_code),
    };
    Some(CriterionResult::unmet(
        WORKER,
        "The worker finished",
        message,
    ))
}

/// A result for a worker that ended with a question. Only a person can answer, so there is no retry.
pub fn asked(worker: &Worker) -> Option<CriterionResult> {
    let question = worker.agent_details.question.as_ref()?;
    let message = format!("the worker ended with a question: {question}");
    Some(CriterionResult {
        verdict: CriterionVerdict::NeedsPerson,
        ..CriterionResult::unmet("alp-question", "The worker has no open question", message)
    })
}

pub fn unchanged() -> CriterionResult {
    CriterionResult::unmet(
        CHANGE,
        "Something changed",
        "nothing was changed".to_owned(),
    )
}

pub fn idle() -> CriterionResult {
    let why = "its CLI printed nothing and changed nothing".to_owned();
    CriterionResult::unmet("alp-idle", "The worker worked", why)
}
