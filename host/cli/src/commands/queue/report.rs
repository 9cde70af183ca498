use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_gate::Runs;
use alp_model::queue::State;
use alp_model::{Code, Error};
use alp_report::queue::Status;
use alp_settings::{Environment, files};
use anyhow::{Result, ensure};

use super::{QueueName, read};
use crate::output;
use crate::shared::pull_request::PullRequest;

pub const FILE: &str = "report.html";

/// Write one page: what landed, what needs a person and why, the cost, and a timeline
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: QueueName,
    /// Where the page goes, or `-` for stdout; by default report.html in the queue's directory
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the status as JSON instead
    #[arg(long, conflicts_with = "out")]
    json: bool,
}

/// Push a queue's branch, and open a pull request with the evidence as its body
#[derive(clap::Args)]
pub struct Pr {
    #[command(flatten)]
    name: QueueName,
    #[command(flatten)]
    request: PullRequest,
}

pub fn write(status: &Status, out: Option<PathBuf>) -> Result<PathBuf> {
    let file = out.unwrap_or(status.queue.dir.join(FILE));
    files::write_atomically(&file, status.html(alp_store::now())).map(|()| file)
}

pub fn run(args: Args, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let status = read(runs, &args.name.find(env, runs)?)?;
    match args.out {
        _ if args.json => output::json(&status.json())?,
        Some(out) if out == Path::new("-") => {
            output::bytes(status.html(alp_store::now()).as_bytes())?
        }
        out => output::line(write(&status, out.map(|out| env.cwd.join(out)))?.display())?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn pr(args: Pr, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let status = read(runs, &args.name.find(env, runs)?)?;
    let landed = status
        .items
        .iter()
        .filter(|item| item.state == State::Landed)
        .filter_map(|item| item.runs.first());
    let (landed, queue) = (
        landed
            .map(|dir| Ok(runs.read(dir)?.0))
            .collect::<Result<Vec<_>>>()?,
        &status.queue,
    );
    ensure!(
        !landed.is_empty(),
        Error::new(
            Code::NothingToApply,
            format!("nothing of {} has landed", queue.name)
        )
        .hint("`alp queue status` says why")
    );
    args.request.open(
        env,
        &queue.top,
        &queue.branch,
        queue.base_branch.as_deref(),
        alp_report::queue_request(&status, &landed),
    )?;
    Ok(ExitCode::SUCCESS)
}
