//! The keys of a task that settings can give a default.

use alp_model::gate::OnTamper;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::values::Probes;

/// Defaults for every task, `alp do` and verify command. Each is also a key of a task, which wins.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with task keys, such as `setup`"
)]
pub struct Options {
    /// A command that installs the dependencies of a workspace.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// Files that git does not track and that a workspace gets from the checkout, such as `.env`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub include: Option<Vec<String>>,
    /// What happens when the worker weakens the checks.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["warn", "retry", "stop", null]), with = "Value")]
    pub on_tamper: Option<OnTamper>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub probes: Option<Probes>,
    /// Paths or globs in which changes to tests are the task.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub may_change_tests: Option<Vec<String>>,
}

impl Options {
    /// With what it leaves out taken from `defaults`.
    #[must_use]
    pub fn or(self, defaults: &Self) -> Self {
        let defaults = defaults.clone();
        Self {
            setup: self.setup.or(defaults.setup),
            include: self.include.or(defaults.include),
            on_tamper: self.on_tamper.or(defaults.on_tamper),
            probes: self.probes.or(defaults.probes),
            may_change_tests: self.may_change_tests.or(defaults.may_change_tests),
        }
    }

    pub fn on_tamper(&self) -> OnTamper {
        self.on_tamper.unwrap_or_default()
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }
}
