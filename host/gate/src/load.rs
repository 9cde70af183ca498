//! From a task file to a task that has passed every check that needs no launch.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_engine::{CheckAccess, Engine};
use alp_model::action::{CheckEnvironment, CheckList, SharedChecks, plan};
use alp_model::criterion::{Criterion, CriterionResult, Test};
use alp_model::network::Network;
use alp_model::run::TaskFile;
use alp_model::text::text_to_path;
use alp_model::{Code, Error};
use alp_plugins::Plugins;
use alp_settings::nearest;
use alp_settings::task::{self, Options, Task, file};
use alp_workspace::{Checkout, PathRules};
use anyhow::{Context as _, Result};
use serde_json::json;

use crate::context::Context;
use crate::{Request, conflicts, enqueue, meaning};

pub struct Loaded {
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

impl Loaded {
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
    pub fn load(&self, index: usize) -> Result<Loaded> {
        let file = self.request.chain.get(index);
        let file = file.ok_or_else(|| {
            Error::new(
                Code::InvalidRequest,
                "the request lacks a task of its chain",
            )
        })?;
        let (task, sandboxed) = (self.parse(file)?, !self.request.no_sandbox);
        if task.goal.is_empty() && self.request.against.is_none() {
            return Err(missing_goal(&task).into());
        }
        let named: PathBuf = self
            .request
            .cwd
            .join(self.env.expand_or_keep(&task.cwd))
            .components()
            .collect();
        let unusable = |problem: &str, hint: &str| {
            task.source
                .fault("scope.cwd", format!("{} {problem}", named.display()))
                .hint(hint)
        };
        let directory = named.canonicalize().ok().filter(|path| path.is_dir());
        let directory = directory.ok_or_else(|| {
            unusable(
                "is not a directory",
                "it is relative to where the gate is started",
            )
        })?;
        let author = file
            .written_by
            .filter(|hop| (1..=index).contains(hop))
            .map(|hop| self.load(hop - 1))
            .transpose()?;
        if let Some(author) = author
            .as_ref()
            .filter(|author| author.directory != directory)
        {
            let problem = format!(
                "is not {}, where the hop that wrote this task worked",
                author.directory.display()
            );
            return Err(unusable(
                &problem,
                "read the task; `alp gate resume --reload` then takes it as yours",
            )
            .into());
        }
        let engine = self.launcher.engine(&directory)?;
        let checkout = engine.checkout(&directory, sandboxed)?;
        let checkout = checkout.ok_or_else(|| {
            unusable(
                "is not in a git repository",
                "the evidence is a git diff: run `git init` there",
            )
        })?;
        let mut task = self.with_usual(task, &engine)?;
        task.is_queued = self.request.queued.is_some();
        let access = self
            .launcher
            .fit(&mut task, &engine, &directory, sandboxed)?;
        self.request
            .queued
            .iter()
            .for_each(|queued| enqueue::fit(&mut task, queued));
        let mut environment = environment_of(&task, directory.strip_prefix(checkout.top())?);
        let shared = self.request.queued.as_ref().map(|queued| {
            let named_in = self
                .request
                .cwd
                .strip_prefix(checkout.top())
                .unwrap_or(&environment.directory);
            let typed_in = queued
                .checks_in
                .as_deref()
                .map_or(named_in.to_owned(), text_to_path);
            enqueue::add_checks(&mut task, &queued.checks, typed_in, &environment)
        });
        task.loop_budget = self.request.budget.unwrap_or(task.loop_budget);
        task.has_own_budget |= self.request.budget.is_some();
        let (choices, ignored) = engine.choices();
        task.warnings.extend(ignored);
        task.criteria.extend(
            choices
                .required_evaluators
                .into_iter()
                .map(|name| Criterion {
                    id: format!("alp-{name}"),
                    text: "Settings require it of every run".to_owned(),
                    test: Test::Evaluator {
                        name,
                        config: serde_json::json!({}),
                    },
                }),
        );
        take_defaults(&mut task, &engine, sandboxed)?;
        task.options.require_proof = self.request.require_proof.or(task.options.require_proof);
        let mut queued = self.request.queued.iter();
        if queued.all(|queued| queued.imported.is_none()) {
            task.settle_reviewer()?;
        }
        require_plugins(&task, &engine.plugins)?;
        if !self.request.may_change_tests.is_empty() {
            task.options
                .may_change_tests
                .get_or_insert_default()
                .extend_from_slice(&self.request.may_change_tests);
        }
        self.place_held_out(&mut task, file, &checkout)?;
        if !self.request.has_begun {
            meaning::refuse_syntax_errors(&task, &engine)?;
            meaning::refuse_near_misses(&task, &checkout, &directory)?;
        }

        let mut rules = PathRules::new(directory.strip_prefix(checkout.top())?);
        if let Some(author) = &author {
            rules = author.rules.clone();
        }
        let mut outside = Vec::new();
        let mut patterns = |key: &str, typed: &[String]| {
            let mut all = Vec::new();
            for typed in typed {
                let forms = PathRules::patterns(typed, &self.env.expand_or_keep(typed), &directory);
                if forms.is_empty() {
                    outside.push(
                        task.source
                            .fault(
                                key,
                                format!(
                                    "`{typed}` is outside scope.cwd, so only the sandbox governs it"
                                ),
                            )
                            .message,
                    );
                }
                all.extend(forms);
            }
            all
        };
        if !task.allowed_paths.is_empty() {
            rules.allow_only(patterns("scope.allowed_paths", &task.allowed_paths));
        }
        rules.forbid(patterns("scope.forbidden_paths", &task.forbidden_paths));
        task.warnings.extend(outside);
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
        let shared = shared.unwrap_or_default();
        if let Some(queued) = &self.request.queued {
            let lists = plan(&task.criteria, &environment, &shared);
            enqueue::mark_common(&mut task, &lists, &queued.common);
        }
        Ok(Loaded {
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

    /// What runs a list of checks that has `environment`, in the checkout at `top`. It gets no more than a task of the caller's would.
    pub fn load_environment(&self, top: &Path, environment: &CheckEnvironment) -> Result<Loaded> {
        let blank = json!({"id": "checks", "goal": "Check", "acceptance_criteria": [{"id": "none", "verify": {"cmd": "false"}}]});
        let mut task = self.parse(&Request::file_of_text("a landed task", blank.to_string()))?;
        task.options = serde_json::from_value(environment.options.clone())?;
        task.check_timeout = environment.install_timeout;
        task.is_queued = true;
        // The checkout may be on a branch that lacks the directory.
        let directory: PathBuf = top.join(&environment.directory).components().collect();
        let existing = directory
            .ancestors()
            .find(|path| path.is_dir())
            .unwrap_or(top);
        let (engine, sandboxed) = (self.launcher.engine(existing)?, !self.request.no_sandbox);
        let access = self.launcher.fit(&mut task, &engine, existing, sandboxed)?;
        take_defaults(&mut task, &engine, sandboxed)?;
        Ok(Loaded {
            checkout: engine
                .checkout(top, sandboxed)?
                .context("the checkout is gone")?,
            rules: PathRules::new(&environment.directory),
            environment: environment.clone(),
            shared: SharedChecks::default(),
            task,
            directory,
            engine,
            access,
        })
    }
}

/// The keys of `task` that bear on its checks, before any default is added.
fn environment_of(task: &Task, prefix: &Path) -> CheckEnvironment {
    let options = Options {
        on_tamper: None,
        probes: None,
        may_change_tests: None,
        retry: None,
        max_usd: None,
        require_proof: None,
        silence_timeout_sec: None,
        ..task.options.clone()
    };
    CheckEnvironment {
        directory: prefix.to_owned(),
        options: json!(options),
        install_timeout: task.check_timeout,
    }
}

/// Adds the defaults of the settings, and refuses what may not be had or cannot be enforced.
fn take_defaults(task: &mut Task, engine: &Engine, sandboxed: bool) -> Result<(), Error> {
    if !sandboxed {
        refuse_unenforceable(task)?;
        if engine.pool.is_some() {
            let error = Error::new(Code::PoolUnfit, "a job on a pool always has a sandbox");
            return Err(error.hint("drop --no-sandbox, or use `--on local`"));
        }
    }
    task.options = task.options.clone().or(&engine.choices().0.task_defaults);
    engine
        .permit(&task.options, sandboxed)
        .map_err(|error| Error {
            message: task.source.fault("scope", &error.message).message,
            ..error
        })
}

/// With no sandbox the defaults are waived, but not what the task asks for by name.
fn refuse_unenforceable(task: &Task) -> Result<(), Error> {
    let options = &task.options;
    let asked = [
        (
            "scope.network",
            options
                .network
                .as_ref()
                .is_some_and(|mode| mode.0 == Network::Closed),
        ),
        ("execution_policy.limits", options.limits.is_some()),
    ];
    if let Some((key, _)) = asked.iter().find(|(_, is_asked)| *is_asked) {
        let message = task
            .source
            .fault(key, "needs the sandbox, so nothing was launched")
            .message;
        return Err(
            Error::new(Code::SandboxUnavailable, message).hint("drop --no-sandbox, or that key")
        );
    }
    Ok(())
}

pub fn missing_goal(task: &Task) -> Error {
    task.source
        .fault("goal", "this key is required")
        .hint("say what the worker is to do; only `alp gate judge` needs no goal")
}

/// A task that a worker wrote gets no more than that worker had.
fn inherit(task: &mut Task, author: Task) {
    if task.allowed_paths.is_empty() {
        task.allowed_paths = author.allowed_paths;
    }
    task.forbidden_paths.extend(author.forbidden_paths);
    task.options = author.options;
}

/// Checks that every executor and evaluator that the task names exists.
pub fn require_plugins(task: &Task, plugins: &Plugins) -> Result<(), Error> {
    let names = plugins.adapter_names();
    if let Some(agent) = task.agents().find(|agent| !names.contains(&agent.executor)) {
        let error = task.source.fault(
            &agent.key,
            format!("there is no executor `{}`", agent.executor),
        );
        return Err(error.hint(match nearest(&agent.executor, &names) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use one of: {}", names.join(", ")),
        }));
    }
    let commands = task.criteria.iter().filter(|it| it.command().is_some());
    let checks = Vec::from_iter(commands.map(|it| it.id.clone()));
    for (index, criterion) in task.criteria.iter().enumerate() {
        if let Test::Evaluator { name, config } = &criterion.test {
            plugins
                .check_evaluator(name, config, &checks)
                .map_err(|error| {
                    let error = Error::of(error.as_ref());
                    Error {
                        hint: error.hint.clone(),
                        ..task.source.fault(
                            &format!("acceptance_criteria[{index}].verify.plugin"),
                            error,
                        )
                    }
                })?;
        }
    }
    Ok(())
}
