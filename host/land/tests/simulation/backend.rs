//! The world as the merge queue sees it. Every move of the branch is held to the truth.

use std::path::PathBuf;

use alp_land::{Accepted, Branch, LandingBackend, MergePart, OwnTask, Verified, Work};
use alp_model::action::{Action, CheckList, Executor};
use alp_model::criterion::CriterionResult;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;
use alp_model::promise::{Commit, Promise, found_in};
use alp_model::queue::Setback;
use anyhow::{Result, ensure};

use crate::checks::{conclude, truth};
use crate::world::{World, index_of, name};

impl LandingBackend for World {
    fn tree_of(&self, commit: &str) -> Result<TreeId> {
        Ok(self.git.tree_of(commit))
    }

    fn merge(&self, work: &Work, onto: &TreeId) -> Result<(TreeId, Vec<PathBuf>)> {
        self.point("merge");
        Ok(self.git.merge(&work.base, onto, &work.tree))
    }

    fn commit(&self, work: &Work, part: &MergePart, parent: &str) -> Result<Vec<Commit>> {
        let commit = self
            .git
            .commit(&part.tree, &[parent], &work.run, self.seconds.get() as i64);
        self.point("commit");
        Ok(self.git.history(&commit).into_iter().take(1).collect())
    }

    fn check(&self, action: &Action) -> Result<Vec<CriterionResult>> {
        Ok(conclude(&action.checks, &self.run(action, &mut |_| {})))
    }

    fn evaluate(
        &self,
        _: &Accepted,
        _: &MergePart,
        _: &str,
        _: &[(&str, &CheckList)],
    ) -> Result<Vec<CriterionResult>> {
        Ok(Vec::new())
    }

    fn stop_if_machine_caused(&self, _: &Setback) -> Result<()> {
        ensure!(!self.is_disk_full.get(), "the disk is full");
        Ok(())
    }

    fn adds_test_of(&self, part: &MergePart, _: &CriterionResult) -> bool {
        let has_test = |tree| self.git.files(tree).contains("new-test");
        has_test(&part.tree) && !has_test(&part.onto)
    }

    fn promises_on(&self, commit: &str) -> Result<Vec<(Promise, String)>> {
        let known = self.promises.borrow();
        let found = found_in(&self.git.history(commit), &known).into_iter();
        Ok(found
            .map(|(promise, commit)| (promise.clone(), commit))
            .collect())
    }

    fn record_promise(&self, promise: &Promise) -> Result<()> {
        self.promises.borrow_mut().push(promise.clone());
        self.point("record");
        Ok(())
    }

    fn judgement_of(&self, commit: &str) -> Result<Option<Judgement>> {
        Ok(self.judgements.borrow().get(commit).cloned())
    }

    fn record_judgement(&self, commit: &str, judgement: &Judgement) -> Result<()> {
        self.judgements
            .borrow_mut()
            .insert(commit.to_owned(), judgement.clone());
        self.point("verified");
        Ok(())
    }

    fn record_merge(&self, work: &Work, _: &[CriterionResult], failures: &[String]) {
        self.runs.borrow_mut()[index_of(&work.run)].failed_on_merge = failures.to_vec();
    }

    fn warn(&self, text: String) {
        self.note(text);
    }
}

impl Branch for World {
    fn tip(&self) -> Result<String> {
        self.is_unseen.set(false);
        Ok(self
            .branch
            .borrow_mut()
            .get_or_insert_with(|| self.queue.borrow().start.clone())
            .clone())
    }

