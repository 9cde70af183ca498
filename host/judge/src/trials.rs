//! Running a check again for an evaluator, on a view with other files.

use std::cell::RefCell;
use std::collections::BTreeMap;

use alp_model::action::{Action, CheckList, CheckStep, Executor, Probe, Progress};
use alp_model::criterion::Criterion;
use alp_model::ids::TreeId;
use alp_model::text::text_to_path;
use alp_plugins::contract::{File, Side, Trial, TrialResult};
use alp_workspace::NewFile;
use anyhow::{Context, Result, ensure};

use crate::candidate_tree::CandidateTree;
use crate::executor::SandboxExecutor;
use crate::memory::{CachingExecutor, Lifetime};
use crate::{Judge, Step, as_check};

pub struct Trials<'a> {
    pub judge: &'a Judge<'a>,
    pub source: Option<&'a CandidateTree<'a>>,
    pub base: Option<&'a TreeId>,
    pub criteria: &'a [Criterion],
    pub budget: usize,
    /// Each check that was tried, and whether it was seen to fail on the base.
    pub probed: &'a RefCell<BTreeMap<String, bool>>,
}

impl Trials<'_> {
    pub fn into_function(mut self) -> impl FnMut(Trial) -> Result<TrialResult> {
        move |trial| self.run(&trial)
    }

    fn run(&mut self, trial: &Trial) -> Result<TrialResult> {
        self.budget = self
            .budget
            .checked_sub(1)
            .context("the budget of trials is spent")?;
        let judge = self.judge;
        let action = self.action(trial)?;
        let local = SandboxExecutor::on_views(judge, self.source);
        let of_base = CachingExecutor {
            is_fresh: trial.fresh,
            ..judge.memory(&local, self.source, Lifetime::Day)
        };
        let is_of_base = trial.side == Side::Before && trial.edits.is_empty();
        let executor: &dyn Executor = if is_of_base { &of_base } else { &local };
        let mut result = executor.run(&action, &mut |progress| {
            if matches!(progress, Progress::Started(_)) {
                (judge.on_step)(Step::Probing);
            }
        });
        ensure!(!result.disturbed, "its files changed while it ran");
        let ran = result
            .trouble
            .map_or(result.steps.pop().context("it did not run")?, Err)?;
        let has_failed = is_of_base && ran.ending.exit_code() != 0;
        *self
            .probed
            .borrow_mut()
            .entry(trial.check.clone())
            .or_default() |= has_failed;
        Ok(TrialResult {
            outcome: as_check("", "", &ran).outcome,
            tree: action.tree.to_string(),
            output: ran.tail,
            files: ran
                .files
                .into_iter()
                .map(|(path, content)| File {
                    path,
                    content: Some(content),
                })
                .collect(),
        })
    }

    fn action(&self, trial: &Trial) -> Result<Action> {
        let criterion = self
            .criteria
            .iter()
            .find(|criterion| criterion.id == trial.check);
        let (criterion, command) = criterion
            .and_then(|criterion| Some((criterion, criterion.command()?)))
            .filter(|(_, command)| command.may_repeat())
            .with_context(|| format!("`{}` is no check that may be run again", trial.check))?;
        let source = self.source.context("there is no snapshot")?;
        let start = match trial.side {
            Side::Before => self.base.context("there is no snapshot of the base")?,
            Side::After => &source.tree,
        };
        let in_tree = |path: &str| {
            self.judge
                .confinement
                .rules
                .in_repository(&text_to_path(path))
        };
        let is_file = |path: &&String| {
            let found = source.snapshots.read_file(start, &in_tree(path));
            found.is_ok_and(|content| content.is_some())
        };
        let edits = trial
            .edits
            .iter()
            .map(|file| (&file.path, file.content.clone()));
        let edits = edits
            .chain(
                trial
                    .collect
                    .iter()
                    .filter(is_file)
                    .map(|path| (path, None)),
            )
            .map(|(path, content)| NewFile {
                path: in_tree(path),
                content,
                is_executable: false,
            });
        let helpers = trial
            .helpers
            .iter()
            .map(|file| (file.path.clone(), file.content.clone().unwrap_or_default()));
        let step = CheckStep {
            artifacts: Vec::new(),
            probe: Some(Probe {
                prelude: trial.prelude.clone(),
                helpers: helpers.collect(),
                collect: trial.collect.clone(),
            }),
            ..CheckStep::of(criterion, command)
        };
        Ok(Action {
            tree: source.snapshots.with_files(start, &Vec::from_iter(edits))?,
            head: None,
            dependencies_of: Some(start.clone()),
            checks: CheckList::new(self.judge.environment.clone(), vec![step]),
        })
    }
}
