//! A failure is confirmed before anyone is blamed: the list runs again, and then without the work.

use std::collections::BTreeMap;

use alp_model::action::{Action, ActionResult, CheckStep, Executor};
use alp_model::criterion::{Command, Criterion, CriterionResult, CriterionVerdict};
use alp_model::evaluation::{Finding, Note, NoteKind};
use alp_model::weather::Weather;
use alp_workspace::Changes;

use crate::candidate_tree::CandidateTree;
use crate::executor::SandboxExecutor;
use crate::{Judge, adds_test_of};

const NEW_FLAKE: &str =
    "it passed when it ran again, so a test that this work adds is flaky; make it pass every time";

/// One run of a list.
pub struct ListRun {
    pub ran: ActionResult,
    /// Keyed by criterion id.
    pub results: BTreeMap<String, CriterionResult>,
}

pub struct FailureConfirmation<'a> {
    pub judge: &'a Judge<'a>,
    pub source: &'a CandidateTree<'a>,
    /// None if there is no work yet.
    pub changes: Option<&'a Changes>,
    pub criteria: &'a [Criterion],
}

impl ListRun {
    fn verdict_of(&self, step: &CheckStep) -> CriterionVerdict {
        let result = self.results.get(&step.id);
        result.map(|result| result.verdict).unwrap_or_default()
    }

    fn fails(&self, step: &CheckStep) -> bool {
        self.verdict_of(step) == CriterionVerdict::Fail
    }
}

impl Judge<'_> {
    pub(crate) fn try_list(&self, executor: &dyn Executor, action: &Action) -> ListRun {
        let mut results = BTreeMap::new();
        let ran = executor.run(action, &mut |progress| {
            let ended = self.follow(progress);
            results.extend(ended.map(|result| (result.ac_id.clone(), result)));
        });
        ListRun { ran, results }
    }
}

impl FailureConfirmation<'_> {
    /// Reruns a list that failed, and leaves the run that counts in `first`. Returns the reason if the base itself is broken.
    pub fn settle(&self, action: &Action, first: &mut ListRun) -> Option<Weather> {
        self.excuse(action, first);
        let steps = action.checks.steps();
        let failed = Vec::from_iter(steps.iter().filter(|step| first.fails(step)));
        if failed.is_empty() || !self.is_worth_another_run(steps, first) {
            return None;
        }
        let mut second = self.run(self.judge, action);
        let passes = |step| second.verdict_of(step) == CriterionVerdict::Pass;
        if !steps.iter().all(passes) || second.ran.trouble.is_some() {
            let is_confirmed = |step: &CheckStep| {
                first.fails(step) && second.fails(step) && self.holds(step, |it| it.is_common)
            };
            return self.blame_base(action, steps.iter().position(is_confirmed)?);
        }
        let mut is_own = false;
        for step in failed {
            let failure = first.results.get_mut(&step.id)?;
            if self
                .changes
                .is_some_and(|changes| adds_test_of(changes, failure))
            {
                failure.findings.push(Finding::new(NEW_FLAKE));
                is_own = true;
            }
            second.results.get_mut(&step.id)?.notes.push(Note {
                kind: NoteKind::Flaky,
                finding: failure.as_flake(&format!("the criterion {}", step.id)),
            });
        }
        if !is_own {
            // Keep the paths that either run wrote, since the path rules apply to both.
            second.ran.written.append(&mut first.ran.written);
            *first = second;
        }
        None
    }

    fn holds(&self, step: &CheckStep, what: impl Fn(&Command) -> bool) -> bool {
        let criterion = self.criteria.iter().find(|it| it.id == step.id);
        criterion.and_then(Criterion::command).is_some_and(what)
    }

    /// Whether a failed list may run again. A criterion with `before: fail` is the proof of the work, so it gets no second
    /// chance.
    fn is_worth_another_run(&self, steps: &[CheckStep], first: &ListRun) -> bool {
        let is_in_doubt =
            |it: &Command| !it.fails_before && (self.changes.is_some() || it.is_common);
        let allows = |step: &CheckStep| {
            let is_of_queue = self.judge.shared.ids.contains(&step.id);
            (is_of_queue || self.holds(step, Command::may_repeat))
                && match first.verdict_of(step) {
                    CriterionVerdict::Pass => true,
                    CriterionVerdict::Fail => self.holds(step, is_in_doubt),
                    _ => false,
                }
        };
        self.judge.confirms_failures
            && !self.judge.stop.is_triggered()
            && first.ran.trouble.is_none()
            && steps.iter().all(allows)
    }

    /// Blames the base only if the step fails there twice. Otherwise one flaky failure would stop a queue.
    fn blame_base(&self, action: &Action, place: usize) -> Option<Weather> {
        let on_base = Action {
            tree: self.changes?.base()?.clone(),
            checks: action.checks.first(place + 1),
            ..action.clone()
        };
        let quiet = Judge {
            on_step: &|_| {},
            ..self.judge.clone()
        };
        let step = &action.checks.steps()[place];
        let failure = || {
            let mut tried = self.run(&quiet, &on_base);
            let is_failure = tried.fails(step) && !quiet.stop.is_triggered();
            tried.results.remove(&step.id).filter(|_| is_failure)
        };
        let failure = failure().and_then(|_| failure())?;
        Some(Weather::BrokenBase {
            why: format!(
                "the criterion {}, which tasks share, fails without any new work{}",
                step.id,
                failure.gist()
            ),
        })
    }

    /// Runs the action on a new view, without the cache contents that earlier runs left.
    fn run(&self, judge: &Judge, action: &Action) -> ListRun {
        let mut judge = judge.clone();
        judge.confinement.cache_layers = None;
        let mut tried = judge.try_list(
            &SandboxExecutor::on_views(&judge, Some(self.source)),
            action,
        );
        self.excuse(action, &mut tried);
        tried
    }

    fn excuse(&self, action: &Action, tried: &mut ListRun) {
        let origin = self.source.view_of(&action.tree);
        for step in action.checks.steps() {
            if let Some(result) = tried.results.get_mut(&step.id) {
                self.judge.excuse(&origin, step, result);
            }
        }
    }
}
