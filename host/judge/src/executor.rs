//! The executor that runs an action in sandboxes: this machine's, or those of the engine's pool.

use std::cell::Cell;
use std::fs;
use std::os::unix::fs::MetadataExt;

use alp_model::action::{Action, ActionResult, CheckStep, Executor, Progress};
use alp_model::{Code, Error};
use alp_workspace::{GitState, NewFile, PathRules, Recorder};
use anyhow::{Context, Result, ensure};
use walkdir::WalkDir;

use crate::candidate_tree::CandidateTree;
use crate::location::CheckLocation;
use crate::remote::run_action;
use crate::steps::{on_tree, run_steps};
use crate::{Judge, Origin};

pub struct SandboxExecutor<'a, 'r> {
    pub judge: &'a Judge<'a>,
    pub source: Option<&'a CandidateTree<'a>>,
    /// Set if the work is in the user's checkout. The first list that runs there takes it, and later lists get views.
    pub checkout: Cell<Option<Option<&'r mut Recorder>>>,
}

impl Executor for SandboxExecutor<'_, '_> {
    fn run(&self, action: &Action, watch: &mut dyn FnMut(Progress)) -> ActionResult {
        let judge = self.judge_for(action);
        let is_held_out = action
            .checks
            .steps()
            .iter()
            .any(|step| !step.held_out.is_empty());
        let ran = match (!is_held_out).then(|| self.checkout.take()).flatten() {
            Some(recorder) => CheckLocation::open(&judge, Origin::Checkout(recorder), true, None)
                .map(|location| run_steps(&judge, location, action, watch)),
            None => self.on_view(&judge, action, watch),
        };
        ran.unwrap_or_else(|error| ActionResult::refused(action, &Error::of(error.as_ref()), watch))
    }
}

impl<'a> SandboxExecutor<'a, '_> {
    pub fn on_views(judge: &'a Judge<'a>, source: Option<&'a CandidateTree<'a>>) -> Self {
        Self {
            judge,
            source,
            checkout: Cell::new(None),
        }
    }

    fn judge_for(&self, action: &Action) -> Judge<'a> {
        let mut judge = self.judge.clone();
        let directory = &action.checks.environment().directory;
        // A queue's checks run in the directory where the queue was started, which may not be the task's.
        if let Some(source) = self
            .source
            .filter(|_| *directory != self.judge.environment.directory)
        {
            let confinement = &mut judge.confinement;
            let defaults = self.judge.engine.choices().0.task_defaults;
            confinement.workspace = source.snapshots.checkout.top().join(directory);
            confinement.rules = PathRules::new(directory);
            confinement.options.setup = defaults.setup;
            confinement.options.include = defaults.include;
        }
        // A reviewer's script may add a test anywhere, and its view is thrown away.
        if action.checks.steps().iter().all(CheckStep::is_reviewers) {
            judge.confinement.rules = PathRules::new(directory);
            judge.access.scope = None;
        }
        for held_out in action.checks.steps().iter().flat_map(|step| &step.held_out) {
            let place = judge.confinement.workspace.join(&held_out.place);
            judge.confinement.hidden.retain(|hidden| *hidden != place);
            // Share no caches: the work's code runs beside the held-out files, and could copy them to a cache for a later check.
            judge.confinement.cache_layers = None;
        }
        judge
    }

    fn on_view(
        &self,
        judge: &Judge,
        action: &Action,
        watch: &mut dyn FnMut(Progress),
    ) -> Result<ActionResult> {
        let source = self
            .source
            .context("there is no snapshot to make a view from")?;
        let tree = source
            .snapshots
            .with_files(&action.tree, &held_out_files(action)?)?;
        let action = &Action {
            dependencies_of: action.dependencies_of.clone().or(Some(action.tree.clone())),
            tree,
            ..action.clone()
        };
        let state = action
            .head
            .as_deref()
            .map_or(source.state(), GitState::CleanAt);
        match &judge.engine.pool {
            Some(pool) => run_action(judge, pool, &source.snapshots, state, action, watch),
            None => on_tree(judge, &source.snapshots, state, action, watch),
        }
    }
}

#[expect(
    clippy::disallowed_methods,
    reason = "no sandbox can reach the sources of held-out tests"
)]
fn held_out_files(action: &Action) -> Result<Vec<NewFile>> {
    let mut files = Vec::new();
    for held_out in action.checks.steps().iter().flat_map(|step| &step.held_out) {
        let gone = format!(
            "the held-out tests at {} are gone",
            held_out.source.display()
        );
        ensure!(
            held_out.source.exists(),
            Error::new(Code::TaskNotFound, gone)
        );
        let place = action.checks.environment().directory.join(&held_out.place);
        for entry in WalkDir::new(&held_out.source) {
            let entry = entry?;
            if entry.file_type().is_file() {
                files.push(NewFile {
                    path: place
                        .join(entry.path().strip_prefix(&held_out.source)?)
                        .components()
                        .collect(),
                    content: Some(fs::read(entry.path())?),
                    is_executable: entry.path().metadata()?.mode() & 0o100 != 0,
                });
            }
        }
    }
    Ok(files)
}
