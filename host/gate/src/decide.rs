//! Recording a person's decision. It is stored beside the gate's outcome, and never rewrites that outcome.

use std::path::Path;

use alp_engine::{Engine, Stop};
use alp_model::decision::{Choice, Decision};
use alp_model::gate::Outcome;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;

use crate::runs::Runs;
use crate::{isolation, upgrade};

/// Accepts or rejects the hop at which the run stopped. In an isolated run, an acceptance covers the workspace as it is now.
pub fn decide(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
    choice: Choice,
    reasons: &[String],
) -> Result<Decision> {
    let mut decision = Decision::new(choice, reasons, alp_store::now())?;
    let _decisions = runs.hold_decisions()?;
    let mut open = runs.own(dir, &Stop::new()?)?;
    let run = &mut open.run;
    let id = dir.file_name().unwrap_or_default().display();
    let Some(index) = run
        .hops
        .len()
        .checked_sub(1)
        .filter(|last| run.hops[*last].outcome != Outcome::Interrupted)
    else {
        let error = Error::new(
            Code::RunNotDecidable,
            format!("{id} was cut off before its last task had an outcome"),
        );
        return Err(error
            .hint(format!("finish it with `alp gate resume {id}`"))
            .into());
    };
    // A second decision is allowed for a queue's run, whose branch follows the latest one, and after a new failure on a merge.
    let is_queued = run.setup.as_ref().is_some_and(|it| it.queued.is_some());
    if let Some(earlier) = run
        .decision()
        .filter(|_| !is_queued && run.hops[index].failed_on_merge.is_empty())
    {
        return Err(earlier.stands(Code::RunAlreadyDecided, id).into());
    }
    let mut tree = run.hops[index].tree();
    if let Some(worktree) = run
        .kept_worktree()
        .filter(|worktree| decision.accepts() && worktree.path.exists())
        .cloned()
    {
        let checkout = isolation::home_checkout(run, &Engine::open(env, &env.cwd)?, &env.cwd)?;
        upgrade::upgrade(run, &checkout)?;
        let worktree = run.worktree.as_ref().unwrap_or(&worktree);
        tree = Some(isolation::take(&isolation::snapshots(run, index, &checkout)?, worktree)?.tree);
    }
    decision.evidence_digest = tree.map(|tree| tree.0).unwrap_or_default();
    let hop = &mut run.hops[index];
    if decision.accepts() {
        hop.overrule_faults();
    }
    if hop.decision.replace(decision.clone()).is_none() {
        hop.waived_on_merge.clear();
    }
    hop.waived_on_merge.append(&mut hop.failed_on_merge);
    open.save().map(|()| decision)
}
