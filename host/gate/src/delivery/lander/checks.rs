//! Judging a merged tree: running lists of commands, and checking each task's own changes.

use std::path::Path;

use alp_engine::PLANTED;
use alp_judge::{Candidate, ComparedTrees, Comparison, Judge, Origin, Step};
use alp_land::{Accepted, MergePart};
use alp_model::action::{Action, ActionResult, CheckList, Executor, Progress};
use alp_model::criterion::{Criterion, CriterionResult, CriterionVerdict, Test, Track};
use alp_model::evaluation::{Note, Verdict};
use alp_model::gate::OnTamper;
use alp_model::ids::TreeId;
use alp_model::judgement::PATH_RULES;
use alp_model::promise::Promise;
use alp_model::weather::Weather;
use alp_model::{Code, Error};
use alp_workspace::{GitState, PathRules};
use anyhow::{Result, bail, ensure};

use super::{Lander, LandingRun, promises_on};
use crate::Request;
use crate::context::Context;
use crate::load::LoadedTask;

const PROMISES: &str = "alp-promises";

/// A passing result that carries `notes` about changes to behaviour that earlier tasks proved. None if there are no notes.
pub fn earlier_proof(notes: Vec<Note>) -> Option<CriterionResult> {
    (!notes.is_empty()).then(|| CriterionResult {
        ac_id: "alp-earlier-proof".to_owned(),
        text: "The work changes what an earlier task was shown to do".to_owned(),
        verdict: CriterionVerdict::Pass,
        notes,
        ..CriterionResult::default()
    })
}

/// An executor that reuses the results of lists that have just run on the merge, so that evaluators need not run them again.
struct RecentResults<'a> {
    lander: &'a Lander<'a>,
    head: &'a str,
}

impl Executor for RecentResults<'_> {
    fn run(&self, action: &Action, watch: &mut dyn FnMut(Progress)) -> ActionResult {
        let action = Action {
            head: Some(self.head.to_owned()),
            ..action.clone()
        };
        let key = (action.tree.clone(), action.checks.keys().last().cloned());
        let is_known = self.lander.recent.borrow().contains_key(&key);
        let ran = if is_known {
            Ok(())
        } else {
            self.lander.run_list(&action).map(drop)
        };
        match (ran, self.lander.recent.borrow().get(&key)) {
            (Ok(()), Some(result)) => {
                result.replay(&action, watch);
                result.clone()
            }
            _ => ActionResult::refused(
                &action,
                &Error::new(Code::UnexpectedError, "it could not run on the merge"),
                watch,
            ),
        }
    }
}

