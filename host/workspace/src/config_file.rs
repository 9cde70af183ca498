//! Reads and writes single files in git's config syntax, including untrusted ones.

use anyhow::Result;
use git2::Config;

/// One file's settings in order. Includes are not followed.
pub fn entries(text: &[u8]) -> Result<Vec<(String, String)>> {
    let config = Config::create_from_str(&String::from_utf8_lossy(text))?;
    let mut entries = Vec::new();
    config.entries(None)?.for_each(|entry| {
        let value = if entry.has_value() {
            entry.value_bytes()
        } else {
            b"true"
        };
        let [key, value] =
            [entry.name_bytes(), value].map(|text| String::from_utf8_lossy(text).into_owned());
        entries.push((key, value));
    })?;
    Ok(entries)
}

/// A value as git reads a path, with `~` expanded.
pub fn expand(value: &str) -> std::path::PathBuf {
    let lookup = || Config::create_from_str(&setting("alp.path", value))?.get_path("alp.path");
    lookup().unwrap_or_else(|_| value.into())
}

/// The lines that set `key`, which is `section.name` or `section.subsection.name`.
pub fn setting(key: &str, value: &str) -> String {
    let escaped = |text: &str| {
        text.replace('\\', "\\\\")
            .replace('"', "\\\"")
            .replace('\n', "\\n")
    };
    let (group, name) = key.rsplit_once('.').unwrap_or_default();
    let header = match group.split_once('.') {
        Some((section, subsection)) => format!("{section} \"{}\"", escaped(subsection)),
        None => group.to_owned(),
    };
    format!("[{header}]\n\t{name} = \"{}\"\n", escaped(value))
}
