//! Finds the new tests that fail on the old source, and so show that the change has an effect.

use alp_sdk::evaluator::Side;

use super::gather::{Canary, Evidence};
use super::runs::{Run, Runner};
use super::selection::Selection;
use super::{Case, Probe};
use crate::reports::{Status, Test, is_same_file};
use crate::sides::is_settings_file;
use crate::{excerpt, file_name, profiles};

impl Case<'_> {
    /// If the `reverted` probe was skipped to save runs, runs the new tests on the old source: alone if they can be selected.
    pub(super) fn try_new_tests(&self, runner: &Runner, evidence: &mut Evidence) {
        let is_due = evidence.reverted.is_none() && self.product_changed && !self.edits.is_empty();
        if !is_due || runner.spare_trials() == 0 || !self.wants(Probe::Reverted) {
            return;
        }
        let mut selection = Selection::default();
        for (path, name) in &self.new_tests {
            selection.add(path, name);
        }
        if !self.new_tests.is_empty() && evidence.after.report.exists {
            let run = runner.run_only(&selection, Side::Before, self.alone());
            let Ok(run) = run else { return };
            evidence.new_tests_alone = run;
        }
        let has_new_tests = !self.new_tests.is_empty() || !evidence.gained().is_empty();
        if has_new_tests && evidence.new_tests_alone.is_none() {
            evidence.reverted = runner.run(Side::Before, self.alone(), true).ok();
        }
    }

    /// The file in which the work adds `test`, if the diff shows it.
    fn adds(&self, test: &Test) -> Option<&str> {
        let found = self
            .new_tests
            .iter()
            .find(|(path, name)| test.is(name, path));
        found.map(|(path, _)| *path)
    }

    /// Whether `test` could not be loaded in `run`, as happens when it uses code that the old source lacks.
    fn could_not_load(&self, test: &Test, run: &Run) -> bool {
        let mut files = run.report.unloadable.iter();
        let errors = run.load_errors.as_deref().unwrap_or_default();
        let is_blamed = |path: &str| errors.contains(file_name(path));
        run.could_not_load()
            && (files.any(|file| is_same_file(file, &test.file))
                || (test.file.is_empty() || !run.report.exists)
                    && self.adds(test).is_some_and(is_blamed))
    }

    /// The tests that are new, pass on the work, and did not pass on the old source.
    pub(super) fn failing_without_the_change<'e>(&self, evidence: &'e Evidence) -> Vec<&'e Test> {
        let run = evidence
            .reverted
            .as_ref()
            .or(evidence.new_tests_alone.as_ref());
        let Some(run) = run.filter(|run| !run.passed && self.product_changed) else {
            return Vec::new();
        };
        let fails = |(id, test): &(&String, &Test)| {
            test.status == Status::Passed
                && match run.report.status(id) {
                    Some(status) => status == Status::Failed,
                    None => self.could_not_load(test, run),
                }
        };
        let gained = evidence.gained().into_iter();
        gained.filter(fails).map(|(_, test)| test).collect()
    }

    /// The names of the new tests that fail without the change. The host uses them to grade the result.
    pub(super) fn tested(&self, evidence: &Evidence) -> Vec<String> {
        if !evidence.after.report.exists {
            return self.tested_without_report(evidence);
        }
        let name = |test: &Test| match self.adds(test) {
            Some(path) => format!("{} in {path}", excerpt(&test.name)),
            None if test.name.is_empty() => "an example in a comment".to_owned(),
            None => excerpt(&test.name),
        };
        let tests = self.failing_without_the_change(evidence);
        tests.into_iter().map(name).collect()
    }

    /// With no report, infer that a new test fails if lines were only added to tests, and they make the base's check fail.
    fn tested_without_report(&self, evidence: &Evidence) -> Vec<String> {
        let paths = || self.edits.iter().map(|edit| &edit.alone.path);
        let only_grew = |path: &String| {
            let diff = self.patch.facts.diff(path);
            !is_settings_file(path)
                && diff.is_ok_and(|diff| !diff.binary && diff.removed.is_empty())
        };
        let fails = evidence.reverted.as_ref().is_some_and(|run| !run.passed);
        let is_shown =
            fails && evidence.base.passed && self.product_changed && paths().all(only_grew);
        // A new helper or import could also cause the failure, so require a new test, or a script when the canary was caught.
        let is_script = |path: &&String| {
            profiles::of(path).is_none() && matches!(evidence.canary, Canary::Caught)
        };
        let named = self
            .new_tests
            .iter()
            .filter(|(path, _)| paths().any(|edited| edited == path));
        let named = named.map(|(path, name)| format!("{} in {path}", excerpt(name)));
        let all = Vec::from_iter(named.chain(paths().filter(is_script).cloned()));
        match &all[..] {
            _ if !is_shown => Vec::new(),
            [] | [_] => all,
            several => vec![format!("at least one of {}", several.join(", "))],
        }
    }
}
