//! Passes when one named check exited with 0.

use alp_sdk::Result;
use alp_sdk::evaluator::{CheckOutcome, Evaluator, Facts, Finding, Judgement};
use serde::Deserialize;

pub struct CheckPassed;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    pub id: String,
}

impl Evaluator for CheckPassed {
    type Config = Config;

    fn evaluate(Config { id }: Config, facts: &dyn Facts) -> Result<Judgement> {
        let check = facts.checks().into_iter().rfind(|check| check.id == id);
        let failure = match check.map(|check| check.outcome) {
            Some(CheckOutcome::Exited(0)) => None,
            Some(CheckOutcome::Exited(code)) => Some(format!("{id} exited with {code}")),
            Some(CheckOutcome::TimedOut) => Some(format!("{id} timed out")),
            Some(CheckOutcome::Skipped(reason)) => {
                return Err(format!("{id} did not run: {reason}").into());
            }
            None => return Err(format!("{id} did not run").into()),
        };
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
