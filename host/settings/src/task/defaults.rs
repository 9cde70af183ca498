//! Defaults for the keys that a task leaves out: from the caller's variables, and then from the settings.

use alp_model::{Code, Error};
use serde::{Deserialize, Serialize};

use super::Options;
use super::values::Seconds;
use crate::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defaults {
    pub(super) timeout_sec: Option<Seconds>,
    pub(super) loop_budget: Option<u32>,
    pub max_depth: u32,
    pub tail_bytes: u32,
}

/// The defaults that are known only once the task's project has been found.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ProjectDefaults {
    /// The settings' `taskDefaults`.
    pub options: Options,
    /// Unless a time limit is set, the worker gets two hours, and is stopped after half an hour of silence.
    pub is_long: bool,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            timeout_sec: None,
            loop_budget: None,
            max_depth: 5,
            tail_bytes: 2000,
        }
    }
}

fn variable<T>(
    env: &Environment,
    name: &str,
    parse: fn(&str) -> Option<T>,
    default: T,
) -> Result<T, Error> {
    let Some(text) = env.get_os(name) else {
        return Ok(default);
    };
    text.to_str().map(str::trim).and_then(parse).ok_or_else(|| {
        let message = format!(
            "{name} must be a whole number from 0, not `{}`",
            text.display()
        );
        Error::new(Code::VariableInvalid, message).hint("correct it, or unset it")
    })
}

impl Defaults {
    pub fn from_variables(env: &Environment) -> Result<Self, Error> {
        let usual = Self::default();
        let seconds = |text: &str| text.parse::<f64>().ok()?.try_into().ok().map(Some);
        let retries = |text: &str| text.parse().ok().map(Some);
        let count = |name, default| variable(env, name, |text| text.parse().ok(), default);
        Ok(Self {
            timeout_sec: variable(env, "CCS_DISPATCH_TIMEOUT", seconds, usual.timeout_sec)?,
            loop_budget: variable(
                env,
                "CCS_DISPATCH_GATE_LOOP_BUDGET",
                retries,
                usual.loop_budget,
            )?,
            max_depth: count("CCS_DISPATCH_CHAIN_MAX_DEPTH", usual.max_depth)?,
            tail_bytes: count("CCS_DISPATCH_GATE_CMD_TAIL_CHARS", usual.tail_bytes)?,
        })
    }
}
