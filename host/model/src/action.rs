//! A check as a value: everything that decides its result, and the one interface that runs it.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::Error;
pub use crate::criterion::KnownFailures;
use crate::criterion::{Command, Criterion, CriterionResult, CriterionVerdict};
use crate::denial::Denial;
use crate::evaluation::{self, Finding};
use crate::ids::TreeId;
use crate::limits::Limit;
use crate::network::Hosts;
use crate::text::{head, path, path_to_text, paths, sha256};

/// Everything besides the tree that a list's steps run with.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckEnvironment {
    /// From the top of the repository.
    #[serde(with = "path")]
    pub directory: PathBuf,
    /// The task's own settings that affect a check, such as `setup` and `hosts`. They are combined with the user's defaults as
    /// those are when the list runs.
    pub options: serde_json::Value,
    pub install_timeout: Option<Duration>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CheckStep {
    /// Its criterion's id and text.
    pub id: String,
    pub text: String,
    /// A bash script.
    pub run: String,
    /// Relative to the list's directory.
    #[serde(with = "path")]
    pub cwd: PathBuf,
    pub timeout: Option<Duration>,
    pub network: bool,
    pub held_out: Vec<HeldOut>,
    pub artifacts: Vec<String>,
    /// Later work is allowed to break this step.
    pub may_lapse: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub probe: Option<Probe>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known_failures: Option<KnownFailures>,
}

/// A step that several tasks of a queue have, and that no single task is responsible for making pass.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommonCheck {
    /// The key that the step has without known failures.
    pub key: StepKey,
    pub known_failures: Option<KnownFailures>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HeldOut {
    #[serde(with = "path")]
    pub source: PathBuf,
    /// Relative to the list's directory.
    #[serde(with = "path")]
    pub place: PathBuf,
}

/// The additions that an evaluator makes to a command when it has the command run again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub prelude: String,
    pub helpers: Vec<(String, Vec<u8>)>,
    pub collect: Vec<String>,
}

/// Names a step together with its environment and all the steps before it, since those may have built what it tests.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StepKey(pub String);

/// Steps that run in order, on one view that no other list shares.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckList {
    environment: CheckEnvironment,
    steps: Vec<CheckStep>,
    keys: Vec<StepKey>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    pub tree: TreeId,
    /// The commit that git shows as HEAD. Without one, git is as the worker left it.
    pub head: Option<String>,
    /// The tree whose dependencies the view gets, if it is not `tree`.
    pub dependencies_of: Option<TreeId>,
    pub checks: CheckList,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum StepEnding {
    Exited(i32),
    TimedOut,
    /// The run was cancelled.
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepResult {
    pub ending: StepEnding,
    pub duration: Duration,
    pub stdout_tail: String,
    pub stderr_tail: String,
    /// The end of stdout and stderr, interleaved as they were printed.
    pub tail: String,
    /// The step printed more than the tails hold.
    pub is_cut: bool,
    pub denials: Vec<Denial>,
    /// Files or settings that the step left behind and that could run code later.
    pub planted: Vec<Finding>,
    pub stopped_by: Option<Limit>,
    pub hosts: Hosts,
    /// The names of the user's environment variables that the step did not get.
    pub dropped_variables: Vec<String>,
    /// Its artifacts, or what a probe collected.
    pub files: Vec<(String, Vec<u8>)>,
}

/// How a step went, or why it could not run.
pub type Ran = Result<StepResult, Error>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ActionResult {
    /// One for each step.
    pub steps: Vec<Ran>,
    /// The written paths that the path rules must check. `rewritten` has those that are files of the tree.
    #[serde(with = "paths")]
    pub written: Vec<PathBuf>,
    #[serde(with = "paths")]
    pub rewritten: Vec<PathBuf>,
    /// Someone else changed the steps' files while the steps ran.
    pub disturbed: bool,
    /// Set if alp could not tell what the steps wrote.
    pub trouble: Option<Error>,
}

pub enum Progress<'a> {
    Started(&'a CheckStep),
    Ended(&'a CheckStep, &'a Ran),
}

/// Runs actions. Implemented by the sandboxes, by the cache of earlier results, and by fakes in tests.
pub trait Executor {
    /// Calls `watch` for every step. A step is reported again if the list has to restart.
    fn run(&self, action: &Action, watch: &mut dyn FnMut(Progress)) -> ActionResult;
}

/// The criteria that a queue asks of every task. They are a list of their own.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SharedChecks {
    pub ids: Vec<String>,
    pub environment: CheckEnvironment,
}

