//! Runs the trials that one check's probes need, as few as possible.

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use super::canary::{self, Plant};
use super::focus::Reach;
use super::runs::{Run, Runner};
use super::selection::Selection;
use super::{Case, Probe};
use crate::reports::{Report, Status, Test};
use crate::sides::is_inert;

/// After this many runs, the `reverted` probe runs only if it could give a finding.
const BUDGET: usize = 4;
const NO_CANARY: Canary = Canary::Silent("found no test to plant it in");

pub enum Canary {
    Caught,
    /// The check failed, but perhaps only because a formatter or a linter objects to the planted line.
    Unclear,
    /// Where the failure was planted, and the run that missed it.
    Missed(String, Run),
    /// Why the canary gave no result.
    Silent(&'static str),
}

pub struct Evidence {
    pub base: Run,
    /// The run on the work's tree. A test that failed only because of a planted failure is recorded as passed.
    pub after: Run,
    pub canary: Canary,
    /// The run of the old tests on the new source. `reverted` is the opposite: the new tests on the old source.
    pub base_tests: Option<Run>,
    pub reverted: Option<Run>,
    /// A run of only the added tests on the old source, made when `reverted` was skipped.
    pub new_tests_alone: Option<Run>,
    /// The tests that `base_tests` and `reverted` need to run. None stands for all.
    pub selection: Option<Selection>,
    /// Whether the reports of `base` and `after` also list only the selected tests.
    pub is_partial: bool,
    /// `after` was run with nothing planted.
    is_clean: bool,
}

impl Case<'_> {
    pub(super) fn undone(&self) -> Vec<File> {
        self.edits
            .iter()
            .filter(|edit| !self.may_change(&edit.undone.path))
            .map(|edit| edit.undone.clone())
            .collect()
    }

    pub(super) fn alone(&self) -> Vec<File> {
        self.edits.iter().map(|edit| edit.alone.clone()).collect()
    }

    fn plants(&self, base: &Report, selected: &Selection) -> Result<Vec<Plant>> {
        match self.wants(Probe::Canary) {
            true => canary::choose(self.patch, base, selected),
            false => Ok(Vec::new()),
        }
    }

    pub(super) fn gather(&self, runner: &Runner) -> Result<Evidence> {
        let mut evidence = self.base_and_work(runner)?;
        let undone = self.undone();
        let mut selection = evidence.selection.clone();
        let is_all = |count: usize| {
            count == self.patch.paths.len() && self.edits.iter().all(|edit| edit.is_whole)
        };
        let old_tests = Vec::from_iter(
            evidence
                .base
                .report
                .tests
                .iter()
                .filter(|(_, test)| {
                    test.ran() && selection.as_ref().is_none_or(|it| it.covers(test))
                })
                .map(|(id, _)| id),
        );
        let has_old_tests = selection.is_none() || !old_tests.is_empty();
        if !undone.is_empty() && has_old_tests && self.wants(Probe::BaseTests) {
            evidence.base_tests = Some(match is_all(undone.len()) {
                true => evidence.base.clone(),
                false => run_selected(runner, &mut selection, Side::After, undone, &old_tests)?,
            });
        }
        if is_all(self.edits.len()) && self.wants(Probe::Reverted) {
            evidence.reverted = Some(evidence.after.clone());
        } else if !self.edits.is_empty()
            && self.wants(Probe::Reverted)
            && (!evidence.base.passed || runner.count.get() < BUDGET)
        {
            let mut kept = old_tests;
            kept.retain(|id| evidence.after.report.tests.get(*id).is_some_and(Test::ran));
            evidence.reverted = Some(run_selected(
                runner,
                &mut selection,
                Side::Before,
                self.alone(),
                &kept,
            )?);
        }
        Ok(evidence)
    }

