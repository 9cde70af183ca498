use alp_session::EvidenceRequest;
use alp_settings::Environment;
use anyhow::Result;

use super::{print_safely, stream};

/// Print what an execution said and which tools it called
#[derive(clap::Args)]
pub struct Args {
    /// An execution, live or ended
    execution: String,
    /// Keep printing until it ends
    #[arg(long, short)]
    follow: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<()> {
    let request = EvidenceRequest::Logs {
        id: args.execution.into(),
        follow: args.follow,
        last_bytes: None,
    };
    stream(env, request, print_safely)
}
