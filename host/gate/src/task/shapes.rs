//! Checks a YAML tree against a table of keys.

use std::fmt::Display;
use std::path::Path;

use alp_model::text::excerpt;
use alp_model::{Code, Error};
use alp_settings::nearest;
use alp_settings::yaml::{Node, Value};

use super::keys::{Shape, TASK, Table};

/// Keys that start so are the author's own, such as a home for anchors.
pub const FREE_PREFIX: &str = "x-";
const MAX_UNKNOWN_KEYS_SHOWN: usize = 50;
const TEN_YEARS: f64 = 10.0 * 365.0 * 86_400.0;

pub struct Checker<'a> {
    pub file: &'a Path,
    /// An unknown key is then an error, not a warning.
    pub strict: bool,
    pub warnings: Vec<String>,
}

pub fn count(text: &str) -> Option<u32> {
    text.trim().parse().ok()
}

pub fn seconds(text: &str) -> Option<f64> {
    let seconds: f64 = text.trim().parse().ok()?;
    (seconds.is_finite() && seconds >= 0.0).then_some(seconds.min(TEN_YEARS))
}

pub fn fault(file: &Path, line: usize, key: &str, message: impl Display) -> Error {
    Error::new(
        Code::TaskInvalid,
        format!("{}:{line}: {key}: {message}", file.display()),
    )
}

impl Checker<'_> {
    pub fn fault(&self, line: usize, key: &str, message: impl Display) -> Error {
        fault(self.file, line, key, message)
    }

    pub fn warn(&mut self, line: usize, key: &str, message: impl Display) {
        self.warnings.push(self.fault(line, key, message).message);
    }

    /// `prefix` is the dotted path of `node`, with its final dot.
    pub fn table(&mut self, node: &Node, table: &Table, prefix: &str) -> Result<(), Error> {
        let Some(entries) = node.as_map() else {
            let name = prefix.strip_suffix('.').unwrap_or("the file");
            let wanted = format!(
                "must be a mapping with keys such as `{}`",
                table.keys[0].name
            );
            return Err(self.fault(node.line, name, format!("{wanted}, not {}", describe(node))));
        };
        for entry in entries
            .iter()
            .filter(|entry| !entry.key.starts_with(FREE_PREFIX))
        {
            let name = format!("{prefix}{}", excerpt(&entry.key, 80));
            match table.keys.iter().find(|key| key.name == entry.key) {
                Some(_) if entry.node.is_null() => {}
                Some(key) => self.value(&entry.node, key.shape, entry.line, &name)?,
                None => self.unknown(entry.line, &name, &entry.key, table)?,
            }
        }
        let Some(missing) = table.required.iter().find(|name| node.get(name).is_none()) else {
            return Ok(());
        };
        let error = self.fault(
            node.line,
            &format!("{prefix}{missing}"),
            "this key is required",
        );
        Err(
            match nearest(missing, entries.iter().map(|entry| &entry.key)) {
                Some(typed) if typed != *missing => {
                    error.hint(format!("`{typed}` looks like a misspelling of it"))
                }
                _ => error.hint("`alp gate new` writes a task with every key explained"),
            },
        )
    }

    pub fn unknown(
        &mut self,
        line: usize,
        name: &str,
        key: &str,
        table: &Table,
    ) -> Result<(), Error> {
        if self.warnings.len() >= MAX_UNKNOWN_KEYS_SHOWN && !self.strict {
            return Ok(());
        }
        let advice = match (
            home_of(key, &TASK),
            nearest(key, table.keys.iter().map(|key| key.name)),
        ) {
            (Some(place), _) => format!("; did you mean `{place}`?"),
            (None, Some(near)) => format!("; did you mean `{near}`?"),
            (None, None) => String::new(),
        };
        if self.strict {
            let error = self.fault(line, name, format!("unknown key{advice}"));
            return Err(error.hint(format!(
                "fix it, or start a key of your own with `{FREE_PREFIX}`"
            )));
        }
        self.warn(line, name, format!("unknown key, ignored{advice}"));
        Ok(())
    }

    fn value(&mut self, node: &Node, shape: Shape, line: usize, name: &str) -> Result<(), Error> {
        let text = node.as_text().filter(|text| !text.contains('\0'));
        let (fits, wanted) = match (shape, node.as_list()) {
            (Shape::Anything, _) => return Ok(()),
            (Shape::Map(table), _) => return self.table(node, table, &format!("{name}.")),
            (Shape::List(table), Some(items)) => {
                let mut items = items.iter().enumerate();
                return items.try_for_each(|(index, item)| {
                    self.table(item, table, &format!("{name}[{index}]."))
                });
            }
            (Shape::Texts, Some(items)) => {
                return items
                    .iter()
                    .try_for_each(|item| self.value(item, Shape::Text, item.line, name));
            }
            (Shape::List(_), None) => (false, "a list".into()),
            (Shape::Text | Shape::Texts, _) => (
                text.is_some_and(|text| !text.trim().is_empty()),
                "text".into(),
            ),
            (Shape::OptionalText, _) => (text.is_some(), "text".into()),
            (Shape::Count, _) => (
                text.and_then(count).is_some(),
                "a whole number from 0".into(),
            ),
            (Shape::Seconds, _) => (
                text.and_then(seconds).is_some(),
                "a number of seconds, or 0 for no limit".into(),
            ),
            (Shape::Positive, _) => (
                node.as_integer().is_some_and(|n| n > 0),
                "a whole number from 1".into(),
            ),
            (Shape::Flag, _) => (node.as_bool().is_some(), "true or false".into()),
            (Shape::Choice(choices), _) => (
                text.is_some_and(|text| choices.contains(&text)),
                choices.join(" or "),
            ),
        };
        if fits {
            return Ok(());
        }
        let error = self.fault(
            line,
            name,
            format!("must be {wanted}, not {}", describe(node)),
        );
        Err(match (shape, text) {
            (Shape::Text | Shape::OptionalText, None) => {
                error.hint("put it in quotes if it starts with [ or {, or holds `: `")
            }
            _ => error,
        })
    }
}

/// The dotted path of a key that stands at the wrong level.
fn home_of(name: &str, table: &Table) -> Option<String> {
    table.keys.iter().find_map(|key| match key.shape {
        _ if key.name == name => Some(name.to_owned()),
        Shape::Map(inner) => Some(format!("{}.{}", key.name, home_of(name, inner)?)),
        _ => None,
    })
}

fn describe(node: &Node) -> String {
    match &node.value {
        Value::Null => "empty".into(),
        Value::Scalar { text, plain: true } => format!("`{}`", excerpt(text, 60)),
        Value::Scalar { text, .. } => format!("the text \"{}\"", excerpt(text, 60)),
        Value::List(_) => "a list".into(),
        Value::Map(_) => "a mapping".into(),
    }
}
