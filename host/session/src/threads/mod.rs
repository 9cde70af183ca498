//! Threads, and the memory that outlives a session.

mod memory;
mod view;

use std::fmt::Write;
use std::path::Path;

use alp_model::ids::{ExecutionId, ThreadId};
use alp_model::session::Tree;
use alp_model::text::{excerpt, head};
use alp_model::{Code, Error};
use alp_settings::Project;
use alp_store::Store;
use anyhow::Result;

pub use memory::{briefing, memory_grants};
pub use view::{DelegationView, SessionView, ThreadView};

use crate::Service;

const DELEGATIONS_IN_CONTEXT: usize = 20;

fn sessions(store: &Store, id: &ThreadId) -> Result<Vec<Tree>> {
    let sessions = store.sessions_of(id)?;
    if sessions.is_empty() {
        return Err(not_found(&format!("there is no {}", excerpt(id.as_str(), 60))).into());
    }
    Ok(sessions)
}

fn not_found(message: &str) -> Error {
    Error::new(Code::ThreadNotFound, message)
        .hint("`alp thread list --all` shows the threads, and `alp` starts one")
}

/// Returns the new session's thread, a summary of the earlier sessions for its `main`, and the id of the latest of them.
pub fn begin(
    store: &Store,
    resume: Option<&ThreadId>,
) -> Result<(ThreadId, String, Option<ExecutionId>)> {
    let Some(id) = resume else {
        return Ok((
            ThreadId::from_random(alp_store::random()?),
            String::new(),
            None,
        ));
    };
    let sessions = sessions(store, id)?;
    Ok((
        id.clone(),
        context(&ThreadView::new(store, id, &sessions)?),
        sessions.last().map(|tree| tree.session.id.clone()),
    ))
}

/// The summary of a thread for its next `main`. It holds only what alp recorded, and none of a child's output.
fn context(thread: &ThreadView) -> String {
    let mut text = format!(
        "This session continues {}, with fresh limits. `alp thread show` gives each verdict's reasons.\n",
        thread.thread_id
    );
    if let Some(title) = &thread.title {
        let _ = writeln!(text, "Its title: {}", excerpt(title, 200));
    }
    let total: usize = thread.runs.iter().map(|run| run.delegations.len()).sum();
    let mut to_skip = total.saturating_sub(DELEGATIONS_IN_CONTEXT);
    for run in &thread.runs {
        let shown = run.delegations.get(to_skip..).unwrap_or_default();
        to_skip = to_skip.saturating_sub(run.delegations.len());
        if !shown.is_empty() {
            let _ = writeln!(text, "\n## Delegations of {} (ALP-recorded)", run.name);
        }
        for DelegationView {
            request_id,
            role,
            decision,
            evidence_digest,
            task,
            reasons,
            ..
        } in shown
        {
            let evidence = evidence_digest
                .iter()
                .map(|digest| format!(" (evidence {}…)", head(digest, 12)));
            let evidence: String = evidence.collect();
            let _ = writeln!(
                text,
                "- {request_id} → {role}: {decision}{evidence} — {task}"
            );
            for reason in reasons.iter().filter(|_| decision == "rejected").take(3) {
                let _ = writeln!(text, "  Rejected because: {}", excerpt(reason, 500));
            }
        }
    }
    text
}

/// The threads that the caller may see, newest first. Inside a session, that is only the session's own thread.
fn visible(service: &Service, near: Option<&Path>) -> Result<Vec<ThreadId>> {
    if let Some(caller) = &service.caller {
        return Ok(service
            .tree_of(caller)?
            .session
            .thread
            .into_iter()
            .collect());
    }
    let project = |directory| Project::discover(directory, &service.home).root;
    let root = near.map(project);
    let heads = service.store.thread_heads()?;
    let here = heads.iter().filter(|head| {
        let within = |root: &std::path::PathBuf| {
            head.workspace.starts_with(root) && project(&head.workspace) == *root
        };
        root.as_ref().is_none_or(within)
    });
    Ok(here.filter_map(|head| head.thread.clone()).collect())
}

fn view(service: &Service, id: &ThreadId) -> Result<ThreadView> {
    ThreadView::new(&service.store, id, &sessions(&service.store, id)?)
}

pub(crate) fn list(service: &Service, near: Option<&Path>) -> Result<Vec<ThreadView>> {
    visible(service, near)?
        .iter()
        .map(|id| view(service, id))
        .collect()
}

pub(crate) fn show(service: &Service, id: Option<ThreadId>, near: &Path) -> Result<ThreadView> {
    match id {
        Some(id) if service.caller.is_some() && !visible(service, None)?.contains(&id) => {
            Err(not_found("a session sees only its own thread").into())
        }
        Some(id) => view(service, &id),
        None => {
            let newest = visible(service, Some(near))?.into_iter().next();
            view(
                service,
                &newest.ok_or_else(|| not_found("this project has no thread yet"))?,
            )
        }
    }
}
