//! A base commit and an ordered list of accepted work. A branch's next tip is derived from the two.

mod checking;
mod required;

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use alp_model::Error;
use alp_model::action::StepKey;
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::Finding;
use alp_model::ids::TreeId;
use alp_model::judgement::{Judgement, KeyedResult};
use alp_model::promise::Promise;
use alp_model::queue::Setback;
use alp_model::text::listed;
use anyhow::Result;

use crate::{Accepted, LandingBackend, MergePart};

/// A base commit and the work merged onto it. A "place" in the line is 0 for the base, 1 for the first work, and so on.
pub struct Line<'a> {
    backend: &'a dyn LandingBackend,
    /// The commit and its tree.
    base: (String, TreeId),
    /// The promises of the base's history, oldest first, each with its commit.
    inherited: Vec<(Promise, String)>,
    entries: Vec<MergedWork>,
    /// The runs whose promises are never excused.
    required: HashSet<String>,
    /// Steps that other runs promised and that the base already fails. New work need not pass them.
    excused: HashSet<StepKey>,
    excuses: Vec<String>,
    /// Steps that some work has broken before. New work must pass them as soon as it is added.
    watched: HashSet<StepKey>,
    passed: RefCell<HashMap<TreeId, HashMap<StepKey, CriterionResult>>>,
    /// The flaky failures seen so far, each with the run whose work was last in the line at the time.
    flakes: RefCell<Vec<(String, Finding)>>,
}

struct MergedWork {
    work: Accepted,
    part: MergePart,
    /// Its evaluators' results on the merge.
    evaluated: Vec<CriterionResult>,
    /// Set once the work is committed: its promise and its last commit.
    committed: Option<(Promise, String)>,
}

/// A commit whose tree has passed every promise of its history. A branch moves to no other.
#[derive(Clone, Debug, PartialEq)]
pub struct Verified {
    commit: String,
    new_commits: usize,
    excuses: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Refusal {
    /// The run whose work is at fault. None if the base is.
    pub run: Option<String>,
    pub conflicts: Vec<PathBuf>,
    pub setback: Box<Setback>,
    /// Why the work could not be merged or committed at all.
    pub error: Option<Box<Error>>,
}

impl Verified {
    pub fn commit(&self) -> &str {
        &self.commit
    }

    pub fn new_commits(&self) -> usize {
        self.new_commits
    }

    /// One message for each promise of another run that was skipped because the base already broke it.
    pub fn excuses(&self) -> &[String] {
        &self.excuses
    }
}

impl Refusal {
    fn of(work: Option<&Accepted>, setback: Setback) -> Self {
        Self {
            run: work.map(|work| work.work().run.clone()),
            conflicts: Vec::new(),
            setback: Box::new(setback),
            error: None,
        }
    }

    fn of_error(work: &Accepted, error: &anyhow::Error) -> Self {
        let error = Error::of(error.as_ref());
        let setback = Setback::unknown(error.to_string());
        Self {
            error: Some(Box::new(error)),
            ..Self::of(Some(work), setback)
        }
    }
}

impl<'a> Line<'a> {
    pub fn on(backend: &'a dyn LandingBackend, base: &str) -> Result<Self> {
        let line = Self {
            inherited: backend.promises_on(base)?,
            ..Self::bare(backend, base, backend.tree_of(base)?)
        };
        backend
            .judgement_of(base)?
            .iter()
            .for_each(|judgement| line.learn(judgement));
        Ok(line)
    }

    /// A line that inherits no promises, for work that goes to no branch. Its checks see `head` as git's HEAD.
    pub fn bare(backend: &'a dyn LandingBackend, head: &str, tree: TreeId) -> Self {
        Self {
            backend,
            base: (head.to_owned(), tree),
            inherited: Vec::new(),
            entries: Vec::new(),
            required: HashSet::new(),
            excused: HashSet::new(),
            excuses: Vec::new(),
            watched: HashSet::new(),
            passed: RefCell::default(),
            flakes: RefCell::default(),
        }
    }

