//! Running a line's checks, and finding the work that broke one.

use alp_model::action::{Action, CheckList, StepKey};
use alp_model::criterion::CriterionVerdict;
use alp_model::judgement::{Judgement, KeyedResult};
use alp_model::queue::Setback;
use anyhow::Result;

use super::{Line, MergedWork, Refusal};
use crate::blame;
use crate::required_lists::{self, RequiredList};

/// A list that fails from `place` on.
struct FailingList<'d> {
    required_list: &'d RequiredList<'d>,
    place: usize,
    failures: Vec<KeyedResult>,
    /// True if the list passed on a second run, but the test that failed is one that the work at `place` adds.
    is_flaky: bool,
}

impl Line<'_> {
    /// Why the last tree fails `list`, if it does so twice.
    pub(crate) fn failure_of(&self, list: &CheckList) -> Result<Option<String>> {
        let lists = std::slice::from_ref(list);
        let required = required_lists::own("every task", lists, &Default::default(), 0);
        let failures = self.first_broken(&required)?.map(|broken| broken.failures);
        Ok(failures.map(|failures| {
            Vec::from_iter(failures.iter().flat_map(|keyed| keyed.result.reasons())).join("; ")
        }))
    }

    pub(super) fn evaluate(&mut self, before: usize) -> Result<Option<Refusal>> {
        for index in before..self.len() {
            let MergedWork { work, part, .. } = &self.entries[index];
            let promised = self.promised_before(index + 1);
            let lists = Vec::from_iter(
                promised
                    .iter()
                    .map(|required_list| (required_list.task, required_list.list)),
            );
            let results = self.backend.evaluate(work, part, self.tip(), &lists)?;
            let judgement = Judgement::of(&results, &[]);
            let failures = judgement.obstacles().filter(|keyed| {
                !keyed
                    .names()
                    .iter()
                    .all(|name| work.waived().contains(name))
            });
            let failures = Vec::from_iter(failures.cloned());
            if !failures.is_empty() {
                let setback = blame::of_results(&work.work().task, &failures);
                // Report a broken promise first, if there is one: it helps the worker more than an evaluator's finding.
                if let Some(refusal) = self.hold_to(Self::promised)? {
                    return Ok(Some(refusal));
                }
                return Ok(Some(self.refuse(index + 1, setback, &failures)));
            }
            self.entries[index].evaluated = results;
        }
        Ok(None)
    }

    /// Runs the lists that `asked` returns on the line's last tree. Stops at the first list that fails, and bisects only that list.
    pub(super) fn hold_to(
        &mut self,
        asked: impl Fn(&Self) -> Vec<RequiredList<'_>>,
    ) -> Result<Option<Refusal>> {
        loop {
            let required = asked(self);
            let Some(FailingList {
                required_list,
                place,
                failures,
                is_flaky,
            }) = self.first_broken(&required)?
            else {
                return Ok(None);
            };
            if is_flaky {
                let setback = blame::of_new_flake(required_list, &failures);
                return Ok(Some(self.refuse(place, setback, &failures)));
            }
            let keys = Vec::from_iter(failures.iter().filter_map(|keyed| keyed.key.clone()));
            let mut setback = blame::of_list(required_list, &failures);
            let reasons =
                Vec::from_iter(failures.iter().flat_map(|keyed| keyed.result.reasons())).join("; ");
            let had_passed = self.forget(place, &keys) && place == required_list.since;
            let task = required_list.task;
            if place == 0 && required_list.is_excusable && !setback.is_unknown {
                let excuse = format!(
                    "the branch already fails a criterion of {task}, so no new work is held to it: {reasons}"
                );
                self.backend.warn(excuse.clone());
                self.excuses.push(excuse);
                self.excused.extend(keys);
                continue;
            } else if place == 0 {
                setback.reasons = vec![format!(
                    "the branch itself fails a criterion of {task}: {reasons}"
                )];
            } else if had_passed {
                setback.reasons = vec![format!(
                    "a criterion of {task} fails on a tree on which it has passed: {reasons}"
                )];
            }
            setback.is_unknown |= place == 0 || had_passed;
            setback.is_race = self.entries[..place]
                .last()
                .is_some_and(|entry| entry.part.onto != entry.work.work().base);
            self.watched.extend(keys);
            return Ok(Some(self.refuse(place, setback, &failures)));
        }
    }

    fn first_broken<'d>(
        &self,
        required: &'d [RequiredList<'d>],
    ) -> Result<Option<FailingList<'d>>> {
        for required_list in required {
            if self.has_passed(required_list, self.len()) {
                continue;
            }
            let Some(first) = self.run(required_list, self.len())? else {
                continue;
            };
            let confirmed = blame::first_failure(required_list.since, self.len(), |place| {
                self.run(required_list, place)
            })?;
            let is_flaky = confirmed.is_none();
            let by_author = || Some((self.author_of(&first)?, first.clone()));
            if let Some((place, failures)) = confirmed.or_else(by_author) {
                return Ok(Some(FailingList {
                    required_list,
                    place,
                    failures,
                    is_flaky,
                }));
            }
            for KeyedResult { result, .. } in &first {
                let whose = format!("the criterion {} of {}", result.ac_id, required_list.task);
                let flake = result.as_flake(&whose);
                self.backend.warn(flake.to_string());
                let last = self.entries.last().map(|entry| &entry.work.work().run);
                self.flakes
                    .borrow_mut()
                    .extend(last.map(|run| (run.clone(), flake)));
            }
        }
        Ok(None)
    }

    /// The place of the work that added a test which `failures` name.
    fn author_of(&self, failures: &[KeyedResult]) -> Option<usize> {
        let has_added = |entry: &MergedWork| {
            let mut results = failures.iter().map(|keyed| &keyed.result);
            results.any(|result| self.backend.adds_test_of(&entry.part, result))
        };
        Some(self.entries.iter().position(has_added)? + 1)
    }

    /// Blames the work at `place`, and cuts the line before it. If `place` is the base, no work is blamed and the line is emptied.
    fn refuse(&mut self, place: usize, setback: Setback, failures: &[KeyedResult]) -> Refusal {
        let results = Vec::from_iter(failures.iter().map(|keyed| keyed.result.clone()));
        let at_fault = place.checked_sub(1);
        for entry in &self.entries[at_fault.map_or(0..self.len(), |index| index..place)] {
            self.backend
                .record_merge(entry.work.work(), &results, &setback.failures);
        }
        let refusal = Refusal::of(at_fault.map(|index| &self.entries[index].work), setback);
        self.end_before(at_fault.unwrap_or(0));
        refusal
    }

    /// Runs the list on the tree at `place`. Returns the counted steps that did not pass, if any.
    fn run(&self, required_list: &RequiredList, place: usize) -> Result<Option<Vec<KeyedResult>>> {
        let action = Action {
            tree: self.tree_at(place).clone(),
            head: Some(self.head_at(place).to_owned()),
            dependencies_of: None,
            checks: required_list.to_run(),
        };
        let results = self.backend.check(&action)?;
        let keyed = action.checks.keys().iter().cloned().zip(results);
        let judgement = Judgement {
            tree: Some(action.tree.clone()),
            results: keyed
                .map(|(key, result)| KeyedResult {
                    key: Some(key),
                    result,
                })
                .collect(),
            ..Judgement::default()
        };
        self.learn(&judgement);
        let counted = Judgement {
            results: required_list
                .counted
                .iter()
                .filter_map(|step| judgement.results.get(*step).cloned())
                .collect(),
            ..Judgement::default()
        };
        anyhow::ensure!(
            counted.results.len() == required_list.counted.len(),
            "a check gave no result"
        );
        Ok((!counted.is_pass()).then(|| counted.obstacles().cloned().collect()))
    }

    pub(super) fn learn(&self, judgement: &Judgement) {
        let Some(tree) = judgement.tree.clone() else {
            return;
        };
        let passes = judgement
            .results
            .iter()
            .filter(|keyed| keyed.result.verdict == CriterionVerdict::Pass);
        let passes = passes.filter_map(|keyed| Some((keyed.key.clone()?, keyed.result.clone())));
        self.passed
            .borrow_mut()
            .entry(tree)
            .or_default()
            .extend(passes);
    }

    /// Forgets that `keys` passed at `place`. Returns whether all of them had passed there.
    fn forget(&self, place: usize, keys: &[StepKey]) -> bool {
        let mut passed = self.passed.borrow_mut();
        let passed = passed.entry(self.tree_at(place).clone()).or_default();
        keys.iter()
            .filter(|key| passed.remove(key).is_some())
            .count()
            == keys.len()
    }

    pub(super) fn has_passed(&self, required_list: &RequiredList, place: usize) -> bool {
        let passed = self.passed.borrow();
        passed
            .get(self.tree_at(place))
            .is_some_and(|passed| required_list.keys().all(|key| passed.contains_key(key)))
    }
}
