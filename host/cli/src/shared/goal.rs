//! A task made of a goal and flags, with no file.

use std::path::Path;

use alp_engine::Engine;
use alp_model::proof::Grade;
use alp_model::{Code, Error};
use alp_settings::task::FROM_GOAL;
use alp_settings::{Environment, VerifyCommand, verify_is_trusted};
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::time_limits::TimeLimits;

#[derive(Default, PartialEq, clap::Args)]
pub struct GoalFlags {
    /// A command that must pass afterwards; by default the project's verify commands
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Only these paths or globs may change
    #[arg(long, value_name = "PATH")]
    allow: Vec<String>,
    /// These paths or globs must not change
    #[arg(long, value_name = "PATH")]
    forbid: Vec<String>,
    /// Changes to tests in these paths or globs are the point of the work
    #[arg(long, value_name = "GLOB")]
    may_change_tests: Vec<String>,
    /// claude, codex, gemini, opencode, grok, or an installed adapter
    #[arg(long, value_name = "NAME")]
    executor: Option<String>,
    /// By default the CLI's own
    #[arg(long, value_name = "NAME")]
    model: Option<String>,
    /// A shell command that does the work, with the prompt on stdin
    #[arg(long, value_name = "CMD")]
    command: Option<String>,
    #[command(flatten)]
    time_limits: TimeLimits,
    /// The agent that reviews the work; by default a fresh one of the worker's kind
    #[arg(long, value_name = "NAME")]
    reviewer: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "NAME")]
    reviewer_model: Option<String>,
    /// A shell command that reviews, with the prompt on stdin, and answers in the file $ALP_REVIEW
    #[arg(long, value_name = "CMD")]
    reviewer_command: Option<String>,
    /// Have no one review the work
    #[arg(long, conflicts_with_all = ["reviewer", "reviewer_model", "reviewer_command"])]
    no_review: bool,
    /// The least proof that is accepted: unproven, tested or proven
    #[arg(long, value_name = "GRADE", value_parser = parse_grade)]
    pub require_proof: Option<Grade>,
}

pub fn parse_grade(text: &str) -> Result<Grade, &'static str> {
    text.parse().map_err(|_| "use unproven, tested or proven")
}

impl GoalFlags {
    pub fn checking(check: Vec<String>) -> Self {
        Self {
            check,
            ..Self::default()
        }
    }

    pub fn checks(&self) -> &[String] {
        &self.check
    }

    /// Refuses a mistyped agent here, where the error cannot be taken for a fault of the backlog.
    pub fn check_agents(&self, env: &Environment) -> Result<()> {
        for (flag, name) in [
            ("--executor", &self.executor),
            ("--reviewer", &self.reviewer),
        ] {
            if let Some(name) = name {
                Engine::open(env, &env.cwd)?.runtime(name).context(flag)?;
            }
        }
        Ok(())
    }

    /// Whether any flag is given that a task file does not take.
    pub fn has_more_than_checks(&self) -> bool {
        let for_every_task = Self {
            require_proof: self.require_proof,
            ..Self::checking(self.check.clone())
        };
        *self != for_every_task
    }

    /// All of a task but its `id` and `goal`.
    pub fn task(&self, env: &Environment) -> Result<Value> {
        self.task_with(env, false)
    }

    /// Like [`Self::task`], for a backlog's items. They may have their own checks, so the project need not have any.
    pub fn item(&self, env: &Environment) -> Result<Value> {
        self.task_with(env, true)
    }

    fn task_with(&self, env: &Environment, may_lack_checks: bool) -> Result<Value> {
        let list = |items: &[String]| (!items.is_empty()).then(|| json!(items));
        let mut task = json!({
            "executor": self.executor.as_deref().or(self.command.as_ref().map(|_| "command")),
            "model": self.model,
            "command": self.command,
            "scope": {"isolation": "worktree", "allowed_paths": list(&self.allow), "forbidden_paths": list(&self.forbid), "may_change_tests": list(&self.may_change_tests)},
            "execution_policy": {"retry": "continue"},
        });
        task[FROM_GOAL] = true.into();
        self.add_reviewer(&mut task)?;
        let numbered = |(index, command)| json!({"id": if index == 0 { "check".to_owned() } else { format!("check-{}", index + 1) }, "verify": {"cmd": command}});
        let mut criteria: Vec<_> = self.check.iter().enumerate().map(numbered).collect();
        if criteria.is_empty() {
            let engine = Engine::open(env, &env.cwd)?;
            let commands = match may_lack_checks && engine.settings.verify.is_empty() {
                true => &[],
                false => trusted_commands(&engine)?,
            };
            let here = env.cwd.canonicalize()?;
            criteria.extend(
                commands
                    .iter()
                    .map(|command| criterion(command, &here, &engine.project.root)),
            );
            task["execution_policy"]["ac_timeout_sec"] = commands
                .iter()
                .map(|command| command.timeout_ms.div_ceil(1000))
                .max()
                .into();
        }
        self.time_limits.put_in(&mut task["execution_policy"]);
        task["acceptance_criteria"] = criteria.into();
        Ok(task)
    }

    fn add_reviewer(&self, task: &mut Value) -> Result<(), Error> {
        let by_command = self.reviewer_command.as_ref().map(|_| "command");
        let executor = self.reviewer.as_deref().or(by_command);
        let is_script = executor.map_or(self.command.is_some(), |name| name == "command");
        if self.no_review {
            task["stage2"] = "manual".into();
        } else if executor.is_some() || self.reviewer_model.is_some() {
            if is_script && self.reviewer_command.is_none() {
                let error = Error::new(
                    Code::Usage,
                    "the worker's script cannot review its own work",
                );
                return Err(error.hint("name an agent with --reviewer, or give --reviewer-command"));
            }
            task["stage2"] = "auto".into();
            task["reviewer"] = json!({"executor": executor, "model": self.reviewer_model, "command": self.reviewer_command});
        }
        Ok(())
    }
}

fn trusted_commands(engine: &Engine) -> Result<&[VerifyCommand], Error> {
    let (problem, hint) = match &engine.settings.verify[..] {
        [] => (
            "the project has no verify command",
            "give one with --check CMD, or run `alp init` and then `alp trust verify`",
        ),
        commands if verify_is_trusted(&engine.home, &engine.project, &engine.settings) => {
            return Ok(commands);
        }
        _ => (
            "the project's verify commands are not trusted",
            "run `alp trust verify`, or give a command with --check CMD",
        ),
    };
    Err(Error::new(
        Code::CheckMissing,
        format!("nothing could check the work: {problem}"),
    )
    .hint(hint))
}

fn criterion(command: &VerifyCommand, here: &Path, root: &Path) -> Value {
    let up = here
        .strip_prefix(root)
        .iter()
        .flat_map(|below| below.iter())
        .map(|_| "../")
        .collect::<String>();
    let place = format!("./{up}{}", command.cwd.display());
    let run = match Path::new(&place).components().count() {
        1 => command.run.clone(),
        _ => format!(
            "cd {} || exit\n{}",
            shlex::try_quote(&place).unwrap_or_default(),
            command.run
        ),
    };
    json!({"id": command.id, "verify": {"cmd": run}})
}