/// Groups the commands among `criteria` into lists. Each held-out test gets a list of its own.
pub fn plan(
    criteria: &[Criterion],
    own: &CheckEnvironment,
    shared: &SharedChecks,
) -> Vec<CheckList> {
    let steps = criteria
        .iter()
        .filter_map(|criterion| Some(CheckStep::of(criterion, criterion.command()?)));
    let (of_queue, of_task): (Vec<_>, Vec<_>) =
        steps.partition(|step| shared.ids.contains(&step.id));
    let (in_sight, held_out): (Vec<_>, Vec<_>) = of_task
        .into_iter()
        .partition(|step| step.held_out.is_empty());
    [(own, in_sight), (&shared.environment, of_queue)]
        .into_iter()
        .chain(held_out.into_iter().map(|step| (own, vec![step])))
        .filter(|(_, steps)| !steps.is_empty())
        .map(|(environment, steps)| CheckList::new(environment.clone(), steps))
        .collect()
}

impl CheckList {
    pub fn new(environment: CheckEnvironment, steps: Vec<CheckStep>) -> Self {
        let mut so_far = json!(environment).to_string();
        let key = |step: &CheckStep| {
            let CheckStep {
                run,
                cwd,
                timeout,
                network,
                held_out,
                artifacts,
                probe,
                known_failures,
                id: _,
                text: _,
                may_lapse: _,
            } = step;
            let all = json!([
                so_far,
                run,
                path_to_text(cwd),
                timeout,
                network,
                held_out,
                artifacts,
                probe
            ]);
            // Append known failures only if there are any, so that other steps keep the keys that earlier releases stored.
            let known = known_failures.iter().map(|known| json!(known).to_string());
            so_far = head(&sha256(all.to_string() + &String::from_iter(known)), 32).to_owned();
            StepKey(so_far.clone())
        };
        Self {
            keys: steps.iter().map(key).collect(),
            environment,
            steps,
        }
    }

    pub fn environment(&self) -> &CheckEnvironment {
        &self.environment
    }

    pub fn steps(&self) -> &[CheckStep] {
        &self.steps
    }

    /// One for each step. Two lists run the same only if their last keys are equal.
    pub fn keys(&self) -> &[StepKey] {
        &self.keys
    }

    #[must_use]
    pub fn first(&self, count: usize) -> Self {
        Self {
            environment: self.environment.clone(),
            steps: self.steps[..count].to_vec(),
            keys: self.keys[..count].to_vec(),
        }
    }
}

impl ActionResult {
    /// The result of an action that could not start: every step has `error`.
    pub fn refused(action: &Action, error: &Error, watch: &mut dyn FnMut(Progress)) -> Self {
        let result = Self {
            steps: vec![Err(error.clone()); action.checks.steps.len()],
            ..Self::default()
        };
        result.replay(action, watch);
        result
    }

    /// Reports the stored steps to `watch` as if they were running now.
    pub fn replay(&self, action: &Action, watch: &mut dyn FnMut(Progress)) {
        for (step, ran) in action.checks.steps.iter().zip(&self.steps) {
            watch(Progress::Started(step));
            watch(Progress::Ended(step, ran));
        }
    }
}

impl StepEnding {
    /// 124 for a time-out, as `timeout` has it, and SIGTERM's 143 for a stop.
    pub fn exit_code(self) -> i32 {
        match self {
            Self::Exited(code) => code,
            Self::TimedOut => 124,
            Self::Stopped => 143,
        }
    }
}

impl StepResult {
    /// The result of a step that printed nothing and left no files.
    pub fn quiet(ending: StepEnding) -> Self {
        Self {
            ending,
            duration: Duration::ZERO,
            stdout_tail: String::new(),
            stderr_tail: String::new(),
            tail: String::new(),
            is_cut: false,
            denials: Vec::new(),
            planted: Vec::new(),
            stopped_by: None,
            hosts: Hosts::default(),
            dropped_variables: Vec::new(),
            files: Vec::new(),
        }
    }
}

impl CheckStep {
    pub fn of(criterion: &Criterion, command: &Command) -> Self {
        let held_out = command.held_out.iter().cloned();
        Self {
            id: criterion.id.clone(),
            text: criterion.text.clone(),
            run: command.run.clone(),
            cwd: command.cwd.clone(),
            timeout: command.timeout,
            network: command.network,
            held_out: held_out
                .map(|(source, place)| HeldOut { source, place })
                .collect(),
            artifacts: command.artifacts.clone(),
            may_lapse: command.may_lapse,
            probe: None,
            known_failures: command.known_failures.clone(),
        }
    }

