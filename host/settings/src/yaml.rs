//! The one YAML reader: bounded, and with a file, line and key for every fault.
//!
//! Scalars keep the text that was typed, so the reader of a field decides what `false`, `007` or
//! `2026-03-01` means there.

mod tree;
mod write;

use std::path::Path;

use alp_model::{Code, Error};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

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
        let (text, plain) = (text.into(), false);
        Self {
            line: 1,
            value: Value::Scalar { text, plain },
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

    /// An unquoted decimal integer. `010` is none: it is 8 in YAML 1.1 and 10 in YAML 1.2.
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

    /// With no field to say otherwise, only JSON's own numbers and booleans are not text.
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
    let root = parse(file, bytes)?;
    let options = serde_saphyr::options! {
        strict_booleans: true,
        with_snippet: false,
        budget: None,
    };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(|error| {
        let line = error.location().map_or(1, |place| place.line() as usize);
        let message = error.to_string();
        let message = message
            .rsplit_once(" at line ")
            .map_or(&*message, |parts| parts.0);
        let mut key = key_on_line(&root, line);
        // The place of a missing field is its mapping's first key, which is not at fault.
        if message.starts_with("missing field") {
            key = key.and_then(|key| Some(key.rsplit_once('.')?.0.to_owned()));
        }
        let message = match message {
            "invalid u8" | "invalid u16" | "invalid u32" | "invalid u64" => {
                "expected a whole number"
            }
            other => other,
        };
        match key {
            Some(key) => invalid(file, line, format!("{key}: {message}")),
            None => invalid(file, line, message),
        }
    })
}

/// The dotted path of the first key that stands on `line`.
fn key_on_line(node: &Node, line: usize) -> Option<String> {
    if let Some(items) = node.as_list() {
        return items.iter().find_map(|item| key_on_line(item, line));
    }
    node.as_map()?.iter().find_map(|entry| {
        if entry.line == line {
            return Some(entry.key.clone());
        }
        Some(format!("{}.{}", entry.key, key_on_line(&entry.node, line)?))
    })
}

#[cfg(test)]
mod tests;
