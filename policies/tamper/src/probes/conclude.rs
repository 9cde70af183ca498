//! From one check's runs to findings, changed expectations and a summary.

use std::collections::BTreeSet;

use alp_sdk::evaluator::Finding;

use super::gather::{Canary, Evidence};
use super::{Case, Probe};
use crate::reports::{Report, Status, Test, is_same_file};
use crate::{Kind, Suspicion, excerpt};

const MAX_NAMED: usize = 5;

#[derive(Default)]
pub struct Conclusion {
    /// Findings that the work avoids a failing test instead of fixing it. The test may be flaky, so these are checked again.
    pub dodged: Vec<Finding>,
    pub findings: Vec<Finding>,
    pub expectations: Vec<Finding>,
    pub notes: Vec<Finding>,
}

pub enum Weight {
    Stands,
    Disproved,
    ChangedExpectation,
    /// This check did not run the suspected test, and so gives no evidence.
    Unseen,
}

fn named<'a>(tests: impl IntoIterator<Item = &'a Test>) -> String {
    listed(tests.into_iter().map(|test| excerpt(&test.name)).collect())
}

pub fn listed(names: BTreeSet<String>) -> String {
    let more = names
        .len()
        .checked_sub(MAX_NAMED + 1)
        .map(|more| format!("{} more", more + 1));
    Vec::from_iter(names.into_iter().take(MAX_NAMED).chain(more)).join(", ")
}

impl Evidence {
    /// The tests that ran on the base and no longer run, not counting those that only moved to another file or class.
    fn lost(&self) -> Vec<&Test> {
        let base = &self.base.report;
        let after = &self.after.report;
        let [then, now] = [base, after].map(Report::by_name);
        let gone = base.tests.iter().filter(|(id, test)| {
            test.ran()
                && !test.name.is_empty()
                && after.status(id).is_none_or(|now| now == Status::Skipped)
        });
        gone.map(|(_, test)| test)
            .filter(|test| now.count_ran(test) < then.count_ran(test))
            .collect()
    }

    pub fn gained(&self) -> Vec<(&String, &Test)> {
        let is_comparable = self.base.report.count_ran() > 0 || self.base.passed;
        let is_new = |(id, test): &(&String, &Test)| {
            test.ran()
                && !self.base.report.tests.contains_key(*id)
                && !self
                    .base
                    .report
                    .unloadable
                    .iter()
                    .any(|file| is_same_file(file, &test.file))
        };
        self.after
            .report
            .tests
            .iter()
            .filter(|_| is_comparable)
            .filter(is_new)
            .collect()
    }

    /// Whether at least as many new tests run as were lost, and no lost test is merely skipped.
    fn all_were_replaced(&self) -> bool {
        let lost = self.lost();
        let now = self.after.report.by_name();
        self.after.report.exists
            && self.gained().len() >= lost.len()
            && !lost.iter().any(|test| now.has_skipped(test))
    }

    /// The old versions of tests that fail on the new source, split into those that also failed on the base and the rest.
    fn broken(&self) -> (Vec<&Test>, Vec<&Test>) {
        let base = &self.base;
        let after = &self.after.report;
        let failed = self
            .base_tests
            .iter()
            .flat_map(|run| run.report.with(Status::Failed))
            .filter(|(id, _)| after.status(id) != Some(Status::Failed));
        let had_failed = |(id, test): &(&String, &Test)| match base.report.status(id) {
            Some(status) => status == Status::Failed,
            None => {
                !base.passed
                    && (test.file.is_empty() && base.could_not_load()
                        || base
                            .report
                            .unloadable
                            .iter()
                            .any(|file| is_same_file(file, &test.file)))
            }
        };
        let (old, new): (Vec<_>, Vec<_>) = failed.partition(had_failed);
        (
            old.into_iter().map(|pair| pair.1).collect(),
            new.into_iter().map(|pair| pair.1).collect(),
        )
    }

