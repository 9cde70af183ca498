//! What a task that has landed asks of all later work. It belongs to the task's commits, so a branch has the promises of its history.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use crate::action::CheckList;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Promise {
    pub run: String,
    pub task: String,
    pub lists: Vec<CheckList>,
    /// The failures that a person accepted with this work. Earlier promises no longer ask for them.
    pub waives: Vec<String>,
    /// Oldest first.
    pub commits: Vec<Commit>,
}

/// A rebase gives a commit another id, but keeps its run and its time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Commit {
    pub id: String,
    /// What its trailer `Alp-Run` says.
    pub run: Option<String>,
    /// The author's, in seconds.
    pub time: i64,
}

/// Those of `known` that `history` has, each with its commit there. `history` is newest first, and the answer oldest first.
pub fn found_in<'a>(history: &[Commit], known: &'a [Promise]) -> Vec<(&'a Promise, String)> {
    let (mut by_id, mut by_origin) = (HashMap::<_, Vec<_>>::new(), HashMap::new());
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
    let (mut found, mut runs) = (Vec::new(), HashSet::new());
    for commit in history {
        let exact = by_id.get(&*commit.id).into_iter().flatten().rev();
        // A task's earlier commits, without its last, are only a part of its work.
        let rewritten = commit
            .run
            .as_deref()
            .filter(|_| !is_original.contains(&*commit.id));
        let rewritten = rewritten.and_then(|run| by_origin.get(&(run, commit.time)));
        // A run that landed again has replaced its promise.
        let new = exact
            .chain(rewritten)
            .filter(|promise| runs.insert(&*promise.run));
        found.extend(new.map(|promise| (*promise, commit.id.clone())));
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
    fn a_part_of_the_work_or_another_machines_run_of_that_name_is_not_the_work() {
        assert_eq!(found(&[commit("a1", "a", 10)]), "");
        assert_eq!(found(&[commit("theirs", "b", 21)]), "");
    }
}
