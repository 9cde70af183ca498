//! A JSON file that a person wrote, with errors that give file, line and key.

use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::ops::Range;
use std::path::Path;

use alp_model::{Code, Error};
use serde::de::{DeserializeOwned, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::value::RawValue;

pub struct Document<'a> {
    file: &'a Path,
    text: &'a str,
    code: Code,
    /// Every value's dotted key and place in the text, parents before their children.
    places: Vec<(String, Range<usize>)>,
    pub content: Value,
}

/// alp has no setting that is nested deeper than this.
const INDEXED_DEPTH: usize = 5;

impl<'a> Document<'a> {
    /// The file must hold one object; a blank file is an empty one.
    pub fn parse(file: &'a Path, text: &'a str, code: Code) -> Result<Self, Error> {
        let text = if text.trim().is_empty() { "{}" } else { text };
        let mut document = Self {
            file,
            text,
            code,
            places: Vec::new(),
            content: Value::Null,
        };
        document.content = serde_json::from_str(text).map_err(|error| {
            let found = text
                .as_bytes()
                .get(offset_of(&error, text).saturating_sub(1)..);
            let reason = match found {
                Some([b'/' | b'#', ..]) => "JSON has no comments".to_owned(),
                Some([0xc2, 0xa0, ..]) => {
                    "a no-break space (U+00A0) stands where JSON needs a space".to_owned()
                }
                _ => reason(&error),
            };
            document.error_on_line(error.line(), "", reason).hint(
                "write plain JSON: straight double quotes, no comments, no comma before `}` or `]`",
            )
        })?;
        if !document.content.is_object() {
            return Err(document.error("", "expected one JSON object, `{ … }`"));
        }
        document.index("", text, INDEXED_DEPTH)?;
        Ok(document)
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Error> {
        serde_json::from_str(self.text).map_err(|error| {
            let offset = offset_of(&error, self.text);
            let mut enclosing = self.places.iter().rev();
            let place = enclosing.find(|(_, span)| span.start <= offset && offset <= span.end);
            let key = place.map_or("", |(key, _)| key);
            self.error_on_line(error.line(), key, reason(&error))
        })
    }

    /// `key` is dotted, with `[N]` for an item of a list.
    pub fn error(&self, key: &str, message: impl Display) -> Error {
        let place = self.places.iter().find(|(name, _)| name == key);
        let offset = place.map_or(0, |(_, span)| span.start);
        self.error_on_line(self.line_at(offset), key, message)
    }

    fn line_at(&self, offset: usize) -> usize {
        self.text[..offset].split('\n').count()
    }

    fn error_on_line(&self, line: usize, key: &str, message: impl Display) -> Error {
        let file = self.file.display();
        let separator = if key.is_empty() { "" } else { ": " };
        Error::new(
            self.code.clone(),
            format!("{file}:{line}: {key}{separator}{message}"),
        )
        .hint("correct the file and try again")
    }

    fn index(&mut self, parent: &str, text: &'a str, depth: usize) -> Result<(), Error> {
        let children = serde_json::Deserializer::from_str(text).deserialize_any(Children);
        let mut seen = BTreeSet::new();
        for (step, value) in children.unwrap_or_default() {
            let key = format!("{parent}{step}");
            let key = alp_model::text::head(key.trim_start_matches('.'), 300).to_owned();
            let start = value.get().as_ptr().addr() - self.text.as_ptr().addr();
            if !seen.insert(step) {
                let message = "this key appears twice, and one would be lost";
                return Err(self.error_on_line(self.line_at(start), &key, message));
            }
            self.places
                .push((key.clone(), start..start + value.get().len()));
            if depth > 1 {
                self.index(&key, value.get(), depth - 1)?;
            }
        }
        Ok(())
    }
}

/// Just past the last byte that the parser read.
fn offset_of(error: &serde_json::Error, text: &str) -> usize {
    let lines_before = text
        .split_inclusive('\n')
        .take(error.line().saturating_sub(1));
    lines_before.map(str::len).sum::<usize>() + error.column()
}

/// The message without the position that serde_json appends.
fn reason(error: &serde_json::Error) -> String {
    let text = error.to_string();
    let reason = text
        .rsplit_once(" at line ")
        .map_or(&*text, |(start, _)| start);
    alp_model::text::excerpt(reason, 400).replace("expected u64", "expected a whole number")
}

/// The members of an object or the items of a list, each with the step that leads to it.
struct Children;

impl<'a> Visitor<'a> for Children {
    type Value = Vec<(String, &'a RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object or a list")
    }

    fn visit_map<A: MapAccess<'a>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::new();
        while let Some((key, value)) = map.next_entry::<String, _>()? {
            members.push((format!(".{key}"), value));
        }
        Ok(members)
    }

    fn visit_seq<A: SeqAccess<'a>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(value) = list.next_element()? {
            items.push((format!("[{}]", items.len()), value));
        }
        Ok(items)
    }
}
