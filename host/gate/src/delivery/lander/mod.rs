//! The real [`alp_land::LandingBackend`]: the user's repository, the record, and this machine's sandboxes.

mod backend;
mod branch;
mod checks;
mod history;
mod tick;

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use alp_land::{Accepted, Work};
use alp_model::action::{ActionResult, StepKey};
use alp_model::criterion::CriterionResult;
use alp_model::ids::TreeId;
use alp_model::promise::{Promise, found_in};
use alp_model::run::{Hop, Run};
use alp_model::text::{head, path_to_text, sha256};
use alp_report::directory::SNAPSHOTS;
use alp_store::{Store, Subject};
use alp_workspace::{Checkout, Snapshots};
use anyhow::{Context as _, Result};

pub use self::branch::QueueBranch;
pub use self::checks::earlier_proof;
use super::BranchContents;
use crate::context::Context;
use crate::load::LoadedTask;
use crate::{Gate, OnEvent, Request, isolation, upgrade};

pub struct Lander<'a> {
    gate: Gate<'a>,
    checkout: Checkout,
    /// The directory that stores the merged trees.
    store: PathBuf,
    /// The ref below which the new commits are pinned.
    pins: String,
    /// In a queue, work that changes nothing gets an empty commit, so that the branch shows that it has landed.
    is_of_queue: bool,
    on_event: OnEvent<'a>,
    /// `members` is the accepted work, and `uncommitted` the work that is merged but not committed. Both are keyed by run and hop.
    landing_runs: RefCell<HashMap<(String, usize), Rc<LandingRun>>>,
    uncommitted: RefCell<BTreeSet<(String, usize)>>,
    /// The paths hidden from the most recently accepted run. In a queue they include those of every earlier run.
    hidden: RefCell<Vec<PathBuf>>,
    /// The results that an evaluator may yet ask for, by tree and by each list's last key.
    recent: RefCell<HashMap<(TreeId, Option<StepKey>), ActionResult>>,
    merges: RefCell<Vec<MergeRecord>>,
    no_sandbox: bool,
}

struct LandingRun {
    run: Run,
    request: Request,
    loaded: LoadedTask,
    /// The first hop that no commit covers yet.
    first_untold: usize,
}

/// How one hop's work did on a merge.
struct MergeRecord {
    dir: PathBuf,
    hop: usize,
    results: Vec<CriterionResult>,
    failures: Vec<String>,
}

impl MergeRecord {
    fn put_on(self, run: &mut Run) {
        if let Some(hop) = run.hops.get_mut(self.hop) {
            hop.merged = self.results;
            hop.failed_on_merge = self.failures;
        }
    }
}

/// Unpins a single run's commits: by now a branch or a bundle has them, or they are not needed.
impl Drop for Lander<'_> {
    fn drop(&mut self) {
        if !self.is_of_queue && !self.landing_runs.get_mut().is_empty() {
            let _ = self.unpin(|_| true);
        }
    }
}

fn key_of(work: &Work) -> (String, usize) {
    (work.run.clone(), work.hop)
}

/// The runs whose work `branch` has, each with its commit. Commits that `since` has are not read.
pub fn landed_in(
    store: &Store,
    checkout: &Checkout,
    branch: &str,
    since: Option<&str>,
) -> Result<HashMap<String, String>> {
    let landed = BranchContents::of(store, checkout, branch, since)?.landed;
    let commits = landed.into_iter().map(|(run, (_, commit))| (run, commit));
    Ok(commits.collect())
}

/// The promises of the history of `commit`, oldest first, each with its own commit.
pub fn promises_on(
    store: &Store,
    checkout: &Checkout,
    commit: &str,
) -> Result<Vec<(Promise, String)>> {
    let known = store.promises()?;
    let history = match known.is_empty() {
        true => Vec::new(),
        false => checkout.history(commit, None)?,
    };
    let found = found_in(&history, &known).into_iter();
    Ok(found
        .map(|(promise, commit)| (promise.clone(), commit))
        .collect())
}

