//! JSON that remembers where each value is, so that an error can name its line and an edit changes nothing else.

use std::collections::{BTreeMap, HashSet};

use alp_sdk::Result;
use alp_sdk::backlog::{Listing, SourceFile, State, Task};
use serde_json::Value;
use serde_json::value::RawValue;

pub struct Document<'a> {
    pub file: &'a SourceFile,
    text: &'a str,
    line_ends: Vec<usize>,
    /// The top-level values: one for JSON, or one per line for JSON Lines.
    values: Vec<&'a RawValue>,
}

pub struct Object<'a> {
    document: &'a Document<'a>,
    raw: &'a RawValue,
    pub fields: BTreeMap<String, &'a RawValue>,
}

impl<'a> Document<'a> {
    pub fn read(file: &'a SourceFile) -> Result<Self> {
        let text = file.text()?;
        let values =
            serde_json::Deserializer::from_str(text.trim_start_matches('\u{feff}')).into_iter();
        let values = values.collect::<serde_json::Result<_>>();
        Ok(Self {
            values: values
                .map_err(|error| file.error(error.line(), format!("this is not JSON: {error}")))?,
            line_ends: text.match_indices('\n').map(|(at, _)| at).collect(),
            file,
            text,
        })
    }

    fn offset_of(&self, value: &RawValue) -> usize {
        value.get().as_ptr().addr() - self.text.as_ptr().addr()
    }

    fn line_of(&self, value: &RawValue) -> usize {
        let offset = self.offset_of(value);
        self.line_ends.partition_point(|end| *end < offset) + 1
    }

    pub fn object(&'a self, raw: &'a RawValue) -> Result<Object<'a>> {
        let fields = serde_json::from_str(raw.get());
        let fields =
            fields.map_err(|_| self.file.error(self.line_of(raw), "this must be an object"))?;
        Ok(Object {
            document: self,
            raw,
            fields,
        })
    }

    /// The file's top-level values, with each list replaced by its items.
    pub fn records(&self) -> impl Iterator<Item = &'a RawValue> {
        let values = self.values.iter().copied();
        values.flat_map(|raw| serde_json::from_str(raw.get()).unwrap_or(vec![raw]))
    }

    /// The file's one value, if that is an object.
    pub fn root(&'a self) -> Option<Object<'a>> {
        self.object(self.values.first()?)
            .ok()
            .filter(|_| self.values.len() == 1)
    }
}

fn as_text(value: Value) -> Option<String> {
    match value {
        Value::Null => Some(String::new()),
        Value::String(text) => Some(text.trim().to_owned()),
        Value::Array(_) | Value::Object(_) => None,
        // A tool may write `1.0` for the id 1.
        Value::Number(number) if number.is_f64() => {
            number.as_f64().map(|number| number.to_string())
        }
        other => Some(other.to_string()),
    }
}

impl<'a> Object<'a> {
    pub fn line(&self) -> usize {
        self.document.line_of(self.raw)
    }

    pub fn has_any(&self, keys: &[&str]) -> bool {
        keys.iter().any(|key| self.fields.contains_key(*key))
    }

    pub fn fault(&self, key: &str, problem: &str) -> Box<dyn std::error::Error> {
        let line = self
            .document
            .line_of(self.fields.get(key).unwrap_or(&self.raw));
        self.document.file.error(line, format!("{key}: {problem}"))
    }

    fn value(&self, key: &str) -> Result<Value> {
        let typed = self.fields.get(key).map_or("null", |value| value.get());
        serde_json::from_str(typed).map_err(|error| self.fault(key, &error.to_string()))
    }

    /// Empty if the key is missing.
    pub fn text(&self, key: &str) -> Result<String> {
        as_text(self.value(key)?).ok_or_else(|| self.fault(key, "must be text"))
    }

