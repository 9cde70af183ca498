//! Merging and committing in the user's repository.

use std::path::PathBuf;

use alp_land::{Accepted, LandingBackend, MergePart, Work};
use alp_model::action::{Action, CheckList};
use alp_model::commit_message::{Trailers, proof_trailers, with_trailers};
use alp_model::criterion::CriterionResult;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;
use alp_model::promise::{Commit, Promise};
use alp_model::queue::Setback;
use alp_model::{Code, Error};
use alp_store::Subject;
use anyhow::Result;

use super::{Lander, MergeRecord, key_of, promises_on};
use crate::delivery::commits::Committer;
use crate::{Event, upgrade};

/// Committing is retried, because `git gc --prune=now` can delete a commit's objects while alp is writing them.
const TRIES: usize = 3;

impl LandingBackend for Lander<'_> {
    fn tree_of(&self, commit: &str) -> Result<TreeId> {
        self.snapshots()?.tree_of_commit(commit)
    }

    fn merge(&self, work: &Work, onto: &TreeId) -> Result<(TreeId, Vec<PathBuf>)> {
        self.uncommitted.borrow_mut().insert(key_of(work));
        let snapshots = self.snapshots()?;
        let merged = snapshots.merge(&work.base, onto, &work.tree)?;
        if !merged.conflicts.is_empty() {
            self.uncommitted.borrow_mut().remove(&key_of(work));
            return Ok((merged.tree, merged.conflicts));
        } else if merged.tree != work.tree {
            (self.on_event)(Event::Merged {
                task_id: work.task.clone(),
            });
        }
        let tree = self.tick(&*self.landing_run(work)?, &snapshots, merged.tree)?;
        Ok((tree, Vec::new()))
    }

    fn commit(&self, work: &Work, part: &MergePart, parent: &str) -> Result<Vec<Commit>> {
        let landing_run = self.landing_run(work)?;
        let snapshots = self.snapshots()?;
        let snapshots = landing_run
            .run
            .kept_worktree()
            .into_iter()
            .fold(snapshots, |all, worktree| all.borrowing(&worktree.path));
        let committer = Committer {
            context: &self.context(landing_run.request.clone()),
            snapshots: &snapshots,
            unticked: &self.unticked(&landing_run, &snapshots, part)?,
        };
        let origin = landing_run.origin();
        let digest = origin.map_or_else(
            || landing_run.loaded.digest(),
            |origin| origin.digest.clone(),
        );
        let steps = committer.steps(
            &landing_run.run,
            landing_run.first_untold..=work.hop,
            &landing_run.loaded,
            part,
            self.is_of_queue,
        );
        for _ in 0..TRIES {
            let mut tip = parent.to_owned();
            for (place, (tree, message)) in steps.iter().enumerate() {
                let is_last = place + 1 == steps.len();
                let trailers = Trailers {
                    run: &work.run,
                    task: &work.task,
                    digest: is_last.then_some(&*digest),
                    closes: origin
                        .and_then(|origin| origin.closes.as_deref())
                        .filter(|_| is_last),
                    judged: (is_last && *tree == part.judged).then_some(tree),
                };
                let mut message = with_trailers(message, trailers);
                if is_last {
                    message += &proof_trailers(&landing_run.run.hops[work.hop].proof());
                }
                match snapshots.commit(tree, &tip, &message) {
                    Ok(commit) => tip = commit,
                    Err(_) if tip != parent && self.checkout.tip(&tip).is_none() => break,
                    Err(error) => return Err(error),
                }
            }
            if self.checkout.pin(&self.pins, &tip).is_ok() && self.checkout.is_whole(&tip, parent) {
                // The new pin also protects the parent, so drop the parent's pin. If that fails, no harm is done.
                let _ = (tip != parent).then(|| self.checkout.unpin(&self.pins, parent));
                self.uncommitted.borrow_mut().remove(&key_of(work));
                self.recent.borrow_mut().clear();
                return Ok(self
                    .checkout
                    .history(&tip, Some(parent))?
                    .into_iter()
                    .rev()
                    .collect());
            }
            self.checkout.unpin(&self.pins, &tip)?;
        }
        let error = Error::new(
            Code::CommitFailed,
            "git keeps losing the objects of the new commit",
        );
        Err(error
            .hint("nothing was changed; try again once `git gc` has ended")
            .into())
    }

    fn check(&self, action: &Action) -> Result<Vec<CriterionResult>> {
        self.run_list(action)
    }

    fn evaluate(
        &self,
        work: &Accepted,
        part: &MergePart,
        head: &str,
        promised: &[(&str, &CheckList)],
    ) -> Result<Vec<CriterionResult>> {
        self.judge_part(work, part, head, promised)
    }

    fn stop_if_machine_caused(&self, setback: &Setback) -> Result<()> {
        let error = Error::new(Code::IoError, setback.reasons.join("; "));
        // Read only the reasons of an unknown result: other reasons may quote the work's own output.
        self.stop_for_weather(setback.is_unknown.then_some(&error))
    }

    fn adds_test_of(&self, part: &MergePart, failure: &CriterionResult) -> bool {
        let changes = self
            .snapshots()
            .and_then(|snapshots| snapshots.changes(&part.onto, &part.tree, "".as_ref()));
        changes.is_ok_and(|changes| alp_judge::adds_test_of(&changes, failure))
    }

    fn promises_on(&self, commit: &str) -> Result<Vec<(Promise, String)>> {
        upgrade::record_promises(self.gate, &self.checkout)?;
        promises_on(&self.gate.runs.store, &self.checkout, commit)
    }

    fn record_promise(&self, promise: &Promise) -> Result<()> {
        self.gate.runs.store.put_promise(promise)
    }

    fn judgement_of(&self, commit: &str) -> Result<Option<Judgement>> {
        self.gate.runs.store.judgement(Subject::Commit(commit))
    }

    fn record_judgement(&self, commit: &str, judgement: &Judgement) -> Result<()> {
        self.gate
            .runs
            .store
            .put_judgement(Subject::Commit(commit), judgement)
    }

    fn record_merge(&self, work: &Work, results: &[CriterionResult], failures: &[String]) {
        self.uncommitted.borrow_mut().remove(&key_of(work));
        self.merges
            .borrow_mut()
            .extend(self.landing_run(work).map(|landing_run| MergeRecord {
                dir: landing_run.run.dir.clone(),
                hop: work.hop,
                results: results.to_vec(),
                failures: failures.to_vec(),
            }));
    }

    fn warn(&self, text: String) {
        (self.on_event)(Event::Warning(text));
    }
}
