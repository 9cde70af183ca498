//! The checks that a landed task passed, which all later work must keep passing. A promise belongs to the task's commits, so a
//! branch has the promises of its history.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::action::CheckList;
use crate::ids::TreeId;
use crate::run::Run;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Promise {
    pub run: String,
    pub task: String,
    pub lists: Vec<CheckList>,
    /// The failures that a person accepted with this work. These checks of earlier promises no longer have to pass.
    pub waives: Vec<String>,
    /// Oldest first.
    pub commits: Vec<Commit>,
    /// The work as it was accepted, before any merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tree: Option<TreeId>,
}

impl Promise {
    /// Whether the promise's queued run has since been rejected or sent back, or now has a different tree.
    pub fn is_outdated(&self, run: &Run) -> bool {
        let last = run.hops.last();
        last.is_some_and(|hop| !hop.stands() || (self.tree.is_some() && self.tree != hop.tree()))
    }
}

/// A commit of a task. A rebase changes its id, so it is also recognised by its run and its time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// What its trailer `Alp-Run` says.
    pub run: Option<String>,
    /// The author date, in seconds since the epoch.
    pub time: i64,
    /// The commits that its message says it reverts.
    #[serde(skip)]
    pub reverts: Vec<String>,
}

/// The commits that `message` reverts, in the words of `git revert`.
pub fn reverts_in(message: &str) -> Vec<String> {
    let id = |line: &str| {
        let rest = line.trim_start().strip_prefix("This reverts commit ")?;
        let id = rest.split(|c: char| !c.is_ascii_hexdigit()).next();
        id.map(str::to_owned)
    };
    message.lines().filter_map(id).collect()
}

/// The promises in `known` that `history` contains and has not reverted, each with its commit. `history` is newest first, and the
/// result is oldest first.
pub fn found_in<'a>(history: &[Commit], known: &'a [Promise]) -> Vec<(&'a Promise, String)> {
    let kept = trace(history, known)
        .into_iter()
        .filter(|it| it.2.is_none());
    kept.map(|(promise, commit, _)| (promise, commit.id.clone()))
        .collect()
}

/// The promises in `known` that `history` has reverted, each with the reverting commit.
pub fn reverted_in<'a, 'h>(
    history: &'h [Commit],
    known: &'a [Promise],
) -> Vec<(&'a Promise, &'h Commit)> {
    let all = trace(history, known).into_iter();
    all.filter_map(|(promise, _, by)| Some((promise, by?)))
        .collect()
}

/// Each run's latest promise, with its commit in `history` and the commit that reverted it, if any.
fn trace<'a, 'h>(
    history: &'h [Commit],
    known: &'a [Promise],
) -> Vec<(&'a Promise, &'h Commit, Option<&'h Commit>)> {
    let mut by_id = HashMap::<_, Vec<_>>::new();
    let mut by_origin = HashMap::new();
    for promise in known {
        let Some(last) = promise.commits.last() else {
            continue;
        };
        by_id.entry(&*last.id).or_default().push(promise);
        for commit in promise
            .commits
            .iter()
            .filter(|commit| commit.run.as_ref() == Some(&promise.run))
        {
            by_origin.insert((&*promise.run, commit.time), promise);
        }
    }
    let is_original: HashSet<_> = known
        .iter()
        .flat_map(|promise| &promise.commits)
        .map(|commit| &*commit.id)
        .collect();
    let mut found = Vec::new();
    let mut runs = HashSet::new();
    let mut reverted = HashMap::<&str, &Commit>::new();
    for commit in history {
        if !reverted.contains_key(&*commit.id) {
            reverted.extend(commit.reverts.iter().map(|id| (&**id, commit)));
        }
    }
    for commit in history {
        let exact = by_id.get(&*commit.id).into_iter().flatten().rev();
        // Match by run and time only if the commit was rewritten. An original that is not its task's last is only part of the
        // work.
        let rewritten = commit
            .run
            .as_deref()
            .filter(|_| !is_original.contains(&*commit.id));
        let rewritten = rewritten.and_then(|run| by_origin.get(&(run, commit.time)));
        // If a run landed more than once, only its newest promise counts.
        let new = exact
            .chain(rewritten)
            .filter(|promise| runs.insert(&*promise.run));
        for promise in new {
            let mut ids = [commit].into_iter().chain(promise.commits.last());
            let by = ids.find_map(|it| reverted.get(&*it.id).copied());
            found.push((*promise, commit, by));
        }
    }
    found.reverse();
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn commit(id: &str, run: &str, time: i64) -> Commit {
        Commit {
            id: id.to_owned(),
            run: Some(run.to_owned()).filter(|run| !run.is_empty()),
            time,
            reverts: Vec::new(),
        }
    }

    fn found(history: &[Commit]) -> String {
        let promise = |task: &str, commits: Vec<Commit>| Promise {
            run: task[..1].to_owned(),
            task: task.to_owned(),
            commits,
            ..Promise::default()
        };
        let known = [
            promise("a", vec![commit("a1", "a", 10), commit("a2", "a", 10)]),
            promise("b", vec![commit("b1", "b", 20)]),
            promise("b-again", vec![commit("b2", "b", 30)]),
        ];
        let found = found_in(history, &known).into_iter();
        Vec::from_iter(found.map(|(promise, commit)| format!("{}@{commit}", promise.task)))
            .join(" ")
    }

    #[test]
    fn a_promise_goes_where_its_commit_goes() {
        assert_eq!(
            found(&[
                commit("b1", "b", 20),
                commit("a2", "a", 10),
                commit("a1", "a", 10)
            ]),
            "a@a2 b@b1"
        );
        assert_eq!(
            found(&[commit("rebased", "b", 20), commit("mine", "", 20)]),
            "b@rebased"
        );
        assert_eq!(
            found(&[commit("b2", "b", 30), commit("b1", "b", 20)]),
            "b-again@b2"
        );
    }

    #[test]
    fn a_revert_ends_a_promise_until_it_is_reverted_itself() {
        let revert = |id: &str, of: &str| Commit {
            reverts: reverts_in(&format!("Revert it\n\nThis reverts commit {of}.\n")),
            ..commit(id, "", 40)
        };
        let history = [
            revert("c2", "c1"),
            revert("c1", "b1"),
            commit("b1", "b", 20),
        ];
        assert_eq!(
            [0, 1, 2].map(|from| found(&history[from..])),
            ["b@b1", "", "b@b1"]
        );
        assert_eq!(found(&[revert("c1", "b1"), commit("rebased", "b", 20)]), "");
    }

    #[test]
    fn a_part_of_the_work_or_another_machines_run_of_that_name_is_not_the_work() {
        assert_eq!(found(&[commit("a1", "a", 10)]), "");
        assert_eq!(found(&[commit("theirs", "b", 21)]), "");
    }
}
