//! From a task file to a task that has passed every check that needs no launch.

mod environment;
mod paths;
mod refusals;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_engine::{CheckAccess, Engine};
use alp_model::action::{CheckEnvironment, CheckList, SharedChecks, plan};
use alp_model::criterion::{Criterion, CriterionResult, Test};
use alp_model::run::TaskFile;
use alp_model::text::text_to_path;
use alp_model::{Code, Error};
use alp_settings::task::{self, Task, file};
use alp_workspace::{Checkout, PathRules};
use anyhow::Result;

use self::environment::environment_of;
use self::refusals::take_defaults;
pub use self::refusals::{missing_goal, require_plugins};
use crate::context::Context;
use crate::{conflicts, enqueue, meaning};

pub struct LoadedTask {
    pub task: Task,
    /// `scope.cwd`, resolved.
    pub directory: PathBuf,
    pub checkout: Checkout,
    pub engine: Arc<Engine>,
    pub rules: PathRules,
    pub access: CheckAccess,
    pub environment: CheckEnvironment,
    pub shared: SharedChecks,
}

impl LoadedTask {
    pub fn lists(&self) -> Vec<CheckList> {
        plan(&self.task.criteria, &self.environment, &self.shared)
    }

    pub fn missing_program(&self, result: &CriterionResult) -> Option<String> {
        meaning::missing_program(result, &self.task, &self.engine, &self.checkout)
    }
}

impl Context<'_> {
    pub fn parse(&self, file: &TaskFile) -> Result<Task, Error> {
        let queued = self.request.queued.as_ref();
        let checks = queued.map_or(&[][..], |queued| &queued.checks);
        task::read(
            &file.path,
            &enqueue::with_criteria(file::tree(file)?, checks),
            &self.request.defaults,
            self.request.strict,
        )
    }

    /// The chain's task at `index`.
    pub fn load(&self, index: usize) -> Result<LoadedTask> {
        let file = self.request.chain.get(index);
        let file = file.ok_or_else(|| {
            Error::new(
                Code::InvalidRequest,
                "the request lacks a task of its chain",
            )
        })?;
        let task = self.parse(file)?;
        let sandboxed = !self.request.no_sandbox;
        if task.goal.is_empty() && self.request.against.is_none() {
            return Err(missing_goal(&task).into());
        }
        let directory = self.directory_of(&task)?;
        let author = self.load_author(index, &task, &directory)?;
        let engine = self.launcher.engine(&directory)?;
        let checkout = engine.checkout(&directory, sandboxed)?.ok_or_else(|| {
            self.unusable_directory(&task, "is not in a git repository")
                .hint("the evidence is a git diff: run `git init` there")
        })?;

        let mut task = self.with_usual(task, &engine)?;
        task.is_queued = self.request.queued.is_some();
        let access = self
            .launcher
            .fit(&mut task, &engine, &directory, sandboxed)?;
        if let Some(queued) = &self.request.queued {
            enqueue::fit(&mut task, queued);
        }
        let mut environment = environment_of(&task, directory.strip_prefix(checkout.top())?);
        let shared = self.add_queue_checks(&mut task, &checkout, &environment);
        self.apply_request_and_settings(&mut task, &engine)?;
        self.place_held_out(&mut task, file, &checkout)?;
        if !self.request.has_begun {
            meaning::refuse_syntax_errors(&task, &engine)?;
            meaning::refuse_near_misses(&task, &checkout, &directory)?;
        }

        let mut rules = PathRules::new(directory.strip_prefix(checkout.top())?);
        if let Some(author) = &author {
            rules = author.rules.clone();
        }
        self.narrow(&mut rules, &mut task, &directory);
        if let Some(author) = author {
            environment.options = author.environment.options;
            inherit(&mut task, author.task);
        }
        if let Some(rebase) = self
            .request
            .rebase
            .as_ref()
            .filter(|rebase| rebase.hop == index)
        {
            rules.exempt(&rebase.carried);
            task.criteria.extend(conflicts::no_marker_is_left(
                &rebase.conflicts,
                &rules.prefix,
            ));
        }
        if let Some(queued) = &self.request.queued {
            let lists = plan(&task.criteria, &environment, &shared);
            enqueue::mark_common(&mut task, &lists, &queued.common);
        }
        Ok(LoadedTask {
            task,
            directory,
            checkout,
            engine,
            rules,
            access,
            environment,
            shared,
        })
    }

    /// The earlier task whose worker wrote the one at `index`, if any did.
    fn load_author(
        &self,
        index: usize,
        task: &Task,
        directory: &Path,
    ) -> Result<Option<LoadedTask>> {
        let written_by = self.request.chain[index].written_by;
        let Some(hop) = written_by.filter(|hop| (1..=index).contains(hop)) else {
            return Ok(None);
        };
        let author = self.load(hop - 1)?;
        if author.directory != directory {
            let problem = format!(
                "is not {}, where the task that wrote this one worked",
                author.directory.display()
            );
            let hint = "read the task; `alp gate resume --reload` then takes it as yours";
            return Err(self.unusable_directory(task, &problem).hint(hint).into());
        }
        Ok(Some(author))
    }

    /// A queue's `--check` runs in the directory where it was typed.
    fn add_queue_checks(
        &self,
        task: &mut Task,
        checkout: &Checkout,
        environment: &CheckEnvironment,
    ) -> SharedChecks {
        let Some(queued) = &self.request.queued else {
            return SharedChecks::default();
        };
        let started_in = self.request.cwd.strip_prefix(checkout.top());
        let started_in = started_in.unwrap_or(&environment.directory).to_owned();
        let typed_in = queued.checks_in.as_deref().map_or(started_in, text_to_path);
        enqueue::add_checks(task, &queued.checks, typed_in, environment)
    }

    fn apply_request_and_settings(&self, task: &mut Task, engine: &Engine) -> Result<()> {
        let request = &self.request;
        task.loop_budget = request.budget.unwrap_or(task.loop_budget);
        task.has_own_budget |= request.budget.is_some();
        let (choices, ignored) = engine.choices();
        task.warnings.extend(ignored);
        for name in choices.required_evaluators {
            task.criteria.push(Criterion {
                id: format!("alp-{name}"),
                text: "Settings require it of every run".to_owned(),
                test: Test::Evaluator {
                    name,
                    config: serde_json::json!({}),
                },
            });
        }
        take_defaults(task, engine, !request.no_sandbox)?;
        task.options.require_proof = request.require_proof.or(task.options.require_proof);
        if request.queued.iter().all(|it| it.imported.is_none()) {
            task.settle_reviewer()?;
        }
        require_plugins(task, &engine.plugins)?;
        if !request.may_change_tests.is_empty() {
            let paths = task.options.may_change_tests.get_or_insert_default();
            paths.extend_from_slice(&request.may_change_tests);
        }
        Ok(())
    }
}

/// Limits a task that a worker wrote to the paths and options of that worker's own task.
fn inherit(task: &mut Task, author: Task) {
    if task.allowed_paths.is_empty() {
        task.allowed_paths = author.allowed_paths;
    }
    task.forbidden_paths.extend(author.forbidden_paths);
    task.options = author.options;
}
