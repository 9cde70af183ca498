//! What the caller's variables set for every task.

use alp_model::{Code, Error};
use serde::{Deserialize, Serialize};

use super::values::Seconds;
use crate::Environment;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Defaults {
    pub(super) timeout_sec: Seconds,
    pub(super) loop_budget: u32,
    pub max_depth: u32,
    pub tail_bytes: u32,
}

impl Default for Defaults {
    fn default() -> Self {
        Self {
            timeout_sec: Seconds::TEN_MINUTES,
            loop_budget: 1,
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
        let seconds = |text: &str| text.parse::<f64>().ok()?.try_into().ok();
        let count = |name, default| variable(env, name, |text| text.parse().ok(), default);
        Ok(Self {
            timeout_sec: variable(env, "CCS_DISPATCH_TIMEOUT", seconds, usual.timeout_sec)?,
            loop_budget: count("CCS_DISPATCH_GATE_LOOP_BUDGET", usual.loop_budget)?,
            max_depth: count("CCS_DISPATCH_CHAIN_MAX_DEPTH", usual.max_depth)?,
            tail_bytes: count("CCS_DISPATCH_GATE_CMD_TAIL_CHARS", usual.tail_bytes)?,
        })
    }
}
