//! Judging a branch as it is now, before a pull request says anything about it.

use alp_engine::Scratch;
use alp_land::{LandingBackend, land};
use alp_report::VouchedTip;
use alp_workspace::Checkout;
use anyhow::{Context as _, Result};

use super::Lander;
use crate::{Gate, OnEvent};

/// The branch must have the work of `runs`, and pass what they promised. The inner error says why it does not.
pub fn vouch(
    gate: Gate,
    checkout: &Checkout,
    branch: &str,
    runs: &[String],
    no_sandbox: bool,
    on_event: OnEvent,
) -> Result<Result<VouchedTip, Vec<String>>> {
    let tip = checkout
        .tip(branch)
        .with_context(|| format!("the branch {branch} is gone"))?;
    let scratch = Scratch::create(&gate.runs.home)?;
    let lander = Lander::new(
        gate,
        checkout,
        scratch.path(),
        scratch.path(),
        no_sandbox,
        on_event,
    );
    let promised = lander.promises_on(&tip)?;
    let missing = runs
        .iter()
        .filter(|run| promised.iter().all(|(promise, _)| promise.run != **run));
    let missing =
        Vec::from_iter(missing.map(|run| format!("the branch does not have the work of {run}")));
    if !missing.is_empty() {
        return Ok(Err(missing));
    }
    let verified = land(&lander, &tip, &[], runs)?;
    Ok(verified
        .map_err(|refusal| refusal.setback.reasons)
        .map(|verified| VouchedTip {
            commit: verified.commit().to_owned(),
            caveats: verified.excuses().to_vec(),
        }))
}
