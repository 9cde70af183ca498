use std::process::ExitCode;

use alp_model::text::{excerpt, path_to_text};
use alp_session::EvidenceRequest;
use alp_session::threads::ThreadView;
use alp_settings::Environment;
use anyhow::Result;

use crate::commands::session::evidence::{DOT, ask};
use crate::output;

/// Show a thread's runs, their delegations and the verdicts
#[derive(clap::Args)]
pub struct Args {
    /// The default is the session's own thread, or else this project's newest
    thread: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, env: &Environment) -> Result<ExitCode> {
    let thread: ThreadView = ask(
        env,
        EvidenceRequest::Thread {
            id: args.thread.map(Into::into),
            directory: env.cwd.clone(),
        },
    )?;
    if args.json {
        output::json(&thread)
    } else {
        lines(&thread).iter().try_for_each(output::line)
    }?;
    Ok(ExitCode::SUCCESS)
}

fn lines(thread: &ThreadView) -> Vec<String> {
    let title: String = thread
        .title
        .iter()
        .map(|title| format!("{DOT}{}", excerpt(title, 200)))
        .collect();
    let mut lines = vec![
        format!("{}{title}", thread.thread_id),
        format!("workspace {}", path_to_text(&thread.workspace)),
    ];
    for run in &thread.runs {
        let mode = run.mode.as_deref().unwrap_or("default");
        lines.push(format!(
            "\n{}{DOT}{}{DOT}{}{DOT}mode {mode}{DOT}{}",
            run.name, run.execution_id, run.status, run.created_at
        ));
        lines.extend((!run.task.is_empty()).then(|| format!("  task: {}", run.task)));
        for child in &run.delegations {
            let evaluation = child
                .evaluation
                .map_or("pending".to_owned(), |evaluation| evaluation.to_string());
            lines.push(format!(
                "- {} → {}: {}{DOT}{}{DOT}{}{DOT}evidence {evaluation}",
                child.request_id, child.role, child.decision, child.execution_id, child.status
            ));
            lines.push(format!("    task: {}", child.task));
            lines.extend(
                child
                    .commit
                    .iter()
                    .map(|commit| format!("    commit: {commit}")),
            );
            lines.extend(
                child
                    .reasons
                    .iter()
                    .map(|reason| format!("    reason: {}", excerpt(reason, usize::MAX))),
            );
        }
    }
    lines
}