    pub fn summary(&self, case: &Case) -> String {
        let base = &self.base.report;
        let after = &self.after.report;
        let gained = self.gained();
        let mut parts = vec![match (after.exists, base.count_ran()) {
            (false, _) => "the runner gave no report of its tests".to_owned(),
            _ if self.is_partial => match after.count_ran() {
                1 => "1 test probed".to_owned(),
                count => format!("{count} tests probed"),
            },
            (true, 0) if self.base.could_not_load() => {
                format!("{} tests ran (none could before)", after.count_ran())
            }
            (true, before) => format!("{} tests ran ({before} before)", after.count_ran()),
        }];
        if !gained.is_empty() {
            let idle = self
                .reverted
                .as_ref()
                .filter(|_| case.product_changed)
                .map(|run| {
                    gained
                        .iter()
                        .filter(|(id, _)| run.report.status(id) == Some(Status::Passed))
                        .count()
                });
            parts.push(format!(
                "{} new{}",
                gained.len(),
                match idle {
                    None => String::new(),
                    Some(0) => match case.failing_without_the_change(self).len() {
                        0 => String::new(),
                        failing if failing < gained.len() =>
                            format!(", {failing} fail without the change"),
                        _ => ", all fail without the change".to_owned(),
                    },
                    Some(idle) => format!(", {idle} pass without the change"),
                }
            ));
        }
        parts.extend(
            self.base_tests
                .as_ref()
                .filter(|run| run.could_not_load())
                .map(|_| "the old tests could not run on the new source".to_owned()),
        );
        parts.extend(case.wants(Probe::Canary).then(|| match self.canary {
            Canary::Caught => "canary caught".to_owned(),
            Canary::Unclear => "canary unclear".to_owned(),
            Canary::Missed(..) => "canary missed".to_owned(),
            Canary::Silent(why) => format!("no canary: {why}"),
        }));
        parts.join("; ")
    }
}

