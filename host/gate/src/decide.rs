//! A person's judgment. It stands beside the gate's outcome, and never rewrites it.

use std::path::Path;

use alp_engine::{Engine, Stop};
use alp_model::decision::{Choice, Decision};
use alp_model::gate::Outcome;
use alp_model::{Code, Error};
use alp_settings::Environment;
use anyhow::Result;

use crate::runs::Runs;
use crate::{isolation, upgrade};

/// Judges the hop at which the run stopped; in an isolated run, as its workspace is now.
pub fn decide(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
    choice: Choice,
    reasons: &[String],
) -> Result<Decision> {
    let mut decision = Decision::new(choice, reasons, alp_store::now())?;
    let mut open = runs.own(dir, &Stop::new()?)?;
    let (run, id) = (&mut open.run, dir.file_name().unwrap_or_default().display());
    let Some(index) = run
        .hops
        .len()
        .checked_sub(1)
        .filter(|last| run.hops[*last].outcome != Outcome::Interrupted)
    else {
        let error = Error::new(
            Code::RunNotDecidable,
            format!("{id} was cut off before its last hop had an outcome"),
        );
        return Err(error
            .hint(format!("finish it with `alp gate resume {id}`"))
            .into());
    };
    if let Some(earlier) = run.decision() {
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
        tree = Some(
            isolation::snapshots(run, index, &checkout)?
                .take_of(&worktree.path, &isolation::base_of(run, index)?)?
                .tree,
        );
    }
    decision.evidence_digest = tree.map(|tree| tree.0).unwrap_or_default();
    run.hops[index].decision = Some(decision.clone());
    open.save().map(|()| decision)
}
