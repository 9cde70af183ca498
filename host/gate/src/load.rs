//! From a task file to a task that has passed every check that needs no launch.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use alp_engine::{CheckAccess, Confinement, Engine};
use alp_judge::{Judge, Step};
use alp_model::criterion::{Command, Criterion, CriterionResult, Test};
use alp_model::network::Network;
use alp_model::run::{Queued, TaskFile};
use alp_model::session::WORKER;
use alp_model::text::path_to_text;
use alp_model::{Code, Error};
use alp_plugins::Plugins;
use alp_plugins::contract::Assignment;
use alp_settings::nearest;
use alp_settings::task::{self, Task, file};
use alp_workspace::{Checkout, OURS, PathRules, THEIRS};
use anyhow::Result;

use crate::context::Context;
use crate::event::Event;
use crate::meaning;

pub const CONFLICTS: &str = "alp-conflicts";
const MAX_TAIL_BYTES: usize = 1 << 20;

pub struct Loaded {
    pub task: Task,
    /// `scope.cwd`, resolved.
    pub directory: PathBuf,
    pub checkout: Checkout,
    pub engine: Arc<Engine>,
    pub rules: PathRules,
    pub access: CheckAccess,
}

impl Loaded {
    pub fn missing_program(&self, result: &CriterionResult) -> Option<String> {
        meaning::missing_program(result, &self.task, &self.engine, &self.checkout)
    }
}

impl Context<'_> {
    pub fn parse(&self, file: &TaskFile) -> Result<Task, Error> {
        task::read(
            &file.path,
            &file::tree(file)?,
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
        let (mut task, sandboxed) = (self.parse(file)?, !self.request.no_sandbox);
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
        task.is_queued = self.request.queued.is_some();
        let access = self
            .launcher
            .fit(&mut task, &engine, &directory, sandboxed)?;
        self.request
            .queued
            .iter()
            .for_each(|queued| enqueue(&mut task, queued));
        task.loop_budget = self.request.budget.unwrap_or(task.loop_budget);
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
        require_plugins(&task, &engine.plugins)?;
        if !sandboxed {
            refuse_unenforceable(&task)?;
        }
        task.options = task.options.or(&choices.task_defaults);
        engine
            .permit(&task.options, sandboxed)
            .map_err(|error| Error {
                message: task.source.fault("scope", &error.message).message,
                ..error
            })?;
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
            inherit(&mut task, author.task);
        }
        if let Some(rebase) = self
            .request
            .rebase
            .as_ref()
            .filter(|rebase| rebase.hop == index)
        {
            rules.exempt(&rebase.carried);
            task.criteria
                .extend(conflicts_are_resolved(&rebase.conflicts, &rules.prefix));
        }
        Ok(Loaded {
            task,
            directory,
            checkout,
            engine,
            rules,
            access,
        })
    }

    /// The judge of `loaded`'s work. `on_step` is [`Self::on_step`].
    pub fn judge<'a>(
        &'a self,
        loaded: &'a Loaded,
        quarantine: &Path,
        on_step: &'a dyn Fn(Step),
    ) -> Judge<'a> {
        let Loaded {
            directory, access, ..
        } = loaded;
        let (mut hidden, _) = self.task_files(&loaded.checkout);
        hidden.extend(self.held_out_sources());
        hidden.extend(
            self.request
                .queued
                .iter()
                .flat_map(|queued| queued.hidden.clone()),
        );
        hidden.extend([self.runs.directory.clone(), self.runs.workspaces()]);
        let inside = |file: &TaskFile| {
            Some((
                file.real_path.strip_prefix(directory).ok()?.to_owned(),
                file.content.clone().unwrap_or_default(),
            ))
        };
        Judge {
            engine: &loaded.engine,
            confinement: Confinement {
                hidden,
                sandboxed: !self.request.no_sandbox,
                rules: loaded.rules.clone(),
                options: loaded.task.options.clone(),
                quarantine: quarantine.to_owned(),
                ..Confinement::new(directory, Default::default(), access.toolchain.clone())
            },
            access: access.clone(),
            assignment: Assignment {
                goal: loaded.task.goal.clone(),
                role: WORKER.to_owned(),
                allowed_paths: loaded.task.allowed_paths.clone(),
                forbidden_paths: loaded.task.forbidden_paths.clone(),
                branch: loaded.checkout.branch_name(),
                prefix: path_to_text(&loaded.rules.prefix),
            },
            timeout: loaded.task.check_timeout,
            seeks_tampering: true,
            task_files: self.request.chain.iter().filter_map(inside).collect(),
            known: Vec::new(),
            tail_bytes: MAX_TAIL_BYTES.min(self.request.defaults.tail_bytes as usize),
            stop: self.stop,
            on_step,
        }
    }

    pub fn on_step(&self, step: Step) {
        self.tell(match step {
            Step::Installing(command) => Event::Installing {
                command: command.to_owned(),
            },
            Step::Probing => Event::Probing,
            Step::Started(id) => Event::CriterionStarted { id: id.to_owned() },
            Step::Ended(result) => Event::CriterionEnded {
                id: result.ac_id.clone(),
                verdict: result.verdict,
                exit_code: result.exit_code,
                duration_ms: result.duration_ms,
            },
            Step::Warning(text) => Event::Warning(text),
        });
    }
}

/// `conflicts` start at the top of the repository, and the criterion at `prefix`.
fn conflicts_are_resolved(conflicts: &[PathBuf], prefix: &Path) -> Option<Criterion> {
    let top: PathBuf = prefix.iter().map(|_| "..").collect();
    let paths: Vec<_> = conflicts
        .iter()
        .map(|path| top.join(path).to_string_lossy().into_owned())
        .collect();
    let paths = shlex::try_join(paths.iter().map(String::as_str))
        .ok()
        .filter(|paths| !paths.is_empty())?;
    let run =
        format!("! grep -sHn -e '^<<<<<<< {OURS}' -e '^>>>>>>> {THEIRS}' -- {paths} | grep .");
    Some(Criterion {
        id: CONFLICTS.to_owned(),
        text: "No conflict marker is left".to_owned(),
        test: Test::Command(Command {
            run,
            network: true,
            ..Command::default()
        }),
    })
}

fn enqueue(task: &mut Task, queued: &Queued) {
    (task.isolated, task.next) = (true, None);
    task.worker = queued
        .rival
        .and_then(|rival| task.rivals.get(rival))
        .unwrap_or(&task.worker)
        .clone();
    for (run, number) in queued.checks.iter().zip(1..) {
        if task
            .criteria
            .iter()
            .filter_map(Criterion::command)
            .all(|own| own.run != *run)
        {
            let command = Command {
                run: run.clone(),
                network: true,
                timeout: task.check_timeout,
                ..Command::default()
            };
            task.criteria.push(Criterion {
                id: format!("alp-queue-{number}"),
                text: "The queue asks this of the task".to_owned(),
                test: Test::Command(command),
            });
        }
    }
    // A bundle's task is someone else's word, so it starts no agent and gets no more than the defaults.
    if queued.imported.is_some() {
        (task.loop_budget, task.reviewer, task.worker) = (0, None, Default::default());
        (task.ladder, task.rivals) = Default::default();
        task.options = alp_settings::task::Options {
            on_tamper: None,
            probes: None,
            ..task.options.clone().unwidened()
        };
    }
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
    for (index, criterion) in task.criteria.iter().enumerate() {
        if let Test::Evaluator { name, config } = &criterion.test {
            plugins.check_evaluator(name, config).map_err(|error| {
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
