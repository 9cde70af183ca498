//! Looking at the base before any worker is paid.

use std::path::PathBuf;

use alp_engine::{Engine, PLANTED, Runtime, Scratch};
use alp_judge::{Candidate, Judge, Origin};
use alp_model::action::{CheckStep, CommonCheck};
use alp_model::criterion::{Criterion, CriterionResult, CriterionVerdict};
use alp_model::evaluation::NoteKind;
use alp_model::ids::TreeId;
use alp_model::text::{excerpt, listed, printable};
use alp_model::{Code, Error, redact};
use alp_settings::task::{Agent, Task};
use alp_workspace::{GitState, Snapshots};
use anyhow::{Context as _, Result, bail, ensure};

use crate::context::Context;
use crate::load::LoadedTask;
use crate::{Gate, OnEvent, Request};

const LINES_SHOWN: usize = 25;
/// In lower case: how programs say that no server listens, and that a dependency is missing.
const NO_SERVER: [&str; 5] = [
    "couldn't connect",
    "connection refused",
    "econnrefused",
    "could not connect",
    "can't connect",
];
const NO_DEPENDENCY: [&str; 3] = [
    "no module named",
    "cannot find module",
    "cannot find package",
];
/// The exit code of a shell, and of the script runner around it, if a program was not found.
const NO_SUCH_PROGRAM: i32 = 127;
/// Shell builtins, which need not be on `PATH`. Omitting one from this list only costs an extra run on the base.
const OF_THE_SHELL: &str =
    "cd declare echo eval exec exit export false for local read set source test true";

/// A task of a queue, and the commit that the queue starts from.
struct Base<'a> {
    context: Context<'a>,
    loaded: LoadedTask,
    snapshots: Snapshots,
    commit: String,
    tree: TreeId,
    _scratch: Scratch,
}

impl<'a> Base<'a> {
    fn open(gate: Gate<'a>, request: Request, on_event: OnEvent<'a>) -> Result<Self> {
        let queued = request.queued.as_ref().context("it has no queue")?;
        let commit = queued.start.clone();
        let context = gate.context(request, on_event);
        let loaded = context.load(0)?;
        let scratch = Scratch::create(&loaded.engine.home)?;
        let snapshots = Snapshots::open(&loaded.checkout, scratch.path(), &[])?;
        Ok(Self {
            tree: snapshots.tree_of_commit(&commit)?,
            context,
            loaded,
            snapshots,
            commit,
            _scratch: scratch,
        })
    }

    fn origin(&self) -> Origin<'_> {
        Origin::Tree(
            &self.snapshots,
            self.tree.clone(),
            GitState::CleanAt(&self.commit),
        )
    }

    fn judge<'j>(&'j self, on_step: &'j dyn Fn(alp_judge::Step)) -> Judge<'j> {
        let quarantine = self.loaded.engine.home.root().join(PLANTED);
        Judge {
            seeks_tampering: false,
            ..self.context.judge(&self.loaded, &quarantine, on_step)
        }
    }
}

