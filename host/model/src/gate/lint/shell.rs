//! Just enough of bash's grammar to tell words, quotes and comments apart.

#[derive(Debug, PartialEq, Eq)]
pub enum Token<'a> {
    Word(Vec<Part<'a>>),
    Operator(&'a str),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Part<'a> {
    Bare(&'a str),
    /// In quotes, with nothing to expand.
    Quoted(&'a str),
    /// The command in a `"$(…)"`.
    Output(&'a str),
    /// Only a shell could tell its value.
    Expanded,
}

impl<'a> Token<'a> {
    pub fn bare(&self) -> Option<&'a str> {
        match self {
            Self::Word(parts) if let [Part::Bare(text)] = parts.as_slice() => Some(text),
            _ => None,
        }
    }

    /// The word's value, if it needs no expansion.
    pub fn text(&self) -> Option<String> {
        let Self::Word(parts) = self else { return None };
        let text = |part: &Part<'a>| match part {
            Part::Bare(text) | Part::Quoted(text) => Some(*text),
            Part::Output(_) | Part::Expanded => None,
        };
        parts.iter().map(text).collect()
    }

    pub fn assigns(&self) -> bool {
        matches!(self, Self::Word(parts) if matches!(parts.first(), Some(Part::Bare(text)) if text.contains('=')))
    }
}

const OPERATORS: [&str; 8] = ["&&", "||", "|", "&", ";", "(", ")", "\n"];

/// Stops at a quote or substitution that is never closed.
pub fn tokens(command: &str) -> Vec<Token<'_>> {
    let (mut tokens, mut word, mut rest) = (Vec::new(), Vec::new(), command);
    let end_word = |tokens: &mut Vec<_>, word: &mut Vec<_>| {
        if !word.is_empty() {
            tokens.push(Token::Word(std::mem::take(word)));
        }
    };
    while !rest.is_empty() {
        if let Some(after) = rest.strip_prefix("\\\n") {
            rest = after;
        } else if let Some(after) = rest.strip_prefix([' ', '\t']) {
            end_word(&mut tokens, &mut word);
            rest = after;
        } else if word.is_empty() && rest.starts_with('#') {
            rest = rest.find('\n').map_or("", |end| &rest[end..]);
        } else if let Some(operator) = OPERATORS
            .into_iter()
            .find(|operator| rest.starts_with(operator))
        {
            end_word(&mut tokens, &mut word);
            // A command's first line may be blank, or a comment.
            if operator != "\n" || !tokens.is_empty() {
                tokens.push(Token::Operator(operator));
            }
            rest = &rest[operator.len()..];
        } else if let Some((part, length)) = part(rest) {
            word.push(part);
            rest = &rest[length..];
        } else {
            break;
        }
    }
    end_word(&mut tokens, &mut word);
    tokens
}

/// The part that `text` starts with, and its length.
fn part(text: &str) -> Option<(Part<'_>, usize)> {
    if let Some(escaped) = text.strip_prefix('\\') {
        let length = escaped.chars().next()?.len_utf8();
        return Some((Part::Bare(&escaped[..length]), 1 + length));
    }
    if !text.starts_with(['\'', '"', '`']) && !text.starts_with("$(") {
        let first = text.ceil_char_boundary(1);
        let end = text[first..].find([
            ' ', '\t', '\n', '\\', '\'', '"', '`', '$', '|', '&', ';', '(', ')',
        ]);
        let length = end.map_or(text.len(), |end| first + end);
        let part = if text.starts_with('$') {
            Part::Expanded
        } else {
            Part::Bare(&text[..length])
        };
        return Some((part, length));
    }
    let length = enclosed_length(text)?;
    let inside = &text[1..length - 1];
    let part = match text.as_bytes()[0] {
        b'\'' => Part::Quoted(inside),
        b'"' if !inside.contains(['$', '`']) => Part::Quoted(inside),
        b'"' if inside.starts_with("$(") && enclosed_length(inside) == Some(inside.len()) => {
            Part::Output(&inside[2..inside.len() - 1])
        }
        _ => Part::Expanded,
    };
    Some((part, length))
}

/// The length of the quote or substitution that `text` starts with, however deeply others nest in it.
fn enclosed_length(text: &str) -> Option<usize> {
    let mut closers = Vec::new();
    let mut bytes = text.bytes().enumerate().peekable();
    while let Some((index, byte)) = bytes.next() {
        match (closers.last().copied(), byte) {
            (Some(closer), _) if closer == byte => drop(closers.pop()),
            (Some(b'\''), _) => {}
            (_, b'\\') => drop(bytes.next()),
            (Some(b'`'), _) => {}
            (_, b'$') if bytes.next_if(|next| next.1 == b'(').is_some() => closers.push(b')'),
            (_, b'`') => closers.push(byte),
            (Some(b'"'), _) => {}
            (_, b'\'' | b'"') => closers.push(byte),
            (_, b'(') => closers.push(b')'),
            _ => {}
        }
        if closers.is_empty() {
            return Some(index + 1);
        }
    }
    None
}