impl<'a> Lander<'a> {
    /// `owner` is the directory of the run or the queue that lands, and `store` a directory for merged trees.
    pub fn new(
        gate: Gate<'a>,
        checkout: &Checkout,
        owner: &Path,
        store: &Path,
        no_sandbox: bool,
        on_event: OnEvent<'a>,
    ) -> Self {
        Self {
            gate,
            checkout: checkout.clone(),
            store: store.to_owned(),
            pins: format!(
                "refs/alp/unlanded/{}",
                head(&sha256(path_to_text(owner)), 16)
            ),
            is_of_queue: false,
            on_event,
            landing_runs: RefCell::default(),
            uncommitted: RefCell::default(),
            hidden: RefCell::default(),
            recent: RefCell::default(),
            merges: RefCell::default(),
            no_sandbox,
        }
    }

    /// The hop at `index` as work that may land. None unless its judgement is a pass or a person has accepted it.
    pub fn accept(&self, run: &Run, index: usize) -> Result<Option<Accepted>> {
        let request = self.gate.request_of(run)?;
        let context = self.context(request.clone());
        let loaded = context.load(index)?;
        let hop = &run.hops[index];
        let worktree = run.worktree.as_ref().context("the run has no worktree")?;
        let applied = worktree
            .applied
            .clone()
            .filter(|_| index == worktree.applied_hops);
        let reviews = hop.stage2.iter();
        let demonstrations = reviews.flat_map(|review| review.promised(&loaded.environment));
        let work = Work {
            run: run.chain_id.clone(),
            hop: index,
            task: hop.task_id.clone(),
            base: applied.map_or_else(|| isolation::base_of(run, index), Ok)?,
            tree: hop.tree().context("the run has no snapshot of its work")?,
            lists: [loaded.lists(), Vec::from_iter(demonstrations)].concat(),
            is_followed: index + 1 < run.accepted_hops(),
        };
        let judgement = match hop.attempts.last() {
            Some(attempt) => self
                .gate
                .runs
                .store
                .judgement(Subject::Attempt(&attempt.dir))?,
            None => None,
        };
        let is_current = |stored: &alp_model::judgement::Judgement| {
            stored.tree.as_ref() == hop.attempts.last().and_then(|attempt| attempt.tree())
        };
        let judgement = judgement
            .filter(is_current)
            .unwrap_or_else(|| upgrade::judgement_of(hop, &loaded));
        *self.hidden.borrow_mut() = context.hidden(&loaded.checkout);
        let is_first = index <= run.first_own_hop().max(worktree.applied_hops);
        let first_untold = if is_first {
            worktree.applied_hops.min(index)
        } else {
            index
        };
        self.landing_runs.borrow_mut().insert(
            key_of(&work),
            Rc::new(LandingRun {
                run: run.clone(),
                request,
                loaded,
                first_untold,
            }),
        );
        Ok(match &hop.decision {
            _ if !hop.stands() => None,
            Some(decision) => Accepted::by_person(work, decision, judgement, &hop.waived_on_merge),
            None => Accepted::by_judge(work, judgement),
        })
    }

    /// Adds to `run` how its hops did on their merges.
    pub(crate) fn put_merges_on(&self, run: &mut Run) {
        self.merges
            .take()
            .into_iter()
            .for_each(|merge| merge.put_on(run));
    }

    /// Unpins each new commit for which `is_done` is true, so that git may prune it if no other ref has it.
    pub(crate) fn unpin(&self, is_done: impl Fn(&str) -> bool) -> Result<()> {
        let pinned = self.checkout.pinned(&self.pins)?;
        pinned
            .iter()
            .filter(|commit| is_done(commit))
            .try_for_each(|commit| self.checkout.unpin(&self.pins, commit))
    }

    fn context(&self, request: Request) -> Context<'a> {
        self.gate.context(request, self.on_event)
    }

    fn landing_run(&self, work: &Work) -> Result<Rc<LandingRun>> {
        self.landing_runs
            .borrow()
            .get(&key_of(work))
            .cloned()
            .context("the work was never accepted")
    }

    /// Opens the merged trees, and the snapshots of work that is not yet committed to the user's repository.
    fn snapshots(&self) -> Result<Snapshots> {
        let landing_runs = self.landing_runs.borrow();
        let uncommitted = self.uncommitted.borrow();
        let hops = uncommitted
            .iter()
            .filter_map(|key| landing_runs.get(key))
            .flat_map(|landing_run| &landing_run.run.hops);
        let stores = BTreeSet::from_iter(hops.map(|hop: &Hop| hop.dir.join(SNAPSHOTS)));
        Snapshots::open(&self.checkout, &self.store, &Vec::from_iter(stores))
    }
}
