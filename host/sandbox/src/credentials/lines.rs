//! Formats with a setting on each line.

use super::{Cleaner, Format, is_secret_name};

const QUOTES: [char; 2] = ['"', '\''];
/// Git settings whose names look secret, but which hold a public key and a program.
const PUBLIC_IN_GIT: [&str; 2] = ["signingKey", "askPass"];

/// A line that ends in a backslash goes on in the next.
fn logical_lines(text: &str) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for line in text.lines() {
        match lines.last_mut().filter(|last| is_continued(last)) {
            Some(last) => *last += &format!("\n{line}"),
            None => lines.push(line.to_owned()),
        }
    }
    lines
}

fn is_continued(line: &str) -> bool {
    (line.len() - line.trim_end_matches('\\').len()) % 2 == 1
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

fn is_name_part(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

/// Where the value of the first setting with a credential's name starts, and whether that setting
/// is the line's own, and not one inside its value.
fn find_credential(line: &str, format: Format) -> Option<(usize, bool)> {
    let mut end = 0;
    while let Some(skipped) = line[end..].find(is_name_part) {
        let start = end + skipped;
        end = line[start..]
            .find(|c| !is_name_part(c))
            .map_or(line.len(), |length| start + length);
        let before = line[..start].trim_start();
        let name = &line[start..end];
        let is_public = format == Format::Git
            && PUBLIC_IN_GIT
                .iter()
                .any(|known| name.eq_ignore_ascii_case(known));
        if before.ends_with(['/', '@', '{']) && !before.ends_with(" {")
            || is_public
            || !is_secret_name(name)
        {
            continue;
        }
        let is_own = !before.contains([' ', '\t', '=']);
        let after = line[end..].trim_start_matches(QUOTES);
        let rest = after.trim_start();
        if let Some(value) = rest.strip_prefix(['=', ':']) {
            return Some((line.len() - value.trim_start().len(), is_own));
        } else if rest.len() < after.len() && (is_own || rest.starts_with(QUOTES)) {
            return Some((line.len() - rest.len(), is_own));
        }
    }
    None
}

/// A value without its quotes, or without the comment after it.
fn bare(value: &str) -> &str {
    let value = value.trim();
    match value.chars().next().filter(|first| QUOTES.contains(first)) {
        Some(quote) => value[1..].split(quote).next().unwrap_or_default(),
        None => [" #", " ;"].iter().fold(value, |value, comment| {
            value.split(comment).next().unwrap_or_default().trim_end()
        }),
    }
}

impl Cleaner<'_> {
    pub(super) fn lines(&mut self, text: &str, format: Format) -> String {
        let mut clean = String::new();
        let mut section = String::new();
        let mut lines = logical_lines(text).into_iter().peekable();
        while let Some(line) = lines.next() {
            let start = line.trim_start();
            if start.is_empty() || start.starts_with(['#', ';', '!']) {
                continue;
            }
            if format == Format::Git {
                if let Some(header) = start.strip_prefix('[') {
                    section = format!("{}.", header.split([' ', ']']).next().unwrap_or_default());
                } else if section.is_empty() {
                    // A setting before any section is not valid for git, so this is some other kind of file. Show none of it.
                    return String::new();
                }
            }
            match find_credential(&line, format) {
                Some((at, true)) if self.takes_out(bare(&line[at..])) => {
                    // Keep the setting with an empty value: Gradle fails on a missing property, and Yarn on an empty section.
                    let nothing = if format == Format::Properties {
                        ""
                    } else {
                        "\"\""
                    };
                    let space = if line[..at].ends_with(':') { " " } else { "" };
                    clean += &format!("{}{space}{nothing}\n", self.plain(&line[..at]));
                    let goes_on =
                        |next: &String| format == Format::Lines && indent(next) > indent(&line);
                    while let Some(more) = lines.next_if(goes_on) {
                        self.takes_out(bare(&more));
                    }
                    continue;
                }
                Some((at, false)) => {
                    let value = bare(&line[at..]).split([' ', ';', ',', '&', '"']).next();
                    if self.takes_out(value.unwrap_or_default()) {
                        continue;
                    }
                }
                _ => {}
            }
            let line = self.plain(&line);
            if let Some((name, value)) = line.split_once(['=', ':']) {
                self.keep(&format!("{section}{}", name.trim()), bare(value));
            }
            clean += &format!("{line}\n");
        }
        clean
    }
}
