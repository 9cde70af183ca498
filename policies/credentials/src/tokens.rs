//! Secrets that are recognised by their own format, such as a vendor's prefix.

use crate::is_placeholder;

/// Each kind of token, its prefixes, and the minimum length of the rest.
const ISSUERS: &[(&str, &[&str], usize)] = &[
    ("an Anthropic key", &["sk-ant-"], 30),
    ("an OpenAI-style key", &["sk-"], 32),
    ("an xAI key", &["xai-"], 40),
    (
        "a GitHub token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"],
        30,
    ),
    ("a GitLab token", &["glpat-", "glrt-", "gldt-"], 20),
    ("a Google key", &["AIza", "ya29.", "GOCSPX-"], 28),
    (
        "a Slack token",
        &["xoxb-", "xoxp-", "xoxa-", "xoxr-", "xoxs-", "xapp-"],
        20,
    ),
    (
        "a Stripe key",
        &["sk_live_", "rk_live_", "sk_test_", "rk_test_", "whsec_"],
        20,
    ),
    ("an npm token", &["npm_"], 36),
    ("a PyPI token", &["pypi-Ag"], 50),
    ("a Hugging Face token", &["hf_"], 34),
    ("a SendGrid key", &["SG."], 60),
    ("a DigitalOcean token", &["dop_v1_", "doo_v1_"], 60),
    ("a Docker Hub token", &["dckr_pat_"], 24),
    ("a Shopify token", &["shpat_", "shpss_"], 32),
    ("a Vault token", &["hvs."], 24),
    ("an age key", &["AGE-SECRET-KEY-1"], 50),
];

/// Each word that has the shape of an issued token, with its kind. It may be a placeholder.
pub fn issued(text: &str) -> impl Iterator<Item = (&'static str, &str)> {
    let is_part = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
    let words = text
        .split(move |c| !is_part(c))
        .map(|word| word.trim_matches(['.', '-']));
    words
        .filter(|word| word.len() >= 20)
        .filter_map(|word| Some((issuer(word)?, word)))
}

pub fn by_prefix(line: &str) -> Option<(&'static str, &str)> {
    let token = issued(line).find(|(_, word)| !is_placeholder(word));
    token.or_else(|| {
        let path = line.split_once("hooks.slack.com/services/")?.1;
        let path = path
            .split(|c: char| !c.is_ascii_alphanumeric() && c != '/')
            .next()?;
        (path.len() >= 40 && !is_placeholder(path)).then_some(("a Slack webhook", path))
    })
}

fn issuer(word: &str) -> Option<&'static str> {
    let is_upper = |byte: u8| byte.is_ascii_uppercase() || byte.is_ascii_digit();
    if word.len() == 20
        && (word.starts_with("AKIA") || word.starts_with("ASIA"))
        && word.bytes().all(is_upper)
    {
        return Some("an AWS access key");
    }
    if word.starts_with("eyJ")
        && word.contains(".eyJ")
        && word
            .split('.')
            .nth(2)
            .is_some_and(|signature| signature.len() >= 20)
    {
        return Some("a signed JSON web token");
    }
    let issued = |prefixes: &[&str], least| {
        let mut bodies = prefixes
            .iter()
            .filter_map(|prefix| word.strip_prefix(prefix));
        bodies.any(|body| body.len() >= least && is_generated(body))
    };
    ISSUERS
        .iter()
        .find(|(_, prefixes, least)| issued(prefixes, *least))
        .map(|(kind, ..)| *kind)
}

/// Tells a token's body from a long name such as `npm_config_fetch_retry_max_timeout`.
fn is_generated(body: &str) -> bool {
    body.split(['_', '-', '.']).any(|part| {
        let has = |test: fn(&u8) -> bool| part.as_bytes().iter().any(test);
        let classes = [
            u8::is_ascii_digit,
            u8::is_ascii_lowercase,
            u8::is_ascii_uppercase,
        ];
        part.len() >= 10 && classes.into_iter().filter(|class| has(*class)).count() >= 2
    })
}

/// Finds a private key. Key material must follow the header, since parsers and manuals contain the header alone.
pub fn private_key<'a>(line: &'a str, following: &str) -> Option<(&'static str, &'a str)> {
    let (_, rest) = line
        .split_once("-----BEGIN ")?
        .1
        .split_once("PRIVATE KEY")?;
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || matches!(c, '+' | '/');
    let has_material = |text: &str| text.split(|c| !is_base64(c)).any(|run| run.len() >= 40);
    (has_material(rest) || has_material(following)).then_some(("a private key", line))
}
