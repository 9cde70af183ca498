//! The repository, the record and the checks, as landing reaches them.

use std::path::PathBuf;

use alp_model::action::{Action, CheckList};
use alp_model::criterion::CriterionResult;
use alp_model::ids::TreeId;
use alp_model::judgement::Judgement;
use alp_model::promise::{Commit, Promise};
use alp_model::queue::Setback;
use anyhow::Result;

use crate::{Accepted, Work};

/// One work's part of a merge.
#[derive(Clone, Debug)]
pub struct MergePart {
    /// The tree without the work, and with it.
    pub onto: TreeId,
    pub tree: TreeId,
    /// The tree that the checks ran on. In a batch it also contains the batch's later work.
    pub judged: TreeId,
}

/// A repository, alp's record of it, and the judge.
pub trait LandingBackend {
    fn tree_of(&self, commit: &str) -> Result<TreeId>;

    /// `onto` with the work's changes, and the paths at which the two conflict.
    fn merge(&self, work: &Work, onto: &TreeId) -> Result<(TreeId, Vec<PathBuf>)>;

    /// Makes the commits from `parent` to the part's tree, and keeps git from pruning them. Oldest first.
    fn commit(&self, work: &Work, part: &MergePart, parent: &str) -> Result<Vec<Commit>>;

    /// Has an executor run the action now, and gives one result for each step. An error means that landing must stop.
    fn check(&self, action: &Action) -> Result<Vec<CriterionResult>>;

    /// Judges the work's own changes on everything but commands: its evaluators, its path rules, and that it weakens
    /// none of the lists that other tasks have `promised`.
    fn evaluate(
        &self,
        work: &Accepted,
        part: &MergePart,
        head: &str,
        promised: &[(&str, &CheckList)],
    ) -> Result<Vec<CriterionResult>>;

    /// Fails if the machine caused `setback`, as a full disk does. Landing then stops, and no work is blamed.
    fn stop_if_machine_caused(&self, setback: &Setback) -> Result<()>;

    /// Whether `failure` names a test that this part adds.
    fn adds_test_of(&self, part: &MergePart, failure: &CriterionResult) -> bool;

    /// The promises of that commit's history, oldest first, each with its commit.
    fn promises_on(&self, commit: &str) -> Result<Vec<(Promise, String)>>;

    /// Stores the promise. It is on disk when this returns, and so before any branch has its commits.
    fn record_promise(&self, promise: &Promise) -> Result<()>;

    fn judgement_of(&self, commit: &str) -> Result<Option<Judgement>>;

    fn record_judgement(&self, commit: &str, judgement: &Judgement) -> Result<()>;

    /// Stores in the work's record its results on a merge, and the names of what failed there.
    fn record_merge(&self, work: &Work, results: &[CriterionResult], failures: &[String]);

    fn warn(&self, text: String);
}
