//! One settings file, as written. The published JSON Schema is generated from these types.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::VerifyCommand;
use crate::task::Options;

/// alp's settings: `~/.alp/settings.json`, then a project's `.alp/settings.json` and
/// `.alp/settings.local.json`. Other top-level keys are ignored.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "alp settings")]
pub struct SettingsFile {
    /// What runs each role: by mode (`*` for all of them), then by role.
    pub modes: BTreeMap<String, BTreeMap<String, RoleOverride>>,
    /// Commands that prove work. Project files only.
    pub verify: Verify,
    #[serde(rename = "taskDefaults")]
    pub task_defaults: Options,
    /// Caches that every sandbox may write. Machine file only.
    pub toolchain: Toolchain,
    /// What sandboxes see. Machine file only.
    pub sandbox: Sandbox,
    /// The only runtimes that may be used, most preferred first. Machine file only.
    pub runtimes: Option<Vec<String>>,
    /// Installed plugins. Machine file only.
    pub plugins: Plugins,
}

pub const MACHINE_KEYS: [&str; 4] = ["toolchain", "sandbox", "runtimes", "plugins"];
pub const OTHER_KEYS: [&str; 3] = ["modes", "verify", "taskDefaults"];

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `model`, `reasoningEffort` or `runtime`"
)]
pub struct RoleOverride {
    /// A model that is set here never falls back to another.
    pub model: Option<String>,
    pub reasoning_effort: Option<Effort>,
    /// A built-in runtime or an installed adapter. Without it, the model picks the runtime.
    pub runtime: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Effort {
    Low,
    Medium,
    High,
    Xhigh,
    Max,
    Ultra,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, expecting = "an object with `commands`")]
pub struct Verify {
    /// A later file replaces the command with the same `id`.
    pub commands: Vec<VerifyCommand>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `presets` or `writePaths`"
)]
pub struct Toolchain {
    /// Built in: flutter, go, jvm, node, python, rust, xcode.
    pub presets: Option<Vec<String>>,
    /// More directories that every sandbox may write: existing, and absolute or `~/…`.
    pub write_paths: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with `hide` or `expose`"
)]
pub struct Sandbox {
    /// Paths that no sandbox may read: absolute or `~/…`.
    pub hide: Vec<String>,
    /// Paths under a hidden place, such as `/run` or `/tmp`, that sandboxes see read-only.
    pub expose: Vec<String>,
    /// `false` gives a workspace copies of the dependency directories, in place of overlays.
    pub overlay: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with `router` or `config`"
)]
pub struct Plugins {
    /// An installed router, which gets the default router's answer and gives the final one.
    pub router: Option<String>,
    /// Settings for each plugin, by name. They override the defaults in its manifest.
    pub config: BTreeMap<String, Map<String, Value>>,
}
