//! Running the criteria, and having each one judged by its evaluator.

use std::collections::BTreeSet;
use std::time::Instant;

use alp_engine::{CheckRun, CheckSpec, Ending};
use alp_model::criterion::{Command, Criterion, CriterionResult, Test};
use alp_model::evaluation::{Finding, Judgement};
use alp_model::gate::CriterionVerdict;
use alp_model::{Code, Error};
use alp_plugins::contract::Check;
use alp_workspace::Changes;
use serde_json::json;

use crate::ground::Ground;
use crate::{Candidate, Judge, Origin, Report, Step};

const COMMAND_EVALUATOR: &str = "check";
const MAX_NOTES: usize = 100;

impl<'a> Judge<'a> {
    /// Commands go first, so that every evaluator can read all of their results.
    pub fn judge(&self, candidate: Candidate<'a>, criteria: &[Criterion]) -> Report {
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

        let (again, is_work) = (candidate.origin.again(), changes.is_some());
        let (mut checks, mut written) =
            self.run_commands(candidate.origin, criteria, true, &mut report);
        if let Some(origin) = again.filter(|_| report.disturbed) {
            (self.on_step)(Step::Warning("you built in the checkout meanwhile, so the criteria run again without your build output".to_owned()));
            (checks, written) = self.run_commands(origin, criteria, false, &mut report);
        }
        // It is the work that does not install, so the worker is to mend that.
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

        let by_agents = changes.map(Changes::by_agents);
        for (criterion, result) in criteria.iter().zip(&mut report.results) {
            if let Test::Evaluator { name, config } = &criterion.test {
                self.step(result, |result| {
                    let started = Instant::now();
                    result.take(
                        self.engine
                            .evaluate(name, config, by_agents.as_ref(), &checks),
                    );
                    result.duration_ms = Some(started.elapsed().as_millis() as u64);
                });
            }
        }
        report.tamper = self.on_tamper.map(|_| self.tampering(criteria, changes));
        report
    }

    fn step(&self, result: &mut CriterionResult, decide: impl FnOnce(&mut CriterionResult)) {
        (self.on_step)(Step::Started(&result.ac_id));
        match self.stop.is_triggered() {
            true => result.take(Judgement::unknown("the run was cancelled before this ran")),
            false => decide(result),
        }
        (self.on_step)(Step::Ended(result));
    }

    /// Gives what evaluators are shown of the commands, and the paths that those wrote.
    fn run_commands(
        &self,
        origin: Origin<'a>,
        criteria: &[Criterion],
        warm: bool,
        report: &mut Report,
    ) -> (Vec<Check>, BTreeSet<std::path::PathBuf>) {
        let (mut checks, mut origin, mut ground) = (Vec::new(), Some(origin), None);
        for (criterion, result) in criteria.iter().zip(&mut report.results) {
            let Some(command) = criterion.command() else {
                continue;
            };
            self.step(result, |result| {
                if let Some(known) = self.known.iter().find(|known| known.id == criterion.id) {
                    result.take(self.check_passes(known));
                    return checks.push(known.clone());
                }
                if let Some(origin) = origin.take() {
                    ground = Some(
                        Ground::open(self, origin, warm).map_err(|error| Error::of(error.as_ref())),
                    );
                }
                let Some(ground) = &mut ground else { return };
                let run = ground
                    .as_mut()
                    .map_err(|error| error.clone())
                    .and_then(|ground| self.run(ground, criterion, command, result));
                match &run {
                    Ok(run) => checks.push(run.check.clone()),
                    Err(error) => result.take(Judgement::unknown(error.to_string())),
                }
                report.runs.insert(criterion.id.clone(), run);
            });
        }
        let span = ground
            .and_then(Result::ok)
            .map(|ground| ground.close(self))
            .transpose();
        let span = span
            .unwrap_or_else(|error| {
                report.trouble = Some(Error::of(error.as_ref()));
                None
            })
            .unwrap_or_default();
        let rewritten = span.rewritten.iter().take(MAX_NOTES);
        report.notes.extend(rewritten.map(|path| {
            Finding::at(
                path,
                "a criterion changed it, so it is no longer what was judged",
            )
        }));
        report.disturbed = !span.foreign.is_empty();
        (checks, span.written.into_iter().collect())
    }

    fn check_passes(&self, check: &Check) -> Judgement {
        self.engine.evaluate(
            COMMAND_EVALUATOR,
            &json!({"id": check.id}),
            None,
            std::slice::from_ref(check),
        )
    }

    fn run(
        &self,
        ground: &mut Ground,
        criterion: &Criterion,
        command: &Command,
        result: &mut CriterionResult,
    ) -> Result<CheckRun, Error> {
        let cwd = ground.workspace.join(&command.cwd).canonicalize().ok();
        let cwd = cwd
            .filter(|cwd| cwd.starts_with(&ground.workspace))
            .ok_or_else(|| {
                let named = self.confinement.workspace.join(&command.cwd);
                Error::new(
                    Code::WorkspaceNotFound,
                    format!(
                        "{} is missing, or leads out of the workspace",
                        named.display()
                    ),
                )
            })?;
        let spec = CheckSpec {
            id: criterion.id.clone(),
            command: command.run.clone(),
            cwd,
            timeout: command.timeout,
            network: command.network,
            tail_bytes: self.tail_bytes,
        };
        let run = ground
            .checker
            .run(&spec, self.stop)
            .map_err(|error| Error::of(error.as_ref()))?;
        result.take(self.check_passes(&run.check));
        result.exit_code = Some(run.ending.exit_code());
        result.timed_out = run.ending == Ending::TimedOut;
        result.duration_ms = Some(run.duration.as_millis() as u64);
        result.stdout_tail = run.check.stdout_tail.trim_end_matches('\n').to_owned();
        result.stderr_tail = run.check.stderr_tail.trim_end_matches('\n').to_owned();
        if result.verdict == CriterionVerdict::Fail {
            // The exit code says it all already.
            result.findings.clear();
            for denial in &run.denials {
                (self.on_step)(Step::Warning(format!("{}: {denial}", result.ac_id)));
            }
        }
        if !run.violations.is_empty() {
            result.verdict = CriterionVerdict::HardStop;
            result.findings = run
                .violations
                .iter()
                .map(|violation| violation.finding(&ground.workspace))
                .collect();
        }
        Ok(run)
    }
}
