//! `agent.yaml`, as written. The router gets it as JSON with every default filled in.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::format::Effort;

/// A custom role: a read-only specialist that `main` may call.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
#[schemars(title = "alp custom role")]
pub struct Definition {
    #[schemars(range(min = 1, max = 1))]
    pub schema_version: u32,
    /// The name of the directory that holds this file.
    #[schemars(extend("type" = ["string", "integer"]))]
    pub id: String,
    pub display_name: String,
    /// By runtime. The role runs on the one that `worker` has.
    pub model: BTreeMap<String, String>,
    /// By runtime.
    pub reasoning_effort: BTreeMap<String, Effort>,
    pub instructions: Instructions,
    pub capabilities: Capabilities,
    /// Ordered steps, given to the agent as instructions.
    #[serde(default, deserialize_with = "or_default")]
    pub workflow: Vec<Step>,
    #[serde(default)]
    pub output: Option<Output>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Instructions {
    /// Who the agent is.
    pub role: String,
    /// What it is for. `main` reads this when it picks a role.
    pub purpose: String,
    /// The name of a set of common rules.
    #[serde(default)]
    pub house_rules: Option<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub rules: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Capabilities {
    /// At most the tools of `main`: Read, Glob, Grep, Bash, WebSearch, WebFetch, Skill.
    pub tools: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub memory: Memory,
    #[serde(default, deserialize_with = "or_default")]
    pub workspace: Workspace,
}

/// Areas such as `shared`, `project:*` and `private:<id>`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Memory {
    #[serde(default, deserialize_with = "or_default")]
    pub read: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub write: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Workspace {
    /// `["."]` to read the workspace. With none, the role sees an empty directory.
    #[serde(default, deserialize_with = "or_default")]
    pub read_roots: Vec<String>,
    /// Must be empty: only `worker` writes.
    #[serde(default, deserialize_with = "or_default")]
    pub write_roots: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Step {
    #[schemars(extend("type" = ["string", "integer"]))]
    pub id: String,
    /// A subset of `capabilities.tools`.
    #[serde(default, deserialize_with = "or_default")]
    pub allowed_tools: Vec<String>,
}

/// The form of the role's answer. Text is the only one.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected `text` or `{kind: text}`"
)]
pub enum Output {
    Long { kind: OutputKind },
    Short(OutputKind),
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    Text,
}

/// A key with nothing after it, as when all its items are commented out, counts as absent.
fn or_default<'de, D, T>(input: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Ok(Option::deserialize(input)?.unwrap_or_default())
}
