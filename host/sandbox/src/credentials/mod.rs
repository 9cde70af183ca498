//! Taking the credentials out of a tool's settings file, and leaving the rest as the tool reads it.

mod lines;
#[cfg(test)]
mod tests;
mod trees;

use alp_model::redact;

/// A setting with one of these words anywhere in its name holds a credential.
const SECRET_WORDS: [&str; 11] = [
    "token",
    "password",
    "passwd",
    "passphrase",
    "secret",
    "apikey",
    "privatekey",
    "authident",
    "authorization",
    "extraheader",
    "smtppass",
];
/// These words mark a credential only at the end of a setting's name.
const SECRET_LAST_WORDS: [&str; 7] = ["key", "auth", "ident", "pass", "pwd", "pat", "credentials"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// A setting on each line, as in INI and YAML.
    Lines,
    Properties,
    Git,
    Toml,
    Xml,
}

/// A settings file without its credentials and its comments, which may hold old ones.
#[derive(Debug, Default)]
pub struct Cleaned {
    pub text: String,
    /// What was taken out.
    pub secrets: Vec<String>,
    /// The remaining settings, as a lower-case name and a value. Git's names start with their section.
    pub settings: Vec<(String, String)>,
}

struct Cleaner<'a> {
    cleaned: Cleaned,
    has_variable: &'a dyn Fn(&str) -> bool,
}

/// A credential such as `${NPM_TOKEN}` stays if the sandbox `has_variable`. A file that cannot be
/// parsed comes out empty.
pub fn clean(text: &str, format: Format, has_variable: &dyn Fn(&str) -> bool) -> Cleaned {
    let mut cleaner = Cleaner {
        cleaned: Cleaned::default(),
        has_variable,
    };
    let text = text.trim_start_matches('\u{feff}');
    cleaner.cleaned.text = match format {
        Format::Toml => cleaner.toml(text),
        Format::Xml => cleaner.xml(text),
        Format::Lines | Format::Properties | Format::Git => cleaner.lines(text, format),
    };
    cleaner.cleaned
}

/// `text` without the logins in its URLs, and the passwords or tokens that those held.
pub fn without_logins(text: &str) -> (String, Vec<String>) {
    let mut parts = text.split("://");
    let mut clean = parts.next().unwrap_or_default().to_owned();
    let mut secrets = Vec::new();
    for mut rest in parts {
        let is_web = clean.ends_with("http") || clean.ends_with("https");
        let is_end = |c: char| c.is_whitespace() || "/\"'<".contains(c);
        let authority = rest.split(is_end).next().unwrap_or_default();
        if let Some((login, _)) = authority.rsplit_once('@') {
            let password = login.split_once(':').map(|(_, password)| password);
            // In an HTTP URL, a user name without a password is often a token.
            // In other URLs it is only a name, as in `ssh://git@`.
            if is_web || password.is_some() {
                let is_token = |name: &&str| name.len() >= 20 && !name.contains(['.', '%']);
                let password = password.filter(|text| !matches!(*text, "" | "x-oauth-basic"));
                let name = login.split(':').next().filter(is_token);
                secrets.extend(password.or(name).map(str::to_owned));
                rest = &rest[login.len() + 1..];
            }
        }
        clean += "://";
        // A conda channel has its token in the path: `HOST/t/TOKEN/CHANNEL`.
        let in_path = rest.split_once('/').and_then(|(host, path)| {
            let (token, channel) = path.strip_prefix("t/")?.split_once('/')?;
            (token.len() >= 20 && !host.contains(is_end)).then_some((host, token, channel))
        });
        match in_path {
            Some((host, token, channel)) => {
                secrets.push(token.to_owned());
                clean += &format!("{host}/{channel}");
            }
            None => clean += rest,
        }
    }
    secrets.retain(|secret| !secret.starts_with("${"));
    (clean, secrets)
}

/// Whether it only says where to get the credential, as `$TOKEN` and `getenv("TOKEN")` do.
fn is_computed(value: &str) -> bool {
    let is_name = |name: &str| {
        name.bytes()
            .all(|byte| byte.is_ascii_uppercase() || byte == b'_')
    };
    let signs = ["${", "$(", "(\"", "('"];
    value.strip_prefix('$').is_some_and(is_name) || signs.iter().any(|sign| value.contains(sign))
}

fn is_secret_name(name: &str) -> bool {
    let mut spaced = String::new();
    let mut was_small = false;
    for c in name.chars() {
        if was_small && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        was_small = c.is_ascii_lowercase();
        spaced.push(c.to_ascii_lowercase());
    }
    let words = spaced.split(|c: char| !c.is_ascii_alphabetic());
    let words = Vec::from_iter(words.filter(|word| !word.is_empty()));
    let is_secret = |word: &str| SECRET_WORDS.iter().any(|secret| word.ends_with(secret));
    words.iter().any(|word| is_secret(word))
        || is_secret(&words.concat())
        || words
            .last()
            .is_some_and(|last| SECRET_LAST_WORDS.contains(last))
}

impl Cleaner<'_> {
    /// Whether to remove `value`, which belongs to a setting with a credential's name. A literal secret is also recorded.
    fn takes_out(&mut self, value: &str) -> bool {
        if let Some(name) = value
            .strip_prefix("${")
            .and_then(|rest| rest.strip_suffix('}'))
        {
            return !(self.has_variable)(name.trim_start_matches("env."));
        }
        let is_path = value.starts_with("~/")
            || (value.starts_with('/') && std::path::Path::new(value).exists());
        if is_path || matches!(value, "true" | "false" | "0" | "1" | "{") {
            return false;
        }
        let lower = value.to_ascii_lowercase();
        let is_header = ["bearer ", "basic ", "token: "]
            .iter()
            .any(|kind| lower.contains(kind));
        let last_word = value.rsplit(' ').next().filter(|_| is_header);
        let secret = last_word.unwrap_or(value);
        if !secret.is_empty() && !is_computed(secret) {
            self.cleaned.secrets.push(secret.to_owned());
        }
        true
    }

    /// `text` without the credentials that can be recognised by their form alone, such as a login in a URL.
    fn plain(&mut self, text: &str) -> String {
        let names = text
            .split("${")
            .skip(1)
            .filter_map(|rest| rest.split('}').next());
        let let_in = names
            .map(|name| name.trim_start_matches("env."))
            .any(self.has_variable);
        let (without, secrets) = without_logins(text);
        let text = if let_in && secrets.is_empty() {
            text
        } else {
            &without
        };
        self.cleaned.secrets.extend(secrets);
        let redacted = redact(text);
        if let Some((before, after)) = redacted.split_once("[REDACTED]") {
            let secret = text
                .strip_prefix(before)
                .and_then(|rest| rest.strip_suffix(after));
            self.cleaned.secrets.extend(secret.map(str::to_owned));
        }
        redacted.into_owned()
    }

    fn keep(&mut self, name: &str, value: &str) {
        let setting = (name.to_ascii_lowercase(), value.to_owned());
        self.cleaned.settings.push(setting);
    }
}
