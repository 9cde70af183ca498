//! A queue whose repository has moved.

use std::path::PathBuf;

use alp_engine::Engine;
use alp_gate::Gate;
use alp_model::queue::Queue;
use alp_settings::Environment;
use anyhow::Result;

/// The top of the checkout that the user is in, if the queue's own is gone and this one has its base.
pub fn moved_to(env: &Environment, queue: &Queue) -> Option<PathBuf> {
    if queue.top.join(".git").exists() {
        return None;
    }
    let engine = Engine::open(env, &env.cwd).ok()?;
    let here = engine.checkout(&env.cwd, !queue.no_sandbox).ok()??;
    here.tip(&queue.start).map(|_| here.top().to_owned())
}

/// Updates the records after a move, and returns the queue's top. The queue's record is updated last, so that an
/// interrupted call can be repeated.
pub fn follow(gate: Gate, queue: &Queue) -> Result<PathBuf> {
    let Some(top) = moved_to(gate.env, queue) else {
        return Ok(queue.top.clone());
    };
    let (_, items) = gate.runs.store.queue(&queue.name, 0)?;
    let runs = items.iter().flat_map(|item| &item.runs);
    runs.filter(|dir| dir.is_absolute() && dir.exists())
        .try_for_each(|dir| gate.follow_move(dir, &top))?;
    Ok(gate.runs.store.move_queue(&queue.name, &top)?.top)
}
