//! Source text as tokens, without comments. It accepts any text, in time linear in its length.

use super::profile::Profile;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string, a character or a regular expression, without its quotes.
    Text,
    /// One character.
    Sign,
    /// A comment that the runner acts on, such as `//go:build`.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
    /// The indentation in bytes, if this is the first token of its line.
    pub indent: Option<u32>,
}

/// How a string literal opens and closes.
pub struct Quote {
    /// The length of the opening quote in bytes, with any prefix.
    pub opening: usize,
    pub close: &'static str,
    pub escapes: bool,
    pub spans_lines: bool,
    pub kind: Kind,
}

impl Quote {
    /// The first of these marks that `rest` starts with. A string in one of the `long` ones may span lines.
    pub fn among(rest: &str, long: &[&'static str], short: &[&'static str]) -> Option<Self> {
        let close = *long
            .iter()
            .chain(short)
            .find(|mark| rest.starts_with(**mark))?;
        Some(Self {
            opening: close.len(),
            close,
            escapes: true,
            spans_lines: long.contains(&close),
            kind: Kind::Text,
        })
    }
}

pub fn tokens<'a>(source: &'a str, profile: &'static dyn Profile) -> Vec<Token<'a>> {
    let mut lexer = Lexer {
        source,
        profile,
        at: 0,
        plain_until: 0,
        tokens: Vec::new(),
    };
    let mut line = 1;
    let mut line_start = 0;
    let mut is_first = true;
    while let Some(first) = source[lexer.at..].chars().next() {
        let start = lexer.at;
        let token = lexer.next(first);
        if let Some((kind, text)) = token {
            let indent = is_first.then_some((start - line_start) as u32);
            lexer.tokens.push(Token {
                kind,
                text,
                line,
                indent,
            });
            is_first = false;
        }
        for (offset, _) in source[start..lexer.at].match_indices('\n') {
            line += 1;
            line_start = start + offset + 1;
            is_first |= token.is_none() && first != '\\';
        }
    }
    lexer.tokens
}

struct Lexer<'a> {
    source: &'a str,
    profile: &'static dyn Profile,
    at: usize,
    /// No quote starts a string before this offset. Set when a quote is never closed, as an apostrophe in JSX text is not.
    plain_until: usize,
    tokens: Vec<Token<'a>>,
}

impl<'a> Lexer<'a> {
    fn rest(&self) -> &'a str {
        &self.source[self.at..]
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let text = &self.rest()[..bytes];
        self.at += bytes;
        text
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest().find(|c| !keep(c)).unwrap_or(self.rest().len()))
    }

    /// Reads one token, and always consumes some input. Returns `None` for whitespace and comments.
    fn next(&mut self, first: char) -> Option<(Kind, &'a str)> {
        let rest = self.rest();
        let has_hash_comments = self.profile.has_hash_comments();
        if first.is_whitespace() {
            self.take_while(char::is_whitespace);
            return None;
        }
        if let Some(joint) = ["\\\n", "\\\r\n"]
            .iter()
            .find(|joint| rest.starts_with(**joint))
        {
            self.take(joint.len());
            return None;
        }
        if rest.starts_with(if has_hash_comments { "#" } else { "//" }) {
            let comment = self.take_while(|c| c != '\n').trim_end();
            let mut directives = self.profile.directives().iter();
            let is_directive = directives.any(|start| comment.starts_with(start));
            return is_directive.then_some((Kind::Directive, comment));
        }
        if !has_hash_comments && rest.starts_with("/*") {
            self.take(rest[2..].find("*/").map_or(rest.len(), |end| end + 4));
            return None;
        }
        // In `pair.0` and `1..2`, the point starts no number.
        let follows_value = self.source[..self.at].ends_with(|c| is_word(c) || ")].?".contains(c));
        let is_fraction =
            first == '.' && !follows_value && rest[1..].starts_with(|c: char| c.is_ascii_digit());
        if first.is_ascii_digit() || is_fraction {
            return Some((Kind::Number, self.number()));
        }
        let quote = self.profile.quote(rest, self.tokens.last());
        Some(match quote.and_then(|quote| self.quoted(&quote)) {
            Some(string) => string,
            None if is_word(first) => (Kind::Word, self.take_while(is_word)),
            None => (Kind::Sign, self.take(first.len_utf8())),
        })
    }

    fn number(&mut self) -> &'a str {
        let bytes = self.rest().as_bytes();
        let continues = |at: usize| match bytes[at] {
            b'.' => !matches!(
                bytes.get(at + 1),
                Some(b'.' | b'_' | b'A'..=b'Z' | b'a'..=b'z')
            ),
            b'-' | b'+' => {
                matches!(&bytes[..at], [.., b'0'..=b'9', b'e' | b'E']) && !bytes.starts_with(b"0x")
            }
            byte => byte.is_ascii_alphanumeric() || byte == b'_',
        };
        self.take(
            (1..bytes.len())
                .find(|&at| !continues(at))
                .unwrap_or(bytes.len()),
        )
    }

    fn quoted(&mut self, quote: &Quote) -> Option<(Kind, &'a str)> {
        if self.at < self.plain_until {
            return None;
        }
        let body = &self.rest()[quote.opening..];
        let bytes = body.as_bytes();
        let mut at = 0;
        while at < bytes.len() && (quote.spans_lines || bytes[at] != b'\n') {
            if bytes[at..].starts_with(quote.close.as_bytes()) {
                self.take(quote.opening + at + quote.close.len());
                return Some((quote.kind, &body[..at]));
            }
            at += if quote.escapes && bytes[at] == b'\\' {
                2
            } else {
                1
            };
        }
        self.plain_until = self.at + quote.opening + at;
        None
    }
}

fn is_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}
