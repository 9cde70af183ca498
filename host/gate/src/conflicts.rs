//! Merge conflicts that a worker must resolve. A conflict stays open until a worker that was told of it ends normally
//! and leaves no conflict marker.

use std::path::{Path, PathBuf};

use alp_model::criterion::{Command, Criterion, CriterionResult, Test};
use alp_model::evaluation::Finding;
use alp_model::text::listed;
use alp_workspace::{OURS, THEIRS};

const MARKERS: &str = "alp-conflicts";

/// The text that tells the worker about the open conflicts.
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

/// A criterion that fails while conflict markers remain. `conflicts` are relative to the top of the repository, and the
/// command runs in `prefix`.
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
        id: MARKERS.to_owned(),
        text: "No conflict marker is left".to_owned(),
        test: Test::Command(Command {
            run: format!(
                "! grep -sHn -e '^<<<<<<< {OURS}' -e '^>>>>>>> {THEIRS}' -- {paths} | grep ."
            ),
            network: true,
            // Later tasks need not keep this check passing.
            may_lapse: true,
            ..Command::default()
        }),
    })
}

/// Adds a finding for each file in which the marker check found a marker, since every report shows findings.
pub fn name_files(results: &mut [CriterionResult]) {
    for result in results.iter_mut().filter(|it| it.ac_id == MARKERS) {
        let found = result.stdout_tail.lines().filter_map(|line| {
            let (place, _) = line
                .split_once(":<<<<<<< ")
                .or(line.split_once(":>>>>>>> "))?;
            let (path, number) = place.rsplit_once(':')?;
            Some(Finding {
                line: number.parse().ok(),
                ..Finding::at(path.as_ref(), "a conflict marker is left")
            })
        });
        let mut found = Vec::from_iter(found);
        found.dedup_by_key(|finding| finding.path.clone());
        result.findings.extend(found);
    }
}
