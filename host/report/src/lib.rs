//! Reports on a run for people and for CI, and the evidence directory.

pub mod attention;
mod diff;
pub mod directory;
mod junit;
pub mod page;
pub mod queue;
mod reasons;
mod request;
pub mod task;

use alp_model::cost::Cost;
use alp_model::proof::Proof;
use alp_model::run::Run;
use serde_json::{Value, json};

pub use diff::diffstat;
pub use junit::junit;
pub use reasons::{cost, duration, notes, reasons, remarks, summaries, worker_stop};
pub use request::{VouchedTip, queue_request, run_request};

/// What `--json` prints.
pub fn json(run: &Run) -> Value {
    let mut shown = json!(Run {
        setup: None,
        ..run.clone()
    });
    shown["tree"] = json!(run.tree());
    shown["cost_usd"] = json!(run.cost().total());
    add_proof(&mut shown, &run.proof(), run.review_cost());
    shown["attention"] = json!(attention::attention(&task::Task::of_run(run), false));
    for (index, hop) in run.hops.iter().enumerate() {
        shown["hops"][index]["cost_usd"] = json!(hop.cost().total());
        add_proof(&mut shown["hops"][index], &hop.proof(), hop.review_cost());
        for (number, attempt) in hop.attempts.iter().enumerate() {
            shown["hops"][index]["attempts"][number]["cost_usd"] = json!(attempt.cost().total());
        }
    }
    shown
}

fn add_proof(shown: &mut Value, proof: &Proof, review_cost: Cost) {
    shown["proof"] = json!(proof.grade);
    shown["proof_reason"] = json!(proof.reason);
    shown["review_cost_usd"] = json!(review_cost.total());
}
