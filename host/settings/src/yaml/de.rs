//! From the tree to a serde type. The field decides what a scalar means, and a fault has its line and key.

use std::cell::RefCell;
use std::fmt::{self, Display};
use std::path::Path;

use alp_model::text::excerpt;
use alp_model::{Code, Error};
use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, DeserializeOwned, Deserializer, IntoDeserializer, Visitor};

use super::{Ambiguity, Entry, Node, Value};
use crate::nearest;

/// alp ignores keys with this prefix, so that authors can add their own, for example to hold anchors.
pub const FREE_PREFIX: &str = "x-";

#[derive(Debug, Default)]
pub struct Fault {
    message: String,
    hint: Option<String>,
    missing: Option<&'static str>,
    unknown: Option<String>,
    /// The line and the dotted key.
    place: Option<(usize, String)>,
}

pub struct UnknownKey {
    pub line: usize,
    /// The dotted path, including the keys above it.
    pub path: String,
    pub key: String,
    /// It has neither a colon nor a value.
    pub is_bare: bool,
    pub known: &'static [&'static str],
}

/// Reads `node` into `T`. Keys that a struct lacks are collected in `unknown` if it is given, and are otherwise left to serde.
pub fn read<T: DeserializeOwned>(
    node: &Node,
    unknown: Option<&RefCell<Vec<UnknownKey>>>,
) -> Result<T, Fault> {
    let reader = NodeReader {
        node,
        line: node.line,
        path: String::new(),
        unknown,
    };
    T::deserialize(reader.clone()).map_err(|fault| reader.place(fault))
}

impl Fault {
    pub fn in_file(self, code: Code, file: &Path) -> Error {
        let (line, key) = self.place.unwrap_or_default();
        let key = if key.is_empty() { "the file" } else { &key };
        Error {
            hint: self.hint,
            ..Error::new(
                code,
                format!("{}:{line}: {key}: {}", file.display(), self.message),
            )
        }
    }
}

impl Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Fault {}

impl de::Error for Fault {
    fn custom<T: Display>(message: T) -> Self {
        Self {
            message: message.to_string(),
            ..Self::default()
        }
    }

    fn invalid_type(_: de::Unexpected, wanted: &dyn de::Expected) -> Self {
        Self::custom(format!("must be {wanted}"))
    }

    fn unknown_variant(_: &str, known: &'static [&'static str]) -> Self {
        Self::custom(format!("must be {}", known.join(" or ")))
    }

    fn unknown_field(field: &str, known: &'static [&'static str]) -> Self {
        Self {
            unknown: Some(field.to_owned()),
            ..Self::custom(format!(
                "unknown field, expected one of `{}`",
                known.join("`, `")
            ))
        }
    }

    fn missing_field(field: &'static str) -> Self {
        Self {
            missing: Some(field),
            ..Self::custom("this key is required")
        }
    }
}

#[derive(Clone)]
struct NodeReader<'a> {
    node: &'a Node,
    line: usize,
    path: String,
    unknown: Option<&'a RefCell<Vec<UnknownKey>>>,
}

impl<'a> NodeReader<'a> {
    fn below(&self, key: &str) -> String {
        let dot = if self.path.is_empty() { "" } else { "." };
        format!("{}{dot}{}", self.path, excerpt(key, 80))
    }

    fn entries(
        &self,
        keep: impl Fn(&Entry) -> bool,
    ) -> MapDeserializer<'a, std::vec::IntoIter<(String, Self)>, Fault> {
        let entries = self
            .node
            .as_map()
            .unwrap_or_default()
            .iter()
            .filter(|entry| keep(entry));
        let pair = |entry: &'a Entry| {
            (
                entry.key.clone(),
                Self {
                    node: &entry.node,
                    line: entry.line,
                    path: self.below(&entry.key),
                    unknown: self.unknown,
                },
            )
        };
        MapDeserializer::new(entries.map(pair).collect::<Vec<_>>().into_iter())
    }

    /// Adds this reader's line and key to `fault`, unless a reader further in has already done so.
    fn place(&self, mut fault: Fault) -> Fault {
        if fault.place.is_some() {
            return fault;
        }
        let entries = self.node.as_map().unwrap_or_default();
        let unknown = entries
            .iter()
            .find(|entry| Some(&entry.key) == fault.unknown.as_ref());
        let key = fault.missing.or(fault.unknown.as_deref());
        fault.place = Some((
            unknown.map_or(self.line, |entry| entry.line),
            key.map_or(self.path.clone(), |key| self.below(key)),
        ));
        let keys = entries.iter().map(|entry| &entry.key);
        if let Some(typed) = fault
            .missing
            .and_then(|field| nearest(field, keys).filter(|typed| *typed != field))
        {
            fault.hint = Some(format!("`{typed}` looks like a misspelling of it"));
        }
        if fault.message.starts_with("must be") {
            fault.message += &match &self.node.value {
                Value::Null => ", not empty".into(),
                Value::Scalar { text, plain: true } => format!(", not `{}`", excerpt(text, 60)),
                Value::Scalar { text, .. } => format!(", not the text \"{}\"", excerpt(text, 60)),
                Value::List(_) => ", not a list".into(),
                Value::Map(_) => ", not a mapping".into(),
            };
        }
        fault
    }

    fn expect<T, V>(
        &self,
        found: Option<T>,
        wanted: &str,
        visit: impl FnOnce(T) -> Result<V, Fault>,
    ) -> Result<V, Fault> {
        let found = found.ok_or_else(|| de::Error::custom(format!("must be {wanted}")));
        found.and_then(visit).map_err(|fault| self.place(fault))
    }

    fn number<T: std::str::FromStr>(&self) -> Option<T> {
        self.node.as_text()?.trim().replace('_', "").parse().ok()
    }
}

