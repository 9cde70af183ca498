use std::process::ExitCode;
use std::time::Duration;

use alp_gate::Runs;
use alp_model::gate::Outcome;
use alp_report::queue::{Status, line};
use alp_settings::Environment;
use anyhow::Result;

use super::in_session::{Call, ask};
use super::{QueueName, read};
use crate::output;

/// The longest that `watch` waits before it reads the status again.
const PAUSE: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: QueueName,
    /// Print the status as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Wait {
    #[command(flatten)]
    status: Args,
    /// Give up waiting after this long; the queue goes on
    #[arg(long, value_name = "N")]
    timeout_ms: Option<u64>,
}

pub fn print(status: &Status, json: bool) -> Result<ExitCode> {
    if json {
        output::json(&status.json())?;
    } else {
        status.lines().iter().try_for_each(output::line)?;
        let report = status.queue.dir.join(super::report::FILE);
        (!status.is_live && status.queue.ended_at.is_some())
            .then(|| output::line(format!("report: {}", report.display())))
            .transpose()?;
        output::line(format!("next: {}", status.next()))?;
    }
    Ok(if status.has_all_landed() {
        Outcome::Accepted
    } else {
        Outcome::Escalated
    }
    .exit_code()
    .into())
}

pub fn status(args: &Args, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    print(&read(env, runs, &args.name.find(env, runs)?)?, args.json)
}

pub fn in_session(args: &Args, env: &Environment) -> Result<ExitCode> {
    let call = Call::ShowQueue {
        name: args.name.queue.clone(),
        cwd: env.cwd.clone(),
    };
    print(&ask(call, &alp_engine::Stop::new()?)?, args.json)
}

pub fn wait(args: &Wait, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let queue = args.status.name.find(env, runs)?;
    alp_queue::wait(
        &runs.store,
        &queue,
        args.timeout_ms.map(Duration::from_millis),
    )?;
    print(&read(env, runs, &queue)?, args.status.json)
}

pub fn cancel(args: &Args, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let queue = args.name.find(env, runs)?;
    alp_queue::cancel(&runs.store, &queue)?;
    print(&read(env, runs, &queue)?, args.json).map(|_| ExitCode::SUCCESS)
}

pub fn watch(args: &Args, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let queue = args.name.find(env, runs)?;
    let mut shown = Vec::new();
    let changes = runs.store.changes()?;
    loop {
        let status = read(env, runs, &queue)?;
        if !status.is_live || status.queue.ended_at.is_some() {
            alp_queue::wait(&runs.store, &queue, None)?;
            return print(&read(env, runs, &queue)?, args.json);
        }
        let lines = Vec::from_iter(status.items.iter().map(line));
        lines
            .iter()
            .enumerate()
            .filter(|(index, line)| shown.get(*index) != Some(*line))
            .for_each(|(_, line)| output::note(line));
        shown = lines;
        changes.wait(PAUSE, None)?;
    }
}