    /// The list of strings at `key`. A single string counts as a list of one.
    pub fn texts(&self, key: &str) -> Result<Vec<String>> {
        let values = match self.value(key)? {
            Value::Array(values) => values,
            one => vec![one],
        };
        let texts = values
            .into_iter()
            .map(as_text)
            .filter(|text| text.as_deref() != Some(""));
        texts
            .collect::<Option<_>>()
            .ok_or_else(|| self.fault(key, "must be a list of texts"))
    }

    pub fn objects(&self, key: &str) -> Result<Vec<Object<'a>>> {
        let typed = self.fields.get(key).copied().map_or("null", RawValue::get);
        let values: Option<Vec<&RawValue>> =
            serde_json::from_str(typed).map_err(|_| self.fault(key, "must be a list"))?;
        values
            .into_iter()
            .flatten()
            .map(|raw| self.document.object(raw))
            .collect()
    }

    /// An open task whose goal is this object's `title`, followed by the text of each key in `sections` under its heading.
    pub fn task(&self, id: &str, sections: &[(&str, &str)]) -> Result<Task> {
        let title = Vec::from_iter(self.text("title")?.split_whitespace()).join(" ");
        if id.is_empty() || title.is_empty() {
            return Err(self.fault(
                if id.is_empty() { "id" } else { "title" },
                "this key is required",
            ));
        }
        let mut goal = title.clone();
        for (key, heading) in sections {
            let text = self.text(key)?;
            goal.extend((!text.is_empty()).then(|| format!("\n\n{heading}{text}")));
        }
        Ok(Task {
            goal,
            ..self.document.file.task(self.line(), id, &title)
        })
    }

    /// The whole file, with these keys of this object set.
    pub fn with(&self, texts: &[(&str, &str)]) -> String {
        let document = self.document;
        let end = self
            .fields
            .values()
            .map(|value| document.offset_of(value) + value.get().len())
            .max();
        let end = end.unwrap_or_default();
        let mut edits =
            Vec::from_iter(texts.iter().map(|(key, text)| match self.fields.get(*key) {
                Some(old) => (
                    document.offset_of(old),
                    old.get().len(),
                    Value::from(*text).to_string(),
                ),
                None => (end, 0, format!(",\"{key}\":{}", Value::from(*text))),
            }));
        edits.sort();
        let mut text = document.text.to_owned();
        for (start, length, new) in edits.into_iter().rev() {
            text.replace_range(start..start + length, &new);
        }
        text
    }
}

/// Each entry of a list in Markdown, or else the whole text.
pub fn criteria_in(text: &str) -> Vec<String> {
    let mut criteria = Vec::<String>::new();
    for line in text.lines().filter(|line| !line.trim().is_empty()) {
        let unnumbered = line.trim_start_matches(|c: char| c.is_ascii_digit());
        let entry = ["- ", "* ", ". "]
            .iter()
            .find_map(|bullet| unnumbered.strip_prefix(bullet));
        match (entry, criteria.last_mut()) {
            (None, Some(last)) => last.extend(["\n", line]),
            _ => {
                let entry = entry.unwrap_or(line).trim();
                criteria.push(
                    entry
                        .trim_start_matches("[ ]")
                        .trim_start_matches("[x]")
                        .trim()
                        .to_owned(),
                );
            }
        }
    }
    criteria
}

/// Holds each task that depends on one missing from the file, with a warning. A tool may leave such a link after a deletion.
pub fn hold_orphans(listing: &mut Listing, file: &SourceFile) {
    let ids = HashSet::<String>::from_iter(listing.tasks.iter().map(|task| task.id.clone()));
    for task in listing
        .tasks
        .iter_mut()
        .filter(|task| task.state == State::Open)
    {
        if let Some(need) = task.needs.iter().find(|need| !ids.contains(*need)) {
            let message = format!("{} depends on {need}, which is not in this file", task.id);
            listing
                .warnings
                .push(file.warning(task.line as usize, message));
            task.state = State::Held;
        }
    }
}
