//! From a YAML tree to a task, with the rules that span more than one key.

use std::collections::HashSet;
use std::path::Path;
use std::time::Duration;

use alp_model::Error;
use alp_model::gate::OnTamper;
use alp_model::text::excerpt;
use alp_settings::yaml::Node;

use super::keys::TASK;
use super::shapes::{Checker, count, seconds};
use super::{Agent, Criterion, DEFAULT_EXECUTOR, Defaults, Located, Task, Verify};

const MAX_CRITERIA: usize = 1000;
const MAX_PATHS: usize = 1000;
/// Ids become parts of file names, which hold 255 bytes.
const MAX_ID_BYTES: usize = 200;
const MAX_GOAL_BYTES: usize = 1 << 20;
/// A command is one argument of bash, and Linux allows 128 KiB for that.
const MAX_COMMAND_BYTES: usize = 100 << 10;

fn at<'a>(node: &'a Node, path: &str) -> Option<&'a Node> {
    path.split('.').try_fold(node, Node::get)
}

fn text<'a>(node: &'a Node, path: &str) -> Option<&'a str> {
    at(node, path)?
        .as_text()
        .filter(|text| !text.trim().is_empty())
}

fn line(node: &Node, path: &str) -> usize {
    at(node, path).unwrap_or(node).line
}

