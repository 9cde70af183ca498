//! One file's tokens, with its brackets paired. An index past the end is safe to pass to any method.

use std::ops::Range;

use super::lexer::{Kind, Token, tokens};
use super::profile::Profile;

/// A range of token indices.
pub type Span = Range<usize>;

/// The most tokens to search for the other end of a header or a condition.
pub const REACH: usize = 400;

const OPPOSITES: &[(&str, &str)] = &[
    ("assertTrue", "assertFalse"),
    ("assertIn", "assertNotIn"),
    ("assertNull", "assertNotNull"),
    ("isTrue", "isFalse"),
    ("toBeTruthy", "toBeFalsy"),
    ("is_ok", "is_err"),
    ("is_some", "is_none"),
    ("NoError", "Error"),
    ("findsOneWidget", "findsNothing"),
];

pub struct Code<'a> {
    pub path: &'a str,
    pub profile: &'static dyn Profile,
    pub tokens: Vec<Token<'a>>,
    pub lines: Vec<&'a str>,
    /// For each token, the index of its matching bracket, or its own index if it has none.
    partners: Vec<u32>,
    /// The innermost opening bracket around each token.
    parents: Vec<Option<u32>>,
    /// In an indented language: for each token that starts a statement, the end of that statement and its block.
    block_ends: Vec<u32>,
}

impl<'a> Code<'a> {
    pub fn new(path: &'a str, source: &'a str, profile: &'static dyn Profile) -> Self {
        let tokens = tokens(source, profile);
        let count = tokens.len() as u32;
        let mut partners = (0..count).collect::<Vec<_>>();
        let mut parents = Vec::new();
        let mut block_ends = vec![count; tokens.len()];
        let mut open = Vec::<u32>::new();
        let mut blocks = Vec::<(u32, u32)>::new();
        for (at, token) in (0..).zip(&tokens) {
            if let Some(indent) = token.indent.filter(|_| open.is_empty()) {
                while let Some((start, _)) = blocks.pop_if(|(_, outer)| *outer >= indent) {
                    block_ends[start as usize] = at;
                }
                blocks.push((at, indent));
            }
            parents.push(open.last().copied());
            match (token.kind, token.text) {
                (Kind::Sign, "(" | "[" | "{") => open.push(at),
                (Kind::Sign, ")" | "]" | "}") => {
                    if let Some(start) = open.pop() {
                        partners[start as usize] = at;
                        partners[at as usize] = start;
                    }
                }
                _ => {}
            }
        }
        Self {
            path,
            profile,
            tokens,
            lines: source.lines().collect(),
            partners,
            parents,
            block_ends,
        }
    }

    pub fn len(&self) -> usize {
        self.tokens.len()
    }

