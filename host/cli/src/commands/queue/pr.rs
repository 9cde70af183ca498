use std::process::ExitCode;

use alp_gate::{Event, Gate, Resumption};
use alp_model::queue::{Queue, State};
use alp_model::{Code, Error};
use alp_queue::RunMode;
use anyhow::{Result, ensure};

use super::revise::{exit_code, land};
use super::{QueueName, read};
use crate::output;
use crate::shared::pool::on_pool;
use crate::shared::pull_request::{PullRequest, PullRequestSource};

/// Push a queue's branch, and open or update a pull request with the evidence as its body
///
/// The last commit of the branch is judged first, unless the queue has done so. Exits 10 if it does not pass.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: QueueName,
    /// First send the unresolved review comments of people with write access to the tasks' workers
    #[arg(long)]
    comments: bool,
    #[command(flatten)]
    request: PullRequest,
}

pub fn run(args: Args, gate: Gate) -> Result<ExitCode> {
    let Gate { env, runs, .. } = gate;
    let queue = args.name.find(env, runs)?;
    if args.comments && !on_pool(gate, queue.pool.as_deref(), |gate| rework(gate, &queue))? {
        output::note("Not all of the rework has landed, so nothing was pushed.");
        return Ok(exit_code(false));
    }
    let status = read(env, runs, &queue)?;
    let (queue, name) = (&status.queue, &queue.name);
    let outdated = alp_queue::outdated(gate, queue, &status.items)?;
    if !outdated.is_empty() {
        outdated.iter().for_each(output::note);
        output::note(format!(
            "Nothing was pushed. `alp queue resume {name}` mends that."
        ));
        return Ok(exit_code(false));
    }
    let landed = status.items.iter().filter(|it| it.state == State::Landed);
    let landed = landed.filter_map(|item| item.runs.first());
    let landed = landed.map(|dir| Ok(runs.read(dir)?.0));
    let landed = landed.collect::<Result<Vec<_>>>()?;
    ensure!(
        !landed.is_empty(),
        Error::new(
            Code::NothingToApply,
            format!("nothing of {name} has landed")
        )
        .hint("`alp queue status` says why")
    );
    let source = PullRequestSource {
        top: &queue.top,
        branch: &queue.branch,
        base: queue.base_branch.as_deref(),
        runs: &landed,
    };
    args.request.open(gate, &source, |tip| {
        alp_report::queue_request(&status, &landed, tip)
    })
}

/// Has workers address the pull request's review comments. Returns whether all the work that was on the branch has landed again.
fn rework(gate: Gate, queue: &Queue) -> Result<bool> {
    let before = read(gate.env, gate.runs, queue)?;
    let queue = &before.queue;
    let items = &before.items;
    ensure!(!before.is_live, alp_queue::busy(queue));
    let comments = alp_queue::review_comments(gate, queue, items, &output::warning)?;
    let on_event = |event| {
        if let Event::Warning(text) = event {
            output::warning(text);
        }
    };
    let mut reworked = Vec::new();
    for (index, comments) in comments {
        let id = &items[index].id;
        let dir = &items[index].runs[0];
        let (run, _) = gate.runs.read(dir)?;
        if run.decision().is_some_and(|decision| !decision.accepts()) {
            output::warning(format!(
                "the comments on {id} are left out: you rejected it"
            ));
            continue;
        }
        output::note(format!(
            "{id}: its worker gets {} comment(s)",
            comments.ids.len()
        ));
        let how = Resumption {
            hint: Some(format!(
                "Reviewers have commented on your work.{}",
                comments.hint
            )),
            no_sandbox: queue.no_sandbox,
            ..Resumption::default()
        };
        gate.resume(dir, how, &on_event)?;
        let store = &gate.runs.store;
        store.change_queue(&queue.name, |it, _| it.heard_comments.extend(comments.ids))?;
        ensure!(!gate.stop.is_triggered(), "it was cancelled");
        reworked.push(index);
    }
    if reworked.is_empty() {
        output::note("No comment is new.");
        return Ok(true);
    }
    let has_landed = land(gate, queue, &reworked, RunMode::Rework)?;
    let after = read(gate.env, gate.runs, queue)?;
    Ok(has_landed && after.count(State::Landed) >= before.count(State::Landed))
}