pub fn is_plain_id(id: &str) -> bool {
    !id.is_empty()
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

pub fn read(file: &Path, root: &Node, defaults: &Defaults, strict: bool) -> Result<Task, Error> {
    let mut checker = Checker {
        file,
        strict,
        warnings: Vec::new(),
    };
    refuse_removed_features(&checker, root)?;
    checker.table(root, &TASK, "")?;

    let id = bounded(&checker, root, "id", MAX_ID_BYTES)?.unwrap_or_default();
    if id.contains(|c: char| c == '/' || c.is_control()) {
        let error = checker.fault(
            line(root, "id"),
            "id",
            "cannot hold `/` or a line break, as it names a directory",
        );
        return Err(error.hint(format!("try `{}`", id.trim().replace('/', "-"))));
    }
    let worker = agent(&checker, root, None)?;
    if worker.command.is_some() && text(root, "executor").is_none() {
        checker.warn(
            line(root, "command"),
            "command",
            "is not used without `executor: command`",
        );
    }
    let steps = at(root, "execution_policy.ladder")
        .and_then(Node::as_list)
        .unwrap_or_default();
    let ladder = steps
        .iter()
        .map(|step| agent(&checker, step, Some(&worker)))
        .collect::<Result<Vec<_>, _>>()?;
    let loop_budget = text(root, "execution_policy.loop_budget").and_then(count);
    let loop_budget = loop_budget.unwrap_or(defaults.loop_budget.max(ladder.len() as u32));
    if let Some(unused) = steps.get(loop_budget as usize) {
        checker.warn(
            unused.line,
            "execution_policy.ladder",
            "loop_budget ends before this step",
        );
    }
    let reviewer = match (
        text(root, "stage2").or(text(root, "execution_policy.stage2")),
        root.get("reviewer"),
    ) {
        (Some("auto"), Some(reviewer)) => Some(agent(&checker, reviewer, Some(&worker))?),
        (Some("auto"), None) => Some(worker.clone()),
        (None, Some(reviewer)) => {
            checker.warn(
                reviewer.line,
                "reviewer",
                "is not used without `stage2: auto`",
            );
            None
        }
        _ => None,
    };
    let timeout = |own: &str| {
        let limit = text(root, own).or(text(root, "execution_policy.timeout_sec"));
        let limit = limit
            .and_then(|text| seconds(&text.replace('_', "")))
            .unwrap_or(defaults.timeout_sec);
        Duration::try_from_secs_f64(limit)
            .ok()
            .filter(|limit| !limit.is_zero())
    };
    Ok(Task {
        file: file.to_owned(),
        id,
        goal: bounded(&checker, root, "goal", MAX_GOAL_BYTES)?.unwrap_or_default(),
        cwd: Located {
            value: text(root, "scope.cwd").unwrap_or(".").to_owned(),
            line: line(root, "scope.cwd"),
        },
        allowed_paths: patterns(&mut checker, root, "scope.allowed_paths")?,
        forbidden_paths: patterns(&mut checker, root, "scope.forbidden_paths")?,
        isolated: Located {
            value: text(root, "scope.isolation") == Some("worktree"),
            line: line(root, "scope.isolation"),
        },
        worker,
        ladder,
        reviewer,
        names_agents: ["executor", "model", "reviewer", "execution_policy.ladder"]
            .iter()
            .any(|key| at(root, key).is_some()),
        loop_budget,
        worker_timeout: timeout("execution_policy.worker_timeout_sec"),
        criterion_timeout: timeout("execution_policy.ac_timeout_sec"),
        on_tamper: match text(root, "execution_policy.on_tamper") {
            Some("retry") => OnTamper::Retry,
            Some("stop") => OnTamper::Stop,
            _ => OnTamper::Warn,
        },
        criteria: criteria(&checker, root)?,
        warnings: checker.warnings,
    })
}

fn refuse_removed_features(checker: &Checker, root: &Node) -> Result<(), Error> {
    if let Some(plan) = root
        .as_map()
        .unwrap_or_default()
        .iter()
        .find(|entry| entry.key == "plan")
    {
        return Err(checker
            .fault(plan.line, "plan", "this feature was removed")
            .hint("put the plan in `goal`"));
    }
    if text(root, "executor") == Some("wingman") {
        let error = checker.fault(line(root, "executor"), "executor", "wingman was removed");
        return Err(error.hint("name an agent CLI, or use `executor: command`"));
    }
    if text(root, "backend") == Some("agentpager") {
        let message = "agentpager is not supported, as its worker would run outside the sandbox";
        let error = checker.fault(line(root, "backend"), "backend", message);
        return Err(error.hint("remove `backend`; a terminal shows the worker's progress"));
    }
    Ok(())
}

fn bounded(
    checker: &Checker,
    node: &Node,
    path: &str,
    max_bytes: usize,
) -> Result<Option<String>, Error> {
    match text(node, path) {
        Some(text) if text.len() > max_bytes => Err(checker.fault(
            line(node, path),
            path,
            format!("is longer than the limit of {max_bytes} bytes"),
        )),
        text => Ok(text.map(str::to_owned)),
    }
}

/// A ladder step or a reviewer takes what it leaves out from `base`; a model only for the same executor.
fn agent(checker: &Checker, node: &Node, base: Option<&Agent>) -> Result<Agent, Error> {
    let executor = text(node, "executor")
        .or(base.map(|base| &*base.executor))
        .unwrap_or(DEFAULT_EXECUTOR);
    let inherited_model = base
        .filter(|base| base.executor == executor)
        .and_then(|base| base.model.as_deref());
    let command = bounded(checker, node, "command", MAX_COMMAND_BYTES)?;
    let agent = Agent {
        executor: executor.to_owned(),
        model: text(node, "model").or(inherited_model).map(str::to_owned),
        command: command.or_else(|| base?.command.clone()),
        line: line(node, "executor"),
    };
    if executor == "command" && agent.command.is_none() {
        let error = checker.fault(
            agent.line,
            "command",
            "this key is required by `executor: command`",
        );
        return Err(error.hint("add a shell command that reads the prompt on stdin"));
    }
    Ok(agent)
}

fn patterns(checker: &mut Checker, root: &Node, key: &str) -> Result<Vec<String>, Error> {
    let Some(node) = at(root, key) else {
        return Ok(Vec::new());
    };
    let items = node.as_list().unwrap_or(std::slice::from_ref(node));
    if items.is_empty() && key == "scope.allowed_paths" {
        checker.warn(node.line, key, "an empty list sets no limit");
    }
    if items.len() > MAX_PATHS {
        return Err(checker.fault(
            node.line,
            key,
            format!("has more than the limit of {MAX_PATHS} paths"),
        ));
    }
    let pattern = |item: &Node| {
        let pattern = item.as_text().unwrap_or_default().trim();
        if let Some(problem) = alp_globs::problem(pattern) {
            return Err(checker.fault(
                item.line,
                key,
                format!("`{}`: {problem}", excerpt(pattern, 60)),
            ));
        }
        Ok(pattern.to_owned())
    };
    items.iter().map(pattern).collect()
}

fn criteria(checker: &Checker, root: &Node) -> Result<Vec<Criterion>, Error> {
    const KEY: &str = "acceptance_criteria";
    let items = root.get(KEY).and_then(Node::as_list).unwrap_or_default();
    if items.len() > MAX_CRITERIA {
        return Err(checker.fault(
            line(root, KEY),
            KEY,
            format!("has more than the limit of {MAX_CRITERIA} criteria"),
        ));
    }
    let (mut criteria, mut seen) = (Vec::new(), HashSet::new());
    for (index, item) in items.iter().enumerate() {
        let name = format!("{KEY}[{index}]");
        let id = bounded(checker, item, "id", MAX_ID_BYTES)?.unwrap_or_default();
        let refuse = |problem: &str| {
            let message = format!("`{}` {problem}", excerpt(&id, 60));
            Err(checker
                .fault(line(item, "id"), &format!("{name}.id"), message)
                .hint("choose another id"))
        };
        if !is_plain_id(&id) {
            return refuse("may hold only letters, digits, `_`, `.` and `-`");
        } else if id == "verdict" {
            return refuse("is reserved, for gate/verdict.json");
        } else if !seen.insert(id.clone()) {
            return refuse("is used twice");
        }
        criteria.push(Criterion {
            id,
            text: text(item, "text").unwrap_or_default().trim().to_owned(),
            verify: verify(checker, item, &name)?,
            line: line(item, "verify"),
        });
    }
    if criteria
        .iter()
        .all(|criterion| matches!(criterion.verify, Verify::Guidance(_)))
    {
        let error = checker.fault(
            line(root, KEY),
            KEY,
            "needs at least one `cmd` or `plugin` criterion",
        );
        return Err(error.hint("guidance alone can never accept an attempt"));
    }
    Ok(criteria)
}

fn verify(checker: &Checker, item: &Node, name: &str) -> Result<Verify, Error> {
    let option = |key: &str| item.get(key).or(at(item, &format!("verify.{key}")));
    let command = bounded(checker, item, "verify.cmd", MAX_COMMAND_BYTES)?;
    let config = at(item, "verify.with");
    let (verify, misplaced) = match (
        command,
        text(item, "verify.guidance"),
        text(item, "verify.plugin"),
    ) {
        (Some(command), None, None) => {
            let network = option("network").and_then(Node::as_bool).unwrap_or(true);
            (
                Verify::Command {
                    command,
                    fails_before: option("before").is_some(),
                    network,
                },
                &["with"][..],
            )
        }
        (None, Some(guidance), None) => (
            Verify::Guidance(guidance.trim().to_owned()),
            &["with", "before", "network"][..],
        ),
        (None, None, Some(plugin)) => {
            let config = config.map_or_else(|| serde_json::json!({}), Node::to_json);
            (
                Verify::Plugin {
                    name: plugin.to_owned(),
                    config,
                },
                &["before", "network"][..],
            )
        }
        _ => {
            let message = "needs exactly one of `cmd`, `guidance` and `plugin`";
            return Err(checker.fault(line(item, "verify"), &format!("{name}.verify"), message));
        }
    };
    match misplaced.iter().find_map(|key| Some((key, option(key)?))) {
        Some((key, node)) => {
            let owner = if *key == "with" { "plugin" } else { "cmd" };
            Err(checker.fault(
                node.line,
                &format!("{name}.{key}"),
                format!("applies only to a `{owner}` criterion"),
            ))
        }
        None => Ok(verify),
    }
}
