//! The user's secrets: which variables hold one, and the values that no log or commit may keep.

use std::collections::BTreeSet;
use std::path::Path;

use alp_model::redact;
use alp_sandbox::credentials::without_logins;
use base64::Engine as _;

use crate::variables::Variables;
use crate::{Confinement, Engine};

const SECRET_WORDS: [&str; 13] = [
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASS",
    "PASSPHRASE",
    "KEY",
    "APIKEY",
    "CREDENTIALS",
    "AUTH",
    "PAT",
    "COOKIE",
];
const SHORTEST_SECRET: usize = 8;
/// A shorter password of letters alone, such as `postgres`, may also appear in the work as an ordinary word.
const SHORTEST_SECRET_WORD: usize = 16;
/// A variable with such an ending, like `AUTH_URL`, holds a location. Its name alone does not make its value a secret.
const ABOUT_A_SECRET: [&str; 8] = [
    "_URL",
    "_URI",
    "_ENDPOINT",
    "_HOST",
    "_DOMAIN",
    "_FILE",
    "_PATH",
    "_DIR",
];
/// A variable with one of these in its name says where packages come from.
const REGISTRY_WORDS: [&str; 4] = ["INDEX", "REGISTR", "GOPROXY", "PUB_HOSTED_URL"];

/// A final `*` in `pattern` matches any ending.
pub fn names_variable(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(name == pattern, |prefix| name.starts_with(prefix))
}

pub fn looks_secret(name: &str, value: &str) -> bool {
    let upper = name.to_ascii_uppercase();
    let is_named = upper
        .split(|c: char| !c.is_ascii_alphanumeric())
        .any(|word| {
            SECRET_WORDS.contains(&word)
                || ["TOKEN", "PASSWORD", "SECRET"]
                    .iter()
                    .any(|end| word.ends_with(end))
        });
    let is_switch = matches!(value, "" | "0" | "1" | "true" | "false");
    (is_named && !is_switch && !upper.starts_with("GIT_CONFIG_KEY_"))
        || redact(value) != value
        || !without_logins(value).1.is_empty()
}

impl Confinement {
    pub(crate) fn lets_in(&self, variable: &str) -> bool {
        let mut patterns = self.options.env.iter().flatten();
        patterns.any(|pattern| names_variable(pattern, variable))
    }
}

/// The exact values of the user's secrets, so that they are redacted even if they match no pattern.
#[derive(Clone, Default)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn values(&self) -> &[String] {
        &self.0
    }

    pub fn redact(&self, text: &str) -> String {
        redact(&self.redact_values(text)).into_owned()
    }

    /// Redacts only the known values, and leaves text that merely looks like a secret.
    pub fn redact_values(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, secret| {
            text.replace(secret, "[REDACTED]")
        })
    }
}

/// The password in `secret`, if that is the base64 of `PASSWORD` or `NAME:PASSWORD`, as npm and HTTP write them.
fn decoded(secret: &str) -> Option<String> {
    let bytes = base64::engine::general_purpose::STANDARD
        .decode(secret)
        .ok()?;
    let text = String::from_utf8(bytes).ok()?;
    let password = text
        .split_once(':')
        .map_or(&*text, |(_, password)| password);
    password
        .bytes()
        .all(|byte| byte.is_ascii_graphic())
        .then(|| password.to_owned())
}

impl Engine {
    /// The exact values of the user's secret variables, let in or not, and of the credentials in
    /// their tools' settings. The longest comes first. A short value or a plain word is left out,
    /// since honest work may hold it too.
    pub fn known_secrets(&self) -> Secrets {
        let is_word = |secret: &str| {
            secret.len() < SHORTEST_SECRET_WORD
                && secret.bytes().all(|byte| byte.is_ascii_alphabetic())
        };
        let mut secrets = self.secrets();
        secrets.0.retain(|secret| !is_word(secret));
        secrets
    }

