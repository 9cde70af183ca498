//! Removes credentials from TOML and XML settings.

use toml::Value;

use super::{Cleaner, is_secret_name};

impl Cleaner<'_> {
    pub(super) fn toml(&mut self, text: &str) -> String {
        let mut table = Value::Table(text.parse().unwrap_or_default());
        self.keeps("", &mut table);
        toml::to_string(&table).unwrap_or_default()
    }

    /// Cleans `value`, and says whether it stays.
    fn keeps(&mut self, name: &str, value: &mut Value) -> bool {
        match value {
            Value::String(text) if is_secret_name(name) => return !self.takes_out(text),
            Value::String(text) => {
                *text = self.plain(text);
                self.keep(name, text);
            }
            Value::Array(items) => items.retain_mut(|item| self.keeps(name, item)),
            // Cargo's `[env]` may have `NAME = { value = "…" }`.
            Value::Table(table) => {
                table.retain(|key, item| self.keeps(if key == "value" { name } else { key }, item))
            }
            _ => {}
        }
        true
    }

    pub(super) fn xml(&mut self, text: &str) -> String {
        let mut pieces = text.split("<!--");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        text.extend(pieces.filter_map(|piece| Some(piece.split_once("-->")?.1)));
        let mut clean = String::new();
        let mut rest = &*text;
        let mut is_in_headers = false;
        while let Some((before, tag, after)) = next_tag(rest) {
            clean += &format!("{}<{}>", self.plain(before), self.plain(tag));
            rest = after;
            let name = tag.split_whitespace().next().unwrap_or_default();
            if name.ends_with("httpHeaders") {
                is_in_headers = !name.starts_with('/');
            }
            if tag.starts_with(['/', '?', '!']) || tag.ends_with('/') {
                continue;
            }
            if is_secret_name(name) || (is_in_headers && name == "value") {
                let Some(end) = rest.find(&format!("</{name}")) else {
                    return String::new();
                };
                let value = rest[..end].trim().trim_start_matches("<![CDATA[");
                if self.takes_out(value.trim_end_matches("]]>")) {
                    rest = &rest[end..];
                }
            } else {
                self.keep(name, rest.split('<').next().unwrap_or_default().trim());
            }
        }
        clean + "\n"
    }
}

fn next_tag(text: &str) -> Option<(&str, &str, &str)> {
    let (before, rest) = text.split_once('<')?;
    let (tag, after) = rest.split_once('>')?;
    Some((before, tag, after))
}