    /// The word or sign at `at`; empty for a string and past the end.
    pub fn at(&self, at: usize) -> &'a str {
        self.tokens
            .get(at)
            .filter(|token| token.kind != Kind::Text)
            .map_or("", |token| token.text)
    }

    /// The word or sign `steps` before `at`.
    pub fn back(&self, at: usize, steps: usize) -> &'a str {
        self.at(at.wrapping_sub(steps))
    }

    pub fn is(&self, at: usize, kind: Kind) -> bool {
        self.tokens.get(at).is_some_and(|token| token.kind == kind)
    }

    pub fn reads(&self, at: usize, texts: &[&str]) -> bool {
        texts
            .iter()
            .zip(at..)
            .all(|(text, at)| self.at(at) == *text)
    }

    pub fn line(&self, at: usize) -> u32 {
        self.tokens.get(at).map_or(1, |token| token.line)
    }

    pub fn quote(&self, at: usize) -> String {
        crate::excerpt(self.lines.get(self.line(at) as usize - 1).unwrap_or(&""))
    }

    pub fn partner(&self, at: usize) -> usize {
        self.partners
            .get(at)
            .map_or(at, |partner| *partner as usize)
    }

    pub fn parent(&self, at: usize) -> Option<usize> {
        Some((*self.parents.get(at)?)? as usize)
    }

    /// The index after the token at `at`, or after the whole group that it opens.
    pub fn after(&self, at: usize) -> usize {
        self.partner(at).max(at) + 1
    }

    /// The tokens from `at` on, stepping over groups.
    pub fn forward(&self, at: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(at), |at| Some(self.after(*at)))
            .take_while(|at| *at < self.len())
    }

    /// The tokens before `at` in its own group, nearest first, stepping over groups to their start.
    pub fn backward(&self, at: usize) -> impl Iterator<Item = usize> {
        let previous = |at: &usize| {
            let at = at.checked_sub(1)?;
            (self.partner(at) <= at).then(|| self.partner(at))
        };
        std::iter::successors(previous(&at), previous).take(REACH)
    }

    pub fn starts_line(&self, at: usize) -> bool {
        self.tokens
            .get(at)
            .is_none_or(|token| token.indent.is_some())
    }

    /// In an indented language, the end of the statement that starts at `at`, including the block under it.
    pub fn block_end(&self, at: usize) -> usize {
        self.block_ends
            .get(at)
            .map_or(self.len(), |end| *end as usize)
    }

    /// The first token of the next statement, for one that ends with its line.
    pub fn statement_end(&self, at: usize) -> usize {
        let ends =
            |at: &usize| self.starts_line(*at) || matches!(self.at(*at), ";" | ")" | "]" | "}");
        self.forward(at)
            .skip(1)
            .take(REACH)
            .find(ends)
            .unwrap_or(self.len().min(at + REACH))
            .max(at + 1)
    }

    /// The first `{ }` of the statement at `at`.
    pub fn next_block(&self, at: usize) -> Option<Span> {
        let stop = self
            .forward(at)
            .take(REACH)
            .find(|at| matches!(self.at(*at), "{" | ";" | "}" | ")"))?;
        (self.at(stop) == "{").then(|| stop..self.after(stop))
    }

    /// The word before the `.` that stands before `at`.
    pub fn owner(&self, at: usize) -> &'a str {
        if self.back(at, 1) == "." {
            self.back(at, 2)
        } else {
            ""
        }
    }

    /// The group around `at`, or the one so many `levels` further out.
    pub fn around(&self, at: usize, levels: usize) -> Option<Span> {
        let mut parents = std::iter::successors(self.parent(at), |open| self.parent(*open));
        parents.nth(levels).map(|open| open..self.after(open))
    }

    pub fn slice(&self, span: &Span) -> &[Token<'a>] {
        self.tokens
            .get(span.start..span.end.min(self.len()))
            .unwrap_or_default()
    }

    pub fn words(&self, span: &Span) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        self.slice(span)
            .iter()
            .filter(|token| token.kind == Kind::Word)
            .map(|token| token.text)
    }

    pub fn has_word(&self, span: &Span, words: &[&str]) -> bool {
        self.words(span).any(|word| words.contains(&word))
    }

    /// The span as text that stays the same when a formatter rewrites the file.
    pub fn canonical(&self, span: &Span) -> String {
        let mut text = String::new();
        for (at, token) in span
            .clone()
            .zip(self.slice(span))
            .filter(|(_, token)| !is_layout(token))
        {
            match token.kind {
                Kind::Number => text += &plain_number(token.text),
                // A template string contains code, which formatters rewrite too.
                Kind::Text if token.text.contains("${") => {
                    text.extend(
                        token
                            .text
                            .split([' ', '\n', '\r', '\t', ',', '"', '\'', '\\']),
                    );
                }
                Kind::Text => push_unescaped(&mut text, token.text),
                _ => text += token.text,
            }
            // A long string may be cut into neighbouring pieces.
            if token.kind != Kind::Text || !self.is(at + 1, Kind::Text) {
                text.push(' ');
            }
        }
        text
    }

    /// Like [`Self::canonical`], but ignores literal values and negation.
    pub fn shape(&self, span: &Span) -> String {
        let mut text = String::new();
        for (at, token) in span
            .clone()
            .zip(self.slice(span))
            .filter(|(_, token)| !is_layout(token))
        {
            let is_variant = token.text.starts_with(char::is_uppercase)
                && (self.back(at, 1) == ":"
                    || self.back(at, 1) == "." && !token.text.contains(char::is_lowercase));
            text += match token.text {
                _ if is_variant || matches!(token.kind, Kind::Text | Kind::Number) => "_",
                "true" | "false" | "True" | "False" | "None" | "null" | "nil" => "_",
                "!" if self.at(at + 1) == "=" => "=",
                "not" | "!" | "-" | "." => "",
                word => OPPOSITES
                    .iter()
                    .find(|(_, negative)| *negative == word)
                    .map_or(word, |(positive, _)| positive),
            };
        }
        text
    }

    /// The strings and numbers in `span`, except `""` and `0`, which a refactoring may replace with `is_empty`.
    pub fn literals(&self, span: &Span) -> impl Iterator<Item = &'a str> + use<'a, '_> {
        let literals = self
            .slice(span)
            .iter()
            .filter(|token| matches!(token.kind, Kind::Text | Kind::Number));
        literals
            .map(|token| token.text)
            .filter(|text| !matches!(*text, "" | "0"))
    }
}

fn plain_number(number: &str) -> String {
    let number = number.to_lowercase().replace(['_', '+'], "");
    let Some((whole, rest)) = number.split_once('.') else {
        return number;
    };
    let (fraction, suffix) = rest.split_at(rest.find(char::is_alphabetic).unwrap_or(rest.len()));
    format!(
        "{}.{}{suffix}",
        whole.trim_start_matches('0'),
        fraction.trim_end_matches('0')
    )
}

/// Drops backslashes and lowercases hexadecimal escapes, since formatters change both.
fn push_unescaped(text: &mut String, string: &str) {
    for (index, part) in string.split('\\').enumerate() {
        let is_hex = index > 0 && part.starts_with(['x', 'u', 'U', 'N']);
        text.push_str(&if is_hex {
            part.to_lowercase()
        } else {
            part.to_owned()
        });
    }
}

fn is_layout(token: &Token) -> bool {
    token.kind == Kind::Sign && matches!(token.text, "(" | ")" | "," | ";")
}
