use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_gate::{Gate, Runs};
use alp_model::queue::State;
use alp_model::{Code, Error};
use alp_report::page::{Page, Subject};
use alp_report::queue::Status;
use alp_settings::{Environment, files};
use anyhow::{Result, ensure};

use super::{QueueName, read};
use crate::output;
use crate::shared::pull_request::{PullRequest, Source};

pub const FILE: &str = "report.html";

/// Write the page of `alp review` as one file, with no actions, and print its path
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
///
/// The tip of the branch is judged first, unless the queue has done so. Exits 10 if it does not pass.
#[derive(clap::Args)]
pub struct Pr {
    #[command(flatten)]
    name: QueueName,
    #[command(flatten)]
    request: PullRequest,
}

fn page(status: &Status) -> String {
    Page::new(Subject::Queue(status), alp_store::now()).file()
}

pub fn write(status: &Status, out: Option<PathBuf>) -> Result<PathBuf> {
    let file = out.unwrap_or(status.queue.dir.join(FILE));
    files::write_atomically(&file, page(status)).map(|()| file)
}

pub fn run(args: Args, env: &Environment, runs: &Runs) -> Result<ExitCode> {
    let status = read(env, runs, &args.name.find(env, runs)?)?;
    match args.out {
        _ if args.json => output::json(&status.json())?,
        Some(out) if out == Path::new("-") => output::bytes(page(&status).as_bytes())?,
        out => output::line(write(&status, out.map(|out| env.cwd.join(out)))?.display())?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn pr(args: Pr, gate: Gate) -> Result<ExitCode> {
    let Gate { env, runs, .. } = gate;
    let status = read(env, runs, &args.name.find(env, runs)?)?;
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
    let source = Source {
        top: &queue.top,
        branch: &queue.branch,
        base: queue.base_branch.as_deref(),
        runs: &landed,
    };
    args.request.open(gate, &source, |tip| {
        alp_report::queue_request(&status, &landed, tip)
    })
}
