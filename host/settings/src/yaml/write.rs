//! Writes a tree back. Serde's data model cannot say "unquoted, as typed", which is the only way
//! to keep both `id: 1.10` and `max: 5` meaning what they did.

use super::{Node, Value};

/// Block YAML with sorted keys, which [`super::parse`] reads back to the same values.
pub fn to_text(node: &Node) -> String {
    let mut text = String::new();
    write(&mut text, node, 0, true);
    text.trim_start().to_owned() + "\n"
}

/// Continues the current line. After a dash, a collection can start on it.
fn write(out: &mut String, node: &Node, indent: usize, after_dash: bool) {
    let start_item = |out: &mut String, index: usize| match index {
        0 if after_dash => out.push(' '),
        _ => *out += &format!("\n{:indent$}", ""),
    };
    match &node.value {
        Value::Null => *out += " null",
        Value::Scalar { text, plain: true } if is_safe_plain(text) => *out += &format!(" {text}"),
        Value::Scalar { text, .. } if indent > 0 && fits_block(text) => {
            *out += if text.ends_with('\n') { " |" } else { " |-" };
            for line in text.lines() {
                let indent = if line.is_empty() { 0 } else { indent };
                *out += &format!("\n{:indent$}{line}", "");
            }
        }
        Value::Scalar { text, .. } => *out += &format!(" {}", quoted(text)),
        Value::List(items) if items.is_empty() => *out += " []",
        Value::Map(entries) if entries.is_empty() => *out += " {}",
        Value::List(items) => {
            for (index, item) in items.iter().enumerate() {
                start_item(out, index);
                out.push('-');
                write(out, item, indent + 2, true);
            }
        }
        Value::Map(entries) => {
            let mut sorted: Vec<_> = entries.iter().collect();
            sorted.sort_by_key(|entry| &entry.key);
            for (index, entry) in sorted.into_iter().enumerate() {
                start_item(out, index);
                let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
                let key = &entry.key;
                if key.is_empty() || key.eq_ignore_ascii_case("null") || !key.chars().all(is_word) {
                    *out += &quoted(key);
                } else {
                    *out += key;
                }
                out.push(':');
                write(out, &entry.node, indent + 2, false);
            }
        }
    }
}

fn needs_escape(c: char) -> bool {
    c.is_control()
        || matches!(
            c,
            '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

/// Whether text that was read as a plain scalar can be written back without quotes.
fn is_safe_plain(text: &str) -> bool {
    !text.contains(needs_escape) && !text.ends_with(':') && !matches!(text, "-" | "?")
}

fn fits_block(text: &str) -> bool {
    text.trim_end().contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text
            .strip_suffix('\n')
            .unwrap_or(text)
            .ends_with(char::is_whitespace)
        && !text.contains(|c| c != '\n' && needs_escape(c))
}

fn quoted(text: &str) -> String {
    if !text.contains(needs_escape) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let mut out = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => out.extend(c.escape_default()),
            c if needs_escape(c) => out += &format!("\\u{:04x}", u32::from(c)),
            c => out.push(c),
        }
    }
    out + "\""
}
