use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_gate::Runs;
use alp_report::page::{Page, Subject};
use alp_report::queue::Status;
use alp_settings::{Environment, files};
use anyhow::Result;

use super::{QueueName, read};
use crate::output;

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
