//! A conflict is on record until a worker that was told of it has ended well, and has left no marker.

use std::path::{Path, PathBuf};

use alp_model::criterion::{Command, Criterion, CriterionResult, Test};
use alp_model::text::listed;
use alp_workspace::{OURS, THEIRS};

/// For the worker.
pub fn notice(open: &[PathBuf]) -> Option<String> {
    (!open.is_empty()).then(|| format!(
        "The repository has moved on since this work was done, and the two have been merged. They conflict in: {}. \
         Resolve each conflict so that both sides keep their meaning, and leave no marker. \
         A file that is binary, or that one side deleted or replaced, has no markers and is still in conflict: \
         it holds only one side, and `git show HEAD:<path>` prints the repository's.",
        listed(open, 50)
    ))
}

pub fn unanswered(open: &[PathBuf]) -> Option<CriterionResult> {
    (!open.is_empty()).then(|| {
        let why = format!(
            "no worker has ended well since the conflict in {}",
            listed(open, 10)
        );
        CriterionResult::unmet("alp-resolved", "A worker has resolved the conflicts", why)
    })
}

/// `conflicts` start at the top of the repository, and the criterion at `prefix`.
pub fn no_marker_is_left(conflicts: &[PathBuf], prefix: &Path) -> Option<Criterion> {
    let top: PathBuf = prefix.iter().map(|_| "..").collect();
    let paths = Vec::from_iter(
        conflicts
            .iter()
            .map(|path| top.join(path).to_string_lossy().into_owned()),
    );
    let paths = shlex::try_join(paths.iter().map(String::as_str))
        .ok()
        .filter(|paths| !paths.is_empty())?;
    Some(Criterion {
        id: "alp-conflicts".to_owned(),
        text: "No conflict marker is left".to_owned(),
        test: Test::Command(Command {
            run: format!(
                "! grep -sHn -e '^<<<<<<< {OURS}' -e '^>>>>>>> {THEIRS}' -- {paths} | grep ."
            ),
            network: true,
            // It is no promise to later tasks.
            may_lapse: true,
            ..Command::default()
        }),
    })
}
