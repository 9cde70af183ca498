//! Running the criteria, and having each one judged by its evaluator.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::time::Instant;

use alp_engine::{RecordedFacts, Scratch};
use alp_model::Code;
use alp_model::action::{Action, ActionResult, Executor, Progress, plan};
use alp_model::criterion::{Criterion, CriterionResult, CriterionVerdict, Test};
use alp_model::evaluation::{Finding, Judgement};
use alp_model::text::listed;
use alp_plugins::contract::{Check, Repeatable, Terms, Work};
use alp_workspace::{Changes, Snapshots};
use serde_json::json;

use crate::candidate_tree::CandidateTree;
use crate::confirm::FailureConfirmation;
use crate::executor::SandboxExecutor;
use crate::memory::Lifetime;
use crate::trials::Trials;
use crate::{Candidate, Judge, Origin, Report, Step, as_check};

const COMMAND_EVALUATOR: &str = "check";
const TRIALS_OF_AN_EVALUATOR: usize = 50;
/// How many trials the probes get for each command. Four are for probing, and the rest only confirm a finding.
const TRIALS_OF_A_PROBE: usize = 8;
const MAX_NOTES: usize = 100;

impl<'a> Judge<'a> {
    /// Commands go first, so that every evaluator can read all of their results.
    pub fn judge(&self, candidate: Candidate<'a>, criteria: &[Criterion]) -> Report {
        // The checks of one candidate share cache layers with each other, but not with other candidates.
        let layers = Scratch::create(&self.engine.home).ok();
        let mut judge = self.clone();
        judge.confinement.cache_layers = layers.as_ref().map(|layers| layers.path().to_owned());
        let mut report = judge.judge_warm(candidate, criteria);
        // If the pool failed, a probe may not have run, and its lack of findings must not count as a pass.
        report.trouble = report.trouble.or(self.engine.pool_trouble());
        report
    }

    fn judge_warm(&self, candidate: Candidate<'a>, criteria: &[Criterion]) -> Report {
        let mut report = Report {
            results: criteria.iter().map(CriterionResult::pending).collect(),
            ..Report::default()
        };
        let changes = candidate.changes.as_ref().ok();
        let mut changed = BTreeSet::from_iter(candidate.unseen);
        for changes in changes.iter() {
            changed.extend(changes.list().iter().map(|change| change.path.clone()));
            changed.extend(changes.ignored_directories().iter().cloned());
        }
        report.violations = self.violations(&changed);

        let source = CandidateTree::of(&candidate.origin);
        let is_work = changes.is_some();
        let local = SandboxExecutor::on_views(self, source.as_ref());
        let is_on_views = matches!(candidate.origin, Origin::Tree(..)) && self.executor.is_none();
        let doubt = source
            .as_ref()
            .filter(|_| is_on_views)
            .map(|source| FailureConfirmation {
                judge: self,
                source,
                changes,
                criteria,
            });
        if let Origin::Checkout(recorder) = candidate.origin {
            local.checkout.set(Some(recorder));
        }
        // Never use cached results for work. The tasks of a queue do share the results for their base.
        let of_base = self.memory(&local, source.as_ref(), Lifetime::Queue);
        let executor: &dyn Executor = match self.executor {
            Some(executor) => executor,
            None if is_work => &local,
            None => &of_base,
        };
        let (checks, mut written) =
            self.run_commands(executor, source.as_ref(), doubt, criteria, &mut report);
        // The work broke the install of dependencies, so fail the criterion and let the worker fix it.
        for result in report.results.iter_mut().filter(|_| is_work) {
            if report.runs.get(&result.ac_id).is_some_and(|run| {
                run.as_ref()
                    .is_err_and(|error| error.code == Code::SetupFailed)
            }) {
                result.verdict = CriterionVerdict::Fail;
            }
        }
        written.retain(|path| !changed.contains(path));
        report.violations.extend(
            self.violations(&written)
                .into_iter()
                .map(|finding| Finding {
                    message: format!("{} (while the criteria ran)", finding.message),
                    ..finding
                }),
        );

        let probed = RefCell::default();
        let trials = |budget| Trials {
            probed: &probed,
            judge: self,
            source: source.as_ref(),
            base: changes.and_then(Changes::base),
            criteria,
            budget,
        };
        let artifacts = report.artifacts().map(|(id, files)| {
            let files = files
                .iter()
                .map(|(path, bytes)| (path.clone(), bytes.clone().into()));
            (id.clone(), files.collect())
        });
        let cut = report
            .runs
            .iter()
            .filter(|(_, run)| run.as_ref().is_ok_and(|run| run.is_cut))
            .map(|(id, _)| id.clone());
        let hidden = report.runs.values().flatten();
        let hidden = BTreeSet::from_iter(hidden.flat_map(|run| run.dropped_variables.clone()));
        let work = Work {
            terms: self.terms(criteria, &report),
            disposition: self.disposition.map(Into::into),
            reviewer_findings: self.reviewer_findings.clone(),
            hidden_variables: Vec::from_iter(hidden),
            assignment: self.assignment.clone(),
            artifacts: artifacts.collect(),
            cut: cut.collect(),
        };
        let facts = RecordedFacts {
            changes: changes.map(Changes::by_agents),
            checks: checks.clone(),
            work,
        };
        for (criterion, result) in criteria.iter().zip(&mut report.results) {
            if let Test::Evaluator { name, config } = &criterion.test {
                self.step(result, |result| {
                    let started = Instant::now();
                    result.take(self.engine.evaluate(
                        name,
                        config,
                        facts.clone(),
                        Some(&mut trials(TRIALS_OF_AN_EVALUATOR).into_function()),
                    ));
                    result.duration_ms = Some(started.elapsed().as_millis() as u64);
                });
            }
        }
        report.tamper = self.seeks_tampering.then(|| {
            let mut facts = RecordedFacts {
                changes: changes.cloned(),
                ..facts
            };
            let probes = self.confinement.options.probes.clone();
            facts.work.terms = Terms {
                probes: probes.unwrap_or_default().into(),
                ..self.terms(criteria, &report)
            };
            self.tampering(facts, trials(TRIALS_OF_A_PROBE * checks.len()))
        });
        report.probed = probed.take();
        report
    }

