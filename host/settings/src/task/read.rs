//! From a file's keys to a task, with the rules that span more than one key.

use std::cell::RefCell;
use std::collections::HashSet;
use std::path::{Component, Path};
use std::time::Duration;

use alp_model::criterion::{Command, Criterion, Test};
use alp_model::text::excerpt;
use alp_model::{Code, Error};

use super::format::{
    AgentFormat, BestOf, CriterionFormat, Isolation, Stage2, TaskFormat, home_of, task_schema,
};
use super::values::{Positive, Seconds, Text};
use super::{Agent, Defaults, Options, ProjectDefaults, Task, TaskSource, meaning, unheeded};
use crate::nearest;
use crate::yaml::{self, FREE_PREFIX, Node, UnknownKey};

const MAX_LIST_ITEMS: usize = 1000;
/// Ids become parts of file names, which hold 255 bytes.
const MAX_ID_BYTES: usize = 200;
const MAX_GOAL_BYTES: usize = 1 << 20;
/// A command is one argument of bash, and Linux allows 128 KiB for that.
const MAX_COMMAND_BYTES: usize = 100 << 10;
const MAX_UNKNOWN_KEYS_SHOWN: usize = 50;
const MAX_RIVALS: usize = 16;
const CRITERIA: &str = "acceptance_criteria";

