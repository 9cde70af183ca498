//! Having the judge try a delegation's requirements on the tree that the child left.

use alp_engine::{CheckAccess, Confinement, Engine, PLANTED, Stop};
use alp_judge::{Candidate, Judge, Origin, Report, Step};
use alp_model::action::CheckEnvironment;
use alp_model::criterion::{Criterion, Test};
use alp_model::evidence::{Fact, Requirement, SkipReason};
use alp_model::ids::ExecutionId;
use alp_model::scope::WriteScope;
use alp_model::session::Execution;
use alp_model::text::{excerpt, path_to_text};
use alp_model::{Code, Error, redact};
use alp_plugins::contract::Assignment;
use alp_settings::VerifyCommand;
use alp_store::{Store, now};
use alp_workspace::{Changes, GitState, Recorder};
use anyhow::{Result, ensure};
use serde_json::json;

use super::record;
use super::verify::{self, Verified};
use crate::{Event, Peer};

const INSTALL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(600);

/// Which verify commands without a result are tried again. One that ran to its end never is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Retry {
    Everything,
    /// Does not repeat a command that timed out, so that `wait` and then `accept` do not both wait for it.
    AllButTimeouts,
}

pub(super) struct DelegationCheck<'a, 'p> {
    pub store: &'a Store,
    pub engine: &'a Engine,
    pub execution: &'a Execution,
    pub changes: Option<&'a Changes>,
    pub peer: &'a Peer<'p>,
}

/// A report, and the executions that could change the files while its commands ran.
type Judged = (Report, Vec<ExecutionId>);

impl DelegationCheck<'_, '_> {
    /// The report has one result for each of `required`, which must include every verify command.
    pub fn run(&self, required: &[&Requirement], retry: Retry) -> Result<(Report, Vec<Verified>)> {
        let id = &self.execution.id;
        let mut verified = Vec::new();
        let mut to_run = Vec::new();
        for name in verify::required(self.execution) {
            let kept = verify::kept(self.store, id, name)?;
            match kept.filter(|kept| {
                matches!(kept.item.fact, Fact::Verify(_)) || retry == Retry::AllButTimeouts
            }) {
                Some(kept) => verified.push(kept),
                None => match verify::permitted(self.engine, id, name) {
                    Ok(command) => to_run.push(command),
                    Err(skipped) => verified.push(*skipped),
                },
            }
        }
        let criteria: Vec<_> = required
            .iter()
            .map(|requirement| self.criterion(requirement, &to_run))
            .collect();
        let on_step = |step: Step| {
            if let Step::Started(name) = step
                && let Some(command) = to_run.iter().find(|command| command.id == name)
            {
                self.peer.send(Event::Note(format!(
                    "verify:{name} runs: {}",
                    excerpt(&redact(&command.run), 200)
                )));
            }
        };
        let (mut report, writers) = self.peer.until_gone(|stop| {
            let mut judge = self.judge(stop, &on_step, &verified);
            let judged = to_run
                .first()
                .map(|_| self.with_commands(judge.clone(), &criteria))
                .transpose();
            let judged = judged.unwrap_or_else(|error| {
                let detail = Error::of(error.as_ref()).to_string();
                let unstarted = to_run.iter().map(|command| {
                    verify::skipped(
                        &command.id,
                        &command.run,
                        SkipReason::NotStarted,
                        detail.clone(),
                    )
                });
                verified
                    .extend(unstarted.inspect(|skipped| judge.known.push(skipped.check.clone())));
                None
            });
            Ok(judged.unwrap_or_else(|| {
                (
                    judge.judge(self.candidate(Origin::Checkout(None)), &criteria),
                    Vec::new(),
                )
            }))
        })?;
        let mut tamper = report.tamper.take();
        if let Some(tamper) = &mut tamper {
            let on_tamper = self.engine.choices().0.task_defaults.on_tamper();
            tamper.verdict = on_tamper.weigh(tamper.verdict, false);
        }
        for command in to_run {
            match report
                .runs
                .remove(&command.id)
                .map(|run| report.trouble.clone().map_or(run, Err))
            {
                Some(Ok(run)) => {
                    let ran = Verified::of(
                        command,
                        run,
                        self.changes.map(Changes::tree),
                        &writers,
                        tamper.clone(),
                    );
                    ran.iter().try_for_each(|ran| ran.keep(self.store, id))?;
                    verified.extend(ran);
                }
                Some(Err(error)) => verified.push(verify::skipped(
                    &command.id,
                    &command.run,
                    SkipReason::NotStarted,
                    error.to_string(),
                )),
                None => {}
            }
        }
        let order: Vec<_> = verify::required(self.execution).collect();
        ensure!(verified.len() == order.len(), "the caller is gone");
        verified.sort_by_key(|verified| order.iter().position(|name| *name == verified.check.id));
        Ok((report, verified))
    }

    fn criterion(&self, requirement: &Requirement, to_run: &[&VerifyCommand]) -> Criterion {
        let evaluator = |name: &str, config| {
            (
                format!("evidence:{requirement}"),
                Test::Evaluator {
                    name: name.to_owned(),
                    config,
                },
            )
        };
        let (id, test) = match requirement {
            Requirement::Change => evaluator("change", json!({})),
            Requirement::NoTamper => {
                let commands: Vec<_> = self
                    .engine
                    .settings
                    .verify
                    .iter()
                    .map(|command| &command.run)
                    .collect();
                evaluator("tamper", json!({ "commands": commands }))
            }
            // A placeholder: the review runs separately, after the other requirements.
            Requirement::Review => (requirement.to_string(), Test::Guidance(String::new())),
            Requirement::Plugin(name) => evaluator(name, json!({})),
            Requirement::Verify(name) => {
                let command = to_run.iter().find(|command| command.id == *name);
                (
                    name.clone(),
                    Test::Command(
                        command
                            .map(|command| verify::criterion(command))
                            .unwrap_or_default(),
                    ),
                )
            }
        };
        Criterion {
            id,
            text: String::new(),
            test,
        }
    }

