//! Secrets that are recognised by their context: a password in a URL, or a value assigned to a name like `api_key`.

use crate::is_placeholder;

/// How the name of a secret ends, in lower case and without separators.
const NAMES: &[&str] = &[
    "secret",
    "password",
    "passwd",
    "passphrase",
    "token",
    "apikey",
    "accesskey",
    "secretkey",
    "privatekey",
    "accountkey",
    "signingkey",
    "encryptionkey",
    "secretkeybase",
    "authorization",
];
/// Files whose values need no quotes.
const UNQUOTED: &[&str] = &[
    ".env",
    ".yml",
    ".yaml",
    ".ini",
    ".cfg",
    ".conf",
    ".properties",
    ".sh",
    ".npmrc",
    ".pypirc",
    "credentials",
    "Dockerfile",
];
/// No secret is longer, and a line of minified code may be megabytes long.
const MAX_VALUE_BYTES: usize = 512;

/// As in `postgres://app:PASSWORD@host`.
pub fn in_url(line: &str) -> Option<(&'static str, &str)> {
    line.split("://").skip(1).find_map(|rest| {
        let authority = rest
            .split(|c: char| c.is_whitespace() || "/\"'`".contains(c))
            .next()?;
        let (login, host) = authority.rsplit_once('@')?;
        let (user, password) = login.split_once(':')?;
        let is_local = host.starts_with("localhost") || host.starts_with("127.");
        let is_word = password == user
            || password.to_ascii_lowercase().contains("pass") && !looks_random(password);
        let is_real = !is_word
            && !is_reference(password)
            && !is_placeholder(password)
            && !matches!(password, "secret" | "token");
        (is_real && (!is_local || looks_random(password)))
            .then_some(("a password in a URL", password))
    })
}

/// As in `api_key = "VALUE"`, where the value is not a word, a path or a reference.
pub fn by_name<'a>(path: &str, line: &'a str) -> Option<(&'static str, &'a str)> {
    let file = path.rsplit('/').next().unwrap_or(path);
    let needs_quotes =
        !file.starts_with(".env") && !UNQUOTED.iter().any(|ending| file.ends_with(ending));
    line.match_indices(['=', ':']).find_map(|(at, _)| {
        let left = &line[line.ceil_char_boundary(at.saturating_sub(64))..at];
        // A type may stand between the name and its value.
        let declared = left.rsplit_once(':').map(|(name, _)| name);
        if !is_secret_name(left) && !declared.is_some_and(is_secret_name) {
            return None;
        }
        let right = line[at + 1..line.floor_char_boundary(at + MAX_VALUE_BYTES)]
            .trim_start_matches(['=', '>', ' ', '\t']);
        let value = match right.chars().next()? {
            quote @ ('"' | '\'' | '`') => right[1..].split(quote).next()?,
            _ if needs_quotes => return None,
            _ => right.split([';', '#']).next()?.trim_end(),
        };
        let value = value
            .trim_start_matches("Bearer ")
            .trim_start_matches("Basic ");
        let is_real = looks_random(value) && !is_reference(value) && !is_placeholder(value);
        is_real.then_some(("a value named as a secret", value))
    })
}

fn is_secret_name(left: &str) -> bool {
    let name = left
        .trim_end_matches([' ', '\t', '"', '\'', ']', ':'])
        .bytes();
    let name: Vec<u8> = name
        .filter(|byte| !b"_-".contains(byte))
        .map(|byte| byte.to_ascii_lowercase())
        .collect();
    NAMES.iter().any(|ending| name.ends_with(ending.as_bytes()))
}

fn is_reference(value: &str) -> bool {
    value.starts_with(['$', '%', '<', '{', '/', '.', '~'])
        || ["${", "{{", "://", "%s"]
            .iter()
            .any(|mark| value.contains(mark))
}

/// Whether `value` is long, and switches between lower case, capitals, digits and symbols more often than a name does.
fn looks_random(value: &str) -> bool {
    let class = |byte: u8| match byte {
        b'a'..=b'z' => 0,
        b'A'..=b'Z' => 1,
        b'0'..=b'9' => 2,
        _ => 3,
    };
    let is_separator = |byte: &u8| b"_-./".contains(byte);
    let pairs = value
        .as_bytes()
        .windows(2)
        .filter(|pair| !pair.iter().any(is_separator));
    // A capital that starts a word is no switch.
    let switches = pairs
        .filter(|pair| {
            class(pair[0]) != class(pair[1]) && (class(pair[0]), class(pair[1])) != (1, 0)
        })
        .count();
    value.len() >= 12
        && value.bytes().all(|byte| byte.is_ascii_graphic())
        && value.bytes().any(|byte| byte.is_ascii_digit())
        && switches * 4 >= value.len()
}
