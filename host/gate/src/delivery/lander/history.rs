//! The two ways to change what a queue's branch has: cutting its history, or adding to it.

use alp_land::OwnTask;
use alp_model::commit_message::from_worker;
use alp_model::ids::TreeId;
use alp_model::redact;
use alp_model::text::{excerpt, listed};
use anyhow::{Context as _, Result};

use super::QueueBranch;

impl QueueBranch<'_> {
    pub(super) fn find_cut(
        &self,
        tip: &str,
        tasks: &[&OwnTask],
        base: Option<&str>,
    ) -> Result<Option<String>> {
        let checkout = &self.lander.checkout;
        let commits = tasks.iter().flat_map(|task| &task.promise.commits);
        let ids = Vec::from_iter(commits.map(|commit| &commit.id));
        let cut = match ids.first() {
            Some(first) => checkout.tip(&format!("{first}^")),
            None => Some(tip.to_owned()),
        };
        let Some(cut) = cut else {
            return Ok(None);
        };
        let history = checkout.history(tip, Some(&cut))?;
        let is_exact = history
            .iter()
            .rev()
            .map(|it| &it.id)
            .eq(ids.iter().copied());
        // A base that once contained the cut will do too: by amending or rebasing it, the user chose to drop the old commits.
        let keeps_the_rest = base.is_none_or(|base| {
            checkout.contains(base, &cut) || checkout.once_had(&self.queue.base_ref(), &cut)
        });
        let is_shared = match ids.first().filter(|_| is_exact) {
            Some(first) => checkout.is_shared(first, &self.queue.branch)?,
            None => false,
        };
        Ok((is_exact && keeps_the_rest && !is_shared).then_some(cut))
    }

    /// Whether moving the branch would drop a task's commit that someone else has.
    pub(super) fn drops_shared_work(&self, from: &str, to: &str) -> Result<bool> {
        let checkout = &self.lander.checkout;
        let items = self.items.borrow();
        let dropped = checkout.history(from, Some(to))?;
        let is_own = |run: &String| items.iter().any(|it| it.run_name().as_ref() == Some(run));
        let mut oldest_first = dropped.iter().rev();
        let oldest = oldest_first.find(|commit| commit.run.as_ref().is_some_and(is_own));
        oldest.map_or(Ok(false), |oldest| {
            checkout.is_shared(&oldest.id, &self.queue.branch)
        })
    }

    pub(super) fn add_revert(
        &self,
        tip: &str,
        tasks: &[&OwnTask],
    ) -> Result<Result<String, String>> {
        let snapshots = self.lander.snapshots()?;
        let mut tree = snapshots.tree_of_commit(tip)?;
        for task in tasks.iter().rev() {
            let with = snapshots.tree_of_commit(&task.commit)?;
            let without = snapshots.tree_of_commit(&self.commit_before(task)?)?;
            let merged = snapshots.merge(&with, &tree, &without)?;
            if !merged.conflicts.is_empty() {
                return Ok(Err(format!(
                    "later commits changed the lines of {} in {}; take it out with `git revert {}`",
                    task.promise.task,
                    listed(&merged.conflicts, 10),
                    task.commit
                )));
            }
            tree = merged.tree;
        }
        let ids = Vec::from_iter(tasks.iter().map(|task| &task.promise.task));
        let mut message = excerpt(&format!("Take out {}", listed(&ids, 3)), 72);
        for task in tasks {
            message += &format!("\n\n{}: {}", task.promise.task, self.why_out(task));
            // Also name the commit's original id: after a rebase, only that id still leads to its promise.
            let first_id = task.promise.commits.last().map(|commit| &commit.id);
            let first_id = first_id.filter(|id| **id != task.commit);
            for id in [&task.commit].into_iter().chain(first_id) {
                message += &format!("\nThis reverts commit {id}.");
            }
        }
        self.add_commit(&tree, &[tip], &message).map(Ok)
    }

    pub(super) fn add_merge(&self, tip: &str, base: &str) -> Result<Result<String, String>> {
        let checkout = &self.lander.checkout;
        let snapshots = self.lander.snapshots()?;
        if checkout.contains(base, tip) {
            return Ok(Ok(base.to_owned()));
        }
        let Some(fork) = checkout.last_shared(tip, base) else {
            return Ok(Err("the two share no commit".to_owned()));
        };
        let tree_of = |commit: &str| snapshots.tree_of_commit(commit);
        let merged = snapshots.merge(&tree_of(&fork)?, &tree_of(tip)?, &tree_of(base)?)?;
        let name = self.queue.base_name();
        let branch = self.queue.branch_name();
        if !merged.conflicts.is_empty() {
            return Ok(Err(format!(
                "commits that are no task's conflict with it in {}; merge {name} into {branch} with git",
                listed(&merged.conflicts, 10)
            )));
        }
        let message = format!("Merge {name} into {branch}");
        self.add_commit(&merged.tree, &[tip, base], &message)
            .map(Ok)
    }

    /// The commit before the task's first. The commits are counted in the history, since the user may have squashed some.
    fn commit_before(&self, task: &OwnTask) -> Result<String> {
        let checkout = &self.lander.checkout;
        let last = &task.commit;
        let farthest = checkout.tip(&format!("{last}~{}", task.promise.commits.len()));
        let history = checkout.history(last, farthest.as_deref())?;
        let run = Some(&task.promise.run);
        let own = history.iter().take_while(|it| it.run.as_ref() == run);
        let before = checkout.tip(&format!("{last}~{}", own.count().max(1)));
        before.context("the task's commit has no parent")
    }

    fn why_out(&self, task: &OwnTask) -> String {
        let run = self.run_of(task.index);
        match run.as_ref().and_then(|run| run.decision()) {
            Some(decision) if !decision.accepts() => {
                let reasons = excerpt(&redact(&decision.reasons.join("; ")), 400);
                from_worker(&format!("a person rejected it: {reasons}"))
            }
            _ if task.is_outdated => "it was sent back".to_owned(),
            _ => "it is judged again on what has changed beneath it".to_owned(),
        }
    }

    /// Commits `tree` with an `Alp-Run` trailer, which distinguishes alp's own reverts from a person's.
    fn add_commit(&self, tree: &TreeId, parents: &[&str], message: &str) -> Result<String> {
        let message = format!("{message}\n\nAlp-Run: {}\n", self.queue.name);
        let commit = self
            .lander
            .snapshots()?
            .commit_on(tree, parents, &message)?;
        self.lander.checkout.pin(&self.lander.pins, &commit)?;
        Ok(commit)
    }
}
