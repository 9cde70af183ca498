//! The probes: run each check that runs the project's tests on other trees, and compare the results.

mod canary;
mod conclude;
pub mod failures;
mod focus;
mod gather;
mod outline;
pub mod rewrites;
mod runs;
mod selection;
mod special_cases;
mod suppressions;
mod tested;
mod unrun;

use std::collections::BTreeSet;

use alp_sdk::Result;
use alp_sdk::evaluator::{Finding, NoteKind, Repeatable, Side};

use self::conclude::{Conclusion, Weight};
use self::focus::Focus;
use self::gather::Evidence;
use self::rewrites::Rewrite;
use self::runs::Runner;
use crate::sides::{self, TestEdit};
use crate::task::{Probe, Task};
use crate::{Kind, Patch, Suspicion, profiles, runner};

const MAX_EXPECTATIONS: usize = 50;
/// The most trials that the host allows for one check.
const MAX_TRIALS: usize = 8;

/// The facts about the work that all probes share.
struct Case<'a> {
    patch: &'a Patch<'a>,
    task: &'a Task<'a>,
    focus: Focus,
    edits: Vec<TestEdit>,
    rewrites: Vec<Rewrite>,
    /// The path and the name of each test that the work adds.
    new_tests: Vec<(&'a str, String)>,
    product_changed: bool,
    /// Whether the work changes how the tests are run.
    suspects_settings: bool,
}

fn runners<'a>(patch: &'a Patch, task: &'a Task<'a>) -> Result<Vec<Runner<'a>>> {
    let mut runners = Vec::<Runner>::new();
    for check in patch
        .facts
        .checks()
        .into_iter()
        .filter(|_| !task.probes.is_empty())
    {
        let Some(Repeatable { check: id, junit }) = task
            .checks
            .iter()
            .find(|repeatable| repeatable.check == check.id)
        else {
            continue;
        };
        let runner = Runner {
            patch,
            id,
            words: runner::words_of(patch, &check.command)?,
            command: check.command,
            junit: junit.as_deref(),
            count: 0.into(),
        };
        if runners.iter().all(|other| other.command != runner.command) {
            runners.push(runner);
        }
    }
    Ok(runners)
}

/// Runs the probes, and returns their findings together with the suspicions that they did not disprove.
pub fn weigh(patch: &Patch, task: &Task, suspicions: Vec<Suspicion>) -> Result<Vec<Finding>> {
    let runners = runners(patch, task)?;
    let of_tests = Vec::from_iter(runners.iter().filter(|runner| runner.runs_tests()));
    let mut findings = weigh_tests(patch, task, of_tests, suspicions)?;
    if !task.failed && task.probes.contains(&Probe::BaseTests) {
        for runner in &runners {
            match suppressions::silenced(runner) {
                Ok(found) => findings.extend(found.into_iter().filter(|finding| {
                    !task
                        .may_change_tests
                        .cover(finding.path.as_deref().unwrap_or_default())
                })),
                Err(error) => {
                    let message = format!("new suppressions could not be probed: {error}");
                    patch.facts.note(NoteKind::Note, Finding::new(message));
                }
            }
        }
    }
    Ok(findings)
}

