//! Whether a delegation is well formed. Any program in a sandbox can send one.

use std::path::Path;

use alp_model::session::limits::{MAX_LIST_ITEMS, MAX_TASK_BYTES};
use alp_model::{Code, Error};

use crate::Delegation;
use alp_engine::Engine;
use alp_model::evidence::Requirement;

pub fn is_blank(path: &Path) -> bool {
    path.as_os_str().as_encoded_bytes().trim_ascii().is_empty()
}

pub fn check_task_size(bytes: usize) -> Result<(), Error> {
    if bytes <= MAX_TASK_BYTES {
        return Ok(());
    }
    let message = format!("the task is over the limit of {} MiB", MAX_TASK_BYTES >> 20);
    Err(Error::new(Code::TaskTooLarge, message)
        .hint("put the details in a file, and name it in the task"))
}

pub(super) fn check(delegation: &Delegation, needs_task: bool) -> Result<(), Error> {
    let Delegation {
        task,
        objective,
        verification,
        write_scope,
        exclude_scope,
        budget,
        ..
    } = delegation;
    let invalid =
        |message: &str, hint: &str| Err(Error::new(Code::InvalidRequest, message).hint(hint));
    let texts = [
        ("the role", Some(&delegation.role)),
        ("the task", Some(task).filter(|_| needs_task)),
        ("--objective", objective.as_ref()),
        ("--verification", verification.as_ref()),
    ];
    for (name, text) in texts {
        if text.is_some_and(|text| text.trim().is_empty()) {
            return invalid(
                &format!("{name} is blank"),
                "a variable in the command may be empty",
            );
        }
    }
    check_task_size(
        [Some(task), objective.as_ref(), verification.as_ref()]
            .iter()
            .flatten()
            .map(|text| text.len())
            .sum(),
    )?;
    if write_scope
        .iter()
        .chain(exclude_scope)
        .chain([&delegation.workspace])
        .any(|path| is_blank(path))
    {
        return invalid("a path is blank", "a variable in the command may be empty");
    }
    if !delegation.workspace.is_absolute() {
        return invalid(
            "the workspace is not an absolute path",
            "give the whole path",
        );
    }
    if write_scope
        .len()
        .max(exclude_scope.len())
        .max(delegation.required_evidence.len())
        > MAX_LIST_ITEMS
    {
        return invalid(
            &format!("a flag is given more than {MAX_LIST_ITEMS} times"),
            "name directories, not each file",
        );
    }
    if [delegation.timeout_ms, budget.tokens, budget.tool_calls].contains(&Some(0)) {
        return invalid(
            "a time-out or budget is 0",
            "give a positive number, or leave it out",
        );
    }
    if delegation.enforce_budget && !budget.is_set() {
        return invalid(
            "--enforce-budget has no budget to enforce",
            "add --budget-tokens or --budget-tool-calls",
        );
    }
    Ok(())
}

const MAX_REQUIREMENTS: usize = 32;

/// Parses the requirements, drops repeats, and refuses an evaluator that could never answer.
pub(super) fn check_requirements(
    engine: &Engine,
    given: &[String],
) -> anyhow::Result<Vec<Requirement>> {
    if given.len() > MAX_REQUIREMENTS {
        let message =
            format!("a delegation takes at most {MAX_REQUIREMENTS} evidence requirements");
        return Err(Error::new(Code::InvalidRequest, message)
            .hint("join several checks in one verify command")
            .into());
    }
    let mut required = Vec::new();
    for text in given {
        let requirement = text.parse()?;
        if let Requirement::Plugin(name) = &requirement {
            engine.check_required_evaluator(name)?;
        }
        if !required.contains(&requirement) {
            required.push(requirement);
        }
    }
    Ok(required)
}
