use std::io::IsTerminal;
use std::process::ExitCode;

use alp_model::gate::Outcome;
use alp_model::{Code, Error};
use alp_session::Client;
use alp_settings::Environment;
use anyhow::Result;

use super::RunName;
use crate::output;

/// How long to wait for a run that is about to start a worker, before looking again.
const PAUSE_MS: u64 = 100;

/// Tell a run's worker something: during its turn where its CLI allows, else at the next
///
/// The message is kept in the evidence, and later attempts are told it too.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    name: RunName,
    /// What to tell it
    #[arg(allow_hyphen_values = true)]
    text: String,
}

/// Show a run's steps as they happen, and pass each line that you type to its worker
///
/// Ctrl-C leaves the run going. Exits with the run's code once that has ended.
#[derive(clap::Args)]
pub struct Attach {
    #[command(flatten)]
    name: RunName,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    say(&args.name, &args.text, env)?;
    output::note("The worker has the message.");
    Ok(ExitCode::SUCCESS)
}

/// Sends `text` to the running worker. While the criteria run, waits to see whether another worker starts.
fn say(name: &RunName, text: &str, env: &Environment) -> Result<()> {
    let client = Client::connect(env)?;
    let mut run = name.read(env, Some(0))?;
    let name = RunName {
        run: run.dir.clone(),
    };
    while run.outcome == Outcome::Running {
        let at_work = run
            .attempts()
            .next_back()
            .filter(|attempt| attempt.worker.is_none())
            .and_then(|attempt| attempt.execution());
        match at_work.map(|id| client.say(id.clone(), text.to_owned())) {
            Some(Ok(_)) => return Ok(()),
            Some(Err(error)) if Error::of(error.as_ref()).code != Code::NotListening => {
                return Err(error);
            }
            _ => run = name.read(env, Some(PAUSE_MS))?,
        }
    }
    let error = Error::new(
        Code::NotListening,
        format!(
            "{} has ended, so the message was not delivered",
            run.chain_id
        ),
    );
    Err(error
        .hint(format!(
            "`alp gate resume {} --hint TEXT` goes on with it",
            run.chain_id
        ))
        .into())
}

pub fn attach(args: Attach, env: &Environment) -> Result<ExitCode> {
    let dir = args.name.read(env, Some(0))?.dir;
    if std::io::stdin().is_terminal() {
        output::note("Type a line to tell the worker. Ctrl-C leaves the run going.");
    }
    let name = RunName { run: dir.clone() };
    let own_env = env.clone();
    std::thread::Builder::new().spawn(move || {
        for line in std::io::stdin()
            .lines()
            .map_while(Result::ok)
            .filter(|line| !line.trim().is_empty())
        {
            say(&name, &line, &own_env).unwrap_or_else(|error| output::error(&error));
        }
    })?;
    let outcome = super::logs::print(&RunName { run: dir }, true, env)?;
    output::line(format!("outcome: {outcome}"))?;
    Ok(outcome.exit_code().into())
}
