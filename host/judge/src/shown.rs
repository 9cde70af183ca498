//! What an evaluator is shown of a command that ran.

use alp_model::action::{StepEnding, StepResult};
use alp_plugins::contract::{Check, CheckOutcome};

pub fn as_check(id: &str, command: &str, ran: &StepResult) -> Check {
    Check {
        id: id.to_owned(),
        command: command.to_owned(),
        outcome: match ran.ending {
            StepEnding::Exited(code) => CheckOutcome::Exited(code),
            StepEnding::TimedOut => CheckOutcome::TimedOut,
            StepEnding::Stopped => CheckOutcome::Skipped("it was stopped".to_owned()),
        },
        stdout_tail: ran.stdout_tail.clone(),
        stderr_tail: ran.stderr_tail.clone(),
    }
}
