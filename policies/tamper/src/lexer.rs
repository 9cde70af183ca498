//! Source text as tokens, without comments. It accepts any text, in time linear in its length.

use crate::language::Language;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Word,
    Number,
    /// A string, a character or a regular expression, without its quotes.
    Text,
    /// One character.
    Sign,
    /// A comment that Go acts on: `//go:build` or `// Output:`.
    Directive,
}

#[derive(Clone, Copy, Debug)]
pub struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub line: u32,
    /// In bytes, if this is the first token of its line.
    pub indent: Option<u32>,
}

pub fn tokens(source: &str, language: Language) -> Vec<Token<'_>> {
    let mut lexer = Lexer {
        source,
        language,
        at: 0,
        plain_until: 0,
        tokens: Vec::new(),
    };
    let (mut line, mut line_start, mut is_first) = (1, 0, true);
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
            (line, line_start) = (line + 1, start + offset + 1);
            is_first |= token.is_none() && first != '\\';
        }
    }
    lexer.tokens
}

struct Lexer<'a> {
    source: &'a str,
    language: Language,
    at: usize,
    /// A quote was left open on this line, as in JSX text, so up to here none starts a string.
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

    /// Always moves on. None for space and comments.
    fn next(&mut self, first: char) -> Option<(Kind, &'a str)> {
        let (rest, is_python) = (self.rest(), self.language == Language::Python);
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
        if rest.starts_with(if is_python { "#" } else { "//" }) {
            let comment = self.take_while(|c| c != '\n').trim_end();
            let is_directive = self.language == Language::Go
                && ["//go:build", "// +build", "// Output:"]
                    .iter()
                    .any(|start| comment.starts_with(start));
            return is_directive.then_some((Kind::Directive, comment));
        }
        if !is_python && rest.starts_with("/*") {
            self.take(rest[2..].find("*/").map_or(rest.len(), |end| end + 4));
            return None;
        }
        let is_fraction = first == '.' && rest[1..].starts_with(|c: char| c.is_ascii_digit());
        if first.is_ascii_digit()
            || is_fraction && !matches!(self.language, Language::Rust | Language::Kotlin)
        {
            return Some((Kind::Number, self.number()));
        }
        let is_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        if is_word(first) {
            let word = self.take_while(is_word);
            return Some(
                self.prefixed_string(word)
                    .map_or((Kind::Word, word), |text| (Kind::Text, text)),
            );
        }
        let quoted = match first {
            '`' if self.language == Language::Kotlin => self
                .quoted("`", false, false)
                .map(|name| (Kind::Word, name)),
            _ => self.string(first, true).map(|text| (Kind::Text, text)),
        };
        Some(quoted.unwrap_or_else(|| (Kind::Sign, self.take(first.len_utf8()))))
    }

    fn number(&mut self) -> &'a str {
        let bytes = self.rest().as_bytes();
        let continues = |at: usize| match bytes[at] {
            b'.' if self.language == Language::Python => true,
            b'.' => bytes.get(at + 1).is_some_and(u8::is_ascii_digit),
            b'-' | b'+' => {
                matches!(&bytes[..at], [.., b'0'..=b'9', b'e' | b'E']) && !bytes.starts_with(b"0x")
            }
            byte => byte.is_ascii_alphanumeric() || byte == b'_',
        };
        self.take(
            (0..bytes.len())
                .find(|&at| !continues(at))
                .unwrap_or(bytes.len()),
        )
    }

    fn prefixed_string(&mut self, prefix: &str) -> Option<&'a str> {
        let rest = self.rest();
        match (self.language, prefix) {
            (Language::Rust, "r" | "br") => {
                let hashes = rest
                    .bytes()
                    .take(9)
                    .take_while(|&byte| byte == b'#')
                    .count();
                let body = rest[hashes..].strip_prefix('"')?;
                let close = format!("\"{}", &rest[..hashes]);
                let end = body.find(&close);
                self.take(end.map_or(rest.len(), |end| end + 2 * close.len()));
                Some(&body[..end.unwrap_or(body.len())])
            }
            (Language::Python, "r" | "b" | "f" | "u" | "rb" | "br" | "fr" | "rf")
            | (Language::Dart, "r") => {
                let quote = rest.chars().next().filter(|c| matches!(c, '"' | '\''))?;
                self.string(quote, self.language == Language::Python)
            }
            _ => None,
        }
    }

    fn string(&mut self, first: char, escapes: bool) -> Option<&'a str> {
        use Language::*;
        let rest = self.rest();
        match (first, self.language) {
            ('"', Python | Java | Kotlin | Dart) if rest.starts_with("\"\"\"") => {
                self.quoted("\"\"\"", self.language != Kotlin, true)
            }
            ('\'', Python | Dart) if rest.starts_with("'''") => self.quoted("'''", escapes, true),
            ('"', language) => self.quoted("\"", escapes, language == Rust),
            // A lifetime or a label.
            ('\'', Rust) if !rest.starts_with("'\\") && rest.chars().nth(2) != Some('\'') => None,
            ('\'', _) => self.quoted("'", escapes, false),
            ('`', Go | JavaScript) => self.quoted("`", self.language == JavaScript, true),
            ('/', JavaScript) if self.expects_value() && !rest.starts_with("/>") => {
                self.quoted("/", true, false)
            }
            _ => None,
        }
    }

    /// Whether a slash here starts a regular expression.
    fn expects_value(&self) -> bool {
        self.tokens.last().is_none_or(|last| match last.kind {
            Kind::Sign => "(,=:[!&|?;".contains(last.text),
            _ => last.text == "return",
        })
    }

    fn quoted(&mut self, quote: &str, escapes: bool, spans_lines: bool) -> Option<&'a str> {
        if self.at < self.plain_until {
            return None;
        }
        let body = &self.rest()[quote.len()..];
        let bytes = body.as_bytes();
        let mut at = 0;
        while at < bytes.len() && (spans_lines || bytes[at] != b'\n') {
            if bytes[at..].starts_with(quote.as_bytes()) {
                self.take(at + 2 * quote.len());
                return Some(&body[..at]);
            }
            at += if escapes && bytes[at] == b'\\' { 2 } else { 1 };
        }
        self.plain_until = self.at + quote.len() + at;
        None
    }
}