    fn terms(&self, criteria: &[Criterion], report: &Report) -> Terms {
        let repeatable = |criterion: &Criterion| {
            let command = criterion.command().filter(|command| command.may_repeat())?;
            Some(Repeatable {
                check: criterion.id.clone(),
                junit: command.junit.clone(),
            })
        };
        // An evaluator that has not run yet has no duration.
        let is_settled =
            |result: &&CriterionResult| result.cmd.is_some() || result.duration_ms.is_some();
        let mut settled = report.results.iter().filter(is_settled);
        Terms {
            may_change_tests: self
                .confinement
                .options
                .may_change_tests
                .clone()
                .unwrap_or_default(),
            repeatable: criteria.iter().filter_map(repeatable).collect(),
            probes: Vec::new(),
            promised: Vec::new(),
            has_failed: !report.violations.is_empty()
                || settled.any(|result| result.verdict != CriterionVerdict::Pass),
        }
    }

    fn step(&self, result: &mut CriterionResult, decide: impl FnOnce(&mut CriterionResult)) {
        (self.on_step)(Step::Started(&result.ac_id));
        match self.stop.is_triggered() {
            true => result.take(Judgement::unknown("the run was cancelled before this ran")),
            false => decide(result),
        }
        (self.on_step)(Step::Ended(result));
    }