impl Gate<'_> {
    /// Names the changes that no worker of a queue will get. `backlog` is relative to the top of the repository.
    pub fn warn_of_uncommitted(
        self,
        request: Request,
        backlog: &[PathBuf],
        on_event: OnEvent,
    ) -> Result<()> {
        let base = Base::open(self, request, on_event)?;
        if let Some(files) = uncommitted(&base.loaded, &base.snapshots, backlog) {
            base.context.warn(files);
        }
        Ok(())
    }

    /// Fails if a check of the task needs a program that its queue's base lacks.
    pub fn look_for_programs(self, request: Request, on_event: OnEvent) -> Result<()> {
        let base = Base::open(self, request, on_event)?;
        refuse_missing_programs(&base.loaded, &base.judge(&|_| {}), base.origin())
    }

    /// Runs the task's common checks on its queue's base. An error means that work on that base would be wasted.
    pub fn try_base(
        self,
        request: Request,
        takes_known_failures: bool,
        on_event: OnEvent,
    ) -> Result<Vec<CommonCheck>> {
        let base = Base::open(self, request, on_event)?;
        let Base {
            context, loaded, ..
        } = &base;
        let on_step = |step: alp_judge::Step| context.on_step(step);
        let judge = base.judge(&on_step);
        let lists = loaded.lists();
        let mut criteria = loaded.task.criteria.clone();
        criteria.retain(|it| it.command().is_some_and(|command| command.is_common));
        let report = judge.judge(Candidate::base(base.origin()), &criteria);
        let cancelled = Error::new(Code::ExecutionCancelled, "it was cancelled before any work");
        ensure!(!self.stop.is_triggered(), cancelled);
        report.ensure_ran()?;

        let mut common = Vec::new();
        for (step, key) in lists.iter().flat_map(|it| it.steps().iter().zip(it.keys())) {
            let Some(result) = report.results.iter().find(|it| it.ac_id == step.id) else {
                continue;
            };
            let flakes = result.notes.iter().filter(|it| it.kind == NoteKind::Flaky);
            flakes.for_each(|flake| context.warn(format!("on the base, {flake}")));
            let known_failures = match result.verdict {
                CriterionVerdict::Pass => None,
                CriterionVerdict::Fail if takes_known_failures => {
                    let criterion = criteria.iter().find(|it| it.id == step.id);
                    let junit = criterion.and_then(|it| it.command()?.junit.clone());
                    let known =
                        judge
                            .failing_tests(&base.origin(), step, junit)
                            .and_then(|known| {
                                ensure!(
                                    !known.failed.is_empty(),
                                    "its report shows no test that fails"
                                );
                                ensure!(known.passed > 0, "its report shows no test that passes");
                                Ok(known)
                            });
                    let known = known.map_err(|why| {
                        let cure = format!(
                            "--known-failures cannot take it, since {why:#}; mend the check"
                        );
                        fails_on_base(step, result, &cure)
                    })?;
                    context.warn(format!(
                        "these tests fail on the base, and no task is held to them: {}",
                        listed(&known.failed, 10)
                    ));
                    Some(known)
                }
                _ => bail!(fails_on_base(step, result, &cure(loaded, result))),
            };
            common.push(CommonCheck {
                key: key.clone(),
                known_failures,
            });
        }
        Ok(common)
    }
}

fn fails_on_base(step: &CheckStep, result: &CriterionResult, cure: &str) -> Error {
    let message = format!(
        "`{}`, which several tasks share, fails on the base, before any work ({})",
        excerpt(&step.run, 100),
        result.reasons().join("; ")
    );
    let lines = Vec::from_iter(result.output());
    let shown = lines[lines.len().saturating_sub(LINES_SHOWN)..].join("\n    ");
    let output = match shown.is_empty() {
        true => String::new(),
        false => format!(
            "\nIts output ends with:\n    {}",
            printable(&redact(&shown))
        ),
    };
    Error::new(Code::BaseFails, message).hint(format!("{cure}{output}"))
}

fn cure(loaded: &LoadedTask, result: &CriterionResult) -> String {
    let output = String::from_iter(result.output()).to_lowercase();
    let says = |signs: &[&str]| signs.iter().any(|sign| output.contains(sign));
    if let Some(why) = loaded.missing_program(result) {
        format!("it {why}: install that, or name a command that does in `taskDefaults.setup`")
    } else if result.timed_out {
        "give it longer, with --check-timeout or `ac_timeout_sec`".to_owned()
    } else if let Some(refusal) = result.hosts.refusal() {
        refusal
    } else if says(&NO_SERVER) {
        "it seems to need a server, and a sandbox reaches none of this machine's: have `taskDefaults.services` start one, or let yours in with `taskDefaults.ports`".to_owned()
    } else if says(&NO_DEPENDENCY) || result.exit_code == Some(NO_SUCH_PROGRAM) {
        "it seems to lack a dependency, or a generated file that git ignores: install it in your checkout. Or, in .alp/settings.json, name the command that makes it in `taskDefaults.setup`, or name your file in `taskDefaults.include`"
            .to_owned()
    } else {
        "mend it first. If it fails only for some broken tests, --known-failures lets those fail, and no others".to_owned()
    }
}

