//! Making the place in which a hop works.

use alp_judge::Judge;
use alp_model::run::Worktree;
use alp_model::{Code, Error};
use alp_workspace::{GitState, Snapshots};
use anyhow::{Result, ensure};

use super::WorkSite;
use crate::context::Context;
use crate::delivery::in_place;
use crate::isolation;
use crate::load::LoadedTask;
use crate::runs::OpenRun;

pub fn open_site(
    context: &Context,
    open: &mut OpenRun,
    index: usize,
    loaded: &LoadedTask,
    judge: &mut Judge,
) -> Result<WorkSite> {
    let mut snapshots = isolation::snapshots(&open.run, index, &loaded.checkout)?;
    let task = &loaded.task;
    let is_judged_only = context.request.against.is_some();
    let is_isolated = open
        .run
        .worktree
        .as_ref()
        .map_or(task.isolated, |worktree| worktree.in_place_hop.is_none());
    ensure!(
        is_isolated || loaded.engine.pool.is_none(),
        Error::new(Code::PoolUnfit, "only an isolated run can use a pool").hint("drop --on")
    );
    let is_copy = !is_isolated && open.setup().works_on_copies;
    let now = is_copy
        .then(|| in_place::look(&mut snapshots, judge))
        .transpose()?;
    if open.run.worktree.is_none() && !is_judged_only {
        open.run.worktree = match now {
            Some(now) => Some(in_place::copy(
                context, &open.run, index, loaded, &snapshots, &now,
            )?),
            None if is_isolated && index == 0 && open.run.attempts().next().is_none() => Some(
                own_workspace(context, &open.run.chain_id, loaded, &snapshots)?,
            ),
            None => None,
        };
        open.save()?;
    }
    if !is_judged_only {
        isolation::check_place(open.run.worktree.as_ref(), loaded)?;
    }
    match &open.run.worktree {
        Some(worktree) => WorkSite::workspace(
            snapshots,
            judge,
            worktree,
            isolation::base_of(&open.run, index)?,
        ),
        None => {
            let on_view =
                is_copy || task.isolated || (is_judged_only && task.options.setup.is_some());
            Ok(WorkSite::checkout(
                snapshots,
                &loaded.rules,
                open.setup().own_output.clone(),
                on_view,
            ))
        }
    }
}

/// Creates an isolated run's workspace from its start commit. For a bundle, the workspace already contains the imported work.
fn own_workspace(
    context: &Context,
    name: &str,
    loaded: &LoadedTask,
    snapshots: &Snapshots,
) -> Result<Worktree> {
    let queued = context.request.queued.as_ref();
    let start = queued.map_or_else(
        || isolation::start(loaded),
        |queued| Ok(queued.start.clone()),
    )?;
    let head = queued
        .and_then(|queued| queued.imported.as_ref())
        .unwrap_or(&start);
    let state = GitState::CleanAt(head);
    let tree = snapshots.tree_of_commit(head)?;
    let worktree = isolation::create(&context.runs.workspaces(), name, snapshots, state, &tree)?;
    Ok(Worktree {
        base: Some(snapshots.tree_of_commit(&start)?),
        commit: Some(start),
        ..worktree
    })
}
