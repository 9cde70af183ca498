use alp_model::Code;
use std::process::ExitCode;

use alp_session::EvidenceRequest;
use alp_session::Opening;
use alp_session::threads::ThreadView;
use alp_settings::Environment;
use anyhow::Result;

use crate::commands::session::delegate::read_task;
use crate::commands::session::evidence::ask;
use crate::commands::session::{open, run};

/// Open a new session in a thread's workspace, with fresh limits and the earlier verdicts
#[derive(clap::Args)]
pub struct Args {
    /// The default is this project's newest
    thread: Option<String>,
    #[command(flatten)]
    session: open::Args,
    /// With a task: print the object that `alp delegation wait` prints
    #[arg(long, requires = "task")]
    json: bool,
    /// Run this with no screen, as `alp run` does; `-` reads it from stdin
    #[arg(last = true)]
    task: Vec<String>,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    alp_session::refuse_nesting()?;
    let thread: ThreadView = ask(
        env,
        EvidenceRequest::Thread {
            id: args.thread.map(Into::into),
            directory: env.cwd.clone(),
        },
    )?;
    if !thread.workspace.is_dir() {
        let message = format!(
            "{} worked in {}, which is gone",
            thread.thread_id,
            thread.workspace.display()
        );
        return Err(alp_model::Error::new(Code::WorkspaceNotFound, message)
            .hint("put it back, or start a new thread with `alp`")
            .into());
    }
    let env = &Environment {
        cwd: thread.workspace,
        ..env.clone()
    };
    let open::Args { mode, title } = args.session;
    let opening = Opening {
        mode,
        title: title.or(thread.title),
        thread: Some(thread.thread_id),
        task: None,
    };
    if args.task.is_empty() {
        return open::start(opening, env);
    }
    run::headless(
        Opening {
            task: Some(read_task(&args.task)?),
            ..opening
        },
        args.json,
        env,
    )
}