    pub fn require(&mut self, runs: impl Iterator<Item = String>) {
        self.required.extend(runs);
    }

    /// Starts again on another base, with no work.
    pub(crate) fn restart(&mut self, base: &str) -> Result<()> {
        let new = Self::on(self.backend, base)?;
        *self = Self {
            required: std::mem::take(&mut self.required),
            watched: std::mem::take(&mut self.watched),
            ..new
        };
        Ok(())
    }

    pub(crate) fn base(&self) -> &str {
        &self.base.0
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.len()
    }

    pub(crate) fn take_flakes(&self) -> Vec<(String, Finding)> {
        self.flakes.take()
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.entries.truncate(len);
    }

    /// The last commit.
    pub(crate) fn tip(&self) -> &str {
        self.head_at(self.len())
    }

    /// Each promise that the base has, with its commit.
    pub(crate) fn landed(&self) -> &[(Promise, String)] {
        &self.inherited
    }

    /// Makes the tip the base. Call once a branch has moved there.
    pub(crate) fn advance(&mut self) {
        self.base = (self.tip().to_owned(), self.tree_at(self.len()).clone());
        self.inherited
            .extend(self.entries.drain(..).filter_map(|entry| entry.committed));
        self.passed.get_mut().retain(|tree, _| *tree == self.base.1);
    }

    fn tree_at(&self, place: usize) -> &TreeId {
        self.entries[..place]
            .last()
            .map_or(&self.base.1, |entry| &entry.part.tree)
    }

    fn head_at(&self, place: usize) -> &str {
        let mut commits = self.entries[..place]
            .iter()
            .rev()
            .filter_map(|entry| entry.committed.as_ref());
        commits.next().map_or(&self.base.0, |(_, commit)| commit)
    }

    /// Merges the works of `batch` onto the line up to the first conflict, and returns how many were merged. They must
    /// pass their own criteria on the merged tree. A refusal drops all of them from the line, and cuts the line before
    /// the work at fault.
    pub fn add(&mut self, batch: &[Accepted]) -> Result<Result<usize, Refusal>> {
        let before = self.len();
        for work in batch {
            match self.merge(work) {
                Ok(()) => {}
                Err(refusal) if self.len() == before => return Ok(Err(refusal)),
                // Don't refuse this work yet: the earlier work of the batch that it conflicts with may still fail.
                Err(_) => break,
            }
        }
        let judged = self.tree_at(self.len()).clone();
        self.entries[before..]
            .iter_mut()
            .for_each(|entry| entry.part.judged = judged.clone());
        let refusal = match self.hold_to(|line| line.asked_of_newcomers(before))? {
            None => self.evaluate(before)?,
            refusal => refusal,
        };
        if refusal.is_some() {
            self.truncate(before);
        }
        Ok(refusal.map_or_else(|| Ok(self.len() - before), Err))
    }

    fn merge(&mut self, work: &Accepted) -> Result<(), Refusal> {
        let onto = self.tree_at(self.len()).clone();
        let merged = self.backend.merge(work.work(), &onto);
        let (tree, conflicts) = merged.map_err(|error| Refusal::of_error(work, &error))?;
        if !conflicts.is_empty() {
            let reasons = vec![format!(
                "it conflicts with the branch in {}",
                listed(&conflicts, 10)
            )];
            return Err(Refusal {
                conflicts,
                ..Refusal::of(
                    Some(work),
                    Setback {
                        reasons,
                        is_race: true,
                        ..Setback::default()
                    },
                )
            });
        }
        work.judgement()
            .into_iter()
            .for_each(|judgement| self.learn(judgement));
        self.entries.push(MergedWork {
            work: work.clone(),
            part: MergePart {
                onto,
                judged: tree.clone(),
                tree,
            },
            evaluated: Vec::new(),
            committed: None,
        });
        Ok(())
    }

