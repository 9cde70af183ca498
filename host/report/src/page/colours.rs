//! Syntax colours, as classes that the style sheet has for light and dark.

use std::ops::Range;

use synoptic::{Highlighter, TokOpt};

/// Longer lines are not coloured: they are probably generated, and would be slow.
const MAX_LINE_BYTES: usize = 500;

fn class_of(token: &str) -> &'static str {
    match token {
        "comment" | "quote" => "c",
        "string" | "character" | "block" | "link" => "s",
        "digit" | "boolean" => "n",
        "keyword" | "kw" => "k",
        "function" | "macro" | "heading" => "f",
        "struct" | "namespace" | "attribute" | "tag" | "key" | "table" | "header" => "t",
        _ => "",
    }
}

/// Reads the lines of one side of a hunk, in their order.
#[derive(Clone)]
pub struct HunkHighlighter(Option<Highlighter>);

impl HunkHighlighter {
    pub const PLAIN: Self = Self(None);

    pub fn for_file(path: &str) -> Self {
        let extension = match path.rsplit_once('.').map_or("", |(_, end)| end) {
            "jsx" | "mjs" | "cjs" => "js",
            "mts" | "cts" => "ts",
            "pyi" => "py",
            "kts" => "kt",
            "scss" => "css",
            "zsh" => "sh",
            extension => extension,
        };
        Self(synoptic::from_extension(extension, 1))
    }

    /// Ranges that cover the line, each with its class or an empty one.
    pub fn paint(&mut self, line: &str) -> Vec<(Range<usize>, &'static str)> {
        let painted = self.try_to_paint(line);
        painted.unwrap_or_else(|| vec![(0..line.len(), "")])
    }

    fn try_to_paint(&mut self, line: &str) -> Option<Vec<(Range<usize>, &'static str)>> {
        let highlighter = self.0.as_mut().filter(|_| line.len() <= MAX_LINE_BYTES)?;
        // The library counts columns. Give it one ASCII character for each byte, so that its columns equal byte offsets.
        let plain = String::from_iter(line.bytes().map(|byte| match byte {
            b'\t' => ' ',
            b' '..=b'~' => char::from(byte),
            _ => 'x',
        }));
        highlighter.append(&plain);
        let mut ranges = Vec::new();
        let mut end = 0;
        for token in highlighter.line(highlighter.atoms.len() - 1, &plain) {
            let start = end;
            end += token.text().len();
            line.get(start..end)?;
            ranges.push(match &token {
                TokOpt::Some(_, name) => (start..end, class_of(name)),
                TokOpt::None(_) => (start..end, ""),
            });
        }
        // Give up on colours if the ranges do not cover the line, so that a faulty grammar cannot drop text.
        (end == line.len()).then_some(ranges)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_languages_have_colours_and_others_stay_whole() {
        let classed = |path: &str, line: &'static str, class: &str| {
            let ranges = HunkHighlighter::for_file(path).paint(line).into_iter();
            String::from_iter(ranges.filter(|it| it.1 == class).map(|it| &line[it.0]))
        };
        for (path, line, string) in [
            ("a/b.py", "x = 'é' # why", "'é'"),
            ("b.rs", "let x = \"é\";", "\"é\""),
            ("b.tsx", "const x: string = 'é'", "'é'"),
            ("Cargo.toml", "x = \"é\"", "\"é\""),
        ] {
            assert_eq!(classed(path, line, "s"), string, "{path}");
        }
        assert_eq!(classed("b.unheard-of", "x = 'é'", ""), "x = 'é'");
    }
}
