//! `plugin.toml`: what a plugin is called, what kind it is, and its defaults.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use alp_model::{Code, Error};
use alp_settings::files;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

const MAX_BYTES: u64 = 256 << 10;
const MAX_TIMEOUT_MS: u64 = 600_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Router,
    Toolchain,
    Evaluator,
    RuntimeAdapter,
    Backlog,
}

impl Kind {
    pub const ALL: [Self; 5] = [
        Self::Router,
        Self::Toolchain,
        Self::Evaluator,
        Self::RuntimeAdapter,
        Self::Backlog,
    ];

    /// The kind's name, which is also the name of its WIT world.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Router => "router",
            Self::Toolchain => "toolchain",
            Self::Evaluator => "evaluator",
            Self::RuntimeAdapter => "runtime-adapter",
            Self::Backlog => "backlog",
        }
    }

    /// Toolchains and runtime adapters open paths and start programs, so only the machine's owner may supply them.
    pub fn may_come_from_repository(self) -> bool {
        matches!(self, Self::Router | Self::Evaluator | Self::Backlog)
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub kind: Kind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// How long one call may take.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_ms: Option<u64>,
    #[serde(default, skip_serializing_if = "Map::is_empty")]
    pub config: Map<String, Value>,
    /// A JSON Schema for its config.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_schema: Option<Value>,
    /// For Python and JavaScript: the WIT world to build for, if it extends the kind's, as `project-toolchain` does.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub world: Option<String>,
}

impl Manifest {
    pub const FILE: &str = "plugin.toml";

    pub fn new(name: &str, version: &str, kind: Kind) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            kind,
            description: None,
            timeout_ms: None,
            config: Map::new(),
            config_schema: None,
            world: None,
        }
    }

    /// The manifest in `directory`.
    pub fn read(directory: &Path) -> Result<Self> {
        let file = directory.join(Self::FILE);
        if !file.exists() {
            let missing = Error::new(
                Code::PluginManifestInvalid,
                format!("{}: there is no such file", file.display()),
            );
            return Err(missing
                .hint("name a plugin's directory, or start one with `alp plugin new`")
                .into());
        }
        Ok(Self::parse(
            &files::read_text(&file, MAX_BYTES)?,
            &file.to_string_lossy(),
        )?)
    }

    pub(crate) fn parse(text: &str, place: &str) -> Result<Self, Error> {
        let manifest = toml::from_str::<Self>(text.trim_start_matches('\u{feff}'))
            .map_err(|error| locate(&error, text));
        manifest.and_then(|manifest| manifest.check().map(|()| manifest)).map_err(|problem| {
            Error::new(Code::PluginManifestInvalid, format!("{place}{problem}"))
                .hint("plugin.toml needs name, version and kind, and may have description, timeout_ms, world, [config] and [config_schema]")
        })
    }

    /// Validates the manifest. An error reads `: key: problem`, so that it can follow the file's name.
    pub(crate) fn check(&self) -> Result<(), String> {
        Self::check_name(&self.name)
            .map_err(|error| format!(": name: {}; {NAME_RULE}", error.message))?;
        if self
            .timeout_ms
            .is_some_and(|ms| !(1..=MAX_TIMEOUT_MS).contains(&ms))
        {
            return Err(format!(": timeout_ms: must be from 1 to {MAX_TIMEOUT_MS}"));
        }
        let schema = self
            .config_schema
            .iter()
            .try_for_each(|schema| crate::schema::problem(schema, &Value::Null).map(drop));
        schema.map_err(|problem| format!(": config_schema: {problem}"))
    }

    pub fn world(&self) -> &str {
        self.world.as_deref().unwrap_or(self.kind.as_str())
    }

    /// Restricts a plugin's name, because it becomes a directory, a package name and part of a requirement.
    pub fn check_name(name: &str) -> Result<(), Error> {
        let allowed = |c: char| matches!(c, 'a'..='z' | '0'..='9' | '-' | '_');
        if name.len() <= 64
            && name.starts_with(|c: char| c.is_ascii_lowercase())
            && name.chars().all(allowed)
        {
            return Ok(());
        }
        let name = alp_model::text::excerpt(name, 80);
        Err(Error::new(
            Code::PluginNameInvalid,
            format!("`{name}` cannot name a plugin"),
        )
        .hint(NAME_RULE))
    }

    pub fn timeout(&self) -> Duration {
        let usual = if self.kind == Kind::Evaluator {
            10_000
        } else {
            5_000
        };
        Duration::from_millis(self.timeout_ms.unwrap_or(usual))
    }
}

const NAME_RULE: &str = "use up to 64 of a-z, 0-9, `-` and `_`, starting with a letter";

/// The line and the description of a TOML error, formatted to follow the file's name.
pub(crate) fn locate(error: &toml::de::Error, text: &str) -> String {
    let start = error.span().map_or(0, |span| span.start);
    let index = text
        .bytes()
        .take(start)
        .filter(|&byte| byte == b'\n')
        .count();
    let line = text.lines().nth(index).unwrap_or_default();
    let unquoted = line.split(['"', '\'', '#']).next().unwrap_or_default();
    match error.message() {
        missing if missing.starts_with("missing field") => format!(": {missing}"),
        problem => {
            let problem = if unquoted.contains('\u{a0}') {
                "a no-break space (U+00A0) stands where TOML needs a space"
            } else {
                problem
            };
            format!(
                ":{}: {problem}, at `{}`",
                index + 1,
                alp_model::text::excerpt(line, 60)
            )
        }
    }
}
