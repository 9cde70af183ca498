//! What an item says to alp: `(id: x)`, `(needs: a, b)`, `(check: …)` and `(paths: …)`.

#[derive(Clone, Default)]
pub struct Notes {
    pub id: Option<String>,
    pub needs: Vec<String>,
    pub checks: Vec<String>,
    pub paths: Vec<String>,
    /// One of them lacks its `)`.
    pub is_broken: bool,
}

/// Where the `(` before `text` is closed. Code does not count.
fn closing(text: &str) -> Option<usize> {
    let (mut depth, mut in_code) = (0, false);
    for (at, c) in text.char_indices() {
        match c {
            '`' => in_code = !in_code,
            '(' if !in_code => depth += 1,
            ')' if !in_code && depth == 0 => return Some(at),
            ')' if !in_code => depth -= 1,
            _ => {}
        }
    }
    None
}

impl Notes {
    /// Gives `line` without its notes. One inside code or right after a word, as in `get(id: 1)`, is text.
    pub fn take_from(&mut self, line: &str) -> String {
        let (mut kept, mut rest, mut in_code) = (String::new(), line, false);
        while let Some(at) = rest.find(['(', '`']) {
            let (sign, after) = (&rest[at..=at], &rest[at + 1..]);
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

    /// The length of the note that `text` has after its `(`.
    fn take(&mut self, text: &str) -> Option<usize> {
        let after_key = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
        let key = text[..text.len() - after_key.len()].to_lowercase();
        let rest = after_key.trim_start().strip_prefix(':')?;
        if !["id", "needs", "check", "path", "paths"].contains(&&*key) || self.is_broken {
            return None;
        }
        let Some(end) = closing(rest) else {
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
            "check" => self.checks.push(value.to_owned()),
            _ => self.paths.extend(split_paths(typed)),
        }
        Some(text.len() - rest.len() + end + 1)
    }
}

/// At commas and spaces, but for those inside `{a,b}` or code.
fn split_paths(typed: &str) -> Vec<String> {
    let (mut depth, mut in_code) = (0, false);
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