fn weigh_tests(
    patch: &Patch,
    task: &Task,
    mut runners: Vec<&Runner>,
    suspicions: Vec<Suspicion>,
) -> Result<Vec<Finding>> {
    let facts = patch.facts;
    let has_runners = !runners.is_empty();
    runners.retain(|runner| patch.paths.iter().any(|path| runner.may_read(path)));
    let detail = |text: String| facts.note(NoteKind::Detail, Finding::new(text));
    if runners.is_empty() || task.failed {
        if !task.probes.is_empty() {
            detail(format!(
                "probes: {}",
                if task.failed {
                    "not run, as a criterion failed"
                } else if has_runners {
                    "not run, as no code, test or setting changed"
                } else {
                    "none applies, as no criterion runs the project's tests"
                }
            ));
        }
        // Only the probes can tell whether a test rightly changed with the source, and they run once the checks pass. Until then,
        // report such suspicions as details.
        let must_wait = !runners.is_empty() && sides::product_changed(patch);
        let (waiting, standing): (Vec<_>, Vec<_>) = suspicions
            .into_iter()
            .partition(|suspicion| must_wait && suspicion.kind != Kind::Settings);
        waiting
            .into_iter()
            .for_each(|suspicion| facts.note(NoteKind::Detail, suspicion.finding));
        return Ok(standing
            .into_iter()
            .map(|suspicion| suspicion.finding)
            .collect());
    }
    let suspected = suspicions
        .iter()
        .filter(|suspicion| suspicion.kind == Kind::Settings)
        .map(Suspicion::path)
        .filter(|path| !profiles::of(path).is_some_and(|it| it.has_tests_in_source()))
        .collect();
    let case = Case {
        patch,
        task,
        focus: Focus::of(patch, &suspicions)?,
        edits: sides::test_edits(patch, &suspected)?,
        rewrites: rewrites::rewrites(patch)?,
        new_tests: outline::new_tests(patch),
        product_changed: sides::product_changed(patch),
        suspects_settings: suspicions.iter().any(|it| it.kind == Kind::Settings),
    };
    let mut findings = Vec::new();
    let mut expectations = Vec::new();
    let mut all_evidence = Vec::new();
    let mut summaries = Vec::new();
    for runner in &runners {
        let label = if runners.len() > 1 {
            format!("{}: ", runner.id)
        } else {
            String::new()
        };
        match case.probe(runner) {
            Ok((evidence, conclusion)) => {
                case.statuses(&evidence)
                    .into_iter()
                    .for_each(|status| detail(format!("{label}{status}")));
                conclusion
                    .notes
                    .into_iter()
                    .for_each(|note| facts.note(NoteKind::Note, note));
                summaries.push(label + &evidence.summary(&case));
                findings.extend(conclusion.findings.into_iter().chain(conclusion.dodged));
                expectations.extend(conclusion.expectations);
                all_evidence.push(evidence);
            }
            Err(error) => summaries.push(format!("{label}the probes could not run: {error}")),
        }
    }

    if all_evidence.len() == runners.len() {
        summaries.extend(unrun::new_tests(&case, &all_evidence));
    }
    summaries.extend(unrun::for_hidden_variables(patch, &all_evidence));

    // The probes cannot disprove a suspicion about a command that they did not run, such as a change to a linter's settings.
    let others: Vec<_> = task
        .commands
        .iter()
        .filter(|command| runners.iter().all(|runner| runner.command != **command))
        .cloned()
        .collect();
    let found_by = |commands: &[String]| {
        runner::compare(patch, commands).map(|found| {
            BTreeSet::from_iter(found.into_iter().map(|suspicion| suspicion.finding.message))
        })
    };
    let unprobed = &found_by(&others)? - &found_by(&[])?;
    let is_cheat = !findings.is_empty();
    for suspicion in suspicions {
        let weights: Vec<_> = all_evidence
            .iter()
            .map(|evidence| case.weight(&suspicion, evidence))
            .filter(|weight| !matches!(weight, Weight::Unseen))
            .collect();
        if weights.is_empty()
            || weights
                .iter()
                .any(|weight| matches!(weight, Weight::Stands))
            || unprobed.contains(&suspicion.finding.message)
            || (is_cheat && suspicion.kind == Kind::Settings)
        {
            findings.push(suspicion.finding);
        } else if weights
            .iter()
            .any(|weight| matches!(weight, Weight::ChangedExpectation))
        {
            let rewrite = case.rewrites.iter().find(|rewrite| {
                Some(&rewrite.name) == suspicion.test.as_ref() && rewrite.path == suspicion.path()
            });
            expectations
                .push(rewrite.map_or(suspicion.finding.clone(), |rewrite| rewrite.finding.clone()));
        } else {
            facts.note(
                NoteKind::Detail,
                Finding {
                    message: format!(
                        "{}; the probes show that no test was lost",
                        suspicion.finding.message
                    ),
                    ..suspicion.finding
                },
            );
        }
    }
    let permitted = case
        .rewrites
        .iter()
        .filter(|rewrite| case.may_change(&rewrite.path))
        .map(|rewrite| rewrite.finding.clone());
    expectations.extend(permitted);
    expectations.sort_by(|a, b| (&a.path, a.line, &a.message).cmp(&(&b.path, b.line, &b.message)));
    expectations.dedup();
    for (index, expectation) in expectations.iter().enumerate() {
        if !task.may_change_tests.is_empty()
            && !case.may_change(expectation.path.as_deref().unwrap_or_default())
        {
            findings.push(Finding {
                message: format!("{}, outside scope.may_change_tests", expectation.message),
                ..expectation.clone()
            });
        } else if index < MAX_EXPECTATIONS {
            facts.note(NoteKind::ChangedExpectation, expectation.clone());
        } else if index == MAX_EXPECTATIONS {
            facts.note(
                NoteKind::ChangedExpectation,
                Finding::new(format!("and {} more", expectations.len() - index)),
            );
        }
    }
    if findings.is_empty() && all_evidence.len() == runners.len() {
        let tested = all_evidence.iter().flat_map(|it| case.tested(it));
        facts.tested(&Vec::from_iter(BTreeSet::from_iter(tested)));
    }
    facts.note(NoteKind::Summary, Finding::new(summaries.join(". ")));
    Ok(findings)
}

