//! Reading a backlog's item again, for `alp gate resume --reload`.

use std::path::Path;

use alp_engine::Engine;
use alp_gate::Runs;
use alp_model::backlog::Origin;
use alp_model::run::TaskFile;
use alp_model::{Code, Error};
use alp_plugins::contract::TaskState;
use alp_settings::Environment;
use anyhow::{Context, Result};

use crate::fetch::FetchedSource;
use crate::items::Items;
use crate::sources::is_tracked_in;

/// The task of the run in `dir`, as its source has it now. None unless it is a backlog's item.
pub fn reload(
    env: &Environment,
    runs: &Runs,
    dir: &Path,
    warn: &dyn Fn(&str),
) -> Result<Option<(TaskFile, Origin)>> {
    let queued = runs.read(dir)?.0.setup.and_then(|setup| setup.queued);
    let Some((branch, old)) = queued.and_then(|queued| Some((queued.branch, queued.origin?)))
    else {
        return Ok(None);
    };
    let refusal = |problem: String| {
        Error::new(Code::RunNotResumable, problem)
            .hint("resume without --reload, and say what has changed with --hint")
    };
    for queue in runs
        .store
        .queues()?
        .iter()
        .filter(|queue| queue.branch == branch)
    {
        let (_, known) = runs.store.queue(&queue.name, 0)?;
        let Some(place) = known
            .iter()
            .position(|item| item.runs.iter().any(|run| run == dir))
        else {
            continue;
        };
        let source = old.source.as_ref().ok_or_else(|| {
            refusal(
                "an agent in a session read this item, so alp does not read it again".to_owned(),
            )
        })?;
        let id = &known[place].id;
        let cwd = runs.store.item_task(&queue.name, place)?.cwd;
        let env = Environment { cwd, ..env.clone() };
        let engine = Engine::open(&env, &env.cwd)?;
        let mut fetched = FetchedSource::new(&env, source)?;
        let Some(answer) = fetched.ask(&engine.plugins)? else {
            return Err(fetched.refusal(&engine.plugins)?.into());
        };
        let mut items = Items::new(
            &fetched,
            answer,
            &env.cwd,
            is_tracked_in(&engine, &env.cwd)?,
        );
        items.warnings.iter().for_each(|warning| warn(warning));

        let open = Vec::from_iter(
            (0..items.tasks.len()).filter(|index| items.tasks[*index].state == TaskState::Open),
        );
        let find = |is_it: &dyn Fn(usize) -> bool| open.iter().copied().find(|index| is_it(*index));
        let others = (0..known.len())
            .filter(|other| *other != place)
            .map(|other| Ok(runs.store.item_task(&queue.name, other)?.origin));
        let others = Vec::from_iter(
            others
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .flatten()
                .map(|origin| origin.digest),
        );
        let is_new = |index| !others.contains(&items.origin(index).digest);
        let index = find(&|index| items.tasks[index].key == old.key)
            .or_else(|| find(&|index| items.tasks[index].id == *id && is_new(index)))
            .or_else(|| {
                find(&|index| items.origin(index).neighbours == old.neighbours && is_new(index))
            })
            .ok_or_else(|| {
                refusal(format!(
                    "{} has no open item `{id}`; give it `(id: {id})` if it was reworded",
                    fetched.name()
                ))
            })?;
        items.tasks[index].id.clone_from(id);
        let goal_task = queue
            .goal_task
            .as_ref()
            .context("its queue has lost the settings of its items")?;
        return Ok(Some((
            items.file(index, goal_task, &queue.checks)?,
            items.origin(index),
        )));
    }
    Err(refusal("the queue that read this item no longer has its run".to_owned()).into())
}