/// A warning that lists the user's uncommitted changes, which a workspace lacks. `backlog` has the files that hold the tasks.
pub fn uncommitted(
    loaded: &LoadedTask,
    snapshots: &Snapshots,
    backlog: &[PathBuf],
) -> Option<String> {
    let status = loaded.checkout.status(&snapshots.path).ok()?;
    let status = String::from_utf8_lossy(&status);
    let paths = status.lines().filter_map(|line| line.get(3..));
    // alp reads its settings and the backlog from the checkout, not from the workspace.
    let is_read = |path: &str| {
        path.starts_with(".alp/")
            || backlog
                .iter()
                .any(|file| file.starts_with(path.trim_matches('"')))
    };
    let paths = Vec::from_iter(paths.filter(|path| !is_read(path)));
    (!paths.is_empty()).then(|| {
        format!(
            "a workspace has only what is committed, and so lacks your changes to {}",
            listed(&paths, 10)
        )
    })
}

/// The programs that `script` looks for on `PATH`.
fn programs(script: &str) -> impl Iterator<Item = String> {
    let commands = alp_shell::commands(script).unwrap_or_default().into_iter();
    let first = commands.filter_map(|it| it.words.into_iter().find(|word| !word.contains('=')));
    first.filter(|word| {
        word.starts_with(char::is_alphabetic)
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || "-_.+".contains(c))
            && OF_THE_SHELL.split(' ').all(|known| known != *word)
    })
}

/// Refuses checks that need a missing program. A program that is not on `PATH` may come with the dependencies, so each
/// such check is run on the base to find out.
pub fn refuse_missing_programs(loaded: &LoadedTask, judge: &Judge, base: Origin) -> Result<()> {
    let search_path = loaded.engine.env.get_os("PATH").unwrap_or_default();
    let is_missing =
        |name: String| !std::env::split_paths(search_path).any(|entry| entry.join(&name).is_file());
    let is_suspect = |criterion: &&Criterion| {
        let command = criterion.command();
        command.is_some_and(|command| programs(&command.run).any(is_missing))
    };
    let suspects = Vec::from_iter(loaded.task.criteria.iter().filter(is_suspect).cloned());
    if suspects.is_empty() {
        return Ok(());
    }
    let judge = Judge {
        seeks_tampering: false,
        on_step: &|_| {},
        ..judge.clone()
    };
    for result in judge.judge(Candidate::base(base), &suspects).results {
        if let Some(why) = loaded.missing_program(&result).filter(|_| result.failed()) {
            let command = excerpt(result.cmd.as_deref().unwrap_or_default(), 100);
            let error = Error::new(Code::BaseFails, format!("the check `{command}` {why}"));
            bail!(error.hint("install it, put it on PATH, or give another --check"));
        }
    }
    Ok(())
}

/// The agent CLIs that `task` will start on this machine. Fails if one is not installed. Agents that a router may
/// replace are left out, and so are those of a pool, whose first job reveals a missing CLI before any money is spent.
pub fn installed_agents<'t>(engine: &Engine, task: &'t Task) -> Result<Vec<(&'t Agent, Runtime)>> {
    let has_router = !task.names_agents() && !engine.plugins.own_routers()?.0.is_empty();
    let mut installed = Vec::new();
    for agent in task
        .agents()
        .filter(|agent| !agent.is_routed && !has_router)
    {
        let runtime = engine.runtime(&agent.executor)?;
        if runtime.description.runs_commands || engine.pool.is_some() {
            continue;
        }
        let missing = Error::new(
            Code::RuntimeUnavailable,
            format!("{} is not installed", agent.executor),
        );
        let mut hint = runtime.description.install_hint.clone();
        if task.is_from_goal() && *agent == task.worker {
            hint += "\nOr name another worker with --executor, or a script with --command";
        }
        ensure!(runtime.executable.is_some(), missing.hint(hint));
        installed.push((agent, runtime));
    }
    Ok(installed)
}