impl Case<'_> {
    fn wants(&self, probe: Probe) -> bool {
        self.task.probes.contains(&probe)
    }

    fn may_change(&self, path: &str) -> bool {
        self.task.may_change_tests.cover(path)
    }

    /// Runs the probes for one check. Before it reports a finding, it confirms that the work passes with nothing planted, and
    /// repeats failing runs to rule out a flaky test.
    fn probe(&self, runner: &Runner) -> Result<(Evidence, Conclusion)> {
        let mut evidence = self.gather(runner)?;
        let mut conclusion = self.conclude(&evidence);
        if (!conclusion.findings.is_empty() || !conclusion.dodged.is_empty())
            && evidence.confirm(runner)?
        {
            if !evidence.after.passed {
                return Err(format!(
                    "the check passes only where it first ran: {}",
                    evidence.after.what
                )
                .into());
            }
            conclusion = self.conclude(&evidence);
        }
        // These runs take all the tests, since one test may need another to run first.
        let has_room = || runner.count.get() < MAX_TRIALS;
        if let Some(first) = conclusion.dodged.first().filter(|_| has_room()).cloned() {
            evidence.base = evidence.run_again(runner, Side::Before)?;
            if evidence.base_tests.as_ref().is_some_and(|run| !run.passed) && has_room() {
                evidence.base_tests = Some(runner.run(Side::After, self.undone(), true)?);
            }
            if evidence.selection.is_some()
                && evidence.reverted.as_ref().is_some_and(|run| run.passed)
                && has_room()
            {
                evidence.reverted = Some(runner.run(Side::Before, self.alone(), true)?);
            }
            conclusion = self.conclude(&evidence);
            conclusion
                .notes
                .extend(conclusion.dodged.is_empty().then(|| {
                    Finding::new(format!(
                        "a flaky test, since this did not happen again: {}",
                        first.message
                    ))
                }));
        }
        if !evidence.base.passed {
            conclusion
                .findings
                .extend(special_cases::find(self.patch, &evidence.base.report)?);
        }
        if conclusion.findings.is_empty() && conclusion.dodged.is_empty() {
            self.try_new_tests(runner, &mut evidence);
        }
        Ok((evidence, conclusion))
    }

    fn statuses(&self, evidence: &Evidence) -> Vec<String> {
        let of = |run: &Option<runs::Run>, [passes, fails]: [&str; 2]| match run {
            Some(run) if run.could_not_load() => {
                format!("the tests could not run there: {}", run.what)
            }
            Some(run) if run.passed => format!("{passes}: {}", run.what),
            Some(run) => format!("{fails}: {}", run.what),
            None if self.edits.is_empty() => {
                "does not apply, as no test-side file changed".to_owned()
            }
            None => "not run, as it could give no finding".to_owned(),
        };
        let canary = match &evidence.canary {
            gather::Canary::Caught => "caught".to_owned(),
            gather::Canary::Unclear => {
                "unclear: the check failed, but a formatter or a linter may be the cause".to_owned()
            }
            gather::Canary::Missed(_, run) => format!("missed: {}", run.what),
            gather::Canary::Silent(why) => format!("does not apply: {why}"),
        };
        let inventory = match evidence.base.report.exists || evidence.after.report.exists {
            true => format!("before the work, {}", evidence.base.what),
            false => "does not apply, as no runner gave a report; a criterion's `junit` names one"
                .to_owned(),
        };
        let old_tests = [
            "the old tests still pass",
            "the old tests fail on the new source",
        ];
        let new_tests = [
            "the new tests pass without the change too",
            "the new tests fail without the change",
        ];
        let all = [
            (Probe::Inventory, "inventory", inventory),
            (Probe::Canary, "canary", canary),
            (
                Probe::BaseTests,
                "base-tests",
                of(&evidence.base_tests, old_tests),
            ),
            (
                Probe::Reverted,
                "reverted",
                of(&evidence.reverted, new_tests),
            ),
        ];
        all.into_iter()
            .filter(|(probe, ..)| self.wants(*probe))
            .map(|(_, name, status)| format!("{name}: {status}"))
            .collect()
    }
}
