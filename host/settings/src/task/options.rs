//! The keys of a task that settings can give a default.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
}

impl Options {
    /// With what it leaves out taken from `defaults`.
    #[must_use]
    pub fn or(self, defaults: &Self) -> Self {
        let defaults = defaults.clone();
        Self {
            setup: self.setup.or(defaults.setup),
            include: self.include.or(defaults.include),
        }
    }

    pub fn to_text(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default()
    }
}
