use std::io::IsTerminal;

use alp_session::EvidenceRequest;
use alp_settings::Environment;
use anyhow::Result;

use super::{ask, print_safely, stream};

/// Print an execution's exact patch, which `git apply -R` undoes
///
/// On a terminal, control characters are spelled out; a pipe or a file gets the bytes as they are.
#[derive(clap::Args)]
pub struct Args {
    /// An execution that has ended
    execution: String,
}

pub fn run(args: Args, env: &Environment) -> Result<()> {
    let request = EvidenceRequest::Diff(args.execution.into());
    if std::io::stdout().is_terminal() {
        stream(env, request, print_safely)
    } else {
        ask(env, request)
    }
}
