//! Text from agents and repositories, made safe to show, cut and store.

use std::borrow::Cow;
use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use sha2::{Digest, Sha256};

fn steers_terminal(c: char) -> bool {
    let reorders = matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    reorders || (c.is_control() && c != '\n' && c != '\t')
}

/// Escapes every character that could control a terminal. Newlines and tabs are kept.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(steers_terminal) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.replace("\r\n", "\n").chars() {
        if steers_terminal(c) {
            safe.extend(c.escape_default());
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

/// Removes the terminal codes that only set colours and styles.
pub fn without_colours(text: &str) -> Cow<'_, str> {
    static COLOUR: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("\x1b\\[[0-9;]*m").expect("the pattern is valid"));
    COLOUR.replace_all(text, "")
}

/// One printable line of at most `max_chars` characters.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let start = head(text.trim_start(), max_chars.saturating_mul(8));
    let line = start.split_whitespace().collect::<Vec<_>>().join(" ");
    let line = printable(&line);
    if line.chars().count() <= max_chars {
        return line.into_owned();
    }
    let kept = line.chars().take(max_chars.saturating_sub(1));
    kept.chain(['…']).collect()
}

/// The first `most` items with commas between them, and how many more there are.
pub fn listed(items: &[impl AsRef<Path>], most: usize) -> String {
    let shown: Vec<_> = items
        .iter()
        .take(most)
        .map(|item| excerpt(&item.as_ref().to_string_lossy(), 200))
        .collect();
    match items.len().saturating_sub(most) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The first whole characters that fit in `max_bytes`.
pub fn head(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}

/// The last whole characters that fit in `max_bytes`.
pub fn tail(text: &str, max_bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..]
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A path as text, losing nothing. One that is not UTF-8, or that starts with a quote, is put in
/// quotes with octal escapes, as git does it.
pub fn path_to_text(path: &Path) -> String {
    if let Some(text) = path.to_str().filter(|text| !text.starts_with('"')) {
        return text.to_owned();
    }
    let mut text = String::from('"');
    for &byte in path.as_os_str().as_bytes() {
        if matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\') {
            text.push(char::from(byte));
        } else {
            let _ = write!(text, "\\{byte:03o}");
        }
    }
    text + "\""
}

/// The inverse of [`path_to_text`].
pub fn text_to_path(text: &str) -> PathBuf {
    let unquote = || {
        let mut parts = text.strip_prefix('"')?.strip_suffix('"')?.split('\\');
        let mut bytes = parts.next()?.as_bytes().to_vec();
        for part in parts {
            let (octal, rest) = part.split_at_checked(3)?;
            bytes.push(u8::from_str_radix(octal, 8).ok()?);
            bytes.extend(rest.bytes());
        }
        Some(OsString::from_vec(bytes).into())
    };
    unquote().unwrap_or_else(|| text.into())
}

/// For `#[serde(with)]` on a path that need not be UTF-8.
pub mod path {
    use std::path::{Path, PathBuf};

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(path: &Path, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(&super::path_to_text(path))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<PathBuf, D::Error> {
        Ok(super::text_to_path(&String::deserialize(input)?))
    }
}

/// For `#[serde(with)]` on a list of such paths.
pub mod paths {
    use std::path::PathBuf;

    use serde::{Deserialize, Deserializer, Serializer};

    pub fn serialize<S: Serializer>(paths: &[PathBuf], out: S) -> Result<S::Ok, S::Error> {
        out.collect_seq(paths.iter().map(|path| super::path_to_text(path)))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PathBuf>, D::Error> {
        let texts = Vec::<String>::deserialize(input)?;
        Ok(texts.iter().map(|text| super::text_to_path(text)).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2Jb\u{9b}\r\n\tc\r"),
            "a\\u{1b}[2Jb\\u{9b}\n\tc\\r"
        );
        assert_eq!(excerpt("  one\n two three", 9), "one two …");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!((head("añb", 2), tail("añb", 2)), ("a", "b"));
    }

    #[test]
    fn any_path_survives_as_text() {
        for bytes in [
            &b"a b\n\\c"[..],
            b"\"q\"",
            b"caf\xe9\\1",
            "tệp/文件".as_bytes(),
        ] {
            let path = PathBuf::from(OsString::from_vec(bytes.to_vec()));
            assert_eq!(text_to_path(&path_to_text(&path)), path);
        }
        assert_eq!(path_to_text(Path::new("tệp 文件")), "tệp 文件");
    }
}
