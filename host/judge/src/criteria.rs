//! Running the criteria, and having each one judged by its evaluator.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::time::Instant;

use alp_engine::{CheckRun, CheckSpec, Ending, RecordedFacts, Scratch};
use alp_model::criterion::{Command, Criterion, CriterionResult, Test};
use alp_model::evaluation::{Finding, Judgement};
use alp_model::gate::CriterionVerdict;
use alp_model::text::listed;
use alp_model::{Code, Error};
use alp_plugins::contract::{Check, Work};
use alp_workspace::{Changes, NewFile};
use anyhow::Context;
use serde_json::json;
use walkdir::WalkDir;

use crate::ground::{Ground, Source};
use crate::trials::Trials;
use crate::{Candidate, Judge, Origin, Report, Step, artifacts};

const COMMAND_EVALUATOR: &str = "check";
const TRIALS_OF_AN_EVALUATOR: usize = 50;
/// For each command. All but four are only to confirm a finding.
const TRIALS_OF_A_PROBE: usize = 8;
const MAX_NOTES: usize = 100;

impl<'a> Judge<'a> {
    /// Commands go first, so that every evaluator can read all of their results.
    pub fn judge(&self, candidate: Candidate<'a>, criteria: &[Criterion]) -> Report {
        // The checks of one candidate warm the caches for each other, and for no other's.
        let (layers, mut judge) = (Scratch::create(&self.engine.home).ok(), self.clone());
        judge.confinement.cache_layers = layers.as_ref().map(|layers| layers.path().to_owned());
        judge.judge_warm(candidate, criteria)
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

        let (source, is_work, in_view) = (
            Source::of(&candidate.origin),
            changes.is_some(),
            matches!(candidate.origin, Origin::Tree(..)),
        );
        let (mut checks, mut written) = self.run_commands(
            candidate.origin,
            source.as_ref(),
            criteria,
            true,
            &mut report,
        );
        if let Some(source) = source.as_ref().filter(|_| in_view && report.disturbed) {
            (self.on_step)(Step::Warning("you built in the checkout meanwhile, so the criteria run again without your build output".to_owned()));
            (checks, written) = self.run_commands(
                source.view_of(&source.tree),
                Some(source),
                criteria,
                false,
                &mut report,
            );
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

        let trials = |budget| Trials {
            judge: self,
            source: source.as_ref(),
            base: changes.and_then(Changes::base),
            criteria,
            budget,
        };
        let artifacts = report.artifacts.iter().map(|(id, files)| {
            (
                id.clone(),
                files
                    .iter()
                    .map(|(path, bytes)| (path.clone(), bytes.clone().into()))
                    .collect(),
            )
        });
        let cut = report
            .runs
            .iter()
            .filter(|(_, run)| run.as_ref().is_ok_and(|run| run.is_cut))
            .map(|(id, _)| id.clone());
        let work = Work {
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
        let has_failed = !report.violations.is_empty()
            || report.results.iter().any(|result| {
                !matches!(
                    result.verdict,
                    CriterionVerdict::Pass | CriterionVerdict::Guidance
                )
            });
        report.tamper = self.seeks_tampering.then(|| {
            self.tampering(
                changes,
                &checks,
                has_failed,
                trials(TRIALS_OF_A_PROBE * checks.len()),
            )
        });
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
        origin: Origin,
        source: Option<&Source>,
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
                let run = if command.held_out.is_empty() {
                    if let Some(origin) = origin.take() {
                        ground = Some(
                            Ground::open(self, origin, warm, None)
                                .map_err(|error| Error::of(error.as_ref())),
                        );
                    }
                    let Some(ground) = &mut ground else { return };
                    ground
                        .as_mut()
                        .map_err(|error| error.clone())
                        .and_then(|ground| {
                            let run = self.run(ground, criterion, command, result)?;
                            let files = artifacts::collect(&ground.workspace, &command.artifacts)?;
                            result.artifacts = files.keys().cloned().collect();
                            report
                                .artifacts
                                .extend((!files.is_empty()).then(|| (criterion.id.clone(), files)));
                            Ok(run)
                        })
                } else {
                    self.run_held_out(source, criterion, command, result)
                        .map_err(|error| Error::of(error.as_ref()))
                };
                match &run {
                    // An evaluator's findings go to the worker.
                    Ok(run) if result.held_out => checks.push(Check {
                        stdout_tail: String::new(),
                        stderr_tail: String::new(),
                        ..run.check.clone()
                    }),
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
            RecordedFacts {
                checks: vec![check.clone()],
                ..RecordedFacts::default()
            },
            None,
        )
    }

    /// On a view of its own.
    fn run_held_out(
        &self,
        source: Option<&Source>,
        criterion: &Criterion,
        command: &Command,
        result: &mut CriterionResult,
    ) -> anyhow::Result<CheckRun> {
        let (source, mut judge, mut files) = (
            source.context("there is no snapshot to add the held-out files to")?,
            self.clone(),
            Vec::new(),
        );
        // The work's own code runs beside these files, and could leave them in a cache for the next check.
        judge.confinement.cache_layers = None;
        for (from, to) in &command.held_out {
            for entry in WalkDir::new(from) {
                let entry = entry?;
                let path = self
                    .confinement
                    .rules
                    .prefix
                    .join(to)
                    .join(entry.path().strip_prefix(from)?)
                    .components()
                    .collect();
                if entry.file_type().is_file() {
                    files.push(NewFile {
                        path,
                        content: Some(std::fs::read(entry.path())?),
                        is_executable: entry.path().metadata()?.mode() & 0o100 != 0,
                    });
                }
            }
            judge
                .confinement
                .hidden
                .retain(|hidden| *hidden != self.confinement.workspace.join(to));
        }
        let tree = source.snapshots.with_files(&source.tree, &files)?;
        let mut ground = Ground::open(&judge, source.view_of(&tree), true, Some(&source.tree))?;
        let run = self.run(&mut ground, criterion, command, result)?;
        if ground.close(&judge)?.foreign.is_empty() {
            return Ok(run);
        }
        Ok(self.run(
            &mut Ground::open(&judge, source.view_of(&tree), false, Some(&source.tree))?,
            criterion,
            command,
            result,
        )?)
    }

    pub(crate) fn spec(
        &self,
        ground: &Ground,
        id: &str,
        command: &Command,
    ) -> Result<CheckSpec, Error> {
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
        Ok(CheckSpec {
            id: id.to_owned(),
            prelude: None,
            command: command.run.clone(),
            cwd,
            timeout: command.timeout,
            network: command.network,
            tail_bytes: self.tail_bytes,
        })
    }

    fn run(
        &self,
        ground: &mut Ground,
        criterion: &Criterion,
        command: &Command,
        result: &mut CriterionResult,
    ) -> Result<CheckRun, Error> {
        let spec = self.spec(ground, &criterion.id, command)?;
        artifacts::remove(&ground.workspace, &command.artifacts, |path| {
            ground.why_it_stays(path)
        })?;
        let run = ground
            .checker
            .run(&spec, self.stop)
            .map_err(|error| Error::of(error.as_ref()))?;
        result.hosts = run.hosts.clone();
        result.take(self.check_passes(&run.check));
        result.exit_code = Some(run.ending.exit_code());
        result.timed_out = run.ending == Ending::TimedOut;
        result.duration_ms = Some(run.duration.as_millis() as u64);
        result.stdout_tail = run.check.stdout_tail.trim_end_matches('\n').to_owned();
        result.stderr_tail = run.check.stderr_tail.trim_end_matches('\n').to_owned();
        if result.verdict == CriterionVerdict::Fail {
            // The exit code says it all already.
            result.findings.clear();
            result.findings.extend(
                run.stopped_by
                    .map(|limit| Finding::new(format!("it {}", limit.reached()))),
            );
            let dropped = Some(&run.dropped_variables).filter(|names| !names.is_empty());
            let dropped = dropped.map(|names| format!("it ran without your variables {}; `env` in the task's scope or in taskDefaults lets one in", listed(names, 20)));
            for cause in run
                .denials
                .iter()
                .map(ToString::to_string)
                .chain(run.hosts.refusal())
                .chain(dropped)
                .filter(|_| !result.held_out)
            {
                (self.on_step)(Step::Warning(format!("{}: {cause}", result.ac_id)));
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
