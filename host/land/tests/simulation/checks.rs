//! A few commands, and an executor that runs them on a tree's names.

use std::collections::BTreeSet;

use alp_model::action::{
    Action, ActionResult, CheckList, CheckStep, Executor, Progress, StepEnding, StepResult,
};
use alp_model::criterion::CriterionResult;
use alp_model::evaluation::{Judgement, Verdict};

use crate::world::World;

pub fn list(commands: &[&str]) -> CheckList {
    let step = |run: &&str| CheckStep {
        id: (*run).to_owned(),
        run: run.trim_end_matches('?').to_owned(),
        may_lapse: run.ends_with('?'),
        ..CheckStep::default()
    };
    CheckList::new(Default::default(), commands.iter().map(step).collect())
}

/// Whether each step truly passes. `test` is the same text in every list, and tests what `build` chose.
pub fn truth(list: &CheckList, files: &BTreeSet<String>) -> Vec<bool> {
    let mut built = "";
    let steps =
        list.steps().iter().map(
            |step| match step.run.split_once(' ').unwrap_or((&step.run, "")) {
                ("build", task) => {
                    built = task;
                    files.contains(task)
                }
                ("test", _) => files.contains(built) && !files.contains(&format!("breaks-{built}")),
                ("suite", _) => !(files.contains("fire") && files.contains("fuel")),
                (other, _) => panic!("there is no command {other}"),
            },
        );
    steps.collect()
}

pub fn conclude(list: &CheckList, ran: &ActionResult) -> Vec<CriterionResult> {
    let read = |ran: &StepResult| {
        let verdict = if ran.ending == StepEnding::Exited(0) {
            Verdict::Pass
        } else {
            Verdict::Fail
        };
        Judgement::new(verdict, Vec::new())
    };
    list.steps()
        .iter()
        .zip(&ran.steps)
        .map(|(step, ran)| step.conclude(ran, read))
        .collect()
}

pub fn ending(passes: impl IntoIterator<Item = bool>) -> ActionResult {
    let ran = |passes: bool| Ok(StepResult::quiet(StepEnding::Exited(i32::from(!passes))));
    ActionResult {
        steps: passes.into_iter().map(ran).collect(),
        ..ActionResult::default()
    }
}

impl Executor for World {
    /// A list flakes at most once on a tree, so a failure that comes twice is a true one.
    fn run(&self, action: &Action, _: &mut dyn FnMut(Progress)) -> ActionResult {
        self.point("check");
        let passes = truth(&action.checks, &self.git.files(&action.tree));
        let key = (action.tree.clone(), action.checks.keys()[0].clone());
        let flakes = self.chance(self.odds.get().flake) && self.flaked.borrow_mut().insert(key);
        self.ran.borrow_mut().push((
            action.checks.steps()[0].run.clone(),
            !flakes && !passes.contains(&false),
        ));
        let can_pass = !flakes && !self.is_disk_full.get();
        ending(passes.into_iter().map(|passes| passes && can_pass))
    }
}
