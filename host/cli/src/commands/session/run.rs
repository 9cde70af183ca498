use std::process::ExitCode;

use alp_model::session::Status;
use alp_session::{Client, Opening};
use alp_settings::Environment;
use anyhow::Result;

use super::delegate::read_task;
use super::{open, show};
use crate::output;

/// Give one task to `main` with no screen, wait for all the work, and print the answer
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    session: open::Args,
    /// Print the object that `alp delegation wait` prints
    #[arg(long)]
    json: bool,
    /// The task; `-` reads it from stdin
    #[arg(required = true)]
    task: Vec<String>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_session::refuse_nesting()?;
    let open::Args { mode, title } = args.session;
    let opening = Opening {
        mode,
        title,
        thread: None,
        task: Some(read_task(&args.task)?),
    };
    headless(opening, args.json, env)
}

pub fn headless(opening: Opening, json: bool, env: &Environment) -> Result<ExitCode> {
    let id = opening.run(env, &mut show::event)?;
    let client = Client::connect(env)?;
    let main = if json {
        client.wait(id.clone(), None, &mut show::event)?
    } else {
        client.status(id.clone())?
    };
    match &main.output {
        _ if json => output::json(&main)?,
        Some(answer) if !answer.is_empty() => output::page(answer.trim_end())?,
        _ => {}
    }
    if main.status == Status::Completed && client.tree(Some(id))?.was_cut_short() {
        output::note("main completed, but the session was cancelled before its other work ended");
        return Ok(ExitCode::from(show::CANCELLED));
    }
    Ok(show::session_end(&main))
}
