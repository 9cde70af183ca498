//! Which runs have work on a branch, and which had theirs reverted.

use std::collections::HashMap;

use alp_model::promise::{Commit, Promise, found_in, reverted_in};
use alp_model::queue::Item;
use alp_model::run::Run;
use alp_model::text::head;
use alp_store::Store;
use alp_workspace::Checkout;
use anyhow::Result;

use crate::Runs;

/// Both maps are keyed by run name.
#[derive(Default)]
pub struct BranchContents {
    /// The work on the branch, with its commit.
    pub landed: HashMap<String, (Promise, String)>,
    /// The reverted work, with the commit that reverted it.
    pub reverted: HashMap<String, (Promise, Commit)>,
}

impl BranchContents {
    /// Reads the history of `branch`, skipping the commits that `since` contains. A deleted branch counts as empty.
    pub fn of(
        store: &Store,
        checkout: &Checkout,
        branch: &str,
        since: Option<&str>,
    ) -> Result<Self> {
        let Some(tip) = checkout.tip(branch) else {
            return Ok(Self::default());
        };
        let since = since.and_then(|since| checkout.tip(since));
        let history = checkout.history(&tip, since.as_deref())?;
        let known = store.promises()?;
        let landed = found_in(&history, &known);
        let reverted = reverted_in(&history, &known);
        Ok(Self {
            landed: landed
                .into_iter()
                .map(|(promise, commit)| (promise.run.clone(), (promise.clone(), commit)))
                .collect(),
            reverted: reverted
                .into_iter()
                .map(|(promise, by)| (promise.run.clone(), (promise.clone(), by.clone())))
                .collect(),
        })
    }

    /// Why the run's work stays off the branch, if a person has reverted just that work and not accepted it since.
    pub fn reverted_by_hand(&self, run: &Run) -> Option<String> {
        let (promise, by) = self.reverted.get(&run.chain_id)?;
        let decided = run.decision().map(|it| it.decided_at.milliseconds() / 1000);
        (by.run.is_none() && !promise.is_outdated(run) && decided < Some(by.time)).then(|| {
            format!(
                "it was reverted in {}; `alp gate decide {} accept` lands it again",
                head(&by.id, 10),
                run.chain_id
            )
        })
    }

    /// One message for each of `items` whose work on the branch has since been rejected or sent back.
    pub fn outdated(&self, runs: &Runs, items: &[Item]) -> Vec<String> {
        let reason = |item: &Item| {
            let (promise, _) = self.landed.get(&item.run_name()?)?;
            let (run, _) = runs.read(item.runs.first()?).ok()?;
            promise.is_outdated(&run).then(|| {
                let id = &item.id;
                format!("the branch still has work of {id} that was rejected or sent back")
            })
        };
        items.iter().filter_map(reason).collect()
    }
}
