//! Passes when one named check exited with 0.

use alp_sdk::Result;
use alp_sdk::evaluator::{CheckOutcome, Evaluator, Facts, Finding, Judgement, NoteKind, Severity};
use serde::Deserialize;

/// `python -m TOOL` exits with 1 both if the tool is missing and if it finds a problem, so a missing one gets a note.
const PYTHON_TOOLS: &[&str] = &[
    "pytest", "mypy", "ruff", "tox", "nox", "flake8", "pylint", "pyright", "coverage",
];

pub struct CheckPassed;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub id: String,
}

impl Evaluator for CheckPassed {
    type Config = Config;

    fn evaluate(Config { id }: Config, facts: &dyn Facts) -> Result<Judgement> {
        let checks = facts.checks();
        let Some(check) = checks.iter().rfind(|check| check.id == id) else {
            let ids = Vec::from_iter(checks.iter().map(|check| &check.id));
            return Err(format!("bad config: id: `{id}` is not among the checks {ids:?}").into());
        };
        let failure = match &check.outcome {
            CheckOutcome::Exited(0) => None,
            CheckOutcome::Exited(code) => Some(format!("{id} exited with {code}")),
            CheckOutcome::TimedOut => Some(format!("{id} timed out")),
            CheckOutcome::Skipped(reason) => {
                return Err(format!("{id} did not run: {reason}").into());
            }
        };
        let lines = check.stderr_tail.lines().chain(check.stdout_tail.lines());
        let mut missing = lines.filter_map(|line| Some(line.rsplit_once(": No module named ")?.1));
        if let Some(tool) =
            missing.find(|module| failure.is_some() && PYTHON_TOOLS.contains(module))
        {
            let note = Finding::new(format!("`{tool}` is not installed"));
            facts.note(NoteKind::Note, facts.rate(note, Severity::Warning, None));
        }
        Ok(Judgement::from_findings(
            failure.into_iter().map(Finding::new).collect(),
        ))
    }
}

alp_sdk::export_evaluator!(CheckPassed);

#[cfg(test)]
mod tests {
    use alp_sdk::evaluator::{Check, FakeFacts, Verdict};

    use super::*;

    fn verdict(id: &str, outcome: CheckOutcome) -> Option<Verdict> {
        let check = Check {
            id: "test".into(),
            command: "make test".into(),
            outcome,
            stdout_tail: "all tests passed".into(),
            stderr_tail: String::new(),
        };
        let facts = FakeFacts {
            checks: vec![check],
            ..FakeFacts::default()
        };
        Some(
            CheckPassed::evaluate(Config { id: id.into() }, &facts)
                .ok()?
                .verdict,
        )
    }

    #[test]
    fn only_exit_zero_passes() {
        assert_eq!(
            verdict("test", CheckOutcome::Exited(0)),
            Some(Verdict::Pass)
        );
        assert_eq!(
            verdict("test", CheckOutcome::Exited(1)),
            Some(Verdict::Fail)
        );
        assert_eq!(verdict("test", CheckOutcome::TimedOut), Some(Verdict::Fail));
    }

    #[test]
    fn a_check_that_did_not_run_gives_no_verdict() {
        assert_eq!(
            verdict("test", CheckOutcome::Skipped("untrusted".into())),
            None
        );
        assert_eq!(verdict("lint", CheckOutcome::Exited(0)), None);
    }
}
