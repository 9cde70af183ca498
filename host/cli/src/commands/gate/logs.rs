use std::process::ExitCode;

use alp_model::gate::Outcome;
use alp_model::run::Attempt;
use alp_model::text::printable;
use alp_session::{Client, Event, EvidenceRequest, Request};
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// How long to wait between looks at a run that has no worker at the moment.
const PAUSE_MS: u64 = 250;

/// Print each worker's steps as readable text
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// Go on printing until the run ends
    #[arg(long, short)]
    follow: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    print(&args.name, args.follow, env).map(|_| ExitCode::SUCCESS)
}

pub fn print(name: &RunName, follow: bool, env: &Environment) -> Result<Outcome> {
    let client = Client::connect(env)?;
    let mut run = name.read(env, Some(0))?;
    let mut shown = 0;
    let name = RunName {
        run: run.dir.clone(),
    };
    loop {
        let attempts = run
            .hops
            .iter()
            .flat_map(|hop| hop.attempts.iter().map(move |attempt| (hop, attempt)));
        for (hop, attempt) in attempts.skip(shown) {
            shown += 1;
            let Some(worker) = attempt.worker_name() else {
                continue;
            };
            output::line(format!(
                "── task {} {}  ·  attempt {}  ·  {worker}",
                hop.hop, hop.task_id, attempt.attempt
            ))?;
            transcript(&client, attempt, follow).unwrap_or_else(output::warning);
        }
        if !follow || run.outcome != Outcome::Running {
            return Ok(run.outcome);
        }
        run = name.read(env, Some(PAUSE_MS))?;
    }
}

fn transcript(client: &Client, attempt: &Attempt, follow: bool) -> Result<()> {
    let Some(id) = attempt.execution().cloned() else {
        return Ok(());
    };
    client.call(
        Request::Evidence(EvidenceRequest::Logs {
            id,
            follow,
            last_bytes: None,
        }),
        &mut |event| {
            if let Event::Stdout(bytes) = event {
                let _ = output::bytes(printable(&String::from_utf8_lossy(&bytes)).as_bytes());
            }
        },
    )
}
