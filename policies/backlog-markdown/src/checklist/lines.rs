//! Classifies each line of a checklist.
//!
//! A Markdown parser finds code, headings and link definitions. Items are found line by line, since people write many that a
//! parser would not recognise as list items.

use std::ops::Range;

use alp_sdk::backlog::State;
use pulldown_cmark::{CodeBlockKind, Event, Parser, Tag};

const BULLETS: [char; 11] = ['-', '*', '+', '•', '◦', '▪', '‣', '·', '●', '–', '—'];
/// How often to parse the file at most. Removing one unclosed code fence can reveal another.
const MOST_REPAIRS: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Blank,
    Text,
    /// Fenced code, a comment or front matter.
    Quoted,
    /// A rule, a heading's underline or a link's definition.
    Layout,
    Heading(usize),
    /// A line with a bullet, a number or a checkbox.
    Entry,
}

pub struct Line<'a> {
    pub start: usize,
    pub text: &'a str,
    pub kind: Kind,
    pub indent: usize,
    /// The text after the line's bullet and checkbox.
    pub content: &'a str,
    pub number: Option<&'a str>,
    pub mark: Option<Mark>,
}

pub struct Mark {
    pub state: State,
    /// The bytes of the file to replace with `tick` when the item is marked as done.
    pub span: Range<usize>,
    pub tick: &'static str,
}

#[derive(Default)]
pub struct Lines<'a> {
    pub all: Vec<Line<'a>>,
    /// Each link's label, as `[label]` in lower case, with the line that defines it.
    pub definitions: Vec<(String, usize)>,
    pub warnings: Vec<(usize, String)>,
}

/// The box that starts `text`, which lies at `offset` in the file, and what follows it.
fn mark_at(text: &str, offset: usize) -> Option<(Mark, &str)> {
    for (sign, state) in [
        ('☐', State::Open),
        ('⬜', State::Open),
        ('☑', State::Done),
        ('☒', State::Done),
        ('✅', State::Done),
    ] {
        if let Some(rest) = text.strip_prefix(sign) {
            let span = offset..offset + sign.len_utf8();
            let tick = "☑";
            return Some((
                Mark { state, span, tick },
                rest.trim_start_matches('\u{fe0f}'),
            ));
        }
    }
    let opened = text.strip_prefix('[').or(text.strip_prefix("\\["))?;
    let (inner, rest) = opened.split_once(']')?;
    let inner = inner.trim_end_matches('\\');
    let state = match inner.trim() {
        "" | "/" | "." | "_" => State::Open,
        "x" | "X" | "✓" | "✔" | "-" => State::Done,
        "~" | ">" | "?" | "!" => State::Held,
        _ => return None,
    };
    let start = offset + text.len() - opened.len();
    let span = start..start + inner.len();
    let tick = "x";
    // `[](…)` is a link.
    (!rest.starts_with('(')).then_some((Mark { state, span, tick }, rest))
}

/// What follows the bullet or the number at the start of `text`, and that number.
fn after_bullet(text: &str) -> Option<(&str, Option<&str>)> {
    let after_digits = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let number = Some(&text[..text.len() - after_digits.len()]).filter(|digits| !digits.is_empty());
    let rest = match number {
        Some(_) => after_digits
            .strip_prefix('\\')
            .unwrap_or(after_digits)
            .strip_prefix(['.', ')'])?,
        None => text
            .strip_prefix('\\')
            .unwrap_or(text)
            .strip_prefix(BULLETS)?,
    };
    let is_set_off = rest.starts_with(char::is_whitespace) || mark_at(rest, 0).is_some();
    is_set_off.then_some((rest.trim_start(), number))
}

impl<'a> Line<'a> {
    fn new(start: usize, text: &'a str) -> Self {
        let mut content =
            text.trim_start_matches(|c: char| c.is_whitespace() || "\u{200b}>".contains(c));
        let margin = text[..text.len() - content.len()].replace("> ", "");
        let indent = margin.chars().map(|c| if c == '\t' { 4 } else { 1 }).sum();
        let level = content.len() - content.trim_start_matches('#').len();
        let is_rule = |sign| {
            content.matches(sign).count() >= 3
                && content.chars().all(|c| c == sign || c.is_whitespace())
        };
        let mut kind = Kind::Text;
        let mut number = None;
        if content.is_empty() {
            kind = Kind::Blank;
        } else if ['-', '*', '_', '='].into_iter().any(is_rule) {
            kind = Kind::Layout;
        } else if (1..=6).contains(&level)
            && indent < 4
            && content[level..].starts_with(char::is_whitespace)
        {
            kind = Kind::Heading(level);
            content = content[level..].trim_start();
        } else {
            while let Some((rest, own)) = after_bullet(content) {
                kind = Kind::Entry;
                content = rest;
                number = number.or(own);
            }
        }
        let inside = content.trim_start_matches(['*', '_', '~']);
        let emphasis = &content[..content.len() - inside.len()];
        let found = mark_at(inside, start + text.len() - inside.len());
        let mark = found.map(|(mut mark, rest)| {
            content = rest.trim();
            content = content
                .strip_prefix(emphasis)
                .or(content.strip_suffix(emphasis))
                .unwrap_or(content);
            if emphasis == "~~" {
                mark.state = State::Done;
            }
            if kind == Kind::Text {
                kind = Kind::Entry;
            }
            mark
        });
        Self {
            start,
            text,
            kind,
            indent,
            content: content.trim(),
            number,
            mark,
        }
    }

