//! The user's own settings for a CLI.

use alp_sdk::Result;
use alp_sdk::adapter::UserFile;
use serde_json::{Value, json};

pub fn find<'a>(files: &'a [UserFile], path: &str) -> Option<&'a str> {
    let file = files.iter().find(|file| file.path == path)?;
    Some(file.content.trim_start_matches('\u{feff}'))
}

/// A settings object, comments and trailing commas allowed. A missing or empty file is `{}`.
///
/// A broken one refuses the launch: without it, the work could go to another provider.
pub fn json_settings(files: &[UserFile], path: &str) -> Result<Value> {
    parse_json(path, find(files, path).unwrap_or_default())
}

/// As [`json_settings`], for TOML.
pub fn toml_settings(files: &[UserFile], path: &str) -> Result<Value> {
    parse(path, find(files, path).unwrap_or_default())
}

fn parse_json(path: &str, text: &str) -> Result<Value> {
    let text = strict_json(text);
    if text.trim_ascii().is_empty() {
        return Ok(json!({}));
    }
    let object = serde_json::from_slice(&text).map_err(|error| format!("{path}: {error}"))?;
    Ok(Value::Object(object))
}

/// TOML or JSON, by the ending of `path`.
pub fn parse(path: &str, text: &str) -> Result<Value> {
    let text = text.trim_start_matches('\u{feff}');
    if !path.ends_with(".toml") {
        return parse_json(path, text);
    }
    toml::from_str(text).map_err(|error| {
        let before = text.bytes().take(error.span().map_or(0, |span| span.start));
        let line = before.filter(|&byte| byte == b'\n').count() + 1;
        format!("{path}:{line}: {}", error.message()).into()
    })
}

/// The variables in the text of a `.env` file.
pub fn dotenv(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| {
        let (name, value) = line.trim().trim_start_matches("export ").split_once('=')?;
        let name = name.trim();
        let value = value.trim();
        let value = match value.chars().next() {
            Some(quote @ ('"' | '\'')) => value.split(quote).nth(1)?,
            _ => value.split('#').next()?.trim_end(),
        };
        (!name.is_empty() && !name.starts_with('#')).then_some((name, value))
    })
}

/// Replaces comments and trailing commas with spaces, so that a parse error keeps its line and column.
fn strict_json(text: &str) -> Vec<u8> {
    let source = text.as_bytes();
    let mut strict = source.to_vec();
    let mut open_comma = None;
    let mut at = 0;
    while let Some(&byte) = source.get(at) {
        let rest = &source[at..];
        let mut length = 1;
        if let Some(comment) = comment_length(rest) {
            length = comment;
            let blanked = strict[at..at + length].iter_mut();
            blanked
                .filter(|byte| **byte != b'\n')
                .for_each(|byte| *byte = b' ');
        } else if !byte.is_ascii_whitespace() {
            if let (b']' | b'}', Some(comma)) = (byte, open_comma) {
                strict[comma] = b' ';
            }
            open_comma = (byte == b',').then_some(at);
            if byte == b'"' {
                while let Some(&inner) = rest.get(length).filter(|&&inner| inner != b'"') {
                    length += if inner == b'\\' { 2 } else { 1 };
                }
                length += 1;
            }
        }
        at += length;
    }
    strict
}

fn comment_length(text: &[u8]) -> Option<usize> {
    if text.starts_with(b"//") {
        let line_end = text.iter().position(|&byte| byte == b'\n');
        return Some(line_end.unwrap_or(text.len()));
    }
    let inside = text.strip_prefix(b"/*")?;
    let end = inside.windows(2).position(|pair| pair == b"*/");
    Some(end.map_or(text.len(), |end| end + 4))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::files;

    fn read(text: &str) -> Result<Value> {
        json_settings(&files(&[("/s.json", text)]), "/s.json")
    }

    #[test]
    fn settings_are_read_as_people_save_them() {
        let clean = json!({"url": "http://a/*b*/", "quote": "\",]", "list": [1]});
        let saved = "\u{feff}{ // mine\r\n\"url\": \"http://a/*b*/\", /* é\n */ \"quote\": \"\\\",]\",\r\n\"list\": [1, ], // end\n}";
        assert_eq!(read(saved).unwrap(), clean);
        assert_eq!(read(" // nothing yet").unwrap(), json!({}));
    }

    #[test]
    fn broken_settings_name_the_file_and_line() {
        let error = read("/* a\n */ {\n\"a\" 1}").unwrap_err().to_string();
        assert_eq!(error, "/s.json: expected `:` at line 3 column 5");
        assert!(read("[]").is_err());
        assert!(read("{\"a\\").is_err());
    }
}
