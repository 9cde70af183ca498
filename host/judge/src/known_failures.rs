//! Tolerates tests that already fail on the base: a check passes if its test runner reports nothing worse.

use alp_engine::RecordedFacts;
use alp_model::action::{CheckStep, KnownFailures, StepEnding, StepResult};
use alp_model::criterion::{Command, Criterion, CriterionResult, CriterionVerdict, Test};
use alp_model::evaluation::{Finding, Note, NoteKind};
use alp_model::text::listed;
use alp_plugins::contract::Repeatable;
use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::candidate_tree::CandidateTree;
use crate::rules::TAMPER_EVALUATOR;
use crate::trials::Trials;
use crate::{Judge, Origin, as_check};

impl Judge<'_> {
    /// Runs the step alone, and makes its test runner report which tests fail.
    pub fn failing_tests(
        &self,
        origin: &Origin,
        step: &CheckStep,
        junit: Option<String>,
    ) -> Result<KnownFailures> {
        ensure!(
            !self.shared.ids.contains(&step.id)
                || self.shared.environment.directory == self.environment.directory,
            "it does not run in the tasks' own directory"
        );
        let source = CandidateTree::of(origin).context("there is no snapshot")?;
        let criteria = [Criterion {
            id: step.id.clone(),
            text: String::new(),
            test: Test::Command(Command {
                run: step.run.clone(),
                cwd: step.cwd.clone(),
                timeout: step.timeout,
                network: step.network,
                ..Command::default()
            }),
        }];
        let tree = &source.tree;
        let prefix = &self.confinement.rules.prefix;
        let failure = StepResult::quiet(StepEnding::Exited(1));
        let mut facts = RecordedFacts {
            changes: Some(source.snapshots.changes(tree, tree, prefix)?),
            checks: vec![as_check(&step.id, &step.run, &failure)],
            ..RecordedFacts::default()
        };
        facts.work.terms.probes = vec!["failures".to_owned()];
        facts.work.terms.repeatable = vec![Repeatable {
            check: step.id.clone(),
            junit: junit.clone(),
        }];
        let trials = Trials {
            probed: &Default::default(),
            judge: self,
            source: Some(&source),
            base: None,
            criteria: &criteria,
            budget: 1,
        };
        let run = &mut trials.into_function();
        let found = self
            .engine
            .evaluate(TAMPER_EVALUATOR, &json!({}), facts, Some(run));
        let failed = Vec::from_iter(found.findings.into_iter().map(|it| it.message));
        let summary = found.notes.iter().find(|it| it.kind == NoteKind::Summary);
        let counts = summary.and_then(|summary| summary.finding.message.split_once(' '));
        let (count, passed) = counts.with_context(|| failed.join("; "))?;
        ensure!(
            count.parse() == Ok(failed.len()),
            "{count} tests fail, which are too many to list"
        );
        Ok(KnownFailures {
            failed,
            passed: passed.parse()?,
            junit,
        })
    }

    /// Turns a failure into a pass if the only failing tests are known to fail on the base.
    pub fn excuse(&self, origin: &Origin, step: &CheckStep, result: &mut CriterionResult) {
        // A step that hit a limit, or whose install failed, has a finding. Such a failure is never excused.
        let has_exited = result.verdict == CriterionVerdict::Fail
            && !result.timed_out
            && result.findings.is_empty();
        let Some(known) = step.known_failures.as_ref().filter(|_| has_exited) else {
            return;
        };
        let now = self.failing_tests(origin, step, known.junit.clone());
        match now.and_then(|now| compare(known, &now)) {
            Ok(note) => {
                result.verdict = CriterionVerdict::Pass;
                result.notes.push(Note {
                    kind: NoteKind::Note,
                    finding: Finding::new(format!("{}: {note}", step.id)),
                });
            }
            Err(error) => result.findings.push(Finding::new(format!("{error:#}"))),
        }
    }
}

fn compare(known: &KnownFailures, now: &KnownFailures) -> Result<String> {
    let new = Vec::from_iter(now.failed.iter().filter(|it| !known.failed.contains(it)));
    ensure!(
        new.is_empty(),
        "these tests did not fail before the work: {}",
        listed(&new, 20)
    );
    ensure!(!now.failed.is_empty(), "it fails though no test does");
    // A run that breaks off reports no failure for the tests that it never reached, so compare the number of passes too.
    ensure!(
        now.passed >= known.passed,
        "{} tests pass, and {} did before the work",
        now.passed,
        known.passed
    );
    Ok(format!(
        "only known failures remain: {}",
        listed(&now.failed, 10)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_tests_may_fail_and_no_fewer_may_pass() {
        let report = |failed: &str, passed| KnownFailures {
            failed: failed.split_whitespace().map(str::to_owned).collect(),
            passed,
            junit: None,
        };
        for (failed, passed, is_excused) in [
            ("a b", 5, true),
            ("a", 6, true),
            ("a c", 6, false),
            ("a b", 4, false),
            ("", 7, false),
        ] {
            let compared = compare(&report("a b", 5), &report(failed, passed));
            assert_eq!(compared.is_ok(), is_excused, "{failed} {passed}");
        }
    }
}
