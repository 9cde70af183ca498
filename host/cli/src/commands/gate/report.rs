use std::path::{Path, PathBuf};
use std::process::ExitCode;

use alp_report::page::{Page, Subject};
use alp_settings::{Environment, files};
use anyhow::Result;

use super::RunName;
use crate::output;

/// Write the page of `alp review` for a run as one file, with no actions, and print its path
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Where the page goes, or `-` for stdout; by default report.html in the run's directory
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let run = args.name.read(env, Some(0))?;
    let page = Page::new(Subject::Run(&run), alp_store::now()).file();
    if args.out.as_deref() == Some(Path::new("-")) {
        output::bytes(page.as_bytes())?;
    } else {
        let file = args
            .out
            .map_or_else(|| run.dir.join("report.html"), |out| env.cwd.join(out));
        files::write_atomically(&file, page)?;
        output::line(file.display())?;
    }
    Ok(ExitCode::SUCCESS)
}