    pub(super) fn judge<'a>(
        &'a self,
        stop: &'a Stop,
        on_step: &'a dyn Fn(Step),
        known: &[Verified],
    ) -> Judge<'a> {
        let Execution {
            id,
            workspace,
            scope,
            ..
        } = self.execution;
        let inside = |paths: &[std::path::PathBuf]| {
            Vec::from_iter(
                paths
                    .iter()
                    .flat_map(|path| path.strip_prefix(workspace))
                    .map(path_to_text)
                    .filter(|path| !path.is_empty()),
            )
        };
        let checkout = self.engine.checkout(workspace, true).ok().flatten();
        let prefix = checkout
            .as_ref()
            .and_then(|checkout| workspace.strip_prefix(checkout.top()).ok());
        Judge {
            engine: self.engine,
            environment: CheckEnvironment {
                directory: prefix.map(Into::into).unwrap_or_default(),
                install_timeout: Some(INSTALL_TIMEOUT),
                ..CheckEnvironment::default()
            },
            shared: Default::default(),
            executor: None,
            order: None,
            queue: None,
            ignored: Vec::new(),
            confinement: Confinement {
                quarantine: self.engine.home.execution(id).join(PLANTED),
                options: self.engine.choices().0.task_defaults,
                ..Confinement::new(workspace, scope.clone(), Default::default())
            },
            access: CheckAccess {
                scope: Some(scope.clone()),
                ..CheckAccess::default()
            },
            assignment: Assignment {
                goal: self
                    .store
                    .document(id, crate::TASK)
                    .ok()
                    .flatten()
                    .unwrap_or(self.execution.excerpt.clone()),
                role: self.execution.role.clone(),
                allowed_paths: inside(&scope.roots),
                forbidden_paths: inside(&scope.exclusions),
                branch: checkout
                    .as_ref()
                    .and_then(|checkout| checkout.branch_name()),
                prefix: prefix.map(path_to_text).unwrap_or_default(),
            },
            disposition: self.execution.disposition(),
            reviewer_findings: Vec::new(),
            timeout: Some(INSTALL_TIMEOUT),
            seeks_tampering: false,
            confirms_failures: false,
            task_files: Vec::new(),
            known: known.iter().map(|known| known.check.clone()).collect(),
            tail_bytes: verify::READ_TAIL_BYTES,
            stop,
            on_step,
        }
    }

    fn candidate<'a>(&self, origin: Origin<'a>) -> Candidate<'a> {
        Candidate {
            changes: self.changes.cloned().ok_or_else(String::new),
            unseen: Vec::new(),
            origin,
        }
    }

    /// Judges with the verify commands. They run in the workspace if it is still as the child left it, and otherwise on a view.
    fn with_commands(&self, mut judge: Judge, criteria: &[Criterion]) -> Result<Judged> {
        judge.confinement.toolchain = self.engine.toolchain(&self.execution.workspace)?;
        let began = now();
        let Some(changes) = self.changes else {
            if let Some(later) = self
                .writers_since(self.execution.ended_at.unwrap_or(began))?
                .first()
            {
                let message = format!(
                    "{later} could write the workspace since, and there is no snapshot of what the child left"
                );
                return Err(Error::new(Code::WorkspaceNotFound, message).into());
            }
            return Ok((
                judge.judge(self.candidate(Origin::Checkout(None)), criteria),
                self.writers_since(began)?,
            ));
        };
        let gone = || {
            Error::new(
                Code::WorkspaceNotFound,
                format!(
                    "{} is no longer in a git repository",
                    self.execution.workspace.display()
                ),
            )
        };
        let (snapshots, rules) =
            record::snapshots(self.engine, self.execution)?.ok_or_else(gone)?;
        let mut recorder = Recorder::open(&snapshots, &rules)?;
        judge.confinement.rules = rules;
        judge.seeks_tampering = true;
        if recorder.tree() == *changes.tree() && self.writers_since(began)?.is_empty() {
            let report = judge.judge(
                self.candidate(Origin::Checkout(Some(&mut recorder))),
                criteria,
            );
            if !report.disturbed && self.writers_since(began)?.is_empty() {
                return Ok((report, Vec::new()));
            }
        }
        let snapshots = recorder.snapshots();
        let origin = Origin::Tree(
            snapshots,
            changes.tree().clone(),
            GitState::AsIn(&snapshots.checkout.repository),
        );
        Ok((judge.judge(self.candidate(origin), criteria), Vec::new()))
    }

    /// The other executions that could write the workspace at some time from `moment` on.
    fn writers_since(&self, moment: alp_model::Time) -> Result<Vec<ExecutionId>> {
        let span = Execution {
            created_at: moment,
            ended_at: None,
            ..self.execution.clone()
        };
        let whole = WriteScope::whole(&self.execution.workspace);
        let others = self.store.overlapping_in_time(&span)?.into_iter();
        Ok(others
            .filter(|other| other.scope.overlap(&whole).is_some())
            .map(|other| other.id)
            .collect())
    }
}
