use std::path::PathBuf;
use std::process::ExitCode;

use alp_gate::Request;
use alp_settings::Environment;
use anyhow::Result;

use super::ending::ReportFlags;
use super::progress::Progress;
use crate::shared::background::BackgroundFlags;

/// Judge work that exists already: a branch, a pull request, what anyone did in this checkout
///
/// No worker runs. The working tree is compared with its merge base with REF, and the exit codes
/// are those of `alp gate run`.
#[derive(clap::Args)]
pub struct Args {
    /// The task file; it needs no `goal`
    #[arg(value_name = "task.yaml")]
    task: PathBuf,
    /// The branch or commit that the work is meant for, such as origin/main
    #[arg(long, value_name = "REF")]
    base: String,
    /// Changes to tests in these paths or globs are the point of the work
    #[arg(long, value_name = "GLOB")]
    may_change_tests: Vec<String>,
    /// Make any unknown key a load error, also one that looks like a note
    #[arg(long)]
    strict: bool,
    /// Run the criteria unconfined, for a CI container that cannot have a sandbox
    #[arg(long)]
    no_sandbox: bool,
    #[command(flatten)]
    background: BackgroundFlags,
    #[command(flatten)]
    reporting: ReportFlags,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    if args.background.must_detach() {
        return args.background.detach();
    }
    let mut request = Request::new(env, &args.task)?;
    request.strict = args.strict;
    request.no_sandbox = args.no_sandbox;
    request.against = Some(args.base);
    request.may_change_tests = args.may_change_tests;
    let progress = Progress::new(&args.background, args.reporting.json)?;
    super::run::follow(env, &args.task, request, progress, &args.reporting)
}
