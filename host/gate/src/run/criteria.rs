//! Running a task's criteria, and having each one judged by its evaluator.

use std::time::{Duration, Instant};

use alp_engine::{CheckRun, CheckSpec, Checker, Ending, Violation};
use alp_model::Error;
use alp_model::evaluation::{Finding, Judgement};
use alp_model::gate::CriterionVerdict;
use alp_model::scope::WriteScope;
use alp_model::text::path_to_text;
use alp_plugins::contract::Check;
use alp_workspace::Changes;
use anyhow::Result;
use serde_json::json;

use super::{Bench, Context};
use crate::Event;
use crate::evidence::{CriterionFile, Track};
use crate::scratch::Scratch;
use crate::task::{Criterion, Verify};

pub(super) const COMMAND_EVALUATOR: &str = "check";
const MAX_TAIL_BYTES: usize = 1 << 20;

pub fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// Criteria that are about to run, while the first sandboxes are being set up.
pub(super) struct Round<'a> {
    criteria: &'a [&'a Criterion],
    /// One for each command, in order.
    specs: Vec<CheckSpec>,
    checker: Result<(Checker<'a>, Scratch), Error>,
}

impl Bench<'_> {
    /// Before any work. A criterion that cannot run is an error here, not a result.
    pub fn try_criteria(
        &self,
        context: &mut Context,
        criteria: &[&Criterion],
    ) -> Result<Vec<CriterionFile>> {
        let round = self.round(context, criteria, self.rules.confine().scope);
        let (results, trouble) = self.judge(context, round, None);
        trouble.map_or(Ok(results), |error| Err(error.into()))
    }

    /// Call when no agent is at work: the mounts follow the workspace as it is now.
    pub(super) fn round<'a>(
        &'a self,
        context: &Context,
        criteria: &'a [&'a Criterion],
        worker_scope: WriteScope,
    ) -> Round<'a> {
        // A criterion is its author's command, and inside a session the author may not write.
        let in_session = context.launcher.in_session();
        let scope = if in_session {
            WriteScope::default()
        } else {
            worker_scope
        };
        let confinement = self.confinement(context, scope);
        let specs: Vec<_> = criteria
            .iter()
            .filter_map(|criterion| self.check_spec(context, criterion))
            .collect();
        let checker = Scratch::create(&self.engine.home).and_then(|scratch| {
            let checker = self
                .engine
                .checker(confinement, scratch.path(), !in_session)?;

            Ok((checker, scratch))
        });
        Round {
            criteria,
            specs,
            checker: checker.map_err(|error| Error::of(error.as_ref())),
        }
    }

    /// One result for each criterion, in order, and the first error that kept a command from
    /// running. Commands go first, so that every evaluator can read all of their results.
    pub(super) fn judge(
        &self,
        context: &mut Context,
        round: Round,
        changes: Option<&Changes>,
    ) -> (Vec<CriterionFile>, Option<Error>) {
        let Round {
            criteria,
            specs,
            mut checker,
        } = round;
        let mut results: Vec<_> = criteria.iter().map(|criterion| blank(criterion)).collect();
        let (mut checks, mut trouble) = (Vec::new(), None);
        let mut order: Vec<_> = criteria.iter().zip(&mut results).collect();
        order.sort_by_key(|(criterion, _)| criterion.command().is_none());
        for (place, (criterion, result)) in order.into_iter().enumerate() {
            let id = &criterion.id;
            context.tell(Event::CriterionStarted { id: id.clone() });
            match &criterion.verify {
                Verify::Guidance(_) => {}
                _ if context.stop.is_triggered() => {
                    result.take(Judgement::unknown("the run was cancelled before this ran"))
                }
                Verify::Command { .. } => {
                    let upcoming = &specs[place..];
                    let checker = checker.as_mut().map_err(|error| error.clone());
                    match checker.and_then(|(checker, _)| {
                        checker
                            .run(&upcoming[0], context.stop)
                            .map_err(|error| Error::of(error.as_ref()))
                    }) {
                        Ok(run) => checks.push(self.record(context, run, result)),
                        Err(error) => {
                            result.take(Judgement::unknown(error.to_string()));
                            trouble.get_or_insert(error);
                        }
                    }
                }
                Verify::Plugin { name, config } => {
                    let started = Instant::now();
                    result.take(self.engine.evaluate(name, config, changes, &checks));
                    result.duration_ms = Some(milliseconds(started.elapsed()));
                }
            }
            let CriterionFile {
                verdict,
                exit_code,
                duration_ms,
                ..
            } = *result;
            context.tell(Event::CriterionEnded {
                id: id.clone(),
                verdict,
                exit_code,
                duration_ms,
            });
        }
        (results, trouble)
    }

    fn check_spec(&self, context: &Context, criterion: &Criterion) -> Option<CheckSpec> {
        let Verify::Command {
            command, network, ..
        } = &criterion.verify
        else {
            return None;
        };
        Some(CheckSpec {
            id: criterion.id.clone(),
            command: command.clone(),
            cwd: self.workspace.clone(),
            timeout: self.task.criterion_timeout,
            network: *network,
            tail_bytes: MAX_TAIL_BYTES.min(context.request.defaults.tail_bytes as usize),
        })
    }

    fn record(&self, context: &mut Context, run: CheckRun, result: &mut CriterionFile) -> Check {
        let config = json!({"id": result.ac_id});
        result.take(self.engine.evaluate(
            COMMAND_EVALUATOR,
            &config,
            None,
            std::slice::from_ref(&run.check),
        ));
        result.exit_code = Some(run.ending.exit_code());
        result.timed_out = run.ending == Ending::TimedOut;
        result.duration_ms = Some(milliseconds(run.duration));
        result.stdout_tail = run.check.stdout_tail.trim_end_matches('\n').to_owned();
        result.stderr_tail = run.check.stderr_tail.trim_end_matches('\n').to_owned();
        if result.verdict == CriterionVerdict::Fail {
            // The exit code says it all already.
            result.findings.clear();
            for denial in &run.denials {
                context.warn(format!("{}: {denial}", result.ac_id));
            }
        }
        if !run.violations.is_empty() {
            result.verdict = CriterionVerdict::HardStop;
            result.findings = run
                .violations
                .iter()
                .map(|violation| self.finding(violation))
                .collect();
        }
        run.check
    }

    pub(super) fn finding(&self, violation: &Violation) -> Finding {
        let path = violation
            .path
            .strip_prefix(&self.workspace)
            .unwrap_or(&violation.path);
        Finding {
            path: Some(path_to_text(path)),
            line: None,
            message: violation.message.clone(),
        }
    }
}

impl CriterionFile {
    fn take(&mut self, judgement: Judgement) {
        self.verdict = judgement.verdict.into();
        self.findings = judgement.findings;
    }
}

fn blank(criterion: &Criterion) -> CriterionFile {
    let (track, plugin, guidance) = match &criterion.verify {
        Verify::Command { .. } => (Track::Cmd, None, None),
        Verify::Plugin { name, .. } => (Track::Plugin, Some(name.clone()), None),
        Verify::Guidance(guidance) => (Track::Guidance, None, Some(guidance.clone())),
    };
    CriterionFile {
        ac_id: criterion.id.clone(),
        track,
        cmd: criterion.command().map(str::to_owned),
        verdict: if guidance.is_some() {
            CriterionVerdict::Guidance
        } else {
            CriterionVerdict::Error
        },
        exit_code: None,
        stdout_tail: String::new(),
        stderr_tail: String::new(),
        duration_ms: None,
        na_reason: None,
        stage2_note: None,
        text: criterion.text.clone(),
        guidance,
        plugin,
        timed_out: false,
        findings: Vec::new(),
    }
}
