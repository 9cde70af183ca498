use std::io::IsTerminal;
use std::process::ExitCode;

use alp_gate::Call;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::ask::look_up;
use crate::output;

/// Print all that a run has changed, as a patch
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Print only how many lines changed in each file
    #[arg(long)]
    stat: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let patch: Vec<u8> = look_up(env, Call::Patch(args.name.read(env, Some(0))?.dir))?;
    match args.stat {
        true => alp_report::diffstat(&patch)
            .iter()
            .try_for_each(output::line)?,
        false => print(&patch)?,
    }
    Ok(ExitCode::SUCCESS)
}

pub fn print(patch: &[u8]) -> Result<()> {
    match std::io::stdout().is_terminal() {
        true => output::page(String::from_utf8_lossy(patch).trim_end()),
        false => output::bytes(patch),
    }
}
