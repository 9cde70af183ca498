//! What a queue changes in a task.

use std::path::PathBuf;

use alp_model::action::{CheckEnvironment, CheckList, CommonCheck, SharedChecks};
use alp_model::criterion::{Command, Criterion, Test};
use alp_model::run::Queued;
use alp_settings::task::{Options, Task};
use alp_settings::yaml::{self, Entry, Node, Value};

/// With queue `checks`, a task needs no deciding criterion of its own. Such a task gets one that only requires a change.
pub fn with_criteria(mut task: Node, checks: &[String]) -> Node {
    const CRITERIA: &str = "acceptance_criteria";
    const ADDED: &str = "acceptance_criteria: [{id: alp-change, text: Something changed, verify: {plugin: change}}]";
    let is_guidance = |item: &Node| {
        item.get("verify")
            .is_some_and(|verify| verify.get("guidance").is_some())
    };
    let decides_nothing = |own: &Node| own.as_list().is_some_and(|own| own.iter().all(is_guidance));
    if !checks.is_empty() && task.get(CRITERIA).is_none_or(decides_nothing) {
        let added = yaml::parse("".as_ref(), ADDED.as_bytes());
        fill_in(&mut task, added.expect("the text is valid"));
    }
    task
}

fn fill_in(node: &mut Node, added: Node) {
    match (&mut node.value, added.value) {
        (Value::List(own), Value::List(added)) => own.extend(added),
        (Value::Map(own), Value::Map(added)) => {
            for entry in added {
                match own.iter_mut().find(|own| own.key == entry.key) {
                    Some(Entry { node, .. }) => fill_in(node, entry.node),
                    None => own.push(entry),
                }
            }
        }
        (Value::Null, added) => node.value = added,
        _ => {}
    }
}

/// The prefix of the ids of a queue's own checks.
pub const CHECK_ID: &str = "alp-queue-";

pub fn fit(task: &mut Task, queued: &Queued) {
    task.isolated = true;
    task.next = None;
    if let Some(rival) = queued.rival.and_then(|rival| task.rivals.get(rival)) {
        task.worker = rival.clone();
    }
    // A bundle's task is untrusted, so it starts no agent and gets no permissions beyond the defaults.
    if queued.imported.is_some() {
        task.loop_budget = 0;
        task.reviewer = None;
        task.worker = Default::default();
        (task.ladder, task.rivals) = Default::default();
        task.options = Options {
            on_tamper: None,
            probes: None,
            ..task.options.clone().unwidened()
        };
    }
}

/// Adds the queue's `checks`, which run in the directory where they were typed. `own` is the task's environment.
pub fn add_checks(
    task: &mut Task,
    checks: &[String],
    typed_in: PathBuf,
    own: &CheckEnvironment,
) -> SharedChecks {
    let is_elsewhere = typed_in != own.directory;
    let in_sight = task
        .criteria
        .iter()
        .filter_map(Criterion::command)
        .filter(|command| command.held_out.is_empty());
    // Don't add the checks if the task already starts with them. They must come first: an earlier command could change the view.
    if !is_elsewhere
        && in_sight
            .take(checks.len())
            .map(|command| &command.run)
            .eq(checks)
    {
        return SharedChecks::default();
    }
    let criteria = checks.iter().zip(1..).map(|(run, number)| Criterion {
        id: format!("{CHECK_ID}{number}"),
        text: "The queue asks this of the task".to_owned(),
        test: Test::Command(Command {
            run: run.clone(),
            network: true,
            timeout: task.check_timeout,
            // No probes in another directory: a probe names tests relative to the task's directory.
            runs_once: is_elsewhere,
            ..Command::default()
        }),
    });
    let criteria = Vec::from_iter(criteria);
    let mut environment = CheckEnvironment {
        directory: typed_in,
        ..own.clone()
    };
    // `setup` and `include` apply only to the task's directory.
    if let Some(options) = environment.options.as_object_mut().filter(|_| is_elsewhere) {
        options.retain(|key, _| key != "setup" && key != "include");
    }
    let ids = criteria
        .iter()
        .map(|criterion| criterion.id.clone())
        .collect();
    task.criteria.extend(criteria);
    SharedChecks { ids, environment }
}

/// Marks the commands that are among the queue's `common` checks. `lists` are the task's.
pub fn mark_common(task: &mut Task, lists: &[CheckList], common: &[CommonCheck]) {
    let steps = lists.iter().flat_map(|it| it.steps().iter().zip(it.keys()));
    for (step, key) in steps {
        let criterion = task.criteria.iter_mut().find(|it| it.id == step.id);
        if let Some(Test::Command(command)) = criterion.map(|it| &mut it.test)
            && let Some(check) = common.iter().find(|check| check.key == *key)
        {
            command.is_common = true;
            command.known_failures.clone_from(&check.known_failures);
        }
    }
}
