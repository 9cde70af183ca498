//! The one YAML reader: bounded, and with a file, line and key for every fault.
//!
//! Scalars keep the text that was typed, so the reader of a field decides what `false`, `007` or
//! `2026-03-01` means there.

mod de;
mod tree;
mod write;

use std::path::Path;

use alp_model::{Code, Error};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

pub use de::{FREE_PREFIX, Fault, UnknownKey, read};
pub use tree::parse;
pub use write::to_text;

pub const MAX_BYTES: usize = 4 << 20;
pub const MAX_DEPTH: usize = 64;
/// Values in one file, with every alias expanded.
pub const MAX_NODES: usize = 200_000;
/// Text in one file, with every alias expanded.
pub const MAX_EXPANDED_BYTES: usize = 32 << 20;

/// A value, with aliases and merge keys resolved.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    /// From 1.
    pub line: usize,
    pub value: Value,
    pub doubt: Option<Ambiguity>,
}

/// A way in which YAML may have read a value otherwise than its author meant.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ambiguity {
    /// This text followed the value after one space, and YAML took it for a comment.
    Comment(String),
    /// YAML joined these lines with a space. The list holds pairs: a line, then the line after it.
    Folded(Vec<String>),
    /// This null is the value of a key that has no colon.
    NoColon,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Value {
    Null,
    /// `plain` is false for a quoted or block scalar, which can only be text.
    Scalar {
        text: String,
        plain: bool,
    },
    List(Vec<Node>),
    Map(Vec<Entry>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub key: String,
    pub line: usize,
    pub node: Node,
}

impl Node {
    pub fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        let plain = false;
        Self {
            line: 1,
            value: Value::Scalar { text, plain },
            doubt: None,
        }
    }

    pub fn is_null(&self) -> bool {
        self.value == Value::Null
    }

    /// Any scalar, as it was typed.
    pub fn as_text(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    fn as_plain(&self) -> Option<&str> {
        match &self.value {
            Value::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    /// An unquoted decimal integer. `010` is refused, since it is 8 in YAML 1.1 and 10 in YAML 1.2.
    pub fn as_integer(&self) -> Option<i64> {
        let text = self.as_plain()?;
        let digits = text.trim_start_matches(['+', '-']);
        if digits != "0" && !digits.starts_with(|c| matches!(c, '1'..='9')) {
            return None;
        }
        text.replace('_', "").parse().ok()
    }

    /// An unquoted boolean, in any of YAML 1.1's words.
    pub fn as_bool(&self) -> Option<bool> {
        match self.as_plain()?.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" => Some(true),
            "false" | "no" | "off" => Some(false),
            _ => None,
        }
    }

    pub fn as_list(&self) -> Option<&[Node]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&[Entry]> {
        match &self.value {
            Value::Map(entries) => Some(entries),
            _ => None,
        }
    }

    /// The value under `key`. A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let entry = self.as_map()?.iter().find(|entry| entry.key == key)?;
        Some(&entry.node).filter(|node| !node.is_null())
    }

    /// The line of the key at a path such as `scope.paths[2]`, or else of the nearest thing above it.
    pub fn line_of(&self, path: &str) -> usize {
        let mut node = self;
        let mut line = self.line;
        for step in path.split(['.', '[', ']']).filter(|step| !step.is_empty()) {
            let item = || {
                node.as_list()?
                    .get(step.parse::<usize>().ok()?)
                    .map(|item| (item, item.line))
            };
            let entry = || {
                node.as_map()?
                    .iter()
                    .find(|entry| entry.key == step)
                    .map(|entry| (&entry.node, entry.line))
            };
            let Some(found) = item().or_else(entry) else {
                break;
            };
            (node, line) = found;
        }
        line
    }

    /// Converts to JSON where no field gives a type.
    /// An unquoted number, `true` or `false` keeps its type; other scalars become text.
    pub fn to_json(&self) -> Json {
        match &self.value {
            Value::Null => Json::Null,
            Value::Scalar { text, plain: true } => match text.as_str() {
                "true" | "True" | "TRUE" => true.into(),
                "false" | "False" | "FALSE" => false.into(),
                _ => match self.as_integer() {
                    Some(integer) => integer.into(),
                    None => text
                        .parse()
                        .map_or_else(|_| text.as_str().into(), Json::Number),
                },
            },
            Value::Scalar { text, .. } => text.as_str().into(),
            Value::List(items) => items.iter().map(Node::to_json).collect(),
            Value::Map(entries) => {
                let pair = |entry: &Entry| (entry.key.clone(), entry.node.to_json());
                Json::Object(entries.iter().map(pair).collect())
            }
        }
    }
}

fn invalid(file: &Path, line: usize, message: impl std::fmt::Display) -> Error {
    Error::new(
        Code::YamlInvalid,
        format!("{}:{line}: {message}", file.display()),
    )
}

/// Reads `bytes` into a serde type, within the limits of [`parse`]. `file` only names the source.
pub fn deserialize<T: DeserializeOwned>(file: &Path, bytes: &[u8]) -> Result<T, Error> {
    let read = read(&parse(file, bytes)?, None);
    read.map_err(|fault| fault.in_file(Code::YamlInvalid, file))
}

#[cfg(test)]
mod tests;