    /// Turns the step's outcome into its criterion's result. `read` decides whether the outcome is a pass.
    pub fn conclude(
        &self,
        ran: &Ran,
        read: impl FnOnce(&StepResult) -> evaluation::Judgement,
    ) -> CriterionResult {
        let mut result = CriterionResult {
            ac_id: self.id.clone(),
            text: self.text.clone(),
            cmd: Some(self.run.clone()),
            held_out: !self.held_out.is_empty(),
            ..CriterionResult::default()
        };
        let ran = match ran {
            Ok(ran) => ran,
            Err(error) => {
                result.take(evaluation::Judgement::unknown(error.to_string()));
                return result;
            }
        };
        result.take(read(ran));
        result.hosts = ran.hosts.clone();
        result.exit_code = Some(ran.ending.exit_code());
        result.timed_out = ran.ending == StepEnding::TimedOut;
        result.duration_ms = Some(ran.duration.as_millis() as u64);
        result.stdout_tail = ran.stdout_tail.trim_end_matches('\n').to_owned();
        result.stderr_tail = ran.stderr_tail.trim_end_matches('\n').to_owned();
        result.artifacts = ran.files.iter().map(|(path, _)| path.clone()).collect();
        if result.verdict == CriterionVerdict::Fail {
            // Keep only a finding about a limit. Any other failure is explained by the exit code.
            let limit = ran
                .stopped_by
                .map(|limit| Finding::new(format!("it {}", limit.reached())));
            result.findings = Vec::from_iter(limit);
        }
        if !ran.planted.is_empty() {
            result.verdict = CriterionVerdict::HardStop;
            result.findings = ran.planted.clone();
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::criterion::Test;

    fn criterion(id: &str, run: &str) -> Criterion {
        let command = Command {
            run: run.to_owned(),
            ..Command::default()
        };
        Criterion {
            id: id.to_owned(),
            text: String::new(),
            test: Test::Command(command),
        }
    }

    fn keys(environment: &CheckEnvironment, commands: &[(&str, &str)]) -> Vec<StepKey> {
        let criteria = Vec::from_iter(commands.iter().map(|(id, run)| criterion(id, run)));
        plan(&criteria, environment, &SharedChecks::default())[0]
            .keys()
            .to_vec()
    }

    #[test]
    fn a_step_is_the_same_only_after_the_same_steps_and_in_the_same_environment() {
        let usual = CheckEnvironment::default();
        let first = keys(&usual, &[("build", "echo a >mode"), ("test", "sh test.sh")]);
        assert_eq!(
            first,
            keys(&usual, &[("x", "echo a >mode"), ("y", "sh test.sh")])
        );
        assert_eq!(first[..1], keys(&usual, &[("build", "echo a >mode")]));
        assert_ne!(
            first[1],
            keys(&usual, &[("build", "echo b >mode"), ("test", "sh test.sh")])[1]
        );
        for other in [
            CheckEnvironment {
                directory: "web".into(),
                ..usual.clone()
            },
            CheckEnvironment {
                options: json!({"ports": [80]}),
                ..usual.clone()
            },
        ] {
            assert_ne!(first[..1], keys(&other, &[("build", "echo a >mode")]));
        }
    }

    #[test]
    fn a_queues_checks_and_each_held_out_test_have_lists_of_their_own() {
        let mut criteria = ["build", "hidden", "test", "suite"].map(|id| criterion(id, id));
        criteria[1].test = Test::Command(Command {
            held_out: vec![("/tests".into(), "tests".into())],
            ..Command::default()
        });
        let shared = SharedChecks {
            ids: vec!["suite".to_owned()],
            ..SharedChecks::default()
        };
        let lists = plan(&criteria, &CheckEnvironment::default(), &shared);
        let ids =
            |list: &CheckList| Vec::from_iter(list.steps().iter().map(|step| &*step.id)).join(" ");
        assert_eq!(
            Vec::from_iter(lists.iter().map(ids)),
            ["build test", "suite", "hidden"]
        );
    }

    #[test]
    fn a_step_that_could_not_run_or_planted_code_never_passes() {
        let step = CheckStep::default();
        let pass =
            |_: &StepResult| evaluation::Judgement::new(evaluation::Verdict::Pass, Vec::new());
        let clean = StepResult::quiet(StepEnding::Exited(0));
        let planted = StepResult {
            planted: vec![Finding::new("a hook")],
            ..clean.clone()
        };
        let refused = Error::new(crate::Code::SandboxUnavailable, "none");
        assert_eq!(
            [Ok(clean), Ok(planted), Err(refused)].map(|ran| step.conclude(&ran, pass).verdict),
            [
                CriterionVerdict::Pass,
                CriterionVerdict::HardStop,
                CriterionVerdict::Error
            ]
        );
    }
}
