//! Runs the same checks on the base and on the work, to find evidence that the work changed the behaviour.

use std::collections::{BTreeMap, HashSet};

use alp_engine::Scratch;
use alp_model::action::{
    Action, CheckEnvironment, CheckList, CheckStep, Executor, Ran, StepEnding, StepKey, StepResult,
};
use alp_model::evaluation::{Finding, Note, NoteKind};
use alp_model::ids::TreeId;
use alp_model::promise::Promise;
use alp_model::proof::is_named_like_a_test;
use alp_model::text::excerpt;
use alp_workspace::{GitState, Repository, Snapshots};
use anyhow::Result;

use crate::candidate_tree::CandidateTree;
use crate::executor::SandboxExecutor;
use crate::memory::{CachingExecutor, Lifetime};
use crate::{Judge, Origin};

/// How many of earlier tasks' demonstration scripts are run on new work, newest first.
const MOST_DEMONSTRATIONS: usize = 200;

pub struct Comparison<'a> {
    pub(crate) judge: Judge<'a>,
    pub(crate) sides: ComparedTrees<'a>,
    _cache_layers: Option<Scratch>,
}

pub struct ComparedTrees<'a> {
    pub snapshots: &'a Snapshots,
    pub base: TreeId,
    pub work: TreeId,
    /// The commit that the work started from.
    pub start: Option<&'a str>,
    /// The repository in which the work was done. A merged tree has none.
    pub workers: Option<&'a Repository>,
}

fn has_passed(ran: &Ran) -> bool {
    ran.as_ref()
        .is_ok_and(|ran| ran.ending == StepEnding::Exited(0))
}

fn has_failed(ran: &Ran) -> bool {
    let failed = |ran: &StepResult| matches!(ran.ending, StepEnding::Exited(code) if code != 0);
    ran.as_ref().is_ok_and(failed)
}

impl<'a> ComparedTrees<'a> {
    /// A git state that has none of the worker's commits or staged changes.
    pub(crate) fn clean_state(&self) -> GitState<'a> {
        let users = GitState::AsIn(&self.snapshots.checkout.repository);
        self.start.map_or(users, GitState::CleanAt)
    }
}

impl<'a> Comparison<'a> {
    pub fn new(judge: &Judge<'a>, sides: ComparedTrees<'a>) -> Self {
        let layers = Scratch::create(&judge.engine.home).ok();
        let mut judge = judge.clone();
        judge.confinement.cache_layers = layers.as_ref().map(|layers| layers.path().to_owned());
        Self {
            judge,
            sides,
            _cache_layers: layers,
        }
    }

    /// Runs `checks` on the base. With `may_recall`, the tasks of a queue reuse one cached result.
    pub(crate) fn on_base(&self, checks: &CheckList, may_recall: bool) -> Vec<Ran> {
        // Share no cache with the work's checks, or they could use the base's build output as their own.
        let mut judge = self.judge.clone();
        judge.confinement.cache_layers = None;
        let state = self.sides.clean_state();
        self.run(&judge, checks, &self.sides.base, state, may_recall)
    }

    /// Runs `checks` on `tree`, which is the work's tree or one derived from it.
    pub(crate) fn on_work(&self, checks: &CheckList, tree: &TreeId) -> Vec<Ran> {
        let state = self.sides.workers.map(GitState::AsIn);
        let state = state.unwrap_or(self.sides.clean_state());
        self.run(&self.judge, checks, tree, state, false)
    }

    fn run(
        &self,
        judge: &Judge,
        checks: &CheckList,
        tree: &TreeId,
        state: GitState,
        may_recall: bool,
    ) -> Vec<Ran> {
        let source = CandidateTree::of(&Origin::Tree(self.sides.snapshots, tree.clone(), state));
        let local = SandboxExecutor::on_views(judge, source.as_ref());
        let action = Action {
            tree: tree.clone(),
            head: None,
            dependencies_of: None,
            checks: checks.clone(),
        };
        let memory: CachingExecutor = judge.memory(&local, source.as_ref(), Lifetime::Queue);
        let executor: &dyn Executor = if may_recall { &memory } else { &local };
        executor.run(&action, &mut |_| {}).steps
    }

