//! Evaluators run before the review, so they are asked again once it has found something.

use alp_model::action::{Action, ActionResult, Executor, Progress};
use alp_model::criterion::{Criterion, CriterionResult, Track};
use alp_model::evaluation::Finding;
use anyhow::Result;

use crate::{Candidate, Comparison, Judge, Origin, Report};

/// An executor that returns the commands' results from the first report, and runs nothing.
struct Replay<'a>(&'a Report);

impl Executor for Replay<'_> {
    fn run(&self, action: &Action, watch: &mut dyn FnMut(Progress)) -> ActionResult {
        let steps = action.checks.steps().iter();
        let result = ActionResult {
            steps: steps
                .filter_map(|step| self.0.runs.get(&step.id).cloned())
                .collect(),
            ..ActionResult::default()
        };
        result.replay(action, watch);
        result
    }
}

impl Comparison<'_> {
    /// Runs the evaluators among `criteria` again with the reviewer's `findings`. The commands' results come from `report`.
    pub fn evaluate_again(
        &self,
        criteria: &[Criterion],
        report: &Report,
        findings: Vec<Finding>,
    ) -> Result<Vec<CriterionResult>> {
        let sides = &self.sides;
        let judge = Judge {
            executor: Some(&Replay(report)),
            reviewer_findings: findings,
            seeks_tampering: false,
            on_step: &|_| {},
            ..self.judge.clone()
        };
        let prefix = &judge.confinement.rules.prefix;
        let candidate = Candidate {
            changes: Ok(sides.snapshots.changes(&sides.base, &sides.work, prefix)?),
            unseen: Vec::new(),
            origin: Origin::Tree(sides.snapshots, sides.work.clone(), sides.clean_state()),
        };
        let mut results = judge.judge(candidate, criteria).results;
        results.retain(|result| result.track == Track::Plugin);
        Ok(results)
    }
}
