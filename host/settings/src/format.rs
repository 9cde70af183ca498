//! One settings file, as written. The published JSON Schema is generated from these types.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::VerifyCommand;
use crate::task::{Host, Options};

/// alp's settings: `~/.alp/settings.json`, then a project's `.alp/settings.json` and
/// `.alp/settings.local.json`. Another top-level key is ignored, unless it looks like a rule.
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
    /// The languages' caches. A project's file may hold only `add`.
    pub toolchain: Toolchain,
    /// What sandboxes see. Machine file only.
    pub sandbox: Sandbox,
    /// The only runtimes that may be used, most preferred first. Machine file only.
    pub runtimes: Option<Vec<String>>,
    /// Installed plugins. A project's file may hold `config` and `require`.
    pub plugins: Plugins,
    /// The hosts and key of a runtime, by its name; with `command`, an ACP agent of that name. Machine file only.
    pub agents: BTreeMap<String, AgentSettings>,
    /// What of your own set-up an agent gets. Machine file only.
    #[serde(rename = "agentSetup")]
    pub agent_setup: AgentSetup,
    /// Dollars for a million tokens, by model. Machine file only.
    pub prices: BTreeMap<String, Price>,
    /// Machine file only.
    pub queue: Queue,
    /// Other machines that `--on` can name. Machine file only.
    pub pools: BTreeMap<String, PoolSettings>,
}

pub const MACHINE_KEYS: [&str; 10] = [
    "pools",
    "toolchain.presets",
    "toolchain.writePaths",
    "sandbox",
    "runtimes",
    "plugins.router",
    "agents",
    "agentSetup",
    "prices",
    "queue",
];
pub const OTHER_KEYS: [&str; 5] = ["modes", "verify", "taskDefaults", "toolchain", "plugins"];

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
    /// Presets to have besides those.
    pub add: Vec<String>,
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
    /// More paths that sandboxes see, read-only and with their credentials.
    pub expose: Vec<String>,
    /// `false` gives a workspace copies of the dependency directories, in place of overlays.
    pub overlay: Option<bool>,
    /// `false` has alp make no namespaces of its own, as where AppArmor allows them only to bubblewrap.
    pub namespaces: Option<bool>,
    /// `network`, `hosts`, `ports`, `env` and `limits` for a session's role.
    pub roles: BTreeMap<String, Options>,
    pub forbid: Forbid,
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
    /// Evaluators that judge every run, and every delegation that writes.
    pub require: Vec<String>,
}

/// What no task, role or project may be given.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with `open`, `hosts`, `ports` or `env`"
)]
pub struct Forbid {
    /// `true` refuses `network: open` and `--no-sandbox`.
    pub open: bool,
    pub hosts: Vec<Host>,
    pub ports: Vec<u16>,
    /// A final `*` matches any ending.
    pub env: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "an object with `hosts`, `key` or `command`"
)]
pub struct AgentSettings {
    /// The model's host first: a name, or a URL. `[]` says that it needs none.
    pub hosts: Option<Vec<String>>,
    /// The variable that holds the key for the first host. The agent gets a placeholder.
    pub key: Option<String>,
    /// The header that carries the key, if it is none of the usual ones.
    pub header: Option<String>,
    /// Variables that it gets as they are, such as those that it signs requests with.
    pub env: Vec<String>,
    /// The program and arguments of an agent that speaks the Agent Client Protocol.
    pub command: Vec<String>,
    /// For such an agent: variables to set. `{state}` stands for its writable directory.
    pub variables: BTreeMap<String, String>,
    /// Files of yours to copy there, by their place.
    pub files: BTreeMap<String, String>,
    /// Globs for the files there that hold a conversation.
    pub keep: Vec<String>,
    /// It takes a prompt while it works on another.
    pub steers: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `user` or `allowAsks`"
)]
pub struct AgentSetup {
    /// Load your own skills, commands, hooks, `env` and MCP servers.
    pub user: bool,
    /// Allow what an agent's rules would ask about, when no one can answer.
    pub allow_asks: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `input` and `output`"
)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// By default as `input`, and likewise `cacheWrite`.
    pub cache_read: Option<f64>,
    pub cache_write: Option<f64>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(
    default,
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `onEnd`"
)]
pub struct Queue {
    /// A shell command to run when a queue ends. It gets the status as JSON on stdin.
    pub on_end: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `command` and `slots`"
)]
pub struct PoolSettings {
    /// A program and arguments that start one process somewhere. alp adds `alp job`.
    #[schemars(length(min = 1))]
    pub command: Vec<String>,
    /// How many jobs at once.
    pub slots: std::num::NonZeroU16,
    /// How many seconds a job may wait for a machine. By default 3600.
    pub start_timeout: Option<std::num::NonZeroU32>,
}
