//! Finding the files of old runs that can be deleted.

use std::path::PathBuf;
use std::time::SystemTime;

use alp_engine::Scratch;
use alp_judge::layers_of;
use alp_report::directory::{BACKGROUND_LOG, CHANGES, REVIEW, SNAPSHOTS, WORKER_OUTPUT};
use anyhow::Result;

use crate::runs::Runs;

/// The logs and snapshots of runs that were last worked on before `before`. Never includes a verdict or a patch, or
/// anything of a run that is live, unreadable, or still has its worktree.
pub fn garbage(runs: &Runs, before: SystemTime) -> Result<Vec<PathBuf>> {
    let mut paths = Scratch::abandoned(&runs.home, before);
    for dir in runs.all()? {
        let is_old = dir
            .metadata()
            .and_then(|found| found.modified())
            .is_ok_and(|time| time < before);
        let read = (is_old && !runs.store.run_is_live(&dir)?)
            .then(|| runs.read(&dir).ok())
            .flatten();
        let Some((run, _)) =
            read.filter(|(run, damaged)| damaged.is_empty() && run.kept_worktree().is_none())
        else {
            continue;
        };
        // Include the worktree, in case its removal was interrupted.
        paths.extend(
            run.worktree
                .iter()
                .flat_map(|worktree| [worktree.path.clone(), layers_of(&worktree.path)])
                .filter(|path| path.starts_with(runs.workspaces())),
        );
        paths.push(dir.join(BACKGROUND_LOG));
        paths.extend(run.hops.iter().map(|hop| hop.dir.join(SNAPSHOTS)));
        for attempt in run.attempts() {
            paths.extend([CHANGES, WORKER_OUTPUT].map(|name| attempt.dir.join(name)));
            paths.push(attempt.dir.join(REVIEW).join(WORKER_OUTPUT));
        }
    }
    paths.retain(|path| path.exists());
    Ok(paths)
}