    fn keep(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn hold_decisions(&self) -> Result<Box<dyn Send>> {
        Ok(Box::new(self.decisions.clone()))
    }

    fn stands(&self, work: &Accepted) -> bool {
        self.runs.borrow()[index_of(&work.work().run)]
            .accepted()
            .as_ref()
            == Some(work)
    }

    fn own_tasks(&self, landed: &[(Promise, String)]) -> Result<Vec<OwnTask>> {
        let task = |(promise, commit): &(Promise, String)| {
            let index = index_of(&promise.run);
            let accepted = self.work_of(index).map(|work| work.work().tree.clone());
            OwnTask {
                index,
                promise: promise.clone(),
                commit: commit.clone(),
                needs: self.tasks[index].needs.iter().copied().map(name).collect(),
                is_outdated: accepted != promise.tree,
            }
        };
        Ok(landed.iter().map(task).collect())
    }

    fn work_of(&self, index: usize) -> Option<Accepted> {
        self.runs.borrow()[index].accepted()
    }

    fn base_to_follow(&self, tip: &str) -> Option<String> {
        let main = self.main.borrow().clone();
        (self.queue.borrow().follows_base && !self.git.contains(tip, &main)).then_some(main)
    }

    fn cut_before(
        &self,
        tip: &str,
        tasks: &[&OwnTask],
        base: Option<&str>,
    ) -> Result<Option<String>> {
        let history = self.git.history(tip);
        let made = tasks.iter().rev().map(|task| &task.promise.commits[0].id);
        let is_exact = made.eq(history[..tasks.len()].iter().map(|commit| &commit.id));
        let cut = history[tasks.len()].id.clone();
        let is_shared = tasks.iter().any(|task| self.is_pushed(&task.commit));
        let keeps_the_rest = base.is_none_or(|base| self.git.contains(base, &cut));
        Ok((is_exact && !is_shared && keeps_the_rest).then_some(cut))
    }

    fn revert(&self, tip: &str, tasks: &[&OwnTask]) -> Result<Result<String, String>> {
        let git = &self.git;
        let mut message = "reverts".to_owned();
        let mut tree = git.tree_of(tip);
        for OwnTask {
            promise, commit, ..
        } in tasks.iter().rev()
        {
            let without = git.tree_of(&git.parent(commit));
            let (merged, conflicts) = git.merge(&git.tree_of(commit), &tree, &without);
            if !conflicts.is_empty() {
                return Ok(Err("a revert conflicts".to_owned()));
            }
            tree = merged;
            message += &format!(" {0}:{commit} {0}:{1}", promise.run, promise.commits[0].id);
        }
        self.note(format!("a commit {message}"));
        Ok(Ok(git.commit(
            &tree,
            &[tip],
            &message,
            self.seconds.get() as i64,
        )))
    }

    fn join(&self, tip: &str, base: &str) -> Result<Result<String, String>> {
        let git = &self.git;
        let fork = git.tree_of(&git.last_shared(tip, base).unwrap());
        let (tree, conflicts) = git.merge(&fork, &git.tree_of(tip), &git.tree_of(base));
        self.require(conflicts.is_empty(), "the base has a task's file");
        self.note("a commit joins the base".to_owned());
        Ok(Ok(git.commit(
            &tree,
            &[tip, base],
            "",
            self.seconds.get() as i64,
        )))
    }

    fn advance(&self, from: &str, to: &Verified, _: &[&Accepted]) -> Result<bool> {
        self.point("before the move");
        let dropped = self.dropped(from, to.commit());
        let drops_shared = dropped.iter().any(|commit| self.is_pushed(&commit.id));
        if self.branch.borrow().as_deref() != Some(from) || drops_shared {
            return Ok(false);
        }
        if !dropped.is_empty() {
            self.note("the branch is cut".to_owned());
        }
        self.note(format!(
            "the branch moves to {:?}",
            self.tasks_on(to.commit())
        ));
        self.require_sound(from, to.commit());
        self.reflog.borrow_mut().push(to.commit().to_owned());
        self.branch.replace(Some(to.commit().to_owned()));
        self.point("after the move");
        Ok(true)
    }
}

impl World {
    fn is_pushed(&self, commit: &str) -> bool {
        let pushed = self.pushed.borrow();
        pushed.iter().any(|tip| self.git.contains(tip, commit))
    }

    fn dropped(&self, from: &str, to: &str) -> Vec<Commit> {
        let history = self.git.history(from).into_iter();
        history
            .take_while(|commit| !self.git.contains(to, &commit.id))
            .collect()
    }

    fn require_sound(&self, from: &str, to: &str) {
        let tasks = self.tasks_on(to);
        let files = self.git.files(&self.git.tree_of(to));
        self.require(
            self.dropped(from, to)
                .iter()
                .all(|commit| commit.run.is_some()),
            "the branch lost a commit of the user's",
        );
        let old = self.commits_on(from);
        let commits = self.commits_on(to);
        let is_new = |(place, _): &(usize, &usize)| !old.contains(&commits[*place]);
        for (place, task) in tasks.iter().enumerate().filter(is_new) {
            self.require(
                self.runs.borrow()[*task].accepted().is_some(),
                "work that is not accepted has landed",
            );
            self.require(!tasks[..place].contains(task), "a task has landed twice");
            self.require(
                self.tasks[*task]
                    .needs
                    .iter()
                    .all(|need| tasks[..place].contains(need)),
                "a task has landed before one that it needs",
            );
        }
        let promises = self.promises_on(to).unwrap();
        for (place, task) in tasks.iter().enumerate() {
            let is_waived = |key: &str| {
                promises[place..]
                    .iter()
                    .any(|(promise, _)| promise.waives.iter().any(|waived| waived == key))
            };
            for list in &self.tasks[*task].lists {
                let mut steps = list
                    .steps()
                    .iter()
                    .zip(list.keys())
                    .zip(truth(list, &files));
                let holds = steps
                    .all(|((step, key), passes)| passes || step.may_lapse || is_waived(&key.0));
                self.require(holds, &format!("the tip breaks the promise of t{task}"));
            }
        }
    }
}