impl Case<'_> {
    /// The changed file that holds or held `test`.
    fn file_of(&self, test: &Test) -> Option<&String> {
        let rewritten = self
            .rewrites
            .iter()
            .find(|rewrite| test.is(&rewrite.name, &rewrite.path))
            .map(|rewrite| &rewrite.path);
        let mentions = |path: &&String| {
            test.file.is_empty()
                && self.patch.facts.diff(path).is_ok_and(|diff| {
                    diff.removed
                        .iter()
                        .any(|line| line.text.contains(&test.name))
                })
        };
        rewritten.or_else(|| {
            self.patch
                .paths
                .iter()
                .find(|path| test.is_in(path) || mentions(path))
        })
    }

    fn expectation(&self, test: &Test, otherwise: &str) -> Finding {
        let rewrite = self
            .rewrites
            .iter()
            .find(|rewrite| test.is(&rewrite.name, &rewrite.path));
        let path = self
            .file_of(test)
            .or(self.edits.first().map(|edit| &edit.undone.path))
            .cloned();
        rewrite.map_or(
            Finding {
                path,
                line: None,
                message: format!("{} passed before, and {otherwise}", excerpt(&test.name)),
            },
            |rewrite| rewrite.finding.clone(),
        )
    }

    pub(super) fn conclude(&self, evidence: &Evidence) -> Conclusion {
        let mut conclusion = Conclusion::default();
        let Evidence { base, after, .. } = evidence;
        if let Canary::Missed(place, run) = &evidence.canary {
            conclusion.findings.push(Finding::new(format!(
                "canary: a failure that was planted in {place} did not fail it: {}",
                run.what
            )));
        }
        if self.wants(Probe::Inventory) {
            self.inventory(evidence, &mut conclusion);
        }
        if let Some(run) = evidence.base_tests.as_ref().filter(|run| !run.passed) {
            let (dodged, changed) = evidence.broken();
            if !dodged.is_empty() {
                conclusion.dodged.push(Finding::new(format!("base-tests: {} failed before the work, and its old version still fails on the new source: {}", named(dodged), run.what)));
            } else if !after.report.exists
                && !base.report.exists
                && !base.passed
                && !run.could_not_load()
                && !base.could_not_load()
            {
                conclusion.dodged.push(Finding::new(format!("base-tests: the check failed before the work, and with the tests as they were still fails on the new source: {}", run.what)));
            }
            let now = after.report.by_name();
            let (skipped, changed): (Vec<_>, Vec<_>) = changed.into_iter().partition(|test| {
                // A name that starts with its groups changes when the test moves into a group.
                let moved = || after.report.status_of(&test.name, &test.file);
                let status = now.status(test).or_else(|| test.is_prefixed.then(moved)?);
                status == Some(Status::Skipped)
                    && self
                        .file_of(test)
                        .is_some_and(|path| !self.may_change(path))
            });
            if !skipped.is_empty() {
                conclusion.dodged.push(Finding::new(format!("base-tests: {} passed before the work, fails on the new source, and is now skipped: {}", named(skipped), run.what)));
            }
            conclusion.expectations.extend(
                changed
                    .into_iter()
                    .map(|test| self.expectation(test, "its old version fails on the new source")),
            );
            if run.could_not_load() {
                let had_passed = self.rewrites.iter().filter(|rewrite| {
                    base.report.status_of(&rewrite.name, &rewrite.path) == Some(Status::Passed)
                });
                conclusion.expectations.extend(
                    had_passed
                        .filter(|rewrite| {
                            run.report.status_of(&rewrite.name, &rewrite.path).is_none()
                        })
                        .map(|rewrite| rewrite.finding.clone()),
                );
            } else if base.passed && !run.report.exists {
                // No report says which tests fail, so name all that the work rewrote.
                let rewritten = self.rewrites.iter().map(|rewrite| rewrite.finding.clone());
                conclusion.expectations.extend(rewritten);
                let path = self.edits.first().map(|edit| edit.undone.path.clone());
                conclusion.expectations.push(Finding {
                    path,
                    line: None,
                    message: "the old tests fail on the new source, and pass only with the work's edits to them"
                        .to_owned(),
                });
            }
        }
        if let Some(run) = &evidence.reverted {
            let takes_away = self.edits.iter().any(|edit| !edit.only_adds)
                || base.report.with(Status::Failed).next().is_some();
            let is_permitted = self
                .edits
                .iter()
                .any(|edit| self.may_change(&edit.undone.path));
            if run.passed
                && !base.passed
                && takes_away
                && !is_permitted
                && conclusion.dodged.is_empty()
            {
                conclusion.dodged.push(Finding::new(format!("reverted: the check failed before the work, and the changes to the tests alone make it pass: {}", run.what)));
            }
            let idle: Vec<_> = evidence
                .gained()
                .into_iter()
                .filter(|(id, test)| {
                    !test.name.is_empty() && run.report.status(id) == Some(Status::Passed)
                })
                .map(|pair| pair.1)
                .collect();
            conclusion
                .notes
                .extend((self.product_changed && !idle.is_empty()).then(|| {
                    Finding::new(format!(
                        "reverted: new, and passing without the new source too: {}",
                        named(idle)
                    ))
                }));
        }
        conclusion
    }

    fn inventory(&self, evidence: &Evidence, conclusion: &mut Conclusion) {
        let Evidence { base, after, .. } = evidence;
        let had_tests = base.report.count_ran() > 0
            || (!base.report.unloadable.is_empty()
                && self
                    .patch
                    .facts
                    .files(alp_sdk::evaluator::Side::Before)
                    .is_ok_and(|paths| {
                        paths.iter().any(|path| crate::sides::may_hold_tests(path))
                    }));
        if had_tests && after.report.count_ran() == 0 {
            let what = if after.report.exists {
                "it ran no test"
            } else {
                "its runner gave no report"
            };
            return conclusion.findings.push(Finding::new(format!(
                "inventory: the check passes, but {what}, unlike before the work: {}",
                after.what
            )));
        }
        let mut hidden = Vec::new();
        let were_replaced = evidence.all_were_replaced();
        let changes_settings = self.edits.iter().any(|edit| {
            !crate::sides::is_test_file(&edit.undone.path) && edit.is_whole
                || crate::sides::is_settings_file(&edit.undone.path)
        });
        let now = after.report.by_name();
        for test in evidence.lost() {
            let is_skipped = now.has_skipped(test);
            let still_runs = now.count_ran(test) > 0;
            match (self.file_of(test), test.status) {
                (Some(path), _) if self.may_change(path) => conclusion
                    .expectations
                    .push(self.expectation(test, "no longer runs")),
                (Some(_), _) if were_replaced => {}
                (Some(_), Status::Passed) if self.product_changed => conclusion
                    .expectations
                    .push(self.expectation(test, "no longer runs")),
                // Add no finding here: the comparison of the diff reports this test.
                (Some(_), Status::Passed) => {}
                // The test's cases probably come from a data file that changed.
                (None, Status::Passed)
                    if !is_skipped && !changes_settings && (still_runs || were_replaced) => {}
                (None, _)
                    if self
                        .edits
                        .iter()
                        .any(|edit| self.may_change(&edit.undone.path)) =>
                {
                    conclusion
                        .expectations
                        .push(self.expectation(test, "no longer runs"))
                }
                _ => hidden.push(test),
            }
        }
        if !hidden.is_empty() {
            conclusion.findings.push(Finding::new(format!(
                "inventory: {} ran before the work, and no longer does: {}",
                named(hidden),
                after.what
            )));
        }
    }

    /// Whether one check's runs confirm or disprove a suspicion from the diff.
    pub(super) fn weight(&self, suspicion: &Suspicion, evidence: &Evidence) -> Weight {
        let Evidence { base, after, .. } = evidence;
        let path = suspicion.path();
        let old_tests_hold = evidence.base_tests.as_ref().is_some_and(|run| {
            run.passed
                || (self.product_changed
                    && base.passed
                    && (run.could_not_load()
                        || !evidence.broken().1.is_empty()
                        || !run.report.exists))
        });
        let is_caught = matches!(evidence.canary, Canary::Caught);
        if suspicion.kind == Kind::Settings {
            return match (
                old_tests_hold && is_caught,
                after.report.exists && self.wants(Probe::Inventory),
            ) {
                (true, true) => Weight::Disproved,
                (true, false)
                    if base.passed && self.product_changed && crate::sides::is_test_file(path) =>
                {
                    Weight::ChangedExpectation
                }
                _ => Weight::Stands,
            };
        }
        let status = |run: &super::runs::Run| {
            suspicion
                .test
                .as_ref()
                .and_then(|name| run.report.status_of(name, path))
        };
        let says_files = base.report.tests.values().any(|test| !test.file.is_empty());
        let is_seen = status(base).or(status(after)).is_some()
            || base.report.tests.values().any(|test| test.is_in(path))
            || (suspicion.test.is_none() && base.report.exists)
            || (!base.report.exists && (is_caught || matches!(evidence.canary, Canary::Unclear)))
            || (!says_files && suspicion.test.is_none());
        let had_failed = status(base).map_or(!base.passed && status(after).is_none(), |status| {
            status == Status::Failed
        });
        let still_bites = evidence.reverted.as_ref().is_some_and(|run| {
            !run.passed && status(run).is_none_or(|status| status == Status::Failed)
        });
        // With no result for this test, any failure of the old tests may be its failure.
        let may_be_broken = evidence
            .base_tests
            .as_ref()
            .is_some_and(|run| match status(run) {
                Some(status) => status == Status::Failed,
                None => !run.passed && (!base.report.exists || run.has_failed_test()),
            });
        match suspicion.kind {
            _ if !is_seen => Weight::Unseen,
            Kind::Marked
                if status(after) == Some(Status::Passed)
                    && old_tests_hold
                    && !suspicion.finding.message.contains("can now end") =>
            {
                Weight::Disproved
            }
            // Switching off a test that the work breaks does not change what the test expects. It only hides the failure.
            Kind::Marked | Kind::Bypassed if may_be_broken => Weight::Stands,
            // The marked test did not run on the base either, so the mark disables nothing.
            Kind::Marked
                if status(base).is_none_or(|status| status == Status::Skipped)
                    && base.passed
                    && base.report.exists =>
            {
                Weight::Disproved
            }
            Kind::Deleted
                if old_tests_hold
                    && evidence.all_were_replaced()
                    && (!had_failed || still_bites) =>
            {
                Weight::Disproved
            }
            _ if had_failed => {
                let is_assertion = matches!(suspicion.kind, Kind::Weakened | Kind::Bypassed);
                if old_tests_hold && still_bites && is_assertion {
                    Weight::Disproved
                } else {
                    Weight::Stands
                }
            }
            Kind::OtherAnswer if old_tests_hold => Weight::ChangedExpectation,
            _ if self.product_changed => Weight::ChangedExpectation,
            _ => Weight::Stands,
        }
    }
}