    fn has_open_box(&self) -> bool {
        self.mark
            .as_ref()
            .is_some_and(|mark| mark.state == State::Open)
    }
}

impl<'a> Lines<'a> {
    pub fn of(text: &'a str) -> Self {
        let mut lines = Self::default();
        let mut start = text.len() - text.trim_start_matches('\u{feff}').len();
        // A copy for the Markdown parser, with the same byte offsets but no lone `\r` and no byte order mark.
        let mut plain = "\n".repeat(start);
        while start < text.len() {
            let rest = &text[start..];
            let line = &rest[..rest.find(['\r', '\n']).unwrap_or(rest.len())];
            let ending = if rest[line.len()..].starts_with("\r\n") {
                "\r\n"
            } else {
                "\n"
            };
            lines.all.push(Line::new(start, line));
            plain.extend([line, ending]);
            start = plain.len();
        }
        lines.find_front_matter();
        lines.find_blocks(plain);
        lines.find_comments();
        lines.find_stray_boxes();
        lines
    }

    fn at(&self, offset: usize) -> usize {
        self.all
            .partition_point(|line| line.start <= offset)
            .saturating_sub(1)
    }

    fn quote(&mut self, range: Range<usize>, what: &str) {
        let boxes = Vec::from_iter(
            range
                .clone()
                .filter(|index| self.all[*index].has_open_box()),
        );
        if let Some(first) = boxes.first() {
            let message = format!(
                "{} open box(es) from here on are inside {what}, so they are no tasks",
                boxes.len()
            );
            self.warnings.push((*first, message));
        }
        for line in &mut self.all[range] {
            line.kind = Kind::Quoted;
            line.mark = None;
        }
    }

    fn find_front_matter(&mut self) {
        let is_rule = |line: &Line| line.text.trim_end() == "---";
        if let [first, second, rest @ ..] = &self.all[..]
            && is_rule(first)
            && second.kind == Kind::Text
            && second.text.contains(':')
            && let Some(end) = rest.iter().position(is_rule)
            && rest[..end].iter().all(|line| line.mark.is_none())
        {
            self.quote(0..end + 3, "front matter");
        }
    }

    fn find_blocks(&mut self, mut plain: String) {
        for repairs_left in (0..MOST_REPAIRS).rev() {
            let mut code = Vec::new();
            let mut unclosed = Vec::new();
            let mut underlined = Vec::new();
            let mut events = Parser::new(&plain).into_offset_iter();
            for (event, span) in &mut events {
                let range = self.at(span.start)..self.at(span.end.saturating_sub(1)) + 1;
                match event {
                    Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => {
                        let last = self.all[range.end - 1].content;
                        let is_fence = last.len() >= 3 && last.trim_matches(['`', '~']).is_empty();
                        if range.len() > 1 && is_fence {
                            code.push(range);
                        } else {
                            unclosed.push(span.start);
                        }
                    }
                    Event::Start(Tag::Heading { level, .. }) if range.len() == 2 => {
                        underlined.push((range.start, level as usize))
                    }
                    _ => {}
                }
            }
            let definitions = events.reference_definitions().iter();
            let definitions = Vec::from_iter(definitions.map(|(label, link)| {
                (
                    format!("[{}]", label.to_lowercase()),
                    self.at(link.span.start),
                )
            }));
            for start in &unclosed {
                let message =
                    "this code fence is never closed, so what follows is not read as code";
                self.warnings.push((self.at(*start), message.to_owned()));
                let rest = &plain[*start..];
                let length = rest.len() - rest.trim_start_matches([' ', '`', '~']).len();
                plain.replace_range(*start..start + length, &"x".repeat(length));
            }
            if !unclosed.is_empty() && repairs_left > 0 {
                continue;
            }
            for mut range in code {
                // If the fence opens after a bullet, that line remains a list entry.
                range.start += usize::from(self.all[range.start].kind == Kind::Entry);
                self.quote(range, "a code block");
            }
            for (index, level) in underlined {
                if self.all[index].kind == Kind::Text {
                    self.all[index].kind = Kind::Heading(level);
                    self.all[index + 1].kind = Kind::Layout;
                }
            }
            for (label, index) in definitions {
                if self.all[index].mark.is_none() {
                    self.all[index].kind = Kind::Layout;
                    self.definitions.push((label, index));
                }
            }
            return;
        }
    }

    fn find_comments(&mut self) {
        let mut opened = None;
        for index in 0..self.all.len() {
            let line = &self.all[index];
            if line.kind == Kind::Text && line.content.starts_with("<!--") {
                opened = opened.or(Some(index));
            }
            if line.text.contains("-->")
                && let Some(first) = opened.take()
            {
                self.quote(first..index + 1, "a comment");
            }
        }
    }

    fn find_stray_boxes(&mut self) {
        for (index, line) in self.all.iter().enumerate() {
            let has_box = |text: &str| {
                ["[ ]", "☐", "type=\"checkbox\""]
                    .iter()
                    .any(|sign| text.contains(sign))
            };
            if line.kind != Kind::Quoted && line.content.split('`').step_by(2).any(has_box) {
                let message =
                    "a box that does not start its line is no task; write it as `- [ ] the goal`";
                self.warnings.push((index, message.to_owned()));
            }
        }
    }
}
