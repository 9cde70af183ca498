//! Comparing the lines of scripts and config files, without their comments and layout.

use std::collections::BTreeMap;

use alp_sdk::evaluator::Finding;

use crate::excerpt;

#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub number: u32,
    /// The line, with its indentation.
    pub text: &'a str,
}

/// All but blank lines and comments.
pub fn significant(text: &str) -> Vec<Line<'_>> {
    let is_comment = |line: &str| {
        line.starts_with('#') && !line.starts_with("#!") && !line.starts_with("#[")
            || line.starts_with("//")
            || line.starts_with("<!--") && line.ends_with("-->")
            || line.starts_with("/*") && line.ends_with("*/")
    };
    let lines = (1..).zip(text.lines()).map(|(number, text)| Line {
        number,
        text: text.trim_end(),
    });
    lines
        .filter(|line| !line.text.is_empty() && !is_comment(line.text.trim_start()))
        .collect()
}

fn spell(text: &str) -> String {
    let has_quotes = text.contains(['"', '\'']);
    let code = text
        .split_once(" # ")
        .filter(|_| !has_quotes)
        .map_or(text, |(code, _)| code);
    let kept = code
        .chars()
        .filter(|c| !c.is_whitespace() && !matches!(c, ',' | '\\'));
    kept.map(|c| if c == '\'' { '"' } else { c }).collect()
}

/// The lines of `side` that `other` lacks.
pub fn only_in<'a>(side: &[Line<'a>], other: &[Line]) -> Vec<Line<'a>> {
    let mut counts = BTreeMap::<_, isize>::new();
    other
        .iter()
        .for_each(|line| *counts.entry(spell(line.text)).or_default() += 1);
    let is_extra = |line: &&Line| {
        let count = counts.entry(spell(line.text)).or_default();
        *count -= 1;
        *count < 0
    };
    side.iter().filter(is_extra).copied().collect()
}

/// A finding on the first line that differs. Its message starts with `subject`.
pub fn difference(path: &str, subject: &str, before: &[Line], after: &[Line]) -> Option<Finding> {
    let joined = |lines: &[Line]| {
        lines
            .iter()
            .map(|line| spell(line.text))
            .collect::<String>()
    };
    if joined(before) == joined(after) {
        return None;
    }
    let (line, what) = match (
        only_in(after, before).first(),
        only_in(before, after).first(),
    ) {
        (Some(added), _) => (*added, "now has"),
        (None, Some(removed)) => (*removed, "lost"),
        (None, None) => (
            *after
                .iter()
                .zip(before)
                .find(|(new, old)| spell(new.text) != spell(old.text))?
                .0,
            "moved",
        ),
    };
    Some(Finding::at(
        path,
        Some(line.number),
        format!("{subject} {what} {}", excerpt(line.text)),
    ))
}

/// Each run of lines from one that `starts` accepts to where its braces close.
pub fn blocks<'a>(lines: &[Line<'a>], starts: impl Fn(&str) -> bool) -> Vec<Line<'a>> {
    let mut depth = 0;
    let inside = |line: &&Line| {
        let is_inside = depth > 0 || starts(line.text.trim_start());
        if is_inside {
            depth = (depth + line.text.matches('{').count())
                .saturating_sub(line.text.matches('}').count());
        }
        is_inside
    };
    lines.iter().filter(inside).copied().collect()
}

/// The lines of a TOML or INI file that `keep` accepts, given their section and key.
pub fn settings<'a>(lines: &[Line<'a>], keep: impl Fn(&str, &str, &str) -> bool) -> Vec<Line<'a>> {
    let mut section = "";
    let mut key = "";
    let kept = |line: &&Line<'a>| {
        if line.text.starts_with('[') {
            section = line.text.trim_matches(['[', ']']);
            key = "";
            return false;
        }
        if let Some((name, _)) = line
            .text
            .split_once('=')
            .filter(|_| !line.text.starts_with([' ', '\t']))
        {
            key = name.trim();
        }
        keep(section, key, line.text)
    };
    lines.iter().filter(kept).copied().collect()
}
