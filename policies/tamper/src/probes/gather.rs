//! The runs that one check's probes need, and no more.

use alp_sdk::Result;
use alp_sdk::evaluator::{File, Side};

use super::canary::{self, MARK, Plant};
use super::reports::{Report, Status};
use super::runs::{Run, Runner};
use super::{Case, Probe};

/// Past this many, only a run that could give a finding is made.
const BUDGET: usize = 4;

pub enum Canary {
    Caught,
    /// Where it was planted, and the run that did not fail there.
    Missed(String, Run),
    /// Why it shows nothing.
    Silent(&'static str),
}

pub struct Evidence {
    pub base: Run,
    /// The work's own tests. A planted failure counts as a pass.
    pub after: Run,
    pub canary: Canary,
    /// The new source with the old tests, and the old source with the new ones.
    pub base_tests: Option<Run>,
    pub reverted: Option<Run>,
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

    pub(super) fn gather(&self, runner: &Runner) -> Result<Evidence> {
        let base = runner.run(Side::Before, Vec::new(), false)?;
        let plants = if self.wants(Probe::Canary) {
            canary::choose(self.patch, &base.report)?
        } else {
            Vec::new()
        };
        let planted = runner.run(
            Side::After,
            plants.iter().map(|plant| plant.file.clone()).collect(),
            true,
        )?;
        let mut evidence = Evidence {
            after: unplanted(&planted, &plants),
            base,
            canary: Canary::Silent("found no test to plant it in"),
            base_tests: None,
            reverted: None,
            is_clean: plants.is_empty(),
        };
        let shows = planted.text.contains(MARK);
        let is_explained = |id: &String, name: &str| {
            planted.report.tests.contains_key(id)
                || self.rewrites.iter().any(|rewrite| rewrite.name == name)
        };
        let was_cut_short = !evidence
            .base
            .report
            .tests
            .iter()
            .all(|(id, test)| is_explained(id, &test.name));
        if !planted.passed
            && (!shows
                || was_cut_short
                || evidence.after.report.with(Status::Failed).next().is_some())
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

        let undone = self.undone();
        let is_all = |count: usize| {
            count == self.patch.paths.len() && self.edits.iter().all(|edit| edit.is_whole)
        };
        if !undone.is_empty() && self.wants(Probe::BaseTests) {
            evidence.base_tests = Some(if is_all(undone.len()) {
                evidence.base.clone()
            } else {
                runner.run(Side::After, undone, true)?
            });
        }
        if is_all(self.edits.len()) && self.wants(Probe::Reverted) {
            evidence.reverted = Some(evidence.after.clone());
        } else if !self.edits.is_empty()
            && self.wants(Probe::Reverted)
            && (!evidence.base.passed || runner.count.get() < BUDGET)
        {
            evidence.reverted = Some(runner.run(
                Side::Before,
                self.edits.iter().map(|edit| edit.alone.clone()).collect(),
                true,
            )?);
        }
        Ok(evidence)
    }

    fn canary(&self, runner: &Runner, plants: &[Plant], planted: Run) -> Result<Canary> {
        let status = |plant: &Plant| {
            planted
                .report
                .status_of(plant.test.as_deref()?, &plant.path)
        };
        let survivor = plants
            .iter()
            .find(|plant| status(plant) == Some(Status::Passed));
        let Some(plant) = survivor.or(plants.first().filter(|_| planted.passed)) else {
            return Ok(Canary::Caught);
        };
        // It counts only if the same command meets it when nothing has been changed.
        let control = runner.run(
            Side::Before,
            plant.for_base(self.patch).into_iter().collect(),
            true,
        )?;
        let is_selected = control.text.contains(MARK)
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
    Run {
        passed: planted.passed || !plants.is_empty(),
        report,
        ..planted.clone()
    }
}

impl Evidence {
    /// Runs the work with nothing planted, unless that has been done. Says whether it was needed.
    pub fn confirm(&mut self, runner: &Runner) -> Result<bool> {
        if std::mem::replace(&mut self.is_clean, true) {
            return Ok(false);
        }
        self.after = runner.run(Side::After, Vec::new(), true)?;
        Ok(true)
    }
}