    pub(crate) fn secrets(&self) -> Secrets {
        let mut secrets = BTreeSet::from_iter(self.tool_settings(&|_| false).secrets());
        secrets.extend(Vec::from_iter(
            secrets.iter().filter_map(|secret| decoded(secret)),
        ));
        for (name, value) in &self.env.variables {
            let Some((name, value)) = name.to_str().zip(value.to_str()) else {
                continue;
            };
            let is_about = ABOUT_A_SECRET.iter().any(|end| name.ends_with(end));
            let is_path = value.starts_with('/')
                && Path::new(value)
                    .ancestors()
                    .any(|above| above != "/" && above.exists());
            if !is_path && looks_secret(if is_about { "" } else { name }, value) {
                secrets.insert(value.to_owned());
                secrets.extend(without_logins(value).1);
            }
        }
        secrets.extend(self.login_secrets());
        let mut secrets = Vec::from_iter(secrets);
        secrets.retain(|secret| secret.len() >= SHORTEST_SECRET);
        // Put the longest first, since one secret may contain another.
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        Secrets(secrets)
    }

    /// Removes secret and forbidden variables.
    /// A registry's address only loses its login, or a tool would use the public registry.
    pub(crate) fn withhold_secret_variables(
        &self,
        variables: &mut Variables,
        confinement: &Confinement,
    ) {
        variables.retain(|name, value| {
            let name = name.to_string_lossy();
            let mut forbidden = self.settings.forbid.env.iter();
            if forbidden.any(|pattern| names_variable(pattern, &name)) {
                return false;
            } else if confinement.lets_in(&name) {
                return true;
            }
            let upper = name.to_ascii_uppercase();
            if let Some(text) = value.to_str()
                && REGISTRY_WORDS.iter().any(|word| upper.contains(word))
            {
                *value = without_logins(text).0.into();
            }
            !looks_secret(&name, &value.to_string_lossy())
        });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn known_secrets_come_from_variables_and_settings_and_are_no_plain_words() {
        let home = tempfile::tempdir().unwrap();
        let npmrc = "//a.example/:_authToken=from-npmrc\n_auth=bWU6ZGVjb2RlZC0x\n";
        std::fs::write(home.path().join(".npmrc"), npmrc).unwrap();
        let variables = [
            ("HOME", home.path().to_str().unwrap()),
            ("DEPLOY_TOKEN", "from-variable"),
            ("SIGNING_KEY", "/base64/with+slashes"),
            ("DATABASE_URL", "postgres://me:from-url1@db/x"),
            ("AUTH_URL", "https://login.example/"),
            ("POSTGRES_PASSWORD", "postgres"),
            ("EDITOR", "some-editor"),
        ];
        let env = alp_settings::Environment {
            variables: variables
                .iter()
                .map(|(name, value)| (name.into(), value.into()))
                .collect(),
            cwd: home.path().to_owned(),
        };
        let known = crate::Engine::open(&env, home.path())
            .unwrap()
            .known_secrets()
            .0;
        let expected = [
            "postgres://me:from-url1@db/x",
            "/base64/with+slashes",
            "bWU6ZGVjb2RlZC0x",
            "from-variable",
            "from-npmrc",
            "decoded-1",
            "from-url1",
        ];
        // The machine's own settings, such as `/etc/pip.conf`, may add to them.
        assert!(
            expected
                .iter()
                .all(|secret| known.contains(&secret.to_string()))
        );
        for plain in ["https://login.example/", "postgres", "some-editor"] {
            assert!(!known.contains(&plain.to_owned()), "{plain}");
        }
    }

    #[test]
    fn a_secret_is_known_by_its_name_or_its_value() {
        for (name, value, is_secret) in [
            ("DEPLOY_TOKEN", "abc", true),
            ("PGPASSWORD", "abc", true),
            ("AWS_ACCESS_KEY_ID", "abc", true),
            ("npm_config__authToken", "abc", true),
            ("DATABASE_URL", "postgres://me:hunter22@db/x", true),
            ("DATABASE_URL", "postgres://db/x", false),
            ("FORGE", "https://aaaabbbbccccddddeeee@forge/x", true),
            ("FORGE", "ssh://git@forge/x", false),
            ("MAX_THINKING_TOKENS", "4000", false),
            ("GIT_AUTHOR_NAME", "A", false),
            ("GIT_CONFIG_KEY_0", "user.name", false),
            ("SKIP_AUTH", "1", false),
        ] {
            assert_eq!(
                super::looks_secret(name, value),
                is_secret,
                "{name}={value}"
            );
        }
    }
}