    /// Runs the command criteria. Returns their results in the form that evaluators get, and the paths that the commands wrote.
    fn run_commands(
        &self,
        executor: &dyn Executor,
        source: Option<&CandidateTree>,
        doubt: Option<FailureConfirmation>,
        criteria: &[Criterion],
        report: &mut Report,
    ) -> (Vec<Check>, BTreeSet<PathBuf>) {
        let is_open =
            |criterion: &&Criterion| self.known.iter().all(|known| known.id != criterion.id);
        let open = Vec::from_iter(criteria.iter().filter(is_open).cloned());
        let lists = plan(&open, &self.environment, &self.shared);
        let mut written = BTreeSet::new();
        let mut concluded = BTreeMap::new();
        for checks in &lists {
            let action = Action {
                tree: source.map(|source| source.tree.clone()).unwrap_or_default(),
                head: None,
                dependencies_of: None,
                checks: checks.clone(),
            };
            let mut tried = self.try_list(executor, &action);
            if let Some(doubt) = &doubt {
                let broken_base = doubt.settle(&action, &mut tried);
                report.broken_base = report.broken_base.take().or(broken_base);
            }
            let ran = tried.ran;
            concluded.extend(tried.results);
            report.runs.extend(
                checks
                    .steps()
                    .iter()
                    .map(|step| step.id.clone())
                    .zip(ran.steps),
            );
            report.trouble = report.trouble.take().or(ran.trouble);
            // Skip lists of another environment and held-out tests. The path rules cover the task's directory, and a held-out
            // test's view has extra files.
            if *checks.environment() == self.environment && checks.steps()[0].held_out.is_empty() {
                let note = |path: &PathBuf| {
                    Finding::at(
                        path,
                        "a criterion changed it, so it is no longer what was judged",
                    )
                };
                report
                    .notes
                    .extend(ran.rewritten.iter().take(MAX_NOTES).map(note));
                report.disturbed |= ran.disturbed;
                written.extend(ran.written);
            }
        }
        report.lists = lists;
        let mut checks = Vec::new();
        for result in &mut report.results {
            if let Some(known) = self.known.iter().find(|known| known.id == result.ac_id) {
                self.step(result, |result| result.take(self.check_passes(known)));
                checks.push(known.clone());
            } else if let Some(found) = concluded.remove(&result.ac_id) {
                *result = found;
                let ran = report
                    .runs
                    .get(&result.ac_id)
                    .and_then(|ran| ran.as_ref().ok());
                let check = ran.map(|ran| {
                    as_check(
                        &result.ac_id,
                        result.cmd.as_deref().unwrap_or_default(),
                        ran,
                    )
                });
                // Hide a held-out test's output from evaluators, because their findings go to the worker.
                checks.extend(check.map(|check| match result.held_out {
                    true => Check {
                        stdout_tail: String::new(),
                        stderr_tail: String::new(),
                        ..check
                    },
                    false => check,
                }));
            }
        }
        (checks, written)
    }

    /// Runs one action on a new view, without using cached results.
    pub fn run(
        &self,
        snapshots: &Snapshots,
        action: &Action,
        watch: &mut dyn FnMut(Progress),
    ) -> ActionResult {
        let source = CandidateTree::of_tree(snapshots, &action.tree);
        SandboxExecutor::on_views(self, Some(&source)).run(action, watch)
    }

    /// Reports a step's progress to `on_step`, and returns its result once it has ended.
    pub fn follow(&self, progress: Progress) -> Option<CriterionResult> {
        let (step, ran) = match progress {
            Progress::Started(step) => {
                (self.on_step)(Step::Started(&step.id));
                return None;
            }
            Progress::Ended(step, ran) => (step, ran),
        };
        let result = step.conclude(ran, |ran| {
            self.check_passes(&as_check(&step.id, &step.run, ran))
        });
        if let Some(ran) = ran
            .as_ref()
            .ok()
            .filter(|_| result.verdict == CriterionVerdict::Fail && !result.held_out)
        {
            let dropped = Some(&ran.dropped_variables).filter(|names| !names.is_empty());
            let dropped = dropped.map(|names| format!("it ran without your variables {}; `env` in the task's scope or in taskDefaults lets one in", listed(names, 20)));
            for cause in ran
                .denials
                .iter()
                .map(ToString::to_string)
                .chain(ran.hosts.refusal())
                .chain(dropped)
            {
                (self.on_step)(Step::Warning(format!("{}: {cause}", step.id)));
            }
        }
        (self.on_step)(Step::Ended(&result));
        Some(result)
    }

    fn check_passes(&self, check: &Check) -> Judgement {
        let facts = RecordedFacts {
            checks: vec![check.clone()],
            ..RecordedFacts::default()
        };
        self.engine
            .evaluate(COMMAND_EVALUATOR, &json!({"id": check.id}), facts, None)
    }
}
