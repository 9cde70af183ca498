//! What of old runs can go.

use std::path::PathBuf;
use std::time::SystemTime;

use alp_settings::{Environment, StateHome};
use anyhow::Result;

use super::{BACKGROUND_LOG, CHANGES, REVIEW, Runs, SNAPSHOTS, WORKER_OUTPUT};
use crate::scratch::Scratch;

/// The logs and snapshots of runs that were last worked on before `before`. It names no verdict or
/// patch, and nothing of a run that is live, unreadable, or still has its worktree.
pub fn garbage(env: &Environment, before: SystemTime) -> Result<Vec<PathBuf>> {
    let mut paths = Scratch::abandoned(&StateHome::open(env)?, before);
    for run in Runs::open(env)?.all()? {
        let old = run
            .dir
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|time| time < before);
        let Some(summary) = (old && !run.is_live())
            .then(|| run.summary().ok())
            .flatten()
        else {
            continue;
        };
        if summary.worktree.is_some_and(|worktree| !worktree.removed) {
            continue;
        }
        paths.push(run.dir.join(BACKGROUND_LOG));
        for hop in summary.hops {
            paths.push(hop.dir.join(SNAPSHOTS));
            for attempt in hop.attempts {
                paths.extend([CHANGES, WORKER_OUTPUT].map(|name| attempt.dir.join(name)));
                paths.push(attempt.dir.join(REVIEW).join(WORKER_OUTPUT));
            }
        }
    }
    paths.retain(|path| path.exists());
    Ok(paths)
}