    /// Runs the check on the base and on the work. Runs only the tests that the change can affect, and falls back to all tests if
    /// a result is unexpected.
    fn base_and_work(&self, runner: &Runner) -> Result<Evidence> {
        let mut paths = self.patch.paths.iter();
        let runs_prose = paths.any(|path| is_inert(path) && runner.may_read(path));
        let selection = self.focus.selection.clone();
        let reach = self.focus.reach;
        let mut selection = selection.filter(|_| !runs_prose);
        if let Some(changed) = selection.as_ref().filter(|_| reach == Reach::Itself) {
            let plants = self.plants(&Report::default(), changed)?;
            if let Some(chosen) = changed.with_plants(&plants)
                && let Some(mut base) = runner.run_only(&chosen, Side::Before, Vec::new())?
            {
                // pytest fails when it selects no test, which happens on the base if every selected test is new. Count that as a
                // pass.
                let report = &base.report;
                base.passed |=
                    report.exists && report.count_ran() == 0 && report.unloadable.is_empty();
                if base.passed && !base.has_failed_test() {
                    match self.selected_work(runner, &base, chosen, &plants)? {
                        Some(evidence) => return Ok(evidence),
                        None => selection = None,
                    }
                }
            }
        }
        let base = runner.run(Side::Before, Vec::new(), false)?;
        if !base.passed || base.has_failed_test() {
            let paths = self.patch.facts.files(Side::Before)?;
            selection = selection.and_then(|it| it.with_failures(&base.report, &paths));
        }
        if let Some(changed) = selection.take_if(|_| reach < Reach::Suite) {
            let plants = self.plants(&base.report, &changed)?;
            if let Some(chosen) = changed.with_plants(&plants).filter(|_| base.report.exists)
                && let Some(evidence) = self.selected_work(runner, &base, chosen, &plants)?
            {
                return Ok(evidence);
            }
        }
        let mut evidence = self.whole_work(runner, base)?;
        let reports = [&evidence.base.report, &evidence.after.report];
        evidence.selection = selection
            .and_then(|it| it.with_plants(&[]))
            .filter(|it| it.is_listed_in(reports));
        Ok(evidence)
    }

    /// Runs the selected tests on the work. Returns `None` if a planted failure is missed, or another selected test fails or is
    /// unexpectedly missing.
    fn selected_work(
        &self,
        runner: &Runner,
        base: &Run,
        selection: Selection,
        plants: &[Plant],
    ) -> Result<Option<Evidence>> {
        let files = plants.iter().map(|plant| plant.file.clone()).collect();
        let Some(planted) = runner.run_only(&selection, Side::After, files)? else {
            return Ok(None);
        };
        let base = base.clone().only(&selection);
        let after = unplanted(&planted, plants);
        let statuses = Vec::from_iter(plants.iter().map(|plant| plant.status_in(&planted.report)));
        let is_caught = !planted.passed
            && planted.shows_mark
            && statuses.contains(&Some(Status::Failed))
            && !statuses.contains(&Some(Status::Passed));
        let is_accounted_for = |(id, test): (&String, &Test)| {
            !test.ran()
                || after.report.tests.get(id).is_some_and(Test::ran)
                || self.is_rewritten(test)
        };
        let is_as_expected = (is_caught || planted.passed && !self.wants(Probe::Canary))
            && !after.has_failed_test()
            && after.report.unloadable.is_empty()
            && base.report.tests.iter().all(is_accounted_for)
            && selection.is_listed_in([&base.report, &after.report]);
        let after = after.only(&selection);
        Ok(
            (is_as_expected && after.report.count_ran() > 0).then(|| Evidence {
                canary: if is_caught { Canary::Caught } else { NO_CANARY },
                selection: Some(selection),
                is_partial: true,
                ..Evidence::new(base, after, plants)
            }),
        )
    }

    fn is_rewritten(&self, test: &Test) -> bool {
        self.rewrites
            .iter()
            .any(|rewrite| test.is_called(&rewrite.name))
    }

    fn whole_work(&self, runner: &Runner, base: Run) -> Result<Evidence> {
        let plants = self.plants(&base.report, &Selection::default())?;
        let files = plants.iter().map(|plant| plant.file.clone()).collect();
        let planted = runner.run(Side::After, files, true)?;
        let was_cut_short = !base
            .report
            .tests
            .iter()
            .all(|(id, test)| planted.report.tests.contains_key(id) || self.is_rewritten(test));
        let mut evidence = Evidence::new(base, unplanted(&planted, &plants), &plants);
        if !planted.passed
            && (!planted.shows_mark || was_cut_short || evidence.after.has_failed_test())
        {
            evidence.confirm(runner)?;
        }
        if !evidence.after.passed {
            return Err(format!(
                "the check passes only where it first ran: {}",
                evidence.after.what
            )
            .into());
        }
        if !plants.is_empty() {
            evidence.canary = self.canary(runner, &plants, planted)?;
        }
        Ok(evidence)
    }