impl<'a> IntoDeserializer<'a, Fault> for NodeReader<'a> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! numbers {
    ($($method:ident, $visit:ident, $wanted:literal;)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
            self.expect(self.number(), $wanted, |number| visitor.$visit(number))
        }
    )*};
}

impl<'a> Deserializer<'a> for NodeReader<'a> {
    type Error = Fault;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        use serde_json::Value as Json;
        let visited = match &self.node.value {
            Value::List(_) => return self.deserialize_seq(visitor),
            Value::Map(_) => return self.deserialize_map(visitor),
            _ => match self.node.to_json() {
                Json::Bool(flag) => visitor.visit_bool(flag),
                Json::Number(number) if let Some(whole) = number.as_i64() => {
                    visitor.visit_i64(whole)
                }
                Json::Number(number) => visitor.visit_f64(number.as_f64().unwrap_or_default()),
                Json::String(text) => visitor.visit_string(text),
                _ => visitor.visit_unit(),
            },
        };
        visited.map_err(|fault| self.place(fault))
    }

    numbers! {
        deserialize_u32, visit_u32, "a whole number from 0";
        deserialize_u64, visit_u64, "a whole number from 0";
        deserialize_i32, visit_i32, "a whole number";
        deserialize_f64, visit_f64, "a number";
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.expect(self.node.as_bool(), "true or false", |flag| {
            visitor.visit_bool(flag)
        })
    }

    fn deserialize_string<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        let hint = Some(match self.node.as_list() {
            Some(_) => "write one line, or several under `|`; put it in quotes if it is meant to start with [",
            None => "put it in quotes if it starts with {, or holds `: `",
        }.to_owned());
        let read = self.expect(self.node.as_text(), "text", |text| visitor.visit_str(text));
        read.map_err(|fault| Fault { hint, ..fault })
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        self.deserialize_string(visitor)
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        match self.node.is_null() {
            true => visitor.visit_none(),
            false => visitor
                .visit_some(self.clone())
                .map_err(|fault| self.place(fault)),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Fault> {
        visitor.visit_newtype_struct(self)
    }

    /// A single scalar is accepted as a list of one.
    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        let single = self.node.as_text().map(|_| std::slice::from_ref(self.node));
        let items = self
            .node
            .as_list()
            .or(single)
            .or(self.node.is_null().then_some(&[]));
        self.expect(items, "a list", |items| {
            let reader = |(index, node): (usize, &'a Node)| {
                let path = if single.is_some() {
                    self.path.clone()
                } else {
                    format!("{}[{index}]", self.path)
                };
                Self {
                    node,
                    line: node.line,
                    path,
                    unknown: self.unknown,
                }
            };
            visitor.visit_seq(SeqDeserializer::new(items.iter().enumerate().map(reader)))
        })
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Fault> {
        let found = self.node.as_map().or(self.node.is_null().then_some(&[]));
        self.expect(found, "a mapping", |_| {
            visitor.visit_map(self.entries(|_| true))
        })
    }

    fn deserialize_struct<V: Visitor<'a>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        let wanted = format!(
            "a mapping with keys such as `{}`",
            known.first().unwrap_or(&"")
        );
        let keep = |entry: &Entry| match self.unknown {
            _ if known.contains(&&*entry.key) => !entry.node.is_null(),
            None => true,
            Some(_) if entry.key.starts_with(FREE_PREFIX) => false,
            Some(unknown) => {
                unknown.borrow_mut().push(UnknownKey {
                    line: entry.line,
                    path: self.below(&entry.key),
                    key: entry.key.clone(),
                    known,
                    is_bare: entry.node.doubt == Some(Ambiguity::NoColon),
                });
                false
            }
        };
        self.expect(self.node.as_map(), &wanted, |_| {
            visitor.visit_map(self.entries(keep))
        })
    }

    /// A choice may be in any letter case.
    fn deserialize_enum<V: Visitor<'a>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Fault> {
        if self.node.as_map().is_some_and(|entries| entries.len() == 1) {
            let variant = MapAccessDeserializer::new(self.entries(|_| true));
            return visitor
                .visit_enum(variant)
                .map_err(|fault| self.place(fault));
        }
        let named = self
            .node
            .as_text()
            .and_then(|text| known.iter().find(|name| name.eq_ignore_ascii_case(text)));
        self.expect(named, &known.join(" or "), |name| {
            visitor.visit_enum(name.into_deserializer())
        })
    }

    serde::forward_to_deserialize_any! {
        <W: Visitor<'a>>
        i8 i16 i64 u8 u16 f32 char bytes byte_buf unit unit_struct tuple tuple_struct identifier ignored_any
    }
}