pub fn is_plain_id(id: &str) -> bool {
    !id.is_empty()
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

struct TaskReader {
    source: TaskSource,
    warnings: Vec<String>,
}

/// Under `strict` an unknown key is an error, and not a warning.
pub fn read(file: &Path, root: &Node, defaults: &Defaults, strict: bool) -> Result<Task, Error> {
    read_with(file, root, defaults, &ProjectDefaults::default(), strict)
}

pub fn read_with(
    file: &Path,
    root: &Node,
    defaults: &Defaults,
    usual: &ProjectDefaults,
    strict: bool,
) -> Result<Task, Error> {
    let mut reading = TaskReader {
        source: TaskSource {
            file: file.to_owned(),
            root: root.clone(),
        },
        warnings: Vec::new(),
    };
    reading.refuse_removed_features()?;
    meaning::refuse_misread_text(&reading.source)?;
    let unknown = RefCell::default();
    let format: TaskFormat = yaml::read(root, Some(&unknown)).map_err(|fault| {
        let error = fault.in_file(Code::TaskInvalid, file);
        Error {
            hint: error.hint.clone().or(Some(
                "`alp gate new` writes a task with every key explained".into(),
            )),
            ..error
        }
    })?;
    let mut unknown = unknown.into_inner();
    unknown.sort_by_key(|key| key.line);
    unknown
        .iter()
        .take(MAX_UNKNOWN_KEYS_SHOWN)
        .try_for_each(|key| reading.unknown(key, strict))?;
    reading.task(format, defaults, usual)
}

impl TaskReader {
    fn warn(&mut self, key: &str, message: impl std::fmt::Display) {
        self.warnings.push(self.source.fault(key, message).message);
    }

    fn refuse_removed_features(&self) -> Result<(), Error> {
        let source = &self.source;
        let is = |key, value| source.root.get(key).and_then(Node::as_text) == Some(value);
        if source
            .root
            .as_map()
            .unwrap_or_default()
            .iter()
            .any(|entry| entry.key == "plan")
        {
            Err(source
                .fault("plan", "this feature was removed")
                .hint("put the plan in `goal`"))
        } else if is("executor", "wingman") {
            Err(source
                .fault("executor", "wingman was removed")
                .hint("name an agent CLI, or use `executor: command`"))
        } else if is("backend", "agentpager") {
            let error = source.fault(
                "backend",
                "agentpager is not supported, as its worker would run outside the sandbox",
            );
            Err(error.hint("remove `backend`; a terminal shows the worker's progress"))
        } else {
            Ok(())
        }
    }

    fn unknown(&mut self, unknown: &UnknownKey, strict: bool) -> Result<(), Error> {
        let meant = home_of(&unknown.key, &task_schema())
            .or(nearest(&unknown.key, unknown.known).map(str::to_owned));
        let advice = meant
            .filter(|_| !unheeded::is_note(&unknown.path))
            .map(|meant| format!("; did you mean `{meant}`?"))
            .unwrap_or_default();
        if unknown.is_bare {
            let error = self.source.fault(
                &unknown.path,
                "inside `{…}` a comma ends a value, so this is read as a key",
            );
            return Err(error.hint("put the whole value before it in quotes"));
        }
        // Any other top-level key only gets a warning: `unheeded` has accepted it as a note, or this is an earlier run's copy.
        if strict || !advice.is_empty() || unknown.path != excerpt(&unknown.key, 80) {
            let error = self
                .source
                .fault(&unknown.path, format!("unknown key{advice}"));
            return Err(error.hint(format!(
                "fix it, or start a key of your own with `{FREE_PREFIX}`"
            )));
        }
        self.warn(&unknown.path, format!("unknown key, ignored{advice}"));
        Ok(())
    }

    fn bounded(&self, key: &str, text: String, max_bytes: usize) -> Result<String, Error> {
        match text.len() > max_bytes {
            true => Err(self.source.fault(
                key,
                format!("is longer than the limit of {max_bytes} bytes"),
            )),
            false => Ok(text),
        }
    }

    fn few(&self, key: &str, count: usize, what: &str) -> Result<(), Error> {
        match count > MAX_LIST_ITEMS {
            true => Err(self.source.fault(
                key,
                format!("has more than the limit of {MAX_LIST_ITEMS} {what}"),
            )),
            false => Ok(()),
        }
    }

    fn task(
        mut self,
        format: TaskFormat,
        defaults: &Defaults,
        usual: &ProjectDefaults,
    ) -> Result<Task, Error> {
        let is_long = usual.is_long;
        let usual = &usual.options;
        let TaskFormat {
            scope,
            execution_policy: policy,
            executor,
            model,
            command,
            ..
        } = format;
        let id = self.bounded("id", format.id.0, MAX_ID_BYTES)?;
        if id.contains(|c: char| c == '/' || c.is_control()) {
            let error = self.source.fault(
                "id",
                "cannot hold `/` or a line break, as it names a directory",
            );
            return Err(error.hint(format!("try `{}`", id.trim().replace('/', "-"))));
        }
        if command.is_some() && executor.is_none() {
            self.warn("command", "is not used without `executor: command`");
        }
        let mut usual_worker = Agent {
            model: usual.model.clone().map(|model| model.0),
            ..Agent::default()
        };
        if let Some(Text(name)) = &usual.executor {
            usual_worker.executor.clone_from(name);
        }
        let worker = self.agent(
            "",
            AgentFormat {
                executor,
                model,
                command,
            },
            &usual_worker,
        )?;
        let steps = policy.ladder.into_iter().flatten().enumerate();
        let ladder = steps.map(|(index, step)| {
            self.agent(&format!("execution_policy.ladder[{index}]."), step, &worker)
        });
        let ladder = ladder.collect::<Result<Vec<_>, _>>()?;
        let rivals = match policy.best_of {
            None => Vec::new(),
            Some(BestOf::Count(count)) => vec![worker.clone(); count.get().into()],
            Some(BestOf::Agents(agents)) => agents
                .into_iter()
                .enumerate()
                .map(|(index, agent)| {
                    self.agent(
                        &format!("execution_policy.best_of[{index}]."),
                        agent,
                        &worker,
                    )
                })
                .collect::<Result<_, _>>()?,
        };
        if rivals.len() > MAX_RIVALS {
            return Err(self.source.fault(
                "execution_policy.best_of",
                format!("is over the limit of {MAX_RIVALS}"),
            ));
        }
        let usual_budget = defaults.loop_budget.or(usual.loop_budget).unwrap_or(1);
        let loop_budget = policy
            .loop_budget
            .unwrap_or(usual_budget.max(ladder.len() as u32));
        if ladder.len() > loop_budget as usize {
            self.warn(
                &format!("execution_policy.ladder[{loop_budget}]"),
                "loop_budget ends before this step",
            );
        }
        let reviewer = match (format.stage2.or(policy.stage2), format.reviewer) {
            (Some(Stage2::Auto), Some(reviewer)) => {
                Some(self.agent("reviewer.", reviewer, &worker)?)
            }
            (Some(Stage2::Auto), None) => Some(worker.clone()),
            (None, Some(_)) => {
                self.warn("reviewer", "is not used without `stage2: auto`");
                None
            }
            _ => None,
        };
        if scope.allowed_paths.as_ref().is_some_and(Vec::is_empty) {
            self.warn("scope.allowed_paths", "an empty list sets no limit");
        }
        let named = |own: Option<Positive>, of_settings: Option<Seconds>| {
            own.map(|own| own.0)
                .or(policy.timeout_sec)
                .or(defaults.timeout_sec)
                .or(of_settings)
                .or(usual.timeout_sec)
        };
        let check_timeout = named(policy.ac_timeout_sec, usual.ac_timeout_sec);
        let check_timeout = check_timeout.unwrap_or(Seconds::TEN_MINUTES).limit();
        let (worker_timeout, silence) =
            match named(policy.worker_timeout_sec, usual.worker_timeout_sec) {
                Some(limit) => (limit, None),
                None if is_long => (Seconds::TWO_HOURS, Some(Seconds::HALF_AN_HOUR)),
                None => (Seconds::TEN_MINUTES, None),
            };
        Ok(Task {
            id,
            goal: self.bounded(
                "goal",
                format.goal.map(|goal| goal.0).unwrap_or_default(),
                MAX_GOAL_BYTES,
            )?,
            cwd: scope.cwd.map_or(".".to_owned(), |cwd| cwd.0),
            allowed_paths: self.patterns("scope.allowed_paths", scope.allowed_paths)?,
            forbidden_paths: self.patterns("scope.forbidden_paths", scope.forbidden_paths)?,
            isolated: scope.isolation == Some(Isolation::Worktree),
            is_queued: false,
            worker,
            ladder,
            rivals,
            needs: format.needs.into_iter().flatten().map(|id| id.0).collect(),
            reviewer,
            loop_budget,
            has_own_budget: policy
                .loop_budget
                .or(defaults.loop_budget)
                .or(usual.loop_budget)
                .is_some(),
            worker_timeout: worker_timeout.limit(),
            needs_clean_exit: policy.require_exit_zero,
            check_timeout,
            options: Options {
                on_tamper: policy.on_tamper,
                probes: policy.probes,
                network: scope.network,
                hosts: scope.hosts,
                ports: scope.ports,
                services: scope.services,
                env: scope.env,
                limits: policy.limits,
                retry: policy.retry,
                max_usd: policy.max_usd,
                require_proof: policy.require_proof,
                reviewer: None,
                silence_timeout_sec: policy
                    .silence_timeout_sec
                    .or(usual.silence_timeout_sec)
                    .or(silence),
                may_change_tests: scope
                    .may_change_tests
                    .map(|globs| self.patterns("scope.may_change_tests", Some(globs)))
                    .transpose()?,
                setup: scope
                    .setup
                    .map(|setup| self.bounded("scope.setup", setup.0, MAX_COMMAND_BYTES))
                    .transpose()?,
                include: scope
                    .include
                    .map(|include| self.patterns("scope.include", Some(include)))
                    .transpose()?,
                ..Options::default()
            },
            criteria: self.criteria(format.acceptance_criteria, check_timeout)?,
            next: format.next.map(|next| next.0),
            warnings: self.warnings,
            source: self.source,
        })
    }

    /// Builds an agent, taking unset fields from `base`. The model is taken only if the executor is the same.
    fn agent(&self, prefix: &str, format: AgentFormat, base: &Agent) -> Result<Agent, Error> {
        let executor = format.executor.map_or(base.executor.clone(), |name| name.0);
        let command_key = format!("{prefix}command");
        let command = format
            .command
            .map(|command| self.bounded(&command_key, command.0, MAX_COMMAND_BYTES));
        let agent = Agent {
            model: format
                .model
                .map(|model| model.0)
                .or(base.model.clone().filter(|_| base.executor == executor)),
            command: command.transpose()?.or(base.command.clone()),
            key: format!("{prefix}executor"),
            is_routed: false,
            executor,
        };
        if agent.executor == "command" && agent.command.is_none() {
            let error = self
                .source
                .fault(&agent.key, "`command` needs the key `command` beside it");
            return Err(error.hint("add a shell command that reads the prompt on stdin"));
        }
        Ok(agent)
    }

    fn patterns(&self, key: &str, typed: Option<Vec<Text>>) -> Result<Vec<String>, Error> {
        let typed = typed.unwrap_or_default();
        self.few(key, typed.len(), "paths")?;
        let pattern = |Text(text): Text| match alp_globs::problem(text.trim()) {
            Some(problem) => Err(self
                .source
                .fault(key, format!("`{}`: {problem}", excerpt(&text, 60)))),
            None => Ok(text.trim().to_owned()),
        };
        typed.into_iter().map(pattern).collect()
    }

    fn criteria(
        &self,
        items: Vec<CriterionFormat>,
        timeout: Option<Duration>,
    ) -> Result<Vec<Criterion>, Error> {
        self.few(CRITERIA, items.len(), "criteria")?;
        let mut criteria = Vec::new();
        let mut seen = HashSet::new();
        for (index, item) in items.into_iter().enumerate() {
            let name = format!("{CRITERIA}[{index}]");
            let id = self.bounded(&format!("{name}.id"), item.id.0.clone(), MAX_ID_BYTES)?;
            let refuse = |problem: &str| {
                let error = self.source.fault(
                    &format!("{name}.id"),
                    format!("`{}` {problem}", excerpt(&id, 60)),
                );
                Err(error.hint("choose another id"))
            };
            if !is_plain_id(&id) {
                return refuse("may hold only letters, digits, `_`, `.` and `-`");
            } else if id == "verdict" {
                return refuse("is reserved, for gate/verdict.json");
            } else if !seen.insert(id.clone()) {
                return refuse("is used twice");
            }
            // Use the text as it was typed, even if YAML would read it as a number.
            let typed = || {
                self.source.root.get(CRITERIA)?.as_list()?[index]
                    .get("text")?
                    .as_text()
            };
            let text = item
                .text
                .as_ref()
                .and_then(|_| typed())
                .unwrap_or_default()
                .trim()
                .to_owned();
            criteria.push(Criterion {
                id,
                text,
                test: self.test(&name, item, timeout)?,
            });
        }
        if criteria
            .iter()
            .all(|criterion| matches!(criterion.test, Test::Guidance(_)))
        {
            let error = self
                .source
                .fault(CRITERIA, "needs at least one `cmd` or `plugin` criterion");
            return Err(error.hint("guidance alone can never accept an attempt"));
        }
        Ok(criteria)
    }

    fn test(
        &self,
        name: &str,
        item: CriterionFormat,
        timeout: Option<Duration>,
    ) -> Result<Test, Error> {
        let verify = item.verify;
        let before = item.before.or(verify.before);
        let network = item.network.or(verify.network);
        let probe = item.probe.or(verify.probe);
        let junit = item.junit.or(verify.junit);
        let held_out = item.held_out.or(verify.held_out);
        let inside = |key: &str, Text(path): &Text| match Path::new(path)
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        {
            true => Ok(path.trim_start_matches("./").to_owned()),
            false => Err(self.source.fault(
                &format!("{name}.{key}"),
                format!("`{}` must be a path inside scope.cwd", excerpt(path, 60)),
            )),
        };
        let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
        let test = match (
            given(verify.cmd),
            given(verify.guidance),
            given(verify.plugin),
        ) {
            (Some(run), None, None) if run.contains('\0') => {
                return Err(self
                    .source
                    .fault(&format!("{name}.verify.cmd"), "must be text"));
            }
            (Some(run), None, None) => Test::Command(Command {
                run: self.bounded(&format!("{name}.verify.cmd"), run, MAX_COMMAND_BYTES)?,
                cwd: Default::default(),
                timeout,
                network: network.unwrap_or(true),
                fails_before: before.is_some(),
                runs_once: probe == Some(false),
                may_lapse: item.keep == Some(false),
                artifacts: item
                    .artifacts
                    .iter()
                    .flatten()
                    .map(|path| inside("artifacts", path))
                    .collect::<Result<_, _>>()?,
                junit: junit
                    .as_ref()
                    .map(|path| inside("junit", path))
                    .transpose()?,
                held_out: held_out
                    .iter()
                    .flatten()
                    .map(|(source, place)| Ok((source.into(), inside("held_out", place)?.into())))
                    .collect::<Result<_, Error>>()?,
                ..Command::default()
            }),
            (None, Some(guidance), None) => Test::Guidance(guidance.trim().to_owned()),
            (None, None, Some(name)) => Test::Evaluator {
                name,
                config: verify.with.clone().unwrap_or(serde_json::json!({})),
            },
            _ => {
                return Err(self.source.fault(
                    &format!("{name}.verify"),
                    "needs exactly one of `cmd`, `guidance` and `plugin`",
                ));
            }
        };
        let is_command = matches!(test, Test::Command(_));
        let is_plugin = matches!(test, Test::Evaluator { .. });
        let misplaced = [
            ("verify.with", verify.with.is_some() && !is_plugin, "plugin"),
            ("probe", probe.is_some() && !is_command, "cmd"),
            ("junit", junit.is_some() && !is_command, "cmd"),
            ("artifacts", item.artifacts.is_some() && !is_command, "cmd"),
            ("keep", item.keep.is_some() && !is_command, "cmd"),
            ("held_out", held_out.is_some() && !is_command, "cmd"),
            ("before", before.is_some() && !is_command, "cmd"),
            ("network", network.is_some() && !is_command, "cmd"),
        ];
        match misplaced.iter().find(|(_, is_misplaced, _)| *is_misplaced) {
            Some((key, _, owner)) => Err(self.source.fault(
                &format!("{name}.{key}"),
                format!("applies only to a `{owner}` criterion"),
            )),
            None => Ok(test),
        }
    }
}
