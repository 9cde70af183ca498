//! The world as the merge queue sees it. Every move of the branch is held to the truth.

use std::path::PathBuf;

use alp_land::{Accepted, Branch, Part, Site, Verified, Work};
use alp_model::action::{Action, CheckList, Executor};
use alp_model::criterion::CriterionResult;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;
use alp_model::promise::{Commit, Promise, found_in};
use anyhow::Result;

use crate::checks::{conclude, truth};
use crate::world::{World, index_of};

impl Site for World {
    fn tree_of(&self, commit: &str) -> Result<TreeId> {
        Ok(self.git.tree_of(commit))
    }

    fn merge(&self, work: &Work, onto: &TreeId) -> Result<(TreeId, Vec<PathBuf>)> {
        self.point("merge");
        Ok(self.git.merge(&work.base, onto, &work.tree))
    }

    fn commit(&self, work: &Work, part: &Part, parent: &str) -> Result<Vec<Commit>> {
        let commit = self.git.commit(
            &part.tree,
            Some(parent),
            &work.run,
            self.seconds.get() as i64,
        );
        self.point("commit");
        Ok(self.git.history(&commit).into_iter().take(1).collect())
    }

    fn check(&self, action: &Action) -> Result<Vec<CriterionResult>> {
        Ok(conclude(&action.checks, &self.run(action, &mut |_| {})))
    }

    fn evaluate(
        &self,
        _: &Accepted,
        _: &Part,
        _: &str,
        _: &[(&str, &CheckList)],
    ) -> Result<Vec<CriterionResult>> {
        Ok(Vec::new())
    }

    fn adds_test_of(&self, part: &Part, _: &CriterionResult) -> bool {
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

    fn advance(&self, from: &str, to: &Verified, _: &[&Accepted]) -> Result<bool> {
        self.point("before the move");
        if self.branch.borrow().as_deref() != Some(from) {
            return Ok(false);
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
    fn require_sound(&self, from: &str, to: &str) {
        let (tasks, files) = (self.tasks_on(to), self.git.files(&self.git.tree_of(to)));
        self.require(
            self.git.history(to).iter().any(|commit| commit.id == from),
            "the branch lost a commit",
        );
        for (place, task) in tasks.iter().enumerate().skip(self.tasks_on(from).len()) {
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