    /// Commits the work that is not committed yet. On a refusal the line ends before the work at fault.
    pub(crate) fn commit(&mut self) -> Result<Result<(), Refusal>> {
        let first = self
            .entries
            .iter()
            .take_while(|entry| entry.committed.is_some())
            .count();
        for index in first..self.len() {
            let entry = &self.entries[index];
            let parent = self.head_at(index);
            let work = entry.work.work();
            let commits = match self.backend.commit(work, &entry.part, parent) {
                Ok(commits) => commits,
                Err(error) => {
                    let refusal = Refusal::of_error(&entry.work, &error);
                    self.end_before(index);
                    return Ok(Err(refusal));
                }
            };
            let last = commits
                .last()
                .map_or(parent, |commit| &commit.id)
                .to_owned();
            let promise = Promise {
                run: work.run.clone(),
                task: work.task.clone(),
                lists: if work.is_followed {
                    Vec::new()
                } else {
                    work.lists.clone()
                },
                waives: entry.work.waived().iter().cloned().collect(),
                commits,
                tree: Some(work.tree.clone()),
            };
            self.backend.record_promise(&promise)?;
            if work.tree != entry.part.judged || entry.work.judgement().is_none() {
                self.backend
                    .record_merge(work, &self.results_of(entry), &[]);
            }
            self.entries[index].committed = Some((promise, last));
        }
        Ok(Ok(()))
    }

    /// The results of the entry's own criteria on the merged tree.
    fn results_of(&self, entry: &MergedWork) -> Vec<CriterionResult> {
        let passed = self.passed.borrow();
        let steps = entry
            .work
            .work()
            .lists
            .iter()
            .flat_map(|list| list.steps().iter().zip(list.keys()));
        let commands = steps.filter_map(|(step, key)| {
            let result = passed.get(&entry.part.judged)?.get(key)?;
            Some(CriterionResult {
                ac_id: step.id.clone(),
                text: step.text.clone(),
                ..result.clone()
            })
        });
        commands.chain(entry.evaluated.iter().cloned()).collect()
    }

    /// How many lists `verify` would have to run.
    pub(crate) fn lists_to_verify(&self) -> usize {
        self.promised()
            .iter()
            .filter(|required_list| !self.has_passed(required_list, self.len()))
            .count()
    }

    /// Checks the last tree against every promise, and commits what is not committed yet. On a refusal the line ends
    /// before the work at fault.
    pub fn verify(&mut self) -> Result<Result<Verified, Refusal>> {
        if let Some(refusal) = self.hold_to(Self::promised)? {
            return Ok(Err(refusal));
        }
        if let Err(refusal) = self.commit()? {
            return Ok(Err(refusal));
        }
        let tree = self.tree_at(self.len());
        let passed = self.passed.borrow();
        let passes = passed.get(tree).into_iter().flatten();
        let judgement = Judgement {
            base: Some(self.base.1.clone()),
            tree: Some(tree.clone()),
            results: passes
                .map(|(key, result)| KeyedResult {
                    key: Some(key.clone()),
                    result: result.clone(),
                })
                .collect(),
            ..Judgement::default()
        };
        self.backend.record_judgement(self.tip(), &judgement)?;
        let promises = self
            .entries
            .iter()
            .filter_map(|entry| entry.committed.as_ref());
        Ok(Ok(Verified {
            commit: self.tip().to_owned(),
            new_commits: promises.map(|(promise, _)| promise.commits.len()).sum(),
            excuses: self.excuses.clone(),
        }))
    }

    /// Cuts the line before `index`. Earlier work of the same batch is dropped too, since it was judged only together
    /// with the rest.
    fn end_before(&mut self, index: usize) {
        let is_judged = |entry: &MergedWork| entry.part.judged == entry.part.tree;
        self.truncate(
            self.entries[..index]
                .iter()
                .rposition(is_judged)
                .map_or(0, |last| last + 1),
        );
    }
}
