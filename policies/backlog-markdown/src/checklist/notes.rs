//! The notes that an item can carry for alp: `(id: x)`, `(needs: a, b)`, `(check: …)` and `(paths: …)`.

#[derive(Clone, Default)]
pub struct Notes {
    pub id: Option<String>,
    pub needs: Vec<String>,
    pub checks: Vec<String>,
    pub paths: Vec<String>,
    /// Whether some note lacks its closing `)`.
    pub is_broken: bool,
}

/// The offset of the `)` that closes the `(` just before `text`. Parentheses between two equal `quotes` are ignored.
fn closing(text: &str, quotes: &str) -> Option<usize> {
    let mut depth = 0;
    let mut quote = None;
    for (at, c) in text.char_indices() {
        match (c, quote) {
            (_, Some(open)) => quote = Some(open).filter(|open| *open != c),
            _ if quotes.contains(c) => quote = Some(c),
            ('(', _) => depth += 1,
            (')', _) if depth == 0 => return Some(at),
            (')', _) => depth -= 1,
            _ => {}
        }
    }
    None
}

/// Whether `text`, with its notes already removed, still seems to name a check.
pub fn names_a_check(text: &str) -> bool {
    let text = text.to_lowercase();
    let starts = |at: usize| {
        let before = text[..at].trim_end_matches(' ');
        before.ends_with(['\n', '(', '[', ',', ';'])
    };
    ["check:", "checks:"]
        .iter()
        .any(|key| text.match_indices(key).any(|(at, _)| starts(at)))
}

impl Notes {
    /// Records the notes in `line`, and returns the line without them. Parentheses inside code or right after a word, as in
    /// `get(id: 1)`, are no note.
    pub fn take_from(&mut self, line: &str) -> String {
        let mut kept = String::new();
        let mut rest = line;
        let mut in_code = false;
        while let Some(at) = rest.find(['(', '`']) {
            let sign = &rest[at..=at];
            let after = &rest[at + 1..];
            kept += &rest[..at];
            in_code ^= sign == "`";
            let is_set_off =
                kept.is_empty() || kept.ends_with(|c: char| c.is_whitespace() || ")*.".contains(c));
            let length = (sign == "(" && !in_code && is_set_off)
                .then(|| self.take(after))
                .flatten();
            match length {
                Some(length) if after[length..].starts_with('(') => rest = &after[length..],
                Some(length) => {
                    kept.truncate(kept.trim_end().len());
                    rest = &after[length..];
                }
                None => {
                    kept += sign;
                    rest = after;
                }
            }
        }
        kept + rest
    }

    /// Records the note at the start of `text`, which follows a `(`, and returns its length. `None` if it is no note.
    fn take(&mut self, text: &str) -> Option<usize> {
        let after_key = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let key = text[..text.len() - after_key.len()].to_lowercase();
        let rest = after_key.trim_start().strip_prefix(':')?;
        if !["id", "needs", "check", "checks", "path", "paths"].contains(&&*key) || self.is_broken {
            return None;
        }
        let in_command = key.starts_with("check").then(|| closing(rest, "`\"'"));
        let Some(end) = in_command.flatten().or_else(|| closing(rest, "`")) else {
            self.is_broken = true;
            return None;
        };
        let typed = rest[..end].trim();
        let in_code = typed
            .strip_prefix('`')
            .and_then(|value| value.strip_suffix('`'));
        let value = in_code
            .filter(|value| !value.contains('`'))
            .unwrap_or(typed);
        match &*key {
            _ if value.is_empty() => return None,
            "id" if value.contains(char::is_whitespace) => return None,
            "id" => self.id = Some(value.to_owned()),
            "needs" => self.needs.push(value.to_owned()),
            "check" | "checks" => self.checks.push(value.to_owned()),
            _ => self.paths.extend(split_paths(typed)),
        }
        Some(text.len() - rest.len() + end + 1)
    }
}

/// Splits at commas and spaces, except inside `{a,b}` or backticks.
fn split_paths(typed: &str) -> Vec<String> {
    let mut depth = 0;
    let mut in_code = false;
    let parts = typed.split(|c: char| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        in_code ^= c == '`';
        c == '`' || depth == 0 && !in_code && (c == ',' || c.is_whitespace())
    });
    parts
        .filter(|path| !path.is_empty())
        .map(str::to_owned)
        .collect()
}
