//! What the host itself tells an agent, whichever router wrote its role.

use std::fmt::Write;
use std::path::PathBuf;

use alp_engine::{Confinement, Engine};
use alp_model::evidence::REPORT_INSTRUCTIONS;
use alp_model::session::{Execution, Session};
use alp_model::text::path_to_text;

use super::DelegationPlan;
use crate::{Delegation, threads};

fn listed(paths: &[PathBuf]) -> String {
    let quoted: Vec<_> = paths
        .iter()
        .map(|path| format!("`{}`", path_to_text(path)))
        .collect();
    if quoted.is_empty() {
        "none".to_owned()
    } else {
        quoted.join(", ")
    }
}

fn paths(confinement: &Confinement) -> String {
    let scope = &confinement.scope;
    let whole = scope.roots == std::slice::from_ref(&confinement.workspace);
    format!(
        "Owned paths (you may write): {}{}\nExcluded paths (you may not write, another execution owns them): {}\n",
        if whole { "the whole workspace " } else { "" },
        listed(&scope.roots),
        listed(&scope.exclusions),
    )
}

pub(super) fn task(delegation: &Delegation, confinement: &Confinement) -> String {
    let Delegation {
        task,
        objective,
        verification,
        ..
    } = delegation;
    if objective.is_none() && verification.is_none() && confinement.scope.exclusions.is_empty() {
        return task.clone();
    }
    let line = |label, text: &Option<String>| {
        text.iter()
            .map(|text| format!("{label}: {text}\n"))
            .collect::<String>()
    };
    let objective = line("Objective", objective);
    let verification = line("Verification (how done is checked)", verification);
    format!("{objective}{}{verification}\n{task}", paths(confinement))
}

pub fn instructions(
    engine: &Engine,
    plan: &DelegationPlan,
    session: &Session,
    execution: &Execution,
) -> String {
    let role = &plan.grant.role;
    let confinement = &plan.confinement;
    let mut text = format!("{}\n\n", role.instructions.trim_end());
    text += &threads::briefing(engine, role, &confinement.memory);
    text.push('\n');
    if confinement.scope.is_writer() {
        text += &paths(confinement);
    }
    if let Some(deadline) = session.deadline {
        let _ = writeln!(
            text,
            "It is {} now. The session ends at {deadline}, finished or not.",
            execution.created_at
        );
    }
    if execution.parent.is_some() {
        let _ = writeln!(text, "\n{REPORT_INSTRUCTIONS}");
    } else {
        let checks = engine
            .settings
            .verify
            .iter()
            .map(|command| format!("verify:{}", command.id));
        let checks = checks.reduce(|all, check| format!("{all}, {check}"));
        let checks = checks
            .as_deref()
            .unwrap_or("none; the user can add one with `alp init`");
        let _ = writeln!(text, "The checks that this project declares: {checks}.");
    }
    text
}
