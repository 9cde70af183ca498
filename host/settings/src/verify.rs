//! The project's own commands that prove work.

use std::num::NonZeroU64;
use std::path::{Component, PathBuf};

use alp_model::Error;
use alp_model::text::sha256;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::json::Document;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    rename_all = "camelCase",
    expecting = "an object with `id` and `run`"
)]
pub struct VerifyCommand {
    /// The name in `--require-evidence verify:<id>`.
    #[serde(deserialize_with = "text_or_integer")]
    #[schemars(extend("type" = ["string", "integer"]), pattern(r"^[a-z0-9][a-z0-9._-]*$"))]
    pub id: String,
    /// A shell command. Exit 0 is a pass.
    pub run: String,
    #[serde(default = "ten_minutes")]
    #[schemars(with = "NonZeroU64")]
    pub timeout_ms: u64,
    /// Relative to the workspace, and inside it.
    #[serde(default = "workspace_root")]
    pub cwd: PathBuf,
}

fn ten_minutes() -> u64 {
    600_000
}

fn workspace_root() -> PathBuf {
    ".".into()
}

/// An id such as `1`, which people write without quotes.
fn text_or_integer<'de, D: serde::Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a name, in quotes")]
    enum Id {
        Text(String),
        Integer(u64),
    }
    Ok(match Id::deserialize(input)? {
        Id::Text(text) => text,
        Id::Integer(number) => number.to_string(),
    })
}

/// Whether `text` is `[a-z0-9][a-z0-9._-]*`, and so safe as a file name.
pub fn is_id(text: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(plain) && text.chars().all(|c| plain(c) || "._-".contains(c))
}

impl VerifyCommand {
    /// SHA-256, in hex, of all four fields.
    pub fn digest(&self) -> String {
        let cwd = self.cwd.to_string_lossy();
        sha256(json!([self.id, self.run, self.timeout_ms, cwd]).to_string())
    }

    pub(crate) fn validate(&self, document: &Document, key: &str) -> Result<(), Error> {
        let invalid = |field, message| Err(document.error(&format!("{key}.{field}"), message));
        let stays_inside = |part| matches!(part, Component::Normal(_) | Component::CurDir);
        if !is_id(&self.id) {
            invalid(
                "id",
                "use lower-case letters, digits, `.`, `_` and `-`, starting with a letter or digit",
            )
        } else if self.run.trim().is_empty() || self.run.contains('\0') {
            invalid("run", "expected a shell command")
        } else if self.timeout_ms == 0 {
            invalid("timeoutMs", "must be at least 1")
        } else if !self.cwd.components().all(stays_inside) || self.cwd.starts_with("~") {
            invalid(
                "cwd",
                "must be a path inside the workspace, relative to it and without `..`",
            )
        } else {
            Ok(())
        }
    }
}
