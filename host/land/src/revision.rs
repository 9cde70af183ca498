//! Rebuilding a branch: without work that is no longer accepted, or on a base that has moved.

use std::collections::HashSet;

use alp_model::action::CheckList;
use alp_model::promise::Promise;
use anyhow::Result;

use crate::{Arrival, Branch, LandingBackend, Line, OwnTask, land};

/// A plan for the branch: restart at `start`, then land each of `arrivals` that passes.
pub struct Revision {
    pub start: String,
    /// In the order in which they had landed, since each may build on those before it.
    pub arrivals: Vec<Arrival>,
}

/// Plans how to rebuild the branch at `tip`. None if it needs no change. The inner error says why it cannot be rebuilt.
pub fn plan(
    backend: &dyn LandingBackend,
    branch: &dyn Branch,
    tip: &str,
    base: Option<&str>,
) -> Result<Result<Option<Revision>, String>> {
    let tasks = branch.own_tasks(&backend.promises_on(tip)?)?;
    let on_base = base.map(|base| backend.promises_on(base)).transpose()?;
    let must_move = |task: &OwnTask| {
        let lacks = |all: &Vec<_>| !has_run(all, &task.promise.run);
        task.is_outdated || on_base.as_ref().is_some_and(lacks)
    };
    let later = Vec::from_iter(tasks.iter().skip_while(|task| !must_move(task)));
    if later.is_empty() && base.is_none() {
        return Ok(Ok(None));
    }
    if let Some(cut) = branch.cut_before(tip, &later, base)?
        && let Some(arrivals) = arrivals_of(branch, &later)
    {
        let start = base.unwrap_or(&cut).to_owned();
        if start != cut
            && let Some(why) = broken_by_itself(backend, &cut, &start, &arrivals)?
        {
            return Ok(Err(why));
        }
        return Ok(Ok(Some(Revision { start, arrivals })));
    }

    // First try to revert only the outdated tasks and their dependents. Other tasks may rely on them without declaring
    // it, so the fallback is to revert every later task too, and land those again.
    let mut choices = vec![outdated_with_dependents(&later), later];
    choices.dedup_by_key(|choice| choice.len());
    let unmerged = tasks
        .iter()
        .filter(|task| base.is_none() || must_move(task));
    let required = Vec::from_iter(unmerged.map(|task| task.promise.run.clone()));
    let mut why = "the work of a task that would have to land again is no longer kept".to_owned();
    for out in choices {
        let Some(arrivals) = arrivals_of(branch, &out) else {
            continue;
        };
        let mut start = Ok(tip.to_owned());
        if !out.is_empty() {
            start = branch.revert(tip, &out)?;
        }
        if let (Ok(reverted), Some(base)) = (&start, base) {
            start = branch.join(reverted, base)?;
        }
        why = match start {
            Ok(start) => match land(backend, &start, &[], &required)? {
                Ok(_) => return Ok(Ok(Some(Revision { start, arrivals }))),
                Err(refusal) => refusal.setback.reasons.join("; "),
            },
            Err(conflict) => conflict,
        };
    }
    Ok(Err(why))
}

fn has_run(promises: &[(Promise, String)], run: &str) -> bool {
    promises.iter().any(|(promise, _)| promise.run == run)
}

fn outdated_with_dependents<'t>(tasks: &[&'t OwnTask]) -> Vec<&'t OwnTask> {
    let mut runs = HashSet::<&String>::new();
    let mut out = Vec::new();
    for task in tasks {
        if task.is_outdated || task.needs.iter().any(|need| runs.contains(need)) {
            runs.insert(&task.promise.run);
            out.push(*task);
        }
    }
    out
}

/// The work of `tasks` that must land again. None if some work that is still accepted is no longer available to merge.
fn arrivals_of(branch: &dyn Branch, tasks: &[&OwnTask]) -> Option<Vec<Arrival>> {
    let mut arrivals = Vec::new();
    for task in tasks {
        match branch.work_of(task.index) {
            Some(work) => arrivals.push(Arrival {
                index: task.index,
                work,
                needs: task.needs.clone(),
            }),
            None if task.is_outdated => {}
            None => return None,
        }
    }
    Some(arrivals)
}

/// Says why, if the new base alone fails a list that all the tasks share and that the old base passes. Following that
/// base would send every task back.
fn broken_by_itself(
    backend: &dyn LandingBackend,
    old: &str,
    new: &str,
    arrivals: &[Arrival],
) -> Result<Option<String>> {
    let [first, _, ..] = arrivals else {
        return Ok(None);
    };
    let is_shared = |list: &&CheckList| {
        let is_same = |own: &CheckList| own.keys() == list.keys();
        let mut works = arrivals.iter().map(|arrival| arrival.work.work());
        works.all(|work| work.lists.iter().any(is_same))
    };
    for list in first.work.work().lists.iter().filter(is_shared) {
        if let Some(reasons) = Line::on(backend, new)?.failure_of(list)?
            && Line::on(backend, old)?.failure_of(list)?.is_none()
        {
            return Ok(Some(format!(
                "it fails a check that all tasks share, with none of their work: {reasons}"
            )));
        }
    }
    Ok(None)
}
