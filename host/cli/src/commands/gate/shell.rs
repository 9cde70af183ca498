use std::ffi::OsString;
use std::process::ExitCode;

use alp_gate::RunSearch;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use super::progress::Progress;
use crate::shared::interrupt::Interrupt;

/// Open a shell in an isolated run's workspace, as its worker sees it
///
/// What you change there is judged by `alp gate resume`. Exits as the shell does.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// A command to run in the shell's place
    #[arg(last = true)]
    command: Vec<OsString>,
}

pub fn run(mut args: Args, env: &Environment) -> Result<ExitCode> {
    let (runs, dir) = args.name.find_as_user(env, RunSearch::Anywhere)?;
    if args.command.is_empty() {
        args.command
            .push(env.get_os("SHELL").unwrap_or("bash".as_ref()).into());
    }
    let interrupt = Interrupt::catch()?;
    let progress = Progress::warnings_only();
    let code = alp_gate::shell(env, &runs, &dir, args.command, &interrupt.stop, &|event| {
        progress.show(event)
    })?;
    Ok(ExitCode::from(code as u8))
}