impl Lander<'_> {
    fn judge<'j>(
        &self,
        context: &'j Context,
        loaded: &'j LoadedTask,
        tree: &TreeId,
        on_step: &'j dyn Fn(Step),
    ) -> Judge<'j> {
        let quarantine = self.gate.runs.home.root().join(PLANTED).join(&tree.0);
        let mut judge = Judge {
            seeks_tampering: false,
            ..context.judge(loaded, &quarantine, on_step)
        };
        // No path rules here: the view is thrown away, and each task's own changes are checked against its rules separately.
        judge.confinement.rules = PathRules::new(&loaded.rules.prefix);
        judge
            .confinement
            .hidden
            .extend(self.hidden.borrow().iter().cloned());
        judge
    }

    pub(super) fn run_list(&self, action: &Action) -> Result<Vec<CriterionResult>> {
        let request = Request {
            no_sandbox: self.no_sandbox,
            ..Request::of_run(self.gate.env, Default::default())?
        };
        let context = self.context(request);
        let steps = action.checks.steps();
        let loaded =
            match context.load_environment(self.checkout.top(), action.checks.environment()) {
                Ok(loaded) => loaded,
                Err(error) => {
                    let refused = Err(Error::of(error.as_ref()));
                    return Ok(steps
                        .iter()
                        .map(|step| step.conclude(&refused, |_| unreachable!("it did not run")))
                        .collect());
                }
            };
        let on_step = |step: Step| context.on_step(step);
        let judge = self.judge(&context, &loaded, &action.tree, &on_step);
        let mut results = Vec::new();
        let snapshots = self.snapshots()?;
        let ran = judge.run(&snapshots, action, &mut |progress| {
            results.extend(judge.follow(progress))
        });
        ensure!(!self.gate.stop.is_triggered(), "it was cancelled");
        let errors = ran.steps.iter().filter_map(|step| step.as_ref().err());
        for error in errors.chain(&ran.trouble) {
            self.stop_for_weather(Some(error))?;
        }
        // A list that was restarted reported its steps twice. Keep the last results.
        results.drain(..results.len().saturating_sub(steps.len()));
        for (result, step) in results.iter_mut().zip(&ran.steps) {
            match (step, &ran.trouble) {
                (_, Some(trouble)) => result.take(alp_model::evaluation::Judgement::unknown(
                    trouble.to_string(),
                )),
                // The tree is at fault if its dependencies do not install or it lacks the directory, so this is a failure.
                (Err(error), None)
                    if matches!(error.code, Code::SetupFailed | Code::WorkspaceNotFound) =>
                {
                    result.verdict = CriterionVerdict::Fail
                }
                _ => {}
            }
        }
        if let Some(head) = &action.head {
            let origin = Origin::Tree(&snapshots, action.tree.clone(), GitState::CleanAt(head));
            for (step, result) in steps.iter().zip(&mut results) {
                judge.excuse(&origin, step, result);
            }
        }
        let mut recent = self.recent.borrow_mut();
        recent.retain(|(tree, _), _| *tree == action.tree);
        recent.insert(
            (action.tree.clone(), action.checks.keys().last().cloned()),
            ran,
        );
        Ok(results)
    }

    /// The promises on `head` that landed after `member` started, which its reviewer therefore never saw.
    fn promised_since(&self, landing_run: &LandingRun, head: &str) -> Result<Vec<Promise>> {
        let on = |commit| promises_on(&self.gate.runs.store, &self.checkout, commit);
        let start = landing_run
            .run
            .worktree
            .as_ref()
            .and_then(|it| it.commit.as_deref());
        let seen = start.and_then(|start| on(start).ok()).unwrap_or_default();
        let all = on(head)?.into_iter().filter(|found| !seen.contains(found));
        Ok(all.map(|(promise, _)| promise).collect())
    }

    pub(super) fn judge_part(
        &self,
        work: &Accepted,
        part: &MergePart,
        head: &str,
        promised: &[(&str, &CheckList)],
    ) -> Result<Vec<CriterionResult>> {
        let landing_run = self.landing_run(work.work())?;
        let LandingRun {
            loaded, request, ..
        } = &*landing_run;
        let context = self.context(request.clone());
        let snapshots = self.snapshots()?;
        let recent = RecentResults { lander: self, head };
        let judge = Judge {
            executor: Some(&recent),
            ..self.judge(&context, loaded, &part.judged, &|_| {})
        };
        let mut results = Vec::new();
        let is_as_judged = work.judgement().is_some()
            && work.work().base == part.onto
            && work.work().tree == part.judged;
        let own_tree = self.unticked(&landing_run, &snapshots, part)?;
        let changes = snapshots.changes(&part.onto, &own_tree, &loaded.rules.prefix)?;
        // Look for secrets even if the merge changed nothing: an earlier release of alp may have accepted the work
        // without this check.
        results.extend(judge.leaks(&changes, &loaded.task.criteria));
        if !is_as_judged {
            let sides = ComparedTrees {
                snapshots: &snapshots,
                base: part.onto.clone(),
                work: part.tree.clone(),
                start: Some(head),
                workers: None,
            };
            let unseen = self.promised_since(&landing_run, head)?;
            results.extend(earlier_proof(
                Comparison::new(&judge, sides).changed_expectations(&unseen),
            ));
            let broken = Vec::from_iter(
                changes
                    .list()
                    .iter()
                    .filter_map(|change| loaded.rules.violation(&change.path)),
            );
            results.extend(broken.first().map(|broken| {
                CriterionResult::unmet(PATH_RULES, "The path rules hold", broken.to_string())
            }));
            // Skip the `change` evaluator: another task may already have made the same change.
            let is_asked = |criterion: &&Criterion| !matches!(&criterion.test, Test::Evaluator { name, .. } if name == "change");
            let criteria = Vec::from_iter(loaded.task.criteria.iter().filter(is_asked).cloned());
            if criteria
                .iter()
                .any(|criterion| matches!(criterion.test, Test::Evaluator { .. }))
            {
                let origin = Origin::Tree(&snapshots, part.judged.clone(), GitState::CleanAt(head));
                let report = judge.judge(
                    Candidate {
                        changes: Ok(changes),
                        unseen: Vec::new(),
                        origin,
                    },
                    &criteria,
                );
                results.extend(
                    report
                        .results
                        .into_iter()
                        .filter(|result| result.track == Track::Plugin),
                );
            }
        }
        // Commands in the task's own directory were already checked for tampering during its attempt. Here, check other
        // tasks' commands, and any `--check` that runs in another directory.
        let (own, elsewhere): (Vec<_>, Vec<_>) = commands(&work.work().task, &work.work().lists)
            .into_iter()
            .partition(|(_, cwd, _)| *cwd == loaded.rules.prefix);
        let is_own = |cwd: &Path, run: &str| {
            own.iter()
                .any(|(_, own_cwd, own_run)| (*own_cwd, *own_run) == (cwd, run))
        };
        let others = promised
            .iter()
            .flat_map(|(task, list)| commands(task, std::slice::from_ref(*list)));
        let others = Vec::from_iter(
            others
                .filter(|(_, cwd, run)| !is_own(cwd, run))
                .chain(elsewhere),
        );
        if !others.is_empty()
            && part.onto != own_tree
            && loaded.task.options.on_tamper() != OnTamper::Warn
        {
            let found = judge.guard(
                snapshots.changes(&part.onto, &own_tree, Path::new(""))?,
                &others,
            );
            if found.verdict != Verdict::Pass {
                let mut result = CriterionResult::unmet(
                    PROMISES,
                    "It weakens no check of a task that has landed",
                    String::new(),
                );
                result.take(found);
                results.push(result);
            }
        }
        ensure!(!self.gate.stop.is_triggered(), "it was cancelled");
        if let Some(error) = loaded.engine.pool_trouble() {
            self.stop_for_weather(Some(&error))?;
        }
        Ok(results)
    }

    /// Fails if the disk is full, or if `error` is the fault of the machine, the pool or the registry. The landing then
    /// stops with the branch as it is. A result would count against the work, and a branch that is being rebuilt would lose that work.
    pub(super) fn stop_for_weather(&self, error: Option<&Error>) -> Result<()> {
        let is_of_registry = error.is_some_and(|error| error.code == Code::DependenciesUnavailable);
        match self.gate.runs.weather(self.checkout.top(), error) {
            Some(weather) if is_of_registry || matches!(weather, Weather::Machine { .. }) => {
                bail!("{weather}")
            }
            _ => Ok(()),
        }
    }
}

/// Every command of `lists`, as (task, directory, command).
fn commands<'l>(task: &'l str, lists: &'l [CheckList]) -> Vec<(&'l str, &'l Path, &'l str)> {
    let of_list = |list: &'l CheckList| {
        list.steps()
            .iter()
            .map(move |step| (task, &*list.environment().directory, &*step.run))
    };
    lists.iter().flat_map(of_list).collect()
}
