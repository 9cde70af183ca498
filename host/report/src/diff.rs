//! A stored patch, as files and numbered lines.

use std::borrow::Cow;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use alp_model::redact;
use alp_model::text::text_to_path;

/// A larger patch is cut, since it is too much for a browser or a reader. `diff.patch` has all of it.
const MAX_BYTES: u64 = 8 << 20;

#[derive(Default)]
pub struct Diff {
    pub notes: Vec<String>,
    pub files: Vec<FileDiff>,
}

#[derive(Default)]
pub struct FileDiff {
    pub path: String,
    pub remark: &'static str,
    pub added: usize,
    pub removed: usize,
    pub lines: Vec<Line>,
    holds_private_key: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    Same,
    Added,
    Removed,
    /// Not a line of the file, but a hunk header or git's remark about a final newline.
    Hunk,
}

pub struct Line {
    pub change: Change,
    /// The line's numbers in the old and the new file.
    pub numbers: (Option<u64>, Option<u64>),
    /// Without its sign, and not yet redacted.
    pub raw: String,
    is_after_private_key: bool,
}

impl Line {
    /// The line with secrets redacted, since the page may be published. Redacting line by line cannot hide the code near a secret.
    pub fn text(&self) -> Cow<'_, str> {
        let content = self.raw.trim();
        let is_base64 = |byte: u8| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte);
        match self.is_after_private_key && content.len() >= 16 && content.bytes().all(is_base64) {
            true => "[REDACTED]".into(),
            false => redact(&self.raw),
        }
    }
}

impl Diff {
    pub fn read(path: &Path) -> Option<Self> {
        let mut bytes = Vec::new();
        File::open(path)
            .ok()?
            .take(MAX_BYTES)
            .read_to_end(&mut bytes)
            .ok()?;
        let mut diff = Self::parse(&String::from_utf8_lossy(&bytes));
        if bytes.len() as u64 == MAX_BYTES {
            diff.notes.push(format!(
                "Only the first {} MiB are shown and counted; diff.patch has the rest.",
                MAX_BYTES >> 20
            ));
        }
        Some(diff)
    }

    pub fn parse(patch: &str) -> Self {
        let mut diff = Self::default();
        let mut next = (0, 0);
        for text in patch.lines() {
            if let Some(names) = text.strip_prefix("diff --git ") {
                diff.files.push(FileDiff {
                    path: new_name(names),
                    ..FileDiff::default()
                });
            } else if let Some(file) = diff.files.last_mut() {
                file.take(text, &mut next);
            } else {
                diff.notes.push(text.trim_start_matches("# ").to_owned());
            }
        }
        diff
    }
}

/// The second of `a/<path> b/<path>`, which are equally long unless the file was renamed.
fn new_name(names: &str) -> String {
    let second = names
        .get(names.len() / 2 + 1..)
        .filter(|name| name.trim_start_matches('"').starts_with("b/"));
    let name = text_to_path(second.unwrap_or(names));
    name.strip_prefix("b")
        .unwrap_or(&name)
        .to_string_lossy()
        .into_owned()
}

impl FileDiff {
    /// `next` holds the coming line's number on each side.
    fn take(&mut self, text: &str, next: &mut (u64, u64)) {
        let advance = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
        let (change, numbers) = match text.bytes().next() {
            Some(b'@') => {
                let start = |sign| {
                    text.split_once(sign)?
                        .1
                        .split([',', ' '])
                        .next()?
                        .parse()
                        .ok()
                };
                *next = (start(" -").unwrap_or(0), start(" +").unwrap_or(0));
                (Change::Hunk, (None, None))
            }
            _ if self.lines.is_empty() => {
                let remarks = [
                    ("new file", "new"),
                    ("deleted file", "deleted"),
                    ("new mode", "mode changed"),
                    ("GIT binary", "binary"),
                ];
                self.remark = remarks
                    .iter()
                    .find(|remark| text.starts_with(remark.0))
                    .map_or(self.remark, |remark| remark.1);
                return;
            }
            Some(b'+') => {
                self.added += 1;
                (Change::Added, (None, advance(&mut next.1)))
            }
            Some(b'-') => {
                self.removed += 1;
                (Change::Removed, (advance(&mut next.0), None))
            }
            Some(b'\\') => (Change::Hunk, (None, None)),
            _ => (Change::Same, (advance(&mut next.0), advance(&mut next.1))),
        };
        self.holds_private_key |= text.contains("PRIVATE KEY");
        let sign = usize::from(change != Change::Hunk);
        self.lines.push(Line {
            change,
            numbers,
            raw: text.get(sign..).unwrap_or(text).to_owned(),
            is_after_private_key: self.holds_private_key,
        });
    }
}

/// A line for each file of `patch`, and one for the sum.
pub fn diffstat(patch: &[u8]) -> Vec<String> {
    let files = Diff::parse(&String::from_utf8_lossy(patch)).files;
    let width = files
        .iter()
        .map(|file| file.path.chars().count())
        .max()
        .unwrap_or(0)
        .min(60);
    let mut lines: Vec<_> = files
        .iter()
        .map(|file| format!(" {:width$}  +{} -{}", file.path, file.added, file.removed))
        .collect();
    let (added, removed) = files.iter().fold((0, 0), |(added, removed), file| {
        (added + file.added, removed + file.removed)
    });
    lines.push(format!(
        " {} file(s) changed, +{added} -{removed}",
        files.len()
    ));
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_of_a_private_key_is_not_shown() {
        let body = "Ab9+".repeat(16);
        let patch = |label| {
            format!(
                "diff --git a/k b/k\n@@ -0,0 +1,3 @@\n+-----BEGIN {label}-----\n+{body}\n+run()\n"
            )
        };
        let shown = |label| {
            String::from_iter(
                Diff::parse(&patch(label)).files[0]
                    .lines
                    .iter()
                    .map(Line::text),
            )
        };
        assert!(!shown("PRIVATE KEY").contains(&body) && shown("PRIVATE KEY").contains("run()"));
        assert!(shown("CERTIFICATE").contains(&body));
    }

    #[test]
    fn lines_are_numbered_and_content_is_never_taken_for_a_header() {
        let patch = "diff --git a/a b.txt b/a b.txt\n--- a/a b.txt\n+++ b/a b.txt\n@@ -4,2 +7,2 @@\n same\n--- x\n+++ y\n\
                     diff --git \"a/t\\341\\273\\207p\" \"b/t\\341\\273\\207p\"\nnew file mode 100644\nGIT binary patch\nliteral 1\n";
        let diff = Diff::parse(patch);
        let files: Vec<_> = diff
            .files
            .iter()
            .map(|file| (&*file.path, file.remark, file.added, file.removed))
            .collect();
        assert_eq!(files, [("a b.txt", "", 1, 1), ("tệp", "binary", 0, 0)]);
        let numbers: Vec<_> = diff.files[0]
            .lines
            .iter()
            .map(|line| line.numbers)
            .collect();
        assert_eq!(
            numbers,
            [
                (None, None),
                (Some(4), Some(7)),
                (Some(5), None),
                (None, Some(8))
            ]
        );
    }
}
