//! What `gate resume`, `gate decide` and `queue merge` have in common.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_gate::{Gate, Runs};
use alp_model::gate::Outcome;
use alp_model::queue::{Item, Queue, State};
use alp_queue::{News, RunMode, Task};
use alp_report::queue::{Status, line};
use anyhow::{Context, Result};

use crate::output;

/// The run that `typed` means, and its task if a queue lands it. A task's id means the rival that was picked.
pub fn task_named(runs: &Runs, typed: &Path, found: PathBuf) -> Result<(PathBuf, Option<Task>)> {
    let is_exact = typed.file_name() == found.file_name();
    Ok(match Task::of_run(runs, &found)? {
        Some(task) if !is_exact || task.dir == found => (task.dir.clone(), Some(task)),
        _ => (found, None),
    })
}

pub fn exit_code(is_done: bool) -> ExitCode {
    match is_done {
        true => ExitCode::SUCCESS,
        false => Outcome::Escalated.exit_code().into(),
    }
}

pub fn tell_item(status: &Status, item: &Item) {
    output::note(line(item));
    let next = status.next_command(item).filter(|_| item.was_returned);
    let next = next.map(|command| format!("next: {command}"));
    let more = item.reasons.iter().skip(1).chain(&next);
    more.for_each(|more| output::note(format!("{:11}{more}", "")));
}

/// Runs `work`, and brings the report up to date. Gives also the ids of the tasks that it changed.
pub fn reported<T>(
    gate: Gate,
    queue: &Queue,
    work: impl FnOnce(&dyn Fn(News)) -> Result<T>,
) -> Result<(T, Status, HashSet<String>)> {
    let changed = RefCell::new(HashSet::new());
    let done = work(&|news| match news {
        News::Begun(_) => {}
        News::Changed(item) => drop(changed.borrow_mut().insert(item.id.clone())),
        News::Warning(text) => output::warning(text),
    })?;
    let status = super::read(gate.env, gate.runs, queue)?;
    if !status.is_live
        && let Err(error) = super::report::write(&status, None)
    {
        output::warning(format!("{error:#}"));
    }
    Ok((done, status, changed.into_inner()))
}

/// Prints the tasks that were `asked` for, and any other task that changed and has not landed.
fn tell_tasks(status: &Status, asked: &[usize], changed: &HashSet<String>) {
    for (index, item) in status.items.iter().enumerate() {
        if asked.contains(&index) || (changed.contains(&item.id) && item.state != State::Landed) {
            tell_item(status, item);
        }
    }
}

/// False unless all of `tasks` have landed, or a running queue has taken them over.
pub fn land(gate: Gate, queue: &Queue, tasks: &[usize], mode: RunMode) -> Result<bool> {
    let revise = |tell: &dyn Fn(News)| alp_queue::revise(gate, queue, tasks, mode, tell);
    let (is_done, status, changed) =
        reported(gate, queue, revise).with_context(|| unchanged(queue))?;
    if !is_done {
        output::note(format!(
            "{} is running, and takes it from here.",
            queue.name
        ));
        return Ok(true);
    }
    tell_tasks(&status, tasks, &changed);
    let has_landed = |index: &usize| status.items[*index].state == State::Landed;
    Ok(tasks.iter().all(has_landed))
}

/// Takes the task's work off the queue's branch. Returns false if the branch still has it.
pub fn take_out(gate: Gate, task: &Task) -> Result<bool> {
    let (is_off, status, changed) = reported(gate, &task.queue, |tell| task.take_out(gate, tell))
        .with_context(|| unchanged(&task.queue))?;
    tell_tasks(&status, &[], &changed);
    let has = if is_off { "does not have" } else { "still has" };
    output::note(format!("{} {has} its work.", task.queue.branch_name()));
    if task.is_merged(gate)? {
        let base = task.queue.base_name();
        let name = &task.queue.name;
        output::note(format!(
            "{base} still has it, until you run `alp queue merge {name}`."
        ));
    }
    Ok(is_off)
}

fn unchanged(queue: &Queue) -> String {
    let name = &queue.name;
    format!("the run's record is changed, and `alp queue resume {name}` does the rest")
}
