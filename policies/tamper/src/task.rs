//! The task's settings for this evaluator.

use alp_patterns::{List, Paths};
use alp_sdk::Result;
use alp_sdk::evaluator::{PromisedCheck, Repeatable, Terms};

#[derive(Clone, Copy, PartialEq)]
pub enum Probe {
    BaseTests,
    Reverted,
    Canary,
    Inventory,
    /// Lists the tests that fail, and judges nothing.
    Failures,
}

pub struct Task<'a> {
    /// The shell commands that judge the work.
    pub commands: &'a [String],
    /// The paths in which the task is allowed to change tests.
    pub may_change_tests: Paths,
    pub probes: Vec<Probe>,
    /// The checks that probes may repeat, if they run the project's tests.
    pub checks: Vec<Repeatable>,
    /// The checks of earlier tasks. With no `commands` and no probes, only edits that weaken these are reported.
    pub promised: Vec<PromisedCheck>,
    /// Some criterion failed, so no probe runs.
    pub failed: bool,
}

impl<'a> Task<'a> {
    pub fn new(commands: &'a [String], terms: Terms) -> Result<Self> {
        let probe = |name: &String| match name.as_str() {
            "base-tests" => Ok(Probe::BaseTests),
            "reverted" => Ok(Probe::Reverted),
            "canary" => Ok(Probe::Canary),
            "inventory" => Ok(Probe::Inventory),
            "failures" => Ok(Probe::Failures),
            _ => Err(format!("there is no probe `{name}`").into()),
        };
        Ok(Self {
            commands,
            may_change_tests: List(terms.may_change_tests).try_into()?,
            probes: terms.probes.iter().map(probe).collect::<Result<_>>()?,
            checks: terms.repeatable,
            promised: terms.promised,
            failed: terms.has_failed,
        })
    }
}
