use std::process::ExitCode;

use alp_model::text::{excerpt, path_to_text};
use alp_session::EvidenceRequest;
use alp_session::threads::ThreadView;
use alp_settings::Environment;
use anyhow::Result;

use crate::commands::session::evidence::{DOT, ask};
use crate::output;

/// List this project's threads, newest first
#[derive(clap::Args)]
pub struct Args {
    /// Those of every project
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let threads: Vec<ThreadView> = ask(
        env,
        EvidenceRequest::Threads {
            all: args.all,
            directory: env.cwd.clone(),
        },
    )?;
    if args.json {
        output::json(&threads)?;
    } else if threads.is_empty() {
        output::note("No threads here yet. `alp` starts one.");
    } else {
        threads
            .iter()
            .try_for_each(|thread| output::line(row(thread, args.all)))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn row(thread: &ThreadView, with_workspace: bool) -> String {
    let delegations = || thread.runs.iter().flat_map(|run| &run.delegations);
    let tasks = thread
        .runs
        .iter()
        .map(|run| &run.task)
        .chain(delegations().map(|child| &child.task));
    let about = thread
        .title
        .iter()
        .chain(tasks)
        .find(|text| !text.is_empty());
    let segments = [
        Some(thread.thread_id.to_string()),
        Some(if thread.live {
            "live".to_owned()
        } else {
            thread.updated_at.to_string()
        }),
        Some(format!(
            "{} run(s), {} delegation(s)",
            thread.runs.len(),
            delegations().count()
        )),
        with_workspace.then(|| excerpt(&path_to_text(&thread.workspace), 200)),
        about.map(|text| excerpt(text, 60)),
    ];
    segments.into_iter().flatten().collect::<Vec<_>>().join(DOT)
}
