use alp_model::decision::Choice;
use alp_model::evidence::DelegationDecision;
use alp_model::text::excerpt;
use alp_session::EvidenceRequest;
use alp_settings::Environment;
use anyhow::Result;

use super::{DOT, ask};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The requestId that `alp delegate` gave
    request: String,
    /// Why; may be repeated, and a rejection needs one
    #[arg(long = "reason", value_name = "TEXT", allow_hyphen_values = true)]
    reasons: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, decision: Choice, env: &Environment) -> Result<()> {
    let ruling: DelegationDecision = ask(
        env,
        EvidenceRequest::Decide {
            request: args.request.into(),
            decision,
            reasons: args.reasons,
        },
    )?;
    if args.json {
        return output::json(&ruling);
    }
    let DelegationDecision {
        request_id,
        execution_id,
        disposition,
        evaluation,
        ..
    } = &ruling;
    output::line(format!(
        "{decision} {request_id}{DOT}{execution_id}{DOT}disposition {disposition}{DOT}evidence {evaluation}"
    ))?;
    output::line(format!("digest {}", ruling.acceptance.evidence_digest))?;
    ruling
        .acceptance
        .reasons
        .iter()
        .try_for_each(|reason| output::line(format!("reason: {}", excerpt(reason, usize::MAX))))
}