    /// Returns those of `lists` that fail twice on the base, each cut off after its failing step. All of them passed on the work.
    /// To save runs, it skips trailing steps that are `known_to_pass` on the base, or were `probed` and not seen to fail there.
    pub fn failing_on_base(
        &self,
        lists: &[CheckList],
        known_to_pass: &HashSet<StepKey>,
        probed: &BTreeMap<String, bool>,
    ) -> Vec<CheckList> {
        let failing = |list: &CheckList| {
            let is_open = |(step, key): (&CheckStep, &StepKey)| {
                !known_to_pass.contains(key) && probed.get(&step.id) != Some(&false)
            };
            let list = list.first(list.steps().iter().zip(list.keys()).rposition(is_open)? + 1);
            let place = self.on_base(&list, true).iter().position(has_failed)?;
            let list = list.first(place + 1);
            has_failed(self.on_base(&list, false).last()?).then_some(list)
        };
        lists.iter().filter_map(failing).collect()
    }

    /// Whether `checks` pass on the work with the base's tests, so that the pass does not depend on tests that the worker wrote.
    pub fn passes_without_own_tests(&self, checks: &CheckList) -> Result<bool> {
        let ComparedTrees {
            snapshots,
            base,
            work,
            ..
        } = &self.sides;
        let mut tests = snapshots.differences(base, work)?;
        let script = checks
            .steps()
            .last()
            .and_then(|step| alp_shell::deciding_script(&step.run));
        let script = script.map(|script| checks.environment().directory.join(script));
        tests.retain(|path| is_named_like_a_test(path) || Some(path) == script.as_ref());
        if tests.is_empty() {
            return Ok(true);
        }
        let tree = snapshots.with_paths_of(work, base, &tests)?;
        Ok(self.on_work(checks, &tree).last().is_some_and(has_passed))
    }

    /// Returns a note for each demonstration script of an earlier task that passes on the base and fails on the work.
    pub fn changed_expectations(&self, promises: &[Promise]) -> Vec<Note> {
        let mut groups = Vec::<(&CheckEnvironment, Vec<(&str, &CheckStep)>)>::new();
        let lists = promises.iter().rev().flat_map(|promise| {
            let lists = promise.lists.iter();
            lists.map(move |list| (&*promise.task, list))
        });
        let steps = lists.filter_map(|(task, list)| {
            let step = list.steps().first().filter(|step| step.is_reviewers())?;
            Some((list.environment(), (task, step)))
        });
        for (environment, step) in steps.take(MOST_DEMONSTRATIONS) {
            match groups.iter_mut().find(|group| group.0 == environment) {
                Some(group) => group.1.push(step),
                None => groups.push((environment, vec![step])),
            }
        }
        let broken = groups
            .into_iter()
            .flat_map(|(environment, steps)| self.newly_broken(environment, steps));
        let note = |(task, step): (&str, &CheckStep)| Note {
            kind: NoteKind::ChangedExpectation,
            finding: Finding::new(format!(
                "the task {task} was shown to do this, and its script now fails: {}",
                excerpt(&step.text, 300)
            )),
        };
        broken.map(note).collect()
    }

    /// Returns the steps that pass on the base and fail on the work. They share a view for speed, and suspects then run alone.
    fn newly_broken<'s>(
        &self,
        environment: &CheckEnvironment,
        mut steps: Vec<(&'s str, &'s CheckStep)>,
    ) -> Vec<(&'s str, &'s CheckStep)> {
        let list = |steps: &[(&str, &CheckStep)]| {
            let steps = steps.iter().map(|(_, step)| (*step).clone());
            CheckList::new(environment.clone(), steps.collect())
        };
        let mut ran = self.on_work(&list(&steps), &self.sides.work).into_iter();
        steps.retain(|_| ran.next().is_some_and(|ran| !has_passed(&ran)));
        if !steps.is_empty() {
            let mut ran = self.on_base(&list(&steps), true).into_iter();
            steps.retain(|_| ran.next().is_some_and(|ran| has_passed(&ran)));
        }
        steps.retain(|step| {
            let alone = self.on_work(&list(&[*step]), &self.sides.work);
            !alone.iter().all(has_passed)
        });
        steps
    }
}