    /// Whether the planted failure is what failed the check. If the answer is to clear a change to the settings, the check must
    /// also pass with a harmless line in its place.
    fn was_the_cause(&self, runner: &Runner, plants: &[Plant], planted: &Run) -> Result<bool> {
        if !self.suspects_settings {
            let has_failed = |it: &Plant| it.status_in(&planted.report) == Some(Status::Failed);
            return Ok(planted.shows_mark || plants.iter().any(has_failed));
        }
        // Two runs stay free for `base-tests` and `reverted`.
        let has_room = runner.spare_trials() > 2;
        let files = plants.iter().map(Plant::harmless).collect();
        Ok(has_room && runner.run(Side::After, files, true)?.passed)
    }

    fn canary(&self, runner: &Runner, plants: &[Plant], planted: Run) -> Result<Canary> {
        let status = |plant: &Plant| plant.status_in(&planted.report);
        let survivor = plants
            .iter()
            .find(|plant| status(plant) == Some(Status::Passed));
        let Some(plant) = survivor.or(plants.first().filter(|_| planted.passed)) else {
            return Ok(match self.was_the_cause(runner, plants, &planted)? {
                true => Canary::Caught,
                false => Canary::Unclear,
            });
        };
        // A missed canary counts only if the same command reaches that test on the base, so plant it there too.
        let control = runner.run(
            Side::Before,
            plant.for_base(self.patch).into_iter().collect(),
            true,
        )?;
        let is_selected = control.shows_mark
            || status(plant) == Some(Status::Failed)
            || (status(plant).is_some() && control.could_not_load());
        let place = plant.test.as_ref().map_or(plant.path.clone(), |test| {
            format!("{} in {}", crate::excerpt(test), plant.path)
        });
        Ok(if is_selected {
            Canary::Missed(place, planted)
        } else {
            Canary::Silent("the command does not select the test that it was planted in")
        })
    }
}

/// Runs the selected tests. Clears the selection and runs all tests if an `expected` test does not run, or if the run fails with
/// no failing test, as it does under a coverage threshold.
fn run_selected(
    runner: &Runner,
    selection: &mut Option<Selection>,
    side: Side,
    edits: Vec<File>,
    expected: &[&String],
) -> Result<Run> {
    if let Some(selection) = selection
        && let Some(run) = runner.run_only(selection, side, edits.clone())?
    {
        let has_run = |id: &&String| run.report.tests.get(*id).is_some_and(Test::ran);
        if run.could_not_load()
            || (run.passed || run.has_failed_test()) && expected.iter().all(has_run)
        {
            return Ok(run);
        }
    }
    *selection = None;
    runner.run(side, edits, true)
}

fn unplanted(planted: &Run, plants: &[Plant]) -> Run {
    let mut report: Report = planted.report.clone();
    for test in report
        .tests
        .values_mut()
        .filter(|test| test.status == Status::Failed)
    {
        if plants.iter().any(|plant| {
            plant
                .test
                .as_ref()
                .is_some_and(|name| test.is(name, &plant.path))
        }) {
            test.status = Status::Passed;
        }
    }
    let remark = match planted.passed || plants.is_empty() {
        true => "",
        false => ", with the canary planted",
    };
    Run {
        passed: planted.passed || !plants.is_empty(),
        report,
        what: format!("{}{remark}", planted.what),
        ..planted.clone()
    }
}

impl Evidence {
    fn new(base: Run, after: Run, plants: &[Plant]) -> Self {
        Self {
            base,
            after,
            canary: NO_CANARY,
            base_tests: None,
            reverted: None,
            new_tests_alone: None,
            selection: None,
            is_partial: false,
            is_clean: plants.is_empty(),
        }
    }

    /// Runs all the tests. If the earlier runs were partial, keeps only the selected tests in the report.
    pub fn run_again(&self, runner: &Runner, side: Side) -> Result<Run> {
        let run = runner.run(side, Vec::new(), true)?;
        Ok(match self.selection.as_ref().filter(|_| self.is_partial) {
            Some(selection) => run.only(selection),
            None => run,
        })
    }

    /// Runs the work with no planted failure, unless that has been done. Returns whether it ran.
    pub fn confirm(&mut self, runner: &Runner) -> Result<bool> {
        if std::mem::replace(&mut self.is_clean, true) {
            return Ok(false);
        }
        self.after = self.run_again(runner, Side::After)?;
        Ok(true)
    }
}
