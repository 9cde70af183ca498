use std::io::IsTerminal;
use std::process::ExitCode;

use alp_model::{Code, Error};
use alp_session::{Client, Opening};
use alp_settings::Environment;
use anyhow::Result;

use super::show;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// How much model to spend; `alp mode show` lists the modes
    #[arg(long)]
    pub mode: Option<String>,
    /// A name for the thread, shown by `alp thread list`
    #[arg(long)]
    pub title: Option<String>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    start(
        Opening {
            mode: args.mode,
            title: args.title,
            thread: None,
            task: None,
        },
        env,
    )
}

/// Opens a session on this terminal, and returns when `main` ends.
pub fn start(mut opening: Opening, env: &Environment) -> Result<ExitCode> {
    alp_session::refuse_nesting()?;
    if !std::io::stdin().is_terminal() || !std::io::stdout().is_terminal() {
        let error = Error::new(
            Code::TerminalRequired,
            "an interactive session needs a terminal",
        );
        return Err(error.hint("in a script, use `alp run -- <task>`").into());
    }
    if let Some((modes, default)) = opening.modes_to_offer(env)? {
        opening.mode = Some(ask_for_mode(&modes, default)?);
    }
    let id = opening.run(env, &mut show::event)?;
    let client = Client::connect(env)?;
    let main = client.status(id.clone())?;
    let tree = client.tree(Some(id.clone()))?;
    if tree.summary.active > 0 && main.status == alp_model::session::Status::Completed {
        let count = tree.summary.active;
        output::note(format!(
            "{count} delegation(s) go on: `alp watch {id}` shows them, `alp delegation cancel {id}` stops them"
        ));
    }
    if let Some(thread) = tree.thread {
        output::note(format!("to go on later: alp thread continue {thread}"));
    }
    Ok(show::session_end(&main))
}

fn ask_for_mode(modes: &[String], default: String) -> Result<String> {
    let numbered: Vec<_> = (1..)
        .zip(modes)
        .map(|(number, mode)| format!("{number} {mode}"))
        .collect();
    loop {
        output::note(format!("Mode: {}", numbered.join("   ")));
        output::note(format!(
            "Choose one, or press Enter for {default}. `alp mode set` saves a choice."
        ));
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        let answer = answer.trim();
        if answer.is_empty() {
            return Ok(default);
        }
        let chosen = (1..)
            .zip(modes)
            .find(|(number, mode)| answer == *mode || answer.parse() == Ok(*number));
        if let Some((_, mode)) = chosen {
            return Ok(mode.clone());
        }
    }
}
