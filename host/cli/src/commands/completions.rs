use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::commands::Cli;
use crate::output;

/// Print the completion script for a shell
#[derive(clap::Args)]
pub struct Args {
    /// The shell that will load it
    shell: Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    output::bytes(&script(args.shell))?;
    Ok(ExitCode::SUCCESS)
}

pub fn script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    // Leave out `alp help <command>`, which would duplicate the completions of every command.
    let mut command = Cli::command().disable_help_subcommand(true);
    clap_complete::generate(shell, &mut command, "alp", &mut script);
    script
}
