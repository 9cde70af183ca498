//! Moving the user's own branch to a queue's, and back.

use alp_model::queue::{Item, Queue};
use alp_model::run::Move;
use alp_model::{Code, Error};
use alp_report::directory::SNAPSHOTS;
use alp_workspace::{Checkout, Snapshots};
use anyhow::{Context as _, Result, ensure};

use super::apply::merged_with_checkout;
use super::landing::{CheckoutLock, CheckoutUpdate, Owner};
use super::{BranchContents, vouch};
use crate::{Gate, OnEvent};

const HINT: &str = "commit or stash your changes there, and run this again";

/// Moves the base branch to the queue's branch, which must already be built on it. None if there is nothing to merge.
/// The inner error says why the merge is not allowed.
pub fn merge_branch(
    gate: Gate,
    checkout: &Checkout,
    queue: &Queue,
    items: &[Item],
    on_event: OnEvent,
) -> Result<Result<Option<Move>, Vec<String>>> {
    let base = match queue.base_branch {
        Some(_) => queue.base_ref(),
        None => checkout.branch(),
    };
    let from = checkout.tip(&base).ok_or_else(|| {
        let message = format!("the branch {} is gone", queue.base_name());
        Error::new(Code::BranchUnusable, message).hint("make it again, or merge with git")
    })?;
    let branch_contents = |branch: &str, since: Option<&str>| {
        BranchContents::of(&gate.runs.store, checkout, branch, since)
    };
    let outdated =
        |branch: &str| anyhow::Ok(branch_contents(branch, None)?.outdated(gate.runs, items));
    let Some(tip) = checkout.tip(&queue.branch) else {
        return Ok(Ok(None));
    };
    let mut obstacles = outdated(&tip)?;
    if obstacles.is_empty() && checkout.contains(&from, &tip) {
        return Ok(Ok(None));
    }
    obstacles.extend((!checkout.contains(&tip, &from)).then(|| {
        let branch = queue.branch_name();
        let base = queue.base_name();
        format!("{branch} is not built on {base} as that is now")
    }));
    if !obstacles.is_empty() {
        return Ok(Err(obstacles));
    }
    let runs = Vec::from_iter(branch_contents(&tip, Some(&*from))?.landed.into_keys());
    if let Err(reasons) = vouch(gate, checkout, &tip, &runs, queue.no_sandbox, on_event)? {
        return Ok(Err(reasons));
    }
    let _decisions = gate.runs.hold_decisions()?;
    let obstacles = outdated(&tip)?;
    if !obstacles.is_empty() {
        return Ok(Err(obstacles));
    }
    let step = Move {
        branch: base,
        from: Some(from),
        to: Some(tip),
    };
    let mut record = queue.clone();
    record.merges.push(step.clone());
    move_base(gate, checkout, record, &step).map(|()| Ok(Some(step)))
}

/// Takes back the queue's last merge, and gives the move that did so.
pub fn undo_merge(gate: Gate, checkout: &Checkout, queue: &Queue) -> Result<Move> {
    let nothing = |message: String, hint: &str| Error::new(Code::NothingToUndo, message).hint(hint);
    let mut record = queue.clone();
    let step = record.merges.pop().ok_or_else(|| {
        let message = format!("{} has not been merged", queue.name);
        nothing(message, "`alp queue merge` merges it")
    })?;
    let name = step.name();
    let merged = step.to.as_deref().unwrap_or_default();
    let cure = "`alp gate decide TASK reject` and another `alp queue merge` take a task out with a new commit";
    ensure!(
        checkout.tip(&step.branch) == step.to,
        nothing(format!("{name} has moved since the merge"), cure)
    );
    ensure!(
        !checkout.contains(&format!("{name}@{{upstream}}"), merged),
        nothing(format!("{name} has been pushed since the merge"), cure)
    );
    // Recreate the queue's branch first, so that the work is always on some branch.
    if checkout.tip(&queue.branch).is_none() {
        let again = Move {
            branch: queue.branch.clone(),
            from: None,
            to: step.to.clone(),
        };
        checkout.move_branch(&again, &format!("alp queue {}", queue.name))?;
    }
    move_base(gate, checkout, record, &step.back()).map(|()| step.back())
}

/// Moves the base branch. If it is the current branch, the checkout's files are updated too.
fn move_base(gate: Gate, checkout: &Checkout, record: Queue, step: &Move) -> Result<()> {
    let unusable =
        |message: String, hint: &str| Error::new(Code::BranchUnusable, message).hint(hint);
    let turn = CheckoutLock::wait_for(gate.runs, checkout)?;
    let mut snapshots = Snapshots::open(checkout, &record.dir.join(SNAPSHOTS), &[])?;
    let mut files = None;
    if checkout.branch() == step.branch {
        if let Some(mark) = checkout.busy_with() {
            let message = format!("git is in the middle of something here: it has {mark}");
            return Err(unusable(message, "finish that first").into());
        }
        let tree_of = |commit: &Option<String>| {
            snapshots.tree_of_commit(commit.as_deref().context("the move has no commit")?)
        };
        let from = tree_of(&step.from)?;
        let to = tree_of(&step.to)?;
        files = Some(merged_with_checkout(
            &mut snapshots,
            &from,
            &to,
            true,
            HINT,
        )?);
    } else if checkout.is_checked_out(&step.branch)? {
        let name = step.name();
        let top = checkout.top().display();
        let message = format!("{name} is checked out elsewhere than in {top}, or is being rebased");
        return Err(unusable(message, "switch to another branch there").into());
    }
    let landing = CheckoutUpdate {
        checkout: checkout.top().to_owned(),
        files,
        commits: Some(step.clone()),
        owner: Owner::Queue(Box::new(record)),
    };
    turn.land(gate.runs, None, &snapshots, landing)
}
