use std::path::PathBuf;
use std::process::ExitCode;

use alp_engine::Stop;
use alp_gate::{Gate, RunSearch, Standalone};
use alp_settings::{Environment, files};
use anyhow::Result;

use super::RunName;
use crate::output;

/// Write an isolated run's accepted work and its evidence as a git bundle, for `alp queue land`
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// By default the run's name with `.bundle`, in this directory
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::ThisRepository)?;
    let (run, _) = runs.read(&dir)?;
    let bundle = alp_gate::export(
        Gate {
            env,
            runs: &runs,
            launcher: &Standalone::new(env, &runs.store),
            stop: &Stop::new()?,
        },
        &run,
    )?;
    let file = env.cwd.join(
        args.out
            .unwrap_or(format!("{}.bundle", run.chain_id).into()),
    );
    files::write_atomically(&file, bundle)?;
    output::line(file.display())?;
    Ok(ExitCode::SUCCESS)
}
