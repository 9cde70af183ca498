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
}

impl Kind {
    pub const ALL: [Self; 4] = [
        Self::Router,
        Self::Toolchain,
        Self::Evaluator,
        Self::RuntimeAdapter,
    ];

    /// Also the name of its world.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Router => "router",
            Self::Toolchain => "toolchain",
            Self::Evaluator => "evaluator",
            Self::RuntimeAdapter => "runtime-adapter",
        }
    }

    /// The other two kinds open paths and start programs, so only the machine's owner supplies them.
    pub fn may_come_from_repository(self) -> bool {
        matches!(self, Self::Router | Self::Evaluator)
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
    /// For Python and JavaScript: a larger world than its kind's, such as `project-toolchain`.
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
        let invalid = |place: String, problem: &str| {
            Error::new(Code::PluginManifestInvalid, format!("{}{place}: {problem}", file.display()))
                .hint("plugin.toml needs name, version and kind, and may have description, timeout_ms, world, [config] and [config_schema]")
        };
        if !file.exists() {
            let missing = invalid(String::new(), "there is no such file");
            return Err(missing
                .hint("name a plugin's directory, or start one with `alp plugin new`")
                .into());
        }
        let text = files::read_text(&file, MAX_BYTES)?;
        let manifest: Self = toml::from_str(&text).map_err(|error: toml::de::Error| {
            let start = error.span().map_or(0, |span| span.start);
            let index = text
                .bytes()
                .take(start)
                .filter(|&byte| byte == b'\n')
                .count();
            let line = text.lines().nth(index).unwrap_or_default();
            let unquoted = line.split(['"', '\'', '#']).next().unwrap_or_default();
            let problem = if unquoted.contains('\u{a0}') {
                "a no-break space (U+00A0) stands where TOML needs a space"
            } else {
                error.message()
            };
            let line = alp_model::text::excerpt(line, 60);
            match problem {
                missing if missing.starts_with("missing field") => invalid(String::new(), missing),
                problem => invalid(
                    format!(":{}", index + 1),
                    &format!("{problem}, at `{line}`"),
                ),
            }
        })?;
        if let Err(error) = Self::check_name(&manifest.name) {
            return Err(invalid(": name".into(), &error.message)
                .hint(NAME_RULE)
                .into());
        }
        if manifest
            .timeout_ms
            .is_some_and(|ms| !(1..=MAX_TIMEOUT_MS).contains(&ms))
        {
            return Err(invalid(
                ": timeout_ms".into(),
                &format!("must be from 1 to {MAX_TIMEOUT_MS}"),
            )
            .into());
        }
        if let Some(Err(problem)) = manifest
            .config_schema
            .as_ref()
            .map(|schema| crate::schema::problem(schema, &Value::Null))
        {
            return Err(invalid(": config_schema".into(), &problem).into());
        }
        Ok(manifest)
    }

    /// A name becomes a directory, a package name and part of a requirement.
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
